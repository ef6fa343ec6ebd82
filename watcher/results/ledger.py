"""The values that the runs of one attempt have reported, and how they combine. No I/O.

A run is one start of the primary container in one pod. Min, max and latest range over all runs but the
failed ones. A metric's history follows one run at a time, so that replicas do not multiply its steps.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

from watcher.api import limits
from watcher.api.objective import Objective
from watcher.api.results import UNAVAILABLE, Metric, Observation, OpenLog, Progress, Summary
from watcher.relay import COMPLAINT
from watcher.results.cursor import Cursor
from watcher.results.curve import Curve
from watcher.results.formats import Format, TooCostlyError
from watcher.results.lines import Piece
from watcher.results.misses import NearMiss
from watcher.results.numbers import read_number
from watcher.results.terminal import plain

_END_OF_TIME = 2.0**37


class Flag(StrEnum):
    """What went wrong in reading. Stored in status, so never renamed."""

    ROTATED = "Rotated"
    CUT_SHORT = "CutShort"
    NOT_FINITE = "NotFinite"
    TOO_COSTLY = "TooCostly"


@dataclass
class _OpenRun:
    saved: OpenLog  # its two maps are ours to change
    cursor: Cursor


class Ledger:
    def __init__(self, objective: Objective, metric_format: Format, saved: Progress | None = None) -> None:
        if saved is None or not _is_sound(saved):
            saved = Progress()
        self.objective = objective
        self.format = metric_format
        self.preference = saved.preference
        self.flags = set(saved.flags)
        self.near_miss = NearMiss(objective.objective_metric_name, saved.near_miss)
        self._names = tuple(dict.fromkeys(objective.metric_names))
        self._curves = {
            name: Curve(self._capacity(name), saved.history.get(name, ())) for name in self._names
        }
        self._settled = dict(saved.settled)
        self._closed = set(saved.closed_runs)
        self._open = {log.run: _OpenRun(_copy(log), Cursor(log.position)) for log in saved.open_logs}
        self._led = {name for log in saved.open_logs for name in log.leads}
        self._objective_seen = self.has_objective

    @property
    def open_runs(self) -> list[str]:
        return list(self._open)

    @property
    def runs(self) -> list[str]:
        return [*self._open, *self._closed]

    @property
    def has_objective(self) -> bool:
        return self._summary(self.objective.objective_metric_name) is not None

    def is_closed(self, run: str) -> bool:
        return run in self._closed

    def open(self, run: str) -> Cursor:
        if run not in self._open:
            log = OpenLog(run)
            self._open[run] = _OpenRun(log, Cursor(log.position))
        return self._open[run].cursor

    def record(self, run: str, pieces: Iterable[Piece]) -> bool:
        """Count the values in pieces of an open run's log. True if there is news."""
        log = self._open[run].saved
        has_news = False
        for piece in pieces:
            text = plain(piece.text)
            start, stop = 0, len(text)
            if piece.before or piece.after:
                text, start, stop = _with_overlap(piece)
            try:
                found = [] if text.startswith(COMPLAINT) else self.format.find(text, start, stop)
            except TooCostlyError:
                has_news |= self.flag(Flag.TOO_COSTLY)
                continue
            for name, printed in found:
                has_news |= self._count(log, name, printed, piece.time)
            if not self._objective_seen:
                has_news |= self.near_miss.consider(text)
        return has_news

    def flag(self, flag: Flag) -> bool:
        is_new = flag not in self.flags
        self.flags.add(flag)
        return is_new

    def close(self, run: str) -> None:
        """The run has ended without failing, and nothing more can be read of it."""
        log = self._take(run)
        for name, summary in log.summaries.items():
            self._settled[name] = _merged(self._settled.get(name), summary)

    def discard(self, run: str) -> None:
        """The run has failed, so its values do not count."""
        for name, point in self._take(run).leads.items():
            if name in self._curves:
                self._curves[name].go_back_to(point)
        self._objective_seen = self.has_objective

    def forget_closed_but(self, runs: Collection[str]) -> None:
        self._closed.intersection_update(runs)

    def observation(self) -> Observation | None:
        summaries = {name: self._summary(name) for name in self._names}
        if not any(summaries.values()):
            return None
        return Observation(tuple(_metric(name, summary) for name, summary in summaries.items()))

    def progress(self) -> Progress:
        return Progress(
            history={name: curve.points for name, curve in self._curves.items() if curve.last},
            open_logs=tuple(_copy(run.saved, run.cursor) for run in self._open.values()),
            closed_runs=tuple(sorted(self._closed)),
            settled=dict(self._settled),
            preference=self.preference,
            near_miss="" if self._objective_seen else self.near_miss.line,
            flags=tuple(sorted(str(flag) for flag in self.flags)),
        )

    def _capacity(self, name: str) -> int:
        is_objective = name == self.objective.objective_metric_name
        return limits.OBJECTIVE_POINTS if is_objective else limits.OTHER_METRIC_POINTS

    def _count(self, log: OpenLog, name: str, printed: str, time: float) -> bool:
        number = read_number(printed)
        if number is None:
            return False
        value, spelling = number
        is_objective = name == self.objective.objective_metric_name
        if not math.isfinite(value):
            return is_objective and self.flag(Flag.NOT_FINITE)
        self._objective_seen |= is_objective
        summary = log.summaries[name] = _extended(log.summaries.get(name), value, spelling, time)
        if name not in self._led and self._carries_on(name, summary):
            self._led.add(name)
            log.leads[name] = self._curves[name].last
        if name in log.leads:
            self._curves[name].add(value)
        return True

    def _carries_on(self, name: str, summary: Summary) -> bool:
        """Whether a run came after those in the history, as on resuming, and not beside them."""
        settled = self._settled.get(name)
        return settled is None or self._curves[name].last is None or summary.first_time > settled.last_time

    def _take(self, run: str) -> OpenLog:
        self._closed.add(run)
        log = self._open.pop(run).saved if run in self._open else OpenLog(run)
        self._led.difference_update(log.leads)
        return log

    def _summary(self, name: str) -> Summary | None:
        total = self._settled.get(name)
        for run in self._open.values():
            if summary := run.saved.summaries.get(name):
                total = _merged(total, summary)
        return total


def _is_sound(saved: Progress) -> bool:
    """Someone may have edited the status."""
    summaries = [*saved.settled.values(), *(one for log in saved.open_logs for one in log.summaries.values())]
    points = [point for history in saved.history.values() for point in history]
    points += [point for log in saved.open_logs for point in log.leads.values() if point]
    try:
        extremes = [float(text) for summary in summaries for text in (summary.min, summary.max)]
    except ValueError:
        return False
    return (
        all(math.isfinite(value) for value in extremes)
        and all(point.step > 0 for point in points)
        and all(0 <= log.position.time < _END_OF_TIME for log in saved.open_logs)
        and len(saved.open_logs) <= limits.OPEN_LOGS_PER_TRIAL
    )


def _with_overlap(piece: Piece) -> tuple[bytes, int, int]:
    """The piece with its surroundings, and where it starts and stops in that."""
    up_to_stop = piece.before + piece.text
    return plain(up_to_stop + piece.after), len(plain(piece.before)), len(plain(up_to_stop))


def _copy(log: OpenLog, cursor: Cursor | None = None) -> OpenLog:
    return OpenLog(log.run, cursor.position if cursor else log.position, dict(log.summaries), dict(log.leads))


def _extended(summary: Summary | None, value: float, spelling: str, time: float) -> Summary:
    if summary is None:
        return Summary(spelling, spelling, spelling, time, time)
    low = spelling if value < float(summary.min) else summary.min
    high = spelling if value > float(summary.max) else summary.max
    return Summary(low, high, spelling, summary.first_time, max(time, summary.last_time))


def _merged(one: Summary | None, other: Summary) -> Summary:
    if one is None:
        return other
    newer = other if other.last_time >= one.last_time else one
    return Summary(
        min=min(one.min, other.min, key=float),
        max=max(one.max, other.max, key=float),
        latest=newer.latest,
        first_time=min(one.first_time, other.first_time),
        last_time=newer.last_time,
    )


def _metric(name: str, summary: Summary | None) -> Metric:
    if summary is None:
        return Metric(name, UNAVAILABLE, UNAVAILABLE, UNAVAILABLE)
    return Metric(name, summary.min, summary.max, summary.latest)
