"""Finding the declared metrics in a piece of a log, and checking the spec that says how."""

import json
import time
from typing import Any, Protocol

import re2

from watcher.api import collectors, limits
from watcher.api.errors import InvalidSpecError
from watcher.api.objective import MetricsCollector, Objective
from watcher.api.text import did_you_mean, quoted, shorten
from watcher.results import numbers

Found = list[tuple[str, str]]  # names, and values as printed

_PRINT_INSTEAD = "use the StdOut collector, and print each metric as name=value"
_COLLECTORS = ("StdOut", collectors.FILE, collectors.EVENTS)
_MISSING_COLLECTORS = {
    "Push": "it needs Katib's database service, which this controller does not serve",
    "Custom": "it needs Katib's database service, which this controller does not serve",
    "PrometheusMetric": "this controller scrapes no pods",
    "None": "a Trial with an objective needs its metrics",
}


class TooCostlyError(Exception):
    """A filter has used up its time on one piece. Even RE2 is quadratic when asked for every match."""


class Format(Protocol):
    description: str  # for people

    def find(self, text: bytes, start: int, stop: int) -> Found:
        """The values whose names start in `text[start:stop]`, in the order printed."""


class TextFormat:
    def __init__(self, names: tuple[str, ...], filters: list[Any], description: str) -> None:
        self.description = description
        self._names = {name.encode(): name for name in names}
        self._filters = filters

    def find(self, text: bytes, start: int, stop: int) -> Found:
        for name in self._names:
            if name in text:
                break
        else:
            return []
        # By position, so that a value that two filters match counts once.
        found: dict[int, tuple[str, str]] = {}
        budget = _Budget()
        for pattern in self._filters:
            for match in pattern.finditer(text):
                budget.spend()
                name_start, name_stop = match.span(1)
                value_start, value_stop = match.span(2)
                metric = self._names.get(text[name_start:name_stop].strip())
                if metric and start <= name_start < stop and value_start < value_stop:
                    value = text[value_start:value_stop].decode(errors="replace")
                    found.setdefault(value_start, (metric, value))
        return [found[position] for position in sorted(found)]


class _Budget:
    """Counts processor time, so that a busy machine does not look like a costly filter."""

    def __init__(self) -> None:
        self._unmetered_until = time.monotonic() + limits.FILTER_SECONDS / 10  # that clock is slow to read
        self._deadline = 0.0

    def spend(self) -> None:
        if time.monotonic() < self._unmetered_until:
            return
        now = time.thread_time()
        self._deadline = self._deadline or now + limits.FILTER_SECONDS
        if now > self._deadline:
            raise TooCostlyError


class JsonFormat:
    def __init__(self, names: tuple[str, ...], description: str = "one JSON object per line") -> None:
        self.description = description
        self._names = names
        # Numbers stay text, to keep their spelling.
        self._decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)

    def find(self, text: bytes, start: int, stop: int) -> Found:
        if not text.lstrip().startswith(b"{"):
            return []
        try:
            record = self._decoder.decode(text.decode())
        except (ValueError, RecursionError):
            return []
        return [(name, record[name]) for name in self._names if isinstance(record.get(name), str)]


def check_collector(
    objective: Objective | None, metrics_collector: MetricsCollector | None, path: str
) -> None:
    """Raise InvalidSpecError unless the metrics can be collected. `path` is where the collector stands."""
    if objective is not None:
        format_of(objective, metrics_collector, path)


def format_of(objective: Objective, spec: MetricsCollector | None, path: str) -> Format:
    spec = spec or MetricsCollector()
    _check_kind(spec.collector.kind if spec.collector else "", f"{path}.collector.kind")
    names = _checked_names(objective)
    source = spec.source
    filters = source.filter.metrics_format if source and source.filter else ()
    file_format = source.file_system_path.format if source and source.file_system_path else ""
    filters_path = f"{path}.source.filter.metricsFormat"
    files = collectors.files_of(spec, path)
    if files and files.kind == collectors.EVENTS:
        if file_format:
            raise InvalidSpecError(f"{path}.source.fileSystemPath.format: event files take none; remove it")
        return JsonFormat(names, f"the scalars under {shorten(files.path, 200)}")  # as the relay prints them
    if file_format not in ("", "TEXT", "JSON"):
        raise InvalidSpecError(
            f"{path}.source.fileSystemPath.format: {quoted(file_format)} is neither TEXT nor JSON"
        )
    if file_format == "JSON":
        if filters:
            raise InvalidSpecError(f"{filters_path}: the JSON format takes no filter; remove one of the two")
        return JsonFormat(names)
    if not filters:
        return TextFormat(names, [_default_filter(names)], "the default filter, name=number")
    description = "the filter " + " or ".join(quoted(text) for text in filters)
    return TextFormat(names, _compile_all(filters, filters_path), shorten(description, 1000))


def _check_kind(kind: str, path: str) -> None:
    if kind in _MISSING_COLLECTORS:
        raise InvalidSpecError(
            f"{path}: the {kind} collector is not supported, as {_MISSING_COLLECTORS[kind]}; {_PRINT_INSTEAD}"
        )
    if kind not in ("", *_COLLECTORS):
        hint = did_you_mean(kind, _COLLECTORS)
        raise InvalidSpecError(f"{path}: {quoted(kind)} is not a collector{hint}; {_PRINT_INSTEAD}")


def _checked_names(objective: Objective) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(objective.metric_names))
    if len(names) > limits.METRICS:
        raise InvalidSpecError(
            f"spec.objective.additionalMetricNames: at most {limits.METRICS} metrics can be collected, "
            f"and {len(names)} are declared; remove some"
        )
    for name in names:
        field = "objectiveMetricName" if name == names[0] else "additionalMetricNames"
        is_printable = name.isprintable() and name == name.strip()
        if not is_printable or not 0 < len(name) <= limits.METRIC_NAME_CHARACTERS:
            raise InvalidSpecError(
                f"spec.objective.{field}: {quoted(name)} cannot be found in a log; use 1 to "
                f"{limits.METRIC_NAME_CHARACTERS} printable characters with no space at either end"
            )
    return names


def _default_filter(names: tuple[str, ...]) -> Any:
    """Group 1 takes the whole word, so that val_loss is not read as loss."""
    declared = "|".join(re2.escape(name) for name in sorted(names, key=len, reverse=True))
    return _compile(rf"([\w-]*?(?:{declared}))\s*=\s*({numbers.PATTERN})")


def _compile_all(filters: tuple[str, ...], path: str) -> list[Any]:
    if len(filters) > limits.FILTERS:
        raise InvalidSpecError(f"{path}: at most {limits.FILTERS} filters are allowed; join some with |")
    patterns = [_compile_checked(text, f"{path}[{index}]") for index, text in enumerate(filters)]
    cost = sum(pattern.programsize for pattern in patterns)
    if cost > limits.FILTER_INSTRUCTIONS:
        raise InvalidSpecError(
            f"{path}: too costly, at {cost} RE2 instructions where {limits.FILTER_INSTRUCTIONS} are allowed; "
            r"write + or * for counted repeats such as {1,500}, and \w or \S for Unicode classes"
        )
    return patterns


def _compile_checked(text: str, path: str) -> Any:
    if len(text) > limits.FILTER_CHARACTERS:
        raise InvalidSpecError(f"{path}: longer than {limits.FILTER_CHARACTERS} characters; shorten it")
    try:
        pattern = _compile(text)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise InvalidSpecError(
            f"{path}: {quoted(text)} does not compile: {shorten(cause, 200)}; "
            "use RE2 syntax, which has no look-around or back-references"
        ) from None
    if not 2 <= pattern.groups <= limits.FILTER_GROUPS:
        raise InvalidSpecError(
            f"{path}: {quoted(text)} has {pattern.groups} groups; put the metric's name in the first and its "
            "value in the second, and write any others as (?:...)"
        )
    return pattern


def _compile(text: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.max_mem = limits.FILTER_MEMORY_BYTES
    return re2.compile(text.encode(errors="replace"), options)
