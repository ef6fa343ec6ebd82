"""The history of one metric, in a bounded number of points.

While all steps fit, all are kept. Beyond that, a step is kept if its number has few significant bits: early
steps stay exact, later ones thin out evenly on a log scale, and Trials keep the same steps as each other.
"""

from collections.abc import Iterable

from watcher.api.results import Point


class Curve:
    def __init__(self, capacity: int, points: Iterable[Point] = ()) -> None:
        self._capacity = capacity
        self._points = list(points)
        self._bits = self._bits_that_fit()

    @property
    def points(self) -> tuple[Point, ...]:
        return tuple(self._points)

    @property
    def last(self) -> Point | None:
        return self._points[-1] if self._points else None

    def add(self, value: float) -> None:
        last = self.last
        if last is None:
            self._points.append(Point(1, value, value, value, value))
            return
        step = last.step + 1
        low, high = min(last.min, value), max(last.max, value)
        mean = last.mean + (value / step - last.mean / step)  # a sum could overflow
        if not _is_kept(last.step, self._bits):
            self._points.pop()
        self._points.append(Point(step, value, low, high, min(max(mean, low), high)))
        if len(self._points) > self._capacity:
            self._bits = self._bits_that_fit()
            *earlier, newest = self._points
            self._points = [*(point for point in earlier if _is_kept(point.step, self._bits)), newest]

    def go_back_to(self, point: Point | None) -> None:
        """Forget every step after `point`; all of them if it is None."""
        self._points = [*(kept for kept in self._points if kept.step < point.step), point] if point else []
        self._bits = self._bits_that_fit()

    def _bits_that_fit(self) -> int:
        earlier_steps = self._points[-1].step - 1 if self._points else 0
        bits = self._capacity.bit_length()
        while bits > 1 and _count_kept(earlier_steps, bits) >= self._capacity:
            bits -= 1
        return bits


def _is_kept(step: int, bits: int) -> bool:
    dropped_bits = max(step.bit_length() - bits, 0)
    return step % (1 << dropped_bits) == 0


def _count_kept(steps: int, bits: int) -> int:
    dropped_bits = max(steps.bit_length() - bits, 0)
    return (dropped_bits << (bits - 1)) + (steps >> dropped_bits)
