"""`auto`: a Gaussian process where one fits the search, and TPE elsewhere. It has no settings."""

from collections.abc import Callable, Iterator

import numpy
from scipy import special, stats

from watcher.search.samplers.acquisition import chance_of_improvement, expected_improvement, most_promising
from watcher.search.samplers.base import Lesson, Running, Sampler, Units, penalized, thinned
from watcher.search.samplers.gaussian import Array, Kernel, Model, Posterior, Shape, standardized
from watcher.search.samplers.protocol import Setup
from watcher.search.samplers.sobol import SobolSampler
from watcher.search.samplers.tpe import MultivariateTpeSampler, TpeSampler
from watcher.search.space import Choice, Space

# Beyond any of these, TPE chooses the points.
_MOST_PARAMETERS = 32
_MOST_CHOICES = 64  # the values of all lists together
_MOST_TOLD = 1000

_FIRST_RESULTS = 4  # until then, the points come from a Sobol sequence
_CENTRAL_POINTS = 8  # the first of those keep near the middle of each range, and later ones ever less so
_MOST_RESULTS = 240  # a Gaussian process costs the cube of this
_MOST_RUNNING = 64
_ALWAYS_FIT_BELOW = 48
_RESULTS_PER_FIT = 16
_LEADERS = 5
_PULL = 0.5
_PULL_FADES_FROM = 20  # results


class AutoSampler(Sampler):
    """Uses the Gaussian process while the search is small enough, and TPE otherwise. TPE learns all along."""

    def __init__(self, setup: Setup, space: Space) -> None:
        super().__init__(setup, space)
        choices = sum(each.size for each in space.parameters if isinstance(each, Choice))
        is_small = len(space.parameters) <= _MOST_PARAMETERS and choices <= _MOST_CHOICES
        fits = is_small and setup.objectives == 1 and not space.dependencies
        self._gaussian = _GaussianSampler(setup, space) if fits else None
        # As in Optuna: multivariate for one objective, and independent for several.
        self._tpe = (MultivariateTpeSampler if setup.objectives == 1 else TpeSampler)(setup, space)

    def tell(self, result: Lesson) -> None:
        self._tpe.tell(result)
        if self._gaussian:
            self._gaussian.tell(result)
            self._gaussian = self._gaussian if self._gaussian.told <= _MOST_TOLD else None

    def candidates(self, index: int, running: list[Running]) -> Iterator[Units]:
        return (self._gaussian or self._tpe).candidates(index, running)


class _GaussianSampler(Sampler):
    """Models each Trial's best loss so far, whether the Trial succeeded, was stopped or runs."""

    def __init__(self, setup: Setup, space: Space) -> None:
        super().__init__(setup, space)
        self.told = 0
        self._results: list[Lesson] = []
        self._opening = SobolSampler(setup, space)
        self._kernel = Kernel(space.parameters)
        self._ranges = [axis for axis, each in enumerate(space.parameters) if not isinstance(each, Choice)]
        self._baseline = {  # by axis
            axis: each.to_unit(setup.baseline[each.name]) or 0.0
            for axis, each in enumerate(space.parameters)
            if each.name in setup.baseline
        }
        # The kernel is fitted to the results as they were at a fixed count, so a restart changes no point.
        self._to_fit: list[Lesson] = []
        self._shape: Shape | None = None

    def tell(self, result: Lesson) -> None:
        self.told += 1
        self._results.append(result)
        if len(self._results) > _MOST_RESULTS:
            self._results = thinned(self._results, _MOST_RESULTS)
        if self.told >= _ALWAYS_FIT_BELOW and self.told % _RESULTS_PER_FIT == 0:
            self._to_fit, self._shape = self._results.copy(), None

    def candidates(self, index: int, running: list[Running]) -> Iterator[Units]:
        running = running[-_MOST_RUNNING:]
        known = self._results + [Lesson(units, (loss,), 0) for units, loss in running if loss is not None]
        if len(known) < _FIRST_RESULTS or len({(each.excess, each.loss) for each in known}) == 1:
            return self._first_points(index, running)
        points, scores = self._table(known)
        if self._shape is None or not self._to_fit:
            self._shape = self._kernel.fit(*self._table(self._to_fit or known))
        pending = numpy.array([units for units, loss in running if loss is None]).reshape(-1, points.shape[1])
        predict = self._model(self._shape, points, scores, pending)
        feasibility = fit_feasibility(self._kernel, known)

        # The score to beat is the best feasible one. A pending point counts with its predicted score, so the
        # next point gains nothing by lying beside it.
        tried = numpy.vstack([points, pending])
        expected = predict(tried)[0]
        expected[: len(scores)] = numpy.minimum(expected[: len(scores)], scores)
        is_feasible = feasibility(tried) > 0.5
        is_feasible[: len(self._results)] = [not each.excess for each in self._results]
        to_beat = expected[is_feasible].min(initial=scores.max())

        def promise(candidates: Array) -> Array:
            return expected_improvement(*predict(candidates), to_beat) * feasibility(candidates)

        leaders = points[numpy.lexsort((scores, numpy.array([each.excess for each in known])))[:_LEADERS]]
        rng = numpy.random.default_rng(self.seed("auto", index))
        return (each.tolist() for each in most_promising(promise, self.space.parameters, leaders, rng))

    def _first_points(self, index: int, running: list[Running]) -> Iterator[Units]:
        """People choose bounds that enclose the good values, so the edges can wait."""
        peak = 1 + 2 * min(1, _CENTRAL_POINTS / (index + 1))
        for units in map(numpy.array, self._opening.candidates(index, running)):
            units[self._ranges] = special.betaincinv(peak, peak, units[self._ranges])
            yield units.tolist()

    def _likely_best(self, points: Array, scores: Array) -> Array:
        """Where in each range the best point is expected: at the baseline if it leads, else in the middle.

        Each point that beats the baseline halves the belief in it. Their share would say too little,
        since stopped Trials beat nothing.
        """
        axes = list(self._baseline)
        own = numpy.isclose(points[:, axes], list(self._baseline.values())).all(axis=1)
        if not axes or not own.any():
            return numpy.full(len(self._ranges), 0.5)
        belief = 0.5 ** int((scores < scores[own].min()).sum())
        place: Array = numpy.array([self._baseline.get(axis, 0.5) for axis in self._ranges])
        return (place - 0.5) * belief + 0.5

    def _model(self, shape: Shape, points: Array, scores: Array, pending: Array) -> Model:
        pull = _PULL * min(1, _PULL_FADES_FROM / len(points))
        centre = self._likely_best(points, scores)

        def prior(places: Array) -> Array:
            """The score expected far from any result."""
            squares = (places[:, self._ranges] - centre) ** 2 - (centre - 0.5) ** 2
            off_centre: Array = 12 * squares.sum(axis=1) / places.shape[1]
            return pull * (off_centre - 1)

        posterior = Posterior(self._kernel, shape, points, scores - prior(points), pending)

        def predict(places: Array) -> tuple[Array, Array]:
            means, deviations = posterior.predict(places)
            return means + prior(places), deviations

        return predict

    def _table(self, results: list[Lesson]) -> tuple[Array, Array]:
        """The points and their scores, to fit the model to.

        A log scale spreads the best results and tames outliers. Constraints play no part here, since they
        have a model of their own.
        """
        losses = numpy.array(penalized([each._replace(violations=()) for each in results]))
        gaps = losses - losses.min()
        scores = numpy.log(gaps + (numpy.quantile(gaps[gaps > 0], 0.25) if gaps.any() else 1))
        if self.setup.stops_boldly:  # the losses are from different steps, so their order counts as much
            scores = standardized(scores) + standardized(numpy.log(stats.rankdata(losses) - 0.5))
        return numpy.array([each.units for each in results]), standardized(scores)


def fit_feasibility(kernel: Kernel, results: list[Lesson]) -> Callable[[Array], Array]:
    """Returns the chance as a function of points. Without constraints, it is 1 everywhere."""
    measured = [each for each in results if each.violations]
    if not measured:
        return lambda places: numpy.ones(len(places))
    points = numpy.array([each.units for each in measured])
    violations = numpy.array([each.violations for each in measured])
    # Each constraint has its own unit. This puts all on one scale and tames outliers, and 0 stays the bound.
    usual = numpy.median(abs(violations), axis=0)
    worst = numpy.arcsinh(violations / numpy.where(usual, usual, 1)).max(axis=1)
    # A metric that is 0 or 1 lies on its bound whenever it is met, and that must not look like a near miss.
    worst[worst == 0] = -1
    middle, spread = worst.mean(), worst.std() or 1
    scores = (worst - middle) / spread
    posterior = Posterior(kernel, kernel.fit(points, scores), points, scores, pending=points[:0])
    return lambda places: chance_of_improvement(*posterior.predict(places), -middle / spread)
