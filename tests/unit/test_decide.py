"""Tables over `decide`."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.harness.kueue import GROUP_NAME, QUEUE
from tests.harness.objects import TRIAL_UID, batch_job, pod
from tests.harness.operators import BUILT_IN, CUSTOM, conditions
from tests.harness.world import NOW, Case
from watcher.api.conditions import Obstacle
from watcher.api.labels import CUT_OFF
from watcher.api.meta import Owner
from watcher.api.results import Disruption, Failure, Flag, OpenLog, Progress, Report
from watcher.api.series import CurvePoint
from watcher.api.trial import read_trial
from watcher.diagnosis.workloads import Workload
from watcher.kube.errors import PermanentError, TransientError
from watcher.trials.actions import CreateJobs, DeleteJobs, PatchJob, ReadJobs, Settled, Wait
from watcher.trials.decide import decide
from watcher.trials.facts import LiveReads, Refusal
from watcher.trials.workloads import belongs_to

DONE, FAILED = conditions("Complete"), conditions("Failed")
GONE = LiveReads(jobs={"t": None}, unfinished_pods=[])
DELETING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
RBAC = 'jobs.batch "t" is forbidden: User "x" cannot patch resource "jobs"'
KINDS = BUILT_IN | CUSTOM


@pytest.mark.parametrize(
    ("kind", "status", "outcome"),
    [
        pytest.param(kind, status, outcome, id=f"{name}-{outcome}-{index}")
        for name, kind in KINDS.items()
        for outcome, statuses in [(None, kind.passing), ("Succeeded", kind.success), ("Failed", kind.failure)]
        for index, status in enumerate(statuses)
    ],
)
def test_each_operators_states(kind, status, outcome):
    case = Case({"apiVersion": kind.api_version, "kind": kind.kind})
    case.settle(case.facts(case.job(status)))
    assert case.trial.outcome == outcome


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        *[(conditions(name), "Succeeded") for name in ("Succeeded", "Complete", "Completed")],
        *[({"phase": name}, "Succeeded") for name in ("Succeeded", "Completed")],
        *[({"phase": name}, "Failed") for name in ("Failed", "Error")],
        (conditions("Completed", "Failed"), "Failed"),
        (conditions("Succeeded=False", "Failed=Unknown"), None),
        *[(odd, None) for odd in (None, {}, [], "Succeeded", 1, {"conditions": "x"}, {"phase": ["Failed"]})],
    ],
)
def test_the_convention_for_unknown_kinds(status, outcome):
    case = Case({"apiVersion": "example.com/v1", "kind": "Job"})
    case.settle(case.facts(case.job(status)))
    assert case.trial.outcome == outcome


@pytest.mark.parametrize(
    ("kind", "status", "spec"),
    [
        ("Volcano", {"state": {"phase": "Aborted"}}, {}),
        ("PipelineRun", conditions("Succeeded=Unknown/PipelineRunPending"), {}),
        ("TaskRun", conditions("Succeeded=Unknown/TaskRunPending"), {}),
        ("Pod", {"phase": "Pending"}, {"schedulingGates": [{"name": "a"}]}),
        ("PyTorchJob", None, {"runPolicy": {"suspend": True}}),
    ],
)
def test_how_kinds_show_suspension(kind, status, spec):
    case = Case({"apiVersion": KINDS[kind].api_version, "kind": KINDS[kind].kind})
    assert case.settle(case.facts(case.job(status, spec=spec))) == Wait()
    assert case.state == "Suspended=True/JobSuspended"


@pytest.mark.parametrize(("spec", "is_refused"), [({}, True), ({"activeDeadlineSeconds": 60}, False)])
def test_a_job_that_never_ends_is_refused_unless_something_else_ends_it(spec, is_refused):
    template = {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "SparkApplication"}
    case = Case(template | {"spec": {"restartPolicy": {"type": "Always"}}}, **spec)
    assert isinstance(case.settle(case.facts()), CreateJobs) != is_refused
    assert not is_refused or "Use Never or OnFailure" in case.message


def test_a_rayjob_that_keeps_its_cluster_cannot_be_suspended():
    case = Case({"apiVersion": "ray.io/v1", "kind": "RayJob"}, suspend=True)
    case.settle(case.facts(case.job({"jobStatus": "RUNNING"})))
    assert case.state == "Running=True/TrialRunning"
    assert "unless spec.shutdownAfterJobFinishes is true" in case.message


def test_nothing_is_written_until_the_job_exists_and_then_once():
    case = Case()
    assert case.settle(case.facts(access=case.access(synced=False))) == Wait()
    assert isinstance(case.settle(case.facts()), CreateJobs)
    assert case.writes == 0

    case.running().settle(case.facts(case.job({"active": 2})), NOW + 1000)
    assert case.writes == 1


@pytest.mark.parametrize(
    ("facts", "action", "state"),
    [
        (lambda c: c.facts(), ReadJobs, "Running=True/TrialRunning"),
        (lambda c: c.facts(departed=[c.job()]), ReadJobs, "Running=True/TrialRunning"),
        (lambda c: c.facts(live=GONE), Settled, "Failed=True/JobLost"),
        (lambda c: c.facts(c.job(**DELETING)), Settled, "Failed=True/JobLost"),
        (lambda c: c.facts(departed=[c.job(DONE)], live=GONE), Settled, "Succeeded=True/TrialSucceeded"),
        (lambda c: c.facts(departed=[c.job(FAILED)], live=GONE), Settled, "Failed=True/TrialFailed"),
        (lambda c: c.facts(departed=[c.job(DONE, uid="other")], live=GONE), Settled, "Failed=True/JobLost"),
        (lambda c: c.facts(c.job(DONE, **DELETING)), Settled, "Succeeded=True/TrialSucceeded"),
        (lambda c: c.facts(c.job(DONE)), DeleteJobs, "Succeeded=True/TrialSucceeded"),
        (lambda c: c.facts(c.job(labels={})), PatchJob, "Running=True/TrialRunning"),
        (lambda c: c.facts(access=c.access(synced=False)), Wait, "Running=True/TrialRunning"),
        (
            lambda c: c.facts(access=c.access(installed=None, resource=None, cannot_watch=Obstacle("X", ""))),
            Settled,
            "Failed=True/JobLost",
        ),
        (
            lambda c: c.facts(access=c.access(cannot_watch=Obstacle("Forbidden", ""))),
            Wait,
            "Running=False/Forbidden",
        ),
        (
            lambda c: c.facts(c.job(), access=c.access(cannot_create=Obstacle("KindNotAllowed", ""))),
            Wait,
            "Running=True/TrialRunning",
        ),
    ],
)
def test_a_recorded_job_is_followed_and_never_made_again(facts, action, state):
    case = Case().running()
    assert (type(case.settle(facts(case))), case.state) == (action, state)


@pytest.mark.parametrize(
    ("holder", "state"),
    [
        ({"owner": None}, "Failed=True/JobNameTaken"),
        ({"owner": "another", "owner_name": "another"}, "Failed=True/JobNameTaken"),
        ({"owner": None, **DELETING}, "Running=False/JobNotCreated"),
        ({"owner": "an-earlier-uid"}, "Running=False/JobNotCreated"),
    ],
)
def test_a_name_that_another_holds(holder, state):
    case = Case(retryLimit=3)
    action = case.settle(case.facts(live=LiveReads(jobs={"t": case.job(**holder)})))
    assert case.state == state
    assert isinstance(action, Wait | Settled)


@pytest.mark.parametrize(
    ("error", "state"),
    [
        (PermanentError(422, "spec.template: Required"), "Failed=True/InvalidSpec"),
        (PermanentError(400, "unknown field"), "Failed=True/InvalidSpec"),
        (PermanentError(413, "too large"), "Failed=True/InvalidSpec"),
        (PermanentError(403, RBAC), "Running=False/Forbidden"),
        (PermanentError(403, "exceeded quota: q"), "Running=False/JobNotCreated"),
        (PermanentError(400, 'admission webhook "w" denied the request'), "Running=False/JobNotCreated"),
        (PermanentError(422, "ValidatingAdmissionPolicy 'p' denied request"), "Running=False/JobNotCreated"),
        (TransientError(500, "failed calling webhook"), "Running=False/JobNotCreated"),
    ],
)
def test_a_refused_create(error, state):
    case = Case(retryLimit=3)
    refused = LiveReads(refusals=[Refusal(case.step(case.facts()), error)])

    action = case.settle(case.facts(live=refused))

    assert (case.state, case.writes) == (state, 1)
    assert action == (Settled() if case.trial.outcome else Wait(back_off=True))


def test_a_request_that_stays_refused_causes_no_further_write():
    case = Case().running()
    case.spec["suspend"] = True
    facts = case.facts(case.job())
    patch = case.settle(facts)
    refused = case.facts(case.job(), live=LiveReads(refusals=[Refusal(patch, PermanentError(403, RBAC))]))
    case.settle(refused)
    writes = case.writes

    assert (case.settle(facts), case.settle(refused)) == (patch, Wait(back_off=True))
    assert (case.state, case.writes) == ("Running=False/Forbidden", writes)


def test_condition_times_move_only_with_what_they_describe():
    case = Case()
    for later, reason in enumerate(["KindNotInstalled", "Forbidden", "Forbidden"]):
        case.settle(case.facts(access=case.access(cannot_watch=Obstacle(reason, ""))), NOW + later)

    created, running = case.status.conditions
    assert created.last_update_time == running.last_transition_time == "2027-01-15T08:00:00Z"
    assert running.last_update_time == "2027-01-15T08:00:01Z"


def test_the_deadline_adds_up_running_time_over_suspensions_and_attempts():
    case = Case(activeDeadlineSeconds=100, retryLimit=1)
    assert case.settle(case.facts(case.job({"active": 1}))) == Wait(100)
    assert case.settle(case.facts(case.job(spec={"suspend": True})), NOW + 30) == Wait()
    assert case.settle(case.facts(case.job({"active": 1})), NOW + 1000) == Wait(70)
    assert case.settle(case.facts(case.job(FAILED)), NOW + 1020).propagation == "Foreground"
    assert case.settle(case.facts(live=GONE), NOW + 1021) == Wait(1)
    [manifest] = case.settle(case.facts(live=GONE), NOW + 2000).manifests
    second = case.job({"active": 1}, name=manifest["metadata"]["name"], uid="second")
    assert case.settle(case.facts(second), NOW + 2000) == Wait(50)

    assert case.settle(case.facts(second), NOW + 2050) == DeleteJobs((second,))
    assert (case.state, case.status.active_seconds) == ("Failed=True/DeadlineExceeded", 100)


def test_a_job_that_finished_while_we_were_down_beats_the_deadline():
    case = Case(activeDeadlineSeconds=1).running()
    case.settle(case.facts(case.job(DONE)), NOW + 1000)
    assert case.state == "Succeeded=True/TrialSucceeded"


def test_only_the_last_ten_attempts_are_listed():
    case, now = Case(retryLimit=11), NOW
    live = LiveReads()
    while not case.trial.outcome:
        now += 1000
        name = case.settle(case.facts(live=live), now).manifests[0]["metadata"]["name"]
        case.settle(case.facts(case.job(FAILED, name=name, uid=name)), now)
        live = LiveReads(jobs={name: None}, unfinished_pods=[])
    assert [attempt.number for attempt in case.status.attempts] == list(range(3, 13))
    assert case.status.internal.template == ""


def test_a_retry_is_refused_when_the_first_template_is_no_longer_known():
    case = Case().running()
    case.spec |= {"runSpec": batch_job("other"), "retryLimit": 1}
    case.settle(case.facts(case.job(FAILED)))
    assert case.state == "Failed=True/TrialFailed"
    assert "not retried" in case.message


@pytest.mark.parametrize(
    ("kind", "action"), [("Job", PatchJob), ("Workflow", DeleteJobs), ("PipelineRun", DeleteJobs)]
)
def test_a_retained_job_is_suspended_only_where_that_ends_its_pods(kind, action):
    case = Case({"apiVersion": KINDS[kind].api_version, "kind": kind}, retainRun=True).running()
    case.spec["stop"] = "Killed"
    assert type(case.settle(case.facts(case.job()))) is action
    assert case.state == "Killed=True/TrialKilled"


def test_a_member_is_replaced_only_once_it_has_stopped_and_that_is_stored():
    case = Case(pod(), podGroup={"size": 1, "maxReplacements": 1})
    name = case.step(case.facts()).manifests[0]["metadata"]["name"]
    placed = {"name": name, "spec": {"nodeName": "node"}}
    case.settle(case.facts(case.job({"phase": "Running"}, **placed)))

    assert case.settle(case.facts(case.job({"phase": "Running"}, **placed, **DELETING))) == Wait()
    stopped = case.facts(case.job({"phase": "Failed"}, **placed, **DELETING))
    assert case.step(stopped).status.pod_group.replacements == 1
    first, again = case.step(stopped), case.step(stopped)
    assert first == again
    assert first.manifests[0]["metadata"]["name"] != name


@given(
    name=st.from_regex(r"[a-z0-9]([-.a-z0-9]{0,120}[a-z0-9])?", fullmatch=True),
    kind=st.sampled_from(sorted(KINDS)),
    task=st.text("abc", max_size=30),
)
def test_job_names_are_valid_and_kept_where_the_kind_allows(name, kind, task):
    tasks = [{"name": task}]
    template = {"apiVersion": KINDS[kind].api_version, "kind": KINDS[kind].kind}
    case = Case({**template, "spec": {"tasks": tasks, "replicatedJobs": tasks}}, name=name)
    limit = case.profile.max_name_length - (len(task) if case.profile.name_suffixes else 0)
    is_label = re.compile("[a-z]([-a-z0-9]*[a-z0-9])?").fullmatch

    chosen = case.step(case.facts()).manifests[0]["metadata"]["name"]

    if len(name) <= limit and (is_label(name) or case.profile.name_format != "label"):
        assert chosen == name
    else:
        assert is_label(chosen)
        assert len(chosen) <= limit


def test_names_and_hashes_stay_as_released():
    """A running Trial finds its pods by these after an upgrade."""
    single, group = Case(name="a" * 70), Case(pod(), podGroup={"size": 1})
    names = [case.step(case.facts()).manifests[0]["metadata"]["name"] for case in (single, group)]
    assert names == ["a" * 54 + "-yk5oxdds", "t-yk5oxdds-0-kwvc7ggw"]


def refusing(case, request, error, *jobs, **more):
    return case.facts(*jobs, live=LiveReads(refusals=[Refusal(request, error)]), **more)


def test_an_error_whose_text_keeps_changing_is_written_once_a_minute():
    case = Case()
    create = case.step(case.facts())
    for second in range(100):
        error = TransientError(500, f"failed calling webhook: read tcp :{second}")
        assert case.settle(refusing(case, create, error), NOW + second) == Wait(back_off=True)
    assert case.writes == 2


def test_a_job_that_cannot_be_labelled_is_polled_and_judged_all_the_same():
    case = Case(activeDeadlineSeconds=10).running()
    patch, error = case.step(case.facts(case.job(labels={}))), PermanentError(400, "webhook says no")

    assert case.settle(refusing(case, patch, error, case.job(labels={}))) == Wait(10, back_off=True)
    assert "lacks the label" in case.message
    assert isinstance(case.settle(refusing(case, patch, error, case.job(labels={})), NOW + 99), DeleteJobs)
    assert case.state == "Failed=True/DeadlineExceeded"


def test_our_own_suspension_is_not_taken_for_kueues():
    case = Case(retainRun=True).running()
    job = case.job(spec={"suspend": True}, labels={TRIAL_UID: "x", **QUEUE})
    case.spec["stop"] = "Killed"
    facts = case.facts(job, workloads=case.access().resource, live=LiveReads(workload_read=True))
    assert case.settle(facts, NOW + 5) == Settled()


def test_a_failed_group_is_stopped_even_if_its_spec_was_edited():
    case = Case(pod(), podGroup={"size": 2}, retainRun=True)
    first, second = (each["metadata"]["name"] for each in case.step(case.facts()).manifests)
    running = case.job(name=second, uid="2")
    case.settle(case.facts(case.job(name=first), running))
    del case.spec["podGroup"]
    assert case.settle(case.facts(case.job({"phase": "Failed"}, name=first), running)) == DeleteJobs(
        (running,)
    )


@pytest.mark.parametrize(
    ("name", "other", "is_ours"),
    [("g-0-abcdefgh", "g-1-abcdefgh", True), ("g-0-abcdefgh", "g-1", False), ("g-0", "g-1", False)],
)
def test_a_workload_that_others_share_is_not_ours(name, other, is_ours):
    ours = Case(pod()).job(name=name, labels={GROUP_NAME: "g"})
    owners = (Owner(name=name, uid=ours.uid), Owner(name=other, uid="other"))
    assert belongs_to(Workload(("ns", "g"), "w", 1, owners=owners), [ours]) == is_ours


def test_katibs_job_is_looked_for_before_a_stop_is_stored():
    case = Case(stop="Killed")
    assert decide(replace(case.trial, has_foreign_status=True), case.facts(), NOW) == ReadJobs(("t",))


def test_a_retry_waits_while_no_version_is_served():
    case = Case(retryLimit=1).running()
    case.settle(case.facts(case.job(FAILED)))
    unserved = case.access(resource=None, cannot_watch=Obstacle("VersionNotServed", ""))
    assert case.settle(case.facts(access=unserved), NOW + 100) == Wait()
    assert case.state == "Running=False/VersionNotServed"


def test_a_templates_hash_does_not_depend_on_how_it_is_escaped():
    metadata = b'{"metadata":{"name":"t"},"spec":{%b"runSpec":{"command":"a \\u0026 b"}}}'
    assert len({read_trial(metadata % extra).template_hash for extra in (b"", b'"unknown":1,')}) == 1


ENDED = Progress(closed_runs=("pod/0",))


def still_printing(step):
    return Progress(history={"loss": (CurvePoint(step, 1, 1, 1, 1),)}, open_logs=(OpenLog("pod/0"),))


@pytest.mark.parametrize(
    ("report", "seconds", "ends"),
    [
        (Report(progress=still_printing(10)), 29, False),
        (Report(progress=still_printing(10)), 30, True),
        (Report(progress=still_printing(11)), 0, True),
        (Report(progress=ENDED), 29, False),
        (Report(progress=ENDED), 30, True),  # as when a sidecar keeps the pod running
        (Report(progress=replace(ENDED, open_logs=(OpenLog("other/0"),))), 0, True),
        (Report(progress=replace(ENDED, flags=(Flag.CUT_SHORT,))), 0, True),
        (Report(progress=ENDED, failure=Failure(exit_code=1)), 0, True),
        (Report(progress=ENDED, disruption=Disruption(NOW, "PreemptionByScheduler", "", True)), 0, True),
    ],
)
def test_a_rules_stop_waits_a_little_for_a_job_that_is_at_its_end(report, seconds, ends):
    case = Case(objective={"type": "minimize", "objectiveMetricName": "loss"}).running()
    case.spec["stop"], case.annotations = (
        "EarlyStopped",
        {CUT_OFF: '{"step": 1, "value": 0.3, "lastStep": 10}'},
    )
    facts = case.facts(case.job({"active": 1}), report=report)
    case.settle(facts)
    action = case.settle(facts, NOW + seconds)
    assert case.trial.outcome == ("EarlyStopped" if ends else None)
    assert ends or action.back_off
