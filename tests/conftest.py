"""The fixtures that every test may use. Their classes, with the details, are in tests/support/."""

import gc
import os
import secrets
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from tests.support import waiting
from tests.support.audit import Audit
from tests.support.cli import Gitsync, private_cache
from tests.support.control_plane import ControlPlane
from tests.support.forks import Forks, running_forks
from tests.support.gitea import Gitea, Project, running_gitea
from tests.support.kube import Kube
from tests.support.peers import Peer
from tests.support.registry import Registry, running_registry
from tests.support.repo import Repo

_CREDENTIALS = ("KUBERNETES_", "SOPS_", "HELM_", "DOCKER_", "SSH_AUTH_", "XDG_CONFIG_")


def pytest_configure() -> None:
    gc.set_threshold(20_000, 20, 20)  # as in the controller: modules and parsed JSON are not garbage


def pytest_collection_finish() -> None:
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_machine(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Code that runs in the tests' own process sees neither the user's home, nor their cluster, nor their mirrors."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(private_cache(folder / ".cache")))
        patch.setenv("HOME", str(folder))
        patch.setenv("KUBECONFIG", str(folder / "no-kubeconfig"))
        patch.setenv("PLAYWRIGHT_BROWSERS_PATH", os.environ.get("PLAYWRIGHT_BROWSERS_PATH", "0"))  # as in the Makefile
        for name in [name for name in os.environ if name.startswith(_CREDENTIALS)]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def plane() -> Iterator[ControlPlane]:
    """One control plane for each pytest process, with controllers, marked pods and an audit log.

    Tests share it and nothing is cleaned up, so name things after `ns`. `plane.kubeconfig` and `plane.kubectl(...)`
    are the user `person`; `plane.kubeconfig_for("gitsync")` is the user whom `audit` reports on.
    An image tagged `:pending` keeps its pod Pending, and `:fail` fails it (gitsync.sandbox.pods).
    """
    with ControlPlane(audit=True) as started:
        yield started


@pytest.fixture
def ns() -> str:
    """A unique name, for a namespace and a Sync. Nothing has it yet: `kube.namespace(ns)` creates the namespace."""
    return f"t{secrets.token_hex(4)}"


@pytest.fixture(scope="session")
def kube(plane: ControlPlane) -> Kube:
    """The cluster as `person`: `kube.data(f"ConfigMap/{ns}/web")`, `.get`, `.apply`, `.patch`, `.set_data`, ..."""
    return Kube(plane)


@pytest.fixture
def audit(plane: ControlPlane) -> Audit:
    """The requests of the user `gitsync` since the test began, or since `audit.mark()`.

    `audit.written(ns) == [f"patch configmaps/{ns}/web"]` checks writes to objects; `audit.requests()` has everything.
    """
    return Audit(plane.audit)


@pytest.fixture
def repo(tmp_path: Path) -> Repo:
    """An empty git repository: `repo.commit({"web.yaml": text_or_object_or_none}, "Message")` gives the sha."""
    return Repo(tmp_path / "repo")


@pytest.fixture(scope="session")
def registry(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Registry]:
    """A real OCI registry: `registry.publish(folder, archive)`, `registry.url(folder)` and `registry.docker_config`."""
    with running_registry(tmp_path_factory.mktemp("registry")) as started:
        yield started


@pytest.fixture(scope="session")
def gitea(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Gitea]:
    """A real forge, which is an OpenID Connect provider too."""
    with running_gitea(tmp_path_factory.mktemp("gitea")) as started:
        yield started


@pytest.fixture
def project(gitea: Gitea, ns: str, repo: Repo) -> Project:
    """A repository on that forge: `project.push(files)` commits to it, and `project.url` is its address."""
    return Project(gitea, ns, repo)


@pytest.fixture
def flux(tmp_path: Path) -> Peer:
    """The real flux, with no cluster and a home of its own: `flux("build", ..., cwd=folder)` gives its stdout."""
    return Peer("flux", tmp_path / "flux-home")


@pytest.fixture
def oras(tmp_path: Path) -> Peer:
    """The real oras, like `flux`. After `oras.log_in(registry)`, either may push to that registry."""
    return Peer("oras", tmp_path / "oras-home")


@pytest.fixture(scope="session")
def forks() -> Iterator[Forks]:
    with running_forks() as started:
        yield started


@pytest.fixture
def gitsync(plane: ControlPlane, tmp_path: Path, forks: Forks) -> Iterator[Gitsync]:
    """The CLI, on the test cluster as the user `gitsync`.

    `gitsync("sync", ns, "--repo", repo, "-o", "json", expect=0)` gives `.status .stdout .stderr .json .objects`.
    `gitsync.start("run", ns)` gives a background process with `.url .output .stop() .kill()`, ended with the test.
    """
    with Gitsync(tmp_path / "gitsync", plane.kubeconfig_for("gitsync"), forks=forks) as command:
        yield command


@pytest.fixture
def offline(tmp_path: Path, forks: Forks) -> Iterator[Gitsync]:
    """Like `gitsync`, with no cluster: it starts no control plane, and KUBECONFIG names a missing file."""
    with Gitsync(tmp_path / "offline", None, forks=forks) as command:
        yield command


@pytest.fixture(scope="session")
def eventually() -> Callable[..., object]:
    """`eventually(lambda: kube.get(name))` waits for a truthy result, and returns it. Also in tests.support.waiting."""
    return waiting.eventually


def pytest_sessionstart() -> None:
    """A shell's background job ignores Ctrl-C, and would pass that on to the commands that tests stop with it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
