"""A bare API client. It shares no code with the service, and takes little of the CPU that is measured."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, NamedTuple, Self, TypeVar

import aiohttp
import msgspec

Json = dict[str, Any]
T = TypeVar("T")

IN_FLIGHT = 16
PATIENCE_SECONDS = 180


class BenchmarkError(Exception):
    """A measurement could not be completed, or its check failed."""


class RefusedError(BenchmarkError):
    def __init__(self, code: int, text: str) -> None:
        super().__init__(f"the API server answered {code}: {text}")
        self.code = code


class Kind(NamedTuple):
    api_version: str
    kind: str

    def path(self, namespace: str = "", *more: str) -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = ("namespaces", namespace) if namespace else ()
        return "/".join((root, self.api_version, *scope, f"{self.kind.lower()}s", *more))


CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
EXPERIMENT = Kind("kubeflow.org/v1beta1", "Experiment")
JOB = Kind("batch/v1", "Job")
POD = Kind("v1", "Pod")
TRIAL = Kind("kubeflow.org/v1beta1", "Trial")


class Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class Condition(msgspec.Struct):
    type: str
    status: str


class Status(msgspec.Struct):
    conditions: list[Condition] | None = None


class Item(msgspec.Struct):
    metadata: Metadata
    spec: msgspec.Raw = msgspec.Raw(b"null")
    status: Status | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.metadata.namespace, self.metadata.name

    def holds(self, condition: str) -> bool:
        return self.status is not None and Condition(condition, "True") in (self.status.conditions or ())


class Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class Api:
    def __init__(self, server: str, ca_file: str, token: str) -> None:
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=ca_file), limit=0)
        self._session = aiohttp.ClientSession(
            server,
            connector=connector,
            headers={"Authorization": f"Bearer {token}"},
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=2**20,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def send(self, method: str, path: str, body: Json | None = None) -> bytes:
        headers = {"Content-Type": f"application/{'merge-patch+json' if method == 'PATCH' else 'json'}"}
        data = None if body is None else msgspec.json.encode(body)
        while True:
            async with self._session.request(method, path, data=data, headers=headers) as response:
                answer = await response.read()
            if response.status < 400:
                return answer
            if response.status != 429:
                raise RefusedError(response.status, answer.decode())
            await asyncio.sleep(0.1)

    async def get(self, path: str) -> Item | None:
        try:
            return msgspec.json.decode(await self.send("GET", path), type=Item)
        except RefusedError as error:
            if error.code == 404:
                return None
            raise

    async def version_of(self, kind: Kind) -> str:
        listed = msgspec.json.decode(await self.send("GET", f"{kind.path()}?limit=1"), type=Item)
        return listed.metadata.resource_version

    async def count(self, kind: Kind) -> int:
        page = msgspec.json.decode(await self.send("GET", f"{kind.path()}?limit=1"))
        return len(page["items"]) + int(page["metadata"].get("remainingItemCount") or 0)

    async def watch(self, kind: Kind, version: str) -> AsyncIterator[tuple[str, Item]]:
        """Every change after `version`, in all namespaces."""
        while True:
            async with self._session.get(f"{kind.path()}?watch=true&resourceVersion={version}") as response:
                if response.status == 429:  # the server is filling its cache of this kind
                    await asyncio.sleep(0.1)
                    continue
                if response.status != 200:
                    raise RefusedError(response.status, await response.text())
                async for line in response.content:
                    event = msgspec.json.decode(line, type=Event)
                    if event.type == "ERROR":
                        raise BenchmarkError(f"the watch of {kind.kind} failed: {line.decode()}")
                    item = msgspec.json.decode(event.object, type=Item)
                    version = item.metadata.resource_version
                    yield event.type, item


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]], most: int = IN_FLIGHT) -> None:
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    await asyncio.gather(*(worker() for _ in range(most)))


async def until(
    what: str,
    probe: Callable[[], Awaitable[object]],
    interval: float = 0.02,
    patience: float = PATIENCE_SECONDS,
) -> None:
    deadline = time.monotonic() + patience
    while not await probe():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"waited {patience} s for {what}")
        await asyncio.sleep(interval)
