"""What a running controller uses, as the kernel counts it."""

import asyncio
import re
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import psutil
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from benchmarks.api import PATIENCE_SECONDS, BenchmarkError, until
from watcher.local.component import Component

_QUIET_SECONDS = 2.0
_QUIET_CPU_SECONDS = 0.035
_QUIET_SERVER_CPU_SECONDS = 0.5


class Process:
    def __init__(self, component: Component, port: int, server_cpu_seconds: Callable[[], float]) -> None:
        self._component = component
        self._server_cpu_seconds = server_cpu_seconds
        self._process = psutil.Process(component.pid)
        self._url = f"http://127.0.0.1:{port}"

    @property
    def cpu_seconds(self) -> float:
        """Since its start, without its sampler processes."""
        return sum(self._process.cpu_times()[:2])

    @property
    def megabytes(self) -> float:
        return self._process.memory_info().rss / 1e6

    @property
    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6

    @property
    def sockets(self) -> int:
        return len(self._process.net_connections("tcp"))

    @property
    def samplers(self) -> list[psutil.Process]:
        return self._process.children()

    async def samples(self) -> list[Sample]:
        families = text_string_to_metric_families(await self._get("/metrics"))
        return [sample for family in families for sample in family.samples]

    async def metric(self, name: str) -> float:
        return sum(sample.value for sample in await self.samples() if sample.name == name)

    async def wait_ready(self, patience: float = PATIENCE_SECONDS) -> None:
        async def ready() -> bool:
            self._component.check()
            try:
                await self._get("/readyz")
            except aiohttp.ClientError:
                return False
            return True

        await until(f"{self._component.name} to be ready", ready, 0.2, patience)

    async def settle(self, patience: float = PATIENCE_SECONDS) -> None:
        """Wait until it and the server are both quiet: it is also quiet while it waits for a long list."""

        async def quiet() -> bool:
            own, server = self.cpu_seconds, self._server_cpu_seconds()
            await asyncio.sleep(_QUIET_SECONDS)
            return (
                self.cpu_seconds - own < _QUIET_CPU_SECONDS
                and self._server_cpu_seconds() - server < _QUIET_SERVER_CPU_SECONDS
            )

        await until(f"{self._component.name} to come to rest", quiet, 0, patience)

    def check(self) -> None:
        """A figure counts only if nothing crashed on the way."""
        self._component.check()
        for line in self._component.log_file.read_text().splitlines():
            if '"traceback":' in line:
                raise BenchmarkError(f"{self._component.name} logged an exception: {line}")

    @asynccontextmanager
    async def profiled(self, folder: Path | None) -> AsyncIterator[None]:
        """Write py-spy's folded stacks, which flame graph tools read, to a file in `folder`."""
        if folder is None:
            yield
            return
        pid = self._process.pid
        spy = await asyncio.create_subprocess_exec(
            *(Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking", "--function"),
            *("--format=raw", f"--pid={pid}", f"--output={folder / f'{pid}.txt'}"),
            stdout=sys.stderr,
        )
        try:
            yield
        finally:
            if spy.returncode is None:
                spy.send_signal(signal.SIGINT)
            await spy.wait()

    async def _get(self, path: str) -> str:
        async with aiohttp.request("GET", self._url + path, raise_for_status=True) as response:
            return await response.text()
