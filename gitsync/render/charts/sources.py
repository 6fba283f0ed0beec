"""Downloading one chart from an HTTP repository, an OCI registry, or a mirror's folder."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import closing
from operator import itemgetter
from urllib.parse import urljoin, urlsplit

from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import dig, loads_map
from gitsync.model.limits import ARCHIVE_BYTES
from gitsync.model.mirrors import is_folder
from gitsync.model.semver import Range, Version, parse_chart_version, parse_version
from gitsync.render.charts.index import INDEX_BYTES, versions_in
from gitsync.render.charts.store import Download
from gitsync.render.remotes import local_path, logins, routed
from gitsync.render.repository import RenderOptions
from gitsync.tools.hosts import shown
from gitsync.tools.registry import DIGEST, Registry, verified
from gitsync.tools.transport import Reach, Transport, Words

_WORDS = Words("ChartUnreachable", "ChartAuthFailed", "ChartNotFound", "chartSecret", "repo, name and version")
_ARCHIVE = "application/gzip,application/octet-stream"
_CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_OCI_WITH_TAG = re.compile(r"(oci://[^/]+/[^:@]+)(?:[:@](.*))?")


def download(repo: str, name: str, version: str, options: RenderOptions) -> Download:
    """`version` is exact, a range, or empty for the newest; in a registry also a digest."""
    with _transport(repo, options) as transport:
        if repo.startswith("oci://"):
            return _from_registry(transport, f"{repo}/{name}".rstrip("/"), version)
        if is_folder(repo):
            index = _from_disk(f"{repo}/index.yaml", INDEX_BYTES)
        else:
            index = transport.body(transport.get(_resolved(repo, "index.yaml"), limit=INDEX_BYTES, gzip=True))
        entries = versions_in(index, name, shown(repo))
        chosen = _choose({text: parse_chart_version(text) for text in entries}, version, f"{name} in {shown(repo)}")
        listed, digest = entries[chosen]
        if not listed:
            raise GitsyncError(f"the index of {shown(repo)} has no address for {name} {chosen}")
        url = _resolved(repo, listed)
        mirror = routed(url, options) if "://" in listed else url
        if mirror == url and not is_folder(repo):
            return _listed(transport, url, chosen, digest)
    if is_folder(mirror):
        if mirror == url and not local_path(url).is_relative_to(local_path(repo)):
            raise GitsyncError(f"the index of {repo} points out of its folder")
        archive = _from_disk(mirror, ARCHIVE_BYTES)
        return Download(verified(archive, digest, mirror) if digest else archive)
    with _transport(mirror, options) as transport:  # the Sync chose this host, so it may be on loopback
        return _listed(transport, mirror, chosen, digest)


def _transport(repo: str, options: RenderOptions) -> closing[Transport]:
    login = options.source_login
    reach = Reach(
        options.trusted, options.hosts, options.allowed, login.keys_for(repo).get("ca.crt", b"") if login else b""
    )
    return closing(
        Transport(repo, logins(options), reach, _WORDS._replace(secret="source.secret") if login else _WORDS)
    )


def _listed(transport: Transport, url: str, version: str, digest: str) -> Download:
    """The archive at an address that an index gives."""
    if in_registry := _OCI_WITH_TAG.fullmatch(url):
        return _from_registry(transport, in_registry[1], (in_registry[2] or version).replace("_", "+"))
    archive = transport.body(transport.get(url, _ARCHIVE, has_digest=bool(digest)))
    return Download(verified(archive, digest, url) if digest else archive)


def _from_disk(url: str, limit: int) -> bytes:
    path = local_path(url)
    if not path.is_file():
        raise GitsyncError(f"the mirror has no file {path}", reason="ChartNotFound")
    if path.stat().st_size > limit:
        raise GitsyncError(f"{path} is larger than {limit >> 20} MiB")
    try:
        return path.read_bytes()
    except OSError as error:
        raise GitsyncError(f"cannot read {path}: {error.strerror}", reason="ChartUnreachable") from None


def _resolved(repo: str, reference: str) -> str:
    """A relative address starts from the repository's folder and gets its query, which may be a token."""
    folder, _, query = repo.partition("?")
    try:
        url = urljoin(f"{folder}/", reference)
    except ValueError:
        raise GitsyncError(f"the index of {shown(repo)} holds a malformed address") from None
    return f"{url.partition('?')[0]}?{query}" if query and not urlsplit(reference).netloc else url


def _choose(versions: Mapping[str, Version | None], wanted: str, what: str) -> str:
    """The version that is spelled like `wanted`, or else the newest in that range."""
    if wanted in versions:
        return wanted
    try:
        allowed = Range.parse(wanted or "*")
    except ValueError:
        raise GitsyncError(f"{wanted!r} is neither a version nor a range of versions") from None
    # Among equals, such as two builds of one version, the first stays first.
    known = sorted(((version, text) for text, version in versions.items() if version), key=itemgetter(0), reverse=True)
    for version, text in known:
        if allowed.allows(version):
            return text
    newest = f"; the newest is {known[0][1]}" if known else ""
    raise GitsyncError(f"{what} has no version {wanted or 'at all'}{newest}", reason="ChartNotFound")


def _from_registry(transport: Transport, reference: str, version: str) -> Download:
    registry = Registry(reference)
    if digest := DIGEST.search(version):
        wanted = digest[0]
    elif parse_version(version) or re.fullmatch(r"tag:\w[\w.+-]*", version):
        wanted = version.removeprefix("tag:")
    else:
        tags = [tag.replace("_", "+") for tag in registry.tags(transport)]
        # A floating tag like 1.2 is no release. To helm, v1.2.3 is none either, so those count only if they are all.
        releases = {tag: release for tag in tags if (release := parse_version(tag))}
        as_for_helm = {tag: release for tag, release in releases.items() if not tag.startswith("v")}
        wanted = version if version in tags else _choose(as_for_helm or releases, version, reference)
    manifest = registry.manifest(transport, wanted.replace("+", "_"))
    layers = dig(loads_map(manifest), "layers")
    for layer in layers if isinstance(layers, list) else ():
        if dig(layer, "mediaType") in _CHART_LAYERS and DIGEST.fullmatch(str(layer.get("digest"))):
            return Download(registry.blob(transport, layer["digest"]), hashlib.sha256(manifest).hexdigest())
    raise GitsyncError(f"{reference} {version} is not a Helm chart")
