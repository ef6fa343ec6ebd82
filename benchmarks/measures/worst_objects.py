"""How long the worst legal objects pause the event loop, and how much memory they take."""

from benchmarks import manifests
from benchmarks.api import EXPERIMENT, JOB, POD, TRIAL, Json, Kind, for_each, until
from benchmarks.process import Process
from benchmarks.rig import Rig
from benchmarks.run import Run
from benchmarks.worst import CASES, WIDGET


async def worst_objects(run: Run) -> None:
    for title, case in CASES.items():
        async with run.rig() as rig:
            await rig.install(manifests.crd(WIDGET))
            async with rig.controller() as process:
                await _store(rig, case(min(run.scale, 1)))
                first = await _figures(process)
            async with rig.controller() as process:  # a new leader meets them all at once
                second = await _figures(process)
            outcome = await _outcome(rig)
        pause, peak = map(max, first, second)
        run.report(f"{title}: longest pause, ms; peak memory, MB", f"{pause:.0f}; {peak:.0f} ({outcome})")


async def _store(rig: Rig, objects: list[Json]) -> None:
    async def store(manifest: Json) -> None:
        kind = Kind(manifest["apiVersion"], manifest["kind"])
        await rig.api.send("POST", kind.path("default"), manifest)

        async def has_status() -> bool:
            found = await rig.api.get(kind.path("default", manifest["metadata"]["name"]))
            return found is not None and found.status is not None

        if kind in (TRIAL, EXPERIMENT):
            await until(f"the status of {manifest['metadata']['name']}", has_status, interval=0.5)

    await for_each(objects, store)


async def _figures(process: Process) -> tuple[float, float]:
    await process.settle()
    return 1000 * await process.metric("trial_watcher_loop_lag_max_seconds"), process.peak_megabytes


async def _outcome(rig: Rig) -> str:
    """Shows how far the objects got, since one that is refused early would prove little."""
    counts = [await rig.api.count(kind) for kind in (JOB, POD, WIDGET)]
    return f"{sum(counts):,} jobs"
