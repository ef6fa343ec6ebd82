"""The budget `maxTrainings`."""

import pytest

from tests.unit.experiments.builders import World, manifest
from watcher.client import edits
from watcher.client.errors import ClientError
from watcher.client.study import Study
from watcher.config.loading import parse_config
from watcher.experiments.spec.guard_rails import over_limit, with_defaults


def started(trainings, **spec):
    world = World(manifest(maxTrainings=trainings, resumePolicy="LongRunning", **spec))
    world.settle()
    return world


def finish(world, seconds, state="Succeeded"):
    """Ends the oldest Trial."""
    name = world.active[0]
    if state in ("EarlyStopped", "Killed"):
        world.trials[name]["spec"]["stop"] = state
    world.set_status(name, state, None if state == "Failed" else 1, more={"activeSeconds": seconds})
    world.settle()


@pytest.mark.parametrize(
    ("endings", "used"),
    [
        ([(100, "Succeeded"), (300, "Succeeded")], 2),
        ([(100, "Succeeded"), (300, "Succeeded"), (50, "EarlyStopped")], 2.25),
        ([(25, "EarlyStopped")], 1),  # no training's length is known yet
        ([(25, "EarlyStopped"), (100, "Succeeded")], 1.25),
        ([(100, "Succeeded"), (900, "EarlyStopped")], 2),
        ([(100, "Succeeded"), (0, "Killed")], 1),
        (
            [(100, "Succeeded"), (1, "Failed"), (50, "EarlyStopped")],
            2.5,
        ),  # a failure is no measure of a training
    ],
)
def test_what_a_trial_counts_also_after_it_is_deleted(endings, used):
    world = started(20)
    for ending in endings:
        finish(world, *ending)
    assert world.status.trainings == used
    for name in set(world.trials) - set(world.active):
        world.delete(name)
    world.restart()
    world.settle()
    assert world.status.trainings == used


def test_saved_time_buys_trials_and_the_budget_is_never_overdrawn():
    world = started(4)
    finish(world, 100)
    while world.active:
        assert world.status.trainings + len(world.active) <= 4
        finish(world, 25, "EarlyStopped")
    assert (world.status.trials, world.status.trainings) == (10, 3.25)
    assert world.state == ("Succeeded", "True", "ExperimentMaxTrialsReached")
    assert world.message == "The compute of 4 full trainings is used up"
    world.edit(maxTrainings=6)
    assert world.run().status.trials == 12


def test_a_script_that_always_fails_uses_it_up():
    world = started(120).run(lambda _: None)
    assert world.status.trials == 120 and "raise maxTrainings" in world.message


def test_trials_of_an_older_release_count_in_full():
    world = started(20)
    finish(world, 100)
    finish(world, 10, "EarlyStopped")
    del world.document["status"]["internal"]["lengths"]
    world.restart()
    finish(world, 100)
    finish(world, 10, "EarlyStopped")
    assert world.status.trainings == 3.1


def test_progress_is_shown_in_trainings():
    world = started(10)
    finish(world, 100)
    finish(world, 50, "EarlyStopped")
    progress = Study(world.experiment).progress
    assert str(progress) == "1.5 of 10 trainings"
    assert progress.shares == {"Succeeded": 0.1, "EarlyStopped": 0.05, "Pending": 0.3}


def test_an_administrators_limit_on_trials_bounds_it_and_does_not_hold_it_up():
    config = parse_config(b"experimentLimits: {maxTrialCount: 50}")
    experiment = with_defaults(started(20).experiment, config)
    assert experiment.spec.max_trial_count == 50 and over_limit(experiment, config) is None


@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize(("trials", "trainings"), [(2, None), (None, 2)])
def test_extend_adds_in_either_unit(has_ended, trials, trainings):
    world = started(4).run() if has_ended else started(4)
    for _ in range(2):
        world.edit(**edits.extend(world.experiment, trials, trainings).fields)
        world.run()
        trials, trainings = trainings, trials
    assert world.status.trials == 8


def test_trainings_cannot_be_added_to_a_running_count_of_trials():
    with pytest.raises(ClientError, match="give it --trials"):
        edits.extend(started(None, maxTrialCount=4).experiment, None, 2)


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_retry_comes_on_top(has_ended):
    world = started(4)
    finish(world, 1, "Failed")
    if has_ended:
        world.run()
    world.edit(**edits.retry_failed(world.experiment, list(world.cached.values())).fields)
    assert (world.run().status.trials, world.status.trials_succeeded) == (5, 4)
