"""The namespaces that this process serves, and a cache of one resource across them."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple

from watcher.api.meta import Key
from watcher.kube.errors import ApiError
from watcher.kube.informer import Informer, T


class Scope(NamedTuple):
    namespaces: tuple[str, ...] = ()  # none means all

    @property
    def watched(self) -> tuple[str, ...]:
        """The namespaces to watch, where "" means all.

        Named ones get a watch each, so that Roles are enough.
        """
        return self.namespaces or ("",)

    def watch_for(self, namespace: str) -> str:
        return namespace if self.namespaces else ""


class ScopedCache(Generic[T]):
    """One cache of a resource, made of an informer for each namespace that the Scope watches."""

    def __init__(self, scope: Scope, build: Callable[[str], Informer[T]]) -> None:
        self._scope = scope
        self._informers = {namespace: build(namespace) for namespace in scope.watched}

    def __iter__(self) -> Iterator[T]:
        for informer in self._informers.values():
            yield from informer.objects.values()

    @property
    def synced(self) -> bool:
        return all(informer.synced.is_set() for informer in self._informers.values())

    @property
    def problem(self) -> ApiError | None:
        return next((informer.problem for informer in self._informers.values() if informer.problem), None)

    async def until_synced(self) -> None:
        for informer in self._informers.values():
            await informer.synced.wait()

    def of(self, namespace: str) -> Informer[T]:
        return self._informers[self._scope.watch_for(namespace)]

    def get(self, key: Key) -> T | None:
        return self.of(key[0]).objects.get(key)

    async def run(self) -> None:
        await asyncio.gather(*(informer.run() for informer in self._informers.values()))
