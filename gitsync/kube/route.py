"""The way to the API server: its address, a proxy if there is one, and TLS."""

import base64
import ipaddress
import os
import socket
import ssl
from typing import Any, cast
from urllib.parse import SplitResult, unquote, urlsplit

from gitsync.kube.connection import Connection, read_head
from gitsync.kube.errors import BadKubeconfig
from gitsync.kube.kubeconfig import Context
from gitsync.model.secrecy import without_credentials

_CONNECT_SECONDS = 10.0
_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
# A peer that vanishes is noticed in about a minute, even on a connection that only listens.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class Route:
    def __init__(self, context: Context) -> None:
        server = _parse(context.cluster.get("server"), "https", f"the server of {context.origin}")
        if server.scheme not in ("http", "https"):
            raise BadKubeconfig(f"the server of {context.origin} should start with https://")
        self.url = without_credentials(server.geturl()).rstrip("/")
        self.authority = server.netloc.rpartition("@")[2]
        self.prefix = server.path.rstrip("/")
        self._host, self._port = _address(server)
        self._tls_name = context.cluster.get("tls-server-name") or self._host
        self.is_local = _is_loopback(self._host)
        proxy = context.cluster.get("proxy-url") or ("" if self.is_local else _ambient_proxy(server))
        self._proxy = _parse(proxy, "http", f"the proxy for {context.origin}") if proxy else None

    def connect(self, tls: ssl.SSLContext | None, timeout: float) -> Connection:
        host, port = _address(self._proxy) if self._proxy else (self._host, self._port)
        sock = socket.create_connection((host.encode(), port), min(timeout, _CONNECT_SECONDS))  # type: ignore[arg-type]
        try:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _KEEPALIVE.items():
                if hasattr(socket, option):
                    sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
            if self._proxy and self._proxy.scheme == "https":
                sock = ssl.create_default_context().wrap_socket(sock, server_hostname=host)
            if self._proxy:
                (self._socks if self._proxy.scheme.startswith("socks") else self._tunnel)(sock, self._proxy)
            return Connection(self._secure(sock, tls) if tls else sock, tls)
        except BaseException:
            sock.close()
            raise

    def _secure(self, sock: socket.socket, tls: ssl.SSLContext) -> socket.socket:
        if isinstance(sock, ssl.SSLSocket):
            from urllib3.util.ssltransport import SSLTransport

            return cast(socket.socket, SSLTransport(sock, tls, self._tls_name))
        return tls.wrap_socket(sock, server_hostname=self._tls_name)

    def _tunnel(self, sock: socket.socket, proxy: SplitResult) -> None:
        target = f"[{self._host}]:{self._port}" if ":" in self._host else f"{self._host}:{self._port}"
        request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
        if proxy.username:
            request += f"Proxy-Authorization: Basic {base64.b64encode(b':'.join(_login(proxy))).decode()}\r\n"
        sock.sendall(f"{request}\r\n".encode())
        with sock.makefile("rb") as reader:
            if (code := read_head(reader).code) != 200:
                raise ConnectionError(f"the proxy {proxy.hostname} answered HTTP {code}")

    def _socks(self, sock: socket.socket, proxy: SplitResult) -> None:
        """RFC 1928, with the login of RFC 1929."""
        with sock.makefile("rb") as reader:

            def ask(message: bytes, size: int) -> bytes:
                sock.sendall(message)
                answer = reader.read(size)
                if len(answer) < size or answer[1] not in ((0, 2) if message.startswith(b"\5\2") else (0,)):
                    raise ConnectionError(f"the proxy {proxy.hostname} refused the connection")
                return answer

            if ask(b"\5\2\0\2", 2)[1] == 2:
                ask(b"\1" + b"".join(map(_counted, _login(proxy))), 2)
            answer = ask(b"\5\1\0\3" + _counted(self._host.encode()) + self._port.to_bytes(2), 5)
            reader.read({1: 3, 4: 15}.get(answer[3], answer[4]) + 2)  # the rest of the proxy's own address


def _counted(data: bytes) -> bytes:
    return bytes([len(data[:255])]) + data[:255]


def _login(proxy: SplitResult) -> tuple[bytes, bytes]:
    return unquote(proxy.username or "").encode(), unquote(proxy.password or "").encode()


def _parse(url: Any, default_scheme: str, what: str) -> SplitResult:
    try:
        parts = urlsplit(url if "://" in url else f"{default_scheme}://{url}")
        if parts.hostname and parts.scheme in _PORTS and parts.port != 0:
            return parts
    except (TypeError, ValueError):
        pass
    raise BadKubeconfig(f"{what} is not a URL like {default_scheme}://host:port")


def _address(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or _PORTS[url.scheme]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _ambient_proxy(server: SplitResult) -> str:
    def setting(name: str) -> str:
        return os.environ.get(name.upper()) or os.environ.get(name) or ""

    if not (proxy := setting(f"{server.scheme}_proxy")):
        return ""
    from kubernetes.client.rest import should_bypass_proxies

    return "" if should_bypass_proxies(server.geturl(), setting("no_proxy")) else proxy
