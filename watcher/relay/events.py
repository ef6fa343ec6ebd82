"""Following a folder of TensorBoard event files, and printing their scalars as JSON lines.

TensorBoard decodes the records. Finding them is done here, because its reader loads and checksums every
image and graph in Python, which would outlast a pod's grace period.
"""

import json
import os
import struct
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.util.tensor_util import make_ndarray

from watcher.relay.output import Output, open_regular

_HEADER = struct.Struct("<QI")  # a record's length, and a checksum of that
_FOOTER_BYTES = 4
_LARGEST_RECORD = 2**23
_TAGS_SHOWN = 8


class EventFolder:
    def __init__(self, folder: Path, metrics: list[str], output: Output) -> None:
        self._folder = folder
        self._metrics = metrics
        self._output = output
        self._offsets: dict[Path, int] = {}
        self._other_tags: set[str] = set()
        self._has_objective = False

    def relay(self) -> None:
        found: list[tuple[float, str, str]] = []
        for path in self._files():
            try:
                found.extend(self._scalars(path))
            except OSError as error:
                self._output.cannot_read(path, error)
        for _, name, value in sorted(found, key=itemgetter(0)):
            self._has_objective |= name == self._metrics[0]
            self._output.write(json.dumps({name: value}).encode() + b"\n")

    def finish(self) -> None:
        self.relay()
        if self._has_objective or self._output.complaints:
            return
        if self._offsets:
            tags = ", ".join(sorted(self._other_tags)) or "none"
            self._output.complain(f"No event file has that scalar; name one of the tags found: {tags}.")
        else:
            self._output.complain(
                f"No event file is under {self._folder}; write there, or correct the collector's path."
            )

    def _files(self) -> Iterator[Path]:
        def report(error: OSError) -> None:
            self._output.cannot_read(error.filename, error)

        for folder, _, names in os.walk(self._folder, onerror=report):
            yield from (Path(folder, name) for name in sorted(names) if "tfevents" in name)

    def _scalars(self, path: Path) -> Iterator[tuple[float, str, str]]:
        for record in self._new_records(path):
            try:
                event = Event.FromString(record)
            except DecodeError:
                continue
            for entry in event.summary.value:
                names = [name for name in self._metrics if _is_named(name, path.parent, entry.tag)]
                if not names and len(self._other_tags) < _TAGS_SHOWN and _number(entry):
                    self._other_tags.add(entry.tag)
                if names and (value := _number(entry)):
                    yield from ((event.wall_time, name, value) for name in names)

    def _new_records(self, path: Path) -> Iterator[bytes]:
        with open_regular(path) as file:
            size = os.fstat(file.fileno()).st_size
            if self._offsets.setdefault(path, 0) > size:
                self._offsets[path] = 0
            file.seek(self._offsets[path])
            while len(header := file.read(_HEADER.size)) == _HEADER.size:
                length, _ = _HEADER.unpack(header)
                end = file.tell() + length + _FOOTER_BYTES
                if end > size:
                    return  # still being written
                if length <= _LARGEST_RECORD:
                    yield file.read(length)
                self._offsets[path] = file.seek(end)


def _is_named(metric: str, folder: Path, tag: str) -> bool:
    """A metric's name is a tag, after any number of the folders that lead to the file."""
    if metric == tag:
        return True
    return metric.endswith(f"/{tag}") and f"{folder}/{tag}".endswith(f"/{metric}")


def _number(entry: Any) -> str:
    """The shortest spelling at the value's own precision. Empty for anything but one number."""
    match entry.WhichOneof("value"):
        case "simple_value":
            return str(numpy.float32(entry.simple_value))
        case "tensor" if all(axis.size == 1 for axis in entry.tensor.tensor_shape.dim):
            try:
                array = make_ndarray(entry.tensor)
            except (TypeError, ValueError, KeyError):
                return ""
            return str(array.flat[0]) if array.dtype.kind in "fiu" else ""
    return ""
