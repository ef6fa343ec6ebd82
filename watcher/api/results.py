"""What a training job reported, as a Trial's status stores it.

A "run" is one start of a container in one pod. `results.series` explains how the values of runs combine.
"""

from enum import StrEnum
from typing import NamedTuple

from watcher.api.conditions import Obstacle
from watcher.api.model import Model
from watcher.api.series import (
    CurvePoint,
    DataSet,
    Origin,
    StepNumber,
    StoredRun,
    Values,
)


class Flag(StrEnum):
    """Why values may be missing. Stored in status, so never renamed."""

    ROTATED = "Rotated"
    CUT_SHORT = "CutShort"
    NOT_FINITE = "NotFinite"
    TOO_COSTLY = "TooCostly"
    CALLS_DROPPED = "CallsDropped"  # the job pushes through an SDK that drops calls


UNAVAILABLE = "unavailable"


class Metric(Model, frozen=True):
    """Values keep the spelling that the job printed; one never seen is UNAVAILABLE."""

    name: str
    min: str = ""
    max: str = ""
    latest: str = ""


class Observation(Model, frozen=True):
    metrics: tuple[Metric, ...] = ()

    @property
    def by_name(self) -> dict[str, Metric]:
        """The metrics that have a value."""
        return {each.name: each for each in self.metrics if each.latest not in ("", UNAVAILABLE)}

    def of(self, name: str) -> Metric | None:
        return self.by_name.get(name)


class TrialResult(Model, frozen=True):
    """One model: the step that counts for the first objective, and each metric's value there."""

    step: StepNumber = 0
    metrics: dict[str, str] = {}
    closing: tuple[str, ...] = ()  # the metrics that were printed only after that step


class CutOff(Model, frozen=True):
    """The value that a Trial needed at a step in order to go on. Both are None if it had diverged."""

    step: StepNumber | None = None
    value: float | None = None
    lost_gain: float = 0  # how much more the Trial might have improved, had it gone on
    last_step: StepNumber | None = None  # set if the Trial was at the step at which the best Trial has ended


class Position(Model, frozen=True, array_like=True):
    """How far a log was read."""

    time: float = 0  # the latest timestamp seen
    pieces: int = 0  # the pieces of the log read since the first with that timestamp, inclusive


class LineContext(Model, frozen=True):
    """The log parser's state at a Position, so that it reads later lines the same way after a restart."""

    line: int = 0  # how many lines and redraws there have been
    epoch: StepNumber | None = None  # the last one named; with objective.stepMetricName, that counter
    iteration: StepNumber | None = None
    fold: int | None = None
    first_fold: int | None = None
    first_round: StepNumber | None = None  # of a boosting library
    seed: StepNumber | None = None  # the last number of a seed, a run or a split
    repeat: int = 0  # how often that number, the fold or the boosted model has changed
    heading: DataSet | None = None  # set while the job says that it evaluates
    under_heading: tuple[str, ...] = ()  # the metrics that have had their value since `heading`
    batch_with_means: int | None = None  # set while the lines of this batch show running means
    phase: int = 0  # how often the job has turned from training to evaluation, or back
    is_evaluating: bool = False
    columns: tuple[str, ...] = ()  # the header of the last table that has a metric
    title: str = ""  # the last line, if it may be a table's title
    table_title: str = ""
    row_kinds: str = ""  # for each cell of its first row, "." if that had a decimal point
    is_after_row: bool = False
    source_lines: str = ""  # "warning" or "traceback" if source code may follow
    lines_since_warning: int = 0
    cut_text: str = ""  # the end of the text before a cut in a long line; see `results.parsing.seams`
    bar_names: str = ""  # the metric names in that bar, by which its second half is recognised
    last_names: str = ""  # the names in the last piece, which become bar_names if the next one is cut


class OpenLog(Model, frozen=True):
    """The log of one run of a container, while it is being read."""

    run: str
    position: Position = Position()
    is_long: bool = False  # if so, a new request first tries tailLines instead of the whole log
    context: LineContext = LineContext()


class Progress(Model, frozen=True):
    """What metrics collection needs to go on after a restart, and each metric's history.

    It is stored in `status.internal`, in the same write as the observation, so the two always agree.
    """

    history: dict[str, tuple[CurvePoint, ...]] = {}  # by metric; ascending, and ends with the newest step
    origins: dict[str, Origin] = {}  # by metric
    result: TrialResult | None = None  # if the Trial ended now
    doubts: dict[str, str] = {}  # by metric, a warning about how it was printed
    runs: dict[str, StoredRun] = {}
    # By channel and metric, the runs that have ended. Under an open run's name, what 0.2.0 read of it.
    settled: dict[str, dict[str, Values]] = {}
    open_logs: tuple[OpenLog, ...] = ()
    closed_runs: tuple[str, ...] = ()  # read to their end or failed; listed while their pods exist
    stopping_pods: tuple[str, ...] = ()  # seen running after their deletion, so their exit is no failure
    preference: int = 0  # the highest `Target.preference` seen; only the pods that have it are read
    restart: int = 0  # the highest value of the profile's restartLabel that a pod has had
    was_suspended: bool = False  # by its operator since then, so the next rise of that value is a resume
    suspended_at: float = 0  # the latest time seen at the profile's lastSuspension
    failed_runs: int | None = None  # by the profile's failedRuns; None if that has never been read
    reporter: tuple[int, ...] = ()  # in the profile's podOrder, the first pod that has reported the objective
    near_miss: str = ""  # the log line that came closest to reporting the objective, while none has
    flags: tuple[str, ...] = ()  # what went wrong in reading, as values of `measurements.Flag`

    def origin_of(self, name: str) -> Origin:
        return self.origins.get(name) or Origin()


class Failure(Model, frozen=True):
    """The container that made a job fail."""

    pod: str = ""
    container: str = ""
    exit_code: int | None = None  # None if the pod failed before the container had ended
    reason: str = ""
    log_tail: str = ""
    error: str = ""  # the script's own error, as its log shows it


class Disruption(NamedTuple):
    """Kubernetes' order to stop a pod for a reason of the machine's, such as a drain or a preemption."""

    time: float
    reason: str
    message: str
    has_succeeded: bool  # the script has exited with 0, as one that saves a checkpoint on SIGTERM does


class Report(NamedTuple):
    """What is known of the current attempt's metrics and failures."""

    observation: Observation | None = None
    progress: Progress | None = None
    complete: bool = False  # the job has succeeded, and every log was read to its end or is gone
    obstacle: Obstacle | None = None  # why logs cannot be read now
    notes: tuple[str, ...] = ()  # sentences for the Trial's message
    why_missing: str = ""  # explains MetricsUnavailable
    disruption: Disruption | None = None  # of a pod that no other has replaced
    ambiguity: str = ""  # the question for the user, if a needed metric has two series
    log_tail: str = ""  # the end of what was read
    following: bool = False  # the collector has not been told yet that the job has succeeded
    failure: Failure | None = None  # the likeliest cause so far, should the job fail
    failure_is_sought: bool = False  # the collector knows that the job has failed, and looks for the cause
    failure_is_final: bool = False  # that search is over
