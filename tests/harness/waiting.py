import time
from contextlib import contextmanager

_default_timeout = 120  # the garbage collector alone can take 30 s to notice a new CRD


@contextmanager
def patience(seconds):
    """For waits that must outlast the service's own timeouts."""
    global _default_timeout
    before, _default_timeout = _default_timeout, seconds
    try:
        yield
    finally:
        _default_timeout = before


def eventually(probe, timeout=None, what=""):
    """The first true value of `probe`. A failed assertion in it means "not yet" until time is up."""
    timeout = timeout or _default_timeout
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            value = probe()
            assert value, f"still {value!r} after {timeout}s {what}"
            return value
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
