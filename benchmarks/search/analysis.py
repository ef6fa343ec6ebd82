"""Turns searches into figures. The tasks are fixed, so intervals and tests show the chance of the seeds."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy

from benchmarks.search.runs import Case
from benchmarks.search.simulation import Outcome, Setting
from benchmarks.search.tasks import Array

_MARKS_PER_TRAINING = 10
_RESAMPLES = 2000
_Z = 1.96  # for 95%


class Estimate(NamedTuple):
    mean: float
    error: float  # the standard error

    @property
    def margin(self) -> float:
        return _Z * self.error

    def is_significantly_above(self, other: "Estimate") -> bool:
        return bool(self.mean - other.mean > _Z * numpy.hypot(self.error, other.error))


def estimate(values: Array) -> Estimate:
    """`values` has a row for each task and a column for each seed."""
    tasks, seeds = values.shape
    return Estimate(values.mean(), numpy.sqrt(values.var(axis=1, ddof=1).sum() / seeds) / tasks)


class Searches:
    """Those of one method, in one setting, on one data set."""

    def __init__(self, by_task: list[list[Outcome]], budget: int) -> None:
        self._by_task = by_task
        self.compute = numpy.arange(budget * _MARKS_PER_TRAINING + 1) / _MARKS_PER_TRAINING
        self._regrets = numpy.array([[self._curve(each) for each in seeds] for seeds in by_task])

    def regrets(self, compute: float) -> Array:
        return self._regrets[:, :, round(compute * _MARKS_PER_TRAINING)]

    def test_scores(self, compute: float) -> Array:
        """Of the point that was best by then. NaN where the data have none."""

        def score(outcome: Outcome) -> float | None:
            found = (each.test_score for each in reversed(outcome.improvements) if each.compute <= compute)
            return next(found, None)

        return numpy.array([list(map(score, seeds)) for seeds in self._by_task], dtype=float)

    def of_each(self, figure: Callable[[Outcome], float]) -> Array:
        return numpy.array([list(map(figure, seeds)) for seeds in self._by_task], dtype=float)

    def mean_curve(self, chance: numpy.random.Generator | None = None) -> Array:
        """With `chance`, of a resample of each task's seeds."""
        tasks, seeds, _ = self._regrets.shape
        weights = (
            chance.multinomial(seeds, [1 / seeds] * seeds, tasks) if chance else numpy.ones((tasks, seeds))
        )
        return numpy.tensordot(weights / (tasks * seeds), self._regrets, 2)

    def _curve(self, outcome: Outcome) -> Array:
        regrets = numpy.array([1.0, *(each.regret for each in outcome.improvements)])
        times = [each.compute for each in outcome.improvements]
        return numpy.take(regrets, numpy.searchsorted(times, self.compute, "right"))


def grouped(outcomes: Mapping[Case, Outcome], setting: Setting, data_set: str) -> dict[str, Searches]:
    """By method."""
    methods: defaultdict[str, defaultdict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for case, outcome in outcomes.items():
        if (case.setting, case.data_set) == (setting, data_set):
            methods[case.method][case.task].append(outcome)
    return {method: Searches(list(tasks.values()), setting.budget) for method, tasks in methods.items()}


def compute_to_match(searches: Searches, rival: Searches, rivals_compute: int) -> tuple[float, float, float]:
    """When the mean regret falls to the rival's, and a 95% interval. Infinite if not within the budget."""

    def crossing(chance: numpy.random.Generator | None = None) -> float:
        target = rival.mean_curve(chance)[rivals_compute * _MARKS_PER_TRAINING]
        return float(searches.compute[searches.mean_curve(chance) <= target].min(initial=numpy.inf))

    chance = numpy.random.default_rng(0)
    low, high = numpy.quantile(
        [crossing(chance) for _ in range(_RESAMPLES)], (0.025, 0.975), method="nearest"
    )
    return crossing(), low, high
