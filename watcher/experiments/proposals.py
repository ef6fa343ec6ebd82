"""Which Trials can be made next, and the points that are ready for them."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice

from watcher.api import limits
from watcher.api.experiment import Experiment, Point
from watcher.api.times import seconds_of
from watcher.api.trial import Trial
from watcher.experiments.coverage import Coverage
from watcher.experiments.design import Design
from watcher.experiments.hyperband import Rung, Schedule
from watcher.experiments.ledger import Ledger
from watcher.experiments.score import score_of
from watcher.experiments.search.pool import Journal
from watcher.experiments.search.protocol import Record, Setup


class Proposals:
    """Tell it each change after the ledger has had it."""

    def __init__(
        self, experiment: Experiment, design: Design, ledger: Ledger, trials: Sequence[Trial]
    ) -> None:
        self.fingerprints = design.fingerprints
        self.names = ledger.names
        self.ready: dict[int, Point] = {}  # by index, for Trials that do not exist yet
        self.coverage = Coverage(design.space, experiment.internal.covered)
        self.journal = Journal(_setup(experiment, design), experiment.namespace)
        self._space = design.space
        self._is_grid = design.algorithm.name == "grid"
        self._schedule = design.schedule
        self._ledger = ledger
        self._records: dict[str, Record] = {}
        # The order in which a search with a parallel count of 1 met them.
        for trial in sorted(trials, key=ledger.place_of):
            self.update(None, trial)

    @property
    def exhausted(self) -> bool:
        """Whether every point has been given to a Trial."""
        if self._schedule:
            return self._ledger.next_vacant(0) >= self._schedule.length
        return self.coverage.remaining == 0 and not self.ready

    def update(self, old: Trial | None, new: Trial | None) -> None:
        if new is not None:
            if (index := self.names.index(new.name)) is not None:
                self.ready.pop(index, None)
            self._record(_record_of(new))
        elif old is not None and not self._ledger.has_finished(old.name):
            self._offer_again(old)

    def startable(self, count: int, budget: int) -> list[int]:
        """Up to `count` indexes for new Trials. `budget` is the most that the Experiment may have."""
        if self._schedule:
            end = min(self._schedule.length, budget - self._ledger.adopted)
            return list(islice(self._unblocked(self._schedule, end), count))
        indexes = list(islice(self._vacant(0, limits.EXPERIMENT_TRIALS), count))
        if self.coverage.remaining is None:
            return indexes
        new = [index for index in indexes if index not in self.ready][: self.coverage.remaining]
        return sorted([*new, *self.ready])[:count]

    def fill(self, indexes: list[int]) -> list[tuple[int, str]]:
        """Make the points that need no sampler. Returns the indexes and names that need one."""
        promotions: dict[Rung, list[Point]] = {}
        wanted = []
        for index in indexes:
            if index in self.ready:
                continue
            point = None
            if self._is_grid:
                point = self.coverage.free_point(index, self.journal.setup.seed)
            elif self._schedule and (rung := self._schedule.rung_of(index)).below:
                if rung not in promotions:
                    promotions[rung] = self._promotable(self._schedule, rung)
                # Where too few Trials have a result, a new point takes the place.
                point = promotions[rung].pop(0) if promotions[rung] else None
            if point is None:
                wanted.append((index, self.names.of(index)))
            else:
                self.offer(index, point)
        return wanted

    def offer(self, index: int, point: Point) -> None:
        """Keep a point for the Trial with this index, unless that has appeared in the meantime."""
        if self._ledger.next_vacant(index) != index or index in self.ready:
            return
        self.ready[index] = self._schedule.with_budget(point, index) if self._schedule else point
        self._record(Record(self.names.of(index), self.ready[index]))

    def _offer_again(self, deleted: Trial) -> None:
        index = self.names.index(deleted.name)
        point = deleted.spec.parameter_assignments
        if index is None and not self._schedule:
            self.coverage.hold(deleted.name, ())
            vacant = self._vacant(0, limits.EXPERIMENT_TRIALS)
            index = next((index for index in vacant if index not in self.ready), None)
        in_schedule = self._schedule is None or (index or 0) < self._schedule.length
        if index is not None and in_schedule and self._space.to_units(point) is not None:
            self.offer(index, point)

    def _record(self, record: Record) -> None:
        known = self._records.get(record.name)
        if known is not None and (known.finished or known == record):
            return
        self._records[record.name] = record
        self.journal.records.append(record)
        if self._space.size:
            self.coverage.hold(record.name, record.point, record.finished)

    def _vacant(self, start: int, end: int) -> Iterator[int]:
        while (start := self._ledger.next_vacant(start)) < end:
            yield start
            start += 1

    def _unblocked(self, schedule: Schedule, end: int) -> Iterator[int]:
        for rung in schedule.rungs:
            if not rung.below or self._ledger.all_finished(rung.below):
                yield from self._vacant(rung.indexes.start, min(rung.indexes.stop, end))

    def _promotable(self, schedule: Schedule, rung: Rung) -> list[Point]:
        scored = [record for record in self._records_of(rung.below) if record.loss is not None]
        scored.sort(key=lambda record: record.loss or 0)
        promoted = self._records_of(rung.indexes)
        return schedule.promotable((record.point for record in scored), (record.point for record in promoted))

    def _records_of(self, indexes: range) -> list[Record]:
        found = (self._records.get(self.names.of(index)) for index in indexes)
        return [record for record in found if record is not None]


def _setup(experiment: Experiment, design: Design) -> Setup:
    name, settings = design.algorithm
    own_seed = int.from_bytes(hashlib.sha256(experiment.origin.encode()).digest()[:4])
    resource = design.schedule.resource if design.schedule else None
    return Setup(
        algorithm=name,
        settings=settings,
        parameters=tuple(spec for spec in experiment.spec.parameters if spec.name != resource),
        seed=settings.get("random_state", own_seed),
        parallel=experiment.spec.parallel_trial_count,
        covered="" if resource else experiment.internal.covered,
    )


def _record_of(trial: Trial) -> Record:
    point = trial.spec.parameter_assignments
    if trial.outcome is None:
        return Record(trial.name, point)
    score, status = score_of(trial), trial.status
    seconds = seconds_of(status.completion_time, 0) - seconds_of(status.start_time, 0)
    return Record(trial.name, point, True, score.loss if score else None, max(seconds, 1))
