"""How soon `trial-watcher ui` shows a large Experiment in Chromium, and then a new value."""

import asyncio
import json
import random
import subprocess
import sys
import time
from typing import Any

from benchmarks import manifests
from benchmarks.api import EXPERIMENT, TRIAL, BenchmarkError, Json, for_each, until
from benchmarks.rig import Rig
from benchmarks.run import Run, spread
from tests.harness.browser import chromium
from tests.harness.studies import assignments, stored_status
from watcher.api.labels import KATIB_EXPERIMENT

_STEPS = 30
_RUNNING = 10
_UPDATES = 10
_OBJECTIVE = manifests.OBJECTIVE | {"additionalMetricNames": ["accuracy"]}
_PAGE = "/experiments/default/large"
_MARKS = {
    "its numbers": "#tiles",
    "its first rows": "#trials td",
    "its whole table": "#pages",
    "its first chart": "#best .point",
}


async def dashboard(run: Run) -> None:
    count = max(run.size(5000), 2 * _RUNNING)
    times: dict[str, list[float]] = {}
    async with run.rig() as rig:
        await _fill(rig, count)
        for number in range(run.rounds):
            with chromium(rig.folder / f"profile-{number}") as tab:
                await _measure(rig, tab, number, times)
    for title, seconds in times.items():
        run.report(f"{count:,} Trials: {title}, s", spread(seconds, 2))


async def _fill(rig: Rig, count: int) -> None:
    """No controller runs. The statuses are made up, with two curves each."""
    dice = random.Random(0)
    manifest = manifests.experiment("large", count, _RUNNING)
    manifest["spec"]["objective"] = _OBJECTIVE
    created = json.loads(await rig.api.send("POST", EXPERIMENT.path("default"), manifest))
    status = {"conditions": [{"type": "Running", "status": "True"}], "trials": count}
    await rig.api.send("PATCH", EXPERIMENT.path("default", "large", "status"), {"status": status})
    owner = {"apiVersion": EXPERIMENT.api_version, "kind": EXPERIMENT.kind, "controller": True}
    owner |= {"name": "large", "uid": created["metadata"]["uid"]}

    async def add(number: int) -> None:
        point = {name: dice.random() for name in "xyz"}
        trial = manifests.trial(
            f"t-{number}", manifests.job(), objective=_OBJECTIVE, parameterAssignments=assignments(point)
        )
        trial["metadata"] |= {"ownerReferences": [owner], "labels": {KATIB_EXPERIMENT: "large"}}
        await rig.api.send("POST", TRIAL.path("default"), trial)
        await _set_status(rig, number, point["x"])

    await for_each(range(count), add)


async def _set_status(rig: Rig, number: int, last: float) -> None:
    losses = [round(last + 1 / step - 1 / _STEPS, 5) for step in range(1, _STEPS + 1)]
    curves = {"loss": losses, "accuracy": [round(1 / (1 + each), 5) for each in losses]}
    state = "Running" if number < _RUNNING else "Succeeded"
    status: Json = stored_status(curves, state, "Job has succeeded", int(time.time()) - 60)
    await rig.api.send("PATCH", TRIAL.path("default", f"t-{number}", "status"), {"status": status})


async def _measure(rig: Rig, tab: Any, round_number: int, times: dict[str, list[float]]) -> None:
    async def time_until(title: str, started: float, expression: str) -> None:
        await until(title, lambda: asyncio.to_thread(tab.value, expression), interval=0.05)
        times.setdefault(title, []).append(time.monotonic() - started)

    async def view(how: str, address: str) -> None:
        started = time.monotonic()
        tab.open(address)
        for what, selector in _MARKS.items():
            await time_until(f"{how}, to {what}", started, f"!!document.querySelector('{selector}')")

    tab.look_like(1280, 900)
    launched = time.monotonic()
    options = ["ui", "--no-browser", f"--kubeconfig={rig.folder / 'kubeconfig'}"]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "watcher", *options, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    try:
        assert process.stdout is not None
        if not (address := (await process.stdout.readline()).decode().strip()):
            raise BenchmarkError("`trial-watcher ui` has ended without printing its address")
        times.setdefault("from the command to its address", []).append(time.monotonic() - launched)
        await view("opened at once", address.replace("/?", f"{_PAGE}?"))
        for update in range(_UPDATES):
            value = 1000 * (round_number + 1) + update + 0.5
            await asyncio.sleep(random.Random(update).random())  # so as not to fall into step with the server
            started = time.monotonic()
            await _set_status(rig, update % _RUNNING, value)
            shown = f"document.querySelector('#running').textContent.includes('{value}')"
            await time_until("from a status write to the page", started, shown)
        await view("opened again", address.partition("/?")[0] + _PAGE)
    finally:
        process.terminate()
        await process.wait()
