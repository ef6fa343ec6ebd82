"""Experiments from end to end: the local node runs each Trial's pod, and its log gives the objective."""

import time

from benchmarks import manifests
from benchmarks.api import EXPERIMENT, for_each, until
from benchmarks.driver import Key, driving, keys
from benchmarks.process import Process
from benchmarks.rig import Rig
from benchmarks.run import Run

_PARALLEL = 30
_PER_NAMESPACE = 4


async def long_experiment(run: Run) -> None:
    await _measure(run, [("default", "long")], run.size(15_000))


async def many_experiments(run: Run) -> None:
    names = [name for _, name in keys("experiment", run.size(120))]
    await _measure(run, [(f"team-{n // _PER_NAMESPACE}", name) for n, name in enumerate(names)], 40)


async def _measure(run: Run, experiments: list[Key], trials_each: int) -> None:
    total = len(experiments) * trials_each
    async with run.rig(node=True) as rig, rig.controller() as process, driving(rig.api, ()) as driver:

        async def create(key: Key) -> None:
            await rig.api.send(
                "POST", EXPERIMENT.path(key[0]), manifests.experiment(key[1], trials_each, _PARALLEL)
            )

        await for_each({namespace for namespace, _ in experiments} - {"default"}, rig.add_namespace)
        rig.requests()
        started = time.monotonic()
        cpu_at = [process.cpu_seconds]  # after each tenth of the Trials
        await for_each(experiments, create)
        for tenth in range(1, 11):
            await driver.wait_until(lambda: len(driver.succeeded) >= total * tenth // 10)  # noqa: B023
            cpu_at.append(process.cpu_seconds)
        for key in experiments:
            await _succeed(rig, key)
        seconds = time.monotonic() - started
        await process.settle()

        peak, samplers = process.peak_megabytes, _sampler_megabytes(process)
        requests = rig.work_requests()
        rows = {
            "Trials a second": f"{total / seconds:.0f}",
            "requests per Trial": f"{requests.total() / total:.2f}",
            "lists of pods in all": f"{requests['list', 'pods']}",
            "CPU per Trial, ms": f"{1000 * (cpu_at[-1] - cpu_at[0]) / total:.1f}",
            "peak memory; sampler's memory, MB": f"{peak:.0f}; {samplers:.0f}",
        }
        if len(experiments) == 1:
            first, last = (10_000 * (cpu_at[n + 1] - cpu_at[n]) / total for n in (0, 9))
            rows["CPU per Trial in the first; last tenth, ms"] = f"{first:.1f}; {last:.1f}"
        for title, value in rows.items():
            run.report(f"{len(experiments)} x {trials_each:,} Trials, {_PARALLEL} parallel: {title}", value)


async def _succeed(rig: Rig, key: Key) -> None:
    async def succeeded() -> bool:
        found = await rig.api.get(EXPERIMENT.path(*key))
        return found is not None and found.holds("Succeeded")

    await until(f"Experiment {key[1]} to succeed", succeeded, interval=0.2)


def _sampler_megabytes(process: Process) -> float:
    return sum(sampler.memory_info().rss for sampler in process.samplers) / 1e6
