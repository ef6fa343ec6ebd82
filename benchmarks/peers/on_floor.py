"""The floor: the four writes that a Trial needs, each in its cheapest form, and nothing else.

It has no cache, retry, precondition, validation or Event, so no real controller can do less.
"""

import asyncio
from collections import defaultdict

import msgspec
import uvloop
from aiohttp import web

from benchmarks.api import IN_FLIGHT, JOB, TRIAL, Api, Item
from benchmarks.peers import work


class Floor:
    def __init__(self, api: Api, tasks: asyncio.TaskGroup) -> None:
        self._api = api
        self._tasks = tasks
        self._slots = asyncio.Semaphore(IN_FLIGHT)
        self._started: defaultdict[tuple[str, str], asyncio.Event] = defaultdict(asyncio.Event)

    async def follow_trials(self, version: str) -> None:
        async for change, trial in self._api.watch(TRIAL, version):
            if change == "ADDED":
                self._tasks.create_task(self._start(trial))

    async def follow_jobs(self, version: str) -> None:
        async for change, job in self._api.watch(JOB, version):
            if change == "MODIFIED" and job.holds("Complete"):
                self._tasks.create_task(self._finish(job.key))

    async def _start(self, trial: Item) -> None:
        namespace, name = trial.key
        job = work.job_of(name, trial.metadata.uid, msgspec.json.decode(trial.spec)["runSpec"])
        async with self._slots:
            await self._api.send("POST", JOB.path(namespace), job)
            await self._api.send("PATCH", TRIAL.path(*trial.key, "status"), {"status": work.running_status()})
        self._started[trial.key].set()

    async def _finish(self, key: tuple[str, str]) -> None:
        await self._started[key].wait()
        del self._started[key]
        async with self._slots:
            await self._api.send("PATCH", TRIAL.path(*key, "status"), {"status": work.succeeded_status()})
            await self._api.send("DELETE", JOB.path(*key), {"propagationPolicy": "Background"})


async def _ready(_: web.BaseRequest) -> web.Response:
    return web.Response()


async def main(given: work.Arguments) -> None:
    async with Api(given.server, given.ca_file, given.token) as api, asyncio.TaskGroup() as tasks:
        floor = Floor(api, tasks)
        tasks.create_task(floor.follow_trials(await api.version_of(TRIAL)))
        tasks.create_task(floor.follow_jobs(await api.version_of(JOB)))
        await asyncio.get_running_loop().create_server(web.Server(_ready), "127.0.0.1", given.port)


if __name__ == "__main__":
    uvloop.run(main(work.arguments()))
