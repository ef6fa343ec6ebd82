"""Many logs followed at once, first quiet and then all at full speed."""

import os
import shlex
import time

from benchmarks import manifests
from benchmarks.api import for_each, until
from benchmarks.driver import Key, driving, keys
from benchmarks.run import Run

_LINE = "INFO training: a line of the usual length, with a batch and a rate, and no metric\n"
_BLOCK = _LINE * 99 + "step 100 loss=0.4375\n"
_BLOCKS = 12
_STAMP_BYTES = 31  # the node puts the time before each line


async def log_streams(run: Run) -> None:
    count = run.size(1000)
    async with run.rig(node=True) as rig, rig.controller() as process, driving(rig.api, ()) as driver:
        text, gate = rig.folder / "log.txt", rig.folder / "gate"
        text.write_text(_BLOCK * _BLOCKS)
        os.mkfifo(gate)
        script = "echo loss=1; read line < {}; cat {}; exec sleep 3600"
        pod = manifests.pod(script.format(shlex.quote(str(gate)), shlex.quote(str(text))))
        quiet_bytes = count * (_STAMP_BYTES + len("loss=1\n"))
        busy_bytes = count * _BLOCKS * (len(_BLOCK) + _STAMP_BYTES * _BLOCK.count("\n"))

        async def create(key: Key) -> None:
            await driver.create(key, pod, objective=manifests.OBJECTIVE)

        async def wait_for_bytes(total: int) -> None:
            async def read() -> bool:
                return await process.metric("trial_watcher_log_bytes_total") >= total

            await until(f"{total:,} bytes of logs to be read", read, interval=0.25)

        with gate.open("r+b", buffering=0) as opener:
            await for_each(keys("trial", count), create)
            await wait_for_bytes(quiet_bytes)
            await process.settle()
            streams = await process.metric("trial_watcher_log_streams")
            run.report(f"{streams:,.0f} quiet log streams: memory, MB", f"{process.megabytes:.0f}")

            started, cpu = time.monotonic(), process.cpu_seconds
            opener.write(b"\n" * count)
            await wait_for_bytes(quiet_bytes + busy_bytes)
            seconds, cpu = time.monotonic() - started, process.cpu_seconds - cpu
        megabytes = busy_bytes / 1e6
        run.report(f"  all busy, {megabytes:.0f} MB in all: MB/s", f"{megabytes / seconds:.1f}")
        run.report("  MB of logs per CPU-s of the controller", f"{megabytes / cpu:.1f}")
        run.report("  peak memory while they are busy, MB", f"{process.peak_megabytes:.0f}")
