"""One run of the benchmarks: its settings, and the table that it fills."""

import os
import statistics
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.rig import FLOOR, KOPF, WATCHER, Rig, fresh_rig


@dataclass
class Run:
    scale: float
    rounds: int
    peers: bool
    profiles: Path | None
    rows: dict[str, dict[str, str]] = field(default_factory=dict)
    loads: list[float] = field(default_factory=list)

    def size(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def controllers(self, *, floor: bool = True) -> list[str]:
        if not self.peers:
            return [WATCHER]
        return [WATCHER, FLOOR, KOPF] if floor else [WATCHER, KOPF]

    def rig(self, *, node: bool = False, limit_events: bool = False) -> AbstractAsyncContextManager[Rig]:
        self.loads.append(os.getloadavg()[0])
        return fresh_rig(self.profiles, node=node, limit_events=limit_events)

    def report(self, row: str, value: str, controller: str = WATCHER) -> None:
        self.rows.setdefault(row, {})[controller] = value


def spread(values: Sequence[float], digits: int) -> str:
    """The median, with the range if there is one."""
    median, least, most = (f"{pick(values):.{digits}f}" for pick in (statistics.median, min, max))
    return median if least == most else f"{median} ({least}-{most})"
