"""Waves of Trials and of CRDs that come and go. Fails if anything that the service holds has grown."""

import asyncio
from typing import NamedTuple

import click

from benchmarks import manifests
from benchmarks.api import TRIAL, BenchmarkError, for_each, until
from benchmarks.driver import Driver, Key, driving, keys
from benchmarks.measures.kinds import arrive_late
from benchmarks.process import Process
from benchmarks.rig import Rig
from benchmarks.run import Run

_WAVES = 20
_WARM_UP_WAVES = 5


class _Held(NamedTuple):
    megabytes: float
    tasks: float
    sockets: float
    series: float


# The allocator's high-water mark creeps, a connection lingers for each request that was in flight, and a
# status code can be seen first late. A leak of one for each Trial or CRD is far above these.
_SLACK = _Held(megabytes=3, tasks=2, sockets=32, series=3)
_TITLES = ("memory, MB", "tasks", "sockets", "metric series")


async def soak(run: Run) -> None:
    trials, cycles = run.size(20_000 // _WAVES), run.size(200 // _WAVES)
    held = []
    async with run.rig() as rig, rig.controller() as process, driving(rig.api) as driver:
        await rig.add_namespace("kinds")
        for wave in range(_WAVES):
            await asyncio.gather(
                _trials(rig, driver, keys(f"wave-{wave}", trials)),
                for_each(range(wave * cycles, (wave + 1) * cycles), lambda n: _cycle(rig, driver, n)),
            )
            held.append(await _held(process))
            click.echo(f"wave {wave + 1}: {held[-1]}", err=True)
    # A leak shows even in the least of the last readings; work in passing does not.
    early = _Held(*map(max, zip(*held[:_WARM_UP_WAVES], strict=True)))
    late = _Held(*map(min, zip(*held[-3:], strict=True)))
    run.report(
        f"Soak of {trials * _WAVES:,} Trials and {cycles * _WAVES} CRD cycles", "by wave 5; at the end"
    )
    for title, before, after in zip(_TITLES, early, late, strict=True):
        run.report(f"  {title}", f"{before:g}; {after:g}")
    for title, before, after, slack in zip(_TITLES, early, late, _SLACK, strict=True):
        if after > before + slack:
            raise BenchmarkError(f"the soak shows growth in {title}: from {before:.0f} to {after:.0f}")


async def _trials(rig: Rig, driver: Driver, wave: list[Key]) -> None:
    await driver.run(wave)
    await for_each(wave, lambda key: rig.api.send("DELETE", TRIAL.path(*key)))


async def _cycle(rig: Rig, driver: Driver, number: int) -> None:
    """A kind with a new name is installed, runs one Trial, and is removed."""
    kind, key = manifests.custom_kind(number), ("kinds", f"cycle-{number}")
    await arrive_late(rig, kind, key)
    await driver.complete(key, kind)
    await driver.wait([key], driver.succeeded)
    await rig.uninstall(kind)
    await rig.api.send("DELETE", TRIAL.path(*key))


async def _held(process: Process) -> _Held:
    async def is_empty() -> bool:
        return not await process.metric("trial_watcher_trials") + await process.metric("workqueue_depth")

    await until("the service to forget every Trial", is_empty, interval=0.1)
    tasks = await process.metric("trial_watcher_tasks")
    if not tasks:
        raise BenchmarkError("the service does not export trial_watcher_tasks")
    return _Held(round(process.megabytes, 1), tasks, process.sockets, len(await process.samples()))
