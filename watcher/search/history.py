"""The one owner of an Experiment's state: a table with a view for each Trial, and indexes on it.

It changes through `upsert` and `remove` alone, at a cost that does not grow with the number of Trials. A
History that was kept up event by event leads to the same plan as one built from the objects that exist now.
What must outlive deleted Trials is a `StoredHistory`, which goes into the Experiment's status.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from watcher.api.conditions import Obstacle
from watcher.api.experiment import INTERNAL_VERSION, Experiment, Internal, OptimalTrial
from watcher.api.naming import Names
from watcher.api.trial import Trial
from watcher.api.view import EndOrder, Point, TrialView, best_grade, is_comparable, view_of
from watcher.diagnosis.findings import Period
from watcher.search.definition import Search
from watcher.search.edits import conflict_with, stored_space
from watcher.search.given_results import given_trials
from watcher.search.indexes.coverage import Coverage
from watcher.search.indexes.front import Front, Optimum
from watcher.search.indexes.outcomes import Outcomes
from watcher.search.indexes.results import Results
from watcher.search.registry import STOPPING_RULES
from watcher.search.samplers.protocol import Journal, JournalWriter


class StoredHistory(NamedTuple):
    """What the Experiment's status stores of its History."""

    internal: Internal
    best: OptimalTrial | None
    front: tuple[OptimalTrial, ...]

    @classmethod
    def of(cls, experiment: Experiment) -> "StoredHistory":
        status = experiment.status
        return cls(experiment.internal, status.current_optimal_trial, status.pareto_trials)

    def without(self, names: set[str]) -> "StoredHistory":
        """Forgets the best result and the front if one of these Trials is among them."""
        is_among = any(each.best_trial_name in names for each in (self.best, *self.front) if each)
        return self._replace(best=None, front=()) if is_among else self


class _Index(Protocol):
    def add(self, view: TrialView) -> None: ...

    def discard(self, view: TrialView) -> None: ...


class History:
    """One Experiment's Trials, and the indexes from which `plan` decides.

    Build a new one when the spec changes, or when it `is_outdated`. `search` is None if the spec is
    invalid, or nothing is left to do. `trials` are the Experiment's own, and those of the Experiments that
    it warm-starts from.
    """

    def __init__(
        self, experiment: Experiment, search: Search | None, trials: Iterable[Trial], saved: StoredHistory
    ) -> None:
        self.names = Names(experiment.name, experiment.origin)
        self.downtime: tuple[Period, ...] = ()  # which a running Trial's status may not show yet
        self._uid = experiment.uid
        trials = [*trials, *given_trials(experiment)]
        self._grade = best_grade(filter(self._is_own, trials))
        # True once the best data set has changed, and with it which results count.
        self.is_outdated = False
        self._grades: Counter[int | None] = Counter()
        self._warm_start_grade = best_grade(trial for trial in trials if not self._is_own(trial))
        saved = saved.without({trial.name for trial in trials if not is_comparable(trial, self._grade)})
        self.views: dict[str, TrialView] = {}
        self.outcomes = Outcomes(saved.internal)
        self.results = Results(self._stored_best(saved), self._stored_front(saved))
        # Counts other Experiments' results, by whether they are in this space.
        self.warm_start_results: Counter[bool] = Counter()
        self._stored = stored = saved.internal
        self._indexes: list[_Index] = [self.outcomes, self.results]
        # By key, the initial points that unfinished Trials are running.
        self._initial_points: Counter[str] = Counter()
        self._finished_initial_points = set(stored.initial_points)

        own = [TrialView(trial, None) for trial in trials if self._is_own(trial)]
        has_trials = bool(self.outcomes.finished or own)
        are_all_there = sum(view.outcome is not None for view in own) >= self.outcomes.finished
        points = (view.point for view in own) if are_all_there else None
        self.conflict: Obstacle | None = (
            conflict_with(stored, search, points) if search and has_trials else None
        )
        self.search = search = None if self.conflict else search
        self.coverage = _coverage(search, stored if has_trials else Internal(INTERNAL_VERSION))
        self.rule = STOPPING_RULES[search.stopping.name](search) if search and search.stopping else None
        self._indexes += filter(None, [self.rule])
        self._writer = search and JournalWriter(
            Journal(search.setup(self.coverage.stored if self.coverage else ""), experiment.namespace)
        )
        # Warm-start views first, then by index: the order in which a search with a parallel count of 1 saw
        # them.
        for view in sorted(map(self._view_of, trials), key=lambda view: (view.counts, view.place)):
            self._add(view)

    @property
    def journal(self) -> Journal:
        assert self._writer is not None
        return self._writer.journal

    @property
    def fingerprints(self) -> dict[str, str]:
        """The fingerprints of the spec under which the Trials were made."""
        return self.search.fingerprints if self.search else self._stored.fingerprints

    def to_stored(self) -> StoredHistory:
        search, stored, best = self.search, self._stored, self.results.best
        front = self.results.front.listed()
        outcomes, adopted = self.outcomes.packed()
        internal = Internal(
            INTERNAL_VERSION,
            fingerprints=self.fingerprints,
            outcomes=outcomes,
            adopted=adopted,
            covered=(self.coverage.stored if self.coverage else "") if search else stored.covered,
            space=search.packed_space if search else stored.space,
            dependencies=search.packed_dependencies if search else stored.dependencies,
            initial_points=tuple(sorted(self._finished_initial_points)),
            best_loss=best.loss if best else None,
            best_time=best.end_order[0] if best else "",
            pareto=tuple((each.losses, each.end_order[0]) for each in front),
            finished_seconds=self.outcomes.finished_seconds,
            lengths=self.outcomes.lengths,
        )
        return StoredHistory(internal, best.trial if best else None, tuple(each.trial for each in front))

    def views_at(self, indexes: range) -> list[TrialView]:
        """The views of the Trials with these indexes. An index that has no Trial is skipped."""
        return [view for index in indexes if (view := self.views.get(self.names.of(index)))]

    @property
    def pending_initial_points(self) -> list[tuple[str, Point]]:
        """The baseline and the entries of `initialPoints` that no Trial has run, each with its key."""
        given = self.search.initial_points.items() if self.search else ()
        return [
            (key, point)
            for key, point in given
            if key not in self._finished_initial_points and not self._initial_points[key]
        ]

    def upsert(self, trial: Trial) -> None:
        if old := self.views.get(trial.name):
            if old.stored.uid != trial.uid:
                self.remove(trial.name)
            else:
                self._discard(old)
        self._add(self._view_of(trial))
        self._regrade()

    def remove(self, name: str) -> None:
        if view := self.views.get(name):
            self._discard(view)
            if self._writer:
                self._writer.release(view)
            self._regrade()

    def _regrade(self) -> None:
        """Follows the best data set that a Trial has reached. It can fall: a failed Trial has no values."""
        grade = max((each for each, count in self._grades.items() if count and each is not None), default=0)
        if grade != self._grade:
            self._grade = grade
            own = (view for view in self.views.values() if view.counts)
            self.is_outdated |= any(view.is_comparable != is_comparable(view.stored, grade) for view in own)

    def _is_own(self, trial: Trial) -> bool:
        return trial.experiment is not None and trial.experiment.uid == self._uid

    def _view_of(self, trial: Trial) -> TrialView:
        if self._is_own(trial):
            return view_of(trial, self.names.index(trial.name), self._grade)
        foreign = TrialView(trial, None, counts=False)
        self._warm_start_grade = max(self._warm_start_grade, foreign.grade or 0)
        search = self.search if is_comparable(trial, self._warm_start_grade) else None
        return foreign._replace(result=search and foreign.result_for(search.objective))

    def _add(self, view: TrialView) -> None:
        if not view.counts:
            self._add_warm_start_view(view)
            return
        if view.outcome is None and self.outcomes.has_finished(view):
            return  # an outcome is never undone, whatever a stale copy says
        self.views[view.name] = view
        self._grades[view.grade] += 1
        for index in self._indexes:
            index.add(view)
        if self._writer:
            self._writer.add(view)
        if view.is_called_off:
            return
        if self.coverage:
            self.coverage.hold(view.name, view.point, finished=view.outcome is not None)
        if view.initial_point and view.outcome:
            self._finished_initial_points.add(view.initial_point)
        elif view.initial_point:
            self._initial_points[view.initial_point] += 1

    def _add_warm_start_view(self, view: TrialView) -> None:
        if view.result is None or self._writer is None:
            return
        self.views[view.name] = view
        self.warm_start_results[self._can_learn_from(view)] += 1
        if self._can_learn_from(view):
            self._writer.add(view)

    def _can_learn_from(self, view: TrialView) -> bool:
        return self.search is not None and self.search.sampled_space.contains(view.point)

    def _discard(self, view: TrialView) -> None:
        del self.views[view.name]
        if not view.counts:
            self.warm_start_results[self._can_learn_from(view)] -= 1
            return
        self._grades[view.grade] -= 1
        for index in self._indexes:
            index.discard(view)
        if self.coverage:
            self.coverage.hold(view.name, {})
        if view.initial_point and not view.outcome:
            self._initial_points[view.initial_point] -= 1

    def _stored_best(self, saved: StoredHistory) -> Optimum | None:
        stored, best, _ = saved
        if stored.best_loss is None or best is None:
            return None
        return Optimum((stored.best_loss,), self._end_order(best, stored.best_time), best)

    def _stored_front(self, saved: StoredHistory) -> Front:
        pairs = zip(saved.internal.pareto, saved.front, strict=False)
        return Front(Optimum(losses, self._end_order(trial, time), trial) for (losses, time), trial in pairs)

    def _end_order(self, stored: OptimalTrial, time: str) -> EndOrder:
        index = self.names.index(stored.best_trial_name)
        return time, -1 if index is None else index, stored.best_trial_name


def _coverage(search: Search | None, stored: Internal) -> Coverage | None:
    """The index of the points taken, or None if the search can never run out of points.

    That is so if a parameter is continuous, and for Hyperband and PBT, which repeat points.
    """
    if search is None or search.scheduler.trains_in_parts or not search.space.size:
        return None
    if stored.fingerprints.get("parameters") == search.fingerprints["parameters"]:
        return Coverage(search.space, stored.covered)
    narrower = stored_space(stored)
    return Coverage(search.space, stored.covered if narrower else "", narrower)
