"""Early stopping from stored histories, through the planner."""

import msgspec
import pytest

from tests.unit.experiments.builders import World, algorithm, manifest, progress, status
from tests.unit.results.logs import objective_of, recorder_of
from watcher.api.results import CutOff
from watcher.api.stored import cut_off_in
from watcher.results.parsing.lines import Piece


def trial(name, values, state="Running", stop=None, result=None, **curve):
    spec = {"objective": {"type": "minimize", "objectiveMetricName": "loss"}, "stop": stop}
    return {
        "metadata": {"name": name},
        "spec": spec,
        "status": status(state, result) | progress(values, **curve),
    }


def flat(*levels, steps=10, state="Succeeded"):
    return [trial(f"{state}-{number}", [level] * steps, state) for number, level in enumerate(levels)]


def world_of(rule, trials, direction="minimize", counter=None, **settings):
    objective = {"type": direction, "objectiveMetricName": "loss", "stepMetricName": counter}
    world = World(manifest(objective=objective, earlyStopping=algorithm(rule, **settings), suspend=True))
    world.settle()
    for each in trials:
        world.put(each)
    return world


def stopped(world):
    return [stop.name for stop in world.settle().stop]


@pytest.mark.parametrize(
    ("references", "values", "stops"),
    [
        (flat(1, 2, 100), [3] * 4, True),  # the mean would let it pass
        (flat(1, 2, 100), [2] * 4, False),
        (flat(1, 2, 100), [3] * 3, False),  # before start_step
        (flat(1, 2), [3] * 4, False),  # too few references
        (flat(1, 2, 3, state="EarlyStopped"), [9] * 4, False),
        (flat(1, 2, 3), [1, 9, 9, 9, 9], False),  # its best counts
        (flat(1, 2, 3), [9, 9, 9, 9, 1.5], False),  # it has caught up
        ([trial(name, [5] * 4 + [0] * 6, "Succeeded") for name in "abc"], [3] * 10, True),  # a later step
    ],
)
def test_median(references, values, stops):
    assert stopped(world_of("medianstop", [*references, trial("new", values)])) == ["new"] * stops


def test_the_baseline_runs_first_and_is_never_stopped():
    world = World(manifest(earlyStopping=algorithm("asha"), baseline={"x": 0.5}, parallelTrialCount=6))
    world.settle()
    baseline, *others = sorted(world.history.views.values(), key=lambda view: view.place)
    assert baseline.point["x"] == "0.5"
    for level, view in enumerate([*others, baseline]):
        world.set_status(view.name, "Running", more=progress([level] * 4))
    assert sorted(stopped(world)) == sorted(view.name for view in others[2:])


def test_median_when_maximizing():
    trials = [*flat(1, 2, 3), trial("low", [1.5] * 4), trial("high", [2.5] * 4)]
    assert stopped(world_of("medianstop", trials, "maximize")) == ["low"]


def test_a_trial_is_judged_when_references_arrive():
    world = world_of("medianstop", [trial("poor", [9] * 6)], min_trials_required=1)
    assert stopped(world) == []
    world.put(*flat(2))
    assert stopped(world) == ["poor"]


@pytest.mark.parametrize(("last", "stops"), [(0.5, False), (1.5, True)])
def test_the_leader_is_spared(last, stops):
    trials = [*flat(1, 2, 3), trial("best", [], "Succeeded", result=1), trial("new", [9] * 4 + [last])]
    assert stopped(world_of("asha", trials)) == ["new"] * stops


@pytest.mark.parametrize("after", [trial("new", [9] * 4, stop="EarlyStopped"), trial("new", [9]), None])
def test_a_verdict_stands_until_it_is_carried_out_or_the_attempt_ends(after):
    world = world_of("medianstop", [*flat(1, 2, 3), trial("new", [9] * 4)])
    assert stopped(world) == stopped(world) == ["new"]
    world.put(after) if after else world.delete("new")
    assert stopped(world) == []


def test_asha_keeps_the_best_share_of_running_trials():
    trials = flat(1, 2, 3, 4, 5, 6, steps=4, state="Running")
    assert stopped(world_of("asha", trials[:2])) == []
    assert stopped(world_of("asha", trials)) == [f"Running-{number}" for number in (2, 3, 4, 5)]


def test_asha_judges_at_the_highest_rung_that_enough_trials_have_reached():
    others = [trial(name, [1, 1, 5, 5], "Succeeded") for name in "ab"]
    late = trial("late", [9, 9, 0.5, 0.5])
    assert stopped(world_of("asha", [*others, late], start_step=2, reduction_factor=2)) == []
    assert stopped(world_of("asha", [*flat(1, 1, steps=2), late], start_step=2, reduction_factor=2)) == [
        "late"
    ]


def test_asha_forgets_the_values_of_a_trial_that_fails():
    world = world_of("asha", [trial("lucky", [0] * 4), trial("a", [1] * 3), trial("b", [1] * 3)])
    world.set_status("lucky", "Failed")
    for name in "abc":
        world.put(trial(name, [1] * 4))
    assert stopped(world) == []


def test_no_rule_acts_after_an_invalid_edit():
    world = world_of("asha", flat(1, 2, 3, state="Running"))
    assert stopped(world)
    world.edit(earlyStopping=algorithm("ash"))
    assert stopped(world) == []


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (
            "medianstop",
            "medianstop stopped it at step 5: its best loss by then, 9, was worse than 2, the median",
        ),
        ("asha", "asha stopped it at step 4: its best loss by then, 9, was worse than 1, the cut-off"),
    ],
)
def test_a_stop_names_the_rule_the_step_the_value_and_the_threshold(rule, words):
    [stop] = world_of(rule, [*flat(1, 2, 3), trial("new", [9] * 5)]).settle().stop
    assert words in stop.why
    assert stop.cut_off == CutOff(*{"asha": (4, 1), "medianstop": (5, 2)}[rule])
    assert cut_off_in(stop.why) == stop.cut_off  # as for a Trial of 0.2.0


@pytest.mark.parametrize("name", ["medianstop", "asha"])
def test_thinned_histories_stop_no_equal_trial(name):
    values = [1 / step for step in range(1, 3000)]
    references = [trial(f"done-{number}", values, "Succeeded", capacity=16) for number in range(3)]
    trials = [*references, trial("equal", values[:40]), trial("worse", [value + 1 for value in values[:40]])]
    assert stopped(world_of(name, trials, start_step=5)) == ["worse"]


@pytest.mark.parametrize(("counter", "stops"), [(None, False), ("step", True)])
def test_start_step_counts_values_unless_the_objective_names_a_counter(counter, stops):
    trials = [trial(name, [1] * 9, "Succeeded", every=500) for name in "abc"]
    world = world_of("medianstop", [*trials, trial("new", [9] * 3, every=500)], counter=counter)
    assert stopped(world) == ["new"] * stops


def test_asha_compares_sparse_steps_as_they_stood_at_the_rung():
    trials = [trial(name, [5, 1], "Succeeded", every=500) for name in "abc"]
    world = world_of("asha", [*trials, trial("new", [9, 2], every=500)], counter="step", start_step=600)
    [stop] = world.settle().stop
    assert (stop.name, stop.cut_off) == ("new", CutOff(500, 5))  # the step that it had, and not the rung


@pytest.mark.parametrize("rule", ["auto", "asha", "medianstop"])
@pytest.mark.parametrize(("steps", "last_step"), [(9, None), (10, 10), (11, None)])
@pytest.mark.parametrize("revised", [False, True])
def test_a_stop_says_if_the_trial_is_at_the_last_step_of_a_training(rule, steps, last_step, revised):
    references = [trial("best", [0] * 10, "Succeeded", result=0), *flat(1, 2, 3, steps=12)]
    [stop] = world_of(rule, [*references, trial("new", [9] * steps, revised=revised)]).settle().stop
    assert stop.cut_off.last_step == last_step


@pytest.mark.parametrize(("steps", "stops"), [(4, False), (5, True)])
def test_a_step_whose_value_may_yet_be_replaced_is_not_judged(steps, stops):
    world = world_of("medianstop", [*flat(1, 2, 3), trial("new", [9] * steps, revised=True)])
    assert stopped(world) == ["new"] * stops


def printed(*runs, **objective):
    """The status of a running Trial whose job has printed these logs, and was restarted after each."""
    recorder = recorder_of(objective_of("loss", **objective))
    for number, lines in enumerate(runs):
        recorder.open(str(number))
        recorder.record(str(number), [Piece(line.encode(), time=number + 1) for line in lines])
        if number + 1 < len(runs):
            recorder.close(str(number), has_ended=False)
    observation, progress = recorder.measurements.measured()
    internal = {"version": 3, "progress": progress}
    return msgspec.to_builtins({"observation": observation, "internal": internal})


def stops_among(*statuses):
    spec = manifest(earlyStopping=algorithm("asha", min_trials_required=2), parallelTrialCount=len(statuses))
    world = World(spec)
    world.settle()
    for name, more in zip(world.active, statuses, strict=True):
        world.set_status(name, "Running", more=more)
    return [(world.active.index(stop.name), stop.why) for stop in world.settle().stop]


@pytest.mark.parametrize("line", ["epoch={0} loss={1}", "loss={1}"])
def test_a_restarted_trial_is_not_judged_at_steps_that_it_has_not_reached(line):
    def epochs(count, lead):
        return [line.format(epoch, 10 - epoch - lead) for epoch in range(1, count + 1)]

    assert (
        stops_among(printed(epochs(3, 0.5), epochs(2, 0.5)), printed(epochs(3, 0)), printed(epochs(5, 0)))
        == []
    )
    assert [
        place for place, _ in stops_among(printed(epochs(3, 0.5), epochs(4, 0.5)), printed(epochs(5, 0)))
    ] == [1]


def test_trials_are_compared_by_their_evaluations_and_a_stop_names_the_scripts_step():
    better, worse = (printed([f"step {500 * n} loss={loss}" for n in range(1, 5)]) for loss in (1, 2))
    ((place, why),) = stops_among(better, worse)
    assert place == 1 and "at step 2000:" in why


def test_training_values_count_only_while_no_trial_has_validation_values():
    world = World(manifest(parallelTrialCount=2, maxTrialCount=2))
    world.settle()
    trains, validates = world.active
    world.set_status(trains, "EarlyStopped", more=printed(["train loss: 0.01"]))
    assert world.history.results.best and not world.history.is_outdated

    for state, more, has_result in (("Running", printed(["val loss: 0.5"]), False), ("Failed", None, True)):
        world.set_status(validates, state, more=more)
        assert world.history.is_outdated
        world.course.adopt(world.new_history(world.history.to_stored()))
        assert bool(world.history.results.best) == has_result
