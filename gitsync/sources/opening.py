"""Opening the Source that a URL names."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from gitsync.model.allowed_hosts import authority
from gitsync.model.mirrors import mirrored
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.remote import Remote
from gitsync.sources.oci.urls import artifact_address
from gitsync.sources.places import is_artifact, keys_for
from gitsync.sources.source import Source
from gitsync.tools.hosts import logins_in, user_and_password


def open_source(
    repo: str,
    ref: str = "",
    mirrors: Mapping[str, str] = {},
    secret: Mapping[str, bytes] = {},
    *,
    ambient: bool,
    chart_logins: Callable[[], bytes] = bytes,
) -> Source:
    """The Source of `repo`, or of its mirror. It is the same instance for the same place and credentials.

    `secret` is the gitSecret's data, and `ambient` allows this machine's own logins and local paths. The Source's
    `fetch` brings what `ref` names. The chartSecret's dockerconfigjson serves a registry and a mirror.
    """
    url = mirrored(repo, mirrors)
    keys = keys_for(url, repo, mirrors, secret)
    if is_artifact(url):
        from gitsync.sources.oci.auth import RegistryAuth  # httpx is slow to import
        from gitsync.sources.oci.remote import ArtifactRemote

        address = artifact_address(url)
        return ArtifactRemote.open(address, RegistryAuth.of(address, keys, chart_logins(), ambient=ambient), ref)
    auth = GitAuth.from_secret(keys, ambient=ambient)
    if url != repo and url.lower().startswith(("https://", "http://")) and not (auth.password or auth.app):
        auth = _with_filed_login(auth, authority(url), chart_logins())
    remote = Remote.open(url, auth)
    remote.follow(ref)
    return remote


def _with_filed_login(auth: GitAuth, host: str, docker_config: bytes) -> GitAuth:
    login = user_and_password(logins_in(docker_config, "chartSecret").get(host, ""))
    return replace(auth, username=login[0], password=login[1]) if login else auth
