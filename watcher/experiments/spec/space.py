"""The search space. Samplers see each parameter as the interval from 0 to 1, uniformly weighted.

Types, steps and distributions are all in the mapping between that interval and a value's text, so every
algorithm honours all of them.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from statistics import NormalDist

Point = dict[str, str]  # the values of the parameters that it sets, as a job gets them

# As in Katib, a normal distribution has its mean in the middle and three sigmas to each bound.
_BELL = NormalDist(0.5, 1 / 6)
_TAIL = _BELL.cdf(0)


@dataclass(frozen=True)
class Choice:
    """An unordered pick from a list."""

    name: str
    values: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def examples(self) -> tuple[str, ...]:
        return self.values

    @property
    def meaning(self) -> tuple[object, ...]:
        return self.name, self.values

    def at(self, position: int) -> str:
        return self.values[position]

    def position(self, text: str) -> int | None:
        """A search of the list; an index would take twice the memory of the values."""
        return self.values.index(text) if text in self.values else None

    def contains(self, text: str) -> bool:
        return text in self.values

    def bucket(self, unit: float) -> int:
        return min(int(unit * self.size), self.size - 1)

    def middle(self, position: int) -> float:
        return (position + 0.5) / self.size

    def from_unit(self, unit: float) -> str:
        return self.at(self.bucket(unit))

    def to_unit(self, text: str) -> float | None:
        position = self.position(text)
        return None if position is None else self.middle(position)


@dataclass(frozen=True)
class Range:
    """Numbers between inclusive bounds. Steps count from `low`, in exact arithmetic."""

    name: str
    low: Fraction
    high: Fraction
    step: Fraction | None
    integer: bool = False
    log: bool = False
    normal: bool = False

    @cached_property
    def size(self) -> int | None:
        return None if self.step is None else (self.high - self.low) // self.step + 1

    @property
    def examples(self) -> tuple[str, ...]:
        """Values that stand for all: if these are whole numbers, every value is."""
        if self.size is None:
            return self.from_unit(1 / math.pi), repr(math.nextafter(float(self.low), math.inf))
        return self.at(0), self.at(min(1, self.size - 1)), self.at(self.size - 1)

    @property
    def meaning(self) -> tuple[object, ...]:
        return self.name, str(self.low), str(self.high), str(self.step), self.integer, self.log, self.normal

    @cached_property
    def _edges(self) -> tuple[float, float]:
        """On the sampling scale. Half a step of room gives the bounds their full share."""
        low, high = self.low, self.high
        if self.step is not None:
            high -= (high - low) % self.step - self.step / 2
            low = max(low - self.step / 2, low / 2) if self.log else low - self.step / 2
        return (math.log(low), math.log(high)) if self.log else (float(low), float(high))

    def at(self, position: int) -> str:
        value = self.low + position * (self.step or 0)
        return str(int(value)) if self.integer else repr(float(value))

    def position(self, text: str) -> int | None:
        """The nearest step, which forgives the float noise in Katib's values."""
        value = finite(text)
        if value is None or self.step is None or self.size is None:
            return None
        exact = int(text) if text.removeprefix("-").isdecimal() and len(text) < 400 else Fraction(value)
        position = round((exact - self.low) / self.step)
        return position if 0 <= position < self.size else None

    def contains(self, text: str) -> bool:
        """Whether the value is within the bounds, on a step or not."""
        value = finite(text)
        return value is not None and float(self.low) <= value <= float(self.high)

    def from_unit(self, unit: float) -> str:
        if self.normal:
            unit = _BELL.inv_cdf(_TAIL + unit * (1 - 2 * _TAIL))
        start, end = self._edges
        value = start + unit * (end - start)
        if self.log:
            value = math.exp(value)
        if self.step is None or self.size is None:
            return repr(min(max(value, float(self.low)), float(self.high)))
        position = round((Fraction(value) - self.low) / self.step)
        return self.at(min(max(position, 0), self.size - 1))

    def to_unit(self, text: str) -> float | None:
        value = finite(text)
        if value is None or (self.log and value <= 0):
            return None
        start, end = self._edges
        if start == end:
            return 0.5
        unit = ((math.log(value) if self.log else value) - start) / (end - start)
        if self.normal:
            unit = (_BELL.cdf(unit) - _TAIL) / (1 - 2 * _TAIL)
        return min(max(unit, 0.0), 1.0)


Parameter = Choice | Range


@dataclass(frozen=True)
class Space:
    parameters: tuple[Parameter, ...]

    @cached_property
    def size(self) -> int | None:
        """The number of points, or None if a parameter is continuous."""
        sizes = [parameter.size or 0 for parameter in self.parameters]
        return math.prod(sizes) or None

    @property
    def example(self) -> Point:
        return self.from_units([0.5] * len(self.parameters))

    def from_units(self, units: Sequence[float]) -> Point:
        pairs = zip(self.parameters, units, strict=True)
        return {parameter.name: parameter.from_unit(float(unit)) for parameter, unit in pairs}

    def contains(self, point: Point) -> bool:
        return all(
            parameter.name in point and parameter.contains(text) for parameter, text in self._paired(point)
        )

    def to_units(self, point: Point) -> list[float] | None:
        """None for a point that is not of this space."""
        units = [parameter.to_unit(text) for parameter, text in self._paired(point)]
        known = [unit for unit in units if unit is not None]
        return known if len(known) == len(units) else None

    def at(self, ordinal: int) -> Point:
        """The point of a finite space with this number."""
        values = []
        for parameter in reversed(self.parameters):
            ordinal, position = divmod(ordinal, parameter.size or 1)
            values.append((parameter.name, parameter.at(position)))
        return dict(reversed(values))

    def ordinal(self, point: Point) -> int | None:
        ordinal = 0
        for parameter, text in self._paired(point):
            position = parameter.position(text)
            if position is None or parameter.size is None:
                return None
            ordinal = ordinal * parameter.size + position
        return ordinal

    def identity(self, point: Point) -> Hashable | None:
        """Equal for equal points: the ordinal, where there is one."""
        return self.ordinal(point) if self.size else tuple(text for _, text in self._paired(point))

    def _paired(self, point: Point) -> list[tuple[Parameter, str]]:
        return [(parameter, point.get(parameter.name, "")) for parameter in self.parameters]


def finite(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None
