"""What a plain Trial costs, how many go through in a second, and how fast one is answered."""

import asyncio
import statistics
from collections import defaultdict
from typing import NamedTuple

from benchmarks.driver import driving, keys
from benchmarks.rig import FLOOR
from benchmarks.run import Run, spread

_WARM_UP = 50
_PAUSE_SECONDS = 0.05


class _Round(NamedTuple):
    rate: float
    cpu_ms: float
    server_cpu_ms: float
    requests: float
    reads: float
    saved: float


async def throughput(run: Run) -> None:
    count = run.size(1000)
    rounds: defaultdict[str, list[_Round]] = defaultdict(list)
    for _ in range(run.rounds):
        for name in run.controllers():  # in turns, so that a change in the machine's load hits all
            rounds[name].append(await _round(run, name, count))
    for name, results in rounds.items():
        rates, cpu, server_cpu, requests, reads, saved = zip(*results, strict=True)
        run.report("Requests per Trial", spread(requests, 2), name)
        run.report("  of which reads", spread(reads, 2), name)
        run.report("  saved by jobs that ended at once", spread(saved, 2), name)
        run.report(f"Trials a second, over {count:,}", spread(rates, 0), name)
        if FLOOR in rounds:
            shares = [rate / floor.rate for rate, floor in zip(rates, rounds[FLOOR], strict=True)]
            run.report("  as a share of the floor", spread(shares, 2), name)
        run.report("Controller CPU per Trial, ms", spread(cpu, 1), name)
        if FLOOR in rounds:
            ratios = [spent / floor.cpu_ms for spent, floor in zip(cpu, rounds[FLOOR], strict=True)]
            run.report("  as a multiple of the floor's", spread(ratios, 1), name)
        run.report("API server and etcd CPU per Trial, ms", spread(server_cpu, 1), name)


async def _round(run: Run, name: str, count: int) -> _Round:
    trials = keys("trial", count)
    async with run.rig() as rig, rig.controller(name) as process, driving(rig.api) as driver:
        await driver.run(keys("warm-up", _WARM_UP))
        await process.settle()
        rig.requests()
        cpu, server_cpu = process.cpu_seconds, rig.server_cpu_seconds()
        seconds = await driver.run(trials)
        await process.settle()
        cpu, server_cpu = process.cpu_seconds - cpu, rig.server_cpu_seconds() - server_cpu
        requests = rig.work_requests()
    reads = sum(number for (verb, _), number in requests.items() if verb in ("get", "list"))
    # On a busy machine, a job can end before its Trial is marked as running. That write is then not made.
    saved = sum(key not in driver.running for key in trials)
    per_trial = (1000 * cpu, 1000 * server_cpu, requests.total(), reads, saved)
    return _Round(count / seconds, *(total / count for total in per_trial))


async def latency(run: Run) -> None:
    trials = keys("trial", run.size(50))
    for name in run.controllers():
        async with run.rig() as rig, rig.controller(name), driving(rig.api) as driver:
            await driver.run(keys("warm-up", _WARM_UP))
            driver.on_sight = "leave"
            for key in trials:
                await asyncio.sleep(_PAUSE_SECONDS)
                await driver.create(key)
                await driver.wait([key], driver.job_seen, driver.running)
                await asyncio.sleep(_PAUSE_SECONDS)
                await driver.complete(key)
                await driver.wait([key], driver.succeeded, driver.job_gone)
        for title, start, end in (
            ("Trial created to job", driver.created, driver.job_seen),
            ("Job done to Trial done", driver.job_completed, driver.succeeded),
        ):
            waits = [1000 * (end[key] - start[key]) for key in trials]
            run.report(f"{title}, idle, p50, ms", f"{statistics.median(waits):.1f}", name)
