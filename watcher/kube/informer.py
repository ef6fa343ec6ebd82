"""A cache of one selection of objects, kept current by list and watch.

    LIST ──> WATCH ──(stream ends, or any error)──> WATCH from the last version
      ^        │
      └────────┘ 410, or the server no longer knows that version

The library's informer has no synced signal, misses events and spins once a CRD is deleted.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing
from functools import partial
from typing import Generic, TypeVar

import msgspec

from watcher.api.meta import Identified, Key
from watcher.kube import backoff
from watcher.kube.bugs import report_bug
from watcher.kube.client import Client
from watcher.kube.errors import ApiError
from watcher.kube.turns import off_loop_if_large
from watcher.kube.watch import WATCH_SECONDS, Event, Selection, list_from_cache, list_pages, watch_events
from watcher.telemetry import metrics
from watcher.telemetry.logs import Log

log = Log(__name__)

T = TypeVar("T", bound=Identified)

_GRACE_SECONDS = 3.0  # failures shorter than this are not worth telling anyone
_GRACE_SECONDS_ONCE_SYNCED = 5.0
_HEALTHY_WATCH_SECONDS = 1.0
_ITEMS_PER_PASS = 500


class Informer(Generic[T]):
    """Calls `on_change(old, new)` for each change, in order.

    `old` is None for an object not seen before. For a deleted one, `new` is None and `old` is its last
    known state. `on_state` is called when `synced`, `has_long_list` or `problem` changes. Neither may
    block.
    `project` runs in a thread for large objects, so it must change nothing.

    `may_start_stale` takes the first list from the API server's cache, which is faster. It is only for
    viewers, since the controller must not act on old objects.
    """

    def __init__(
        self,
        client: Client,
        selection: Selection,
        project: Callable[[bytes | msgspec.Raw], T],
        on_change: Callable[[T | None, T | None], None],
        on_state: Callable[[], None] = lambda: None,
        *,
        group_by: Callable[[T], str | None] = lambda _: None,
        page_size: int = 500,
        watch_seconds: int = WATCH_SECONDS,
        may_start_stale: bool = False,
    ) -> None:
        self.selection = selection
        self.project = project
        self.synced = asyncio.Event()
        self.has_long_list = asyncio.Event()  # a list has needed more than one page
        self.problem: ApiError | None = None  # why the cache is not kept current
        self._transport = client.transport
        self._on_change = on_change
        self._on_state = on_state
        self._group_by = group_by
        self._page_size = page_size
        self._watch_seconds = watch_seconds
        self._may_start_stale = may_start_stale
        self._objects: dict[Key, T] = {}
        self._groups: dict[str, dict[Key, T]] = {}
        self._position = 0  # the resourceVersion up to which every change has been seen
        self._remembered: set[Key] = set()  # cached by `remember`, and not yet confirmed by the watch
        self._failures = 0
        self._failing_since: dict[int, float] = {}
        self._stopped = False
        self._labels = tuple(selection.resource.kind.group_kind)

    @property
    def objects(self) -> Mapping[Key, T]:
        return self._objects

    @property
    def has_outage(self) -> bool:
        """True if the informer fails for a reason that should pass by itself, which a 403 does not."""
        return self.problem is not None and self.problem.code != 403

    def group(self, name: str) -> list[T]:
        """The objects for which `group_by` gave `name`."""
        return list(self._groups.get(name, {}).values())

    def remember(self, item: T) -> None:
        """Caches what a write or a live read returned, so that nobody acts on an older copy.

        `item` must match the selection. This calls `on_change`, and the watch's later event for the same
        version does not.
        """
        if item.version > self._position and not self._stopped and self._put(item):
            self._remembered.add(item.key)

    async def absorb(self, raw: bytes) -> T:
        """Like `remember`, for an answer that has yet to be decoded."""
        item = await off_loop_if_large(len(raw), partial(self.project, raw))
        self.remember(item)
        return item

    async def run(self) -> None:
        must_list = True
        try:
            while True:
                try:
                    if must_list:
                        await self._list()
                        must_list = False
                    await self._watch()
                except ApiError as error:
                    must_list = must_list or _position_is_lost(error)
                    self._failed(error)
                    await asyncio.sleep(max(backoff.delay(self._failures), min(error.retry_after, 30)))
        finally:
            self._stopped = True
            metrics.CACHED_OBJECTS.add(self._labels, -len(self._objects))
            if self.problem:
                metrics.INFORMERS_FAILING.add(self._labels, -1)

    async def _list(self) -> None:
        self._remembered.clear()
        listed: dict[Key, T] = {}
        version = 0
        if self._may_start_stale:
            self._may_start_stale = False
            pages = list_from_cache(self._transport, self.selection)
        else:
            pages = list_pages(self._transport, self.selection, self._page_size)
        async for page in pages:
            version = page.version
            if page.metadata.token and not self.has_long_list.is_set():
                self.has_long_list.set()
                self._on_state()
            raws = page.items or []
            items = await off_loop_if_large(sum(map(len, raws)), partial(self._read_all, raws))
            listed.update((item.key, item) for item in items if item is not None)
        metrics.LISTS.inc()

        self._position = version  # from here on, `remember` takes nothing that is older than the list
        # Only an object that we wrote or read during the list can be newer than the list. Any other one is
        # replaced, even if its version is higher, as it can be after etcd was restored.
        self._remembered = {key for key in self._remembered if self._objects[key].version > version}
        for key in self._objects.keys() - listed.keys() - self._remembered:
            self._drop(self._objects[key])
        for count, (key, item) in enumerate(listed.items(), 1):
            # Until the first sync, nobody relies on the cache being whole, so other work may run in between.
            if count % _ITEMS_PER_PASS == 0 and not self.synced.is_set():
                await asyncio.sleep(0)
            cached = self._objects.get(key)
            if key not in self._remembered and (cached is None or cached.version != item.version):
                self._replace(cached, item)
        if not self.synced.is_set():
            self.synced.set()
            self._on_state()

    async def _watch(self) -> None:
        started = time.monotonic()
        events = watch_events(self._transport, self.selection, self._position, self._watch_seconds)
        # A watch can be accepted and then fail at once, over and over. It counts as healthy only after a
        # moment.
        proof = None
        try:
            async with aclosing(events):
                async for event in events:
                    if event is None:
                        proof = asyncio.get_running_loop().call_later(_HEALTHY_WATCH_SECONDS, self._recovered)
                    else:
                        await self._handle(event)
        finally:
            if proof:
                proof.cancel()
        if time.monotonic() - started < _HEALTHY_WATCH_SECONDS:
            self._failures += 1
            await asyncio.sleep(backoff.delay(self._failures))

    async def _handle(self, event: Event) -> None:
        raw = event.object
        item = (
            None if event.type == "BOOKMARK" else await off_loop_if_large(len(raw), partial(self._read, raw))
        )
        if item is None:
            self._position = event.version
            return
        self._position = item.version
        cached = self._objects.get(item.key)
        if cached is not None and cached.version > item.version:
            return
        self._remembered.discard(item.key)
        if event.type != "DELETED":
            self._put(item)
        elif cached is not None:
            self._replace(cached, item)  # the final state may hold an outcome that nobody has seen yet
            self._drop(item)

    def _read_all(self, raws: list[msgspec.Raw]) -> list[T | None]:
        return [self._read(raw) for raw in raws]

    def _read(self, raw: msgspec.Raw) -> T | None:
        try:
            return self.project(raw)
        except Exception:  # one bad object must not stop the rest
            log.exception("skipped an object that cannot be read", resource=self.selection.resource)
            return None

    def _put(self, item: T) -> bool:
        cached = self._objects.get(item.key)
        if cached is not None and cached.version >= item.version:
            return False
        self._replace(cached, item)
        return True

    def _replace(self, cached: T | None, item: T) -> None:
        if cached is not None and cached.uid != item.uid:
            self._drop(cached)
            cached = None
        if cached is None:
            metrics.CACHED_OBJECTS.add(self._labels)
        else:
            self._ungroup(cached)
        self._objects[item.key] = item
        if (name := self._group_by(item)) is not None:
            self._groups.setdefault(name, {})[item.key] = item
        self._notify(cached, item)

    def _drop(self, item: T) -> None:
        self._ungroup(self._objects.pop(item.key))
        metrics.CACHED_OBJECTS.add(self._labels, -1)
        self._notify(item, None)

    def _notify(self, old: T | None, new: T | None) -> None:
        try:
            self._on_change(old, new)
        except Exception as error:  # one bad object must not stop the rest
            item = new or old
            assert item is not None
            report_bug(error, self.selection.resource.kind.kind, item.key)

    def _ungroup(self, item: T) -> None:
        if (name := self._group_by(item)) is not None:
            del self._groups[name][item.key]
            if not self._groups[name]:
                del self._groups[name]

    def _failed(self, error: ApiError) -> None:
        self._failures += 1
        log.debug("list or watch failed", resource=self.selection.resource, error=error)
        # Each status code is timed apart, since a starting API server goes through several, 403 among them.
        now = time.monotonic()
        seconds = now - self._failing_since.setdefault(error.code, now)
        if self.synced.is_set():
            lasting = seconds >= _GRACE_SECONDS_ONCE_SYNCED and error.code != 410
        else:
            lasting = seconds >= _GRACE_SECONDS or error.code == 403
        if lasting and (self.problem is None or self.problem.code != error.code):
            log.warning("informer is failing", resource=self.selection.resource, error=error)
            if self.problem is None:
                metrics.INFORMERS_FAILING.add(self._labels)
            self.problem = error
            self._on_state()

    def _recovered(self) -> None:
        self._failures = 0
        self._failing_since.clear()
        if self.problem:
            log.info("informer recovered", resource=self.selection.resource)
            metrics.INFORMERS_FAILING.add(self._labels, -1)
            self.problem = None
            self._on_state()


def _position_is_lost(error: ApiError) -> bool:
    """True if the watch cannot resume from its resourceVersion, so the informer must list again.

    After a 404 the CRD may be created anew, and the old version then means nothing.
    """
    return error.code in (404, 410) or "Too large resource version" in error.message
