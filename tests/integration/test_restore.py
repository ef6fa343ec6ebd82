"""Backup and restore as Velero does it: with status, but with new uids and no owner references."""

import pytest

from tests.harness.objects import batch_job, pod, until_exists
from tests.harness.training import LOSS, metric
from tests.harness.waiting import eventually
from tests.integration.test_experiments import X, edit, reach, running, scoring, value_of
from tests.unit.experiments.builders import algorithm, integer

VELERO = {"velero.io/restore-name": "nightly-1"}


def restore(collection, saved, labels=VELERO):
    """Like Velero, this loses the status if the object is written between its two requests."""
    metadata = {"name": saved["metadata"]["name"], "labels": saved["metadata"].get("labels", {}) | labels}
    made = collection.create(
        {key: saved[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}
    )
    path = f"{collection.path}/{metadata['name']}/status"
    return lambda: collection._admin.request("PUT", path, made | {"status": saved["status"]})


def test_an_experiment_in_flight_carries_on_whole(start_service, space, new_space, script, tmp_path):
    service = start_service()
    body = script(
        f"open('runs', 'a').write('{X} ')",
        f"if open('runs').read().split().index('{X}') >= 3: wait('go')",
        f"say('loss={X}')",
    )
    grid = running(body, [integer("x", 1, 7)], algorithm=algorithm("grid"), parallelTrialCount=2)
    space.experiments.create(grid)
    before = reach(space, "ExperimentRunning", trialsSucceeded=3, trialsRunning=2)
    space.trials.delete(before["currentOptimalTrial"]["bestTrialName"])  # only the status knows of it now
    eventually(lambda: len(space.experiments.get("tune")["status"]["succeededTrialList"]) == 2)
    eventually(lambda: len((tmp_path / "runs").read_text().split()) == 5)
    experiment, trials = space.experiments.get("tune"), space.trials.list()
    for collection in (space.experiments, space.trials, space.jobs, space.pods):
        collection.delete()
    eventually(lambda: not space.pods.names())
    (tmp_path / "go").touch()

    target = new_space()
    set_status = restore(target.experiments, experiment)
    service.wait_idle()
    set_status()
    reach(target, "WaitingForRestore", "waits for its Trials", trials=5, trialsSucceeded=3)
    assert target.experiments.get("tune")["status"]["currentOptimalTrial"] == before["currentOptimalTrial"]
    service.restart()
    for trial in trials:
        set_status = restore(target.trials, trial)
        service.wait_idle()
        set_status()

    after = reach(target, "ExperimentSuggestionEndReached", trials=7, trialsSucceeded=7)
    assert after["startTime"] == before["startTime"]
    runs = (tmp_path / "runs").read_text().split()
    assert sorted(runs) == sorted([*"1234567", *runs[3:5]])  # only those that were running ran twice
    assert after["currentOptimalTrial"]["objectiveValue"] == "1"
    restored = {value_of(trial): trial for trial in target.trials.list()}
    assert restored.keys() == set(runs) - {min(runs[:3])}
    owner = target.experiments.get("tune")["metadata"]["uid"]
    assert {trial["metadata"]["ownerReferences"][0]["uid"] for trial in restored.values()} == {owner}
    assert [each["reason"] for each in restored[runs[3]]["status"]["attempts"]] == [
        "RestoredFromBackup",
        "TrialSucceeded",
    ]


def test_a_finished_experiment_is_left_as_it_is_and_can_be_extended(start_service, space, new_space):
    service = start_service()
    space.experiments.create(scoring(maxTrialCount=2, resumePolicy="LongRunning"))
    before = reach(space, "ExperimentMaxTrialsReached", trialsSucceeded=2)
    service.stop()
    target = new_space()
    restore(target.experiments, space.experiments.get("tune"), labels={})()
    for trial in space.trials.list():
        restore(target.trials, trial, labels={})()
    target.trials.create(
        trial | {"metadata": {"name": "tune-stranger", "labels": trial["metadata"]["labels"]}}
    )

    service.start()
    eventually(lambda: sum("ownerReferences" in each["metadata"] for each in target.trials.list()) == 2)
    service.wait_idle()
    assert target.experiments.get("tune")["status"] == before

    for each in (space, target):
        edit(each, maxTrialCount=3)
    original, copy = (
        reach(each, "ExperimentMaxTrialsReached", trialsSucceeded=3) for each in (space, target)
    )
    assert copy["succeededTrialList"] == original["succeededTrialList"]
    assert copy["currentOptimalTrial"] == original["currentOptimalTrial"]


@pytest.mark.parametrize(("make", "spec"), [(batch_job, {}), (pod, {"podGroup": {"size": 2}})])
def test_a_trial_that_was_running_runs_again_with_no_retry_left(
    service, space, new_space, tmp_path, make, spec
):
    script = "print('loss=9', flush=True)\n" + until_exists(tmp_path / "go", "print('loss=1')")
    space.trials.add("t", make(script), objective=LOSS, **spec)
    eventually(lambda: metric(space.trials.get("t")))
    target = new_space()
    restore(target.trials, space.trials.get("t"))()
    (tmp_path / "go").touch()

    found = target.trials.reach("t", "TrialSucceeded")
    assert metric(found) == ("1", "9", "1")
    assert found["status"]["attempts"][0]["reason"] == "RestoredFromBackup"
