"""The line that came closest to reporting the objective, to show when none did."""

import re2

from watcher.api.text import shorten
from watcher.relay import COMPLAINT

_CHARACTERS = 200
_LEAD_IN = 60
_ANY_VALUE = re2.compile(rb"[A-Za-z][\w/-]* ?= ?[+-]?\.?\d")
_NUMBER_FOLLOWS = re2.compile(rb"""[\s:="'|,>(\[-]*(?:is |of )?(?:\.?\d|nan\b|inf)""")

_NOTHING, _OTHER_NAME, _NAME, _NAME_AND_NUMBER, _COMPLAINT = range(5)


class NearMiss:
    """Keeps the first line of the best sort seen."""

    def __init__(self, name: str, line: str = "") -> None:
        self.line = line
        self._name = name.encode().lower()
        self._closeness = _NOTHING
        self.consider(line.encode())

    def consider(self, text: bytes) -> bool:
        """True if `text` is closer than any line before."""
        if text.startswith(COMPLAINT) and self._closeness < _COMPLAINT:  # the relay knows why
            self._closeness, self.line = _COMPLAINT, shorten(text.decode(errors="ignore"), 2 * _CHARACTERS)
            return True
        if self._closeness >= _NAME_AND_NUMBER:
            return False
        closeness, position = self._judge(text.lower())
        if closeness <= self._closeness:
            return False
        start = max(position - _LEAD_IN, 0) if len(text) > _CHARACTERS else 0
        excerpt = text[start : start + 4 * _CHARACTERS + 4].decode(errors="ignore").strip()
        self._closeness, self.line = closeness, shorten(excerpt, _CHARACTERS)
        return True

    def _judge(self, text: bytes) -> tuple[int, int]:
        first = text.find(self._name)
        if first >= 0:
            for position in (first, text.rfind(self._name)):
                if _NUMBER_FOLLOWS.match(text, position + len(self._name)):
                    return _NAME_AND_NUMBER, position
            return _NAME, first
        if self._closeness == _NOTHING and b"=" in text and (match := _ANY_VALUE.search(text)):
            return _OTHER_NAME, match.start()
        return _NOTHING, 0
