"""Trials and Experiments as `-o json` and the exports show them. Keys may be added, but never changed."""

import msgspec

from watcher.api.conditions import Obstacle
from watcher.api.model import Json
from watcher.api.results import Metric
from watcher.api.series import Origin
from watcher.api.view import TrialView
from watcher.client.best import Best
from watcher.client.study import Inspection, Study

BEST_SHOWN = 5
_FAILED_SHOWN = 3


def record_of(found: TrialView | Study) -> Json:
    return _trial(found) if isinstance(found, TrialView) else _experiment(found)


def details_of(found: Inspection | Study) -> Json:
    """The record, and what `status NAME` adds to it."""
    more = {"obstacle": found.obstacle and _obstacle(found.obstacle), "warnings": found.warnings}
    if isinstance(found, Inspection):
        job = found.trial.stored.status.job
        named = job and {"apiVersion": job.api_version, "kind": job.kind, "name": job.name}
        return _trial(found.trial) | {"job": named, "pods": found.pods} | more
    return _experiment(found) | {
        "bestTrials": list(map(_trial, found.ranked[:BEST_SHOWN])),
        "runningTrials": list(map(_trial, found.running)),
        "failedTrials": list(map(_trial, found.failed[-_FAILED_SHOWN:])),
        "failures": [each._asdict() for each in found.failures],
        "lines": _lines(found.lines),
        "earlierCode": found.earlier_code,
        "baseline": msgspec.to_builtins(found.baseline),
        "waiting": [_obstacle(obstacle) | {"trials": names} for obstacle, names in found.waiting],
        **more,
    }


def best_record(best: Best) -> Json:
    trial, whole = best.trial, best.trial if best.exists else None
    return _best(trial) | {
        "metric": best.study.metric,
        "args": best.args,
        "command": best.command,
        "step": trial.result_step,
        "metrics": trial.result_metrics,
        "state": whole and whole.state,
        "lastValue": whole and whole.latest_value,
        "diverged": whole and whole.diverged,
        "dir": trial.dir,
        "earlierCode": best.has_earlier_code,
        "setIn": best.set_in,
        "baseline": msgspec.to_builtins(best.study.baseline),
    }


def _metrics(metrics: dict[str, Metric]) -> Json:
    return {name: {"min": each.min, "max": each.max, "latest": each.latest} for name, each in metrics.items()}


def _lines(origin: Origin | None) -> Json | None:
    return {"read": origin.line, "ignored": origin.ignored_lines} if origin else None


def _common(kind: str, namespace: str, found: TrialView | Study) -> Json:
    return {
        "kind": kind,
        "namespace": namespace,
        "name": found.name,
        "state": str(found.state),
        "reason": found.reason,
        "message": found.message,
        "startTime": found.start_time,
        "completionTime": found.completion_time,
    }


def _trial(trial: TrialView) -> Json:
    stored = trial.stored
    return _common("Trial", stored.namespace, trial) | {
        "experiment": stored.experiment and stored.experiment.name,
        "parameters": trial.point,
        "objectiveValue": trial.objective_value,
        "feasible": trial.feasible,
        "metrics": _metrics(trial.metrics),
        "failure": msgspec.to_builtins(trial.failure),
        "step": trial.step,
        "latestValue": trial.latest_value,
        "bestValue": trial.best_value,
        "activeSeconds": trial.active_seconds,
        "activeSince": stored.status.active_since,
        "parent": trial.parent or None,
        "result": _result(trial),
        "diverged": trial.diverged,
        "outOfTime": trial.out_of_time,
        "lines": _lines(trial.lines),
        "logTail": trial.log_tail,
        "dir": trial.dir,
        "code": trial.code,
    }


def _experiment(study: Study) -> Json:
    experiment = study.experiment
    given = experiment.spec.objective
    return _common("Experiment", study.namespace, study) | {
        "objective": given and {"type": given.type, "metric": study.metric, "goal": given.goal},
        "maxTrialCount": experiment.spec.max_trial_count,
        "maxTrainings": experiment.spec.max_trainings,
        "trainings": round(experiment.trainings, 2),
        "counts": {str(state): count for state, count in study.counts.items()},
        "best": study.best and _best(study.best),
        "pareto": [
            {"name": each.name, "parameters": each.point, "objectiveValues": study.objective_values(each)}
            for each in study.pareto
        ],
        "trialSeconds": experiment.status.trial_seconds,
        "code": experiment.workspace.code or None,
        "gitCommit": experiment.workspace.git_commit or None,
    }


def _best(trial: TrialView) -> Json:
    value = trial.objective_value
    return {"name": trial.name, "parameters": trial.point, "objectiveValue": value, "result": _result(trial)}


def _result(trial: TrialView) -> Json | None:
    metrics = trial.result_metrics
    return (
        {"step": trial.result_step, "metrics": metrics, "closing": list(trial.closing)} if metrics else None
    )


def _obstacle(obstacle: Obstacle) -> Json:
    return {"reason": str(obstacle.reason), "message": obstacle.message, "remedy": obstacle.remedy}
