"""Early stopping from stored histories."""

import json

import msgspec
import pytest

from tests.unit.experiments.builders import status
from watcher.api.objective import Objective
from watcher.api.trial import read_trial
from watcher.experiments.algorithms import Algorithm
from watcher.experiments.stopping import Stopper
from watcher.results.curve import Curve


def trial(name, values, state="Running", capacity=100, job="first", every=1, revised=False, **spec):
    curve = Curve(capacity)
    for count, value in enumerate(values, 1):
        curve.add(value, count * every)
    progress = {
        "history": {"loss": msgspec.to_builtins(curve.points)},
        "series": [{"name": "loss", "isRevised": revised}],
    }
    stored = {
        **status(state),
        "job": {"apiVersion": "batch/v1", "kind": "Job", "name": job},
        "internal": {"version": 2, "progress": progress},
    }
    return read_trial(
        json.dumps({"metadata": {"name": name, "uid": name}, "spec": spec, "status": stored}).encode()
    )


def flat(*levels, steps=10, state="Succeeded"):
    return [trial(f"{state}-{number}", [level] * steps, state) for number, level in enumerate(levels)]


def stopper(name, trials, direction="minimize", counter="", **settings):
    return Stopper(Algorithm(name, settings), Objective(direction, "loss", step_metric_name=counter), trials)


def stopped(judge, best_loss=None):
    return sorted(behind.name for behind, _ in judge.behind(best_loss))


@pytest.mark.parametrize(
    ("references", "values", "stops"),
    [
        (flat(1, 2, 100), [3] * 4, True),  # the mean would let it pass
        (flat(1, 2, 100), [2] * 4, False),
        (flat(1, 2, 100), [3] * 3, False),  # before start_step
        (flat(1, 2), [3] * 4, False),  # too few references
        (flat(1, 2, 3, state="EarlyStopped"), [9] * 4, False),
        (flat(1, 2, 3), [1, 9, 9, 9, 9], False),  # its best counts
        (flat(1, 2, 3), [9, 9, 9, 9, 1.5], True),  # a step that is no longer the newest
        ([trial(name, [5] * 4 + [0] * 6, "Succeeded") for name in "abc"], [3] * 10, True),  # a later step
    ],
)
def test_median(references, values, stops):
    assert stopped(stopper("medianstop", [*references, trial("new", values)])) == ["new"] * stops


def test_median_when_maximizing():
    trials = [*flat(1, 2, 3), trial("low", [1.5] * 4), trial("high", [2.5] * 4)]
    assert stopped(stopper("medianstop", trials, "maximize")) == ["low"]


def test_a_trial_is_judged_when_references_arrive_but_not_by_its_past():
    judge = stopper(
        "medianstop", [trial("poor", [9] * 6), trial("late", [9] * 5 + [1.5])], min_trials_required=1
    )
    assert stopped(judge) == []
    judge.update(None, *flat(2))
    assert stopped(judge) == ["poor"]


def test_the_leader_is_spared():
    assert stopped(stopper("medianstop", [*flat(1, 2, 3), trial("new", [9] * 4 + [0.5])]), best_loss=1) == []


@pytest.mark.parametrize(
    "after", [trial("new", [9] * 4, stop="EarlyStopped"), trial("new", [9], job="second"), None]
)
def test_a_verdict_stands_until_it_is_carried_out_or_the_attempt_ends(after):
    before = trial("new", [9] * 4)
    judge = stopper("medianstop", [*flat(1, 2, 3), before])
    assert stopped(judge) == stopped(judge) == ["new"]
    judge.update(before, after)
    assert stopped(judge) == []


def test_asha_keeps_the_best_share_of_running_trials():
    trials = flat(1, 2, 3, 4, 5, 6, steps=4, state="Running")
    assert stopped(stopper("asha", trials[:2])) == []
    assert stopped(stopper("asha", trials)) == [f"Running-{number}" for number in (2, 3, 4, 5)]


def test_asha_judges_each_rung_once():
    early = trial("early", [5, 5])
    judge = stopper("asha", [early, *flat(6, 7, steps=2)], start_step=2, reduction_factor=2)
    assert stopped(judge) == []
    for number in range(4):
        judge.update(None, trial(f"better-{number}", [1] * 4, "Succeeded"))
    judge.update(early, between := trial("early", [5] * 3))
    assert stopped(judge) == []
    judge.update(between, trial("early", [5] * 4))
    assert stopped(judge) == ["early"]


@pytest.mark.parametrize("name", ["medianstop", "asha"])
def test_thinned_histories_stop_no_equal_trial(name):
    values = [1 / step for step in range(1, 3000)]
    references = [trial(f"done-{number}", values, "Succeeded", capacity=16) for number in range(3)]
    trials = [*references, trial("equal", values[:40]), trial("worse", [value + 1 for value in values[:40]])]
    assert stopped(stopper(name, trials, start_step=5)) == ["worse"]


@pytest.mark.parametrize(("counter", "stops"), [("", False), ("step", True)])
def test_start_step_counts_values_unless_the_objective_names_a_counter(counter, stops):
    trials = [trial(name, [1] * 9, "Succeeded", every=500) for name in "abc"]
    judge = stopper("medianstop", [*trials, trial("new", [9] * 3, every=500)], counter=counter)
    assert stopped(judge) == ["new"] * stops


def test_asha_compares_sparse_steps_as_they_stood_at_the_rung():
    trials = [trial(name, [5, 1], "Succeeded", every=500) for name in "abc"]
    judge = stopper("asha", [*trials, trial("new", [9, 2], every=500)], counter="step", start_step=600)
    assert stopped(judge) == ["new"]


@pytest.mark.parametrize(("steps", "stops"), [(4, False), (5, True)])
def test_a_step_whose_value_may_yet_be_replaced_is_not_judged(steps, stops):
    judge = stopper("medianstop", [*flat(1, 2, 3), trial("new", [9] * steps, revised=True)])
    assert stopped(judge) == ["new"] * stops
