"""The wire protocol of list and watch. Objects stay undecoded JSON."""

import random
from collections.abc import AsyncGenerator, AsyncIterator
from functools import partial
from typing import NamedTuple

import msgspec

from watcher.api.model import decode
from watcher.kube.errors import TransientError, error_from
from watcher.kube.resource import Resource
from watcher.kube.transport import AnswerTooLargeError, Transport
from watcher.kube.turns import off_loop_if_large

WATCH_SECONDS = 60
_PAGE_BYTES = 16 * 1024 * 1024


class Selection(NamedTuple):
    """Which objects to follow."""

    resource: Resource
    namespace: str = ""
    labels: str = ""
    fields: str = ""

    def query(self) -> list[tuple[str, str]]:
        selectors = [("labelSelector", self.labels), ("fieldSelector", self.fields)]
        return [(name, selector) for name, selector in selectors if selector]


class _Position(msgspec.Struct, rename="camel"):
    resource_version: str = "0"
    token: str = msgspec.field(default="", name="continue")


class _Positioned(msgspec.Struct):
    metadata: _Position


class Page(_Positioned):
    items: list[msgspec.Raw] | None = None

    @property
    def version(self) -> int:
        return int(self.metadata.resource_version)


class Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw

    @property
    def version(self) -> int:
        position: _Positioned = decode(self.object, _Positioned)
        return int(position.metadata.resource_version)


async def list_pages(transport: Transport, selection: Selection, page_size: int = 500) -> AsyncIterator[Page]:
    """Yields the pages of a consistent list. A list with resourceVersion=0 could be stale and unpaged.

    The API server limits a page only by its count of items, so a page with too many bytes is requested again
    with a lower limit.
    """
    path = selection.resource.path(selection.namespace)
    token, size = "", page_size
    while True:
        query = [*selection.query(), ("limit", str(size)), *([("continue", token)] if token else [])]
        try:
            raw = await transport.send("GET", path, query, most_bytes=_PAGE_BYTES if size > 1 else None)
        except AnswerTooLargeError:
            size = max(1, size // 8)
            continue
        page: Page = await off_loop_if_large(len(raw), partial(decode, raw, Page))
        if len(raw) < _PAGE_BYTES // 4:
            size = min(page_size, size * 2)
        yield page
        if not (token := page.metadata.token):
            return


async def list_from_cache(transport: Transport, selection: Selection) -> AsyncIterator[Page]:
    """Yields one page with every object, from the API server's cache. That is fast, but may be stale."""
    path = selection.resource.path(selection.namespace)
    raw = await transport.send("GET", path, [*selection.query(), ("resourceVersion", "0")])
    yield await off_loop_if_large(len(raw), partial(decode, raw, Page))


async def watch_events(
    transport: Transport, selection: Selection, version: int, seconds: int = WATCH_SECONDS
) -> AsyncGenerator[Event | None]:
    """Yields None once the server has accepted the watch, and then the events after `version`.

    With version 0, it first yields each object in the API server's cache as added. Those may be stale.
    """
    lifetime = random.randint(seconds, seconds * 3 // 2)
    query = [
        *selection.query(),
        ("watch", "true"),
        # With bookmarks, the API server takes version 0 for a streamed list, which needs a recent etcd.
        ("allowWatchBookmarks", "true" if version else "false"),
        ("resourceVersion", str(version)),
        ("timeoutSeconds", str(lifetime)),
    ]
    # The server ends the watch on time, so a stream that outlives it is a half-open socket.
    async with transport.stream(
        selection.resource.path(selection.namespace), query, timeout=lifetime + min(seconds, 5)
    ) as chunks:
        yield None
        unfinished: list[bytes] = []
        async for chunk in chunks:
            *lines, rest = chunk.split(b"\n")
            for line in lines:
                if unfinished:
                    line = b"".join([*unfinished, line])
                    unfinished.clear()
                if line.strip():
                    yield await off_loop_if_large(len(line), partial(_event_of, line))
            if rest:
                unfinished.append(rest)


def _event_of(line: bytes) -> Event:
    try:
        event: Event = decode(line, Event)
    except msgspec.DecodeError as error:
        raise TransientError(0, f"the watch sent something other than an event: {error}") from error
    if event.type == "ERROR":
        raise error_from(bytes(event.object))
    return event
