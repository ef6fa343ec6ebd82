"""Starts each point of a finite space once."""

from watcher.experiments.history import History
from watcher.experiments.schedulers import Places, Start
from watcher.experiments.schedulers.search import sample


def grid(history: History, places: Places) -> list[Start]:
    search, coverage = history.search, history.coverage
    assert search is not None and coverage is not None
    starts: list[Start] = []
    taken: set[int] = set()
    for start in sample(history, places):
        if not start.initial_point:
            taken.add(ordinal := coverage.free_ordinal(start.index, search.seed, taken))
            start = Start(start.index, search.space.at(ordinal))
        starts.append(start)
    return starts
