"""Reads a saved log, which has no timestamps, exactly as the controller reads a live one."""

from collections.abc import Iterable

from watcher.api.objective import MetricsCollector, Objective
from watcher.api.results import Progress, Report
from watcher.results import warnings
from watcher.results.logs.recorder import Recorder
from watcher.results.parsing.lines import Splitter
from watcher.results.series import Series

_RUN = "file"


def read_log(objective: Objective, spec: MetricsCollector | None, chunks: Iterable[bytes]) -> Report:
    series = Series(objective)
    recorder = Recorder(series, spec, Progress())
    recorder.open(_RUN)
    splitter = Splitter()
    for chunk in chunks:
        recorder.record(_RUN, splitter.feed(chunk))
    recorder.record(_RUN, splitter.finish())
    recorder.close(_RUN)
    progress = recorder.saved_in(series.progress())
    return Report(
        observation=series.observation(),
        progress=progress,
        complete=True,
        notes=(*warnings.about_gaps(progress), *warnings.about_printing(objective, progress)),
        why_missing=warnings.about_needed_metrics(series) if series.has_objective else recorder.why_missing(),
    )
