"""The dashboard's web server. A screen's address gives the page's shell, or a stream of its HTML."""

import asyncio
import socket
import time
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from plotly.offline import get_plotlyjs

from watcher.api.meta import Key
from watcher.client.errors import ClientError
from watcher.client.mirror import LiveCopy, Mirror
from watcher.dashboard.access import Access
from watcher.dashboard.links import Links
from watcher.dashboard.screens import Screens
from watcher.report import pages

_TICK_SECONDS = 2.0  # render at least this often, since durations grow while the cluster is unchanged
_SHORTEST_PAUSE = 0.2
_USUAL_PORTS = range(10_300, 15_000)  # below those that the system and the local cluster pick


async def serve(copy: LiveCopy, port: int, links: Links, on_ready: Callable[[str, str], None]) -> None:
    """Runs until it is cancelled. `on_ready` gets the address to print, and one that works only once."""
    listener = _listen(port, f"{Path.home()} {copy.cluster_name} {copy.namespace}")
    port = listener.getsockname()[1]
    script, shell = _own_asset("start.js"), pages.templates("watcher.dashboard").get_template("shell.html")
    access = Access(lambda secrets: shell.render(secrets=secrets, script=script), pages.script_hash(script))
    application = web.Application(middlewares=[access.check])
    application.on_response_prepare.append(access.add_headers)
    screens = Screens(copy, links)
    application.add_routes(_routes(screens, copy.mirror, access))
    runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        start = f"http://127.0.0.1:{port}/?token="
        on_ready(start + access.token, start + access.launch_token)
        await copy.stay_connected()
    finally:
        screens.close()
        await runner.cleanup()


def _listen(port: int, subject: str) -> socket.socket:
    """Without a port, the same subject gets the same one if that is free, so that old tabs find it again."""
    usual = _USUAL_PORTS[zlib.crc32(subject.encode(errors="replace")) % len(_USUAL_PORTS)]
    try:
        return socket.create_server(("127.0.0.1", port or usual))
    except OSError as error:
        if not port:
            return socket.create_server(("127.0.0.1", 0))
        raise ClientError(
            f"cannot listen on port {port}: {error.strerror}. Leave out --port for a free one"
        ) from None


def _own_asset(name: str) -> str:
    return files("watcher.dashboard").joinpath("assets", name).read_text(encoding="utf-8")


def _routes(screens: Screens, mirror: Mirror, access: Access) -> list[web.RouteDef]:
    def live(render: Callable[[web.Request], Awaitable[str]]) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            if request.headers.get("Accept") == "text/event-stream":
                return await _stream(request, mirror, access.proof, lambda: render(request))
            return access.page()

        return handle

    def key(request: web.Request) -> Key:
        return request.match_info["namespace"], request.match_info["name"]

    style = pages.asset("page.css") + _own_asset("live.css")
    script = pages.asset("charts.js") + _own_asset("merge.js") + _own_asset("live.js")
    return [
        web.get("/", live(lambda _: screens.experiments())),
        web.get("/experiments/{namespace}/{name}", live(lambda got: screens.experiment(key(got), got.query))),
        web.get("/trials/{namespace}/{name}", live(lambda got: screens.trial(key(got)))),
        web.get("/compare", live(lambda got: screens.comparison(got.query.getall("experiment", [])))),
        web.get("/assets/page.css", _file(style, "text/css")),
        web.get("/assets/page.js", _file(script, "text/javascript")),
        # Cached, so that the browser compiles its five megabytes once and not for each screen.
        web.get("/assets/plotly.js", _file(get_plotlyjs(), "text/javascript", "private, max-age=3600")),
    ]


def _file(text: str, content_type: str, caching: str = "no-store") -> Handler:
    body = text.encode()

    async def handle(request: web.Request) -> web.StreamResponse:
        return web.Response(
            body=body, content_type=content_type, charset="utf-8", headers={"Cache-Control": caching}
        )

    return handle


async def _stream(
    request: web.Request, mirror: Mirror, proof: str, render: Callable[[], Awaitable[str]]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    sent = None
    with suppress(ConnectionError):  # the browser has left
        while True:
            started, revision = time.monotonic(), mirror.revision
            if (html := await render()) != sent:
                # As JSON it is one line, so no text in it can end the event.
                await response.write(
                    b"id: %b\ndata: %b\n\n" % (proof.encode(), msgspec.json.encode(sent := html))
                )
            await asyncio.sleep(max(_SHORTEST_PAUSE, time.monotonic() - started))
            await mirror.wait_for_change(revision, _TICK_SECONDS)
    return response
