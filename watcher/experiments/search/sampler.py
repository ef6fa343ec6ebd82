"""What a sampler is, and the two that learn nothing. All work in the unit cube of `space`."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy

from watcher.experiments.search.protocol import Setup
from watcher.experiments.space import Space

Units = list[float]


class Result(NamedTuple):
    units: Units
    loss: float
    seconds: float


class Sampler:
    """Its state follows from the results that it was told, so a new process can take over."""

    def __init__(self, setup: Setup, space: Space) -> None:
        self.setup = setup
        self.settings = setup.settings
        self.space = space

    def tell(self, result: Result) -> None:
        """Learn from a finished Trial."""

    def candidates(self, index: int, running: list[Units]) -> Iterator[Units]:
        """A few points for the Trial with this index, best first."""
        raise NotImplementedError

    def seed(self, *purpose: object) -> int:
        """One seed for the whole search would replay its first points after every restart."""
        digest = hashlib.sha256(repr((self.setup.seed, *purpose)).encode()).digest()
        return int.from_bytes(digest[:4])


class RandomSampler(Sampler):
    _DRAWS = 20

    def candidates(self, index: int, running: list[Units]) -> Iterator[Units]:
        generator = numpy.random.RandomState(
            self.seed("random", index)
        )  # NumPy never changes this one's stream
        for _ in range(self._DRAWS):
            yield generator.random_sample(len(self.space.parameters)).tolist()


class SobolSampler(Sampler):
    """The engine of Optuna's QMCSampler, used directly since that one cannot go to a given index."""

    def __init__(self, setup: Setup, space: Space) -> None:
        from scipy.stats import qmc

        super().__init__(setup, space)
        self._engine = qmc.Sobol(len(space.parameters), seed=self.seed("sobol"))

    def candidates(self, index: int, running: list[Units]) -> Iterator[Units]:
        if index < self._engine.num_generated:
            self._engine.reset()
        if skipped := index - self._engine.num_generated:
            self._engine.fast_forward(skipped)
        yield list(self._engine.random(1)[0])


def thinned(results: list[Result], most: int) -> list[Result]:
    """Half of `most` results: the best and the newest. It keeps the cost of an ask flat."""
    newest = most * 3 // 8
    best = sorted(results[:-newest], key=lambda result: result.loss)[: most // 8]
    return best + results[-newest:]
