import time


def eventually(probe, timeout=60, what=""):
    """The first true value of `probe`. A failed assertion in it means "not yet" until time is up."""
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
