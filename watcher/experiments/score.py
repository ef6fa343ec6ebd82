"""A Trial's result as one number. Inside this package it is a loss: lower is better in either direction."""

from typing import NamedTuple

from watcher.api.objective import Objective
from watcher.api.reasons import State
from watcher.api.trial import Trial
from watcher.experiments.space import finite


class Score(NamedTuple):
    loss: float
    text: str  # the objective's value as the job printed it


def as_loss(objective: Objective, value: float) -> float:
    return value if objective.type == "minimize" else -value


def score_of(trial: Trial) -> Score | None:
    """Only a finite value of a Trial that succeeded or was stopped early is a result."""
    objective, observation = trial.spec.objective, trial.status.observation
    if trial.outcome not in (State.SUCCEEDED, State.EARLY_STOPPED) or not objective or not observation:
        return None
    metric = observation.of(objective.objective_metric_name)
    if metric is None:
        return None
    for text in (getattr(metric, objective.strategy(metric.name)), metric.latest):
        if (value := finite(text)) is not None:
            return Score(as_loss(objective, value), text)
    return None
