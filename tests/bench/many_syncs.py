"""Many small Syncs of one repository, beside one Sync of all the same objects."""

import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from gitsync.model.jsondata import dig, dumps
from gitsync.model.marks import DEFAULT_NAMESPACE
from gitsync.sandbox.ports import LOOPBACK, free_port
from gitsync.state.crd import definition
from gitsync.tools import process
from tests.bench.passes import APPLY
from tests.bench.results import Results, Sample, announce
from tests.bench.rig import Rig, Settings, fresh_rig, make_workload
from tests.support.processes import memory_mib
from tests.support.waiting import eventually

_OBJECTS_EACH = 25
_INTERVAL = 5
_POLLS = 3
_SYNCS = f"/apis/gitsync.dev/v1/namespaces/{DEFAULT_NAMESPACE}/syncs"
_STAGES = ("applied", "healthy")


def measure(settings: Settings, results: Results) -> None:
    objects, many = settings.syncs * _OBJECTS_EACH, f"{settings.syncs} Syncs"
    folders = [f"team-{index:03}" for index in range(settings.syncs)]
    for work, paths in (("one Sync", [""]), (many, folders)):
        for run in range(settings.runs(objects)):
            announce(f"{work}, {objects:,} objects")
            with fresh_rig(settings) as rig, served_by_git(rig) as url:
                for folder in folders:
                    make_workload(str(rig.repo.path / folder), str(_OBJECTS_EACH), folder)
                rig.repo.commit()
                for stage, sample in _until_live(rig, url, paths):
                    results.add(f"{work}, {stage}", objects, sample)
                assert len(rig.kube.list("Deployment.apps")) == objects // 5
                if work == many and run == 0:
                    # A window of N intervals can touch N + 1 polls.
                    results.figure(
                        f"{many}, fetches in {_POLLS} intervals", objects, _fetches(rig), "fetches", _POLLS + 1
                    )
    for stage in _STAGES:
        results.ratio(f"{many}, {stage}", objects, f"one Sync, {stage}", 1.5)


def _until_live(rig: Rig, url: str, paths: list[str]) -> Iterator[tuple[str, Sample]]:
    """From the controller's start until every Sync has applied the commit, and until every one is healthy."""
    rig.kube.apply(definition())
    rig.kube.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": DEFAULT_NAMESPACE}})
    for path in paths:
        metadata = {"name": path or "all", "namespace": DEFAULT_NAMESPACE}
        spec = {"repo": url, "path": path, "interval": f"{_INTERVAL}s"}
        body = dumps({"apiVersion": "gitsync.dev/v1", "kind": "Sync", "metadata": metadata, "spec": spec})
        rig.kube.api.send("PATCH", f"{_SYNCS}/{metadata['name']}?fieldManager=bench", body, APPLY)
    commit, mark, began = rig.repo.head, rig.plane.audit.mark(), time.perf_counter()
    controller = rig.gitsync.start("run")
    for stage in _STAGES if rig.settings.controllers else _STAGES[:1]:
        reached = set()
        with closing(rig.watch("/apis/gitsync.dev/v1/syncs")) as events:
            for sync in events:
                assert dig(sync, "status", "phase") != "Failed", sync["status"]
                if dig(sync, "status", stage, "commit") == commit:
                    reached.add(sync["metadata"]["name"])
                if len(reached) == len(paths):
                    break
        seconds = time.perf_counter() - began
        yield stage, Sample(seconds, len(rig.work_since(mark)), memory_mib(controller.pid, peak=True))


def _fetches(rig: Rig) -> int:
    def served() -> int:
        return (rig.plane.folder / "git-daemon.log").read_text().count("Request upload-pack")

    rig.await_quiet()
    before = served()
    time.sleep(_POLLS * _INTERVAL)
    return served() - before


@contextmanager
def served_by_git(rig: Rig) -> Iterator[str]:
    """A Sync of a local path is manual, and the server's log counts the fetches."""
    port = free_port()
    argv = ["git", "daemon", "--verbose", "--export-all", f"--listen={LOOPBACK}", f"--port={port}"]

    def listening() -> bool:
        with suppress(OSError), socket.create_connection((LOOPBACK, port)):
            return True
        return False

    with (
        (rig.plane.folder / "git-daemon.log").open("wb") as log,
        process.started([*argv, f"--base-path={rig.repo.path.parent}", rig.repo.path / ".git"], stderr=log),
    ):
        eventually(listening)
        yield f"git://{LOOPBACK}:{port}/{rig.repo.path.name}"
