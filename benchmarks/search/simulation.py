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
    workers: int = 4
    start_up: float = 0.1  # what each job costs before its first step, in trainings
    budget: int = 100  # in trainings
    trials: int | None = None  # in place of that budget, this many Trials, each to its end or its stop
    trainings: int | None = None  # or `maxTrainings`, by which our own methods end their search
    baseline: float | None = None  # ours start from a point that this share of random points beats


class Tuner(Protocol):
    """Trials are numbered from 0. Steps count from 1, and times are in seconds."""

    report_delay: float  # from a job's printing a value to the tuner's seeing it
    stop_delay: float  # from its verdict to the free worker

    def start(self, trial: int, now: float) -> Values | None:
        """None if the tuner's own budget allows no Trial now."""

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
    compute: float  # the trainings that its Trials have used; unlike the budget, it leaves out idle workers

    @property
    def regret(self) -> float:
        """At the end."""
        return self.improvements[-1].regret if self.improvements else 1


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
        self._whole: set[int] = set()  # those that have printed their last step
        self._trials = 0
        self._started: dict[int, float] = {}
        self._busy_seconds = 0.0
        self._sampler_seconds = 0.0
        self._best = math.inf
        self._improvements: list[Improvement] = []

    def run(self) -> Outcome:
        self._fill_workers()
        setting = self._setting
        end = setting.budget * TRAINING_SECONDS / setting.workers
        end = math.inf if setting.trials or setting.trainings else end
        while self._events and self._events[0][0] <= end:
            self._now, _, action = heapq.heappop(self._events)
            action()
        busy = self._busy_seconds + sum(end - each for each in self._started.values())
        return Outcome(
            self._improvements, self._trials, self._sampler_seconds, float(busy / TRAINING_SECONDS)
        )

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._events, (self._now + seconds, next(self._order), action))

    def _fill_workers(self) -> None:
        while len(self._running) < self._setting.workers and self._trials != self._setting.trials:
            began = time.process_time()
            if (values := self._tuner.start(self._trials, self._now)) is None:
                return
            self._start(self._trials, values, time.process_time() - began)

    def _start(self, trial: int, values: Values, spent: float) -> None:
        self._started[trial] = self._now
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
            self._whole.add(trial)
            self._after(self._tuner.report_delay, partial(self._end, trial))

    def _report(self, trial: int, step: int, loss: float) -> None:
        if trial not in self._running or trial in self._stopping:
            return
        for stopped in self._tuner.report(trial, step, loss, self._now):
            self._stopping.add(stopped)
            self._after(self._tuner.stop_delay, partial(self._end, stopped))

    def _end(self, trial: int) -> None:
        if self._running.pop(trial, None) is not None:
            self._busy_seconds += self._now - self._started.pop(trial)
            self._tuner.end(trial, trial in self._stopping and trial not in self._whole, self._now)
            self._fill_workers()
