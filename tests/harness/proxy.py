"""A proxy between the service and the real API server. It records every request and injects faults."""

import asyncio
import json
import ssl
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

_EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old resource version"}}


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    body: bytes
    code: int = 0  # the real server's answer; 0 until it has given one
    answer: bytes = b""

    @property
    def is_write(self):
        return self.method != "GET"

    @property
    def is_watch(self):
        return self.query.get("watch") == "true"

    @property
    def resource(self):
        """Such as jobs or trials/status; empty for discovery."""
        parts = self.path.split("/")[3 if self.path.startswith("/api/") else 4 :]
        if len(parts) > 2 and parts[0] == "namespaces":
            parts = parts[2:]
        return "/".join(parts[::2])

    def __str__(self):
        return f"{self.method} {self.resource}"


@dataclass
class Refuse:
    """Answer in the server's place."""

    code: int
    message: str = "injected fault"
    headers: dict = field(default_factory=dict)


@dataclass
class Cut:
    """Close the connection with no answer, before the server sees the request or after, and call `then`."""

    after: bool = False
    then: object = None


@dataclass
class Linger:
    """Pass the request on, but hold its answer back until `until()` returns, on a thread of its own."""

    until: object


class Hang:
    """Never answer."""


@contextmanager
def long_list(proxy, resource="trials"):
    """Yields a service's prelude that makes pages small. Later pages wait for the block's end."""
    is_over = threading.Event()
    proxy.fault = lambda seen: (
        Linger(is_over.wait) if seen.resource == resource and "continue" in seen.query else None
    )
    try:
        yield "from watcher.kube.informer import Informer; Informer.__init__.__kwdefaults__['page_size'] = 2"
    finally:
        is_over.set()


@dataclass(eq=False)
class _Watch:
    seen: Seen
    orders: asyncio.Queue


class Proxy:
    """Set `fault` to a function from a Seen to one of the faults above, or None. It runs on our thread."""

    def __init__(self, cluster):
        self.requests = []
        self.katib_checks = []  # the look for Katib at each start, kept out of the counts
        self.fault = lambda seen: None
        self._cluster = cluster
        self._held = lambda seen: False
        self._watches = set()
        self._cuts = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._call(self._start())
        return self

    def __exit__(self, *_):
        self._call(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def disarm(self):
        """Inject no more faults, and wait for the cuts that are under way."""

        async def finish():
            self.fault = lambda seen: None
            await asyncio.gather(*self._cuts, return_exceptions=True)

        self._call(finish())

    def writes(self, since=0):
        return [seen for seen in self.requests[since:] if seen.is_write]

    def watching(self, resource):
        return any(watch.seen.resource == resource for watch in list(self._watches))

    def hold_watches(self, *resources):
        """Keep back the events of these resources, or of all, so that the service's caches go stale."""
        self._held = lambda seen: not resources or seen.resource in resources
        self._loop.call_soon_threadsafe(self._tell, "flush")

    def release_watches(self):
        self._held = lambda seen: False
        self._order("flush")

    def expire_watches(self):
        """Lose the events that were held, and end the open watches with 410."""
        self._order("expire")
        self._held = lambda seen: False

    def cut_watches(self):
        self._order("cut")

    def silence_watches(self):
        """Leave the open watches half-open: no more bytes, and no end."""
        self._order("silence")

    def _tell(self, order):
        for watch in self._watches:
            watch.orders.put_nowait(order)

    def _order(self, order):
        async def tell():
            self._tell(order)
            await asyncio.sleep(0)

        self._call(tell())

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _start(self):
        tls = ssl.create_default_context(cafile=self._cluster.ca_file)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0), timeout=aiohttp.ClientTimeout(total=None)
        )
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _stop(self):
        await self._runner.cleanup()
        await self._session.close()

    async def _handle(self, request):
        seen = Seen(request.method, request.path, dict(request.query), await request.content.read())
        is_katib_check = seen.path.endswith(("/katib-controller", "/katib.kubeflow.org"))
        (self.katib_checks if is_katib_check else self.requests).append(seen)
        fault = self.fault(seen)
        if isinstance(fault, Hang):
            await asyncio.Event().wait()
        if isinstance(fault, Refuse):
            status = {"kind": "Status", "code": fault.code, "message": fault.message}
            return web.json_response(status, status=fault.code, headers=fault.headers)
        if isinstance(fault, Linger):
            answer = await self._exchange(request, seen)
            await asyncio.to_thread(fault.until)
            return answer
        try:
            if fault is None:
                return await self._forward(request, seen)
            self._cuts.append(asyncio.create_task(self._cut(request, seen, fault)))
            await asyncio.shield(self._cuts[-1])
        except (aiohttp.ClientError, ConnectionError):
            pass
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _cut(self, request, seen, fault):
        if fault.after:
            await self._exchange(request, seen)
        if fault.then:
            fault.then()

    def _send(self, request, seen):
        passed = ("Authorization", "Content-Type", "Accept", "User-Agent")
        headers = {name: request.headers[name] for name in passed if name in request.headers}
        url = f"{self._cluster.server}{request.raw_path}"
        return self._session.request(seen.method, url, data=seen.body or None, headers=headers)

    async def _exchange(self, request, seen):
        async with self._send(request, seen) as answer:
            seen.answer = await answer.read()
            seen.code = answer.status
            return web.Response(status=answer.status, body=seen.answer, headers=_headers_of(answer))

    async def _forward(self, request, seen):
        if not seen.is_watch and "follow" not in seen.query:
            # A write that was sent lands, and is recorded, even if its sender dies.
            return await asyncio.shield(self._exchange(request, seen))
        async with self._send(request, seen) as answer:
            seen.code = answer.status
            response = web.StreamResponse(status=answer.status, headers=_headers_of(answer))
            await response.prepare(request)
            if seen.is_watch and answer.status == 200:
                await self._relay_watch(seen, answer, response)
            else:
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
            return response

    async def _relay_watch(self, seen, answer, response):
        watch = _Watch(seen, asyncio.Queue())

        async def read():
            try:
                async for chunk in answer.content.iter_any():
                    watch.orders.put_nowait(chunk)
            except aiohttp.ClientError:
                watch.orders.put_nowait("cut")
            else:
                watch.orders.put_nowait("end")

        reader = asyncio.create_task(read())
        self._watches.add(watch)
        pending = b""
        try:
            while (order := await watch.orders.get()) not in ("end", "cut", "expire", "silence"):
                pending += order if isinstance(order, bytes) else b""
                if not self._held(seen):
                    whole, newline, pending = pending.rpartition(b"\n")
                    await response.write(whole + newline)
            if order == "silence":
                await asyncio.Event().wait()
            if order == "cut":
                raise ConnectionResetError
            if order == "expire":
                await response.write(json.dumps(_EXPIRED).encode() + b"\n")
        finally:
            self._watches.discard(watch)
            reader.cancel()


def _headers_of(answer):
    return {name: answer.headers[name] for name in ("Content-Type", "Retry-After") if name in answer.headers}
