"""Deadlines, Trial time, patience and `stop`, on a simulated clock."""

import pytest

from tests.unit.experiments.builders import World, manifest
from tests.unit.experiments.test_plan import FAILED, RUNNING, finish, started


def with_two_running(value=0.5, **spec):
    """And a third Trial that waits in a queue."""
    world = started(**spec)
    for name in world.active[:2]:
        world.set_status(name, "Running", value)
    world.set_status(world.active[2], "Suspended", reason="JobSuspended")
    return world


@pytest.mark.parametrize(("value", "state"), [(0.5, "Succeeded"), (None, "Failed")])
@pytest.mark.parametrize(
    ("field", "seconds", "reason"),
    [
        ("activeDeadlineSeconds", 100, "ExperimentDeadlineReached"),
        ("maxTrialSeconds", 50, "ExperimentMaxTrialSecondsReached"),
    ],
)
def test_a_budget_in_time_fires_by_a_timer_and_keeps_the_values(field, seconds, reason, value, state):
    world = with_two_running(value, **{field: 100})
    assert world.settle().seconds == seconds
    world.now += seconds - 1
    world.restart()
    assert world.settle().seconds == 1 and world.state == RUNNING

    world.now += 1
    assert world.stop_as_planned() == ["EarlyStopped", "EarlyStopped", "Killed"]
    assert world.state == (state, "True", reason) and field in world.message
    assert (world.status.trials, world.status.trial_seconds) == (3, 2 * seconds)


def test_the_deadline_leaves_out_suspensions_and_the_time_after_an_end():
    world = started(activeDeadlineSeconds=100, resumePolicy="LongRunning")
    for edit, seconds in [
        ({}, 10),
        ({"suspend": True}, 1000),
        ({"suspend": False}, 20),
        ({"stop": True}, 1000),
    ]:
        world.edit(**edit)
        world.stop_as_planned()
        world.now += seconds
        world.restart()
    assert world.state[2] == "ExperimentStopped"
    world.edit(stop=False)
    assert world.settle().seconds == 70 and world.state == RUNNING


def test_stop_ends_even_a_suspended_or_paused_experiment():
    world = with_two_running()
    world.edit(stop=True, suspend=True, algorithm={"algorithmName": "typo"})
    world.stop_as_planned()
    assert world.state == ("Succeeded", "True", "ExperimentStopped")


def test_patience_counts_results_since_the_best_and_holds_once_it_is_used_up():
    world = started(patience=2, parallelTrialCount=2)
    for outcome in [("Succeeded", 5), ("Succeeded", 6), ("Succeeded", 4), "Failed", ("Succeeded", 4)]:
        world.now += 1
        finish(world, outcome)
        assert not world.plan().closing
    world.set_status(world.active[1], "Running", 1)
    finish(world, ("EarlyStopped", 9))
    world.restart()

    assert world.stop_as_planned() == ["EarlyStopped"]
    assert world.state == ("Succeeded", "True", "ExperimentPatienceExhausted")
    assert world.status.current_optimal_trial.objective_value == "1"


def test_trial_seconds_outlive_deleted_trials_and_alone_cause_few_writes():
    world = with_two_running()
    world.now += 10
    first = world.active[0]
    finish(world, ("Succeeded", 1))
    world.delete(first)
    world.restart()
    world.settle()
    for seconds, shown in [(29, 20), (1, 50)]:
        world.now += seconds
        world.settle()
        assert world.status.trial_seconds == shown


@pytest.mark.parametrize(
    ("budget", "seconds"), [({"activeDeadlineSeconds": 100}, 90), ({"maxTrialSeconds": 100}, 80), ({}, None)]
)
def test_budgets_in_time_and_stop_also_end_trials_that_drain(budget, seconds):
    world = with_two_running(maxFailedTrialCount=1, **budget)
    world.now += 10
    finish(world, "Failed")
    assert world.stop_as_planned() == ["Killed"] and world.plan().seconds == seconds

    world.now += seconds or 0
    world.edit(stop=not budget)
    world.restart()
    assert world.stop_as_planned() == ["EarlyStopped"] and world.state == FAILED


@pytest.mark.parametrize(("edit", "goes_on"), [({"parallelTrialCount": 1}, False), ({"patience": 2}, True)])
def test_only_more_patience_lifts_the_end_by_patience(edit, goes_on):
    """The Trials that used it up may be deleted, or not yet restored from a backup."""
    world = World(manifest(patience=1, resumePolicy="LongRunning", parallelTrialCount=1)).run()
    for name in list(world.trials):
        world.delete(name)
    world.edit(**edit)
    world.restart()
    world.settle()
    assert (world.state == RUNNING) == goes_on


@pytest.mark.parametrize(
    ("spec", "edit", "goes_on"),
    [
        ({"activeDeadlineSeconds": 10}, {"activeDeadlineSeconds": 99}, True),
        ({"maxTrialSeconds": 10}, {"maxTrialSeconds": None}, True),
        ({"maxTrialSeconds": 10}, {"maxTrialSeconds": "more"}, False),
        ({"maxTrialSeconds": 10}, {"maxTrialCount": 9}, False),
    ],
)
def test_a_budget_that_is_raised_while_trials_are_being_stopped_counts(spec, edit, goes_on):
    world = with_two_running(**spec)
    world.now += 10
    assert world.settle().closing
    world.edit(**edit)
    world.stop_as_planned()
    assert (world.state[0] == "Running") == goes_on
