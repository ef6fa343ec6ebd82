"""Experiments and Trials with made-up results, as the controller would have stored them."""

import json

from watcher.api.experiment import read_experiment
from watcher.api.times import stamp
from watcher.api.trial import read_trial
from watcher.client.study import Study

START = 1_800_000_000
MARKUP = "<a href=x>&amp;</a>"
METRIC = "<b>score</b> $x$"
SCRIPT = '"</script><img src=x onerror=alert(1)>'


def stored_status(curves, state="Succeeded", message=SCRIPT, start=START, seconds=5):
    """`curves` has each metric's values, one for each step."""
    status = {
        "conditions": [{"type": state, "status": "True", "reason": f"Trial{state}", "message": message}],
        "startTime": stamp(start),
        "activeSeconds": seconds,
    }
    status |= {} if state == "Running" else {"completionTime": stamp(start + seconds)}
    if curves:
        metrics = [
            {"name": name, "min": str(min(values)), "max": str(max(values)), "latest": str(values[-1])}
            for name, values in curves.items()
        ]
        history = {
            name: [
                [step, value, min(values[:step]), max(values[:step]), sum(values[:step]) / step]
                for step, value in enumerate(values, 1)
            ]
            for name, values in curves.items()
        }
        status["observation"] = {"metrics": metrics}
        status["internal"] = {"version": 1, "progress": {"history": history}}
    return status


def diverged(status):
    """The same status, after the objective has become NaN."""
    progress = status.get("internal", {}).get("progress", {}) | {"origins": {METRIC: {"nans": 3}}}
    return status | {"internal": {"version": 3, "progress": progress}}


def assignments(parameters):
    return [{"name": name, "value": str(text)} for name, text in parameters.items()]


def study_of(runs, direction="minimize", name="e", objective=None, status=None, **spec):
    """A run is (parameters, result) or (parameters, result, its parent's number).

    A result is a value, None for a failure, or a whole status.
    """
    objective = {"type": direction, "objectiveMetricName": METRIC, "goal": 1} | (objective or {})
    trials = []
    for number, (parameters, result, *parent) in enumerate(runs):
        if result is None:
            result = stored_status({}, "Failed", start=START + number)
        elif not isinstance(result, dict):
            result = stored_status({METRIC: [result]}, start=START + number)
        annotations = {"trial-watcher/parent": f"t-{parent[0]}"} if parent else {}
        if stop := (result["conditions"][-1]["type"] == "EarlyStopped" and "EarlyStopped") or None:
            annotations["trial-watcher/stop-message"] = result["conditions"][-1]["message"]
        trial = {
            "metadata": {"name": f"t-{number}", "uid": str(number), "annotations": annotations},
            "spec": {"objective": objective, "parameterAssignments": assignments(parameters), "stop": stop},
            "status": result,
        }
        trials.append(read_trial(json.dumps(trial).encode()))
    experiment = {
        "metadata": {"name": name, "namespace": "team", "uid": name},
        "spec": {"objective": objective, **spec},
        "status": {"conditions": [{"type": "Running", "status": "True", "message": SCRIPT}]} | (status or {}),
    }
    return Study(read_experiment(json.dumps(experiment).encode()), trials)
