"""Syne Tune's schedulers that stop Trials early."""

import logging
import math
import warnings
from datetime import UTC, datetime
from typing import Any

import numpy
from syne_tune import config_space
from syne_tune.backend.trial_status import Trial
from syne_tune.optimizer import baselines

from benchmarks.search.tasks import Dimension, Task, Values

_SCHEDULERS = {"cqr": baselines.ASHACQR, "bore": baselines.ASHABORE, "bohb": baselines.BOHB}
_GROWTH_FOR_REFIT = 0.05  # a fit takes half a second, so from 40 Trials on it serves several points
_DIVERGED = 100.0  # its models take no NaN, so this stands in for one

warnings.simplefilter("ignore")
logging.getLogger("syne_tune").setLevel(logging.ERROR)


class SyneTune:
    report_delay = stop_delay = 0.0

    def __init__(self, task: Task, seed: int, name: str) -> None:
        numpy.random.seed(seed)
        self._scheduler = _SCHEDULERS[name](
            {each.name: _domain(each) for each in task.dimensions},
            metric="loss",
            time_attr="step",
            max_t=task.steps,
            grace_period=4,  # as for our `asha`; the first step says nothing in these data
            random_seed=seed,
        )
        self._trials: dict[int, Any] = {}

    def start(self, trial: int, now: float) -> Values:
        self._scheduler.searcher.update_frequency = max(1, int(trial * _GROWTH_FOR_REFIT))
        values: Values = self._scheduler.suggest().config
        self._trials[trial] = Trial(trial, values, datetime.now(UTC))
        self._scheduler.on_trial_add(self._trials[trial])
        return values

    def report(self, trial: int, step: int, loss: float, now: float) -> list[int]:
        result = {"loss": min(loss, _DIVERGED) if math.isfinite(loss) else _DIVERGED, "step": step}
        verdict = self._scheduler.on_trial_result(self._trials[trial], result)
        return [trial] if verdict == "STOP" else []

    def end(self, trial: int, was_stopped: bool, now: float) -> None:
        self._scheduler.on_trial_remove(self._trials.pop(trial))


def _domain(dimension: Dimension) -> object:
    _, low, high, log, integer = dimension
    if integer:
        return (config_space.lograndint if log else config_space.randint)(int(low), int(high))
    return (config_space.loguniform if log else config_space.uniform)(low, high)
