"""A Trial's result. Inside this package each objective is a loss: lower is better in either direction."""

from typing import NamedTuple

from watcher.api.objective import Objective
from watcher.api.reasons import Reason, State
from watcher.api.trial import Trial
from watcher.experiments.spec.space import finite

# Any other reason of `status.failure` says that the pod was preempted, drained, deleted or lost.
_OWN_FAULTS = ("", "Error", "OOMKilled", "Evicted", "DeadlineExceeded", "StartError", "ContainerCannotRun")


class Result(NamedTuple):
    losses: tuple[float, ...]  # one for each objective
    text: str  # the first objective's value as the job printed it

    @property
    def loss(self) -> float:
        return self.losses[0]


def as_loss(objective: Objective, value: float) -> float:
    return value if objective.type == "minimize" else -value


def result_of(trial: Trial, objective: Objective | None = None) -> Result | None:
    """By the Trial's own objective, unless another is given.

    Only a finite value of a Trial that succeeded or was stopped early is a result.
    """
    objective, observation = objective or trial.spec.objective, trial.status.observation
    if trial.outcome not in (State.SUCCEEDED, State.EARLY_STOPPED) or not objective or not observation:
        return None
    metric = observation.of(objective.objective_metric_name)
    if metric is None:
        return None
    for text in (getattr(metric, objective.strategy(metric.name)), metric.latest):
        if (value := finite(text)) is not None:
            return Result((as_loss(objective, value),), text)
    return None


def failed_by_itself(trial: Trial) -> bool:
    """True if the Trial's values may be why it has no result. False if the cluster or a person ended it."""
    if trial.outcome != State.FAILED:
        return trial.outcome == State.METRICS_UNAVAILABLE
    reason, failure = trial.status.conditions[-1].reason, trial.status.failure
    if reason.startswith(Reason.FAILED):  # Katib appends the job's reason
        return failure is None or failure.reason in _OWN_FAULTS
    return reason in (Reason.DEADLINE_EXCEEDED, Reason.INVALID_SPEC)
