"""100,000 Trials, of which a tenth are live: memory, etcd's size, a restart, `status` and `ui`."""

import asyncio
import json
import subprocess
import sys
import time
from typing import Any

import aiohttp

from benchmarks import manifests
from benchmarks.api import CRD, EXPERIMENT, TRIAL, BenchmarkError, Json, Kind, for_each, until
from benchmarks.driver import driving, keys
from benchmarks.rig import Rig
from benchmarks.run import Run

_SEARCH_TRIALS = 100
_NAMESPACES = 10
_MODEL = "the-model"
_CURVE = (
    """awk 'BEGIN { for (n = 1; n <= 30; n++) print "epoch", n, "loss=" ${trialParameters.x} + 1 / n }'"""
)
_PATIENCE_SECONDS = 900


async def many_trials(run: Run) -> None:
    live, searches = run.size(10_000), run.size(900)
    async with run.rig(node=True) as rig:
        for number in range(_NAMESPACES):
            await rig.add_namespace(f"team-{number}")
        async with rig.controller() as process, driving(rig.api) as driver:
            experiment, trials = await _search_once(rig)
            driver.on_sight = "start"
            await for_each(running := keys("trial", live), driver.create)
            await driver.wait(running, driver.running, driver.job_started)
        await _copy(rig, experiment, trials, searches - 1)

        title = f"{await rig.api.count(TRIAL):,} Trials, of which {live:,} are live"
        run.report(f"{title}: etcd, MB", f"{await rig.etcd_megabytes():.0f}")
        async with driving(rig.api) as driver:
            driver.on_sight = "start"
            await driver.create(new := ("team-9", "new"))  # the last in every list
            started = time.monotonic()
            async with rig.controller(patience=_PATIENCE_SECONDS) as process:
                ready = time.monotonic()
                await driver.wait([new], driver.job_seen)
                await process.settle(_PATIENCE_SECONDS)
                run.report("  from a start to a new Trial's job, s", f"{driver.job_seen[new] - started:.1f}")
                run.report("  from a start to being ready, s", f"{ready - started:.1f}")
                run.report("  that start, CPU-s", f"{process.cpu_seconds:.0f}")
                memory = f"{process.megabytes:.0f}; {process.peak_megabytes:.0f}"
                run.report("  memory; at its peak, MB", memory)
        run.report("  `status` of one Experiment, s", f"{await _time_status(rig):.1f}")
        run.report("  `ui` until it shows that Experiment's Trials, s", f"{await _time_ui(rig):.1f}")


async def _search_once(rig: Rig) -> tuple[Json, list[Json]]:
    """A real search whose Trials print 30 epochs."""
    manifest = manifests.experiment(_MODEL, _SEARCH_TRIALS, 10)
    manifest["spec"]["trialTemplate"]["trialSpec"] = manifests.pod(_CURVE)
    await rig.api.send("POST", EXPERIMENT.path("team-0"), manifest)

    async def has_succeeded() -> bool:
        found = await rig.api.get(EXPERIMENT.path("team-0", _MODEL))
        return found is not None and found.holds("Succeeded")

    await until("the search to end", has_succeeded, interval=0.5)
    experiment = await rig.api.send("GET", EXPERIMENT.path("team-0", _MODEL))
    return json.loads(experiment), json.loads(await rig.api.send("GET", TRIAL.path("team-0")))["items"]


async def _copy(rig: Rig, experiment: Json, trials: list[Json], copies: int) -> None:
    """Stores the search again under other names, which takes a fifth of the time of running it."""
    uid = experiment["metadata"]["uid"]

    async def create(kind: Kind, original: Json, number: int, owner: str = uid) -> Any:
        text = json.dumps(original).replace(_MODEL, f"search-{number}").replace(uid, owner)
        copy, namespace = json.loads(text), f"team-{number % _NAMESPACES}"
        copy["metadata"] |= {"namespace": namespace, "resourceVersion": ""}
        return json.loads(await rig.api.send("POST", kind.path(namespace), copy))

    async def copy_search(number: int) -> None:
        made = (await create(EXPERIMENT, experiment, number))["metadata"]
        status = json.loads(json.dumps(experiment["status"]).replace(_MODEL, made["name"]))
        status["internal"] |= {"uid": made["uid"], "origin": uid}  # the Trials' names follow from the origin
        path = EXPERIMENT.path(made["namespace"], made["name"], "status")
        await rig.api.send("PATCH", path, {"status": status})
        for trial in trials:
            if "status" not in await create(TRIAL, trial, number, made["uid"]):
                raise BenchmarkError("the API server has dropped a copy's status")

    # Without its status subresource, a Trial can be created with its status.
    path = CRD.path("", "trials.kubeflow.org")
    [version] = json.loads(await rig.api.send("GET", path))["spec"]["versions"]

    async def serve(subresources: Json) -> None:
        async def is_in_force() -> bool:
            probe = manifests.trial("probe", manifests.job()) | {"status": {"startTime": manifests.now()}}
            answer = await rig.api.send("POST", f"{TRIAL.path('default')}?dryRun=All", probe)
            return ("status" in json.loads(answer)) != bool(subresources)

        await rig.api.send("PATCH", path, {"spec": {"versions": [version | {"subresources": subresources}]}})
        await until("the CRD's change", is_in_force, interval=0.2)

    await serve({})
    await for_each(range(copies), copy_search)
    await serve(version["subresources"])
    # That change has emptied the API server's cache. It answers this request once the cache is full again.
    await rig.api.send("GET", f"{TRIAL.path()}?resourceVersion=0&fieldSelector=metadata.name%3Dnone")


async def _command(rig: Rig, *words: str) -> asyncio.subprocess.Process:
    where = f"--kubeconfig={rig.folder / 'kubeconfig'}", "--namespace=team-0"
    return await asyncio.create_subprocess_exec(
        sys.executable, "-m", "watcher", *words, *where, stdout=subprocess.PIPE
    )


async def _time_status(rig: Rig) -> float:
    started = time.monotonic()
    process = await _command(rig, "status", _MODEL)
    if b"Succeeded" not in (await process.communicate())[0]:
        raise BenchmarkError("`trial-watcher status` does not show the Experiment")
    return time.monotonic() - started


async def _time_ui(rig: Rig) -> float:
    """To the HTML that has the charts, which need all Trials. `dashboard` measures a browser's time too."""
    started = time.monotonic()
    process = await _command(rig, "ui", "--no-browser")
    try:
        assert process.stdout is not None
        address = (await process.stdout.readline()).decode().strip()
        page = address.replace("/?", f"/experiments/team-0/{_MODEL}?")
        headers = {"Accept": "text/event-stream"}
        async with aiohttp.request("GET", page, headers=headers, read_bufsize=2**24) as stream:
            async for html in stream.content:
                if b"Learning curves" in html:
                    return time.monotonic() - started
        raise BenchmarkError("`trial-watcher ui` has not shown the Trials")
    finally:
        process.terminate()
        await process.wait()
