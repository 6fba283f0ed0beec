"""Sending a request: the connection pool, deadlines and retries.

Writes carry preconditions, so a request whose answer was lost is safe to send again.
"""

import contextlib
import math
import queue
import random
import ssl
import time
import zlib
from typing import NamedTuple

from gitsync import __version__
from gitsync.kube.connection import Connection, Head
from gitsync.kube.credentials import Credentials, Identity
from gitsync.kube.errors import Unreachable
from gitsync.kube.route import Route

POOL_SIZE = 32
_STALL_SECONDS = 0.25
_OUTAGE_SECONDS = 10.0
_LONGEST_RETRY_AFTER = 30.0
_GATEWAY_FAULTS = frozenset({502, 503, 504})
# The server also says 500 to a wrong type or an unknown field, and no retry helps with those.
_PASSING_FAULTS = (b"etcdserver:", b"rpc error:", b"context deadline exceeded", b'"ServerTimeout"')


class Patience(NamedTuple):
    silence: float = 35.0  # the server gives admission webhooks 34 s
    total: float = 100.0
    retries: int = 6
    queues: bool = True  # waits for one of the pool's places


USUAL = Patience()


class Call(NamedTuple):
    method: str
    target: str  # path and query, already quoted
    headers: str  # each ends in CRLF
    body: bytes | None = None


class Answer(NamedTuple):
    code: int
    content_type: str
    body: bytes


class Transport:
    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self.route = Route(credentials.context)
        self._common = f"Host: {self.route.authority}\r\nUser-Agent: gitsync/{__version__}\r\n"
        self._encoding = "" if self.route.is_local else "Accept-Encoding: gzip\r\n"
        self._idle: list[Connection] = []
        self._places: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(POOL_SIZE):
            self._places.put(None)
        self._answered_at = -math.inf
        self._failing_since = math.inf

    def send(self, call: Call, patience: Patience = USUAL) -> Answer:
        """The last answer, whatever its code. Raises Unreachable if there is none."""
        deadline = time.monotonic() + patience.total
        failures = 0
        renewed = False
        while True:
            identity = self.credentials.current()
            backoff = min(0.1 * 2**failures, 3.0) * random.uniform(0.8, 1.2)
            try:
                head, body = self._attempt(call, identity, patience, deadline)
            except OSError as error:
                failures += 1
                if failures > self._retries_after(error, patience) or time.monotonic() + backoff > deadline:
                    raise self.unreachable(error) from None
                time.sleep(backoff)
                continue
            if head.code >= 400:
                if head.code == 401 and not renewed and self.credentials.renewed(identity):
                    renewed = True
                    continue
                failures += 1
                pause = _retry_after(head, backoff)
                again = head.code == 429 or (failures <= patience.retries and _may_pass(head, body))
                if again and time.monotonic() + pause < deadline:
                    time.sleep(pause)
                    continue
            return Answer(head.code, head.headers.get(b"content-type", b"").decode("latin-1"), body)

    def open(self, call: Call, silence: float) -> tuple[Connection, Head]:
        """Start a long answer on a connection that the caller closes. Raises OSError."""
        identity = self.credentials.current()
        connection = self.route.connect(identity.tls, silence)
        try:
            head = connection.exchange(self._encode(call, identity, ""), silence)
            if head.code == 401:
                self.credentials.renewed(identity)
        except BaseException:
            connection.close()
            raise
        return connection, head

    def unreachable(self, error: OSError) -> Unreachable:
        origin = self.credentials.context.origin
        if isinstance(error, ssl.SSLCertVerificationError):
            return Unreachable(
                f"the certificate of the API server at {self.route.url} is not trusted: "
                f"{error.verify_message.rstrip('.')}; check certificate-authority and tls-server-name in {origin}"
            )
        cause = "no answer in time" if isinstance(error, TimeoutError) else error.strerror or str(error)
        return Unreachable(
            f"cannot reach the API server at {self.route.url}: {cause}; "
            f"check that the cluster is up, and that {origin} is the one you mean"
        )

    def close(self) -> None:
        """Close the idle connections. The next request opens a new one."""
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _retries_after(self, error: OSError, patience: Patience) -> int:
        """A server that is restarting is waited for. One that was never there, or stays away, fails at once."""
        now = time.monotonic()
        self._failing_since = min(self._failing_since, now)
        if isinstance(error, ssl.SSLCertVerificationError) or now - self._failing_since > _OUTAGE_SECONDS:
            return 0
        return patience.retries if self._answered_at > -math.inf else min(patience.retries, 2)

    def _attempt(self, call: Call, identity: Identity, patience: Patience, deadline: float) -> tuple[Head, bytes]:
        request = self._encode(call, identity, self._encoding)
        placed = patience.queues and self._take_place()
        try:
            if connection := self._reuse(identity):
                try:
                    return self._exchange(connection, request, patience, deadline)
                except TimeoutError:
                    self.close()
                    raise
                except OSError:  # the server has closed it, and so probably its neighbours
                    self.close()
            return self._exchange(self.route.connect(identity.tls, patience.silence), request, patience, deadline)
        finally:
            if placed:
                self._places.put(None)

    def _take_place(self) -> bool:
        """Wait while the pool is busy, but go beyond it when it is stuck: hanging requests must not stop others."""
        while True:
            try:
                self._places.get(timeout=_STALL_SECONDS)
                return True
            except queue.Empty:
                if time.monotonic() - self._answered_at > _STALL_SECONDS:
                    return False

    def _reuse(self, identity: Identity) -> Connection | None:
        try:
            while (connection := self._idle.pop()).tls is not identity.tls:
                connection.close()
        except IndexError:
            return None
        return connection

    def _exchange(
        self, connection: Connection, request: bytes, patience: Patience, deadline: float
    ) -> tuple[Head, bytes]:
        try:
            head = connection.exchange(request, patience.silence)
            body = connection.body(head, deadline)
        finally:
            if connection.reusable and len(self._idle) < POOL_SIZE:
                self._idle.append(connection)
            else:
                connection.close()
        self._answered_at, self._failing_since = time.monotonic(), math.inf
        if head.headers.get(b"content-encoding") == b"gzip":
            try:
                body = zlib.decompress(body, wbits=31)
            except zlib.error:
                raise ConnectionError("the answer is damaged") from None
        return head, body

    def _encode(self, call: Call, identity: Identity, more: str) -> bytes:
        length = "" if call.body is None else f"Content-Length: {len(call.body)}\r\n"
        start = f"{call.method} {self.route.prefix}{call.target} HTTP/1.1\r\n"
        return f"{start}{self._common}{identity.headers}{call.headers}{more}{length}\r\n".encode() + (call.body or b"")


def _may_pass(head: Head, body: bytes) -> bool:
    if head.code != 500:
        return head.code in _GATEWAY_FAULTS
    from_proxy = b'"Status"' not in body
    return from_proxy or b"retry-after" in head.headers or any(sign in body for sign in _PASSING_FAULTS)


def _retry_after(head: Head, default: float) -> float:
    seconds = head.headers.get(b"retry-after", b"")
    return max(default, min(float(seconds), _LONGEST_RETRY_AFTER)) if seconds.isdigit() else default
