"""What a sampler is. All work in the unit cube of `space`."""

import hashlib
import math
from collections.abc import Iterator
from typing import NamedTuple

from watcher.experiments.samplers.protocol import Setup
from watcher.experiments.spec.space import Space

Units = list[float]


class Lesson(NamedTuple):
    """A finished Trial, as a sampler learns from it."""

    units: Units
    losses: tuple[float, ...]  # empty if the Trial failed, which is worse than any result
    seconds: float

    @property
    def loss(self) -> float:
        return self.losses[0] if self.losses else math.inf


class Sampler:
    """Its state follows from the results that it was told, so a new process can take over."""

    def __init__(self, setup: Setup, space: Space) -> None:
        self.setup = setup
        self.settings = setup.settings
        self.space = space

    def tell(self, result: Lesson) -> None:
        """Learn from a finished Trial."""

    def candidates(self, index: int, running: list[Units]) -> Iterator[Units]:
        """A few points for the Trial with this index, best first."""
        raise NotImplementedError

    def seed(self, *purpose: object) -> int:
        """One seed for the whole search would replay its first points after every restart."""
        digest = hashlib.sha256(repr((self.setup.seed, *purpose)).encode()).digest()
        return int.from_bytes(digest[:4])


def thinned(results: list[Lesson], most: int) -> list[Lesson]:
    """Half of `most` results: the best and the newest. It keeps the cost of an ask flat."""
    newest = most * 3 // 8
    best = sorted(results[:-newest], key=lambda result: result.loss)[: most // 8]
    return best + results[-newest:]
