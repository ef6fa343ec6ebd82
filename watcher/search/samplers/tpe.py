"""`tpe` and `multivariate-tpe`, on Optuna."""

import inspect
import math
import random
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from watcher.api.view import Point
from watcher.search.samplers.base import Lesson, Running, Sampler, Units, thinned
from watcher.search.samplers.protocol import Setup
from watcher.search.space import Choice, Space

_MOST_RESULTS = 800
_MOST_RUNNING = 100
_MOST_GOOD = 25
_GOOD_SHARE = 0.1  # as in Optuna
_DRAWS = 3
_SHORT_LIST = 100
_LARGEST_BASE = 32
_FAILURE = 1e200  # as a violation, more than any result has
_VIOLATIONS = "constraints"  # the system attribute in which Optuna 4 and 5 both look for them
_UNIT = FloatDistribution(0, 1)

optuna.logging.set_verbosity(optuna.logging.ERROR)


class _Digit(NamedTuple):
    name: str
    base: int
    worth: int


def _digits_of(choice: Choice) -> list[_Digit]:
    """Optuna's cost grows with a list's length. So it chooses a position in a long list digit by digit."""
    if choice.size <= _SHORT_LIST:
        return [_Digit(choice.name, choice.size, 1)]
    count = math.ceil(math.log(choice.size, _LARGEST_BASE))
    base = next(each for each in range(2, choice.size) if each**count >= choice.size)
    return [_Digit(f"{choice.name}\n{place}", base, base**place) for place in range(count)]


class TpeSampler(Sampler):
    """Mirrors the results and the running Trials in an in-memory Optuna study, and asks that for points."""

    is_multivariate = False

    def __init__(self, setup: Setup, space: Space) -> None:
        super().__init__(setup, space)
        self._digits = {each.name: _digits_of(each) for each in space.parameters if isinstance(each, Choice)}
        self._distributions: dict[str, BaseDistribution] = {each.name: _UNIT for each in space.parameters}
        for digit in chain.from_iterable(self._digits.values()):
            self._distributions[digit.name] = CategoricalDistribution(range(digit.base))
        self._results: list[Lesson] = []
        self._count = 0  # of the results so far, those that were thinned out too
        self._study = self._new_study()
        self._told = 0  # how many of the results the study has
        self._running: dict[tuple[float, ...], int] = {}  # numbers of the study's running trials

    def tell(self, result: Lesson) -> None:
        self._count += 1
        self._results.append(result)
        if len(self._results) > _MOST_RESULTS:
            self._results = thinned(self._results, _MOST_RESULTS)
            self._study, self._told, self._running = self._new_study(), 0, {}

    def candidates(self, index: int, running: list[Running]) -> Iterator[Units]:
        self._update_study([each.units for each in running[-_MOST_RUNNING:]])
        self._study.sampler = self._optuna_sampler(index)
        rng = random.Random(self.seed("inactive", index))
        for _ in range(_DRAWS):
            drawn = self._draw()
            # An inactive parameter needs a value too, in case an initial point sets its parent.
            yield [drawn.get(parameter.name, rng.random()) for parameter in self.space.parameters]

    def _draw(self) -> dict[str, float]:
        """The units of the active parameters of a new point."""
        trial, units = self._study.ask(), {}
        values: Point = {}
        for parameter in self.space.parents_first:
            name = parameter.name
            if not self.space.is_active(name, values):
                continue
            if isinstance(parameter, Choice):
                digits = self._digits[name]
                position = sum(
                    trial.suggest_categorical(each.name, range(each.base)) * each.worth for each in digits
                )
                units[name] = parameter.middle(position % parameter.size)
            else:
                units[name] = trial.suggest_float(name, 0, 1)
            values[name] = parameter.from_unit(units[name])
        # Discard Optuna's trial. If the point is used, it comes back as a running one, rounded to its steps.
        self._study.tell(trial, state=TrialState.FAIL)
        return units

    def _new_study(self) -> optuna.Study:
        return optuna.create_study(directions=["minimize"] * self.setup.objectives)

    def _update_study(self, running: list[Units]) -> None:
        for result in self._results[self._told :]:
            losses = result.losses or (math.inf,) * self.setup.objectives
            violations = result.violations or (_FAILURE,) * self.setup.constraints
            attributes = {_VIOLATIONS: violations}
            self._add(result.units, state=TrialState.COMPLETE, values=losses, system_attrs=attributes)
        self._told = len(self._results)
        current = dict.fromkeys(map(tuple, running))
        for ended in self._running.keys() - current.keys():
            self._study.tell(self._running.pop(ended), state=TrialState.FAIL)
        for units in current:
            if units not in self._running:
                self._running[units] = len(self._study.get_trials(deepcopy=False))
                self._add(list(units), state=TrialState.RUNNING)

    def _add(self, units: Units, **outcome: Any) -> None:
        active = self.space.from_units(units) if self.space.dependencies else self._distributions
        values: dict[str, float] = {}
        for parameter, unit in zip(self.space.parameters, units, strict=True):
            if parameter.name not in active:
                continue
            if isinstance(parameter, Choice):
                for name, base, worth in self._digits[parameter.name]:
                    values[name] = parameter.bucket(unit) // worth % base
            else:
                values[parameter.name] = unit
        distributions = {name: self._distributions[name] for name in values}
        self._study.add_trial(
            optuna.trial.create_trial(params=values, distributions=distributions, **outcome)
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
            return min(math.ceil(share), _MOST_GOOD if self.setup.objectives == 1 else count, successes)

        options["gamma"] = good_count
        if self.setup.constraints:  # Optuna 4 heeds the violations only if it has this function
            options["constraints_func"] = lambda trial: trial.system_attrs[_VIOLATIONS]
        # Optuna 6 drops gamma and prior_weight. Specs that set them must still run.
        known = inspect.signature(optuna.samplers.TPESampler).parameters
        # Multivariate TPE stays near its first good points, and so would waste the Trials that stopping buys.
        is_multivariate = self.is_multivariate and not self.setup.stops_boldly
        return optuna.samplers.TPESampler(
            seed=self.seed("tpe", index),
            multivariate=is_multivariate,
            group=is_multivariate and bool(self.space.dependencies),
            constant_liar=True,
            n_startup_trials=max(0, settings.get("n_startup_trials", 10) - thinned_out),
            **{name: value for name, value in options.items() if name in known},
        )


class MultivariateTpeSampler(TpeSampler):
    is_multivariate = True
