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
    """The first true value of `probe`.

    Until time is up, a failed assertion in it means "not yet". So does a missing key, such as the status of
    an object that has just been made.
    """
    timeout = timeout or _default_timeout
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            value = probe()
            assert value, f"still {value!r} after {timeout}s {what}"
            return value
        except (AssertionError, KeyError):
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
