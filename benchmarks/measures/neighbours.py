"""How long one namespace waits beside another that does its worst, and what a throttling server costs."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from benchmarks import hindrances, manifests
from benchmarks.api import EXPERIMENT, TRIAL, Json, Kind, for_each, until
from benchmarks.driver import Driver, driving, keys
from benchmarks.rig import Rig
from benchmarks.run import Run, spread

_NOISY = "noisy"
_PROBES = 5


async def neighbours(run: Run) -> None:
    for measure in (_hanging_webhook, _costly_searches, _endless_bars, _limited_events, _throttling):
        await measure(run)


async def _hanging_webhook(run: Run) -> None:
    async with run.rig() as rig, rig.controller(), driving(rig.api) as driver:
        await rig.add_namespace(_NOISY)
        with hindrances.silent_port() as port:
            await _create(rig, hindrances.webhook(_NOISY, port))
            await asyncio.sleep(1)  # for the server to load it
            await for_each(keys("hangs", 100, _NOISY), driver.create)
            waits = await _probe(lambda name: _job_of(driver, name))
    run.report("Beside a webhook that hangs: Trial to its job, s", spread(waits, 2))


async def _costly_searches(run: Run) -> None:
    async with run.rig() as rig, rig.controller(), driving(rig.api, ()):
        await rig.add_namespace(_NOISY)
        for _, name in keys("costly", 6):
            await rig.api.send("POST", EXPERIMENT.path(_NOISY), hindrances.costly_search(name))
        await asyncio.sleep(10)  # for them to take every sampler that they can
        for algorithm in ("random", "grid", "sobol", "tpe"):
            waits = await _probe(lambda name: _first_trial_of(rig, name, algorithm))  # noqa: B023
            run.report(
                f"Beside six costly searches: {algorithm} search to its first Trial, s", spread(waits, 2)
            )


async def _endless_bars(run: Run) -> None:
    async def result_of(name: str) -> None:
        await driver.create(("default", name), manifests.pod("echo loss=1"), objective=manifests.OBJECTIVE)
        await driver.wait([("default", name)], driver.succeeded)

    async with run.rig(node=True) as rig, rig.controller() as process, driving(rig.api, ()) as driver:
        await rig.add_namespace(_NOISY)
        run.report("Alone: Trial to its result, with its pod's run, s", spread(await _probe(result_of), 2))
        for key in keys("bar", 16, _NOISY):
            await driver.create(key, manifests.pod(hindrances.ENDLESS_BAR), objective=manifests.OBJECTIVE)

        async def is_busy() -> bool:
            return await process.metric("trial_watcher_log_bytes_total") > 20e6

        await until("the bars to be read", is_busy, interval=0.5)
        run.report("Beside 16 endless progress bars: the same, s", spread(await _probe(result_of), 2))


async def _limited_events(run: Run) -> None:
    async with run.rig(limit_events=True) as rig, rig.controller() as process, driving(rig.api) as driver:
        await rig.add_namespace(_NOISY)
        await driver.run(keys("trial", 100, _NOISY))
        waits = await _probe(lambda name: _job_of(driver, name))
        dropped = await process.metric("trial_watcher_events_dropped_total")
    run.report(f"With {dropped:.0f} Events refused by EventRateLimit: Trial to its job, s", spread(waits, 2))


async def _throttling(run: Run) -> None:
    async with run.rig() as rig, driving(rig.api) as driver:
        for manifest in hindrances.rejecting_level(rig.account):
            await _create(rig, manifest)
        async with rig.controller() as process:
            seconds = await driver.run(keys("trial", 60))
            samples = await process.samples()
    refused = sum(each.value for each in samples if each.labels.get("code") == "429" and "total" in each.name)
    run.report(
        "Under a PriorityLevel that rejects: 60 Trials, s; answers 429", f"{seconds:.1f}; {refused:.0f}"
    )


async def _create(rig: Rig, manifest: Json) -> None:
    await rig.api.send("POST", Kind(manifest["apiVersion"], manifest["kind"]).path(), manifest)


async def _probe(act: Callable[[str], Awaitable[None]]) -> list[float]:
    waits = []
    for _, name in keys(f"probe-{time.monotonic_ns()}", _PROBES):
        started = time.monotonic()
        await act(name)
        waits.append(time.monotonic() - started)
        await asyncio.sleep(0.3)
    return waits


async def _job_of(driver: Driver, name: str) -> None:
    await driver.create(("default", name))
    await driver.wait([("default", name)], driver.job_seen)


async def _first_trial_of(rig: Rig, name: str, algorithm: str) -> None:
    async def has_trial() -> bool:
        return name.encode() in await rig.api.send("GET", TRIAL.path("default"))

    experiment = manifests.experiment(name, 1, 1)
    experiment["spec"]["algorithm"]["algorithmName"] = algorithm
    experiment["spec"]["parameters"][0]["feasibleSpace"]["step"] = "0.1"
    await rig.api.send("POST", EXPERIMENT.path("default"), experiment)
    await until(f"the first Trial of {name}", has_trial)
