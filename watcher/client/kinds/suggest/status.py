"""Finds the rules for success and failure, and the operator's explanation, in a kind's status.

A *signal* is a place that may tell the outcome: one text field, or the conditions. Its words come from the
schema's enums, from the CRD's printer columns and from the jobs. The signal with the clearest words is used.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from watcher.api import fields
from watcher.api.model import Json
from watcher.api.rules import CONDITION_TYPE
from watcher.api.text import shorten
from watcher.client.kinds.suggest.line import Line
from watcher.client.kinds.suggest.shapes import Field, as_list, as_map

_SUCCESS = ("succeeded", "success", "successful")
_COMPLETION = ("complete", "completed", "done")  # as a rule a success, but some operators mean any end
_END = ("finished", "ended")  # these mean success only if the kind has another word for failure
_FAILURE = (
    *("failed", "failure", "error", "errored", "broken", "crashed"),
    *("terminated", "killed", "canceled", "cancelled", "timeout", "timedout"),
)
_STATE_NAME = re.compile("(?i).*(phase|state|stage|status|result|outcome)")
_MESSAGE_NAME = re.compile("(?i)(error|failure)?(reason|message)|error")
_COLUMN_CONDITION = re.compile(r"""\.status\.conditions\[\?\(@\.type ?== ?["']([\w./-]+)["']\)\]""")
_CONDITIONS = "status.conditions"
_NEVER_ENDS = (
    "This kind seems to be a service that never ends, like a Deployment, and so would its Trial. Use a kind "
    "that runs to an end, or give the Trial activeDeadlineSeconds with onDeadline: Keep."
)
_LONGEST_WORD = 64
_DEEPEST = 3  # as in status.state.phase


def _is_one_of(word: str, known: tuple[str, ...]) -> bool:
    return re.sub("[-_ ]", "", word.lower()) in known


@dataclass
class _Signal:
    """A status field, or the conditions, with the values (words) that it is known to take."""

    path: str
    declared: list[str]  # the words that the CRD names
    seen: dict[str, set[int]] = field(default_factory=dict)  # by word, the indexes of the jobs that show it
    ruled_out: set[str] = field(default_factory=set)  # words that a failed job shows too

    @property
    def words(self) -> list[str]:
        return list(dict.fromkeys([*self.declared, *sorted(self.seen)]))

    @property
    def failures(self) -> list[str]:
        return self.among(_FAILURE)

    @property
    def successes(self) -> list[str]:
        """The words that mean success. Only the clearest sort counts.

        If a kind has both Succeeded and Completed, Completed may be set earlier, or after any outcome.
        """
        sorts = (_SUCCESS, _COMPLETION, _END if self.failures else ())
        usable = ([word for word in self.among(known) if word not in self.ruled_out] for known in sorts)
        return next(filter(None, usable), [])

    @property
    def clarity(self) -> tuple[bool, ...]:
        successes = self.successes
        is_explicit = any(_is_one_of(word, _SUCCESS) for word in successes)
        return bool(successes), bool(self.failures), is_explicit, self.path != _CONDITIONS

    def among(self, known: tuple[str, ...]) -> list[str]:
        return [word for word in self.words if _is_one_of(word, known)]

    def rule(self, words: list[str]) -> Json | list[Json]:
        if self.path != _CONDITIONS:
            return {"field": self.path, "in": words}
        return [{"condition": word} for word in words] if len(words) > 1 else {"condition": words[0]}

    def evidence(self, words: list[str]) -> str:
        count = len({job for word in words for job in self.seen.get(word, ())})
        sources = ["Named in the CRD"] if set(words) & set(self.declared) else []
        sources += [f"seen in {count} job{'s' * (count > 1)}"] if count else []
        text = " and ".join(sources)
        return f"{text[0].upper()}{text[1:]}."


def status_lines(status: Field, version: Json, jobs: list[Json]) -> Iterator[Line]:
    found = [each for each in status.walk() if "*" not in each.steps and len(each.steps) <= _DEEPEST]
    columns = [str(path) for path in fields.find_all(version, "additionalPrinterColumns.*.jsonPath")]
    signals = [*_field_signals(found, columns, jobs), _condition_signal(status, columns, jobs)]
    failed = {job for each in signals for word in each.failures for job in each.seen.get(word, ())}
    for signal in signals:
        signal.ruled_out = {word for word, indexes in signal.seen.items() if indexes & failed}
    best = max(signals, key=lambda signal: signal.clarity)
    if not any(best.clarity[:2]) and signals[-1].words and not best.words:
        best = signals[-1]
    doubt, is_service = _doubt_about(best, signals), not best.successes and _is_a_service(status, signals)
    yield Line("success", best.rule(["VALUE"]), _NEVER_ENDS, False) if is_service else _success(best, doubt)
    others = [each for each in signals[:-1] if each is not best and each.failures]
    if best.successes and best.failures and others and not doubt and best.path != _CONDITIONS:
        why = "Each field has a word for failure. Drop one that the operator may leave again by a retry."
        yield Line("failure", [each.rule(each.failures) for each in (best, *others)], why)
    else:
        yield _failure(best, doubt, jobs)
    yield from _message(found, best)
    for each in found:
        if each.name == "metrics" and each.at("*.name") and each.at("*.value"):
            yield Line("statusMetrics", each.path, f"{each.source} has a list of names and values there.")
            break


def _field_signals(found: list[Field], columns: list[str], jobs: list[Json]) -> list[_Signal]:
    """A signal for each status field that may hold the job's state, the likeliest first."""
    texts = [
        each for each in found if each.type == "string" and (each.choices or _STATE_NAME.fullmatch(each.name))
    ]
    signals = {each.path: _Signal(each.path, list(filter(_is_word, each.choices))) for each in texts}
    for path in (column.removeprefix(".") for column in columns):
        if fields.STATUS_FIELD.fullmatch(path) and _STATE_NAME.fullmatch(path):
            signals.setdefault(path, _Signal(path, []))
    for signal in signals.values():
        for index, job in enumerate(jobs):
            for word in filter(_is_word, fields.find_all(job, signal.path)):
                signal.seen.setdefault(word, set()).add(index)
    shown = set(columns)
    return sorted(signals.values(), key=lambda each: (f".{each.path}" not in shown, not each.words))


def _is_word(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= _LONGEST_WORD and value.isprintable()


def _condition_signal(status: Field, columns: list[str], jobs: list[Json]) -> _Signal:
    types = status.at("conditions.*.type")
    named = [*(types.choices if types else ()), *_COLUMN_CONDITION.findall(" ".join(columns))]
    signal = _Signal(_CONDITIONS, list(filter(CONDITION_TYPE.fullmatch, named)))
    for index, job in enumerate(jobs):
        for word in _conditions(job, "True"):
            signal.seen.setdefault(word, set()).add(index)
    return signal


def _conditions(job: Json, status: str) -> list[str]:
    conditions = map(as_map, as_list(as_map(job.get("status")).get("conditions")))
    types = (str(each.get("type", "")) for each in conditions if each.get("status") == status)
    return list(filter(CONDITION_TYPE.fullmatch, types))


def _is_a_service(status: Field, signals: list[_Signal]) -> bool:
    """True if the status is like a Deployment's, which counts updated replicas and is at best available."""
    return bool(status.at("updatedReplicas")) or any(each.among(("available",)) for each in signals)


def _doubt_about(best: _Signal, signals: list[_Signal]) -> str:
    """A warning if it is not clear which field tells of a success, else the empty text.

    One of two such fields often describes a single attempt, which the operator may still retry.
    """
    rivals = [
        each
        for each in signals[:-1]
        if each is not best
        and (each.among(_SUCCESS + _COMPLETION) or each.successes or (each.failures and not best.successes))
    ]
    if best.path == _CONDITIONS or not rivals:
        return ""
    return f" But {rivals[0].path} tells of an end too: use the field that never changes again."


def _success(signal: _Signal, doubt: str) -> Line:
    if words := signal.successes:
        return Line("success", signal.rule(words), signal.evidence(words) + doubt, not doubt)
    why = (
        f"No word for success is known{_others(signal)} Run a job to its end and ask again. Until then, "
        "the usual conditions and phases count."
    )
    return Line("success", signal.rule(["VALUE"]), why, False)


def _failure(signal: _Signal, doubt: str, jobs: list[Json]) -> Line:
    if words := signal.failures:
        rest = [word for word in signal.declared if word not in (*words, *signal.successes)]
        note = f" Taken as not final: {shorten(', '.join(rest), 300)}." if rest else ""
        return Line("failure", signal.rule(words), signal.evidence(words) + note + doubt, not doubt)
    if signal.path == _CONDITIONS and signal.successes:
        word = signal.successes[0]
        ended = [job for job in jobs if as_map(job.get("status")).get("completionTime")]
        if any(word in _conditions(job, "False") for job in ended):
            rule = f'status.conditions.#(type=="{word}")#|#(status=="False")#'
            return Line("failure", rule, f"A job has a completionTime, and its condition {word} is false.")
    why = (
        f"No word for failure is known{_others(signal)} Let a job fail and ask again. Until then, a Trial "
        "runs on if its job fails without the usual condition or phase."
    )
    return Line("failure", signal.rule(["VALUE"]), why, False)


def _others(signal: _Signal) -> str:
    words = [word for word in signal.words if word not in (*signal.successes, *signal.failures)]
    return f"; {signal.path} can also be {shorten(', '.join(words), 300)}." if words else "."


def _message(found: list[Field], signal: _Signal) -> Iterator[Line]:
    texts = [each for each in found if each.type == "string" and _MESSAGE_NAME.fullmatch(each.name)]
    for parent in (tuple(signal.path.split(".")[:-1]), ("status",)):
        if beside := [each for each in texts if each.steps[:-1] == parent]:
            paths = sorted(
                (each.path for each in beside), key=lambda path: not path.lower().endswith("reason")
            )
            why = f"{beside[0].source} has text under such a name, beside the job's state."
            yield Line("message", paths if len(paths) > 1 else paths[0], why)
            return
