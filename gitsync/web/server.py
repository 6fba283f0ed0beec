"""An HTTP server on its own thread."""

import errno
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from gitsync.model.errors import GitsyncError, UsageError
from gitsync.web.address import parse_address
from gitsync.web.certificate import Certificate

_SHUTDOWN_SECONDS = 2
_MOST_CONNECTIONS = 512


@contextmanager
def serve(app: ASGIApp, address: str, *, tls_cert: str = "", tls_key: str = "") -> Iterator[str]:
    """Yields the server's URL. It accepts connections from then on."""
    if bool(tls_cert) != bool(tls_key):
        raise UsageError("--tls-cert and --tls-key go together")
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        interface="asgi3",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    config.load()
    if tls_cert:
        config.ssl = Certificate(tls_cert, tls_key).context
    server = uvicorn.Server(config)
    with _listen(address) as listener:
        host, port = listener.getsockname()[:2]
        thread = threading.Thread(target=server.run, args=([listener],), name=f"http {port}", daemon=True)
        thread.start()
        try:
            yield f"{'https' if tls_cert else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            server.should_exit = True
            thread.join(_SHUTDOWN_SECONDS + 1)


def _listen(address: str) -> socket.socket:
    host, port = parse_address(address)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        remedy = "; choose another port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else ""
        raise GitsyncError(f"cannot listen on {address}: {cause}{remedy}") from None
    # Connections inherit it. Without it, each reply on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
