"""The account of an Experiment's Trials, kept up one change at a time.

Outcomes are also stored in the Experiment's status, so a finished Trial counts even after it is deleted.
"""

import sys
from bisect import bisect_left, insort
from collections import Counter, defaultdict

from watcher.api import limits
from watcher.api.conditions import Condition, holds
from watcher.api.experiment import Experiment, OptimalTrial
from watcher.api.packing import pack, unpack
from watcher.api.reasons import State
from watcher.api.trial import Trial
from watcher.experiments.naming import Names
from watcher.experiments.score import score_of
from watcher.results.warnings import about_printing

PENDING = State.CREATED  # the bucket of every Trial that neither runs nor has finished

_VACANT, _ACTIVE = 0, 1
_LETTERS = {
    State.SUCCEEDED: ord("S"),
    State.FAILED: ord("F"),
    State.EARLY_STOPPED: ord("E"),
    State.KILLED: ord("K"),
    State.METRICS_UNAVAILABLE: ord("M"),
}
_OUTCOMES = {letter: state for state, letter in _LETTERS.items()}


class Ledger:
    def __init__(self, experiment: Experiment) -> None:
        self.names = Names(experiment.name, experiment.origin)
        self.active: dict[str, Trial] = {}
        self.waiting: dict[str, Condition] = {}  # why active Trials do not run
        self.suspended: dict[str, Trial] = {}  # the active Trials that the Experiment suspended
        self.outcomes: Counter[State] = Counter()
        self.best: OptimalTrial | None = None
        self.best_loss: float | None = None
        self.last_failure = ""
        self._slots = bytearray()  # by index: vacant, active, or an outcome's letter
        self._adopted: dict[str, int] = {}  # the same by name, for Trials that have no index
        self._listed: defaultdict[State, list[tuple[int, str]]] = defaultdict(list)
        self._warnings: list[tuple[tuple[int, str], str]] = []  # of Trials, by their place
        self._absorbed = ("", "")
        self.absorb(experiment)

    @property
    def finished(self) -> int:
        return self.outcomes.total()

    @property
    def total(self) -> int:
        return self.finished + len(self.active)

    @property
    def failures(self) -> int:
        return self.outcomes[State.FAILED] + self.outcomes[State.METRICS_UNAVAILABLE]

    @property
    def adopted(self) -> int:
        return len(self._adopted)

    @property
    def warning(self) -> str:
        """What is wrong with the way the jobs report, as the first Trial that shows it says. Often empty."""
        return next((f"{name}: {text}" for (_, name), text in self._warnings), "")

    def count(self, bucket: State) -> int:
        return self.outcomes[bucket] if bucket in _LETTERS else len(self._listed[bucket])

    def listed(self, bucket: State) -> tuple[str, ...]:
        """The names of the bucket's newest Trials that exist."""
        return tuple(name for _, name in self._listed[bucket][-limits.TRIAL_NAMES_LISTED :])

    def next_vacant(self, start: int) -> int:
        found = self._slots.find(_VACANT, start)
        return found if found >= 0 else max(start, len(self._slots))

    def all_finished(self, indexes: range) -> bool:
        slots = self._slots[indexes.start : indexes.stop]
        return len(slots) == len(indexes) and _VACANT not in slots and _ACTIVE not in slots

    def has_finished(self, name: str) -> bool:
        return self._get(name) in _OUTCOMES

    def packed(self) -> tuple[str, str]:
        """The outcomes by index and by name, for status."""
        slots = self._slots.replace(bytes([_ACTIVE]), bytes([_VACANT])).rstrip(bytes([_VACANT]))
        adopted = sorted(chr(letter) + name for name, letter in self._adopted.items() if letter != _ACTIVE)
        self._absorbed = pack(slots), pack(" ".join(adopted).encode())
        return self._absorbed

    def absorb(self, experiment: Experiment) -> None:
        """Take in what the status holds, which another process may have written."""
        stored = experiment.internal
        if stored.best_loss is not None and self._is_better(stored.best_loss):
            self.best, self.best_loss = experiment.status.current_optimal_trial, stored.best_loss
        if (stored.outcomes, stored.adopted) == self._absorbed:
            return
        self._absorbed = stored.outcomes, stored.adopted
        for index, letter in enumerate(unpack(stored.outcomes)[: limits.EXPERIMENT_TRIALS]):
            if letter in _OUTCOMES and self._slot(index) not in _OUTCOMES:
                self._finish(self.names.of(index), _OUTCOMES[letter])
        for entry in unpack(stored.adopted).decode(errors="replace").split():
            if ord(entry[0]) in _OUTCOMES:
                self._finish(entry[1:], _OUTCOMES[ord(entry[0])])

    def update(self, old: Trial | None, new: Trial | None) -> None:
        """Follow one change of a Trial of this Experiment."""
        if old is not None:
            self._remove(old)
        if new is not None:
            self._add(new)

    def _remove(self, trial: Trial) -> None:
        entries, entry = self._listed[_bucket(trial)], self.place_of(trial)
        position = bisect_left(entries, entry)
        if entries[position : position + 1] == [entry]:
            del entries[position]
        position = bisect_left(self._warnings, (entry, ""))
        if position < len(self._warnings) and self._warnings[position][0] == entry:
            del self._warnings[position]
        if trial.name in self.active:
            self._deactivate(trial.name)
            self._set(trial.name, _VACANT)

    def _add(self, trial: Trial) -> None:
        if trial.outcome is None and self.has_finished(trial.name):
            return  # an outcome is never undone, whatever a stale copy says
        insort(self._listed[_bucket(trial)], self.place_of(trial))
        objective, progress = trial.spec.objective, trial.internal.progress
        if objective and progress and (warnings := about_printing(objective, progress)):
            insort(self._warnings, (self.place_of(trial), sys.intern(" ".join(warnings))))
        if trial.outcome is not None:
            self._finish(trial.name, trial.outcome)
            self._note_result(trial)
            return
        self._set(trial.name, _ACTIVE)
        self.active[trial.name] = trial
        if trial.suspended_by_experiment:
            self.suspended[trial.name] = trial
        if obstacle := _obstacle(trial):
            self.waiting[trial.name] = obstacle

    def _finish(self, name: str, outcome: State) -> None:
        if self.has_finished(name):
            return
        if trial := self.active.get(name):
            self._remove(trial)
        self._set(name, _LETTERS[outcome])
        self.outcomes[outcome] += 1

    def _deactivate(self, name: str) -> None:
        del self.active[name]
        self.waiting.pop(name, None)
        self.suspended.pop(name, None)

    def _note_result(self, trial: Trial) -> None:
        if trial.outcome in (State.FAILED, State.METRICS_UNAVAILABLE):
            self.last_failure = f"Trial {trial.name}: {trial.status.conditions[-1].message}"
        score, observation = score_of(trial), trial.status.observation
        if score and observation and self._is_better(score.loss):
            self.best = OptimalTrial(observation, trial.name, trial.spec.parameter_assignments, score.text)
            self.best_loss = score.loss

    def _is_better(self, loss: float) -> bool:
        return self.best_loss is None or loss < self.best_loss

    def place_of(self, trial: Trial) -> tuple[int, str]:
        index = self.names.index(trial.name)
        return -1 if index is None else index, trial.name

    def _slot(self, index: int) -> int:
        return self._slots[index] if index < len(self._slots) else _VACANT

    def _get(self, name: str) -> int:
        index = self.names.index(name)
        return self._adopted.get(name, _VACANT) if index is None else self._slot(index)

    def _set(self, name: str, letter: int) -> None:
        index = self.names.index(name)
        if index is not None:
            self._slots.extend(bytes(max(0, index + 1 - len(self._slots))))
            self._slots[index] = letter
        elif letter == _VACANT:
            del self._adopted[name]
        else:
            self._adopted[name] = letter


def _bucket(trial: Trial) -> State:
    return trial.outcome or (State.RUNNING if holds(trial.status.conditions, State.RUNNING) else PENDING)


def _obstacle(trial: Trial) -> Condition | None:
    if not trial.status.conditions:
        return None
    last = trial.status.conditions[-1]
    waits = (last.type, last.is_true) in ((State.RUNNING, False), (State.SUSPENDED, True))
    return last if waits else None
