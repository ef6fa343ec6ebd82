"""Which Trials have finished and how, and which indexes are taken.

The outcomes are stored in the Experiment's status, so a finished Trial counts even after it is deleted.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from watcher.api import limits
from watcher.api.experiment import Internal, Lengths
from watcher.api.packing import pack, unpack
from watcher.api.reasons import State
from watcher.api.view import PENDING, Place, TrialView
from watcher.search.indexes import Ordered

_VACANT, _ACTIVE = 0, 1
_LETTERS: dict[str, int] = {
    State.SUCCEEDED: ord("S"),
    State.FAILED: ord("F"),
    State.EARLY_STOPPED: ord("E"),
    State.KILLED: ord("K"),
    State.METRICS_UNAVAILABLE: ord("M"),
}
_OUTCOMES = {letter: state for state, letter in _LETTERS.items()}


class Outcomes:
    """The state of each Trial index, and the counts and name lists that the status shows."""

    def __init__(self, stored: Internal) -> None:
        self.active: dict[str, TrialView] = {}  # the unfinished Trials
        self.stopping: set[str] = set()  # the finished Trials whose pods have yet to end
        self.finished_seconds = stored.finished_seconds or 0.0  # the finished Trials' active time
        self.lengths = stored.lengths
        self._slots = bytearray(  # by index: vacant, active, or an outcome's letter
            letter if letter in _OUTCOMES else _VACANT
            for letter in unpack(stored.outcomes)[: limits.EXPERIMENT_TRIALS]
        )
        entries = unpack(stored.adopted).decode(errors="replace").split()
        # The same by name, for Trials that have no index.
        self._adopted = {entry[1:]: ord(entry[0]) for entry in entries if ord(entry[0]) in _OUTCOMES}
        letters = Counter(self._slots) + Counter(self._adopted.values())
        self._counts = Counter({state: letters[letter] for letter, state in _OUTCOMES.items()})
        self._listed: defaultdict[str, Ordered[Place]] = defaultdict(Ordered)
        # For a status from an older release, which stored no time: the Trials whose time has been added.
        self._timed: set[str] | None = set() if stored.finished_seconds is None and self.finished else None

    @property
    def finished(self) -> int:
        return self._counts.total()

    @property
    def total(self) -> int:
        return self.finished + len(self.active)

    @property
    def trainings(self) -> float:
        """What the finished Trials have used."""
        return self.lengths.trainings(self.finished)

    @property
    def failures(self) -> int:
        return self._counts[State.FAILED] + self._counts[State.METRICS_UNAVAILABLE]

    @property
    def adopted(self) -> int:
        return len(self._adopted)

    def count(self, state: str) -> int:
        return self._counts[state] if state in _LETTERS else len(self._listed[state])

    def listed(self, state: str) -> tuple[str, ...]:
        """The names of the newest Trials in this state that exist."""
        return tuple(name for _, name in self._listed[state][-limits.TRIAL_NAMES_LISTED :])

    def vacant(self, start: int = 0, end: int = limits.EXPERIMENT_TRIALS) -> Iterator[int]:
        """The indexes in this range that are free: no Trial has one now, and no finished Trial had it."""
        while True:
            found = self._slots.find(_VACANT, start)
            start = found if found >= 0 else max(start, len(self._slots))
            if start >= end:
                return
            yield start
            start += 1

    def is_vacant(self, index: int) -> bool:
        return index >= len(self._slots) or self._slots[index] == _VACANT

    def all_finished(self, indexes: range) -> bool:
        slots = self._slots[indexes.start : indexes.stop]
        return len(slots) == len(indexes) and _VACANT not in slots and _ACTIVE not in slots

    def has_finished(self, view: TrialView) -> bool:
        if view.index is None:
            return self._adopted.get(view.name) in _OUTCOMES
        return not self.is_vacant(view.index) and self._slots[view.index] != _ACTIVE

    def packed(self) -> tuple[str, str]:
        """The outcomes by index and by name, for status."""
        slots = self._slots.replace(bytes([_ACTIVE]), bytes([_VACANT])).rstrip(bytes([_VACANT]))
        adopted = sorted(chr(letter) + name for name, letter in self._adopted.items() if letter != _ACTIVE)
        return pack(slots), pack(" ".join(adopted).encode())

    def add(self, view: TrialView) -> None:
        self._listed[_counted_as(view)].add(view.place)
        outcome = view.outcome
        if outcome is None:
            self.active[view.name] = view
            self._set(view, _ACTIVE)
            return
        if view.keeps_its_place:
            self.stopping.add(view.name)
        is_news = not self.has_finished(view)
        if is_news:
            self._set(view, _LETTERS[outcome])
            self._counts[outcome] += 1
            self.lengths = _with_length_of(view, self.lengths)
        # An older release stored no time, so it is taken from the Trials that are still there.
        if is_news if self._timed is None else view.name not in self._timed:
            self.finished_seconds = round(self.finished_seconds + view.active_seconds, 3)
        if self._timed is not None:
            self._timed.add(view.name)

    def discard(self, view: TrialView) -> None:
        self._listed[_counted_as(view)].discard(view.place)
        self.stopping.discard(view.name)
        if self.active.pop(view.name, None):
            self._set(view, _VACANT)

    def _set(self, view: TrialView, letter: int) -> None:
        if view.index is not None:
            self._slots.extend(bytes(max(0, view.index + 1 - len(self._slots))))
            self._slots[view.index] = letter
        elif letter == _VACANT:
            del self._adopted[view.name]
        else:
            self._adopted[view.name] = letter


def _with_length_of(view: TrialView, old: Lengths) -> Lengths:
    if view.ran_to_its_end:
        return replace(
            old, whole=old.whole + 1, whole_seconds=round(old.whole_seconds + view.active_seconds, 3)
        )
    if view.was_cut_short:
        return replace(
            old, short=old.short + 1, short_seconds=round(old.short_seconds + view.active_seconds, 3)
        )
    return old


def _counted_as(view: TrialView) -> str:
    """Katib's counts have no place for suspended Trials."""
    return PENDING if view.state == State.SUSPENDED else view.state
