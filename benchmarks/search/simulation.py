"""Runs one search on a simulated clock. Compute counts mean full trainings, over all workers, idle or not."""

import heapq
import itertools
import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, Protocol

from benchmarks.search.tasks import Task, Training, Values

TRAINING_SECONDS = 600.0  # of a mean full training; it sets how much the delays weigh


class Setting(NamedTuple):
    workers: int
    start_up: float  # what each job costs before its first step, in trainings
    budget: int  # in trainings


class Tuner(Protocol):
    """Trials are numbered from 0. Steps count from 1, and times are in seconds."""

    report_delay: float  # from a job's printing a value to the tuner's seeing it
    stop_delay: float  # from its verdict to the free worker

    def start(self, trial: int, now: float) -> Values: ...

    def report(self, trial: int, step: int, loss: float, now: float) -> Iterable[int]:
        """Returns the Trials to stop."""

    def end(self, trial: int, was_stopped: bool, now: float) -> None: ...


class Improvement(NamedTuple):
    compute: float
    regret: float
    test_score: float | None


class Outcome(NamedTuple):
    improvements: list[Improvement]  # the best value at any step counts
    trials: int
    sampler_seconds: float  # of CPU, in all


class Simulation:
    def __init__(self, task: Task, tuner: Tuner, setting: Setting) -> None:
        self._task = task
        self._train = task.trainer()
        self._tuner = tuner
        self._setting = setting
        self._now = 0.0
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._running: dict[int, Training] = {}
        self._stopping: set[int] = set()
        self._trials = 0
        self._sampler_seconds = 0.0
        self._best = math.inf
        self._improvements: list[Improvement] = []

    def run(self) -> Outcome:
        for _ in range(self._setting.workers):
            self._start()
        end = self._setting.budget * TRAINING_SECONDS / self._setting.workers
        while self._events[0][0] <= end:
            self._now, _, action = heapq.heappop(self._events)
            action()
        return Outcome(self._improvements, self._trials, self._sampler_seconds)

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._events, (self._now + seconds, next(self._order), action))

    def _start(self) -> None:
        trial, began = self._trials, time.process_time()
        values = self._tuner.start(trial, self._now)
        spent = time.process_time() - began
        self._trials += 1
        self._sampler_seconds += spent
        self._running[trial] = training = self._train(values)
        # The sampler's time is rounded up to a second, so that a fast sampler's search repeats exactly.
        lead = math.ceil(spent) + (self._setting.start_up + training.times[0]) * TRAINING_SECONDS
        self._after(lead, partial(self._finish_step, trial, 1))

    def _finish_step(self, trial: int, step: int) -> None:
        if (training := self._running.get(trial)) is None:
            return
        loss = float(training.losses[step - 1])
        if math.isfinite(loss) and loss < self._best:
            self._best = loss
            compute = self._now * self._setting.workers / TRAINING_SECONDS
            score = None if training.test_scores is None else float(training.test_scores[step - 1])
            self._improvements.append(Improvement(float(compute), self._task.regret(loss), score))
        self._after(self._tuner.report_delay, partial(self._report, trial, step, loss))
        if step < len(training.losses):
            seconds = (training.times[step] - training.times[step - 1]) * TRAINING_SECONDS
            self._after(seconds, partial(self._finish_step, trial, step + 1))
        else:
            self._after(self._tuner.report_delay, partial(self._end, trial))

    def _report(self, trial: int, step: int, loss: float) -> None:
        if trial not in self._running or trial in self._stopping:
            return
        for stopped in self._tuner.report(trial, step, loss, self._now):
            self._stopping.add(stopped)
            self._after(self._tuner.stop_delay, partial(self._end, stopped))

    def _end(self, trial: int) -> None:
        if self._running.pop(trial, None) is not None:
            self._tuner.end(trial, trial in self._stopping, self._now)
            self._start()
