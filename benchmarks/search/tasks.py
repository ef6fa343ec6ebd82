"""What a task is, and two families: LCBench through YAHPO's surrogate, and TaskSet's recorded curves."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy
from numpy.typing import NDArray
from scipy.optimize import differential_evolution

Array = NDArray[numpy.float64]
Values = Mapping[str, float]

_RANKED_POINTS = 100
FILES = _MODEL, _ENCODING, _CURVES = (
    "yahpo-lcbench/model.onnx",
    "yahpo-lcbench/encoding.json",
    "taskset-nlp/taskset-nlp.npz",
)


class Dimension(NamedTuple):
    name: str
    low: float
    high: float
    log: bool = False
    integer: bool = False

    def at(self, unit: float) -> float:
        if self.log:
            value = math.exp(math.log(self.low) + unit * math.log(self.high / self.low))
        else:
            value = self.low + unit * (self.high - self.low)
        return round(value) if self.integer else value

    def unit_of(self, value: float) -> float:
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class Training(NamedTuple):
    """One entry for each step."""

    losses: Array  # lower is better; may not be finite
    times: Array  # since the first step began, in mean full trainings of the task
    test_scores: Array | None = None

    @property
    def best(self) -> float:
        return float(min(filter(math.isfinite, self.losses), default=math.inf))


class Task:
    dimensions: tuple[Dimension, ...]
    steps: int
    best: float  # the best known loss
    typical: float  # an ordinary random point's

    def trainer(self) -> Callable[[Values], Training]:
        """For one search."""
        raise NotImplementedError

    def regret(self, loss: float) -> float:
        """0 for the best known loss, and 1 for the typical one or worse."""
        return min((loss - self.best) / (self.typical - self.best), 1.0)

    def ranked_point(self, beaten_by: float, seed: int) -> Values:
        """Of many random points, the one that this share of them beats."""
        sample = numpy.random.default_rng(seed).random((_RANKED_POINTS, len(self.dimensions)))
        points = sorted(map(self.values_at, sample.tolist()), key=lambda each: self.trainer()(each).best)
        return points[int(beaten_by * _RANKED_POINTS)]

    def values_at(self, units: Sequence[float]) -> Values:
        return {each.name: each.at(unit) for each, unit in zip(self.dimensions, units, strict=True)}


class LcBench(Task):
    """The loss is the validation error in percent, and the test score the balanced accuracy."""

    steps = 52
    dimensions = (
        Dimension("batch_size", 16, 512, log=True, integer=True),
        Dimension("learning_rate", 1e-4, 0.1, log=True),
        Dimension("momentum", 0.1, 0.99),
        Dimension("weight_decay", 1e-5, 0.1),
        Dimension("num_layers", 1, 5, integer=True),
        Dimension("max_units", 64, 1024, log=True, integer=True),
        Dimension("max_dropout", 0, 1),
    )
    _SECONDS, _ACCURACY, _TEST_ACCURACY = 0, 1, 5  # columns of the model's output

    def __init__(self, folder: Path, name: str) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._model = onnxruntime.InferenceSession(folder / _MODEL, options)
        encoding = json.loads((folder / _ENCODING).read_bytes())
        self._number = encoding["OpenML_task_id"][name]
        sample = numpy.random.default_rng(0).random((500, len(self.dimensions)))
        outputs = self._predict([self.values_at(units) for units in sample], range(1, self.steps + 1))
        self._mean_seconds = float(outputs[:, -1, self._SECONDS].mean())
        self.typical = 100 - float(numpy.median(outputs[:, :, self._ACCURACY].max(axis=1)))
        self.best = self._least_error()

    def trainer(self) -> Callable[[Values], Training]:
        return self._train

    def _train(self, values: Values) -> Training:
        output = self._predict([values], range(1, self.steps + 1))[0]
        # The surrogate's times do not always rise, so each epoch takes an equal share of the last one's.
        times = numpy.arange(1, self.steps + 1) / self.steps * output[-1, self._SECONDS] / self._mean_seconds
        return Training(100 - output[:, self._ACCURACY], times, output[:, self._TEST_ACCURACY])

    def _predict(self, points: Sequence[Values], epochs: Sequence[int]) -> Array:
        rows = [[epoch, *(each[d.name] for d in self.dimensions)] for each in points for epoch in epochs]
        inputs = {
            "x_cat": numpy.full((len(rows), 1), self._number, dtype=numpy.int32),
            "x_cont": numpy.array(rows, dtype=numpy.float32),
        }
        output = self._model.run(None, inputs)[0]
        return numpy.array(output, dtype=float).reshape(len(points), len(epochs), -1)

    def _least_error(self) -> float:
        def errors(population: Array) -> Array:
            outputs = self._predict([self.values_at(units) for units in population.T], (13, 26, 39, 52))
            return numpy.array(100 - outputs[:, :, self._ACCURACY].max(axis=1))

        bounds = [(0, 1)] * len(self.dimensions)
        found = differential_evolution(
            errors, bounds, maxiter=60, tol=0, rng=0, polish=False, vectorized=True, updating="deferred"
        )
        return float(self._train(self.values_at(found.x)).losses.min())


class Recorded(Task):
    """A table of real runs. A point is answered by the nearest one that the search has not used."""

    def __init__(self, points: Array, trainings: list[Training]) -> None:
        self._units = numpy.array([self._units_of(each) for each in points])
        self._trainings = trainings
        self.steps = max(len(each.losses) for each in trainings)
        self.bests = [each.best for each in trainings]
        self.best = min(self.bests)

    def trainer(self) -> Callable[[Values], Training]:
        used = numpy.zeros(len(self._units), dtype=bool)

        def train(values: Values) -> Training:
            wanted = self._units_of([values[each.name] for each in self.dimensions])
            nearest = numpy.where(used, math.inf, ((self._units - wanted) ** 2).sum(axis=1)).argmin()
            used[nearest] = True
            if used.all():
                used.fill(False)
            return self._trainings[nearest]

        return train

    def _units_of(self, point: Iterable[float]) -> list[float]:
        return [each.unit_of(value) for each, value in zip(self.dimensions, point, strict=True)]


class TaskSet(Recorded):
    """All its runs take equally long."""

    dimensions = (
        Dimension("learning_rate", 1e-8, 10, log=True),
        Dimension("one_minus_beta1", 1e-4, 1, log=True),
        Dimension("one_minus_beta2", 1e-6, 1, log=True),
        Dimension("epsilon", 1e-10, 1e3, log=True),
        Dimension("l1", 1e-8, 10, log=True),
        Dimension("l2", 1e-8, 10, log=True),
        Dimension("linear_decay", 1e-7, 1e-4, log=True),
        Dimension("exponential_decay", 1e-6, 1e-3, log=True),
    )
    _CHANCE = math.log(2)  # the loss of guessing between two classes

    def __init__(self, folder: Path, name: str) -> None:
        with numpy.load(folder / _CURVES) as data:
            points, curves = data["points"].astype(float), data["valid_loss"][int(name)].astype(float)
        points[:, 1:3] = 1 - points[:, 1:3]
        times = numpy.arange(1, curves.shape[1] + 1) / curves.shape[1]
        super().__init__(points, [Training(each, times) for each in curves])
        self.typical = min(float(numpy.median(self.bests)), self._CHANCE)
