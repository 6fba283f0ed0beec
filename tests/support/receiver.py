"""A webhook receiver on loopback, which keeps what it is sent."""

import json
import threading
from collections import defaultdict
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self


class Delivery(NamedTuple):
    headers: Message
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """`codes[path]` are the next answers, after which it says 200. `/silent` and `/trickle` never finish theirs."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received: dict[str, list[Delivery]] = defaultdict(list)
        self.codes: dict[str, list[int]] = defaultdict(list)
        self.closing = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def events(self, path: str) -> list[str]:
        return [delivery.headers["X-Gitsync-Event"] for delivery in self.received[path]]


class _Handler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received[self.path].append(Delivery(self.headers, body))
        if self.path == "/silent":
            self.server.closing.wait()
        elif self.path == "/trickle":
            self._trickle()
        else:
            codes = self.server.codes[self.path]
            self.send_response(codes.pop(0) if codes else 200)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

    def _trickle(self) -> None:
        try:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not self.server.closing.wait(0.02):
                self.wfile.write(b".")
        except OSError:
            return

    def log_message(self, *_: object) -> None:
        pass
