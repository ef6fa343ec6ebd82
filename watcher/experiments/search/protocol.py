"""What the service and a sampler process say to each other, as one line of JSON each way."""

from typing import Any

from msgspec import Struct

from watcher.api.experiment import ParameterSpec, Point


class Setup(Struct, frozen=True):
    algorithm: str
    settings: dict[str, Any]
    parameters: tuple[ParameterSpec, ...]
    seed: int
    parallel: int = 1
    covered: str = ""  # see Coverage.stored


class Record(Struct, frozen=True, array_like=True, gc=False):
    """What is known of one Trial, or of a point that was proposed for it."""

    name: str
    point: Point
    finished: bool = False
    loss: float | None = None
    seconds: float = 1


class Request(Struct, frozen=True):
    search: int
    setup: Setup | None  # only if this process does not know the search yet
    records: list[Record]  # only those that it has not had
    wanted: list[tuple[int, str]]  # indexes and names of Trials
    alive: set[int]  # the process forgets all other searches


class Reply(Struct, frozen=True):
    points: list[Point] = []  # for the first of the wanted Trials; at least one, unless there is an error
    error: str = ""
