"""Early stopping, from the histories that Trials keep in their status.

Steps are counted from 1, unless `objective.stepMetricName` numbers them. Each stored step is judged once,
when it is first seen, and the newest one again whenever there is more to compare it with.
"""

import statistics
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from watcher.api.objective import Objective
from watcher.api.reasons import State
from watcher.api.results import Point
from watcher.api.trial import Trial
from watcher.experiments.algorithms import Algorithm
from watcher.experiments.score import as_loss

History = tuple[Point, ...]

_MOST_REFERENCES = 200  # the median is over the latest of them, which keeps its cost flat
_MOST_MEDIANS = 4096


class _Rule:
    def __init__(self, algorithm: Algorithm, objective: Objective) -> None:
        self.objective = objective
        self.required: int = algorithm.settings.get("min_trials_required", 3)
        self.start: int = algorithm.settings.get("start_step", 4)

    def learn(self, trial: Trial, history: History) -> bool:
        """Take a Trial's history as something to compare with. True if others should be judged again."""
        raise NotImplementedError

    def judge(self, history: History, since: int) -> tuple[str, int]:
        """Why to stop, if at all, by the steps from `since` on; and the step to go on from."""
        raise NotImplementedError

    def best_loss(self, point: Point) -> float:
        return point.min if self.objective.type == "minimize" else -point.max

    def shown(self, loss: float) -> str:
        return f"{as_loss(self.objective, loss):.6g}"


class _MedianRule(_Rule):
    """Stop when the best value so far is worse than the median of succeeded Trials' running means."""

    def __init__(self, algorithm: Algorithm, objective: Objective) -> None:
        super().__init__(algorithm, objective)
        self._references: deque[History] = deque(maxlen=max(_MOST_REFERENCES, self.required))
        self._known: set[str] = set()
        self._medians: dict[int, float | None] = {}

    def learn(self, trial: Trial, history: History) -> bool:
        if trial.outcome != State.SUCCEEDED or trial.uid in self._known:
            return False
        self._known.add(trial.uid)
        self._references.append(history)
        self._medians.clear()
        return True

    def judge(self, history: History, since: int) -> tuple[str, int]:
        for point in history[bisect_left(history, max(since, self.start), key=_step) :]:
            median, best = self._median(point.step), self.best_loss(point)
            if median is not None and best > median:
                return f"at step {point.step}, {self.shown(best)} trails the median {self.shown(median)}", 0
        return "", history[-1].step

    def _median(self, step: int) -> float | None:
        if step not in self._medians:
            if len(self._medians) >= _MOST_MEDIANS:
                self._medians.clear()
            points = (_at_or_before(history, step) for history in self._references)
            means = [as_loss(self.objective, point.mean) for point in points if point]
            self._medians[step] = statistics.median(means) if len(means) >= self.required else None
        return self._medians[step]


class _HalvingRule(_Rule):
    """ASHA: at steps that grow by a factor, only the best share of the Trials that got there goes on."""

    def __init__(self, algorithm: Algorithm, objective: Objective) -> None:
        super().__init__(algorithm, objective)
        self._factor: int = algorithm.settings.get("reduction_factor", 3)
        self._losses: dict[int, list[float]] = {}  # by rung, ascending
        self._reached: dict[str, int] = {}  # by Trial uid: its highest rung

    def learn(self, trial: Trial, history: History) -> bool:
        became_comparable = False
        for rung in self._rungs(history):
            if rung > self._reached.get(trial.uid, 0) and (point := _at_or_before(history, rung)):
                self._reached[trial.uid] = rung
                insort(self._losses.setdefault(rung, []), self.best_loss(point))
                became_comparable |= len(self._losses[rung]) == self.required
        return became_comparable

    def judge(self, history: History, since: int) -> tuple[str, int]:
        for rung in self._rungs(history):
            losses = self._losses.get(rung, [])
            if rung < since or len(losses) < self.required:
                continue
            best = self.best_loss(_standing_at(history, rung))
            cutoff = losses[max(len(losses) // self._factor, 1) - 1]
            if best > cutoff:
                return f"at step {rung}, {self.shown(best)} trails the cut-off {self.shown(cutoff)}", 0
            since = rung + 1
        return "", since

    def _rungs(self, history: History) -> Iterator[int]:
        rung = self.start
        while rung <= history[-1].step:
            yield rung
            rung *= self._factor


class Stopper:
    def __init__(self, algorithm: Algorithm, objective: Objective, trials: Sequence[Trial]) -> None:
        self.algorithm = algorithm
        self._rule = (_HalvingRule if algorithm.name == "asha" else _MedianRule)(algorithm, objective)
        self._objective = objective
        self._running: dict[str, Trial] = {}
        self._unjudged: set[str] = set()
        self._since: dict[str, int] = {}
        self._behind: dict[str, str] = {}
        for trial in sorted(trials, key=lambda trial: (trial.status.completion_time or "", trial.name)):
            self.update(None, trial)

    def update(self, old: Trial | None, new: Trial | None) -> None:
        history = self._history(new) if new else ()
        is_candidate = bool(new and history and new.outcome is None and new.spec.stop is None)
        if old and not (new and is_candidate and old.status.job == new.status.job):
            self._forget(old.name)
        if new and is_candidate:
            self._running[new.name] = new
            self._unjudged.add(new.name)
        if new and history and self._rule.learn(new, history):
            self._unjudged.update(self._running)

    def behind(self, best_loss: float | None) -> list[tuple[Trial, str]]:
        """The Trials to stop, and why. One that is ahead of the Experiment's best result is spared."""
        for name in self._unjudged - self._behind.keys():
            history = self._history(self._running[name])
            why, self._since[name] = self._rule.judge(history, self._since.get(name, 0))
            if why and (best_loss is None or self._rule.best_loss(history[-1]) >= best_loss):
                self._behind[name] = why
        self._unjudged.clear()
        return [(self._running[name], why) for name, why in self._behind.items()]

    def _forget(self, name: str) -> None:
        self._running.pop(name, None)
        self._since.pop(name, None)
        self._behind.pop(name, None)
        self._unjudged.discard(name)

    def _history(self, trial: Trial) -> History:
        progress, name = trial.internal.progress, self._objective.objective_metric_name
        if progress is None:
            return ()
        history = progress.history.get(name, ())
        if trial.outcome is None and progress.series_of(name).is_revised:
            history = history[:-1]  # that step is still under way
        if self._objective.step_metric_name or not (history and history[-1].count):
            return history
        return tuple(replace(point, step=point.ordinal, count=0) for point in history)


def _step(point: Point) -> int:
    return point.step


def _at_or_before(history: History, step: int) -> Point | None:
    position = bisect_right(history, step, key=_step)
    return history[position - 1] if position else None


def _standing_at(history: History, step: int) -> Point:
    """The newest point up to `step`. If it may have been thinned out, the next, in the Trial's favour."""
    before, after = _at_or_before(history, step), history[bisect_left(history, step, key=_step)]
    return before if before and before.ordinal + 1 == after.ordinal else after
