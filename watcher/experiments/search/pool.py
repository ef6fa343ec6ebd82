"""The sampler processes, as the service sees them.

One process serves all Experiments while its answers come quickly. Another starts only when a slow ask
would keep others waiting. Each exits after a while without work.
"""

import asyncio
import contextlib
import itertools
import os
import sys
import time
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import msgspec

from watcher.api import limits
from watcher.api.experiment import Point
from watcher.experiments.search.protocol import Record, Reply, Request, Setup

_MOST_PROCESSES = 3
_PATIENCE_SECONDS = 3.0
_IDLE_SECONDS = 120.0
_LONGEST_REPLY = 64 * 1024 * 1024
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ids = itertools.count()


class SearchError(Exception):
    """Its text names the cause and the remedy."""


@dataclass(eq=False)
class Journal:
    """All that a sampler needs to know of one search. Each process is sent the part that it lacks."""

    setup: Setup
    records: list[Record] = field(default_factory=list)
    id: int = field(default_factory=lambda: next(_ids))


class _Child:
    def __init__(self, memory_bytes: int) -> None:
        self.busy_since: float | None = None
        self.sent: WeakKeyDictionary[Journal, int] = WeakKeyDictionary()  # how many records the process has
        self.idle_timer: asyncio.TimerHandle | None = None
        self._memory_bytes = memory_bytes
        self._process: asyncio.subprocess.Process | None = None

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process and self._process.returncode is None else None

    async def ask(self, journal: Journal, wanted: list[tuple[int, str]]) -> Reply:
        if self.pid is None:
            self.stop()
            self._process = await self._spawn()
        process = self._process
        assert process and process.stdin and process.stdout
        sent = self.sent.get(journal)
        setup = journal.setup if sent is None else None
        alive = {known.id for known in self.sent}
        request = Request(journal.id, setup, journal.records[sent:], wanted, alive)
        self.sent[journal] = len(journal.records)
        process.stdin.write(msgspec.json.encode(request) + b"\n")
        line = await process.stdout.readline()
        if not line.endswith(b"\n"):
            raise SearchError(
                f"the sampler process ended with status {await process.wait()}: see the controller's log, "
                "and raise its container's memory limit if the process was killed"
            )
        return msgspec.json.decode(line, type=Reply)

    def stop(self) -> asyncio.subprocess.Process | None:
        process, self._process = self._process, None
        self.sent.clear()
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        return process

    async def _spawn(self) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec(
            sys.executable,
            *("-P", "-m", "watcher.experiments.search.child", str(self._memory_bytes)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env={**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(sys.path)},
            limit=_LONGEST_REPLY,
            start_new_session=True,  # Ctrl-C is for the service
        )


class SamplerPool:
    def __init__(
        self, seconds: float = limits.SEARCH_SECONDS, memory_bytes: int = limits.SEARCH_BYTES
    ) -> None:
        self._seconds = seconds
        self._children = [_Child(memory_bytes) for _ in range(_MOST_PROCESSES)]
        self._line = asyncio.Lock()  # first come, first served
        self._freed = asyncio.Event()

    @property
    def pids(self) -> list[int]:
        return [child.pid for child in self._children if child.pid]

    async def ask(self, journal: Journal, wanted: list[tuple[int, str]]) -> list[Point]:
        """Points for the first of the wanted Trials; at least one."""
        child = await self._take()
        try:
            reply = await self._exchange(child, journal, wanted)
        except BaseException:
            child.stop()
            raise
        finally:
            child.busy_since = None
            child.idle_timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, child.stop)
            self._freed.set()
        if reply.error:
            child.sent.pop(journal, None)
            raise SearchError(reply.error)
        return reply.points

    async def close(self) -> None:
        for child in self._children:
            if process := child.stop():
                await process.wait()

    async def _exchange(self, child: _Child, journal: Journal, wanted: list[tuple[int, str]]) -> Reply:
        try:
            async with asyncio.timeout(self._seconds):
                return await child.ask(journal, wanted)
        except TimeoutError:
            raise SearchError(
                f"the sampler took more than {self._seconds:g} s for one point: give the controller more "
                "CPU, or use fewer parameters or a cheaper algorithm"
            ) from None
        except (OSError, ValueError) as error:
            raise SearchError(f"the sampler process cannot be used: {error}") from error

    async def _take(self) -> _Child:
        async with self._line:
            while (child := self._free_child()) is None:
                self._freed.clear()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._freed.wait(), _PATIENCE_SECONDS / 4)
            child.busy_since = time.monotonic()
            if child.idle_timer:
                child.idle_timer.cancel()
            return child

    def _free_child(self) -> _Child | None:
        for child in self._children:
            if child.busy_since is None:
                return child
            if time.monotonic() - child.busy_since < _PATIENCE_SECONDS:
                return None
        return None
