"""What a training job reported, as a Trial's status stores it."""

from enum import IntEnum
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
    """One step of a metric. Min, max and mean cover all steps up to it, those that were thinned out too."""

    step: int
    value: float
    min: float
    max: float
    mean: float
    count: int = 0  # how many steps there were up to this one; 0 if `step` says that already

    @property
    def ordinal(self) -> int:
        return self.count or self.step


class Summary(Model, frozen=True, array_like=True):
    """The values of one metric in one or more runs."""

    min: str
    max: str
    latest: str
    first_time: float
    last_time: float


class RunValues(Model, frozen=True, array_like=True):
    """The values of one metric in a run that is still being read."""

    summary: Summary
    step: int = -1  # the job's number for the run's newest step, if it gave one
    before_step: Summary | None = None  # without the newest step, whose value may yet be replaced


class Rank(IntEnum):
    """How a value was reported. Of each metric, only the values of the highest rank seen count."""

    JOB_STATUS = 0
    OTHER_SPELLING = 1  # such as `name: number`
    EXACT = 2  # `name=number`, or what the Trial's collector spec asks for


class Doubt(Model, frozen=True, array_like=True):
    """A warning about how a metric was printed. It lapses once values of a higher rank are seen."""

    rank: Rank
    message: str


class StoredSeries(Model, frozen=True):
    """All that is known of one metric, except for its history."""

    name: str
    rank: Rank | None = None
    settled: Summary | None = None  # of the runs that were read to their end
    runs: dict[str, RunValues] = {}  # kept apart, since these runs may yet fail
    leader: str = ""  # the run that writes the history
    origin: Point | None = None  # the last point before the leader's own
    # By run, the time of a last value that is not finite; "" stands for the settled runs.
    diverged: dict[str, float] = {}
    nans: int = 0  # how many such values one run has given in a row, up to limits.NANS_IN_A_ROW
    is_numbered: bool = False  # the job has numbered a step
    is_revised: bool = False  # a step's value has been replaced, so the newest one may be too
    qualifiers: tuple[str, ...] = ()  # the texts, such as "val/", that stood before the name
    doubt: Doubt | None = None


class Position(Model, frozen=True, array_like=True):
    """How far a log was read."""

    time: float = 0  # the latest timestamp seen
    pieces: int = 0  # read since the first one with that timestamp, itself included


class LineContext(Model, frozen=True):
    """What the lines before a position mean for the lines after it."""

    counter: int | None = None  # the last value of objective.stepMetricName
    label: str = ""  # the last epoch or step that was named, such as "epoch 3"
    under_label: tuple[int, ...] = ()  # the declared metrics, by index, that have had a value under it
    bar_length: str = ""  # the 80 of the last progress bar's 3/80, or 80/80 once that bar is full
    source_lines: str = ""  # "warning" or "traceback" if source code may follow
    lines_since_warning: int = 0
    cut_word: str = ""  # the start of a word that a seam has cut off a progress bar
    bar_names: str = ""  # the names in that bar, by which its rest is recognised
    last_names: str = ""  # the names in the last piece, which become bar_names if the next one is cut


class OpenLog(Model, frozen=True):
    """The log of one run of a container, while it is being read."""

    run: str
    position: Position = Position()
    is_long: bool = False  # so long that a new request should first try its end alone
    context: LineContext = LineContext()


class Progress(Model, frozen=True):
    """Stored in `status.internal`, in the same write as the observation that it accounts for."""

    history: dict[str, tuple[Point, ...]] = {}  # by metric; ascending, and ends with the newest step
    series: tuple[StoredSeries, ...] = ()
    open_logs: tuple[OpenLog, ...] = ()
    closed_runs: tuple[str, ...] = ()  # read to their end or failed; listed while their pods exist
    stopping_pods: tuple[str, ...] = ()  # seen running after their deletion, so their exit is no failure
    preference: int = 0  # which of the profile's label sets picks the primary pods
    restart: int = 0  # the highest value of the profile's restartLabel that a pod has had
    reporter: tuple[int, ...] = ()  # in the profile's podOrder, the first pod that has reported the objective
    near_miss: str = ""
    flags: tuple[str, ...] = ()  # what went wrong in reading

    def series_of(self, name: str) -> StoredSeries:
        return next((series for series in self.series if series.name == name), StoredSeries(name))


class Failure(Model, frozen=True):
    """The container that made a job fail."""

    pod: str = ""
    container: str = ""
    exit_code: int | None = None  # None if the pod failed before the container had ended
    reason: str = ""
    log_tail: str = ""


class Report(NamedTuple):
    """What is known of the current attempt's metrics and failures."""

    observation: Observation | None = None
    progress: Progress | None = None
    complete: bool = False  # the job has succeeded, and every log was read to its end or is gone
    obstacle: Obstacle | None = None  # why logs cannot be read now
    notes: tuple[str, ...] = ()  # sentences for the Trial's message
    why_missing: str = ""  # explains MetricsUnavailable
    following: bool = False  # the collector has yet to be told that the job has succeeded
    failure: Failure | None = None  # the likeliest cause so far, should the job fail
    failure_is_sought: bool = False  # the collector has been told that the job has failed
    failure_is_final: bool = False
