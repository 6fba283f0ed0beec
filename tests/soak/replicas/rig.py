"""The processes of a run: two replicas, a git server, and a control plane with two API servers."""

import base64
import os
import shutil
import signal
import subprocess
import sys
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gitsync.sandbox.ports import LOOPBACK, free_port
from gitsync.tools import process
from tests.soak.replicas.repository import HOME, LOGIN
from tests.support.api import Api, RequestFailed
from tests.support.cli import Gitsync, private_cache
from tests.support.control_plane import ControlPlane
from tests.support.forks import running_forks
from tests.support.git_servers import is_listening
from tests.support.reading import age_key
from tests.support.waiting import eventually

WEBHOOK_KEY = "the key of every webhook"

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_START_SECONDS = 240


class Program:
    """A server that can be frozen, ended and started again. Signals go only to the process group that it started."""

    def __init__(self, argv: list[str | Path], log: Path, is_ready: Callable[[], bool], env: dict[str, str]) -> None:
        self._argv, self.log, self._is_ready, self._env = argv, log, is_ready, env
        self._running = ExitStack()

    def start(self) -> None:
        with self.log.open("ab") as log:
            started = process.started(self._argv, stdout=log, stderr=log, env=self._env, cwd=self.log.parent)
            self.process = self._running.enter_context(started)
        eventually(lambda: self.process.poll() is not None or self._is_ready(), _START_SECONDS)
        assert self.process.poll() is None, f"it did not start:\n{self.log.read_text()[-3000:]}"

    def kill(self) -> None:
        self._running.close()

    def terminate(self) -> int:
        self.process.terminate()
        status = self.process.wait(_START_SECONDS)
        self.kill()
        return status


@contextmanager
def frozen(child: subprocess.Popen[bytes]) -> Iterator[None]:
    os.killpg(child.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.killpg(child.pid, signal.SIGCONT)


class Replica(Program):
    """`gitsync run` as a user starts it. It has its own cache and temporary folder, as a pod would."""

    def __init__(self, folder: Path, kubeconfig: Path) -> None:
        self.name, self.cache, self.scratch = folder.name, private_cache(folder / "cache"), folder / "tmp"
        self._address = f"{LOOPBACK}:{free_port()}"
        self.scratch.mkdir()
        env = {
            "HOME": str(folder),
            "TMPDIR": str(self.scratch),
            "XDG_CACHE_HOME": str(self.cache),
            "KUBECONFIG": str(kubeconfig),
            "PYTHONPATH": str(Path(__file__).parents[3]),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GITSYNC_GIT_TIMEOUT": "10",
        }
        argv = [sys.executable, "-m", "gitsync", "run", "--listen", self._address]
        super().__init__(argv, folder / "log", lambda: self.ask("/readyz") is not None, env)

    def ask(self, path: str, body: bytes | None = None, **headers: str) -> bytes | None:
        """None if it is down, frozen or refuses."""
        request = urllib.request.Request(f"http://{self._address}{path}", body, headers)
        with suppress(OSError), _DIRECT.open(request, timeout=3) as answer:
            return answer.read()
        return None

    def empty_cache(self) -> None:
        shutil.rmtree(self.cache, ignore_errors=True)
        private_cache(self.cache)


class TwoServers(ControlPlane):
    """The replicas use the first API server. People and the oracle use the second, which no fault strikes.

    So people go on working during an outage, and the oracle misses no version of any object.
    """

    def __init__(self) -> None:
        super().__init__(controllers=False, pods=False)

    @property
    def first(self) -> subprocess.Popen[bytes]:
        return self._children["kube-apiserver"]

    def start_second(self) -> str:
        """Returns its address."""
        first, port = self.first, free_port()
        url = f"https://{LOOPBACK}:{port}"
        api = Api(url, self.token("person"), self.ca_file)
        flags = (f"--secure-port={port}", "--watch-cache=false")
        self._launch(self._stack, "kube-apiserver", lambda: api.send("GET", "/readyz"), *flags)
        self._children |= {"kube-apiserver": first, "second kube-apiserver": self._children["kube-apiserver"]}
        return url


class Rig:
    """`api` and `gitsync` are a person's requests and commands. The git server serves each folder in `repositories`."""

    def __init__(self, stack: ExitStack) -> None:
        plane = self.plane = stack.enter_context(TwoServers())
        second = plane.start_second()
        self.api = Api(second, plane.token("person"), plane.ca_file)
        forks = stack.enter_context(running_forks())
        kubeconfig = plane.kubeconfig_for("person", url=second)
        self.gitsync = Gitsync(plane.folder / "person", kubeconfig, quiet=True, forks=forks)
        self.repositories, port = plane.folder / "repositories", free_port()
        self.repositories.mkdir()
        self.git_url = f"git://{LOOPBACK}:{port}"
        options = [f"--listen={LOOPBACK}", f"--port={port}", f"--base-path={self.repositories}", "--export-all"]
        argv = ["git", "daemon", "--reuseaddr", "--max-connections=0", *options]
        self.git = Program(argv, plane.folder / "git.log", lambda: is_listening(port), {"GIT_CONFIG_NOSYSTEM": "1"})
        self.replicas = [Replica(plane.folder / name, plane.kubeconfig_for(name)) for name in ("gitsync", "gitsync-2")]
        self.api.request("POST", "/api/v1/namespaces", {"metadata": {"name": HOME}})
        keys = {"webhook": WEBHOOK_KEY, "keys.txt": age_key().secret}
        data = {name: base64.b64encode(value.encode()).decode() for name, value in keys.items()}
        self.api.request("POST", f"/api/v1/namespaces/{HOME}/secrets", {"metadata": {"name": LOGIN}, "data": data})
        for program in (self.git, *self.replicas):
            stack.callback(program.kill)
            program.start()

    def attempt(self, method: str, url: str, body: object = None, patch: str = "strategic-merge") -> dict | None:
        """None if the object is gone or has changed meanwhile."""
        content_type = f"application/{patch}-patch+json" if method == "PATCH" else "application/json"
        try:
            return self.api.request(method, url, body, content_type)
        except RequestFailed as error:
            if error.code not in (404, 409):
                raise
        return None


def url_of(kind: str, namespace: str, name: str = "") -> str:
    group = {"Deployment": "apps", "Job": "batch", "Sync": "gitsync.dev", "Lease": "coordination.k8s.io"}.get(kind)
    within = f"/namespaces/{namespace}" if namespace else ""
    return f"{f'/apis/{group}' if group else '/api'}/v1{within}/{kind.lower()}s/{name}".rstrip("/")
