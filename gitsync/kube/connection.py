"""One keep-alive HTTP/1.1 connection.

A sync is thousands of small requests, and http.client and urllib3 spend several times more CPU on each than this.
"""

import contextlib
import io
import socket
import ssl
import time
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, cast

_BUFFER = 64 * 1024
_LONGEST_LINE = 64 * 1024
_MOST_HEADERS = 200


class Head(NamedTuple):
    code: int
    headers: dict[bytes, bytes]  # names in lower case


class Connection:
    """Every fault is an OSError."""

    def __init__(self, sock: socket.socket, tls: ssl.SSLContext | None) -> None:
        self.tls = tls
        self.reusable = False
        self._socket = sock
        self._reader = cast(io.BufferedReader, sock.makefile("rb", _BUFFER))

    def exchange(self, request: bytes, timeout: float) -> Head:
        self.reusable = False
        if self._socket.gettimeout() != timeout:
            self._socket.settimeout(timeout)
        self._socket.sendall(request)
        return read_head(self._reader)

    def body(self, head: Head, deadline: float) -> bytes:
        parts = []
        for part in self.chunks(head):
            parts.append(part)
            if time.monotonic() > deadline:
                raise TimeoutError
        return b"".join(parts)

    def chunks(self, head: Head) -> Iterator[bytes]:
        """The body as it arrives."""
        if b"transfer-encoding" in head.headers:
            while size := _number(self._reader.readline(_LONGEST_LINE).partition(b";")[0], 16):
                yield self._exactly(size + 2)[:-2]
            while self._reader.readline(_LONGEST_LINE).strip():  # trailers
                pass
        elif b"content-length" in head.headers:
            yield self._exactly(_number(head.headers[b"content-length"], 10))
        elif head.code not in (204, 304):
            yield from iter(self._reader.read1, b"")
            return
        self.reusable = head.headers.get(b"connection", b"").lower() != b"close"

    def interrupt(self) -> None:
        """Wake the thread that is reading."""
        with contextlib.suppress(OSError), socket.socket(fileno=socket.dup(self._socket.fileno())) as twin:
            twin.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def _exactly(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise ConnectionError("the connection closed in the middle of an answer")
        return data


def read_head(reader: BinaryIO) -> Head:
    line = reader.readline(_LONGEST_LINE)
    if not line.startswith(b"HTTP/1."):
        raise ConnectionError("the answer is not HTTP" if line else "the connection closed before an answer came")
    code = _number(line[9:12], 10)
    headers: dict[bytes, bytes] = {}
    for _ in range(_MOST_HEADERS):
        line = reader.readline(_LONGEST_LINE)
        if line == b"\r\n":
            return read_head(reader) if code < 200 else Head(code, headers)
        name, _colon, value = line.partition(b":")
        headers[name.lower()] = value.strip()
    raise ConnectionError("the connection closed in the middle of an answer")


def _number(text: bytes, base: int) -> int:
    try:
        return abs(int(text, base))
    except ValueError:
        raise ConnectionError("the connection closed in the middle of an answer") from None
