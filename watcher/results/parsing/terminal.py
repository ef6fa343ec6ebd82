"""From bytes that were meant for a terminal to plain text."""

import re

import ftfy

_ORDINARY = bytes(range(0x20, 0x7F)) + b"\t"
_NEVER_TEXT = b"\0\xfe\xff"
# Colours, erasing, links and character sets: these may stand inside a name or a number.
_IN_PLACE = re.compile(r"\x1b(?:\[[0-?]*[mK]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-~])")
# The rest move the cursor, so the text on either side is not one word.
_MOVING = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]?|[0-~])?|[\x00-\x08\x0a-\x1a\x1c-\x1f\x7f\ud800-\udfff]+")
_LOOKALIKES = (("\N{MINUS SIGN}", "-"), ("\N{NO-BREAK SPACE}", " "), ("\N{ZERO WIDTH NO-BREAK SPACE}", ""))


def plain(line: bytes) -> str:
    if not line.translate(None, _ORDINARY):
        return line.decode()
    text, _ = ftfy.guess_bytes(line.translate(None, _NEVER_TEXT))
    if not text.isprintable():
        text = _MOVING.sub(" ", _IN_PLACE.sub("", text))
    for lookalike, meant in _LOOKALIKES:
        text = text.replace(lookalike, meant)
    return text
