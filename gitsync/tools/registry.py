"""The client for an OCI registry, which serves both charts and artifacts."""

import hashlib
import re
from urllib.parse import urlencode, urljoin

from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import dig, loads_map
from gitsync.model.limits import ARCHIVE_BYTES
from gitsync.tools.hosts import host_of, is_on_loopback, shown
from gitsync.tools.transport import Reply, Transport, UnknownAuthority, Unreachable

DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
ADDRESS = re.compile(r"oci://([^/]+)/([a-z0-9]+(?:[._/-]+[a-z0-9]+)*)")

# A registry answers 404 for a manifest whose type was not asked for, so an index is asked for too, and refused by name.
_MANIFESTS = ",".join(
    f"application/vnd.{kind}+json"
    for kind in (
        *("oci.image.manifest.v1", "docker.distribution.manifest.v2"),
        *("oci.image.index.v1", "docker.distribution.manifest.list.v2"),
    )
)
_DOCUMENT_BYTES = 4 * 1024 * 1024  # of a manifest, or of a page of tags
_MOST_TAG_PAGES = 1000
_MOST_TAGS = 200_000


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def verified(data: bytes, digest: str, url: str) -> bytes:
    if digest_of(data) != f"sha256:{digest.removeprefix('sha256:').lower()}":
        raise GitsyncError(f"{shown(url)} does not match its digest", reason="Unverified")
    return data


class Registry:
    """One repository in an OCI registry. It logs in when asked to, and checks each download against its digest.

    It keeps its token and the registry's protocol, in memory only, so that a later call makes no request but its own.
    Threads may share it, each with its own Transport.
    """

    def __init__(self, reference: str) -> None:
        if not (parts := ADDRESS.fullmatch(reference)):
            raise GitsyncError(f"{shown(reference)} is not like oci://registry.example.com/charts/name")
        self.reference, self._path = reference, parts[2]
        self.host = host_of(parts[1]).replace("docker.io", "registry-1.docker.io", parts[1] == "docker.io")
        self._base = f"https://{self.host}/v2/{self._path}/"
        self._token = ""

    def digest(self, transport: Transport, tag: str) -> str:
        """Of the tag's manifest. A HEAD request tells it, and counts against no limit on pulls."""
        reply = self._request(transport, f"manifests/{tag}", _MANIFESTS, _DOCUMENT_BYTES, "HEAD")
        if reply.status not in (405, 501):
            transport.body(reply)
            if DIGEST.fullmatch(stated := reply.headers.get("docker-content-digest", "")):
                return str(stated)
        return digest_of(self.manifest(transport, tag))

    def manifest(self, transport: Transport, tag_or_digest: str) -> bytes:
        data = transport.body(self._request(transport, f"manifests/{tag_or_digest}", _MANIFESTS, _DOCUMENT_BYTES))
        return verified(data, tag_or_digest, self.reference) if DIGEST.fullmatch(tag_or_digest) else data

    def blob(self, transport: Transport, digest: str, limit: int = ARCHIVE_BYTES) -> bytes:
        data = transport.body(self._request(transport, f"blobs/{digest}", "*/*", limit))
        return verified(data, digest, self.reference)

    def tags(self, transport: Transport) -> list[str]:
        """All of them, or an error: a range that saw only some would choose an older version."""
        tags: list[str] = []
        page = "tags/list"
        for _ in range(_MOST_TAG_PAGES):
            reply = self._request(transport, page, "*/*", _DOCUMENT_BYTES)
            listed = dig(loads_map(transport.body(reply)), "tags")
            tags += map(str, listed if isinstance(listed, list) else ())
            if not (link := re.search(r'<([^>]+)>;\s*rel="?next', reply.headers.get("link", ""))):
                return tags
            if len(tags) > _MOST_TAGS:
                break
            page = link[1]
        raise GitsyncError(
            f"{self.reference} lists more than {_MOST_TAGS:,} tags or {_MOST_TAG_PAGES:,} pages; name one tag"
        )

    def _request(self, transport: Transport, path: str, accept: str, limit: int, method: str = "GET") -> Reply:
        def ask(base: str) -> Reply:
            token = {self.host: f"Bearer {self._token}"} if self._token else {}
            return transport.get(urljoin(base, path), accept, limit=limit, method=method, tokens=token)

        base = self._base
        try:
            reply = ask(base)
        except Unreachable as error:
            if isinstance(error, UnknownAuthority) or not (base.startswith("https:") and is_on_loopback(base)):
                raise
            base = base.replace("https:", "http:", 1)
            reply = ask(base)
            self._base = base if reply.status != 400 else self._base  # which is how a TLS server turns HTTP away
        scheme, _, challenge = reply.headers.get("www-authenticate", "").partition(" ")
        if reply.status == 401 and host_of(reply.url) == self.host:
            if scheme.lower() == "bearer":
                self._token = self._new_token(transport, _parameters(challenge))
                return ask(base)
            self._token = ""
        return reply

    def _new_token(self, transport: Transport, challenge: dict[str, str]) -> str:
        realm = challenge.get("realm", "")
        service = {"service": challenge["service"]} if challenge.get("service") else {}
        query = urlencode({**service, "scope": self._scopes(challenge.get("scope", ""))}, doseq=True)
        answer = loads_map(transport.token(f"{realm}{'&' if '?' in realm else '?'}{query}", self._base))
        token = dig(answer, "token") or dig(answer, "access_token")
        if not (isinstance(token, str) and token.isascii() and token.isprintable()):
            raise GitsyncError(f"{shown(realm)} gave no token for {self.reference}", reason=transport.words.denied)
        return token

    def _scopes(self, named: str) -> list[str]:
        """A registry may know the repository by another name than its path. Its token is only ever for pulls."""
        scopes = (re.sub(r":[^:]*$", ":pull", scope) for scope in named.split())
        return list(dict.fromkeys(scopes)) or [f"repository:{self._path}:pull"]


def _parameters(challenge: str) -> dict[str, str]:
    """Their names may be in any case, and their values need no quotes."""
    found = re.findall(r'(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))', challenge)
    return {name.lower(): quoted or bare for name, quoted, bare in reversed(found)}
