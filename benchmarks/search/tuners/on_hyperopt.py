"""Katib 0.19's `tpe`, which is Hyperopt's, and its `medianstop`."""

import math
import statistics

import hyperopt
import numpy
from hyperopt import hp

from benchmarks.search.tasks import Dimension, Task, Values

_START_STEP = 4
_TRIALS_REQUIRED = 3


class KatibTpe:
    """As in Katib, Hyperopt hears only of finished Trials, and a Trial gets its threshold when it is made.

    That threshold is the mean, not the median, of the succeeded Trials' means over their first four steps.
    """

    report_delay = stop_delay = 0.0

    def __init__(self, task: Task, seed: int, workers: int, stops_early: bool) -> None:
        self._dimensions = task.dimensions
        self._domain = hyperopt.Domain(None, {each.name: _distribution(each) for each in task.dimensions})
        self._trials = hyperopt.Trials()
        self._chance = numpy.random.default_rng(seed)
        self._workers = workers
        self._stops_early = stops_early
        self._documents: dict[int, dict[str, object]] = {}
        self._losses: dict[int, list[float]] = {}
        self._thresholds: dict[int, float] = {}
        self._early_means: list[float] = []

    def start(self, trial: int, now: float) -> Values:
        # Katib sets the number of random points to the number that it asks for at once.
        asked = self._workers if trial < self._workers else 1
        seed = self._chance.integers(2**31 - 1)
        [document] = hyperopt.tpe.suggest([trial], self._domain, self._trials, seed, n_startup_jobs=asked)
        self._documents[trial], self._losses[trial] = document, []
        has_rule = self._stops_early and len(self._early_means) >= _TRIALS_REQUIRED
        self._thresholds[trial] = statistics.fmean(self._early_means) if has_rule else math.inf
        values = document["misc"]["vals"]
        return {each.name: min(max(values[each.name][0], each.low), each.high) for each in self._dimensions}

    def report(self, trial: int, step: int, loss: float, now: float) -> list[int]:
        losses = self._losses[trial]
        losses += [loss] if math.isfinite(loss) else []
        return [trial] if len(losses) >= _START_STEP and min(losses) > self._thresholds[trial] else []

    def end(self, trial: int, was_stopped: bool, now: float) -> None:
        if not (losses := self._losses.pop(trial)):
            return
        if not was_stopped:
            self._early_means.append(statistics.fmean(losses[:_START_STEP]))
        done = {"state": hyperopt.JOB_STATE_DONE, "result": {"loss": min(losses), "status": "ok"}}
        self._trials.insert_trial_docs([self._documents.pop(trial) | done])
        self._trials.refresh()


def _distribution(dimension: Dimension) -> object:
    name, low, high, log, integer = dimension
    if log:
        bounds = math.log(low), math.log(high)
        return hp.qloguniform(name, *bounds, 1) if integer else hp.loguniform(name, *bounds)
    return hp.uniformint(name, low, high) if integer else hp.uniform(name, low, high)
