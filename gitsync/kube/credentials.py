"""Proving who we are, and doing so again when a token or a certificate is rotated."""

import base64
import binascii
import math
import ssl
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gitsync.kube.errors import BadKubeconfig
from gitsync.kube.kubeconfig import Context

if TYPE_CHECKING:
    from gitsync.kube.plugins import Plugin

_REREAD_SECONDS = 60.0
_REFUSAL_PAUSE = 1.0  # so that a token that stays wrong does not run the plugin for every request


class Proof(NamedTuple):
    authorization: str = ""
    certificate: bytes = b""  # PEM, followed by its key
    expires: float = math.inf  # by time.time()


class Identity(NamedTuple):
    headers: str
    tls: ssl.SSLContext | None


class Credentials:
    def __init__(self, load: Callable[[], Context]) -> None:
        self.context = load()
        self._load = load
        self._lock = threading.Lock()
        self._plugin: Plugin | None = None
        self._identity: Identity | None = None
        self._trust: tuple[bytes, bytes] = (b"", b"")
        self._good_until = 0.0
        self._refused_at = -math.inf

    def current(self) -> Identity:
        if self._identity is None or time.time() >= self._good_until:
            with self._lock:
                if self._identity is None or time.time() >= self._good_until:
                    self._identity = self._read(refused=False)
        return self._identity

    def renewed(self, refused: Identity) -> bool:
        """After a 401: whether there is something else to try."""
        with self._lock:
            if self._identity == refused and time.monotonic() - self._refused_at >= _REFUSAL_PAUSE:
                self._reload_user()
                self._identity = self._read(refused=True)
                self._refused_at = time.monotonic()
            return self._identity != refused

    def _reload_user(self) -> None:
        """Take a fresh login from the kubeconfig, but never follow it to another cluster or user."""
        try:
            context = self._load()
        except BadKubeconfig:
            return
        if all(getattr(context, part) == getattr(self.context, part) for part in ("cluster", "user_name")):
            self.context = context

    def _read(self, *, refused: bool) -> Identity:
        proof = self._proof(refused)
        if not (proof.authorization.isascii() and proof.authorization.isprintable()):
            raise BadKubeconfig(f"the token of {self.context.origin} holds characters that no token has")
        certificate = proof.certificate
        if not certificate and (public := self._material(self.context.user, "client-certificate")):
            certificate = public + b"\n" + self._material(self.context.user, "client-key")
        trust = (self._material(self.context.cluster, "certificate-authority"), certificate)
        # Open connections are kept for as long as their TLS context is.
        tls = self._identity.tls if self._identity and trust == self._trust else self._tls(*trust)
        self._trust, self._good_until = trust, min(proof.expires, time.time() + _REREAD_SECONDS)
        return Identity(f"Authorization: {proof.authorization}\r\n" if proof.authorization else "", tls)

    def _proof(self, refused: bool) -> Proof:
        user = self.context.user
        if user.get("tokenFile"):
            return Proof("Bearer " + self._file(user["tokenFile"]).decode(errors="replace").strip())
        if user.get("token"):
            return Proof(f"Bearer {user['token']}".strip())
        if user.get("exec") or user.get("auth-provider"):
            from gitsync.kube.plugins import Plugin

            self._plugin = self._plugin or Plugin()
            return self._plugin.proof(self.context, refused=refused)
        if user.get("username"):
            return Proof("Basic " + base64.b64encode(f"{user['username']}:{user.get('password')}".encode()).decode())
        return Proof()

    def _material(self, entry: dict[str, str], field: str) -> bytes:
        try:
            if data := entry.get(f"{field}-data"):
                return base64.b64decode(data)
        except (binascii.Error, ValueError, TypeError):
            raise BadKubeconfig(f"{field}-data in {self.context.origin} is not base64") from None
        return self._file(entry[field]) if entry.get(field) else b""

    def _file(self, path: str) -> bytes:
        try:
            return Path(path).read_bytes()
        except OSError as error:
            raise BadKubeconfig(f"cannot read {path}, which {self.context.origin} needs: {error.strerror}") from None

    def _tls(self, authority: bytes, certificate: bytes) -> ssl.SSLContext | None:
        if str(self.context.cluster.get("server")).startswith("http://"):
            return None
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if self.context.cluster.get("insecure-skip-tls-verify") is True:
                tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            elif authority:
                tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, an intermediate may be the anchor
                tls.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
            else:
                tls.load_default_certs()
            if certificate:
                _load_certificate(tls, certificate)
        except (ssl.SSLError, ValueError):
            raise BadKubeconfig(f"a certificate or key of {self.context.origin} is not usable PEM") from None
        return tls


def _load_certificate(tls: ssl.SSLContext, certificate: bytes) -> None:
    """OpenSSL reads a key only from a file."""
    import tempfile

    with tempfile.NamedTemporaryFile() as file:
        file.write(certificate)
        file.flush()
        tls.load_cert_chain(file.name, password=b"")
