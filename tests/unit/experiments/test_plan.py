"""Budgets, endings and status, through the pure parts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.experiments.builders import World, algorithm, categorical, double, integer, manifest, status
from watcher.api import limits
from watcher.api.naming import Names
from watcher.client.study import Study

MAX_REACHED = ("Succeeded", "True", "ExperimentMaxTrialsReached")
SEARCH_ENDED = ("Succeeded", "True", "ExperimentSuggestionEndReached")
FAILED = ("Failed", "True", "ExperimentFailed")
RUNNING = ("Running", "True", "ExperimentRunning")


def started(*parameters, **spec):
    world = World(manifest(list(parameters) or None, **spec))
    world.settle()
    return world


def finish(world, *outcomes):
    for outcome in outcomes:
        world.set_status(world.active[0], *(outcome if isinstance(outcome, tuple) else (outcome,)))
        world.settle()


def objective(direction, **more):
    return {"type": direction, "objectiveMetricName": "loss", **more}


@given(st.uuids(), st.integers(0, limits.EXPERIMENT_TRIALS - 1))
def test_a_name_gives_its_index_back(uid, index):
    names = Names("tune", str(uid))
    assert len(names.of(index)) == len("tune-") + 8
    assert names.index(names.of(index)) == index
    assert Names("tune", "another uid").of(index) != names.of(index)


def test_names_and_fingerprints_never_change():
    """Experiments in flight depend on both across an upgrade."""
    world = started(double("x"), categorical("c", "a", "b"))
    assert world.active[0] == "tune-oeahhma0"
    assert world.experiment.internal.fingerprints == {
        "objective": "bae9c12f1134b42a",
        "parameters": "f7f406c92ee15cac",
        "algorithm": "efca165f6c7b809c",
    }


def test_every_outcome_counts_towards_the_budget():
    world = started(maxTrialCount=5, parallelTrialCount=2)
    assert (world.state, world.status.trials_pending) == (RUNNING, 2)
    finish(world, "MetricsUnavailable", "Killed", "Failed", ("EarlyStopped", 0.1), ("Succeeded", 0.2))
    result = world.status
    assert [(entry.type, entry.status) for entry in result.conditions] == [
        ("Created", "True"),
        ("Running", "False"),
        ("Succeeded", "True"),
    ]
    assert (world.state, len(world.made), result.trials) == (MAX_REACHED, 5, 5)
    assert result.trial_metrics_unavailable == result.trials_killed == result.trials_failed == 1
    assert result.early_stopped_trial_list == (result.current_optimal_trial.best_trial_name,)
    assert result.completion_time


@pytest.mark.parametrize(
    ("goal", "values", "ends"),
    [
        (objective("minimize", goal=0.5), [0.6, 0.5], True),
        (objective("maximize", goal=0.5), [0.4, 0.5], True),
        (objective("maximize", goal=0), [-1, -0.1], False),
        (objective("minimize", goal=0.5), ["nan", "-inf", "text"], False),
    ],
)
def test_goal(goal, values, ends):
    world = started(objective=goal)
    finish(world, *(("Succeeded", value) for value in values))
    assert world.state == (("Succeeded", "True", "ExperimentGoalReached") if ends else RUNNING)


@pytest.mark.parametrize(("strategy", "best"), [("min", "1"), ("max", "9"), ("latest", "5")])
def test_the_strategy_picks_the_score(strategy, best):
    world = started(objective=objective("minimize", metricStrategies=[{"name": "loss", "value": strategy}]))
    observation = {"metrics": [{"name": "loss", "min": "1", "max": "9", "latest": "5"}]}
    world.put(
        {**world.trials[world.active[0]], "status": {**status("Succeeded"), "observation": observation}}
    )
    world.settle()
    assert world.status.current_optimal_trial.objective_value == best


def test_only_results_compete():
    world = started()
    world.set_status(world.active[-1], "Running", 0.0)
    finish(world, ("Failed", 0.0), ("Killed", 0.0))
    assert world.status.current_optimal_trial is None


@pytest.mark.parametrize(("allowed", "failures"), [(0, 1), (1, 1), (2, 2)])
def test_failure_budget(allowed, failures):
    world = started(maxFailedTrialCount=allowed)
    finish(world, *["MetricsUnavailable"] * (failures - 1))
    assert world.state == RUNNING
    world.set_status(world.active[0], "Failed", message="out of memory")
    world.settle()
    assert world.state == FAILED
    assert "out of memory" in world.status.conditions[-1].message


@pytest.mark.parametrize("budget", [{}, {"patience": 5}, {"maxTrialSeconds": 60}])
def test_trials_that_only_fail_end_an_experiment_without_a_count(budget):
    world = started(parallelTrialCount=1, **budget)
    finish(world, *["Failed"] * limits.FAILURES_WITHOUT_BUDGET)
    assert (world.state, world.status.trials) == (FAILED, limits.FAILURES_WITHOUT_BUDGET)


@pytest.mark.parametrize(("policy", "killed"), [(None, 1), ("Kill", 2)])
def test_at_the_end_only_trials_that_have_run_may_drain(policy, killed):
    world = started(maxFailedTrialCount=1, unfinishedTrials=policy)
    world.set_status(world.active[1], "Running")
    world.set_status(world.active[2], "Suspended", reason="JobSuspended")
    finish(world, "Failed")
    assert [(stop.name, stop.state) for stop in world.plan().stop] == [
        (name, "Killed") for name in world.active[-killed:]
    ]
    finish(world, ("Succeeded", 0.3))
    assert (world.state, world.status.trials, world.status.trials_succeeded) == (FAILED, 3, 1)


def test_lowering_the_parallel_count_drains():
    world = started(parallelTrialCount=5)
    world.edit(parallelTrialCount=2)
    finish(world, *[("Succeeded", 1)] * 3)
    assert (len(world.trials), len(world.active)) == (5, 2)
    finish(world, ("Succeeded", 1))
    assert (len(world.trials), len(world.active)) == (6, 2)


@pytest.mark.parametrize("policy", ["LongRunning", "FromVolume"])
def test_a_raised_budget_resumes(policy):
    world = World(manifest(maxTrialCount=3, resumePolicy=policy)).run()
    world.edit(maxTrialCount=5)
    world.settle()
    assert [entry.type for entry in world.status.conditions] == ["Created", "Restarting", "Running"]
    assert world.status.completion_time is None
    assert (world.run().state, world.status.trials) == (MAX_REACHED, 5)


def test_a_raised_budget_under_never_says_how_to_resume():
    world = World(manifest(maxTrialCount=3)).run()
    world.edit(maxTrialCount=5)
    assert (world.run().state, world.status.trials) == (MAX_REACHED, 3)
    assert "resumePolicy" in world.status.conditions[-1].message


def test_deleted_finished_trials_still_count_after_a_restart():
    world = started(maxTrialCount=4, parallelTrialCount=1)
    best = world.active[0]
    finish(world, ("Succeeded", 0.1), "Failed")
    for name in [name for name in world.trials if name not in world.active]:
        world.delete(name)
    world.restart()
    result = world.run().status
    assert (result.trials, result.trials_succeeded, result.trials_failed) == (4, 3, 1)
    assert result.current_optimal_trial.best_trial_name == best
    assert world.made.total() == 4


def test_a_deleted_unfinished_trial_returns_with_its_values():
    world = started(algorithm=algorithm("tpe", n_startup_trials=1))
    name = world.active[1]
    values = world.values(name)
    finish(world, ("Succeeded", 0.5))
    world.delete(name)
    world.settle()
    assert (world.made[name], world.values(name)) == (2, values)


@pytest.mark.parametrize(
    ("edit", "reason", "field"),
    [
        ({"parameters": [double("x", 0, 0.5)]}, "SpecChanged", "spec.parameters"),
        ({"objective": objective("maximize")}, "SpecChanged", "spec.objective"),
        ({"algorithm": algorithm("tpe")}, "SpecChanged", "spec.algorithm"),
        ({"maxTrialCount": "many"}, "InvalidSpec", "spec.maxTrialCount"),
    ],
)
def test_an_edit_pauses_until_it_is_undone(edit, reason, field):
    world = started(maxTrialCount=5)
    before = {key: world.document["spec"][key] for key in edit}
    world.edit(**edit)
    world.restart()
    finish(world, ("Succeeded", 1))
    assert (world.state, world.status.trials, world.status.trials_succeeded) == (
        ("Running", "False", reason),
        3,
        1,
    )
    assert field in world.status.conditions[-1].message
    world.edit(**before)
    assert (world.run().state, world.status.trials) == (MAX_REACHED, 5)


def test_the_respelling_by_katibs_sdk_is_no_edit():
    def choices(distribution):
        return {"name": "c", "parameterType": "categorical", "feasibleSpace": {"distribution": distribution}}

    numeric = {"name": "x", "parameterType": "double", "feasibleSpace": {"min": 0.00001, "max": 1}}
    world = started(numeric, choices(["a", "b"]))
    world.edit(parameters=[double("x", "1e-05", "1.0", distribution="uniform"), choices("['a', 'b']")])
    world.settle()
    assert world.state == RUNNING


def test_a_spec_that_was_invalid_starts_once_corrected():
    world = started(double("x", 2, 1), maxTrialCount=2)
    assert (world.state, world.trials) == (("Failed", "True", "InvalidSpec"), {})
    world.edit(parameters=[double("x", 1, 2)])
    assert [entry.type for entry in world.run().status.conditions] == ["Created", "Running", "Succeeded"]


def test_suspend_makes_no_trials():
    world = started()
    world.edit(suspend=True)
    finish(world, ("Succeeded", 1))
    assert world.state == ("Suspended", "True", "ExperimentSuspended")
    assert world.plan().suspend == world.active == list(world.trials)[1:]


@pytest.mark.parametrize(
    ("state", "true", "reason"), [("Running", False, "KindNotInstalled"), ("Suspended", True, "JobSuspended")]
)
def test_the_experiment_says_what_its_trials_wait_for(state, true, reason):
    world = started()
    for name in world.active:
        world.set_status(name, state, true=true, reason=reason, message="the remedy")
    world.settle()
    assert world.state == ("Running", "False", reason)
    world.set_status(world.active[0], "Running")
    world.settle()
    assert world.state == RUNNING
    assert world.status.conditions[-1].message.startswith("2 of 3 Trials wait")
    assert world.status.conditions[-1].message.endswith("the remedy")


def test_of_equal_jobs_in_a_queue_the_one_that_kueue_explains_is_quoted():
    world = started()
    for name, words in zip(sorted(world.active), ("", " Kueue says: too large", ""), strict=True):
        world.set_status(name, "Suspended", reason="JobSuspended", message=f"It waits.{words}")
    world.settle()
    ((obstacle, names),) = Study(world.experiment, list(world.cached.values())).waiting
    assert "too large" in world.message and "too large" in obstacle.message and len(names) == 3


def test_unknown_fields_get_a_warning():
    assert "did you mean maxTrialCount" in started(maxTrailCount=2).status.conditions[-1].message


def test_trials_that_katib_named_count_and_are_not_repeated():
    world = World(manifest([double("x", 0.1, 0.5, step="0.1")], algorithm=algorithm("grid")))
    for name, value, state in [
        ("tune-b2x9k7qz", "0.30000000000000004", "Succeeded"),
        ("other", "0.5", "Running"),
    ]:
        spec = {"parameterAssignments": [{"name": "x", "value": value}], "objective": objective("minimize")}
        world.put({"metadata": {"name": name}, "spec": spec, "status": status(state, 0)})
    world.settle()
    world.delete("tune-b2x9k7qz")
    world.restart()
    world.settle()
    world.delete("other")
    assert (world.run().state, world.status.trials) == (SEARCH_ENDED, 5)
    assert sorted(world.points) == [("0.1",), ("0.2",), ("0.4",), ("0.5",)]
    assert world.status.current_optimal_trial.best_trial_name == "tune-b2x9k7qz"


def test_lists_are_bounded_and_counters_exact():
    world = started(integer("n", 1, 1100), algorithm=algorithm("grid"), parallelTrialCount=1100)
    for name in world.active:
        world.set_status(name, "Succeeded", 1)
    world.settle()
    assert (world.status.trials_succeeded, len(world.status.succeeded_trial_list)) == (1100, 1000)
    assert len(world.experiment.internal.outcomes) + len(world.experiment.internal.covered) < 100


STEPS = st.tuples(
    st.sampled_from(["Succeeded", "Failed", "MetricsUnavailable", "delete", "restart", "parallel"]),
    st.integers(0, 20),
)


@settings(max_examples=60)
@given(st.sampled_from(["random", "grid", "tpe"]), st.integers(3, 14), st.lists(STEPS, max_size=30))
@pytest.mark.slow
def test_no_history_exceeds_a_budget_or_repeats_a_point(name, most, steps):
    parameters = integer("n", 1, 4), categorical("c", "a", "b", "c")
    world = started(*parameters, algorithm=algorithm(name, random_state=1), maxTrialCount=most)
    finished = []
    for step, number in steps:
        if step == "restart":
            world.restart()
        elif step == "parallel":
            world.edit(parallelTrialCount=number % 5 + 1)
        elif step == "delete" and world.trials:
            world.delete(list(world.trials)[number % len(world.trials)])
        elif step != "delete" and world.active:
            trial = world.active[number % len(world.active)]
            finished.append(tuple(world.values(trial).values()))
            world.set_status(trial, step, number)
        allowed = max(len(world.active), world.experiment.spec.parallel_trial_count)
        world.settle()
        assert len(world.active) <= allowed
    world.run(lambda values: finished.append(tuple(values.values())) or 1)
    assert len(world.made) == len(finished) == len(set(finished)) == world.status.trials == min(most, 12)
    has_result = world.status.trials_succeeded > 0
    assert world.state == (FAILED if not has_result else MAX_REACHED if most <= 12 else SEARCH_ENDED)
    stored = world.status
    world.restart()
    world.settle()
    assert world.status == stored
