"""Parses the logs of one attempt's runs into its Measurements, and remembers how far each was read."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from watcher.api.collectors import FILE, PUSH, collector_kind
from watcher.api.objective import MetricsCollector
from watcher.api.results import Flag, LineContext, OpenLog, Progress
from watcher.api.text import quoted
from watcher.relay import CALLS_DROPPED, COMPLAINT
from watcher.results.logs.cursor import Cursor
from watcher.results.parsing.filters import TooCostlyError
from watcher.results.parsing.formats import syntax_of
from watcher.results.parsing.hints import remedy_for
from watcher.results.parsing.lines import Piece
from watcher.results.parsing.misses import NearMiss
from watcher.results.parsing.parser import Parser
from watcher.results.parsing.questions import question_about
from watcher.results.series.measurements import BESIDE_PUSHES, Measurements, channel_of

_WHERE_TO_REPORT = {FILE: "write the metric to the collector's file", PUSH: "push the metric"}


class _OpenRun(NamedTuple):
    cursor: Cursor
    parser: Parser


class Recorder:
    """Holds a cursor and a parser for each open run. Raises InvalidSpecError for a bad collector spec.

    While `may_quote` returns false, no line of a log is stored or shown.
    """

    def __init__(
        self,
        measurements: Measurements,
        collector: MetricsCollector | None,
        saved: Progress,
        may_quote: Callable[[], bool] = lambda: True,
    ) -> None:
        objective = measurements.objective
        self.measurements = measurements
        self.near_miss = NearMiss(objective.objective_metric_name, saved.near_miss)
        self._kind = collector_kind(collector)
        self._syntax = syntax_of(objective, collector, "spec.metricsCollector")
        self._may_quote = may_quote
        self._unopened = {log.run: log for log in saved.open_logs}  # since the controller started
        self._open: dict[str, _OpenRun] = {}
        self._closed = set(saved.closed_runs)

    @property
    def open_runs(self) -> list[str]:
        return [*self._unopened, *self._open]

    @property
    def closed_runs(self) -> list[str]:
        return list(self._closed)

    def is_closed(self, run: str) -> bool:
        return run in self._closed

    def open(self, run: str, has_seams: bool = False) -> Cursor:
        """`has_seams` is true if a container runtime may have glued the log's lines together."""
        if run not in self._open:
            log = self._unopened.pop(run, OpenLog(run))
            is_extra = channel_of(run) == BESIDE_PUSHES
            syntax = syntax_of(self.measurements.objective, None, "") if is_extra else self._syntax
            self._open[run] = _OpenRun(
                Cursor(log.position, log.is_long), syntax.parser(has_seams, log.context)
            )
        return self._open[run].cursor

    def record(self, run: str, pieces: Sequence[Piece]) -> bool:
        """Add the values in pieces of an open run's log. True if there is anything new to store."""
        measurements, parser, may_quote = self.measurements, self._open[run].parser, self._may_quote()
        is_extra = channel_of(run) == BESIDE_PUSHES
        near_miss = None if measurements.has_objective or is_extra else self.near_miss
        closest_line, has_news = self.near_miss.line, False
        if pieces:
            measurements.log_reaches_back(run, pieces[0].time)
        for piece in pieces:
            if self._kind == PUSH and piece.text == CALLS_DROPPED:
                has_news |= measurements.flag(Flag.CALLS_DROPPED)
                continue
            try:
                readings = parser.read(piece, near_miss)
            except TooCostlyError:
                has_news |= measurements.flag(Flag.TOO_COSTLY)
                continue
            for reading in readings:
                reading.text = reading.text if may_quote else ""
                has_news |= measurements.add(run, reading)
        for name, doubt in () if is_extra else parser.doubts.items():
            has_news |= measurements.doubt(name, doubt)
        context = parser.context
        has_news |= measurements.move_to(run, context.epoch, context.phase)
        return has_news or self.near_miss.line != closest_line

    def close(self, run: str, has_ended: bool = True) -> None:
        """Nothing more can be read of the run. `has_ended` is true if its script surely ran to its end."""
        self.measurements.close(run, has_ended)
        self._forget(run)

    def discard(self, run: str) -> None:
        """The run has failed, so its values do not count."""
        self.measurements.discard(run)
        self._forget(run)

    def start_afresh(self) -> None:
        self.measurements.forget_logs()
        self.near_miss = NearMiss(self.measurements.objective.objective_metric_name)
        self._unopened.clear()
        self._open.clear()
        self._closed.clear()

    def forget_closed_but(self, runs: Collection[str]) -> None:
        self._closed.intersection_update(runs)

    def saved_in(self, progress: Progress) -> Progress:
        logs = [
            OpenLog(run, cursor.position, cursor.is_long, parser.context)
            for run, (cursor, parser) in self._open.items()
        ]
        if not self._may_quote():
            logs = [replace(log, context=self._without_text(log.context)) for log in logs]
        return replace(
            progress,
            open_logs=(*self._unopened.values(), *logs),
            closed_runs=tuple(sorted(self._closed)),
            near_miss=self.near_miss.line
            if self._may_quote() and not self.measurements.has_objective
            else "",
        )

    def ambiguity(self, progress: Progress, names: Iterable[str]) -> str:
        """The question for the user, if one of these metrics has two series. Empty if none has."""
        unclear = (name for name in names if progress.origin_of(name).rival is not None)
        return next((question_about(name, progress.origin_of(name), self._syntax) for name in unclear), "")

    def why_missing(self, progress: Progress) -> str:
        line, name = self.near_miss.line, quoted(self.measurements.objective.objective_metric_name)
        if line.startswith(COMPLAINT.decode()):
            return f"No value of {name} was found. {line.removeprefix(COMPLAINT.decode())}"
        if Flag.NOT_FINITE in progress.flags:
            return f"No finite value of {name} was found: the training diverged."
        missing = f"No finite value of {name} was found with {self._syntax.description}."
        if self._syntax.is_table:
            row = f" The closest row: {quoted(line)}." * bool(line and self._may_quote())
            within = ", and give --lines a text within one cell" * bool(self._syntax.lines)
            return f"{missing}{row} Name a column as the file's first line has it{within}."
        if not line:
            remedy = _WHERE_TO_REPORT.get(self._kind, "print the metric to stdout or stderr")
            return f"{missing} No line came close; {remedy}."
        remedy = remedy_for(line, self._syntax) if self._syntax.format else "Report it as one plain number."
        return (
            f"{missing} The closest line: {quoted(line)}. {remedy}"
            if self._may_quote()
            else f"{missing} {remedy}"
        )

    def _without_text(self, context: LineContext) -> LineContext:
        """Of a table's header, only the declared names and the epoch stay."""
        kept = (*self.measurements.objective.metric_names, "epoch", "Epoch")
        columns = tuple(column if column in kept else "other" for column in context.columns)
        texts = dict.fromkeys(("cut_text", "bar_names", "last_names", "title", "table_title"), "")
        return replace(context, columns=columns, **texts)

    def _forget(self, run: str) -> None:
        self._unopened.pop(run, None)
        self._open.pop(run, None)
        self._closed.add(run)
