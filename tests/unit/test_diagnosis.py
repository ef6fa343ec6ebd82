"""Why a job waits, in the words of a kubelet, a scheduler, operators and Kueue; and what a wait costs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.harness.kueue import QUEUE
from tests.harness.objects import pod as pod_template
from tests.harness.operators import conditions
from tests.harness.world import NOW, Case
from watcher.api.times import stamp
from watcher.client.status.chain import Chain
from watcher.client.status.obstacles import obstacle_of
from watcher.diagnosis.events import read_warning
from watcher.diagnosis.evidence import Evidence
from watcher.diagnosis.findings import Condition, Period
from watcher.diagnosis.obstacles import diagnose, diagnose_queued
from watcher.diagnosis.pods import read_signs
from watcher.diagnosis.workloads import current_workload, read_workload
from watcher.trials.actions import ReadWorkload, Wait
from watcher.trials.facts import LiveReads
from watcher.trials.late_webhook import first_missing_field
from watcher.trials.status import Draft
from watcher.trials.waits import late_from

LATER = NOW + 100
OUT_OF_MEMORY = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": stamp(NOW + 10)}}
FULL = 'Error creating: pods "t-abcde" is forbidden: exceeded quota: gpus, requested: nvidia.com/gpu=1'


def signs(spec, status, made=NOW):
    metadata = {"name": "x", "namespace": "ns", "uid": "pod-uid", "creationTimestamp": stamp(made)}
    return read_signs(json.dumps({"metadata": metadata, "spec": spec, "status": status}).encode())


def pod(state, phase="Pending", key="containerStatuses", scheduled=NOW, **more):
    placed = {"type": "PodScheduled", "status": "True", "lastTransitionTime": stamp(scheduled)}
    containers = [{"name": "c", "image": "nope:1", "state": state, **more}]
    return signs({"nodeName": "n"}, {"phase": phase, "conditions": [placed], key: containers})


def waiting(reason, **more):
    return pod({"waiting": {"reason": reason, "message": "why"}}, **more)


def refused(words="0/3 nodes are available", made=NOW):
    unmet = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": words}
    return signs({}, {"conditions": [unmet]}, made)


def event(reason, message="said so", about="Job", at=NOW):
    target = {"apiVersion": "v1", "kind": about, "name": "t", "uid": f"{about.lower()}-uid"}
    found = {"metadata": {}, "involvedObject": target, "reason": reason, "message": message}
    return read_warning(json.dumps(found | {"firstTimestamp": stamp(at)}).encode())


def workload(*entries, name="w", active=True):
    metadata = {"name": name, "namespace": "ns", "ownerReferences": [{"uid": "job-uid"}]}
    found = {"metadata": metadata, "spec": {"active": active}, "status": conditions(*entries)}
    return read_workload(json.dumps(found).encode())


def look(case, pods, events=(), now=LATER, status=None, **more):
    """The controller's last action, once it has seen this evidence."""
    job = case.job({"active": 1} if status is None else status)
    return case.settle(case.facts(job, evidence=Evidence(pods, events, **more)), now)


RUNNING = pod({"running": {}}, "Running")
GATED = signs({"schedulingGates": [{"name": "g"}]}, {})
CRASHED = pod(OUT_OF_MEMORY, "Failed")


@pytest.mark.parametrize(
    ("pods", "events", "reason", "says", "is_charged"),
    [
        ([RUNNING, waiting("ImagePullBackOff")], [], "ImagePull", "nope:1: why", True),
        ([waiting("ErrImagePull", key="initContainerStatuses")], [], "ImagePull", "imagePullSecret", True),
        ([waiting("CrashLoopBackOff", lastState=OUT_OF_MEMORY)], [], "CrashLoop", "memory limit", True),
        (
            [pod({"terminated": {"exitCode": 2}}, "Failed")],
            [],
            "CrashLoop",
            "kubectl logs x -n ns -c c",
            True,
        ),
        ([waiting("CreateContainerConfigError")], [], "ContainerNotStarted", "why", True),
        (
            [waiting("ContainerCreating")],
            [event("FailedMount", about="Pod")],
            "ContainerNotStarted",
            "so",
            True,
        ),
        ([signs({"schedulerName": "volcano"}, {})], [], "Unschedulable", "volcano runs", True),
        ([refused()], [], "Unschedulable", "0/3 nodes", False),
        ([refused(), RUNNING], [], "Unschedulable", "0/3 nodes", True),
        ([GATED], [], "Queued", "gate g", False),
        ([], [event("FailedCreate", FULL)], "PodsNotCreated", "Raise the quota", False),
        ([], [event("FailedCreate", "failed quota: must specify cpu")], "PodsNotCreated", "LimitRange", True),
        ([], [event("ValidationError", "replicas: Required")], "PodsNotCreated", "is invalid and", True),
        ([], [event("FailedCreate", "serviceaccount not found")], "PodsNotCreated", "is missing", True),
        ([], [], "NoOperator", "batch/v1", True),
    ],
)
def test_the_controller_and_the_command_find_the_same_obstacle(pods, events, reason, says, is_charged):
    case = Case().running()
    chain = Chain([case.job()], [], Evidence(pods, events))
    by_command = obstacle_of(case.trial, chain, LATER)

    look(case, pods, events, status={})

    assert (by_command.reason, by_command.text) == (case.status.obstacle.reason, case.status.obstacle.message)
    assert by_command.reason == reason and says in by_command.text and says in case.message
    assert ("quota" in by_command.remedy) == ("quota" in str(events))
    assert Draft(case.trial, LATER).clock_started == (NOW if is_charged else None)
    assert case.status.active_seconds == 0


@pytest.mark.parametrize(
    ("pods", "events"),
    [
        ([RUNNING, CRASHED], []),
        ([waiting("ContainerCreating")], [event("FailedScheduling", about="Pod")]),
        ([signs({}, {}, made=LATER - 1)], []),
        ([pod({"terminated": {"exitCode": 1, "finishedAt": stamp(LATER - 1)}}, "Failed")], []),
        ([], [event("FailedCreate", FULL, at=NOW - 60)]),
        ([], []),
    ],
)
def test_what_is_past_or_only_starting_is_no_obstacle(pods, events):
    case = Case().running()
    look(case, pods, events)
    assert (case.status.obstacle, case.writes) == (None, 1)


def test_a_large_group_goes_through_its_warnings_once():
    class Counted(list):
        passes = 0

        def __iter__(self):
            self.passes += 1
            return super().__iter__()

    warnings = Counted([event("FailedScheduling", about="Pod")])
    evidence = Evidence([waiting("ContainerCreating")] * 1000, warnings)
    assert diagnose(Case().running().trial, None, evidence, LATER) is None and warnings.passes == 1


def test_the_command_gives_the_stored_obstacle_to_a_user_who_may_not_read_pods():
    case = Case().running()
    look(case, [refused()])
    assert obstacle_of(case.trial, Chain(unread=["Cannot read pods"]), LATER).reason == "Unschedulable"


def test_a_new_quote_alone_is_stored_once_a_minute_and_a_restart_changes_nothing():
    case = Case(activeDeadlineSeconds=30).running()
    look(case, [refused("0/3")])
    stored = case.status

    assert look(case, [refused("0/4")], now=LATER + 20) == Wait(40)
    assert look(case, None, now=LATER + 30, is_complete=False) == Wait()
    assert case.status == stored
    look(case, [refused("0/4")], now=LATER + 60)
    assert "0/4" in case.status.obstacle.message


@pytest.mark.parametrize(
    ("pods", "events", "seconds"),
    [
        ([pod({"running": {}}, "Running", scheduled=NOW + 90)], [], 10),
        ([RUNNING._replace(created_at=NOW + 80, scheduled_at=NOW + 80)], [event("FailedCreate", FULL)], 20),
        ([CRASHED, refused(made=NOW + 20)], [], 20),
        ([CRASHED], [event("FailedCreate", FULL, at=NOW + 25)], 25),
    ],
    ids=["got a node late", "got its quota late", "its retry gets no node", "its retry gets no quota"],
)
def test_a_wait_is_not_charged_though_the_controller_was_down(pods, events, seconds):
    case = Case(activeDeadlineSeconds=30).running()
    look(case, pods, events)
    assert Draft(case.trial, LATER).seconds_left == 30 - seconds


@pytest.mark.parametrize(
    ("pods", "last_refusal", "seconds"),
    [
        ([RUNNING._replace(created_at=NOW + 81, scheduled_at=NOW + 81)], NOW, 100),
        ([], NOW, 100),
        ([RUNNING._replace(created_at=NOW + 90, scheduled_at=NOW + 90)], NOW + 85, 90),
        ([], NOW + 85, 80),
    ],
    ids=["replaced", "not replaced", "replaced after the same refusal", "refused again"],
)
def test_an_old_refusal_does_not_refund_the_time_of_a_deleted_pod(pods, last_refusal, seconds):
    case = Case(activeDeadlineSeconds=1000).running()
    events = [replace(event("FailedCreate", FULL), last_at=last_refusal)]
    look(case, pods, events, ran_until=NOW + 80)
    assert Draft(case.trial, LATER).seconds_left == 1000 - seconds

    look(case, pods, events)  # after a restart, nothing tells of the deleted pod
    assert Draft(case.trial, LATER).seconds_left == 1000 - seconds


def test_pods_that_come_and_go_beside_one_that_stays_cost_no_write():
    case = Case(activeDeadlineSeconds=1000).running()
    look(case, [RUNNING], ran_until=NOW + 80)
    assert case.writes == 1


@pytest.mark.parametrize(
    ("new_pod", "seconds"),
    [(refused(made=NOW + 80), 10), (RUNNING._replace(created_at=NOW + 80, scheduled_at=NOW + 95), 15)],
    ids=["has no node", "got its node late"],
)
def test_a_wait_for_a_node_does_not_hide_an_earlier_time_in_the_queue(new_pod, seconds):
    case = Case(activeDeadlineSeconds=1000).running()
    job = case.job({"active": 1}, labels={**QUEUE, "trial-watcher/trial-uid": "u"})
    facts = case.facts(job, evidence=Evidence([new_pod]), workloads=case.access().resource)
    times = {"Requeued": NOW + 10, "Admitted": NOW + 80}
    history = tuple(Condition(kind, "True", last_transition_time=stamp(at)) for kind, at in times.items())

    assert isinstance(case.step(facts, LATER), ReadWorkload)
    facts.live = LiveReads(workload_read=True, workload=replace(workload(), conditions=history))
    case.settle(facts, LATER)

    assert Draft(case.trial, LATER).seconds_left == 1000 - seconds
    facts.live = LiveReads()
    assert isinstance(case.step(facts, LATER), Wait)  # the Workload is not read again


def test_a_deadline_waits_for_the_evidence_and_holds_without_any():
    case = Case(activeDeadlineSeconds=30).running()
    assert look(case, None, is_complete=False) == Wait() and case.trial.outcome is None
    look(case, [RUNNING._replace(created_at=NOW + 80, scheduled_at=NOW + 80)])
    assert case.state == "Failed=True/DeadlineExceeded"


def test_a_clock_that_stopped_before_there_was_an_obstacle_stays_stopped():
    case = Case(activeDeadlineSeconds=1).running()
    look(case, [], [event("FailedCreate", FULL)], now=NOW + 1)
    assert (case.status.obstacle, case.status.active_since) == (None, None)

    assert late_from(Draft(case.trial, NOW + 1), 60) <= NOW + 1
    look(case, None, now=NOW + 2, is_complete=False)
    assert case.status.active_since is None


def test_a_clock_that_is_ahead_of_ours_causes_no_loop_of_writes():
    case = Case(activeDeadlineSeconds=1000).running()
    evidence = Evidence([pod({"running": {}}, "Running", scheduled=LATER + 3)])
    for step in range(40):
        case.step(case.facts(case.job({"active": 1}), evidence=evidence), LATER + step / 10)
    assert case.writes == 2 and Draft(case.trial, LATER + 3).seconds_left == 1000

    case = Case(activeDeadlineSeconds=30).running()
    look(case, evidence.pods)
    assert Draft(case.trial, LATER).seconds_left == 30


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 100)).map(sorted)))
def test_skipping_never_adds_time_and_twice_is_as_once(periods):
    draft = Draft(Case(activeDeadlineSeconds=1000).running().trial, LATER)
    for start, end in periods:
        before = draft.seconds_left
        draft.skip(Period(NOW + start, NOW + end))
        once = draft.status
        draft.skip(Period(NOW + start, NOW + end))
        assert draft.status == once and before <= draft.seconds_left <= before + end - start


@pytest.mark.parametrize(
    ("evidence", "reason", "says"),
    [
        (Evidence(), "Queued", "waits in Kueue's queue gpus"),
        (Evidence(lacks_workload=True), "Queued", "no Workload"),
        (Evidence(workload=workload("QuotaReserved=False/Misconfigured")), "Queued", "cannot admit"),
        (Evidence(workload=workload(active=False)), "Deactivated", "spec.active is false"),
        (Evidence(workload=workload("Finished=True/FailedToStart")), "Deactivated", "could not start"),
    ],
)
def test_a_queued_job(evidence, reason, says):
    case = Case()
    job = case.job(spec={"suspend": True}, labels={**QUEUE, "trial-watcher/trial-uid": "u"})
    case.settle(case.facts(job, evidence=evidence))
    assert case.state == "Suspended=True/JobSuspended" and case.writes == 1
    assert case.status.obstacle.reason == reason and says in case.message
    assert obstacle_of(case.trial, Chain([job], [], evidence), NOW).text == case.message


def queue_wait(*entries):
    """The obstacle of a job whose Workload has these conditions, each as type, status, reason and message."""
    listed = [dict(zip(("type", "status", "reason", "message"), each, strict=True)) for each in entries]
    found = read_workload(json.dumps({"metadata": {"name": "w"}, "status": {"conditions": listed}}).encode())
    return diagnose_queued(Case().job(labels=QUEUE), Evidence(workload=found))


def test_a_job_that_is_larger_than_its_queue_is_not_promised_a_start():
    words = "insufficient quota for cpu in flavor f, current podset request (4) > maximum capacity (2)"
    found = queue_wait(("QuotaReserved", "False", "Pending", words))
    assert words in found.message and "ask for less" in found.remedy and "once admitted" not in found.remedy


def test_a_workload_that_is_active_again_is_not_called_deactivated():
    words = "The workload is deactivated"
    found = queue_wait(
        ("QuotaReserved", "False", "Pending", words), ("Evicted", "True", "Deactivated", words)
    )
    assert found == queue_wait()


def test_of_an_elastic_jobs_workloads_the_unfinished_one_counts():
    slices = [workload("Finished=True/WorkloadSliceReplaced", name="a"), workload(name="b")]
    for order in (slices, slices[::-1]):
        assert current_workload(order, [Case().job()]).name == "b"


def test_a_pod_that_exits_with_0_when_its_node_is_drained_has_not_succeeded():
    def outcome(finished_at):
        case = Case(pod_template()).running()
        ended = [{"state": {"terminated": {"exitCode": 0, "finishedAt": finished_at}}}]
        status = conditions("DisruptionTarget", phase="Succeeded", containerStatuses=ended)
        case.settle(case.facts(case.job(status), live=LiveReads()))
        return case.state

    assert outcome("2026-01-01T00:00:05Z") == "Failed=True/JobLost"
    assert outcome("2025-12-31T23:59:55Z") == "Succeeded=True/TrialSucceeded"


@pytest.mark.parametrize(
    ("stored", "fresh", "missing"),
    [
        ({"a": 1}, {"a": 1, "b": {"c": 2}}, "spec.b"),
        ({"jobs": [{"a": 1}]}, {"jobs": [{"a": 1, "mode": "Indexed"}]}, "spec.jobs[0].mode"),
        ({"jobs": [1]}, {"jobs": [1, 2]}, "spec.jobs[1]"),
        ({"subdomain": "t", "more": 1}, {"subdomain": "t-other"}, ""),
        ({"a": "text"}, {"a": {"b": 1}}, ""),
        (None, None, ""),
    ],
)
def test_only_an_added_field_shows_a_missed_webhook(stored, fresh, missing):
    jobs = (json.dumps({"metadata": {"name": "t"}, "spec": spec}).encode() for spec in (stored, fresh))
    assert first_missing_field(*jobs) == missing
