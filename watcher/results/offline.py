"""Reading a saved log, which has no timestamps, exactly as the service reads a live one."""

from collections.abc import Iterable

from watcher.api.objective import MetricsCollector, Objective
from watcher.api.results import Report
from watcher.results import messages
from watcher.results.formats import format_of
from watcher.results.ledger import Ledger
from watcher.results.lines import Splitter

_RUN = "file"


def read_log(objective: Objective, spec: MetricsCollector | None, chunks: Iterable[bytes]) -> Report:
    ledger = Ledger(objective, format_of(objective, spec, "spec.metricsCollector"))
    ledger.open(_RUN)
    splitter = Splitter()
    for chunk in chunks:
        ledger.record(_RUN, splitter.feed(chunk))
    ledger.record(_RUN, splitter.finish())
    ledger.close(_RUN)
    return Report(
        observation=ledger.observation(),
        progress=ledger.progress(),
        complete=True,
        notes=messages.of_flags(ledger),
        why_missing="" if ledger.has_objective else messages.no_value(ledger),
    )
