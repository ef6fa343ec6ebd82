"""Memory beside others' Jobs and with many live Trials; a burst, rest and a restart at that size."""

import asyncio
from functools import partial

from benchmarks import manifests
from benchmarks.api import JOB, TRIAL, for_each
from benchmarks.driver import Driver, Key, driving, keys
from benchmarks.rig import Rig
from benchmarks.run import Run

_REST_SECONDS = 60
_DIAGNOSIS_SECONDS = 8  # by then the controller has looked into why a job waits


async def foreign_jobs(run: Run) -> None:
    async with run.rig() as rig:
        await rig.add_namespace("others")

        async def add(key: Key) -> None:
            await rig.api.send("POST", JOB.path(key[0]), manifests.job(name=key[1]))

        for count in (0, run.size(10_000)):
            await for_each(keys("job", count, "others"), add)
            for name in run.controllers(floor=False):
                async with rig.controller(name) as process, driving(rig.api) as driver:
                    await driver.run(keys("trial", 20))
                    await process.settle()
                    run.report(
                        f"Memory beside {count:,} Jobs of others, MB", f"{process.megabytes:.0f}", name
                    )
                await rig.api.send("DELETE", TRIAL.path("default"))


async def live_trials(run: Run) -> None:
    count = run.size(10_000)
    for name in run.controllers(floor=False):
        async with run.rig() as rig:
            async with rig.controller(name) as process, driving(rig.api) as driver:
                await _burst(run, rig, driver, name, count)
                await process.settle()
                run.report(f"Memory with {count:,} live Trials, MB", f"{process.megabytes:.0f}", name)
                run.report("  at its peak, MB", f"{process.peak_megabytes:.0f}", name)

                rig.requests()
                rest = run.size(_REST_SECONDS)
                await asyncio.sleep(rest)
                title = f"Requests in {rest} s of rest, but for watches and the Lease"
                run.report(title, str(rig.work_requests().total()), name)

            rig.requests()
            async with rig.controller(name) as process:
                await process.settle()
                requests = rig.work_requests()
                lists = sum(number for (verb, _), number in requests.items() if verb == "list")
                run.report(f"Restart with {count:,} live Trials, CPU-s", f"{process.cpu_seconds:.1f}", name)
                run.report("  list requests; other requests", f"{lists}; {requests.total() - lists}", name)
                run.report("  peak memory, MB", f"{process.peak_megabytes:.0f}", name)


async def waiting_trials(run: Run) -> None:
    """The memory that the second half of the Trials adds. The first half pays for connections and caches."""
    half, suspended = run.size(2_000), manifests.job()
    suspended["spec"]["suspend"] = True
    for wait, template in (("is suspended", suspended), ("has no operator", manifests.job())):
        async with run.rig() as rig, rig.controller() as process, driving(rig.api) as driver:
            driver.on_sight, megabytes = "leave", []
            for batch in (keys("first", half), keys("second", half)):
                create = partial(driver.create, run_spec=template, objective=manifests.OBJECTIVE)
                await for_each(batch, create)
                await driver.wait(batch, driver.job_seen)
                await asyncio.sleep(_DIAGNOSIS_SECONDS)
                await process.settle()
                megabytes.append(process.megabytes)
            each = (megabytes[1] - megabytes[0]) * 1000 / half
            run.report(f"Memory for a Trial whose job {wait}, KB", f"{each:.1f}")


async def _burst(run: Run, rig: Rig, driver: Driver, name: str, count: int) -> None:
    """Start `count` Trials as fast as the server takes them, and time three others right behind them."""
    early, neighbour, stranger = ("default", "early"), ("default", "late"), ("others", "late")
    await rig.add_namespace("others")
    driver.on_sight = "start"
    await driver.create(early)
    await driver.wait([early], driver.running, driver.job_started)

    burst = keys("trial", count)
    await for_each(burst, driver.create, most=64)
    backlog = count + 1 - len(driver.job_seen)
    await asyncio.gather(driver.complete(early), driver.create(stranger), driver.create(neighbour))
    await driver.wait([*burst, neighbour, stranger], driver.running, driver.job_started)
    await driver.wait([early], driver.succeeded)

    run.report(f"Burst of {count:,} Trials: still without a job at its end", f"{backlog:,}", name)
    for title, seconds in (
        ("a job done to its Trial done", driver.succeeded[early] - driver.job_completed[early]),
        ("a new Trial to its job, other namespace", driver.job_seen[stranger] - driver.created[stranger]),
        ("a new Trial to its job, same namespace", driver.job_seen[neighbour] - driver.created[neighbour]),
    ):
        run.report(f"  then {title}, s", f"{seconds:.2f}", name)
