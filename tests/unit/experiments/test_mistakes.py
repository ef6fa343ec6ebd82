"""What an Experiment says of a mistake, and how it goes on once that is corrected."""

import pytest
from msgspec.structs import replace

from tests.harness.world import Case
from tests.unit.experiments.builders import (
    World,
    algorithm,
    double,
    job,
    manifest,
    prepared,
    status,
    template_of,
)
from tests.unit.experiments.test_plan import FAILED, MAX_REACHED, RUNNING, finish, started
from watcher.api.conditions import Obstacle
from watcher.api.labels import SUSPENDED_BY_EXPERIMENT
from watcher.experiments.plan import plan
from watcher.experiments.status import status_of
from watcher.trials.manifest import job_manifest

X = "${trialParameters.x}"


@pytest.mark.parametrize("outcome", ["Failed", "MetricsUnavailable", "Killed", "EarlyStopped"])
def test_an_experiment_with_no_result_has_failed_and_says_how_to_go_on(outcome):
    world = started(maxTrialCount=2)
    finish(world, outcome, outcome)
    assert world.state == FAILED
    assert "no Trial has a result. To go on, raise maxTrialCount, and set resumePolicy" in world.message

    world.edit(maxTrialCount=3, resumePolicy="LongRunning")
    assert (world.run().state, world.status.trials) == (MAX_REACHED, 3)


def test_first_failures_are_shown_until_there_is_a_result():
    world = started()
    for name in world.active[:2]:
        world.set_status(name, "Failed", message="No module named torch")
    world.settle()
    assert world.state == RUNNING
    assert (
        "2 failed or reported no objective, all in the same way" in world.message and "torch" in world.message
    )
    finish(world, "MetricsUnavailable")
    assert "3 failed" in world.message and "same way" not in world.message
    finish(world, ("Succeeded", 1))
    assert world.message == "Experiment is running"


@pytest.mark.parametrize(
    ("policy", "edit", "state"),
    [
        ("LongRunning", {"maxFailedTrialCount": 2}, MAX_REACHED),
        ("LongRunning", {"maxFailedTrialCount": None}, MAX_REACHED),
        ("LongRunning", {"parallelTrialCount": 2}, FAILED),
        ("LongRunning", {"maxFailedTrialCount": "two"}, FAILED),
        ("Never", {"maxFailedTrialCount": 2}, FAILED),
        ("Never", {"maxFailedTrialCount": 2, "resumePolicy": "LongRunning"}, MAX_REACHED),
    ],
)
def test_a_failed_experiment_goes_on_when_its_cause_is_lifted(policy, edit, state):
    world = started(maxTrialCount=3, maxFailedTrialCount=1, parallelTrialCount=1, resumePolicy=policy)
    finish(world, "Failed")
    assert "raise maxFailedTrialCount" in world.message
    assert ("resumePolicy" in world.message) == (policy == "Never")
    world.edit(**edit)
    assert world.run(restart_every=1).state == state


@pytest.mark.parametrize(
    ("state", "reason", "message", "goes_on"),
    [
        ("Failed", "ExperimentFailed", "Suggestion has failed", False),
        ("Succeeded", "ExperimentSuggestionEndReached", "", False),
        ("Failed", "ExperimentFailed", "Experiment has failed because max failed count has reached", True),
    ],
)
def test_what_katib_ended_for_a_cause_of_its_own_stays_ended(state, reason, message, goes_on):
    ended = status(state, reason=reason, message=message) | {"trials": 1, "trialsFailed": 1}
    decided = World(manifest(resumePolicy="LongRunning", maxFailedTrialCount=2) | {"status": ended}).plan()
    assert (decided.ending is None, decided.must_record) == (goes_on, goes_on)


@pytest.mark.parametrize(
    ("spec", "waits"),
    [
        ({"maxTrialsCount": 3}, True),
        ({"activeDeadline": 60}, True),
        ({"algorithm": algorithm("random") | {"maxTrialCount": 3}}, True),
        ({"maxTrialsCount": 3, "patience": 5}, False),
        ({"description": "no budget at all"}, False),
    ],
)
def test_a_misspelt_budget_starts_no_endless_search(spec, waits):
    world = started(**spec)
    assert world.state == (("Running", "False", "UnknownBudget") if waits else RUNNING)
    assert bool(world.trials) != waits and next(iter(spec)) in world.message


def test_warnings_stay_after_the_end_until_an_edit_removes_their_cause():
    world = World(
        manifest(
            [double("x"), double("y")],
            {"trialSpec": job(X), "trialParameters": None},
            maxTrialCount=1,
            colour=1,
        )
    ).run()
    said = world.message
    assert world.state == MAX_REACHED and "spec.colour" in said and "KUBEFLOW_TRAINER_OPT_y" in said
    world.restart()
    assert world.run().message == said
    world.edit(colour=None)
    assert "colour" not in world.run().message and "KUBEFLOW_TRAINER_OPT_y" in world.message


def test_a_deleted_trial_that_a_finalizer_holds_is_named():
    world = started(parallelTrialCount=1)
    [held] = world.trials.values()
    world.put(held | {"metadata": held["metadata"] | {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
    world.settle()
    assert (
        world.state == ("Running", "False", "TrialBeingDeleted") and held["metadata"]["name"] in world.message
    )


def test_only_waiting_trials_without_a_job_get_a_corrected_template():
    world = started()
    waiting, running, _ = world.active
    world.set_status(waiting, "Running", true=False, reason="KindNotInstalled")
    has_job = {"job": {"apiVersion": "batch/v1", "kind": "Job", "name": "a"}}
    world.set_status(running, "Suspended", reason="JobSuspended", more=has_job)
    world.edit(maxTrialCount=9)
    assert world.settle().refresh == []
    world.edit(trialTemplate={"trialSpec": job("fixed", X)})
    assert world.settle().refresh == [waiting]


@pytest.mark.parametrize(
    ("command", "says"),
    [
        (["sh", "-c", "python fit.py", f"--rate={X}"], "becomes the shell's $0"),
        ([f"python fit.py --rate={X}"], "name of a program"),
        (["RATE=1", "fit", X], "name of a program"),
        (["cd", "/src", "&&", "fit", X], "act on '&&'"),
        (["fit", X, "2>&1"], "act on"),
        (["fit", f"--rate {X}"], "split"),
        (["fit", X, "--out=$HOME/runs"], "expand"),
        (["fit", f'--rate="{X}"'], "take the quotes off"),
        (["sh", "-c", f"cd /src && fit --rate {X} > $HOME/log"], ""),
        (["bash", "-c", 'fit "$1"', "-", X], ""),
        (["/bin/bash", "-lc", f"a && b {X}"], ""),
        (["python", "-c", f"print(1 > {X}); x = '$y'"], ""),
        (["fit", f"--rate={X}", "--pod=$(POD_NAME)", "--title=two words", "--filter=a|b"], ""),
    ],
)
def test_a_command_that_needs_katibs_shell(command, says):
    warnings = prepared(manifest(template={"trialSpec": job(*command)})).warnings
    assert [says in str(each) and "wrapInShell" in str(each) for each in warnings] == [True] * bool(says)
    assert not prepared(manifest(template={"trialSpec": job(*command), "wrapInShell": True})).warnings


@pytest.mark.parametrize(
    ("document", "path"),
    [
        (
            manifest([double("x", 1e-6, 0.1)], algorithm=algorithm("bayesianoptimization")),
            "spec.parameters[0].feasibleSpace",
        ),
        (
            manifest(
                [double("x", 1e-6, 0.1, distribution="uniform")], algorithm=algorithm("bayesianoptimization")
            ),
            None,
        ),
        (manifest([double("x", 0.5, 0.9)], algorithm=algorithm("bayesianoptimization")), None),
        (manifest([double("x", 1e-6, 0.1)], algorithm=algorithm("tpe")), None),
        (
            manifest([double("x", 0, 100), double("y")], algorithm=algorithm("cmaes", sigma=5)),
            "spec.algorithm.algorithmSettings",
        ),
        (manifest([double("x"), double("y")], algorithm=algorithm("cmaes", sigma=0.2)), None),
        (manifest(algorithm=algorithm("sobol", skip=1)), "spec.algorithm.algorithmSettings[0].name"),
        (
            manifest(
                objective={
                    "type": "minimize",
                    "objectiveMetricName": "loss",
                    "metricStrategies": [{"name": "recall", "value": "max"}],
                }
            ),
            "spec.objective.metricStrategies[0].name",
        ),
    ],
)
def test_what_katib_accepts_runs_with_a_warning_where_it_differs(document, path):
    spec = prepared(document)
    assert not spec.errors and [each.path for each in spec.warnings] == [path] * bool(path)


def test_a_short_template_gets_its_parameters_and_a_restart_policy():
    short = job("fit", X)
    del short["spec"]["template"]["spec"]["restartPolicy"]
    made = template_of(manifest(template={"trialSpec": short, "trialParameters": None})).trial(
        "t", {"x": "$(A)"}
    )
    case = Case(
        made["spec"]["runSpec"] | {"metadata": {}},
        parameterAssignments=[*made["spec"]["parameterAssignments"], {"name": "no name"}],
    )

    pod = job_manifest(case.trial, case.profile, "t")["spec"]["template"]["spec"]

    assert (pod["restartPolicy"], pod["containers"][0]["command"]) == ("Never", ["fit", "$(A)"])
    assert pod["containers"][0]["env"][2:] == [{"name": "KUBEFLOW_TRAINER_OPT_x", "value": "$$(A)"}]


def test_a_lifted_failure_gives_way_to_the_end_that_the_trials_have_reached():
    world = started(maxTrialCount=3, maxFailedTrialCount=1, resumePolicy="LongRunning")
    finish(world, "Failed", ("Succeeded", 1), ("Succeeded", 2))
    assert world.state == FAILED
    world.edit(maxFailedTrialCount=2)
    assert world.run().state == MAX_REACHED


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ({"initialPoints": [{"x": 7}]}, "initialPoints[0].x"),
        ({"algorithm": algorithm("tpe")}, "Undo the edit"),
    ],
)
def test_an_ended_experiment_says_why_an_edit_does_not_resume_it(edit, says):
    world = World(manifest(maxTrialCount=1, resumePolicy="LongRunning")).run()
    world.edit(maxTrialCount=2, **edit)
    said = world.run().message
    assert world.state == MAX_REACHED and says in said
    world.restart()
    assert world.run().message == said
    world.edit(maxTrialCount=1, initialPoints=None, algorithm=algorithm("random"))
    assert world.run().message == "Its one Trial has finished"


def test_a_trial_is_resumed_only_once_it_has_the_corrected_template():
    world = started(parallelTrialCount=1)
    [name] = world.active
    world.trials[name]["metadata"]["labels"][SUSPENDED_BY_EXPERIMENT] = "true"
    world.set_status(name, "Suspended")
    assert world.plan().resume == [name]
    world.edit(trialTemplate={"trialSpec": job("fixed", X)})
    assert (world.settle().refresh, world.plan().resume) == ([name], [])


@pytest.mark.parametrize(("seconds", "is_killed"), [(0.4, True), (3600, False)])
@pytest.mark.parametrize("state", ["Running", "Suspended"])
def test_a_trial_that_waits_again_drains_only_if_it_had_really_run(state, seconds, is_killed):
    """Its clock also runs for the moment between the job's creation and its pod's."""
    world = started(maxFailedTrialCount=1, parallelTrialCount=2)
    world.put(world.trials[world.active[1]] | {"status": status(state) | {"activeSeconds": seconds}})
    finish(world, "Failed")
    assert bool(world.plan().stop) == is_killed


def test_a_refusal_whose_words_differ_at_each_try_is_reworded_once_a_minute():
    world = started()

    def message_after(seconds, quote):
        refusal = Obstacle("JobNotCreated", f"The server refuses the job: {quote}")
        world.now += seconds
        decided = plan(world.experiment, world.history, refusal, world.now)
        stored = status_of(world.experiment, world.history, decided, (), None, world.now)
        world.experiment = replace(world.experiment, status=stored)
        return world.message[-1]

    assert [message_after(*each) for each in [(0, "a"), (1, "b"), (59, "c")]] == ["a", "a", "c"]


def test_a_resumed_experiment_of_an_older_release_has_its_template_tried():
    world = World(manifest(maxTrialCount=1, resumePolicy="LongRunning")).run(lambda _: None)
    assert world.experiment.internal.tried_template is None  # which says that its Trials have proved it
    world.edit(maxTrialCount=2, trialTemplate={"trialSpec": job("fixed", X)})
    world.settle()
    assert world.experiment.internal.tried_template == ""
