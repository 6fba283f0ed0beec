"""Helm's `lookup`, answered by the resolver. Helm gets the address of a short-lived proxy, and never a credential."""

import hmac
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler
from socket import SHUT_RDWR
from socketserver import ThreadingTCPServer
from typing import Any

from gitsync.model.desired import Capabilities, Resolver
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import dig, dumps, loads
from gitsync.model.secrecy import scalars
from gitsync.render.charts.served import NOT_FOUND, Reply, discovery_reply

_SECRETS = re.compile(r"/api/v1/(?:namespaces/[^/?]+/)?secrets(?:/[^/?]+)?(?:\?.*)?")
_CORE_KINDS = re.compile(r"/api/v1(?:\?.*)?")
_OBJECTS = re.compile(r"/(?:api|apis/[^/?]+)/[^/?]+/[^?].*")

BLIND = "/blind"  # added to the proxy's URL, it hides every object from `lookup`

_Request = tuple[str, str]  # path and Accept header

SecretsRead = dict[_Request, Any]


class Lookups:
    """One chart's requests. Each is asked once, so that all its renders see the same cluster."""

    def __init__(self, resolver: Resolver, capabilities: Capabilities) -> None:
        self._resolver, self._capabilities = resolver, capabilities
        self._replies: dict[_Request, Reply] = {}
        self._lock = threading.Lock()
        self.token = secrets.token_hex(16)
        self.failure: GitsyncError | None = None

    def answer(self, path: str, accept: str) -> Reply:
        if known := discovery_reply(self._capabilities, path.removeprefix(BLIND)):
            return known
        if path.startswith(f"{BLIND}/") and _OBJECTS.fullmatch(path := path.removeprefix(BLIND)):
            return NOT_FOUND
        with self._lock:
            if (path, accept) not in self._replies:
                try:
                    self._replies[path, accept] = self._resolver.lookup(path, accept)
                except Exception as error:
                    self.failure = error if isinstance(error, GitsyncError) else GitsyncError.unexpected(error)
                    return 500, "text/plain", b"the cluster cannot be asked"
            return self._replies[path, accept]

    def secrets_read(self) -> SecretsRead:
        return {request: _data(reply) for request, reply in self._replies.items() if _SECRETS.fullmatch(request[0])}

    def asked_only_for_secrets(self) -> bool:
        return all(_SECRETS.fullmatch(path) or _CORE_KINDS.fullmatch(path) for path, _ in self._replies)

    def secret_digests(self) -> list[list[str]]:
        """Each request for Secrets, with a digest of its answer."""
        replies = sorted(each for each in self._replies.items() if _SECRETS.fullmatch(each[0][0]))
        return [[*request, sha256(dumps([reply[0], _objects(reply)])).hexdigest()] for request, reply in replies]

    def found(self) -> set[ObjectId]:
        """The objects that a template may have seen."""
        seen = set()
        for (path, _), reply in self._replies.items():
            bodies = _objects(reply) if _OBJECTS.fullmatch(path) else []
            # The items of a list may leave their kind to the list.
            listed = loads(reply[2]) if bodies else {}
            kind = {"apiVersion": listed.get("apiVersion", ""), "kind": listed.get("kind", "").removesuffix("List")}
            seen |= {ObjectId.of(kind | body) for body in bodies if dig(body, "metadata", "name")}
        return seen

    def texts(self) -> Iterator[str]:
        """Every value that a template may have seen."""
        for (path, _), reply in self._replies.items():
            for body in _objects(reply) if _OBJECTS.fullmatch(path) else ():
                yield from scalars(
                    [part for key, part in body.items() if key not in ("apiVersion", "kind", "metadata")]
                )
                yield from scalars(dig(body, "metadata", "annotations"))

    @contextmanager
    def proxy(self) -> Iterator[str]:
        """Its URL. The token is in the path, because client-go sends no bearer token over plain http."""
        with _Server(self) as server:
            thread = threading.Thread(target=server.serve_forever, args=(0.5,), name="helm-lookup", daemon=True)
            thread.start()
            try:
                yield f"http://127.0.0.1:{server.server_address[1]}/{self.token}"
            finally:
                with suppress(OSError):
                    server.socket.shutdown(SHUT_RDWR)  # wakes the loop at once
                server.shutdown()


def unchanged(read: SecretsRead, resolver: Resolver) -> bool:
    """Only `data` counts: gitsync's own writes move a Secret's metadata."""
    return all(_data(resolver.lookup(*request)) == data for request, data in read.items())


def _objects(reply: Reply) -> list[dict[str, Any]]:
    with suppress(ValueError):
        if reply[0] == 200 and isinstance(body := loads(reply[2]), dict):
            return list(body["items"] or ()) if "items" in body else [body]
    return []


def _data(reply: Reply) -> Any:
    return reply[0], {dig(body, "metadata", "name"): body.get("data") or {} for body in _objects(reply)}


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, lookups: Lookups) -> None:
        self.lookups = lookups
        super().__init__(("127.0.0.1", 0), _Handler)

    def handle_error(self, *_: object) -> None:
        """Helm hung up, or was stopped."""


class _Handler(BaseHTTPRequestHandler):
    """Has no method but GET."""

    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        token, _, path = self.path[1:].partition("/")
        if hmac.compare_digest(token.encode(), self.server.lookups.token.encode()):
            status, content_type, body = self.server.lookups.answer(f"/{path}", self.headers.get("Accept", "*/*"))
        else:
            status, content_type, body = 403, "text/plain", b""
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """The path holds the token."""
