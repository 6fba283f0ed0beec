"""The real Argo CD, as processes beside a local control plane."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gitsync.model.jsondata import Json, dig
from gitsync.sandbox.ports import LOOPBACK, free_port
from gitsync.tools import process, programs
from tests.support.control_plane import ControlPlane
from tests.support.git_servers import is_listening
from tests.support.kube import Kube
from tests.support.kube_objects import config_map, secret
from tests.support.other_tools import argo_crds
from tests.support.waiting import eventually
from tests.takeover.isolation import is_isolated

ARGOCD = programs.Program("argocd-cli", "3.4.3", "argocd")  # under other names, it is the controllers too
REDIS = programs.Program("redis-server", "8.8.0", "redis-server")
CRD_FILES = "*-crd.yaml"
NAMESPACE = "argocd"
USER = "operator"
PATIENCE = 300
REFRESH = "argocd.argoproj.io/refresh"

_CONTROLLER = "argocd-application-controller"
_METRICS_PORT = 8082
_TUNING_FLAGS = ("status-processors", "operation-processors", "kubectl-parallelism-limit", "app-resync")


def version() -> str:
    return _printed("argocd", "version", "--client", "--short").split()[1]


def defaults() -> str:
    """Those of the application controller that bear on its speed, as its own help states them."""
    text = _printed(_CONTROLLER, "--help")
    return ", ".join(f"--{flag}=" + re.search(rf"--{flag} .*\(default (\d+)\)", text)[1] for flag in _TUNING_FLAGS)


def _printed(name: str, *args: str) -> str:
    with process.private_folder() as home:
        env = {"ARGOCD_BINARY_NAME": name, "HOME": str(home)}
        return process.run([programs.cached(ARGOCD), *args], env=env, timeout=PATIENCE).stdout.decode()


class ArgoCD:
    """It acts as the user `operator`."""

    def __init__(self, plane: ControlPlane, crds: Path | None) -> None:
        self._plane, self._kube = plane, Kube(plane)
        self._folder = plane.folder / "argocd"
        self._folder.mkdir()
        self._kubeconfig = plane.kubeconfig_for(USER)
        plane.kubectl("--kubeconfig", self._kubeconfig, "config", "set-context", "--current", "--namespace", NAMESPACE)
        for crd in [file.read_text() for file in crds.glob(CRD_FILES)] if crds else argo_crds():
            self._kube.apply(crd)
        key = {"server.secretkey": secrets.token_hex(16)}
        for body in (config_map(NAMESPACE, "argocd-cm"), secret(NAMESPACE, "argocd-secret", **key)):
            body["metadata"]["labels"] = {"app.kubernetes.io/part-of": "argocd"}
            self._kube.apply(body)

    @contextmanager
    def running(self, *, application_sets: bool = True) -> Iterator[list[int]]:
        """Gives the ids of its processes."""
        assert is_isolated(), "Argo CD listens on every address, and this network namespace has more than loopback"
        redis, repos = free_port(), free_port()
        cache, repo_server = f"--redis={LOOPBACK}:{redis}", f"{LOOPBACK}:{repos}"
        with ExitStack() as stack:
            pids = [self._start(stack, REDIS, "redis", "--bind", LOOPBACK, "--port", str(redis), "--save", "")]
            listen = (f"--address={LOOPBACK}", f"--port={repos}", f"--metrics-address={LOOPBACK}")
            pids.append(self._start(stack, ARGOCD, "argocd-repo-server", cache, "--disable-tls", *listen))
            eventually(lambda: is_listening(redis) and is_listening(repos), PATIENCE)
            plain = "--repo-server-plaintext"
            pids.append(self._start(stack, ARGOCD, _CONTROLLER, cache, plain, f"--repo-server={repo_server}"))
            if application_sets:
                flags = [f"--{name}-addr={LOOPBACK}:{free_port()}" for name in ("metrics", "probe", "webhook")]
                flags += [plain, f"--argocd-repo-server={repo_server}"]
                pids.append(self._start(stack, ARGOCD, "argocd-applicationset-controller", *flags))
            try:
                yield pids
            except Exception:
                for log in self._folder.glob("*.log"):
                    print(f"--- {log.stem}", *log.read_text(errors="replace").splitlines()[-8:], sep="\n")
                raise

    def is_ready(self) -> bool:
        """The application controller opens this port just before it starts its workers."""
        return is_listening(_METRICS_PORT)

    def applications(self) -> dict[str, Json]:
        return {each["metadata"]["name"]: each for each in self._kube.list("Application.argoproj.io", NAMESPACE)}

    def refresh(self) -> None:
        for name in self.applications():
            self._kube.annotate(_id(name), REFRESH, "normal")

    def sync(self, name: str) -> None:
        """As the button does."""
        eventually(lambda: self.applications()[name]["status"]["sync"]["revision"], PATIENCE)
        self._kube.patch(_id(name), {"operation": {"sync": {"syncOptions": ["CreateNamespace=true"]}}})

    def wait_until(self, commit: str, wanted: dict[str, str]) -> None:
        """Until these are all the Applications, each at rest and healthy, with that status at that commit."""

        def is_reached() -> bool:
            found = {name: _standing(body) for name, body in self.applications().items()}
            assert found == {name: (status, commit, "Healthy", []) for name, status in wanted.items()}, found
            return True

        eventually(is_reached, PATIENCE)

    def _start(self, stack: ExitStack, program: programs.Program, name: str, *flags: str) -> int:
        renderers = [str(programs.pinned(each).parent) for each in ("helm", "kustomize")]
        env = {
            "PATH": os.pathsep.join([*renderers, os.environ["PATH"]]),
            "KUBECONFIG": str(self._kubeconfig),
            "ARGOCD_BINARY_NAME": name,
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
            **dict.fromkeys(("HOME", "TMPDIR", "ARGOCD_PLUGINSOCKFILEPATH"), str(self._folder)),
            **dict.fromkeys(("ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH"), str(self._folder)),
        }
        with open(self._folder / f"{name}.log", "ab") as log:
            argv = [programs.cached(program), *flags]
            return stack.enter_context(process.started(argv, stdout=log, stderr=log, env=env, cwd=self._folder)).pid


def _id(name: str) -> str:
    return f"Application.argoproj.io/{NAMESPACE}/{name}"


def _standing(body: Json) -> tuple[object, ...]:
    status = body.get("status") or {}
    troubles = [each["message"] for each in status.get("conditions") or ()]
    if "operation" in body or dig(body, "metadata", "annotations", REFRESH):
        troubles.append(f"busy: {dig(status, 'operationState', 'message')}")
    return dig(status, "sync", "status"), dig(status, "sync", "revision"), dig(status, "health", "status"), troubles
