"""Blocking calls on the controller's own asynchronous client, with errors that name a remedy.

The client runs on an event loop in a thread of its own, so a caller may be within another loop.
"""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from watcher.api.meta import Key
from watcher.api.model import Json, decode
from watcher.client.errors import ClientError, ClusterError, NoKubeconfigError, NotServedError
from watcher.kube.access import AbsentKubeconfigError, CredentialsError
from watcher.kube.access.target import load_target
from watcher.kube.client import connect
from watcher.kube.errors import ApiError
from watcher.kube.resource import EXPERIMENTS, PODS, TRIALS, Resource
from watcher.kube.transport import ANY_JSON
from watcher.kube.watch import Page
from watcher.local import background
from watcher.local.errors import LocalClusterError

T = TypeVar("T")

PARALLEL_REQUESTS = 8
FIELD_MANAGER = "trial-watcher-cli"  # not the controller's, so that managedFields shows who made an edit
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
METADATA_OF_ONE = _METADATA_ONLY.replace("List", "")
_ROLES = {"secrets": "trial-watcher-uploader"} | dict.fromkeys(
    ("pods", "events", "jobs", "persistentvolumeclaims"), "view"
)
_FORWARDING = "v4.channel.k8s.io"
_READ_SECONDS = 70  # the server gives up on a request after 60


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="trial-watcher", daemon=True).start()
    return loop


def run(work: Awaitable[T]) -> T:
    """Runs `work` on the client's loop, and waits for it. An interrupt cancels it."""

    async def awaited() -> T:
        return await work

    future = asyncio.run_coroutine_threadsafe(awaited(), _loop())
    try:
        return future.result()
    finally:
        future.cancel()


def call(function: Callable[[], T]) -> T:
    """Calls `function` on the client's loop, for what belongs to that, such as an informer."""

    async def called() -> T:
        return function()

    return run(called())


class Cluster:
    """One cluster, as the kubeconfig's user. Threads may share it. Call `close` at the end."""

    local_directory: Path | None = None  # of the user's own local cluster, if this is that
    elsewhere = ""  # a hint appended to "not found" errors, such as to try --local

    def __init__(self, kubeconfig: str | None, context: str | None, namespace: str | None) -> None:
        self._stack = AsyncExitStack()
        try:
            target = load_target(kubeconfig, context)
            target.login.current()  # only the first load can fail
        except AbsentKubeconfigError as error:
            raise NoKubeconfigError(f"{error}. With no cluster at hand, add --local") from None
        except CredentialsError as error:
            raise ClusterError(str(error)) from None
        self.namespace = namespace or target.namespace or "default"
        self.server = target.server
        self.client = run(self._stack.enter_async_context(connect(target, PARALLEL_REQUESTS)))

    def close(self) -> None:
        run(self._stack.aclose())

    def has_gone(self) -> bool:
        """True for a local cluster that has ended. `come_back` then starts it again."""
        return False

    def has_moved(self) -> bool:
        """True for a local cluster that has ended, and that someone else has started again."""
        return False

    def come_back(self) -> None:
        pass

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content_type: str = "application/json",
        accept: str = ANY_JSON,
        **query: str | int,
    ) -> bytes:
        """`query` has the API's own names, such as labelSelector. Empty values are left out."""
        send = self.client.transport.send
        with self._explaining_errors(path, method):
            return run(send(method, path, _pairs(query), body, content_type, _READ_SECONDS, accept=accept))

    def stream(self, path: str, **query: str | int) -> Iterator[bytes]:
        """The answer to a GET as it arrives, however long the server pauses."""

        async def read() -> AsyncGenerator[bytes]:
            async with self.client.transport.stream(path, _pairs(query), None) as chunks:
                async for chunk in chunks:
                    yield chunk

        reader = read()
        with self._explaining_errors(path):
            try:
                while chunk := run(anext(reader, b"")):
                    yield chunk
            except GeneratorExit:
                run(reader.aclose())
                raise

    def forwarded(self, pod: str, port: int) -> Generator[bytes]:
        """What a program in the pod sends to whoever connects to this port. It ends with the connection."""
        path = PODS.path(self.namespace, pod, "portforward")
        with self._explaining_errors(path):
            socket = run(self.client.transport.websocket(path, [("ports", str(port))], _FORWARDING))
        try:
            # A message starts with its channel, where 0 has the data. The first of each only names the port.
            has_begun = False
            while isinstance(data := run(socket.receive(_READ_SECONDS)).data, bytes):
                if data[:1] == b"\0" and data[1:]:
                    if has_begun:
                        yield data[1:]
                    has_begun = True
        except TimeoutError:
            return
        finally:
            run(socket.close())

    def create(self, resource: Resource, manifest: Json) -> bytes:
        return self.request("POST", resource.path(self.namespace), manifest, fieldManager=FIELD_MANAGER)

    def patch(self, resource: Resource, key: Key, change: list[Json] | Json) -> bytes:
        """A list is a JSON patch, and anything else a merge patch."""
        content_type = f"application/{'json' if isinstance(change, list) else 'merge'}-patch+json"
        return self.request(
            "PATCH", resource.path(*key), change, content_type=content_type, fieldManager=FIELD_MANAGER
        )

    def get(self, resource: Resource, key: Key) -> bytes | None:
        """None if there is no such object."""
        if key[1] in ("", ".", ".."):
            return None
        try:
            return self.request("GET", resource.path(*key))
        except ClusterError as error:
            if error.is_not_found and not isinstance(error, NotServedError):
                return None
            raise

    def spec_of(self, resource: Resource, key: Key) -> Json:
        """The spec as it is stored, with the fields that we do not read."""
        spec: Json = decode(self.request("GET", resource.path(*key)), Any)["spec"]
        return spec

    def items(
        self, resource: Resource, namespace: str = "", page_size: int = 500, **query: Any
    ) -> Iterator[bytes]:
        """Every object, as JSON. An empty namespace means all of them."""
        paging: dict[str, Any] = {"limit": page_size}
        while True:
            raw = self.request("GET", resource.path(namespace), **query, **paging)
            try:
                page: Page = decode(raw, Page)
            except msgspec.DecodeError:
                raise self._unreachable("its answer is not that of a Kubernetes API server") from None
            yield from map(bytes, page.items or ())
            if not page.metadata.token:
                return
            paging["continue"] = page.metadata.token

    def objects(self, resource: Resource, namespace: str = "", **query: Any) -> list[Json]:
        return [decode(raw, Any) for raw in self.items(resource, namespace, **query)]

    def names(self, resource: Resource, namespace: str = "") -> list[str]:
        return [each["name"] for each in self.metadata(resource, namespace)]

    def metadata(self, resource: Resource, namespace: str = "", **query: str) -> list[Json]:
        """Asks for metadata alone, which spares the schemas of CRDs and the histories of Trials."""
        found = self.objects(resource, namespace, accept=_METADATA_ONLY, **query)
        return [each["metadata"] for each in found]

    @contextmanager
    def _explaining_errors(self, path: str, method: str = "GET") -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            raise explained(error, path, method) if error.code else self._unreachable(error.cause) from None

    def _unreachable(self, cause: object) -> ClusterError:
        return ClusterError(
            f"cannot reach the cluster at {self.server}: {cause}. Check that it runs, and that "
            "--kubeconfig and --context name the one that you mean."
        )


class LocalConnection(Cluster):
    """The user's own local cluster, which must be running. Its port and credentials change at each start."""

    def __init__(self, directory: Path, namespace: str | None, say: Callable[[str], None]) -> None:
        self.local_directory = self._directory = directory
        self._say = say
        self._connect(namespace)

    def has_gone(self) -> bool:
        return not background.is_running(self._directory) or self._read_kubeconfig() != self._kubeconfig

    def has_moved(self) -> bool:
        return background.is_running(self._directory) and self._read_kubeconfig() != self._kubeconfig

    def come_back(self) -> None:
        self._say("The local cluster has ended. Trials that it has interrupted run again.")
        try:
            background.ensure_running(self._directory, self._say)
        except LocalClusterError as error:
            raise ClientError(str(error)) from None
        self.close()
        self._connect(self.namespace)

    def _connect(self, namespace: str | None) -> None:
        self._kubeconfig = self._read_kubeconfig()
        super().__init__(str(self._directory / "kubeconfig"), None, namespace)

    def _read_kubeconfig(self) -> bytes:
        try:
            return (self._directory / "kubeconfig").read_bytes()
        except FileNotFoundError:
            return b""

    def _unreachable(self, cause: object) -> ClusterError:
        return ClusterError(f"the local cluster does not answer: {cause}. The next command starts it again.")


def explained(error: ApiError, path: str, method: str = "GET") -> ClusterError:
    if error.code == 401:
        return ClusterError("the cluster does not accept your credentials: log in again", 401)
    if error.denied_by_rbac or (error.code == 403 and path.endswith("/portforward")):
        denial = error.message if error.denied_by_rbac else 'you may not use the resource "pods/portforward"'
        role = f", which the role {role} has" if (role := _role_for(path, method)) else ""
        return ClusterError(f"{denial}. Ask an administrator for that right{role}, or try another -n.", 403)
    if error.code == 404 and not error.object_is_absent:
        for resource in (TRIALS, EXPERIMENTS):
            if path.startswith(f"/apis/{resource.kind.api_version}/") and f"/{resource.plural}" in path:
                message = f"the cluster has no {resource}: install it with kubectl apply -k deploy/crds"
                return NotServedError(message, 404)
        return NotServedError(f"the cluster does not serve {path}", 404)
    return ClusterError(error.message, error.code)


def _role_for(path: str, method: str) -> str:
    """The role, of ours or of Kubernetes, that allows this request in a namespace. Empty if none is known."""
    plural, *rest = path.partition("/namespaces/")[2].split("/")[1:] or [""]
    if plural in (TRIALS.plural, EXPERIMENTS.plural):
        return "trial-watcher-viewer" if method == "GET" else "trial-watcher-editor"
    if rest[1:] == ["portforward"]:
        return "trial-watcher-downloader"
    return _ROLES.get(plural, "")


def _pairs(query: dict[str, str | int]) -> list[tuple[str, str]]:
    return [(name, str(value)) for name, value in query.items() if value]
