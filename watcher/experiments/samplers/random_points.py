"""`random`. Its points also fill in where another sampler has none."""

from collections.abc import Iterator

import numpy

from watcher.experiments.samplers.base import Running, Sampler, Units


class RandomSampler(Sampler):
    _DRAWS = 20

    def candidates(self, index: int, running: list[Running]) -> Iterator[Units]:
        # NumPy never changes the stream of this generator.
        generator = numpy.random.RandomState(self.seed("random", index))
        for _ in range(self._DRAWS):
            yield generator.random_sample(len(self.space.parameters)).tolist()
