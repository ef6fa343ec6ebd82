"""`bayesianoptimization`, on scikit-optimize, which needs no torch and takes Katib's settings."""

from collections.abc import Iterator
from typing import Any, Self

import skopt
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import GradientBoostingRegressor

from watcher.experiments.samplers.base import Lesson, Running, Sampler, Units, penalized, thinned
from watcher.experiments.samplers.protocol import Setup
from watcher.experiments.spec.space import Choice, Space

_MOST_RESULTS = 160  # a Gaussian process costs the cube of this
_MOST_RUNNING = 40
_EFFORT = {"n_points": 2000, "n_restarts_optimizer": 2}


class BayesSampler(Sampler):
    def __init__(self, setup: Setup, space: Space) -> None:
        super().__init__(setup, space)
        self._results: list[Lesson] = []
        self._count = 0

    def tell(self, result: Lesson) -> None:
        self._count += 1
        self._results.append(result)
        if len(self._results) > _MOST_RESULTS:
            self._results = thinned(self._results, _MOST_RESULTS)

    def candidates(self, index: int, running: list[Running]) -> Iterator[Units]:
        has_values = any(result.losses for result in self._results)
        if self._count < max(self.settings.get("n_initial_points", 10), 2) or not has_values:
            return
        pairs = zip(self._results, penalized(self._results), strict=True)
        results = [each._replace(losses=(loss,)) for each, loss in pairs]
        # Running points count as poor ones, so that parallel Trials spread out.
        scored = (result for result, told in zip(results, self._results, strict=True) if told.losses)
        worst = max(scored, key=lambda result: result.loss)
        results += [worst._replace(units=units) for units in running[-_MOST_RUNNING:]]
        optimizer = self._optimizer(index)
        per_second = optimizer.acq_func.endswith("ps")
        optimizer.tell(
            [self._coordinates(result.units) for result in results],
            [(result.loss, result.seconds) if per_second else result.loss for result in results],
        )
        yield [
            parameter.middle(int(value)) if isinstance(parameter, Choice) else value
            for parameter, value in zip(self.space.parameters, optimizer.ask(), strict=True)
        ]

    def _coordinates(self, units: Units) -> list[float]:
        pairs = zip(self.space.parameters, units, strict=True)
        return [
            parameter.bucket(unit) if isinstance(parameter, Choice) else unit for parameter, unit in pairs
        ]

    def _optimizer(self, index: int) -> Any:
        seed = self.seed("bayes", index)
        estimator = self.settings.get("base_estimator", "GP")
        dimensions = [
            skopt.space.Categorical(range(parameter.size))
            if isinstance(parameter, Choice)
            else skopt.space.Real(0.0, 1.0)
            for parameter in self.space.parameters
        ]
        has_gradients = estimator == "GP" and not all(isinstance(p, Choice) for p in self.space.parameters)
        return skopt.Optimizer(
            dimensions,
            base_estimator=_BoostedTrees(seed) if estimator == "GBRT" else estimator,
            n_initial_points=0,
            acq_func=self.settings.get("acq_func", "gp_hedge"),
            acq_optimizer=self.settings.get("acq_optimizer", "auto") if has_gradients else "sampling",
            acq_optimizer_kwargs=_EFFORT,
            random_state=seed,
        )


class _BoostedTrees(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for scikit-optimize's GBRT, which current scikit-learn does not accept as a regressor."""

    _QUANTILES = (0.16, 0.5, 0.84)  # the median, and one sigma to each side

    def __init__(self, random_state: int) -> None:
        self.random_state = random_state

    def fit(self, points: Any, losses: Any) -> Self:
        self.models_ = [
            GradientBoostingRegressor(
                loss="quantile", alpha=quantile, n_estimators=30, random_state=self.random_state
            ).fit(points, losses)
            for quantile in self._QUANTILES
        ]
        return self

    def predict(self, points: Any, return_std: bool = False) -> Any:
        low, median, high = (model.predict(points) for model in self.models_)
        return (median, abs(high - low) / 2) if return_std else median
