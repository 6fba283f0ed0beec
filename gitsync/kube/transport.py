"""Deadlines and retries for requests to the API server."""

import math
import random
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING, NamedTuple

from gitsync import __version__
from gitsync.kube.errors import Unreachable

if TYPE_CHECKING:  # they import `kubernetes`, which a command that needs no cluster should not wait for
    from urllib3 import BaseHTTPResponse as Response

    from gitsync.kube.credentials import Credentials, Login

POOL_SIZE = 32
_STALL_SECONDS = 0.25
_OUTAGE_SECONDS = 10.0
_LONGEST_RETRY_AFTER = 30.0
_USER_AGENT = ("User-Agent", f"gitsync/{__version__}")
_GATEWAY_FAULTS = frozenset({502, 503, 504})
# The server also says 500 to a wrong type or an unknown field, and no retry helps with those.
_PASSING_FAULTS = (b"etcdserver:", b"rpc error:", b"context deadline exceeded", b'"ServerTimeout"')
# A webhook that hangs would cost its whole timeout at every try.
_WEBHOOK_FAULTS = (b"failed calling webhook", b"conversion webhook for")


class Patience(NamedTuple):
    """How long one request may take, and how often it is tried."""

    silence: float = 35.0  # the server gives admission webhooks 34 s
    total: float = 100.0
    retries: int = 6
    queues: bool = True  # whether it waits its turn when POOL_SIZE requests are under way


USUAL = Patience()


class Call(NamedTuple):
    method: str
    target: str  # path and query, already quoted
    headers: tuple[tuple[str, str], ...]
    body: bytes | None = None


class Transport:
    """Sends a request again for as long as its fault may pass, within the caller's Patience.

    The library sets no deadline and never repeats a write. Our writes carry preconditions, so one whose answer was lost
    is safe to send again.
    """

    def __init__(self, credentials: "Credentials") -> None:
        self.credentials = credentials
        self.url = credentials.address.url
        self._headers = (_USER_AGENT, ("Accept-Encoding", "identity" if credentials.address.is_local else "gzip"))
        self._turns = threading.Semaphore(POOL_SIZE)
        self._answered_at = -math.inf
        self._failing_since = math.inf
        self._dated = ("", 0.0)  # the last answer's Date header, and our own time then

    def server_time(self) -> float:
        """The time by the API server's clock, to about a second. Ours may be far off, as on a laptop."""
        date, ours = self._dated
        parsed = parsedate_tz(date)
        return time.time() + (mktime_tz(parsed) - ours if parsed else 0.0)

    def send(self, call: Call, patience: Patience = USUAL) -> tuple[int, str, bytes]:
        """Code, content type and body of the last answer, whatever its code. Raises Unreachable if there is none."""
        deadline = time.monotonic() + patience.total
        failures = 0
        renewed = False
        while True:
            login = self.credentials.current()
            backoff = min(0.1 * 2**failures, 3.0) * random.uniform(0.8, 1.2)
            try:
                response, body = self._attempt(call, login, patience, deadline)
            except OSError as error:
                login.pool.drop_idle()  # what broke one connection has probably broken the others
                failures += 1
                if failures > self._retries_after(error, patience) or time.monotonic() + backoff > deadline:
                    raise self.unreachable(error) from None
                time.sleep(backoff)
                continue
            if response.status >= 400:
                if response.status == 401 and not renewed and self.credentials.renewed(login):
                    renewed = True
                    continue
                failures += 1
                pause = _retry_after(response, backoff)
                again = response.status == 429 or (failures <= patience.retries and _may_pass(response, body))
                if again and time.monotonic() + pause < deadline:
                    time.sleep(pause)
                    continue
            return response.status, response.headers.get("Content-Type", ""), body

    @contextmanager
    def open(self, call: Call, silence: float) -> Iterator["Response"]:
        """A long answer, on a connection of its own. It is tried once, and raises OSError."""
        login = self.credentials.current()
        with login.pool.open(call, (_USER_AGENT, *login.headers), silence, shared=False) as response:
            if response.status == 401:
                self.credentials.renewed(login)
            yield response

    def unreachable(self, error: OSError) -> Unreachable:
        origin = self.credentials.context.origin
        proxy = self.credentials.address.proxy
        server = f"the API server at {self.url}" + (f" (through the proxy {proxy.hostname})" if proxy else "")
        if isinstance(error, ssl.SSLCertVerificationError):
            return Unreachable(
                f"the certificate of {server} is not trusted: "
                f"{error.verify_message.rstrip('.')}; check certificate-authority and tls-server-name in {origin}"
            )
        cause = "no answer in time" if isinstance(error, TimeoutError) else error.strerror or str(error)
        return Unreachable(
            f"cannot reach {server}: {cause}; check that the cluster is up, and that {origin} is the one you mean"
        )

    def _retries_after(self, error: OSError, patience: Patience) -> int:
        """A server that is restarting is waited for. One that was never there, or stays away, fails at once."""
        now = time.monotonic()
        self._failing_since = min(self._failing_since, now)
        if isinstance(error, ssl.SSLCertVerificationError) or now - self._failing_since > _OUTAGE_SECONDS:
            return 0
        return patience.retries if self._answered_at > -math.inf else min(patience.retries, 2)

    def _attempt(self, call: Call, login: "Login", patience: Patience, deadline: float) -> tuple["Response", bytes]:
        has_turn = patience.queues and self._wait_for_turn()
        parts = []
        try:
            with login.pool.open(call, self._headers + login.headers, patience.silence) as response:
                self._dated = (response.headers.get("Date", ""), time.time())
                for part in response.stream():
                    parts.append(part)
                    if time.monotonic() > deadline:
                        raise TimeoutError
        finally:
            if has_turn:
                self._turns.release()
        self._answered_at, self._failing_since = time.monotonic(), math.inf
        return response, b"".join(parts)

    def _wait_for_turn(self) -> bool:
        """Wait while the pool is busy, but go beyond it when it is stuck: hanging requests must not stop others."""
        while not self._turns.acquire(timeout=_STALL_SECONDS):
            if time.monotonic() - self._answered_at > _STALL_SECONDS:
                return False
        return True


def _may_pass(response: "Response", body: bytes) -> bool:
    if any(sign in body for sign in _WEBHOOK_FAULTS):
        return False
    if response.status != 500:
        return response.status in _GATEWAY_FAULTS
    from_proxy = b'"Status"' not in body
    return from_proxy or "Retry-After" in response.headers or any(sign in body for sign in _PASSING_FAULTS)


def _retry_after(response: "Response", default: float) -> float:
    seconds = response.headers.get("Retry-After", "")
    return max(default, min(float(seconds), _LONGEST_RETRY_AFTER)) if seconds.isdecimal() else default
