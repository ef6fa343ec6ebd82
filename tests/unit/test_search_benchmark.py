"""The simulation and the statistics behind docs/search-quality.md, on a task whose answers are known."""

import math

import numpy
import pytest

from benchmarks.search.analysis import Estimate, Searches, compute_to_match, estimate
from benchmarks.search.families import DEBERTA, IMAGENET, load
from benchmarks.search.networks import Networks
from benchmarks.search.simulation import TRAINING_SECONDS, Improvement, Outcome, Setting, Simulation
from benchmarks.search.tasks import Dimension, Task, TaskSet, Training
from benchmarks.search.tuners import make_tuner


class Slide(Task):
    """The loss falls to `x` in 20 equal steps."""

    dimensions, steps, best, typical = (Dimension("x", 0, 1),), 20, 0, 2

    def trainer(self):
        times = numpy.arange(1, 21) / 20
        return lambda values: Training(values["x"] + 1 - times, times)


class Plateau(Slide):
    """The loss is `x` from the start, so early steps say all."""

    def trainer(self):
        return lambda values: Training(numpy.full(20, values["x"]), numpy.arange(1, 21) / 20)


class Scripted:
    def __init__(self, stop_at=None, delay=0):
        self.report_delay = self.stop_delay = delay * TRAINING_SECONDS
        self.stop_at, self.ends = stop_at, []

    def start(self, trial, now):
        return {"x": 0.5 / (trial + 1)}

    def report(self, trial, step, loss, now):
        return [trial] * (step == self.stop_at)

    def end(self, trial, was_stopped, now):
        self.ends.append((was_stopped, now / TRAINING_SECONDS))


@pytest.mark.parametrize(
    ("stop_at", "start_up", "delay", "length"),
    [(None, 0, 0, 1), (None, 0.1, 0, 1.1), (4, 0.1, 0, 0.3), (4, 0.1, 0.06, 0.42)],
)
def test_a_trial_pays_for_its_start_its_steps_and_the_delays(stop_at, start_up, delay, length):
    tuner = Scripted(stop_at, delay)
    outcome = Simulation(Slide(), tuner, Setting(2, start_up, 5)).run()
    assert tuner.ends[0] == (bool(stop_at), pytest.approx(length, abs=0.005))
    assert outcome.trials == 2 * math.ceil(2.5 / length)


def test_compute_counts_all_workers_and_a_value_counts_once_it_is_printed():
    last = Simulation(Slide(), Scripted(), Setting(4, 0, 3)).run().improvements[-1]
    assert (last.compute, last.regret) == pytest.approx((4 * 14 / 20, (0.5 / 4 + 6 / 20) / 2), abs=0.01)


@pytest.mark.parametrize(("stop_at", "length"), [(None, 1.1), (4, 0.3)])
def test_under_a_budget_in_trials_the_compute_is_what_they_have_used(stop_at, length):
    outcome = Simulation(Slide(), Scripted(stop_at), Setting(trials=5)).run()
    assert (outcome.trials, outcome.compute) == (5, pytest.approx(5 * length, abs=0.02))


def test_the_product_knows_of_a_budget_in_trials():
    tuner = make_tuner("auto+auto", Slide(), Setting(trials=7), 1)
    assert Simulation(Slide(), tuner, Setting(trials=7)).run().trials == 7
    assert tuner.plan_at(0).ending.reason == "ExperimentMaxTrialsReached"


@pytest.mark.parametrize(
    ("family", "name", "accuracy"),
    [(IMAGENET, "0", 58.6), (IMAGENET, "1", 74.9), (DEBERTA, "0", 89.1), (DEBERTA, "1", 90.8)],
)
def test_a_table_of_opda_has_its_best_accuracy(curves, family, name, accuracy):
    task = load(curves, family, name)
    assert 100 - task.best == pytest.approx(accuracy, abs=0.05) and task.best < task.typical


def test_the_product_runs_in_the_simulation_and_its_rule_buys_trials():
    def search(method):
        setting = Setting(2, 0, 12)
        return Simulation(Plateau(), make_tuner(method, Plateau(), setting, 1), setting).run()

    whole, stopping = search("auto"), search("auto+auto")
    assert whole.trials == 12 < stopping.trials
    assert stopping.improvements == search("auto+auto").improvements


@pytest.mark.parametrize("method", ["auto", "auto+auto"])
def test_a_budget_in_trainings_is_used_and_not_exceeded(method):
    setting = Setting(3, trainings=10)
    outcome = Simulation(Plateau(), make_tuner(method, Plateau(), setting, 1), setting).run()
    assert 9 < outcome.compute / 1.1 < 10.1  # a training takes 1.1, with its start
    assert outcome.trials == 10 if method == "auto" else outcome.trials > 13


def test_a_baseline_is_as_good_as_the_setting_says():
    first = [make_tuner("auto", Slide(), Setting(baseline=rank), 1).start(0, 0)["x"] for rank in (0.05, 0.9)]
    assert first == pytest.approx([0.05, 0.9], abs=0.07)


@pytest.mark.parametrize("name", list("012345"))
def test_our_own_tables_have_runs_that_start_slowly_and_end_well(name):
    task = Networks(name)
    train, sample = task.trainer(), numpy.random.default_rng(0).random((200, len(task.dimensions)))
    runs = sorted((train(task.values_at(units)) for units in sample), key=lambda run: run.best)
    usual_start = numpy.median([run.losses[3] for run in runs])
    assert task.best < task.typical and any(run.losses[3] > usual_start for run in runs[:50])


def falling_at(*times):
    """One task, and one seed for each time at which the regret falls from 1 to 0."""
    return Searches([[Outcome([Improvement(time, 0, 7)], 1, 0, 1) for time in times]], budget=10)


def test_the_figures_of_known_searches():
    quick, slow = falling_at(1, 2, 3, 4), falling_at(2, 4, 6, 8)
    assert compute_to_match(quick, slow, 4)[0] == 2 and compute_to_match(slow, quick, 4)[0] == 8
    assert compute_to_match(falling_at(3, 3), falling_at(5, 5), 5) == (3, 3, 3)
    assert compute_to_match(falling_at(1, 11), quick, 4)[0] == math.inf
    assert numpy.array_equal(slow.test_scores(4), [[7, 7, math.nan, math.nan]], equal_nan=True)


def test_an_interval_shows_the_spread_of_the_seeds_and_not_that_of_the_tasks():
    assert estimate(numpy.array([[0, 2], [100, 102]])) == pytest.approx((51, math.sqrt(2) / 2))
    assert [Estimate(mean, 3).is_significantly_above(Estimate(0, 4)) for mean in (9, 10)] == [False, True]


def test_a_search_of_taskset_uses_each_curve_once(curves):
    task = TaskSet(curves, "0")
    train, point = task.trainer(), task.values_at([0.5] * 8)
    first, second, anew = (each(point).losses.tobytes() for each in (train, train, task.trainer()))
    assert first == anew != second
