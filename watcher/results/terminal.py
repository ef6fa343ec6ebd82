"""From bytes that were meant for a terminal, in any encoding, to plain UTF-8."""

import re

_ORDINARY = bytes(range(0x20, 0x7F)) + b"\t"
_ESCAPE = 0x1B
# Colours, erasing, links and character sets: these may stand inside a name or a number.
_IN_PLACE = re.compile(rb"\x1b(?:\[[0-?]*[mK]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-~])")
# The rest move the cursor, so the text on either side is not one word.
_MOVING = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]?|[0-~])?")
_CONTROLS = bytes([*range(1, 9), *range(10, 0x20), 0x7F])
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROLS, b" " * len(_CONTROLS))
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")
_STRAY_BYTES_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
_LOOKALIKES = (("\N{MINUS SIGN}", "-"), ("\N{NO-BREAK SPACE}", " "))


def plain(text: bytes) -> bytes:
    if not text.translate(None, _ORDINARY):
        return text
    text = text.replace(b"\0", b"")  # leaves the ASCII of UTF-16 and UTF-32
    if not text.isascii():
        text = _as_utf8(text)
    if _ESCAPE in text:
        text = _MOVING.sub(b" ", _IN_PLACE.sub(b"", text))
    return text.translate(_CONTROLS_TO_SPACES)


def _as_utf8(text: bytes) -> bytes:
    for mark in _BYTE_ORDER_MARKS:
        text = text.removeprefix(mark)
    try:
        decoded = text.decode()
    except UnicodeDecodeError:
        decoded = text.decode(errors="surrogateescape").translate(_STRAY_BYTES_AS_LATIN_1)
    for lookalike, meant in _LOOKALIKES:
        decoded = decoded.replace(lookalike, meant)
    return decoded.encode()
