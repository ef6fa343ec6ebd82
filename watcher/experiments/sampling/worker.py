"""The sampler process. It answers requests on its standard input, and exits when that closes."""

import contextlib
import os
import queue
import resource
import sys
import threading
import warnings
from pathlib import Path
from typing import NoReturn

import msgspec

from watcher.search.samplers.protocol import Reply, Request, explain


def _confine(memory_bytes: int) -> None:
    os.nice(5)  # reconciling goes first
    with contextlib.suppress(ValueError, OSError):  # a tighter limit is in force already
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    with contextlib.suppress(OSError):  # when the container runs out of memory, this process is killed first
        Path("/proc/self/oom_score_adj").write_text("1000")


def _listen(lines: queue.SimpleQueue[bytes]) -> NoReturn:
    """Reads requests in its own thread, so that the process exits with its parent even while it samples."""
    try:
        for line in sys.stdin.buffer:
            lines.put(line)
    finally:
        os._exit(0)


def main(memory_bytes: int, likely_algorithm: str) -> NoReturn:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library that prints must not garble a reply
    warnings.simplefilter("ignore")
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(lines,), daemon=True).start()
    _confine(memory_bytes)

    from watcher.search.samplers.engine import Engine, answer, sampler_class  # NumPy loads within the limit

    with contextlib.suppress(ImportError, MemoryError):  # an ask will meet that again, and report it
        sampler_class(likely_algorithm)  # now, if this is a spare
    engines: dict[int, Engine] = {}
    while True:
        request = msgspec.json.decode(lines.get(), type=Request)
        try:
            reply = answer(request, engines)
        except Exception as error:
            engines.pop(request.search, None)
            reply = Reply(error=explain(error, memory_bytes))
        replies.write(msgspec.json.encode(reply) + b"\n")
        replies.flush()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
