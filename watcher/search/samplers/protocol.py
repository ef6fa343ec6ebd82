"""What the controller and a sampler say to each other. To a sampler process, each is one line of JSON."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from watcher.api.experiment import Dependencies, ParameterSpec
from watcher.api.times import seconds_of
from watcher.api.view import Point, TrialView

_ids = itertools.count()


class Setup(Struct, frozen=True):
    algorithm: str
    settings: dict[str, Any]
    parameters: tuple[ParameterSpec, ...]
    seed: int
    parallel: int = 1
    covered: str = ""  # see Coverage.stored
    dependencies: Dependencies = {}
    objectives: int = 1
    constraints: int = 0
    stops_boldly: bool = False  # so many results are from early steps
    baseline: Point = {}


class Record(Struct, frozen=True, array_like=True, gc=False):
    """One Trial, or a point that is ready for one.

    An empty `point` withdraws the earlier record of that name.
    """

    name: str
    point: Point
    finished: bool = False
    losses: tuple[float, ...] = ()  # empty without a result
    seconds: float = 1
    has_failed: bool = False  # it failed by itself, so its parameters may be to blame
    is_own: bool = True  # another Experiment's point is learnt from, but may be chosen again
    violations: tuple[float, ...] = ()  # see Result


@dataclass(eq=False)
class Journal:
    """All that a sampler needs to know of one search. Each process is sent the part that it lacks."""

    setup: Setup
    namespace: str = ""
    records: list[Record] = field(default_factory=list)
    id: int = field(default_factory=lambda: next(_ids))


class Wanted(Struct, frozen=True, array_like=True):
    index: int
    name: str
    fixed: Point = {}  # the values that are not to be sampled


class Question(Struct, frozen=True):
    wanted: list[Wanted]
    pending: list[Record] = []  # points that are ready for Trials which do not exist yet
    standings: dict[str, float] = {}  # by name, the best loss so far of running Trials


class Request(Struct, frozen=True):
    search: int
    setup: Setup | None  # only if this process does not know the search yet
    records: list[Record]  # only those that it has not had
    question: Question
    alive: set[int]  # the searches that still exist; the process forgets all others


class Reply(Struct, frozen=True):
    points: list[Point] = []  # for the first of the wanted Trials; at least one, unless there is an error
    error: str = ""


class JournalWriter:
    """Appends a record when a Trial appears or finishes. A result stays if its Trial is deleted.

    A sampler cannot unlearn a result.
    """

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._latest: dict[str, Record] = {}

    def add(self, view: TrialView) -> None:
        known = self._latest.get(view.name)
        if known is None or (view.outcome and not known.finished):
            self._latest[view.name] = record = _record_of(view)
            self.journal.records.append(record)

    def release(self, view: TrialView) -> None:
        """Frees the point of a Trial that was deleted before it finished."""
        if view.outcome is None and view.name in self._latest:
            del self._latest[view.name]
            self.journal.records.append(Record(view.name, {}))


def _record_of(view: TrialView) -> Record:
    if view.outcome is None:
        return Record(view.name, view.point)
    losses = view.result.losses if view.result else ()
    if losses and view.cut_off:  # or the sampler would learn that a slow start is bad
        losses = (losses[0] - view.cut_off.lost_gain, *losses[1:])
    return Record(
        view.name,
        {} if view.is_called_off else view.point,
        finished=True,
        losses=losses,
        seconds=max(seconds_of(view.completion_time, 0) - seconds_of(view.start_time, 0), 1),
        has_failed=view.failed_by_itself,
        is_own=view.counts,
        violations=view.result.violations if view.result else (),
    )


def explain(error: Exception, memory_bytes: int) -> str:
    if isinstance(error, ModuleNotFoundError):
        return (
            f"the library {error.name} is not installed: install the extra `search`, as the image does, "
            "or choose another algorithm"
        )
    if isinstance(error, MemoryError):
        return f"the sampler needs more than {memory_bytes >> 20} MiB: search fewer parameters or choices"
    return f"the sampler raised {type(error).__name__}: {error}; try other settings or another algorithm"
