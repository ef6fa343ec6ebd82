"""What to measure and how to collect it: the part of the spec that Trials share with Experiments."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from watcher.api import limits
from watcher.api.model import Model, Unread
from watcher.api.results import Observation, TrialResult
from watcher.api.text import finite

Direction = Literal["minimize", "maximize"]
Strategy = Literal["min", "max", "latest"]

_LARGEST_VIOLATION = 1e100  # so that sums stay finite


class MetricStrategy(Model, frozen=True):
    name: str
    value: Strategy


class Criterion(Model, frozen=True):
    """One of an Experiment's objectives."""

    type: Direction
    metric_name: str

    def loss(self, value: float) -> float:
        """The value as a loss, of which lower is always better. Applied to a loss, it returns the value."""
        return value if self.type == "minimize" else -value

    def __str__(self) -> str:
        return f"{self.type} {self.metric_name}"


class Constraint(Model, frozen=True):
    metric_name: str
    min: float | None = None
    max: float | None = None

    def violation(self, value: float) -> float:
        """How far the value is beyond the nearer bound. It is 0 or less within the bounds."""
        below = -math.inf if self.min is None else self.min - value
        above = -math.inf if self.max is None else value - self.max
        return max(-_LARGEST_VIOLATION, min(max(below, above), _LARGEST_VIOLATION))

    def __str__(self) -> str:
        if self.max is None:
            return f"{self.metric_name} ≥ {self.min or 0:.12g}"
        return ("" if self.min is None else f"{self.min:.12g} ≤ ") + f"{self.metric_name} ≤ {self.max:.12g}"


class Objective(Model, frozen=True):
    type: Direction
    objective_metric_name: str
    goal: float | None = None
    additional_metric_names: tuple[str, ...] = ()
    metric_strategies: tuple[MetricStrategy, ...] = ()
    step_metric_name: str = ""
    additional_objectives: Annotated[tuple[Criterion, ...], Meta(max_length=limits.OBJECTIVES - 1)] = ()
    constraints: Annotated[tuple[Constraint, ...], Meta(max_length=limits.CONSTRAINTS)] = ()

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return (Criterion(self.type, self.objective_metric_name), *self.additional_objectives)

    def loss(self, value: float) -> float:
        """As `Criterion.loss`, for the first objective."""
        return value if self.type == "minimize" else -value

    @property
    def needed_names(self) -> tuple[str, ...]:
        """The metrics without which a Trial has no result."""
        names = [each.metric_name for each in self.criteria] + [each.metric_name for each in self.constraints]
        return tuple(dict.fromkeys(names))

    @property
    def metric_names(self) -> tuple[str, ...]:
        declared = (self.objective_metric_name, *self.additional_metric_names)
        return (*declared, *(name for name in self.needed_names if name not in declared))

    def explicit_strategy(self, metric: str) -> Strategy | None:
        return next((entry.value for entry in self.metric_strategies if entry.name == metric), None)

    def strategy(self, metric: str) -> Strategy:
        """Which of a metric's values counts if the metric is looked at alone."""
        if given := self.explicit_strategy(metric):
            return given
        own = next((each for each in self.criteria if each.metric_name == metric), None)
        if own is None and any(each.metric_name == metric for each in self.constraints):
            return "latest"
        return "min" if (own or self).type == "minimize" else "max"

    def counted(self, observation: Observation | None, name: str) -> str:
        """The metric's value under its strategy (min, max or latest). Empty if it has no finite one."""
        metric = observation and observation.of(name)
        texts = (getattr(metric, self.strategy(name)), metric.latest) if metric else ()
        return next((text for text in texts if finite(text) is not None), "")

    def values_in(self, result: TrialResult | None, observation: Observation | None) -> dict[str, str]:
        """Each metric's value in a result. Katib and older releases stored only the observation."""
        if result:
            return {name: text for name, text in result.metrics.items() if finite(text) is not None}

        def value_of(name: str) -> str:
            metric = observation and observation.of(name)
            has_direction = name in self.needed_names or self.explicit_strategy(name)
            return metric.latest if metric and not has_direction else self.counted(observation, name)

        return {name: value for name in self.metric_names if (value := value_of(name))}


class Collector(Model, frozen=True):
    kind: str = "StdOut"
    custom_collector: Unread | None = None


class FileSystemPath(Model, frozen=True):
    path: str = ""
    kind: str = ""
    format: str = ""


class Filter(Model, frozen=True):
    metrics_format: tuple[str, ...] = ()
    lines: str = ""  # the objectives are read only from lines that have this text


class Source(Model, frozen=True):
    file_system_path: FileSystemPath | None = None
    filter: Filter | None = None
    http_get: Unread | None = None


class MetricsCollector(Model, frozen=True):
    collector: Collector | None = None
    source: Source | None = None
