"""Several objectives, constraints, conditional parameters and `auto`, with real jobs."""

import csv
import json

from tests.harness import cli
from tests.harness.objects import message
from tests.integration.test_experiments import X, reach, running
from tests.unit.experiments.builders import algorithm, categorical, integer, objective


def test_the_front_is_shown_and_outlives_its_trials_and_a_restart(service, space, tmp_path):
    script = (
        f"loss, size = {{1: (0, 9), 2: (1, 5), 3: (2, 6), 4: (3, 1)}}[{X}]; print(f'{{loss=}} {{size=}}')"
    )
    goals, grid = objective("size", size=(None, 8)), algorithm("grid")
    space.experiments.create(running(script, [integer("x", 1, 4)], objective=goals, algorithm=grid))
    front = reach(space, "ExperimentSuggestionEndReached", trialsSucceeded=4)["paretoTrials"]
    where = ("-n", space.name, "--kubeconfig", str(space.admin.cluster.kubeconfig))

    shown = cli.data("status", "tune", *where)
    values = [each["objectiveValues"] for each in shown["pareto"]]
    assert values == [{"loss": "1", "size": "5"}, {"loss": "3", "size": "1"}]
    assert shown["best"]["parameters"] == shown["bestTrials"][0]["parameters"] == {"x": "2"}
    assert "PARETO FRONT" in cli.run("status", "tune", *where).stdout
    cli.run("report", "tune", "-o", str(tmp_path / "tune.json"), *where)
    trials = json.loads((tmp_path / "tune.json").read_text())["trials"]
    assert [each["parameters"] for each in trials if not each["feasible"]] == [{"x": "1"}]
    cli.run("report", "tune", "-o", str(tmp_path / "tune.csv"), *where)
    rows = csv.DictReader((tmp_path / "tune.csv").read_text().splitlines())
    assert [row["parameter:x"] for row in rows if row["feasible"] == "false"] == ["1"]

    space.trials.delete(front[1]["bestTrialName"])
    service.restart()
    space.experiments.patch("tune", {"spec": {"maxTrialCount": 9}})
    assert reach(space, "ExperimentSuggestionEndReached")["paretoTrials"] == front


def test_a_trial_that_lacks_a_constraints_metric_says_so(service, space):
    space.experiments.create(running(f"print('loss={X}')", objective=objective(size=(0, 1)), maxTrialCount=1))
    reach(space, "ExperimentFailed", trialMetricsUnavailable=1)
    assert "No finite value of 'size' was found" in message(space.experiments.get("tune"))


def test_an_inactive_parameter_is_not_in_the_environment(service, space, tmp_path):
    script = (
        "import os; print('loss=%d' % sum(name.startswith('KUBEFLOW_TRAINER_OPT_') for name in os.environ))"
    )
    space.experiments.create(
        running(
            script,
            [categorical("kind", "adam", "sgd"), integer("momentum", 1, 2)],
            {"trialParameters": None},
            conditionalParameters={"momentum": {"kind": ["sgd"]}},
        )
    )
    best = reach(space, "ExperimentSuggestionEndReached", trialsSucceeded=3)["currentOptimalTrial"]
    assert (best["objectiveValue"], best["parameterAssignments"]) == (
        "1",
        [{"name": "kind", "value": "adam"}],
    )

    where = ("-n", space.name, "--kubeconfig", str(space.admin.cluster.kubeconfig))
    cli.run("report", "tune", "-o", str(tmp_path / "tune.html"), *where)
    assert "momentum" in (tmp_path / "tune.html").read_text()


def test_auto_stops_a_trial_that_prints_only_nan_and_goes_on(service, space):
    line = f"['loss=0.5', 'loss=nan', 'loss=0.25'][{X}]"
    script = f"import time; print(*[{line}] * 4, sep=chr(10), flush=True); time.sleep(600 * ({X} == 1))"
    spec = {"algorithm": None, "earlyStopping": algorithm("auto"), "parallelTrialCount": 1}
    points = [{"x": x} for x in range(3)]
    space.experiments.create(running(script, [integer("x", 0, 2)], initialPoints=points, **spec))
    status = reach(space, "ExperimentSuggestionEndReached", trialsSucceeded=2, trialsEarlyStopped=1)
    assert "its loss stays NaN or infinite" in message(space.trials.get(*status["earlyStoppedTrialList"]))
    assert status["currentOptimalTrial"]["objectiveValue"] == "0.25"
