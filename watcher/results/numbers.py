"""Numbers as training scripts print them."""

import re

from watcher.api import limits

_DIGITS = r"(?:\d+(?:[,_]\d+)*(?:\.\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?"
# An address such as 0x7f3a is matched only so that it is not taken for 0.
_NUMBER = rf"[+-]?(?:0x|{_DIGITS}|(?i:nan|infinity|inf)\b)"
_WRAPPER = r"(?:(?:tf\.)?[tT]ensor|[aA]rray|Decimal|(?:np|numpy)\.\w+)\("
# A list is a value only if it holds one number.
PATTERN = rf"""(?:{_WRAPPER})?(?:\[+ ?{_NUMBER} ?\]|["']?{_NUMBER})"""

_PLAIN = re.compile(
    r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|nan|infinity|inf)", re.ASCII | re.IGNORECASE
)
_OPENING = re.compile(rf"""(?:{_WRAPPER})?[\[ "']*""", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?", re.ASCII)
_TO_PLAIN = str.maketrans({",": ".", "_": None, "d": "e", "D": "e"})
_LONGEST_READ = 400  # the largest float, written out in full, fits


def read_number(text: str) -> tuple[float, str] | None:
    """The value, which may not be finite, and a spelling of it that any client can parse."""
    if len(text) > _LONGEST_READ:
        return None
    if not _PLAIN.fullmatch(text):
        text = _plain(text)
        if not _PLAIN.fullmatch(text):
            return None
    value = float(text)
    return value, text if len(text) <= limits.VALUE_CHARACTERS else repr(value)


def _plain(text: str) -> str:
    text = _OPENING.sub("", text.strip(), count=1).rstrip("\"' ]),;%").removesuffix(".")
    if _THOUSANDS.fullmatch(text):
        return text.replace(",", "")
    return text.translate(_TO_PLAIN)
