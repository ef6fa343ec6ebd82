"""Plays the user and the jobs' operator: creates Trials, writes the jobs' status, and times what follows."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal

from benchmarks import manifests
from benchmarks.api import IN_FLIGHT, JOB, TRIAL, Api, BenchmarkError, Json, Kind, for_each

Key = tuple[str, str]
Times = dict[Key, float]

_STALL_SECONDS = 120
_BAD_ENDS = ("Failed", "MetricsUnavailable")


class Driver:
    """Each time is taken before the request is sent, or when the watch event has arrived."""

    def __init__(self, api: Api) -> None:
        self.on_sight: Literal["complete", "start", "leave"] = "complete"  # what to do with a new job
        self.created: Times = {}
        self.job_seen: Times = {}
        self.running: Times = {}
        self.job_started: Times = {}  # when the answer had arrived
        self.job_completed: Times = {}
        self.succeeded: Times = {}
        self.job_gone: Times = {}
        self._api = api
        self._new_jobs: asyncio.Queue[tuple[Kind, Key, str]] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []
        self._news = asyncio.Event()

    async def create(self, key: Key, run_spec: Json | None = None, **spec: object) -> None:
        self.created[key] = time.monotonic()
        trial = manifests.trial(key[1], run_spec or manifests.job(), **spec)
        await self._api.send("POST", TRIAL.path(key[0]), trial)

    async def complete(self, key: Key, kind: Kind = JOB) -> None:
        start = {} if key in self.job_started else {"startTime": manifests.now()}
        self.job_completed[key] = time.monotonic()
        await self._set_status(kind, key, start | manifests.complete_status())

    async def run(self, keys: Sequence[Key], kinds: Sequence[Kind] = (JOB,)) -> float:
        """Take Trials from creation to the deletion of their jobs, and return the seconds that it took."""
        started = time.monotonic()
        templates = [manifests.job(kind) for kind in kinds]
        await for_each(range(len(keys)), lambda i: self.create(keys[i], templates[i % len(kinds)]))
        await self.wait(keys, self.succeeded, self.job_gone)
        return time.monotonic() - started

    async def wait(self, keys: Iterable[Key], *stages: Times) -> None:
        for key in keys:
            for stage in stages:
                await self.wait_until(lambda: key in stage)  # noqa: B023

    async def wait_until(self, reached: Callable[[], bool]) -> None:
        while not reached():
            for task in self._tasks:
                if task.done():
                    task.result()
            self._news.clear()
            try:
                async with asyncio.timeout(_STALL_SECONDS):
                    await self._news.wait()
            except TimeoutError:
                raise BenchmarkError(f"no Trial or job has changed for {_STALL_SECONDS} s") from None

    async def start(self, kinds: Sequence[Kind]) -> None:
        self._spawn(self._follow_trials(await self._api.version_of(TRIAL)))
        for kind in kinds:
            self._spawn(self._follow_jobs(kind, await self._api.version_of(kind)))
        for _ in range(IN_FLIGHT):
            self._spawn(self._operate())

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.append(asyncio.create_task(work))
        self._tasks[-1].add_done_callback(lambda _: self._news.set())

    async def _follow_trials(self, version: str) -> None:
        async for _, trial in self._api.watch(TRIAL, version):
            if trial.holds("Succeeded"):
                self._note(self.succeeded, trial.key)
            elif trial.holds("Running"):
                self._note(self.running, trial.key)
            elif any(trial.holds(end) for end in _BAD_ENDS):
                found = await self._api.send("GET", TRIAL.path(*trial.key))
                raise BenchmarkError(f"a Trial did not succeed: {found.decode()}")

    async def _follow_jobs(self, kind: Kind, version: str) -> None:
        async for change, job in self._api.watch(kind, version):
            if change == "ADDED":
                self._note(self.job_seen, job.key)
                if self.on_sight != "leave":
                    self._new_jobs.put_nowait((kind, job.key, self.on_sight))
            elif change == "DELETED":
                self._note(self.job_gone, job.key)

    async def _operate(self) -> None:
        while True:
            kind, key, order = await self._new_jobs.get()
            if order == "complete":
                await self.complete(key, kind)
            else:
                await self._set_status(kind, key, manifests.active_status())
                self._note(self.job_started, key)

    async def _set_status(self, kind: Kind, key: Key, status: Json) -> None:
        await self._api.send("PATCH", kind.path(*key, "status"), {"status": status})

    def _note(self, stage: Times, key: Key) -> None:
        stage.setdefault(key, time.monotonic())
        self._news.set()


@asynccontextmanager
async def driving(api: Api, kinds: Sequence[Kind] = (JOB,)) -> AsyncIterator[Driver]:
    driver = Driver(api)
    try:
        await driver.start(kinds)
        yield driver
    finally:
        await driver.stop()


def keys(prefix: str, count: int, namespace: str = "default") -> list[Key]:
    return [(namespace, f"{prefix}-{number:05}") for number in range(count)]
