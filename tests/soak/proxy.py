"""A proxy on loopback in front of the API server, which lets a test tamper with each request."""

import json
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import urllib3

from tests.soak.world import Cluster


class Reply(NamedTuple):
    code: int
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Call:
    method: str
    url: str
    forward: Callable[[], Reply | None]

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and "dryRun" not in self.url

    def __str__(self) -> str:
        return f"{self.method} {'/'.join(self.url.partition('?')[0].split('/')[-2:])}"


Tamper = Callable[[Call], Reply | None]  # None closes the connection with no answer


def refusal(code: int, reason: str, message: str, **headers: str) -> Reply:
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason}
    return Reply(
        code, {"Content-Type": "application/json", **headers}, json.dumps(status | {"message": message}).encode()
    )


class Proxy(socketserver.ThreadingTCPServer):
    """Speaks plain HTTP to the client, which saves a handshake per connection, and passes its token on."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._cluster = cluster
        self._upstream = urllib3.connection_from_url(
            cluster.plane.url, ca_certs=str(cluster.plane.ca_file), maxsize=16, retries=False, timeout=120
        )
        self._tamper: Tamper | None = None
        self._command = 0
        self._in_flight = 0
        self._changed = threading.Condition()

    @contextmanager
    def serving(self, tamper: Tamper) -> Iterator[None]:
        """For one command. When the block ends, every request of it has landed or never will."""
        self._command += 1
        self._tamper = tamper
        try:
            yield
        finally:
            with self._changed:
                self._tamper = None
                self._changed.wait_for(lambda: not self._in_flight)

    def process_request(self, request: socket.socket, client_address: object) -> None:
        super().process_request(request, self._command)  # so that a dead command's connection is never served later

    def answer(self, command: int, method: str, url: str, headers: dict[str, str], body: bytes) -> Reply | None:
        with self._changed:
            if (tamper := self._tamper) is None or command != self._command:
                return None
            self._in_flight += 1
        try:
            return tamper(Call(method, url, lambda: self._forward(method, url, headers, body)))
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def _forward(self, method: str, url: str, headers: dict[str, str], body: bytes) -> Reply | None:
        if not self._cluster.up.is_set():
            return None
        try:
            reply = self._upstream.urlopen(method, url, body or None, headers, redirect=False)
        except urllib3.exceptions.HTTPError:
            return None
        kept = {
            name: reply.headers[name] for name in ("Content-Type", "Retry-After", "Location") if name in reply.headers
        }
        return Reply(reply.status, kept, reply.data)


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError, ValueError):  # the client was killed, perhaps in mid-request
            while self._exchange():
                pass

    def _exchange(self) -> bool:
        method, url, _ = self.rfile.readline().decode().split()
        headers = {}
        while (line := self.rfile.readline()) != b"\r\n":
            name, value = line.decode().split(":", 1)
            headers[name.title()] = value.strip()
        length = int(headers.pop("Content-Length", 0))
        body = self.rfile.read(length)
        reply = self.server.answer(self.client_address, method, url, headers, body) if len(body) == length else None
        if reply:
            lines = [
                f"HTTP/1.1 {reply.code} -",
                f"Content-Length: {len(reply.body)}",
                *map(": ".join, reply.headers.items()),
            ]
            self.wfile.write("\r\n".join([*lines, "", ""]).encode() + reply.body)
        return reply is not None


@contextmanager
def proxy_for(cluster: Cluster) -> Iterator[Proxy]:
    with Proxy(cluster) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
