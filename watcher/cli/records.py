"""Trials and Experiments as `-o json` and the exports show them. Keys may be added, but never changed."""

import msgspec

from watcher.api.conditions import Conditions, holds
from watcher.api.experiment import Experiment, OptimalTrial
from watcher.api.model import Json
from watcher.api.reasons import State
from watcher.api.results import Observation
from watcher.api.trial import Trial
from watcher.experiments.result import result_of
from watcher.kinds.profiles import FROM_ANNOTATION, FROM_BUILT_IN, FROM_CONFIG, FROM_CONVENTION, FROM_TRIAL

PENDING = "Pending"
_SOURCE_WORDS = {
    FROM_TRIAL: "trial",
    FROM_CONFIG: "config",
    FROM_ANNOTATION: "annotation",
    FROM_BUILT_IN: "built-in",
    FROM_CONVENTION: "convention",
}


def trial_record(trial: Trial) -> Json:
    status, score = trial.status, result_of(trial)
    return {
        "kind": "Trial",
        "namespace": trial.namespace,
        "name": trial.name,
        **_state(status.conditions, trial.outcome),
        "startTime": status.start_time,
        "completionTime": status.completion_time,
        "experiment": trial.experiment.name if trial.experiment else None,
        "parameters": {each.name: each.value for each in trial.spec.parameter_assignments},
        "objectiveValue": score.text if score else None,
        "feasible": score.is_feasible if score else None,
        "metrics": metrics_of(status.observation),
        "failure": msgspec.to_builtins(status.failure),
    }


def experiment_record(experiment: Experiment) -> Json:
    status, objective, best = (
        experiment.status,
        experiment.spec.objective,
        experiment.status.current_optimal_trial,
    )
    record: Json = {
        "kind": "Experiment",
        "namespace": experiment.namespace,
        "name": experiment.name,
        **_state(status.conditions, status.ending.type if status.ending else None),
        "startTime": status.start_time,
        "completionTime": status.completion_time,
        "objective": None,
        "maxTrialCount": experiment.spec.max_trial_count,
        "counts": {
            State.SUCCEEDED: status.trials_succeeded,
            State.EARLY_STOPPED: status.trials_early_stopped,
            State.FAILED: status.trials_failed,
            State.METRICS_UNAVAILABLE: status.trial_metrics_unavailable,
            State.KILLED: status.trials_killed,
            State.RUNNING: status.trials_running,
            PENDING: status.trials_pending,
        },
        "best": None,
        "pareto": [_front_record(experiment, each) for each in status.pareto_trials],
    }
    if objective:
        record["objective"] = {
            "type": objective.type,
            "metric": objective.objective_metric_name,
            "goal": objective.goal,
        }
    if best and best.best_trial_name:
        record["best"] = {
            "name": best.best_trial_name,
            "parameters": {each.name: each.value for each in best.parameter_assignments},
            # Katib stores only the observation.
            "objectiveValue": best.objective_value
            or next(iter(_objective_values(experiment, best).values()), None),
        }
    return record


def metrics_of(observation: Observation | None) -> dict[str, Json]:
    """Those that have a value."""
    seen = (observation.of(metric.name) for metric in observation.metrics) if observation else ()
    return {each.name: {"min": each.min, "max": each.max, "latest": each.latest} for each in seen if each}


def source_word(source: str) -> str:
    """Where a rule comes from."""
    return _SOURCE_WORDS[source]


def _front_record(experiment: Experiment, member: OptimalTrial) -> Json:
    return {
        "name": member.best_trial_name,
        "parameters": {each.name: each.value for each in member.parameter_assignments},
        "objectiveValues": _objective_values(experiment, member),
    }


def _objective_values(experiment: Experiment, optimal: OptimalTrial) -> dict[str, str | None]:
    if (objective := experiment.spec.objective) is None:
        return {}
    metrics = {each.metric_name: optimal.observation.of(each.metric_name) for each in objective.criteria}
    return {
        name: getattr(found, objective.strategy(name)) if found else None for name, found in metrics.items()
    }


def _state(conditions: Conditions, outcome: str | None) -> Json:
    ongoing = next((state for state in (State.SUSPENDED, State.RUNNING) if holds(conditions, state)), PENDING)
    last = conditions[-1] if conditions else None
    return {
        "state": str(outcome or ongoing),
        "reason": last.reason if last else "",
        "message": last.message if last else "",
    }
