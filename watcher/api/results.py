"""What a training job reported, as a Trial's status stores it."""

from typing import NamedTuple

from watcher.api.conditions import Obstacle
from watcher.api.model import Model

UNAVAILABLE = "unavailable"


class Metric(Model, frozen=True):
    """Values keep the spelling that the job printed; one never seen is UNAVAILABLE."""

    name: str
    min: str = ""
    max: str = ""
    latest: str = ""


class Observation(Model, frozen=True):
    metrics: tuple[Metric, ...] = ()

    def of(self, name: str) -> Metric | None:
        """The metric, if it has a value."""
        seen = (metric for metric in self.metrics if metric.latest not in ("", UNAVAILABLE))
        return next((metric for metric in seen if metric.name == name), None)


class Point(Model, frozen=True, array_like=True):
    """One step of a metric. The summaries cover the steps that downsampling dropped, too."""

    step: int  # how many values were reported up to and including this one
    value: float
    min: float
    max: float
    mean: float


class Progress(Model, frozen=True):
    """Stored in `status.internal`, in the same write as the observation that it accounts for."""

    history: dict[str, tuple[Point, ...]] = {}  # by metric; ascending, and ends with the newest step
    positions: dict[str, str] = {}  # by log stream: where reading resumes


class Report(NamedTuple):
    """What is known of the current attempt's metrics."""

    observation: Observation | None = None
    progress: Progress | None = None
    complete: bool = False  # the job has ended, and every log was read to its end or is gone
    obstacle: Obstacle | None = None  # why logs cannot be read now
    notes: tuple[str, ...] = ()  # sentences for the Trial's message
    why_missing: str = ""  # explains MetricsUnavailable
