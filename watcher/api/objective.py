"""What to measure and how to collect it: the part of the spec that Trials share with Experiments."""

from typing import Literal

from watcher.api.model import Model, Unread

Strategy = Literal["min", "max", "latest"]


class MetricStrategy(Model, frozen=True):
    name: str
    value: Strategy


class Objective(Model, frozen=True):
    type: Literal["minimize", "maximize"]
    objective_metric_name: str
    goal: float | None = None
    additional_metric_names: tuple[str, ...] = ()
    metric_strategies: tuple[MetricStrategy, ...] = ()
    step_metric_name: str = ""

    @property
    def metric_names(self) -> tuple[str, ...]:
        return (self.objective_metric_name, *self.additional_metric_names)

    def strategy(self, metric: str) -> Strategy:
        default: Strategy = "min" if self.type == "minimize" else "max"
        return next((entry.value for entry in self.metric_strategies if entry.name == metric), default)


class Collector(Model, frozen=True):
    kind: str = "StdOut"
    custom_collector: Unread | None = None


class FileSystemPath(Model, frozen=True):
    path: str = ""
    kind: str = ""
    format: str = ""


class Filter(Model, frozen=True):
    metrics_format: tuple[str, ...] = ()


class Source(Model, frozen=True):
    file_system_path: FileSystemPath | None = None
    filter: Filter | None = None
    http_get: Unread | None = None


class MetricsCollector(Model, frozen=True):
    collector: Collector | None = None
    source: Source | None = None
