"""A fresh control plane with a workload beside it, and the ways to time a program on it."""

import runpy
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gitsync.model.jsondata import Json
from gitsync.tools import process
from gitsync.tools.programs import pinned
from tests.bench.results import Sample
from tests.support.audit_log import Request
from tests.support.cli import Gitsync
from tests.support.control_plane import ControlPlane
from tests.support.kube import Kube
from tests.support.processes import memory_mib
from tests.support.repo import Repo
from tests.support.waiting import eventually

SYNC = "bench"
PATIENCE = 600  # seconds that any one thing may take

make_workload = runpy.run_path(str(Path(__file__).with_name("make-workload")))["main"]


@dataclass(frozen=True)
class Settings:
    rows: frozenset[str]
    sizes: tuple[int, ...]
    repeats: int
    rivals: bool
    controllers: bool
    commits: int
    idle: float
    syncs: int
    bystanders: int
    charts: int
    apps: int
    scale: int

    def runs(self, objects: int) -> int:
        """For what needs a plane of its own each time. One long run varies less than a short one."""
        return self.repeats if objects < 5000 else max(1, self.repeats // 3)


@dataclass(frozen=True)
class Rig:
    plane: ControlPlane
    kube: Kube
    repo: Repo
    gitsync: Gitsync
    settings: Settings

    def time_gitsync(self, *args: object) -> Sample:
        return self.time([*self.gitsync.command, *map(str, args)], self.gitsync.env, "gitsync")

    def time_tool(self, name: str, *args: object) -> Sample:
        environment = {"KUBECONFIG": str(self.plane.kubeconfig), "HOME": str(self.plane.folder)}
        return self.time([pinned(name), *map(str, args)], environment, "person")

    def time(self, argv: list, environment: dict[str, str], user: str) -> Sample:
        """The whole process, from its start to its exit."""
        log, peaks, ended = self.plane.folder / "timed.log", [0.0], threading.Event()

        # Polled, because the figure in a child's rusage starts at its parent's size.
        def follow() -> None:
            while not ended.wait(0.025):
                with suppress(OSError, TypeError):
                    peaks.append(memory_mib(child.pid, peak=True))
                if time.perf_counter() - began > PATIENCE:
                    child.kill()

        mark, began = self.plane.audit.mark(), time.perf_counter()
        with log.open("wb") as sink, process.started(argv, stdout=sink, stderr=sink, env=environment) as child:
            threading.Thread(target=follow, daemon=True).start()
            status = child.wait()
            seconds = time.perf_counter() - began
            ended.set()
        assert status == 0, f"{argv} ended with status {status}:\n{log.read_text()[-3000:]}"
        return Sample(seconds, len(self.plane.audit.since(mark, user)), max(peaks))

    def namespace(self, name: str) -> None:
        """With the ServiceAccount that `kube` waits for, which nobody makes if the controller manager is off."""
        self.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        if not self.settings.controllers:
            self.kube.api.request(
                "POST", f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}}
            )

    def watch(self, path: str) -> Iterator[Json]:
        """All that exist, then each change. It starts again if the server hangs up, as a busy one does."""
        while True:
            with closing(self.kube.api.watch(path, silence=PATIENCE)) as events:
                yield from (body for _, body in events)

    def work_since(self, mark: int, user: str = "gitsync") -> list[Request]:
        """A controller's requests, but for watches and Leases."""
        requests = self.plane.audit.since(mark, user)
        return [each for each in requests if each.verb != "watch" and each.resource != "leases"]

    def await_quiet(self, seconds: float = 1.0, user: str = "gitsync") -> None:
        """Until the controller has made no request for that long."""

        def quiet() -> bool:
            mark = self.plane.audit.mark()
            time.sleep(seconds)
            return not self.work_since(mark, user)

        eventually(quiet, PATIENCE)

    def await_rollouts(self, count: int) -> None:
        """Until the controller manager has dealt with that many Deployments, so that its work is timed with nothing."""
        if not self.settings.controllers:
            assert len(self.kube.list("Deployment.apps")) == count
            return
        done = set()
        for body in self.watch("/apis/apps/v1/deployments"):
            if any(each["reason"] == "NewReplicaSetAvailable" for each in body["status"].get("conditions", ())):
                done.add(body["metadata"]["uid"])
            if len(done) == count:
                return


@contextmanager
def fresh_rig(settings: Settings, objects: int = 0) -> Iterator[Rig]:
    """With the workload committed, if it has objects. gitsync's caches start empty, as kubectl's do."""
    with ExitStack() as stack:
        plane = stack.enter_context(ControlPlane(audit=True, controllers=settings.controllers, pods=False))
        gitsync = stack.enter_context(Gitsync(plane.folder / "gitsync", plane.kubeconfig_for("gitsync"), quiet=True))
        repo = Repo(plane.folder / "workload")
        if objects:
            make_workload(str(repo), str(objects))
            repo.commit()
        yield Rig(plane, Kube(plane), repo, gitsync, settings)
