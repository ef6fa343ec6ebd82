"""Which points of a space are taken, and an order in which to visit the rest."""

import math
from collections import Counter
from collections.abc import Hashable

from watcher.api import limits
from watcher.api.experiment import Point
from watcher.api.packing import pack, unpack
from watcher.experiments.space import Space


class Coverage:
    def __init__(self, space: Space, stored: str = "") -> None:
        self._space = space
        self._holders: Counter[Hashable] = Counter()
        self._held: dict[str, Hashable] = {}  # by Trial name
        self._finished = bytearray()  # one bit for each ordinal
        if space.size and space.size <= limits.GRID_POINTS:
            length = (space.size + 7) // 8
            self._finished = bytearray(unpack(stored)[:length].ljust(length, b"\0"))
        for position, byte in enumerate(self._finished):
            if byte:
                self._holders.update(position * 8 + bit for bit in range(8) if byte >> bit & 1)

    def __contains__(self, point: Point) -> bool:
        return self._space.identity(point) in self._holders

    @property
    def remaining(self) -> int | None:
        return None if self._space.size is None else max(0, self._space.size - len(self._holders))

    @property
    def stored(self) -> str:
        """The points of finished Trials, which stay taken when those are deleted."""
        return pack(self._finished)

    def hold(self, name: str, point: Point, finished: bool = False) -> None:
        if (previous := self._held.pop(name, None)) is not None:
            self._holders[previous] -= 1
            if not self._holders[previous]:
                del self._holders[previous]
        if (identity := self._space.identity(point)) is None:
            return
        self._held[name] = identity
        self._holders[identity] += 1
        if finished and self._finished and isinstance(identity, int):
            self._finished[identity // 8] |= 1 << identity % 8

    def free_point(self, index: int, seed: int) -> Point | None:
        """The first free point from place `index` of the grid's order, if the space is finite and has one.

        The order strides by the golden ratio, so a grid that is cut short is still spread over the space.
        """
        size = self._space.size
        if not size or not self.remaining:
            return None
        stride = size * 618_034 // 1_000_000
        while math.gcd(stride, size) != 1:
            stride += 1
        ordinal = (index * stride + seed) % size
        while ordinal in self._holders:
            ordinal = (ordinal + stride) % size
        return self._space.at(ordinal)
