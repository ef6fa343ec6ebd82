"""`tpe` and `multivariate-tpe`, on Optuna."""

import math
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from watcher.experiments.samplers.base import Lesson, Sampler, Units, thinned
from watcher.experiments.samplers.protocol import Setup
from watcher.experiments.spec.space import Choice, Space

_MOST_RESULTS = 800
_MOST_RUNNING = 100
_MOST_GOOD = 25
_GOOD_SHARE = 0.1  # as in Optuna
_DRAWS = 3
_UNIT = FloatDistribution(0, 1)

optuna.logging.set_verbosity(optuna.logging.ERROR)


class TpeSampler(Sampler):
    def __init__(self, setup: Setup, space: Space) -> None:
        super().__init__(setup, space)
        self._distributions: dict[str, BaseDistribution] = {
            parameter.name: CategoricalDistribution(range(parameter.size))
            if isinstance(parameter, Choice)
            else _UNIT
            for parameter in space.parameters
        }
        self._results: list[Lesson] = []
        self._count = 0  # of the results so far, those that were thinned out too
        self._study = optuna.create_study()
        self._told = 0  # how many of the results the study has
        self._running: dict[tuple[float, ...], int] = {}  # numbers of the study's running trials

    def tell(self, result: Lesson) -> None:
        self._count += 1
        self._results.append(result)
        if len(self._results) > _MOST_RESULTS:
            self._results = thinned(self._results, _MOST_RESULTS)
            self._study, self._told, self._running = optuna.create_study(), 0, {}

    def candidates(self, index: int, running: list[Units]) -> Iterator[Units]:
        self._update_study(running[-_MOST_RUNNING:])
        self._study.sampler = self._optuna_sampler(index)
        for _ in range(_DRAWS):
            trial = self._study.ask(self._distributions)
            # The point comes back as a running one, rounded to its steps, if it is used.
            self._study.tell(trial, state=TrialState.FAIL)
            yield [
                parameter.middle(trial.params[parameter.name])
                if isinstance(parameter, Choice)
                else trial.params[parameter.name]
                for parameter in self.space.parameters
            ]

    def _update_study(self, running: list[Units]) -> None:
        for result in self._results[self._told :]:
            self._add(result.units, TrialState.COMPLETE, result.loss)
        self._told = len(self._results)
        current = dict.fromkeys(map(tuple, running))
        for ended in self._running.keys() - current.keys():
            self._study.tell(self._running.pop(ended), state=TrialState.FAIL)
        for units in current:
            if units not in self._running:
                self._running[units] = len(self._study.get_trials(deepcopy=False))
                self._add(list(units), TrialState.RUNNING)

    def _add(self, units: Units, state: TrialState, loss: float | None = None) -> None:
        values = {
            parameter.name: parameter.bucket(unit) if isinstance(parameter, Choice) else unit
            for parameter, unit in zip(self.space.parameters, units, strict=True)
        }
        self._study.add_trial(
            optuna.trial.create_trial(
                state=state, value=loss, params=values, distributions=self._distributions
            )
        )

    def _optuna_sampler(self, index: int) -> optuna.samplers.TPESampler:
        settings = self.settings
        options: dict[str, Any] = (
            {"prior_weight": settings["prior_weight"]} if "prior_weight" in settings else {}
        )
        if candidates := settings.get("n_EI_candidates") or settings.get("n_ei_candidates"):
            options["n_ei_candidates"] = candidates
        thinned_out = self._count - len(self._results)
        successes = sum(bool(result.losses) for result in self._results)

        def good_count(count: int) -> int:
            """How many Trials the next points are to resemble. A failed one never counts."""
            # The setting has the meaning that it has in Katib, whose tpe is Hyperopt's.
            share = settings["gamma"] * math.sqrt(count) if "gamma" in settings else _GOOD_SHARE * count
            return min(math.ceil(share), _MOST_GOOD, successes)

        return optuna.samplers.TPESampler(
            seed=self.seed("tpe", index),
            multivariate=self.setup.algorithm == "multivariate-tpe",
            constant_liar=True,
            n_startup_trials=max(0, settings.get("n_startup_trials", 10) - thinned_out),
            gamma=good_count,
            **options,
        )
