"""Shorthand for feeding logs to the parser."""

import msgspec

from watcher.api.objective import MetricsCollector, Objective
from watcher.results.logs.offline import read_log


def objective_of(*names):
    return Objective("minimize", names[0], additional_metric_names=names[1:])


def read(log, *names, filters=(), file_format="", chunk=4096):
    source = {"filter": {"metricsFormat": filters}, "fileSystemPath": {"format": file_format}}
    spec = msgspec.convert({"source": source}, MetricsCollector)
    log = log.encode() if isinstance(log, str) else log
    chunks = (log[start : start + chunk] for start in range(0, len(log), chunk))
    return read_log(objective_of(*names or ["loss"]), spec, chunks)


def values(report, name="loss"):
    return [point.value for point in report.progress.history.get(name, ())]
