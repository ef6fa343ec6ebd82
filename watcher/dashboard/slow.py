"""What a screen shows only once it is computed, such as the importances."""

import asyncio
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

_SLOW_VALUES_KEPT = 64
_PAUSE_FACTOR = 5  # after a slow computation, pause this many times as long as it took


@dataclass
class _SlowValue:
    """A cached result of `refresh`, with the earliest time at which it may be computed again."""

    value: Any = None
    version: Hashable = None
    due: float = 0
    task: asyncio.Task[None] | None = None


class SlowValues:
    """Runs slow computations in threads, and keeps their results. Use it from the event loop only."""

    def __init__(self, redraw: Callable[[], None]) -> None:
        self._redraw = redraw
        self._slow: LRUCache[Hashable, _SlowValue] = LRUCache(_SLOW_VALUES_KEPT)

    def last_value(self, key: Hashable) -> Any:
        """What `refresh` has last computed for `key`. None before the first time."""
        return self._slow.get(key, _SlowValue()).value

    def cancel(self) -> None:
        """For the program's end, at which a thread may fail in ways that concern nobody."""
        for known in self._slow.values():
            if known.task:
                known.task.cancel()

    def refresh(self, key: Hashable, version: Hashable, compute: Callable[[], object]) -> None:
        """If `version` has changed, runs the slow `compute` in a thread, and then redraws the screens."""
        known = self._slow.setdefault(key, _SlowValue())

        async def run() -> None:
            started = time.monotonic()
            try:
                value = await asyncio.to_thread(compute)
            finally:
                known.due = time.monotonic() + _PAUSE_FACTOR * (time.monotonic() - started)
                known.version, known.task = version, None
            if value != known.value:
                known.value = value
                self._redraw()

        if known.version != version and known.task is None and time.monotonic() >= known.due:
            known.task = asyncio.create_task(run())
