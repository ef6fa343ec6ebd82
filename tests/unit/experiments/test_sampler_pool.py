"""Real sampler processes: their limits, their isolation and their end."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.unit.experiments.builders import double, manifest, read
from watcher.experiments.sampling.pool import SamplerPool, SearchError
from watcher.search.samplers.protocol import Journal, Question, Setup, Wanted

FIRST, SECOND = Question([Wanted(0, "first")]), Question([Wanted(1, "second")])


def journal(algorithm="random"):
    return Journal(Setup(algorithm, {}, read(manifest([double("x"), double("y")])).spec.parameters, seed=1))


def with_pool(scenario, **limits):
    async def run():
        pool = SamplerPool(**limits)
        try:
            await scenario(pool)
        finally:
            await pool.close()

    asyncio.run(run())


def test_one_process_starts_on_demand_and_is_replaced_when_it_dies():
    async def scenario(pool):
        search = journal()
        assert pool.pids == []
        first = await pool.ask(search, FIRST)
        await asyncio.gather(*(pool.ask(journal(), FIRST) for _ in range(10)))
        [pid] = pool.pids
        os.kill(pid, signal.SIGKILL)
        while pool.pids:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        assert await pool.ask(search, FIRST) == first != await pool.ask(search, SECOND)

    with_pool(scenario)


@pytest.mark.slow
def test_a_sampler_that_hangs_harms_only_its_search():
    async def scenario(pool):
        await pool.ask(journal(), FIRST)
        [frozen] = pool.pids
        os.kill(frozen, signal.SIGSTOP)
        stuck = asyncio.create_task(pool.ask(journal(), FIRST))
        await asyncio.sleep(0)
        assert await pool.ask(journal(), FIRST)
        assert not stuck.done()
        with pytest.raises(SearchError, match="took more than 15 s"):
            await stuck
        assert frozen not in pool.pids

    with_pool(scenario, seconds=15)


def test_memory_is_limited():
    async def scenario(pool):
        with pytest.raises(SearchError):
            await pool.ask(journal("bayesianoptimization"), FIRST)

    with_pool(scenario, memory_bytes=32 * 1024 * 1024, seconds=20)


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['cmaes'] = None")
    monkeypatch.syspath_prepend(tmp_path)

    async def scenario(pool):
        with pytest.raises(SearchError, match=r"cmaes is not installed: install the extra `search`"):
            await pool.ask(journal("cmaes"), FIRST)
        assert await pool.ask(journal(), FIRST)

    with_pool(scenario)


PARENT = """
import asyncio, sys
import watcher.cli, watcher.service
from watcher.api.experiment import FeasibleSpace, ParameterSpec
from watcher.experiments.sampling.pool import SamplerPool
from watcher.search.samplers.protocol import Journal, Question, Setup, Wanted

async def main():
    pool = SamplerPool()
    setup = Setup("tpe", {}, (ParameterSpec("x", "int", FeasibleSpace(1, 9)),), 1)
    await pool.ask(Journal(setup), Question([Wanted(0, "a")]))
    print(*pool.pids, *{"optuna", "numpy", "scipy"} & set(sys.modules), flush=True)
    await asyncio.sleep(100)

asyncio.run(main())
"""


def test_the_service_imports_no_sampler_and_takes_its_child_along():
    root = Path(__file__).parents[3]
    with subprocess.Popen(
        [sys.executable, "-c", PARENT], stdout=subprocess.PIPE, text=True, cwd=root
    ) as parent:
        try:
            child, *imported = parent.stdout.readline().split()
        finally:
            parent.kill()
    assert imported == []

    def is_alive():
        try:
            return "zombie" not in Path(f"/proc/{child}/status").read_text()
        except OSError:
            return False

    deadline = time.monotonic() + 20
    while is_alive():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_sampler_process_prints_nothing_into_the_controllers_log():
    command = [sys.executable, "-m", "watcher.experiments.sampling.worker", str(2**31), "random"]
    done = subprocess.run(command, input=b"", capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
