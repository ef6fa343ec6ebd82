"""Who may use the dashboard: only a browser that has been given the printed token.

Other users of the machine can reach loopback, and any web page can make the browser send requests there.
The token goes in each request's query. A cookie would be sent to every other port of the host too.
"""

import secrets
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

_LOOPBACK_NAMES = ("127.0.0.1", "localhost")


class Access:
    """Checks each request's Host, Origin and token, and tells the browser what a page may do.

    `shell` gives the page around every screen, with the secrets for the browser to keep. Without any, it
    is the body of a refusal: that page has no data, but goes on if the browser has kept the token before.
    `script_hash` is that of the shell's own script.
    """

    def __init__(self, shell: Callable[[dict[str, str]], str], script_hash: str) -> None:
        self.token = secrets.token_urlsafe(24)
        # A one-time token for the browser that `ui` opens, since other users can see its command line.
        self.launch_token = secrets.token_urlsafe(24)
        # It comes with each screen. The browser never sends it, so no other program on this port learns it.
        self.proof = secrets.token_urlsafe(24)
        self._shell = shell
        self._headers = {
            "Content-Security-Policy": (
                f"default-src 'none'; script-src 'self' 'sha256-{script_hash}'; "
                "style-src 'self' 'unsafe-inline'; img-src data: blob:; "
                "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
            ),
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
        }

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        name, _, port = host.partition(":")
        # Any other host name suggests DNS rebinding. Any port is allowed, since an SSH tunnel may change it.
        if name not in _LOOPBACK_NAMES or (port and not port.isdecimal()):
            raise web.HTTPForbidden(text="The dashboard answers only as 127.0.0.1 or localhost.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="The dashboard answers only its own pages.")
        if not self._accepts(request.query.get("token", "")):
            raise web.HTTPUnauthorized(text=self._shell({}), content_type="text/html")
        return await handler(request)

    def page(self) -> web.Response:
        """The answer to a browser that has passed `check`."""
        return web.Response(
            text=self._shell({"token": self.token, "proof": self.proof}), content_type="text/html"
        )

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(self._headers)
        response.headers.setdefault("Cache-Control", "no-store")

    def _accepts(self, token: str) -> bool:
        if _same(token, self.launch_token):
            self.launch_token = secrets.token_urlsafe(24)
            return True
        return _same(token, self.token)


def _same(given: str, secret: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, secret)
