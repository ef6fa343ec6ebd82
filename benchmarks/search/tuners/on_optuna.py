"""Optuna's samplers, each with or without one of its pruners."""

import math
from collections.abc import Callable

import optuna
from optuna import pruners, samplers
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from benchmarks.search.tasks import Task, Values

_FIRST_STEP = 4  # as for our rules. By default the pruners judge at step 1, which says nothing in these data
_SAMPLERS: dict[str, Callable[[int], samplers.BaseSampler]] = {
    "optuna": lambda seed: samplers.TPESampler(seed=seed),
    "optuna-independent": lambda seed: samplers.TPESampler(seed=seed, multivariate=False),
    "optuna-gp": lambda seed: samplers.GPSampler(seed=seed),
}
_PRUNERS: dict[str, Callable[[Task], pruners.BasePruner]] = {
    "": lambda task: pruners.NopPruner(),
    "halving": lambda task: pruners.SuccessiveHalvingPruner(min_resource=_FIRST_STEP),
    "median": lambda task: pruners.MedianPruner(n_warmup_steps=_FIRST_STEP),
    "hyperband": lambda task: pruners.HyperbandPruner(min_resource=_FIRST_STEP, max_resource=task.steps),
}

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Optuna:
    report_delay = stop_delay = 0.0

    def __init__(self, task: Task, seed: int, sampler: str, pruner: str) -> None:
        self._study = optuna.create_study(
            sampler=_SAMPLERS[sampler](seed),
            pruner=_PRUNERS[pruner](task),
            study_name=str(seed),  # Hyperband draws a Trial's bracket from it
        )
        self._distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(int(low), int(high), log) if integer else FloatDistribution(low, high, log)
            for name, low, high, log, integer in task.dimensions
        }
        # GPSampler ignores a pruned Trial, and would try its point again. So it is told the value so far.
        self._learns_from_pruned = sampler != "optuna-gp"
        self._trials: dict[int, optuna.Trial] = {}
        self._best: dict[int, float] = {}

    def start(self, trial: int, now: float) -> Values:
        self._trials[trial], self._best[trial] = self._study.ask(self._distributions), math.inf
        return self._trials[trial].params

    def report(self, trial: int, step: int, loss: float, now: float) -> list[int]:
        self._best[trial] = min(self._best[trial], loss if math.isfinite(loss) else math.inf)
        self._trials[trial].report(loss, step)
        return [trial] if self._trials[trial].should_prune() else []

    def end(self, trial: int, was_stopped: bool, now: float) -> None:
        if was_stopped and self._learns_from_pruned:
            self._study.tell(self._trials.pop(trial), state=TrialState.PRUNED)
        else:
            self._study.tell(self._trials.pop(trial), self._best[trial])
