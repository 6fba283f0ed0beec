"""Requests to chart sources. Every hop is checked anew, and carries only the login of its own host."""

import ipaddress
import time
from collections.abc import Mapping
from typing import NamedTuple

import httpx

from gitsync.model.errors import GitsyncError
from gitsync.model.secrecy import without_credentials
from gitsync.render.charts.archive import CHART_BYTES
from gitsync.render.charts.hosts import check_host, host_of

_SECONDS = 120
_SILENT_SECONDS = 30
_MOST_REDIRECTS = 8


class Reply(NamedTuple):
    url: str  # after redirects
    status: int
    headers: httpx.Headers
    body: bytes


class Unreachable(GitsyncError):
    reason = "ChartUnreachable"


def is_loopback(url: str) -> bool:
    host = httpx.URL(url).host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def shown(url: str) -> str:
    """Without credentials, and without the query, where signed links keep theirs."""
    return without_credentials(url).partition("?")[0]


class Transport:
    """All that one chart's fetch may do, under one deadline."""

    def __init__(self, logins: Mapping[str, str], hosts: frozenset[str] | None, *, loopback: bool) -> None:
        self.logins = dict(logins)
        self._hosts = hosts
        self._loopback = loopback  # a remote source must not send us to this machine's own ports
        self._deadline = time.monotonic() + _SECONDS

    def get(self, url: str, accept: str = "*/*", *, compressed: bool = False) -> Reply:
        headers = {"Accept": accept, "Accept-Encoding": "gzip" if compressed else "identity", "User-Agent": "gitsync"}
        try:
            for _ in range(_MOST_REDIRECTS + 1):
                reply = self._hop(url, headers, compressed)
                if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                    return reply
                url = str(httpx.URL(url).join(reply.headers["location"]))
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            raise Unreachable(f"cannot fetch {shown(url)}: {cause}") from None
        raise Unreachable(f"cannot fetch {shown(url)}: too many redirects")

    def body(self, reply: Reply) -> bytes:
        """The body of a success."""
        host = host_of(reply.url)
        if reply.status in (401, 403):
            remedy = f"check the login for {host}" if host in self.logins else f"add a login for {host} to chartSecret"
            raise GitsyncError(f"{shown(reply.url)} answers {reply.status}; {remedy}", reason="ChartAuthFailed")
        if reply.status == 404:
            raise GitsyncError(
                f"{shown(reply.url)} does not exist; check repo, name and version", reason="ChartNotFound"
            )
        if reply.status != 200:
            raise Unreachable(f"{shown(reply.url)} answers {reply.status}")
        return reply.body

    def _hop(self, url: str, headers: dict[str, str], compressed: bool) -> Reply:
        target, local = httpx.URL(url), is_loopback(url)
        host = host_of(str(target))
        if target.scheme != "https" and not (target.scheme == "http" and local):
            raise GitsyncError(f"{shown(url)} is not https://; plain http is allowed only on loopback")
        if local and not self._loopback:
            raise GitsyncError(f"a remote chart source points to {host}, on this machine")
        check_host(str(target), self._hosts)
        if login := self.logins.get(host):
            headers = {**headers, "Authorization": login}
        secure = target.scheme == "https"
        with httpx.stream(
            "GET", target, headers=headers, timeout=_SILENT_SECONDS, trust_env=secure, verify=secure
        ) as r:
            body = bytearray()
            for chunk in r.iter_bytes() if compressed else r.iter_raw():
                body += chunk
                if len(body) > CHART_BYTES:
                    raise GitsyncError(f"{shown(url)} is larger than {CHART_BYTES >> 20} MiB")
                if time.monotonic() > self._deadline:
                    raise Unreachable(f"fetching {shown(url)} took more than {_SECONDS} s")
            return Reply(str(target), r.status_code, r.headers, bytes(body))
