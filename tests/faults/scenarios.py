"""Stories to spoil. Each plays the user and the operator, and waits only for states that last."""

from collections.abc import Callable
from typing import NamedTuple

from tests.harness.objects import FINAL, TRIAL_UID, condition, message, pod
from tests.harness.training import metric
from tests.harness.waiting import eventually
from tests.unit.experiments.builders import algorithm, categorical, double, manifest

X = "${trialParameters.x}"


class Scenario(NamedTuple):
    play: Callable  # returns the outcome
    outcome: object
    made: dict  # how many objects the service makes, by resource
    at_once: dict  # how many of them may be unfinished at a time


def is_unfinished(found):
    if found["kind"] == "Trial":
        return condition(found).get("type") not in FINAL
    return found.get("status", {}).get("phase") not in ("Succeeded", "Failed")


def plant_decoy(run, collection, template, trial):
    """An object with our label for this very Trial, and no owner. The service must never touch it."""
    labels = {TRIAL_UID: trial["metadata"]["uid"]}
    run.decoys.append(
        (collection, collection.create({**template, "metadata": {"name": "decoy", "labels": labels}}))
    )


def widget_trial(run, **spec):
    created = run.space.trials.add("t", run.widgets.template(), **spec)
    plant_decoy(run, run.widgets, run.widgets.template(), created)


def running_job(run, number):
    def job_name():
        attempts = run.space.trials.reach("t", "TrialRunning")["status"]["attempts"]
        return len(attempts) == number and attempts[-1]["jobName"]

    return eventually(job_name)


def attempts_of(run):
    status = run.space.trials.reach("t", "TrialSucceeded")["status"]
    return [attempt["reason"] for attempt in status["attempts"]]


def trial(run):
    widget_trial(run)
    run.widgets.finish(running_job(run, 1))
    return attempts_of(run)


def retry(run):
    widget_trial(run, retryLimit=1)
    run.widgets.finish(running_job(run, 1), "Failed")
    run.widgets.finish(running_job(run, 2))
    return attempts_of(run)


def suspension(run):
    widget_trial(run)
    running_job(run, 1)
    seen = []
    for suspend, reason in [(True, "TrialSuspended"), (False, "TrialRunning")]:
        run.space.trials.edit("t", suspend=suspend)
        run.space.trials.reach("t", reason)
        seen.append(run.widgets.get("t")["spec"]["suspend"])
    run.widgets.finish("t")
    return seen, attempts_of(run)


def pod_group(run):
    pods, template = run.space.pods, pod(schedulerName="by-hand")
    created = run.space.trials.add("t", template, podGroup={"size": 2, "maxReplacements": 1})
    plant_decoy(run, pods, template, created)
    running_job(run, 1)
    first, second = pods.names("trial-watcher/pod-index")
    pods.set_status(first, {"phase": "Succeeded"})
    pods.set_status(second, {"phase": "Failed"})
    [third] = eventually(lambda: set(pods.names("trial-watcher/pod-index")) - {first, second})
    pods.set_status(third, {"phase": "Succeeded"})
    return run.space.trials.reach("t", "TrialSucceeded")["status"]["podGroup"]


def ended(run, name):
    found = run.space.experiments.get(name)
    assert condition(found).get("type") in FINAL, condition(found)
    return found


def end_of(run):
    """Plants a decoy for the first Trial, and returns the Experiment `tune` once it has ended."""
    first = eventually(run.space.trials.list)[0]
    plant_decoy(run, run.space.pods, pod("print('loss=-1')"), first)
    return eventually(lambda: ended(run, "tune"))


def tune(run, script, choices, **spec):
    template = {"trialSpec": pod(script, activeDeadlineSeconds=3600)}
    run.space.experiments.create(manifest([categorical("x", *choices)], template, **spec))
    experiment = end_of(run)
    results = {
        each["spec"]["parameterAssignments"][0]["value"]: (
            condition(each)["type"],
            each["status"]["observation"]["metrics"][0]["min"],
            each["status"]["internal"]["progress"]["history"]["loss"][-1][0],  # no value counted twice
        )
        for each in run.space.trials.list()
    }
    status = experiment["status"]
    return (
        condition(experiment)["reason"],
        status["trials"],
        status["currentOptimalTrial"]["objectiveValue"],
        results,
    )


def experiment(run):
    return tune(run, f"print('loss={X}')", "123", maxTrialCount=3, parallelTrialCount=2)


def early_stop(run):
    script = (
        f"import time\nfor _ in range(4 if {X} > 1 else 5): print('loss={X}')\nif {X} > 1: time.sleep(600)"
    )
    stopping = algorithm("medianstop", min_trials_required=1)
    return tune(run, script, "19", maxTrialCount=2, parallelTrialCount=2, earlyStopping=stopping)


def warm_start(run):
    """The source expires at once, but must stay until the other has learnt from it and ended."""
    template = {"trialSpec": pod(f"print('loss={X}')")}
    space, experiments = [categorical("x", *"123")], run.space.experiments
    learner = {"warmStart": {"experiments": ["source"]}, "initialPoints": [{"x": "2"}], "suspend": True}
    experiments.create(manifest(space, template, maxTrialCount=1, algorithm=algorithm("tpe"), **learner))
    source = manifest(space, template, maxTrialCount=1, initialPoints=[{"x": "1"}], ttlSecondsAfterFinished=0)
    experiments.create(source | {"metadata": {"name": "source"}})
    eventually(lambda: ended(run, "source"))
    experiments.patch("tune", {"spec": {"suspend": False}})
    found = end_of(run)
    experiments.wait_gone("source")
    status = found["status"]
    return message(found), status["trials"], status["currentOptimalTrial"]["objectiveValue"]


def time_budget(run):
    """The budget is cut only once the value is stored, so that no fault's delay decides the outcome."""
    script = f"import time\nprint('loss={X}', flush=True)\ntime.sleep(600)"
    budgets = {"maxTrialCount": 5, "parallelTrialCount": 1, "maxTrialSeconds": 3600}
    run.space.experiments.create(
        manifest(
            [categorical("x", "7", "8")], {"trialSpec": pod(script)}, initialPoints=[{"x": "7"}], **budgets
        )
    )
    eventually(lambda: [metric(each) for each in run.space.trials.list()] == [("7", "7", "7")])
    run.space.experiments.patch("tune", {"spec": {"maxTrialSeconds": 2}})
    found = end_of(run)
    status = found["status"]
    best = status["currentOptimalTrial"]["objectiveValue"]
    return (
        condition(found)["reason"],
        status["trials"],
        status["trialsEarlyStopped"],
        best,
        status["trialSeconds"] >= 2,
    )


def pbt(run):
    """Two generations of a population of five. Each child must go on from a Trial that has succeeded."""
    template = {"trialSpec": pod(f"print('loss={X}')")}
    population = algorithm("pbt", n_population=5, truncation_threshold=0.2, random_state=1)
    budgets = {"maxTrialCount": 6, "parallelTrialCount": 5}
    run.space.experiments.create(manifest([double("x")], template, algorithm=population, **budgets))
    found = end_of(run)
    trials = {each["metadata"]["name"]: each for each in run.space.trials.list()}
    parents = [
        each["metadata"].get("annotations", {}).get("trial-watcher/parent") for each in trials.values()
    ]
    states = [condition(trials[name])["type"] for name in parents if name]
    return condition(found)["reason"], found["status"]["trialsSucceeded"], states


SCENARIOS = {
    "trial": Scenario(trial, ["TrialSucceeded"], {"widgets": 1}, {"widgets": 1}),
    "retry": Scenario(retry, ["TrialFailed", "TrialSucceeded"], {"widgets": 2}, {"widgets": 1}),
    "suspension": Scenario(suspension, ([True, False], ["TrialSucceeded"]), {"widgets": 1}, {"widgets": 1}),
    "pod-group": Scenario(
        pod_group, {"size": 2, "succeededIndexes": [0, 1], "replacements": 1}, {"pods": 3}, {"pods": 2}
    ),
    "experiment": Scenario(
        experiment,
        ("ExperimentMaxTrialsReached", 3, "1", {value: ("Succeeded", value, 1) for value in "123"}),
        {"trials": 3, "pods": 3},
        {"trials": 2, "pods": 2},
    ),
    "early-stop": Scenario(
        early_stop,
        ("ExperimentMaxTrialsReached", 2, "1", {"1": ("Succeeded", "1", 5), "9": ("EarlyStopped", "9", 4)}),
        {"trials": 2, "pods": 2},
        {"trials": 2, "pods": 2},
    ),
    "warm-start": Scenario(
        warm_start,
        ("Its one Trial has finished. Warm start: 1 earlier results are used", 1, "2"),
        {"trials": 2, "pods": 2},
        {"trials": 1, "pods": 1},
    ),
    "time-budget": Scenario(
        time_budget,
        ("ExperimentMaxTrialSecondsReached", 1, 1, "7", True),
        {"trials": 1, "pods": 1},
        {"trials": 1, "pods": 1},
    ),
    "pbt": Scenario(
        pbt,
        ("ExperimentMaxTrialsReached", 6, ["Succeeded"]),
        {"trials": 6, "pods": 6},
        {"trials": 5, "pods": 5},
    ),
}
