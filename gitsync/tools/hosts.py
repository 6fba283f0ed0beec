"""The hosts of charts and artifacts: which may be asked, and with what login."""

import base64
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from gitsync.masking.text import without_credentials
from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import dig, loads
from gitsync.model.secrecy import decoded, encoded
from gitsync.tools.proxies import is_loopback
from gitsync.yaml.reader import read_documents

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io", "auth.docker.io")


def host_of(url: str) -> str:
    """`host`, or `host:port` for any port but 443. The scheme may be left out."""
    return urlsplit(url if "://" in url else f"//{url}").netloc.rpartition("@")[2].lower().removesuffix(":443")


def is_on_loopback(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


def shown(url: str) -> str:
    """Without credentials, and without the query, where signed links keep theirs."""
    return without_credentials(url).partition("?")[0]


def check_host(url: str, hosts: frozenset[str] | None) -> None:
    host = host_of(url)
    if hosts is not None and not {host, urlsplit(url).hostname} & {allowed.lower() for allowed in hosts}:
        raise GitsyncError(f"a review may not fetch from {host}; add it to reviewHosts on the base branch")


def logins_in(docker_config: bytes, secret: str) -> dict[str, str]:
    """An Authorization header for each host. `secret` is the field that names the Secret, for the error."""
    try:
        return dict(_docker_config(docker_config)) if docker_config else {}
    except ValueError:
        message = f'{secret} must hold a .dockerconfigjson: {{"auths": {{HOST: {{...}}}}}}'
        raise GitsyncError(message) from None


def machine_logins() -> dict[str, str]:
    """Those of docker and helm on this machine, which only a trusted Sync may use."""
    return dict(_ambient())


def login_for(host: str, user: str, password: str) -> dict[str, str]:
    return dict(_filed(host, _basic(user, password)))


def bearer_for(host: str, token: str) -> dict[str, str]:
    return dict(_filed(host, f"Bearer {token}")) if token else {}


def user_and_password(header: str) -> tuple[str, str] | None:
    """A login as git takes it; None if there is no header."""
    return (decoded(header.removeprefix("Basic ")) or "").partition(":")[::2] if header else None


def _basic(user: object, password: object) -> str:
    return "Basic " + encoded(f"{user}:{password}")


def _docker_config(data: bytes) -> Iterator[tuple[str, str]]:
    auths = dig(loads(data), "auths")
    if not isinstance(auths, dict):
        raise ValueError
    for server, entry in auths.items():
        if dig(entry, "auth"):  # it goes first for Docker and the kubelet too
            header = _basic(*base64.b64decode(f"{entry['auth']}==").decode().partition(":")[::2])
        elif dig(entry, "username"):
            header = _basic(entry["username"], entry.get("password", ""))
        else:
            continue
        yield from _filed(server, header)


def _filed(server: str, header: str) -> Iterator[tuple[str, str]]:
    host = host_of(server)
    yield from ((name, header) for name in (_DOCKER_HUB if host in _DOCKER_HUB else (host,)))
    if server.startswith("http://"):
        yield f"http://{host.removesuffix(':80')}", header


def _helm_repositories(data: bytes) -> Iterator[tuple[str, str]]:
    for document in read_documents(data, "repositories.yaml"):
        for entry in dig(document.value, "repositories") or ():
            if dig(entry, "username") and dig(entry, "url"):
                yield from _filed(str(entry["url"]), _basic(entry["username"], entry.get("password", "")))


def _ambient() -> Iterator[tuple[str, str]]:
    env = os.environ.get
    home = Path(os.path.expanduser("~"))
    helm = Path(env("HELM_CONFIG_HOME") or Path(env("XDG_CONFIG_HOME") or home / ".config") / "helm")
    for path, parse in (
        (Path(env("DOCKER_CONFIG") or home / ".docker") / "config.json", _docker_config),
        (Path(env("HELM_REPOSITORY_CONFIG") or helm / "repositories.yaml"), _helm_repositories),
        (Path(env("HELM_REGISTRY_CONFIG") or helm / "registry" / "config.json"), _docker_config),
    ):
        try:
            yield from parse(path.read_bytes())
        except (OSError, ValueError, GitsyncError):
            continue  # another program's file, which may be absent or hold no logins
