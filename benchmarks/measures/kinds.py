"""Job kinds: one that arrives late, many that are installed, and many in use."""

import time
from pathlib import Path

import yaml

from benchmarks import manifests
from benchmarks.api import CRD, TRIAL, Json, Kind, for_each, until
from benchmarks.driver import Key, driving, keys
from benchmarks.rig import Rig
from benchmarks.run import Run, spread

_REAL_CRDS = Path(__file__).resolve().parents[3] / "shared" / "upstream" / "crds"


async def late_crd(run: Run) -> None:
    async with run.rig() as rig, rig.controller():
        waits = [await arrive_late(rig, manifests.custom_kind(n), ("default", f"t-{n}")) for n in range(5)]
    run.report("New CRD to its waiting Trial's job, s", spread(waits, 2))


async def arrive_late(rig: Rig, kind: Kind, key: Key) -> float:
    """Install `kind` while a Trial waits for it, and return the seconds until the job exists."""

    async def is_waiting() -> bool:
        return b"KindNotInstalled" in await rig.api.send("GET", TRIAL.path(*key))

    await rig.api.send("POST", TRIAL.path(key[0]), manifests.trial(key[1], manifests.job(kind)))
    await until("a Trial to wait for its kind", is_waiting)
    started = time.monotonic()
    await rig.api.send("POST", CRD.path(), manifests.crd(kind))
    await until("the job of a new kind", lambda: rig.api.get(kind.path(*key)))
    return time.monotonic() - started


async def many_crds(run: Run) -> None:
    count = run.size(500)
    real = _real_crds()[:count]
    small = [manifests.crd(manifests.custom_kind(number)) for number in range(count - len(real))]
    async with run.rig() as rig:
        await for_each([*real, *small], rig.install)
        megabytes = len(await rig.api.send("GET", CRD.path())) / 1e6
        started = time.monotonic()
        async with rig.controller() as process:
            await until("the service to lead", lambda: process.metric("trial_watcher_cached_objects"), 0.1)
            await process.wait_ready()
            seconds = time.monotonic() - started
            await process.settle()
            run.report(
                f"{count} CRDs ({len(real)} real, {megabytes:.0f} MB): ready after, s", f"{seconds:.1f}"
            )
            run.report("  CPU-s to start with them", f"{process.cpu_seconds:.1f}")
            run.report(
                "  memory with them; peak, MB", f"{process.megabytes:.0f}; {process.peak_megabytes:.0f}"
            )
            wait = await arrive_late(rig, manifests.custom_kind(count), ("default", "late"))
            run.report("  one more CRD to its waiting Trial's job, s", f"{wait:.2f}")


def _real_crds() -> list[Json]:
    """Those of the training operators, where the tests' copy of them is present."""
    found: dict[str, Json] = {}
    for path in sorted(_REAL_CRDS.glob("*/*.yaml")):
        if path.parent.name != "katib":
            for crd in filter(None, yaml.load_all(path.read_bytes(), yaml.CSafeLoader)):
                crd["spec"].pop("conversion", None)  # no webhook runs here
                found[crd["metadata"]["name"]] = crd
    return list(found.values())


async def many_kinds(run: Run) -> None:
    kinds = [manifests.custom_kind(number) for number in range(run.size(50))]
    count = run.size(1000)
    async with run.rig() as rig:
        await for_each(map(manifests.crd, kinds), rig.install)
        async with rig.controller() as process, driving(rig.api, kinds) as driver:
            await driver.run(keys("warm-up", len(kinds)), kinds)
            await process.settle()
            rig.requests()
            cpu = process.cpu_seconds
            seconds = await driver.run(keys("trial", count), kinds)
            await process.settle()
            informers = await process.metric("trial_watcher_informers")
            run.report(f"{informers:.0f} kinds in use: Trials a second", f"{count / seconds:.0f}")
            run.report(
                "  CPU per Trial of those kinds, ms", f"{1000 * (process.cpu_seconds - cpu) / count:.1f}"
            )
            run.report("  requests per Trial of those kinds", f"{rig.work_requests().total() / count:.2f}")
            run.report("  memory with their informers, MB", f"{process.megabytes:.0f}")
