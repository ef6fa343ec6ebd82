"""The sampler and the stopping rule `auto`."""

import math
import random
import statistics

import pytest
from msgspec.structs import replace

from tests.unit.experiments.builders import (
    World,
    algorithm,
    categorical,
    double,
    manifest,
    objective,
    progress,
)
from tests.unit.experiments.test_search import PLANE, engine, losses
from tests.unit.experiments.test_stopping import flat, stopped, trial, world_of
from watcher.api.results import CutOff
from watcher.search.samplers import auto
from watcher.search.samplers.engine import Engine
from watcher.search.samplers.protocol import Record, Wanted
from watcher.search.samplers.tpe import TpeSampler


@pytest.fixture
def tpe_points(monkeypatch):
    """The indexes of the Trials for which TPE was asked."""
    indexes, real = [], TpeSampler.candidates
    monkeypatch.setattr(
        TpeSampler,
        "candidates",
        lambda self, index, running: indexes.append(index) or real(self, index, running),
    )
    return indexes


@pytest.mark.parametrize(
    ("parameters", "spec", "uses_tpe"),
    [
        ([double("x"), categorical("c", *range(64))], {}, False),
        ([double("x")], {"objective": objective(size=(0, 1))}, False),
        ([double("x"), categorical("c", *range(65))], {}, True),
        ([double(f"x{number}") for number in range(33)], {}, True),
        ([double("x")], {"objective": objective("size")}, True),
        ([double("x"), categorical("c", "a", "b")], {"conditionalParameters": {"x": {"c": ["a"]}}}, True),
    ],
)
def test_it_is_the_default_and_uses_tpe_where_a_gaussian_process_does_not_fit(
    tpe_points, parameters, spec, uses_tpe
):
    world = World(manifest(parameters, {"trialParameters": None}, algorithm=None, maxTrialCount=12, **spec))
    world.run(lambda _: {"loss": len(world.points), "size": 1})
    assert (world.status.trials_succeeded, bool(tpe_points)) == (12, uses_tpe)


def test_tpe_takes_over_with_all_that_is_known(tpe_points, monkeypatch):
    monkeypatch.setattr(auto, "_MOST_TOLD", 20)
    ours, plain = (engine(name, [double("x")], 1) for name in ("auto", "multivariate-tpe"))
    for index, x in enumerate(losses(ours, 21, lambda values: float(values["x"]))):
        plain.tell(Record(str(index), {"x": repr(x)}, True, (x,)))
    assert tpe_points == []
    assert ours.ask(Wanted(21, "next")) == plain.ask(Wanted(21, "next"))


def test_a_restart_changes_no_point_once_results_are_thinned_and_fits_are_rare(monkeypatch):
    for name, value in {"_MOST_RESULTS": 16, "_ALWAYS_FIT_BELOW": 8, "_RESULTS_PER_FIT": 4}.items():
        monkeypatch.setattr(auto, name, value)

    def points(restart_every):
        world = World(manifest(algorithm=None, maxTrialCount=22, parallelTrialCount=1))
        return world.run(lambda values: math.sin(9 * float(values["x"])), restart_every).points

    assert points(None) == points(3)


@pytest.mark.parametrize("best", [0.2, 0.8])
def test_it_learns_from_trials_that_still_run(best):
    world = World(manifest(algorithm=None, parallelTrialCount=8))
    world.settle()
    for name in world.active:
        world.set_status(name, "Running", more=progress([abs(float(world.values(name)["x"]) - best)] * 4))
    world.edit(parallelTrialCount=9)
    world.settle()
    assert float(world.points[8][0]) == pytest.approx(best, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_a_fair_value_in_the_middle_does_not_hide_a_better_one_in_a_corner(seed):
    def two_valleys(values):
        point = float(values["x"]), float(values["y"])
        return min(0.5 + math.dist(point, (0.5, 0.5)) ** 2, 12 * math.dist(point, (0.9, 0.1)) ** 2)

    assert min(losses(engine("auto", [double("x"), double("y")], seed), 40, two_valleys)) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_points_that_start_together_lie_apart(seed):
    searcher = engine("auto", PLANE, seed)
    losses(searcher, 12)
    batch = [searcher.ask(Wanted(index, str(index))) for index in range(12, 20)]
    points = [(float(each["x"]), float(each["y"])) for each in batch]
    to_nearest = [sorted(math.dist(one, other) for other in points)[1] for one in points]
    assert statistics.median(to_nearest) > 1  # each range is 15 wide


@pytest.mark.parametrize("loss", [lambda x: 1, lambda x: x * 1e300, lambda x: x * 1e-300, lambda x: None])
def test_any_losses_give_new_points(loss):
    world = World(manifest(algorithm=None, maxTrialCount=12)).run(lambda values: loss(float(values["x"])))
    assert len(set(world.points)) == 12


def ended(*curves):
    return [trial(f"done-{number}", curve, "Succeeded") for number, curve in enumerate(curves)]


WARMING_UP = [100, 99, 97, 94, 90, 80, 70, 60, 55, 52, 49, 46, 44, 42, 41, 40]
QUICK = [[level + 40 / step for step in range(1, 17)] for level in (55, 56, 57)]


@pytest.mark.parametrize(
    ("others", "values", "bold", "careful"),
    [
        (flat(1, 2, 3), [9] * 4, True, True),  # early steps say all
        (flat(1, 2, 3), [2.5] * 4, True, True),
        (flat(1, 2, 3), [1.5] * 4, True, False),  # in the better half, but not in the best third
        (flat(1, 2, 3, 4, 5), [1.5] * 4, False, False),
        (flat(1, 2, 3), [20, 16, 12, 8], False, False),  # it is last, but catching up
        (flat(1, 2, 3), [20, 11, 9, 7], True, False),
        (ended(WARMING_UP, *QUICK), [100] * 4, False, False),  # the winner was no better then
        (ended(WARMING_UP, *QUICK), [100] * 8, True, False),
        (ended(WARMING_UP, *QUICK), [100] * 14, True, True),  # hopeless
        (ended(*QUICK), [100] * 4, True, True),  # here no slow start has ever paid
        (flat(1, 2, 3, steps=4), [9] * 5, False, False),  # a longer training has no leader
    ],
)
def test_the_rule_stops_only_what_cannot_catch_up(others, values, bold, careful):
    world = world_of("auto", [*others, trial("new", values)])
    assert stopped(world) == ["new"] * bold
    world.edit(maxTrialCount=20)
    assert stopped(world) == ["new"] * careful


def test_a_stop_names_the_leader_and_what_was_needed():
    leader = trial("leader", [-5, -4, -4, -3, -3, -1], "Succeeded")
    trials = [leader, *flat(-6, -7), trial("new", [-9, -9, -8, -8])]
    [stop] = world_of("auto", trials, "maximize").settle().stop
    assert stop.cut_off == CutOff(step=4, value=-5, lost_gain=1)
    assert stop.why.endswith(
        "-8, was worse than -5, which it needed to have a chance of catching up with leader."
    )


def test_the_sampler_credits_a_stopped_trial_with_what_it_might_have_gained():
    world = World(manifest(earlyStopping=algorithm("auto")))
    world.settle()
    for name, curve in zip(world.active, ([1] * 4, [1] * 4, [9, 9, 8, 7]), strict=True):
        world.set_status(name, "Running", curve[-1], more=progress(curve))
    assert world.stop_as_planned() == ["EarlyStopped"]
    for _ in range(2):
        assert [each.losses for each in world.history.journal.records if each.finished] == [(5,)]
        world.restart()


@pytest.mark.parametrize(
    ("parameter", "budget", "is_bold"),
    [
        (double("x"), {"maxTrainings": 20}, True),
        (double("x"), {"maxTrialSeconds": 3600}, True),
        (double("x"), {"maxTrainings": 20, "maxTrialCount": 500}, True),
        (double("x"), {"maxTrainings": 20, "maxTrialCount": 30}, False),
        (double("x"), {"maxTrialCount": 500, "activeDeadlineSeconds": 3600}, False),
        (categorical("x", *range(12)), {"maxTrainings": 20}, False),
        (categorical("x", *range(12)), {"maxTrialSeconds": 3600}, False),
    ],
)
def test_the_rule_is_bold_only_where_saved_time_buys_trials(parameter, budget, is_bold):
    world = World(manifest([parameter], earlyStopping=algorithm("auto"), **budget))
    assert world.history.journal.setup.stops_boldly == is_bold


def next_points(baseline_loss):
    """Where eight searches go after the same results, one of which is that of a baseline near a corner."""
    names, points = "abcdef", []
    for seed in range(8):
        baseline = dict.fromkeys(names, "0.9")
        for given in (baseline, {}):
            world = World(manifest(list(map(double, names)), {"trialParameters": None}, baseline=given))
            setup = replace(world.history.journal.setup, algorithm="auto", seed=seed)
            searcher, chance = Engine(setup), random.Random(seed)
            searcher.tell(Record("baseline", baseline, True, (baseline_loss,)))
            for index in range(1, 8):
                point = {name: str(chance.random()) for name in names}
                searcher.tell(Record(str(index), point, True, (chance.random(),)))
            points.append(statistics.mean(map(float, searcher.ask(Wanted(8, "next")).values())))
    return statistics.mean(points[::2]), statistics.mean(points[1::2])


def test_a_good_baseline_draws_the_search_and_a_poor_one_does_not():
    drawn, plain = next_points(baseline_loss=0.1)
    assert drawn > plain + 0.02
    drawn, plain = next_points(baseline_loss=2)
    assert abs(drawn - plain) < 0.02


@pytest.mark.parametrize(("steps", "stops"), [(15, False), (16, True)])
def test_the_first_sixteenth_of_a_training_is_not_judged(steps, stops):
    world = world_of("auto", [*flat(1, 2, 3, steps=200), trial("new", [9] * steps)])
    assert stopped(world) == ["new"] * stops


def test_few_trials_are_stopped_until_one_has_shown_how_long_a_training_is():
    world = world_of("auto", flat(*range(20), state="Running"))
    assert len(stopped(world)) == 6  # twice the parallelTrialCount
    world.edit(maxTrialCount=8)
    assert len(stopped(world)) == 2
    world.edit(maxTrialCount=None)
    world.put(trial("whole", [0] * 10, "Succeeded", result=0))
    assert len(stopped(world)) == 14


def not_finite(name, values, nans):
    """A Trial that has printed a NaN. `nans` is how many of its newest values are one."""
    made = trial(name, values)
    stored = made["status"]["internal"]["progress"]
    stored["flags"] = ["NotFinite"]
    stored["origins"]["loss"]["nans"] = nans
    return made


@pytest.mark.parametrize("values", [[], [0.1]])
@pytest.mark.parametrize(("finite", "recovered", "stops"), [(1, 0, True), (0, 0, False), (1, 1, False)])
def test_nan_stops_a_trial_unless_it_is_this_scripts_habit(values, finite, recovered, stops):
    others = flat(*[1] * finite) + [not_finite("recovered", [1], nans=0)] * recovered
    world = world_of("auto", [*others, not_finite("new", values, nans=4)])
    assert stopped(world) == ["new"] * stops


def test_a_few_nans_in_a_row_stop_no_trial():
    assert stopped(world_of("auto", [*flat(1), not_finite("new", [0.1], nans=3)])) == []
