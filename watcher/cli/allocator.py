"""Keeping the C heap of a long-running process from growing by fragmentation."""

import ctypes
import platform
import ssl
from typing import Any

_M_MMAP_THRESHOLD = -3
_LARGE_BYTES = 128 * 1024  # glibc's own value at start
_TLS_RECORD_BYTES = 16 * 1024


class _SmallReads(ssl.SSLObject):
    """A read returns one record at most. The event loop asks for 256 KB, which glibc would map and unmap."""

    def read(self, len: int = 1024, buffer: Any = None) -> bytes:
        return super().read(min(len, _TLS_RECORD_BYTES), buffer)


def keep_large_buffers_off_the_heap() -> None:
    """Each TLS connection has a buffer of 256 KB, which it mostly leaves untouched.

    glibc maps such a buffer apart only until the first is freed. Later ones come from the heap, where they
    leave holes that stay resident. Setting the threshold stops glibc from raising it.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        ssl.SSLContext.sslobject_class = _SmallReads
