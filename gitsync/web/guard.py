"""What every reply of the dashboard passes through: the Host check, and headers that confine the page."""

import os
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gitsync.web.address import is_loopback, parse_address

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # with none at all, a browser would not name a form's origin
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_REFUSAL = "This dashboard does not answer to that host name. If it should, add the name to GITSYNC_UI_HOSTS.\n"


class Guard:
    """Middleware that refuses a request whose Host is not one of the dashboard's own names.

    Without it, a foreign page could read the dashboard by pointing its own name at loopback.
    """

    def __init__(self, app: ASGIApp, address: str) -> None:
        self._app = app
        host, _ = parse_address(address)
        names = [host, *os.environ.get("GITSYNC_UI_HOSTS", "").split(",")]
        if not is_loopback(host):
            names.append(socket.gethostname())
        self._names = {name.strip().lower() for name in names} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app if self._is_ours(scope) else PlainTextResponse(_REFUSAL, 421)
        await app(scope, receive, send_confined)

    def _is_ours(self, scope: Scope) -> bool:
        header = Headers(scope=scope).get("host", "")
        try:
            url = urlsplit(f"//{header}")
        except ValueError:
            return False
        if not url.hostname or url.netloc != header or "@" in header:
            return False
        return is_loopback(url.hostname) or url.hostname in self._names or url.hostname == scope["server"][0]
