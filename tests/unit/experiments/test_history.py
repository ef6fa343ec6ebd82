"""A restart changes no decision: a History kept up event by event plans as one rebuilt from the objects."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.experiments.builders import (
    World,
    algorithm,
    categorical,
    integer,
    manifest,
    objective,
    progress,
)
from tests.unit.test_linear_cost import cost_of
from watcher.experiments.status import status_of
from watcher.search.history import StoredHistory

PBT = algorithm("pbt", n_population=3, truncation_threshold=0.3)
SEARCHES = [
    algorithm("random"),
    algorithm("grid"),
    algorithm("hyperband", r_l=4, eta=2, resource_name="n"),
    PBT,
]
RULES = [
    algorithm("asha", start_step=1, reduction_factor=2, min_trials_required=2),
    algorithm("medianstop", start_step=1, min_trials_required=1),
    algorithm("auto"),
]
BUDGETS = [
    {},
    {"patience": 3},
    {"maxTrialSeconds": 40},
    {"maxFailedTrialCount": 3, "resumePolicy": "LongRunning"},
]
OBJECTIVES = [objective(), objective(size=(None, 2)), objective("size", size=(1, None))]
EVENTS = st.tuples(
    st.sampled_from(
        [*["report"] * 6, *["Succeeded"] * 3, "Failed", "retry", "delete", "stop", "settle", "settle", "edit"]
    ),
    st.integers(0, 11),
    st.integers(0, 3),
)
EDITS = [
    {"initialPoints": [{"c": "a"}, {"c": "a"}]},
    {"maxFailedTrialCount": 9},
    {"earlyStopping": RULES[0]},
    {"parameters": [integer("n", 1, 5), categorical("c", "a", "b", "c")]},
]


def happen(world, curves, event, choice, value):
    name = world.active[choice % len(world.active)] if world.active else None
    curve = curves.setdefault(name, [])
    if event == "settle":
        world.settle()
    elif event == "stop":
        world.stop_as_planned()
    elif event == "edit":
        world.edit(**EDITS[value])
        world.settle()
    elif event == "delete" and world.trials:
        world.settle()  # as the controller does at once, so that the status has the outcome
        curves.pop(doomed := list(world.trials)[choice % len(world.trials)], None)
        world.delete(doomed)
    elif name and event in ("report", "Succeeded"):
        curve.append(value)
        values, sizes = {"loss": min(curve), "size": choice % 4}, [3 - each for each in curve]
        world.set_status(
            name, "Running" if event == "report" else event, values, more=progress(curve, 4, size=sizes)
        )
    elif name:
        curve.clear()
        world.set_status(name, "Failed" if event == "Failed" else "Running")


@settings(max_examples=100)
@given(
    st.sampled_from(SEARCHES),
    st.sampled_from(RULES),
    st.sampled_from(BUDGETS),
    st.sampled_from(OBJECTIVES),
    st.lists(EVENTS, min_size=20, max_size=50),
)
@pytest.mark.slow
def test_events_and_a_rebuild_give_the_same_plan_and_status(search, rule, budget, goals, events):
    search = SEARCHES[0] if goals["additionalObjectives"] else search
    rule = None if search is PBT else rule
    parameters = [integer("n", 1, 4), categorical("c", "a", "b", "c")]
    spec = {"objective": goals, "algorithm": search, "earlyStopping": rule, "parallelTrialCount": 4}
    world = World(manifest(parameters, **spec, **budget))
    world.settle()
    curves = {}
    for event in events:
        world.now += event[2] % 2  # so that some Trials end in the same second
        happen(world, curves, *event)

        rebuilt = world.new_history(StoredHistory.of(world.experiment))
        kept_up, afresh = (
            (decided := world.plan(each), status_of(world.experiment, each, decided, (), None, world.now))
            for each in (world.history, rebuilt)
        )
        assert kept_up == afresh


def test_the_work_for_an_event_and_its_plan_does_not_grow_with_the_finished_trials():
    def lines_for_one_more(finished):
        world = World(manifest(earlyStopping=algorithm("asha"), patience=10**6, parallelTrialCount=32))
        world.settle()
        while world.history.outcomes.finished < finished:
            for name in world.active:
                world.set_status(name, "Succeeded", 1, more=progress([1] * 5))
            world.settle()
        name = world.active[0]
        return cost_of(
            lambda: (world.set_status(name, "Succeeded", 1, more=progress([1] * 5)), world.plan())
        )[0]

    assert lines_for_one_more(1024) <= 1.05 * lines_for_one_more(64)
