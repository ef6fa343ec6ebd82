"""Long, repetitive records as short text for a status."""

import base64
import zlib

_LARGEST = 16 * 1024 * 1024


def pack(record: bytes | bytearray) -> str:
    return base64.b64encode(zlib.compress(record, level=1)).decode() if record else ""


def unpack(text: str) -> bytes:
    """A damaged record reads as empty."""
    try:
        return zlib.decompressobj().decompress(base64.b64decode(text), _LARGEST)
    except (ValueError, zlib.error):
        return b""
