"""Optuna's default sampler with its successive-halving pruner."""

import math

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from benchmarks.search.tasks import Task, Values

optuna.logging.set_verbosity(optuna.logging.ERROR)


class OptunaWithHalving:
    report_delay = stop_delay = 0.0

    def __init__(self, task: Task, seed: int) -> None:
        # By default the pruner would wait for a whole Trial and then judge at the first step, which says
        # nothing in these data. So it gets the first rung of our `asha`.
        pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=4)
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner)
        self._distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(int(low), int(high), log) if integer else FloatDistribution(low, high, log)
            for name, low, high, log, integer in task.dimensions
        }
        self._steps = task.steps
        self._trials: dict[int, optuna.Trial] = {}
        self._best: dict[int, float] = {}

    def start(self, trial: int, now: float) -> Values:
        self._trials[trial], self._best[trial] = self._study.ask(self._distributions), math.inf
        return self._trials[trial].params

    def report(self, trial: int, step: int, loss: float, now: float) -> list[int]:
        self._best[trial] = min(self._best[trial], loss if math.isfinite(loss) else math.inf)
        self._trials[trial].report(loss, step)
        return [trial] if step < self._steps and self._trials[trial].should_prune() else []

    def end(self, trial: int, was_stopped: bool, now: float) -> None:
        if was_stopped:
            self._study.tell(self._trials.pop(trial), state=TrialState.PRUNED)
        else:
            self._study.tell(self._trials.pop(trial), self._best[trial])
