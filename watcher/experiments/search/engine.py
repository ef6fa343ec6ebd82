"""One Experiment's search: its history, and no point twice."""

from itertools import chain

from watcher.api.experiment import Point
from watcher.experiments.coverage import Coverage
from watcher.experiments.parameters import read_space
from watcher.experiments.search.protocol import Record, Setup
from watcher.experiments.search.sampler import RandomSampler, Result, Sampler, SobolSampler, Units
from watcher.experiments.space import Space


class Engine:
    def __init__(self, setup: Setup) -> None:
        self._space = read_space(setup.parameters)
        self._coverage = Coverage(self._space, setup.covered)
        self._sampler = _sampler(setup, self._space)
        self._random = RandomSampler(setup, self._space)
        self._running: dict[str, Units] = {}

    def tell(self, record: Record) -> None:
        self._coverage.hold(record.name, record.point)
        self._running.pop(record.name, None)
        units = self._space.to_units(record.point)
        if units is None:
            return
        if not record.finished:
            self._running[record.name] = units
        elif record.loss is not None:
            self._sampler.tell(Result(units, record.loss, record.seconds))

    def ask(self, index: int, name: str) -> Point:
        point = self._choose(index)
        self.tell(Record(name, point))
        return point

    def _choose(self, index: int) -> Point:
        running = list(self._running.values())
        for units in chain(self._sampler.candidates(index, running), self._random.candidates(index, running)):
            point = self._space.from_units(units)
            if point not in self._coverage:
                return point
        return self._coverage.free_point(index, self._random.seed("free")) or point


def _sampler(setup: Setup, space: Space) -> Sampler:
    """The heavy libraries are imported only for the algorithm that needs them."""
    match setup.algorithm:
        case "tpe" | "multivariate-tpe":
            from watcher.experiments.search.tpe import TpeSampler

            return TpeSampler(setup, space)
        case "sobol":
            return SobolSampler(setup, space)
        case "cmaes":
            from watcher.experiments.search.cma import CmaSampler

            return CmaSampler(setup, space)
        case "bayesianoptimization":
            from watcher.experiments.search.bayes import BayesSampler

            return BayesSampler(setup, space)
        case _:
            return RandomSampler(setup, space)
