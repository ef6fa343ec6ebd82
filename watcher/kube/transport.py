"""Sending one request through the dynamic client, with timeouts, Retry-After and a bound on concurrency."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cache, partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import aiohttp
from aiohttp.connector import Connection
from kubernetes.aio.client import ApiClient
from kubernetes.aio.dynamic import DynamicClient
from kubernetes.aio.dynamic.exceptions import DynamicApiError
from prometheus_client import Counter, Histogram

from watcher import __version__
from watcher.kube import backoff
from watcher.kube.credentials import Credentials
from watcher.kube.errors import ApiError, TransientError, error_from
from watcher.kube.slots import Slots
from watcher.telemetry import metrics

T = TypeVar("T")
Query = Sequence[tuple[str, str]]

ANY_JSON = "application/json, */*"
REQUEST_SECONDS = 35.0  # a webhook may take 30
_CONNECT_SECONDS = 10.0
_TRIES = 5
_LONGEST_RETRY_AFTER = 30.0
_NETWORK_ERRORS = (aiohttp.ClientError, OSError, TimeoutError)


class AnswerTooLargeError(Exception):
    """The answer has more than the bytes that its caller allows."""


class Transport:
    """The HTTP connections to one API server. It retries 401s and 429s, and raises ApiError on a failure."""

    def __init__(self, configuration: Any, credentials: Credentials, max_in_flight: int) -> None:
        configuration.connection_pool_maxsize = 0  # watches and logs each hold a connection
        configuration.client_session_kwargs = {
            "request_class": credentials.identified(_checked_request(lambda: self.before_write())),
            "trust_env": False,
            "read_bufsize": 2**16,
            "cookie_jar": aiohttp.DummyCookieJar(),
        }
        self._api = ApiClient(configuration)
        # Our bodies are plain JSON values already, and the library's walk through a large one is slow.
        self._api.sanitize_for_serialization = lambda value: value
        self._api.user_agent = f"trial-watcher/{__version__}"
        # Never await this client: that would run its discovery, whose cache keeps deleted CRDs.
        self._dynamic = DynamicClient(self._api)
        self._credentials = credentials
        self._host = urlsplit(configuration.host).netloc
        self._slots = Slots(max_in_flight)
        self.before_write: Callable[[], None] = lambda: None  # may raise to forbid the write

    async def close(self) -> None:
        await self._api.close()

    async def send(
        self,
        method: str,
        path: str,
        query: Query = (),
        body: Any = None,
        content_type: str = "application/json",
        timeout: float = REQUEST_SECONDS,
        *,
        most_bytes: int | None = None,
        is_dispensable: bool = False,
        accept: str = ANY_JSON,
    ) -> bytes:
        """Returns the response's body.

        A dispensable request, such as for an Event, is never retried, and its 429 does not slow the others.
        """

        async def exchange() -> bytes:
            async with self._slots:
                response = await self._request(method, path, query, body, content_type, timeout, accept)
                try:
                    return await (_read_at_most(response, most_bytes) if most_bytes else response.read())
                except _NETWORK_ERRORS as error:
                    raise _no_answer(error) from error

        return await (exchange() if is_dispensable else self._with_retries(exchange))

    async def send_once(
        self,
        method: str,
        path: str,
        timeout: float,
        query: Query = (),
        body: Any = None,
        content_type: str = "application/json",
    ) -> bytes:
        """For a caller with a deadline: no slot, no pause, no second try, and `timeout` covers all of it."""
        try:
            async with asyncio.timeout(timeout):
                if self._credentials.due:  # shielded, so that a slow exec plugin can finish for the next call
                    await asyncio.shield(self._credentials.refresh(self._api))
                response = await self._request(method, path, query, body, content_type, None)
                return await response.read()
        except _NETWORK_ERRORS as error:
            raise _no_answer(error) from error
        except TransientError as error:
            if error.code == 401:
                self._credentials.rejected()
            raise

    @asynccontextmanager
    async def stream(
        self, path: str, query: Query, timeout: float | None
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """Yields a response's chunks as they arrive. It takes no slot, since a stream may last for hours."""
        response = await self._with_retries(
            partial(self._request, "GET", path, query, None, "application/json", timeout)
        )
        try:
            yield response.content.iter_any()
        except _NETWORK_ERRORS as error:
            raise _no_answer(error) from error
        finally:
            response.close()

    async def websocket(self, path: str, query: Query, protocol: str) -> aiohttp.ClientWebSocketResponse:
        """Connects to a kubelet through the API server, in the session that an earlier request has made."""
        configuration = self._api.configuration

        async def connect() -> aiohttp.ClientWebSocketResponse:
            token = configuration.api_key.get("BearerToken")
            try:
                socket: aiohttp.ClientWebSocketResponse = await self._api.rest_client.pool_manager.ws_connect(
                    configuration.host + path,
                    params=list(query),
                    protocols=[protocol],
                    headers={"Authorization": token} if token else {},
                    server_hostname=configuration.tls_server_name,
                    proxy=configuration.proxy,
                    proxy_headers=configuration.proxy_headers,
                )
            except aiohttp.WSServerHandshakeError as error:
                raise error_from("", error.status, "") from None
            except _NETWORK_ERRORS as error:
                raise _no_answer(error) from error
            return socket

        return await self._with_retries(connect)

    async def _with_retries(self, send: Callable[[], Awaitable[T]]) -> T:
        """Retries after a 401 or a 429 only.

        The server has done nothing then, so that is safe for any verb.
        """
        tries = 0
        while True:
            tries += 1
            if self._credentials.due:
                await self._credentials.refresh(self._api)
            try:
                return await send()
            except TransientError as error:
                if error.code == 401:
                    self._credentials.rejected()
                    if tries > 1 or not self._credentials.due:
                        raise
                elif error.code != 429 or tries == _TRIES:
                    raise
                elif error.cache_is_warming:
                    await asyncio.sleep(backoff.delay(tries) / 2)
                else:  # this request waits as long as it is told to, and the others go on, fewer at a time
                    self._slots.rejected()
                    await asyncio.sleep(min(error.retry_after, _LONGEST_RETRY_AFTER) or backoff.delay(tries))

    async def _request(
        self,
        method: str,
        path: str,
        query: Query,
        body: Any,
        content_type: str,
        timeout: float | None,
        accept: str = ANY_JSON,
    ) -> aiohttp.ClientResponse:
        started = time.monotonic()
        try:
            response: aiohttp.ClientResponse = await self._dynamic.request(
                method,
                path,
                body=body,
                query_params=list(query),
                header_params={"Accept": accept},
                content_type=content_type,
                serialize=False,
                _request_timeout=aiohttp.ClientTimeout(total=timeout, connect=_CONNECT_SECONDS),
            )
        except DynamicApiError as error:
            self._count(method, str(error.status), started)
            raise _from_response(error) from None
        except _NETWORK_ERRORS as error:
            self._count(method, "<error>", started)
            raise _no_answer(error) from error
        self._count(method, str(response.status), started)
        return response

    def _count(self, method: str, code: str, started: float) -> None:
        requests, seconds = _series(code, method, self._host)
        requests.inc()
        seconds.observe(time.monotonic() - started)


async def _read_at_most(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        size += len(chunk)
        if size > most_bytes:
            response.close()
            raise AnswerTooLargeError
        chunks.append(chunk)
    return b"".join(chunks)


def _checked_request(before_write: Callable[[], None]) -> type[aiohttp.ClientRequest]:
    """Returns a request class that calls `before_write` just before a write is sent.

    aiohttp's tracing has a hook at the same point, but adds a seventh to the CPU cost of every request.
    """

    class CheckedRequest(aiohttp.ClientRequest):
        async def send(self, conn: Connection) -> aiohttp.ClientResponse:
            """Called once connected, which can take long, and before the first byte leaves."""
            if self.method != "GET":
                before_write()
            return await super().send(conn)

    return CheckedRequest


@cache
def _series(code: str, method: str, host: str) -> tuple[Counter, Histogram]:
    return metrics.REQUESTS.labels(code, method, host), metrics.REQUEST_SECONDS.labels(method, host)


def _from_response(error: Any) -> ApiError:
    return error_from(error.body or "", error.status, (error.headers or {}).get("Retry-After", ""))


def _no_answer(error: Exception) -> TransientError:
    cause = str(error) or type(error).__name__
    if isinstance(error, aiohttp.ClientConnectorError):  # whose own text shows Python's objects
        inner = error.os_error
        is_plain = isinstance(inner, ConnectionError) and inner.errno
        cause = os.strerror(inner.errno or 0) if is_plain else inner.strerror or str(inner)
    return TransientError(0, f"no answer from the API server: {cause}", cause=cause)


def report_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Leaves out a false alarm: uvloop may try to write TLS data to a connection that it has just closed."""
    error = context.get("exception")
    if not ("transport" in context and isinstance(error, RuntimeError) and "handler is closed" in str(error)):
        loop.default_exception_handler(context)
