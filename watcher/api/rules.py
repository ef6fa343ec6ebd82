"""Rules: GJSON paths that say whether a job's status shows success or failure.

pygjson reports no syntax errors, so a typo would never match, and some of its operators double the
data at each step. Rules are therefore held to a part of GJSON in which no step grows its input:

    rule  = "status" { ("." | "|") step }
    step  = key | "#" | "@this" | "@flatten" | "@reverse" | "@values" | "[@this]" | query
    query = "#(" [ step { ("." | "|") step } ] [ operator value ] ")" [ "#" ]
"""

import re
from functools import lru_cache
from typing import NamedTuple

import pygjson

from watcher.api import limits
from watcher.api.errors import InvalidSpecError
from watcher.api.text import quoted

_KEY = re.compile(r"(?:[\w/:-]|\\.)+")
_MODIFIER = re.compile(r"\[@this\]|@(?:this|flatten|reverse|values)\b")
_OPERATOR = re.compile(r" *(==|!=|<=|>=|!%|[=<>%]) *")
_VALUE = re.compile(r'"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false')
_SPACES = re.compile(" *")
_EXAMPLE = 'status.conditions.#(type=="Complete")#|#(status=="True")#'


class Match(NamedTuple):
    """What the matched part of the status says of itself."""

    reason: str
    message: str


def check_rule(rule: str, path: str) -> None:
    if problem := _problem_of(rule):
        raise InvalidSpecError(f"{path} {quoted(rule)} {problem}. A valid rule: {_EXAMPLE}")


def first_match(rules: tuple[str, ...], document: bytes) -> Match | None:
    """Apply checked rules to `{"status": ...}`. As in Katib, only an object or a non-empty array matches."""
    for rule in rules:
        found = pygjson.get_bytes(document, rule.strip())
        if found.type_ is list and len(found):
            found = found.get("0")
        elif found.type_ is not dict:
            continue
        return Match(found.get("reason").to_str(), found.get("message").to_str())
    return None


@lru_cache(maxsize=512)
def _problem_of(rule: str) -> str:
    if len(rule) > limits.RULE_CHARACTERS:
        return f"is longer than {limits.RULE_CHARACTERS} characters"
    if not re.match(r"status($|[.|])", rule.strip()):
        return "must start with 'status.', since rules see only the job's status"
    try:
        _Parser(rule.strip()).rule()
    except InvalidSpecError as error:
        return str(error)
    return ""


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0
        self._steps = 0

    def rule(self) -> None:
        self._path(depth=0)
        if _OPERATOR.match(self._text, self._position):
            raise InvalidSpecError('compares outside a query: write status.[@this].#(field=="value")#')
        if self._position < len(self._text):
            raise self._expected("'.' or '|'")

    def _path(self, depth: int) -> None:
        self._step(depth)
        while self._take(".") or self._take("|"):
            self._step(depth)

    def _step(self, depth: int) -> None:
        self._steps += 1
        if self._steps > limits.RULE_STEPS:
            raise InvalidSpecError(f"has more than {limits.RULE_STEPS} steps")
        if self._take("#("):
            self._query(depth + 1)
        elif not (self._take("#") or self._match(_MODIFIER) or self._match(_KEY)):
            raise self._expected("a field name, a #(...) query or [@this]")

    def _query(self, depth: int) -> None:
        if depth > limits.RULE_NESTING:
            raise InvalidSpecError(f"nests more than {limits.RULE_NESTING} queries")
        self._match(_SPACES)
        if not _OPERATOR.match(self._text, self._position):
            self._path(depth)
        if operator := self._match(_OPERATOR):
            value = self._match(_VALUE)
            if not value:
                raise self._expected("a number, true, false or text in double quotes")
            # Matching backtracks at each wildcard, so their number is the exponent of its cost.
            if "%" in operator and "*" in value.strip('"').strip("*"):
                raise InvalidSpecError("has a * inside a pattern, where only the ends may have one")
            if "%" in operator and "**" in value:
                raise InvalidSpecError("has ** in a pattern, where one * does the same")
        self._match(_SPACES)
        if not self._take(")"):
            raise self._expected("')'")
        self._take("#")

    def _take(self, literal: str) -> bool:
        found = self._text.startswith(literal, self._position)
        if found:
            self._position += len(literal)
        return found

    def _match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._position)
        if not found:
            return ""
        self._position = found.end()
        return found[0]

    def _expected(self, what: str) -> InvalidSpecError:
        return InvalidSpecError(f"is malformed at character {self._position + 1}: expected {what}")
