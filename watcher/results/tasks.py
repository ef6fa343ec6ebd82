"""Runs the tasks and callbacks of one attempt's results, so that an exception harms that attempt alone."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, TypeVarTuple

from watcher.telemetry.probes import Health

Arguments = TypeVarTuple("Arguments")


class Tasks(NamedTuple):
    health: Health
    on_error: Callable[[Exception], None]

    def spawn(self, name: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self.health.spawn(name, work, self.on_error)

    def call(self, callback: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        try:
            callback(*arguments)
        except Exception as error:
            self.on_error(error)
