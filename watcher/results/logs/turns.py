"""Sharing the event loop between logs and everything else."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

SLICE_BYTES = 16 * 1024
_FAIR_SECONDS = 0.05
_PENALTY = 20


class Turns:
    """One slice of one log is parsed per pass of the loop, so a thousand busy logs delay it no more than one.

    A log that waits for its turn is not read from the network, which bounds its memory too.
    """

    def __init__(self) -> None:
        self._queue = asyncio.Lock()
        self._penalty_box = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._queue:
            started = time.thread_time()
            yield
            excess = time.thread_time() - started - _FAIR_SECONDS
            await asyncio.sleep(0)
        if excess > 0:
            async with self._penalty_box:  # so that all costly filters together get a small share
                await asyncio.sleep(excess * _PENALTY)
