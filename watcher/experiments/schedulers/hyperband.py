"""Fills Hyperband's rungs: the first of a bracket with new points, the others with the best from below."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from watcher.experiments.history import History
from watcher.experiments.row import Row
from watcher.experiments.schedulers import Places, Start
from watcher.experiments.schedulers.search import pending_initial_points
from watcher.experiments.spec.brackets import Brackets, Rung


def hyperband(history: History, places: Places) -> list[Start]:
    assert history.search is not None and history.search.brackets is not None
    end = places.budget - history.outcomes.adopted
    return list(islice(_starts(history, history.search.brackets, end), places.free))


def _starts(history: History, brackets: Brackets, end: int) -> Iterator[Start]:
    initial = iter(pending_initial_points(history))
    for rung in brackets.rungs:
        if rung.below and not history.outcomes.all_finished(rung.below):
            continue
        promotable = _promotable(history, brackets.resource, rung)
        for index in history.outcomes.vacant(rung.indexes.start, min(rung.indexes.stop, end)):
            # Where too few Trials have a result, a new point takes the place.
            promoted = next(promotable, None)
            key, point = ("", promoted.point) if promoted else next(initial, ("", {}))
            # With a small eta, two rungs can round to one budget. A child would then have nothing to train.
            has_more = point.get(brackets.resource) != str(rung.budget)
            parent = promoted.name if promoted and promoted.can_be_parent and has_more else ""
            yield Start(index, {**point, brackets.resource: str(rung.budget)}, key, parent)
    # Initial points that came too late for a bracket follow the schedule.
    for (key, point), index in zip(initial, history.outcomes.vacant(brackets.length, end), strict=False):
        yield Start(index, {**point, brackets.resource: str(brackets.rungs[-1].budget)}, key)


def _promotable(history: History, resource: str, rung: Rung) -> Iterator[Row]:
    """The Trials of the rung below, best first, less those whose points are in this rung already."""

    def configuration(row: Row) -> tuple[tuple[str, str], ...]:
        return tuple(item for item in row.point.items() if item[0] != resource)

    scored = [(row.result.rank, row.place, row) for row in history.rows_at(rung.below) if row.result]
    promoted = Counter(map(configuration, history.rows_at(rung.indexes))) if scored else Counter()
    for *_, row in sorted(scored):
        promoted[configuration(row)] -= 1
        if promoted[configuration(row)] < 0:
            yield row
