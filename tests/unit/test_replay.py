"""The controller's decisions on recordings of real operators and of Kueue."""

from fnmatch import fnmatchcase

import pytest

from tests.harness.kueue import GROUP_NAME
from tests.harness.replay import Replay
from tests.harness.traces import COPIES
from watcher.trials.actions import CompareWithDryRun, CreateJobs, DeleteJobs, DeleteWorkload, PatchJob

# How the Trials of a scenario end, by the first pattern that matches its name. None means that they do not.
OUTCOMES = {
    # The recording lacks the pods that the controller now makes after an eviction.
    "pod-kueue-experiment-suspend": {"Succeeded", None},
    "pod-kueue-preempt-retry pod-kueue-suspend-queued": {"Succeeded"},
    "pod-kueue-preempt* pod-kueue-suspend pod-kueue-workload-deleted podgroup-*-exit0": {None},
    # The recorded controller charged the time in the queue, and then deleted the job.
    "job-kill-kueue-preempt-deadline": {"Failed"},
    # The recording ends first.
    "*-invalid* *-crashloop *-bad-priority *-pods-ready-timeout *-crd-first *-gang": {None},
    "job-suspend-twenty mpijobv1-exitcode": {None},
    "podgroup-kueue-delete-namespace": {"Failed"},
    "*-delete *-delete-*": {None},
    "*-experiment-goal": {"Succeeded", None},
    "*-early-stopping": {"Succeeded", "EarlyStopped"},
    "*-uninstall-experiment": {"Succeeded", "Failed"},
    "*-failure* *-deadline *-backofflimit *-not-retriable *-master-pod-deleted *-uninstall": {"Failed"},
    "*-kueue-stop* *-outage-stop": {"Killed"},
    "*-stop-retain": {"EarlyStopped"},
    "*": {"Succeeded"},
}


def check_scenario(path):
    name = path.name.removesuffix(".jsonl.gz")
    stories = Replay(path).stories.values()
    matching = (
        ends for each, ends in OUTCOMES.items() if any(fnmatchcase(name, one) for one in each.split())
    )
    assert {story.trial.outcome for story in stories} == next(matching), name
    for story in stories:
        for step in story.requests(CreateJobs):
            assert story.trial.spec.pod_group or not step.jobs, f"{name}: a second job at {step.seconds} s"
        for step in story.requests(DeleteJobs | DeleteWorkload):
            assert story.status_at(step.seconds).attempts[-1].completion_time, f"{name}: deleted too early"
        for status in story.statuses:
            is_waiting = status.conditions[-1].type == "Suspended" or status.outcome
            assert not (is_waiting and status.active_since), f"{name}: the clock runs in a wait"
            assert not (status.outcome and status.obstacle), name
        stuck = {each.reason for each in story.obstacles} & {"Unschedulable", "ImagePull", "PodsNotCreated"}
        assert not stuck or name.endswith("pods-ready-timeout"), f"{name}: a false {stuck}"


def replayed(name, **options):
    return Replay(COPIES / f"{name}.jsonl.gz", **options).story


@pytest.mark.parametrize("path", sorted(COPIES.glob("*.gz")), ids=lambda path: path.name.partition(".")[0])
def test_a_recording(path):
    check_scenario(path)


@pytest.mark.slow
def test_every_other_recording(traces):
    paths = [path for path in traces.glob("*.gz") if not (COPIES / path.name).exists()]
    assert paths
    for path in paths:
        check_scenario(path)


def test_a_job_that_its_new_operator_ignores_is_compared_with_a_dry_run():
    story = replayed("jobset-late-install-crd-first")
    assert story.status.obstacle.reason == "NoOperator"
    assert 5 < story.requests(CompareWithDryRun)[0].seconds < 10


@pytest.mark.parametrize(
    "name",
    [
        "pod-kueue-suspend",
        "pod-kueue-preempt-exit0",
        "podgroup-kueue-suspend-exit0",
        "podgroup-kueue-preempt-one-exit0",
    ],
)
def test_evicted_pods_come_back_under_new_names_at_no_cost(name):
    story = replayed(name)
    creations = story.requests(CreateJobs)
    first, last = (
        {pod["metadata"]["name"] for pod in step.action.manifests}
        for step in creations[:: len(creations) - 1]
    )

    assert [attempt.reason for attempt in story.status.attempts] == ["EvictedByKueue"]
    assert len(first) == len(last) and not first & last and not creations[-1].jobs
    assert "RetryPending" not in {status.conditions[-1].reason for status in story.statuses}
    if "suspend" in name:
        assert not [step for step in creations if 2 < step.seconds < 16]  # not before spec.suspend is cleared


def test_a_pod_that_is_evicted_while_the_controller_is_down_comes_back():
    story = replayed("pod-kueue-preempt-exit0", down=(5, 12))
    assert story.trial.outcome is None and story.requests(CreateJobs)[-1].seconds > 12


def test_a_group_that_is_evicted_while_the_controller_is_down_comes_back():
    story = replayed("podgroup-kueue-suspend-exit0", down=(6.3, 12))
    assert story.trial.outcome is None and len(story.requests(CreateJobs)[-1].action.manifests) == 2


def test_a_pod_whose_workload_another_deactivates_does_not_come_back():
    def without_suspension(found):
        return found | {"spec": {**found["spec"], "suspend": False}} if found["kind"] == "Trial" else found

    story = replayed("pod-kueue-suspend", edit=without_suspension)
    assert story.reason == "JobLost" and "is deactivated" in story.status.conditions[-1].message


def test_members_that_name_no_queue_are_still_one_group_for_kueue():
    story = replayed("podgroup-kueue-default-queue-gang")
    pods = story.requests(CreateJobs)[0].action.manifests
    assert [pod["metadata"]["labels"][GROUP_NAME] for pod in pods] == [story.status.job.name] * 2


def test_a_retained_group_that_failed_is_ended_without_deleting_its_workload():
    story = replayed("podgroup-kueue-failure-retain", until=7)
    request = story.requests(PatchJob)[0].action
    assert b'"Failed"' in request.job.document and "retriable-in-group" in str(request.change)
    assert not story.requests(DeleteWorkload)


@pytest.mark.parametrize(
    ("name", "until", "reason", "says"),
    [
        ("job-kueue-pods-ready-timeout", 40, "Deactivated", ["RequeuingLimitExceeded", '"active":true']),
        ("job-kueue-wrong-queue", 11, "Queued", ["LocalQueue typo doesn't exist", "get localqueues"]),
        ("job-kueue-bad-priority", 12, "Queued", ["WorkloadPriorityClass nosuch"]),
    ],
)
def test_why_kueue_does_not_admit_a_job(name, until, reason, says):
    status = replayed(name, until=until).status
    assert status.obstacle.reason == reason and all(words in status.obstacle.message for words in says)
    assert status.conditions[-1].message == status.obstacle.message
    assert "Kueue runs" not in status.obstacle.message


def test_time_in_the_queue_is_not_charged_though_the_controller_was_down():
    story = replayed("job-kill-kueue-preempt-deadline", until=41.4)
    assert story.reason == "JobSuspended"
    assert story.status.active_seconds == pytest.approx(3, abs=1)


def test_an_eviction_that_began_and_ended_while_the_controller_was_down_is_not_charged():
    def ran(**options):
        return replayed("job-kueue-preempt", **options).status.active_seconds

    watched = replayed("job-kueue-preempt")
    changes = [step.seconds for step in watched.steps if getattr(step.action, "status", None)]
    evicted, resumed = changes[2:4]
    assert resumed - evicted > 4
    assert ran(down=(evicted - 0.5, resumed + 0.5)) == pytest.approx(watched.status.active_seconds, abs=2)
