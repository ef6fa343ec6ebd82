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


class Summary(Model, frozen=True, array_like=True):
    """The values of one metric in one or more logs."""

    min: str
    max: str
    latest: str
    first_time: float
    last_time: float


class Position(Model, frozen=True, array_like=True):
    """How far a log was read."""

    time: float = 0  # the latest timestamp seen
    pieces: int = 0  # read since the first one with that timestamp, itself included


class OpenLog(Model, frozen=True):
    """The log of one run of a container. Its values are kept apart, since the run may yet fail."""

    run: str
    position: Position = Position()
    summaries: dict[str, Summary] = {}
    # The metrics whose history it writes, each with the last point before its own.
    leads: dict[str, Point | None] = {}


class Progress(Model, frozen=True):
    """Stored in `status.internal`, in the same write as the observation that it accounts for."""

    history: dict[str, tuple[Point, ...]] = {}  # by metric; ascending, and ends with the newest step
    open_logs: tuple[OpenLog, ...] = ()
    closed_runs: tuple[str, ...] = ()  # read to their end or failed; listed while their pods exist
    settled: dict[str, Summary] = {}  # of the runs that were read to their end
    preference: int = 0  # which of the profile's label sets picks the primary pods
    near_miss: str = ""
    flags: tuple[str, ...] = ()  # what went wrong in reading


class Report(NamedTuple):
    """What is known of the current attempt's metrics."""

    observation: Observation | None = None
    progress: Progress | None = None
    complete: bool = False  # the job has ended, and every log was read to its end or is gone
    obstacle: Obstacle | None = None  # why logs cannot be read now
    notes: tuple[str, ...] = ()  # sentences for the Trial's message
    why_missing: str = ""  # explains MetricsUnavailable
    following: bool = False  # the collector has yet to be told that the job has ended
