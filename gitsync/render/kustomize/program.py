"""Running kustomize on a private copy of an overlay's files."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from gitsync.model.allowed_hosts import REMEDY
from gitsync.model.errors import GitsyncError
from gitsync.render.kustomize import git_gate
from gitsync.render.kustomize.overlay import Overlay
from gitsync.render.remotes import mirrors_of, open_folders
from gitsync.render.repository import RenderOptions
from gitsync.tools import process, programs

if TYPE_CHECKING:
    from gitsync.render.charts.package import Package

_TIMEOUT = 120
_MEMORY = 4 * 1024**3
_GIT_VARIABLES = re.compile("HOME|XDG_CONFIG_HOME|SSH_AUTH_SOCK|GIT_(SSH|SSL|CONFIG|ASKPASS).*")
# It does one thing at a time, and a small build is over before collecting its garbage would pay.
_FRUGAL = {"GOGC": "400", "GOMAXPROCS": "1", "GOMEMLIMIT": "1GiB"}
_NO_NETWORK = {"GIT_ALLOW_PROTOCOL": ""}
_NO_PROXY_HERE = "http://127.0.0.1:0"  # nothing can listen on port 0
_LARGEST_RECALLED = 2 * 1024**2

_recalled: deque[tuple[object, bytes]] = deque(maxlen=4)


class BuildFailed(Exception):
    """Holds kustomize's own words, which may quote any value."""


def run_kustomize(
    overlay: Overlay,
    content: Mapping[str, bytes],
    options: RenderOptions,
    charts: "Mapping[str, Package] | None" = None,
) -> bytes:
    """`charts` take the place of the overlay's own."""
    if not overlay.charts:
        return _run(overlay.folder, content, _network(overlay, options), options)
    from gitsync.render.kustomize import helm_charts

    content = {**content, **helm_charts.copies(charts or overlay.charts, options)}
    return _run(overlay.folder, content, _network(overlay, options), options, helm_charts.flags)


def run_or_recall(overlay: Overlay, content: Mapping[str, bytes], options: RenderOptions) -> bytes:
    """For a build that `content` alone decides, and that holds nothing decrypted. The last few are recalled."""
    key = overlay.folder, {path: hashlib.sha256(data).digest() for path, data in content.items()}
    if (output := next((output for known, output in _recalled.copy() if known == key), None)) is None:
        output = run_kustomize(overlay, content, options)
        if len(output) <= _LARGEST_RECALLED:
            _recalled.append((key, output))
    return output


def run_offline(content: Mapping[str, bytes]) -> bytes:
    """For a kustomization that gitsync has written itself, at the root of `content`."""
    return _run("", content, _NO_NETWORK, RenderOptions())


def _run(
    folder: str,
    content: Mapping[str, bytes],
    network: Mapping[str, str],
    options: RenderOptions,
    flags: Callable[[Path, Path], list[str]] = lambda *_: [],
) -> bytes:
    with process.private_folder() as private:
        root = private / "repository"
        for path, data in content.items():
            target = Path(os.path.normpath(root / path))
            if not target.is_relative_to(root):
                raise GitsyncError(f"{path} leaves the repository", fault="outside-repository")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
        gated = network is not _NO_NETWORK and bool(mirrors_of(options) or not options.allowed.is_open)
        if gated:
            network = {
                **network,
                "PATH": git_gate.install(private / "gate", options.allowed, mirrors_of(options), open_folders(options)),
            }
        # As in Flux, a file may lie above its kustomization. Overlay has checked that each is in the repository.
        result = process.run(
            [
                programs.find("kustomize"),
                "build",
                "--load-restrictor",
                "LoadRestrictionsNone",
                *flags(private, root),
                ".",
            ],
            timeout=_TIMEOUT,
            env={"HOME": str(private), "TMPDIR": str(private), **_FRUGAL, **network},
            cwd=root / folder,
            memory=_MEMORY,
        )
        strangers = git_gate.refused(private / "gate") if gated else ""
    if result.returncode and strangers:
        raise GitsyncError(f"a remote base at {strangers} cannot be fetched without this machine's logins; {REMEDY}")
    if result.returncode not in (0, 1):
        raise GitsyncError(f"kustomize crashed or ran out of memory (exit status {result.returncode})")
    if result.returncode:
        words = result.stderr.decode(errors="replace").replace(f"{root}/", "").replace(str(root), ".")
        raise BuildFailed(words)
    return result.stdout


def _network(overlay: Overlay, options: RenderOptions) -> dict[str, str]:
    """A remote base can name further bases, which only git and the proxy settings can still restrict."""
    if not overlay.remote_hosts:
        return _NO_NETWORK
    env = {name: value for name, value in os.environ.items() if options.own_logins and _GIT_VARIABLES.fullmatch(name)}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh"}
    if not options.own_logins:
        env |= {"GIT_ALLOW_PROTOCOL": "https:http", "GIT_CONFIG_NOSYSTEM": "1"}  # ssh finds its keys without HOME
    if options.hosts is not None:
        env["GIT_ALLOW_PROTOCOL"] = "https:http"
        settings = {"HTTP_PROXY": _NO_PROXY_HERE, "HTTPS_PROXY": _NO_PROXY_HERE}
        settings["NO_PROXY"] = ",".join(sorted({*options.hosts, *overlay.remote_hosts}))
        env |= settings | {name.lower(): value for name, value in settings.items()}
    return env
