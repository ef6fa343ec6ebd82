"""How much of etcd the status writes of large, running Trials take."""

import asyncio

from benchmarks import manifests
from benchmarks.api import for_each
from benchmarks.driver import Key, driving, keys
from benchmarks.run import Run

_TRIALS = 50
_PADDING_BYTES = 145_000
_SECONDS = 60
_KEPT_SECONDS = 600  # the API server compacts every 5 minutes, up to the revision of the time before


async def large_trials(run: Run) -> None:
    async with run.rig(node=True) as rig, rig.controller() as process, driving(rig.api, ()) as driver:
        pod = manifests.pod("step=0; while sleep 1; do step=$((step + 1)); echo loss=$step; done")
        pod["metadata"] = {"annotations": {"padding": "x" * _PADDING_BYTES}}

        async def create(key: Key) -> None:
            await driver.create(key, pod, objective=manifests.OBJECTIVE)

        await for_each(trials := keys("trial", _TRIALS), create)
        await driver.wait(trials, driver.running)
        await asyncio.sleep(_SECONDS / 3)  # the pods start
        before, _ = await rig.etcd_megabytes(), rig.requests()
        await asyncio.sleep(_SECONDS)
        grown, writes = await rig.etcd_megabytes() - before, rig.requests()["patch", "trials/status"]
        streams = await process.metric("trial_watcher_log_streams")
    run.report(f"{streams:.0f} running Trials of 150 KB: status writes a second", f"{writes / _SECONDS:.1f}")
    run.report("  growth of etcd at that rate in 10 minutes, MB", f"{grown * _KEPT_SECONDS / _SECONDS:.0f}")
