"""Maps a parameter's values to positions between 0 and 1, for the charts and for the importance."""

import math
from functools import lru_cache
from typing import NamedTuple

from watcher.api.experiment import ParameterSpec
from watcher.api.text import finite
from watcher.client.study import Study


class Axis(NamedTuple):
    """The range or the choices that one parameter took in the Trials."""

    name: str
    choices: dict[str, int] = {}  # each with its position; empty for numbers
    low: float = 0
    high: float = 0
    log: bool = False
    is_integer: bool = False

    @property
    def varies(self) -> bool:
        return len(self.choices) > 1 or self.low < self.high

    def place(self, text: str) -> float:
        """The value's position from 0 to 1. On a numeric axis, an inactive parameter ("") is at 0.5."""
        if self.choices:
            return self.choices[text] / (len(self.choices) - 1) if len(self.choices) > 1 else 0.5
        span = self._scaled(self.high) - self._scaled(self.low)
        return (self._scaled(float(text)) - self._scaled(self.low)) / span if span and text else 0.5

    def ticks(self, most: int) -> list[str]:
        if self.choices:
            return list(self.choices)[:: math.ceil(len(self.choices) / most)]
        middle = math.sqrt(self.low) * math.sqrt(self.high) if self.log else self.low / 2 + self.high / 2
        middle = float(round(middle)) if self.is_integer else middle
        return list(dict.fromkeys(map(repr, (self.low, middle, self.high))))

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.log else value / 2  # halved, so that no difference overflows


def axis_of(name: str, texts: set[str], spec: ParameterSpec | None) -> Axis:
    numbers = [number for number in map(finite, texts) if number is not None]
    if numbers and spec and spec.parameter_type in ("int", "double"):
        texts = texts - {""}
    if len(numbers) < len(texts - {""}):
        return _of_choices(name, sorted(texts))
    if "" in texts or (spec and spec.parameter_type in ("categorical", "discrete")):
        return _of_choices(name, sorted(texts, key=lambda text: float(text or "-inf")))
    is_log = spec is not None and str(spec.feasible_space.distribution).startswith("log")
    is_integer = all(number.is_integer() for number in numbers)
    return Axis(name, {}, min(numbers), max(numbers), is_log and min(numbers) > 0, is_integer)


def _of_choices(name: str, texts: list[str]) -> Axis:
    return Axis(name, {text: position for position, text in enumerate(texts)})


@lru_cache(maxsize=1)  # several charts ask for them
def axes_of(study: Study) -> list[Axis]:
    """An axis for each parameter. They come from the Trials, so an edited or invalid spec has charts too."""
    declared = {parameter.name: parameter for parameter in study.experiment.spec.parameters}
    points = [each.point for each in (*study.results, *study.infeasible, *study.without_result)]
    return [
        axis_of(name, {point.get(name, "") for point in points}, declared.get(name))
        for name in (study.parameter_names if points else ())
    ]
