"""A running controller on the synced workload: commits, deletions, idling, pages and memory."""

import hmac
import itertools
import re
import secrets
import time
from contextlib import closing

import urllib3

from gitsync.model.jsondata import dumps
from gitsync.model.marks import DEFAULT_NAMESPACE
from tests.bench import pages
from tests.bench.passes import APPLY
from tests.bench.results import Results, Sample, announce
from tests.bench.rig import PATIENCE, SYNC, Rig
from tests.support.processes import cpu_seconds, memory_mib
from tests.support.waiting import eventually

ROWS = frozenset({"commit", "restore", "idle", "memory", "pages"})

_MEMORY_TARGETS = {1000: 130, 10_000: 300}
_FLAT_MIB = 10  # the allocator's own drift stays below this
_SILENCE = 60


def measure(rig: Rig, objects: int, results: Results) -> None:
    rows = rig.settings.rows
    announce(f"gitsync run, {objects:,} objects")
    running = _Running(rig, objects, results)
    if "commit" in rows:
        running.commits()
    if "restore" in rows:
        running.restores()
    if "idle" in rows:
        running.idle()
    if "memory" in rows:
        running.memory()
    if "pages" in rows:
        running.pages()


def judge(objects: int, smallest: int, results: Results) -> None:
    if objects == smallest:
        results.ratio("one-line commit", objects, "kubectl, unchanged", 0.05)
    else:
        results.ratio("one-line commit", objects, "one-line commit", 2, smallest)
    if commit := results.measurements.get(("one-line commit", objects)):
        results.figure("one-line commit", objects, commit.requests, "requests", 15)
    results.ratio("restore", objects, "one bare apply", 10)


class _Running:
    def __init__(self, rig: Rig, objects: int, results: Results) -> None:
        self._rig, self._objects, self._results = rig, objects, results
        self._key = secrets.token_hex(16)
        self._revisions = itertools.count(1)
        self._http = urllib3.PoolManager(retries=False, timeout=PATIENCE)
        metadata = {"name": "git", "namespace": DEFAULT_NAMESPACE}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"webhook": self._key}}
        rig.kube.api.request("POST", f"/api/v1/namespaces/{DEFAULT_NAMESPACE}/secrets", secret)
        self._controller = rig.gitsync.start("run", SYNC, "--git-secret", "git")
        eventually(self._has_passed, PATIENCE)
        rig.await_quiet(3)

    def commits(self) -> None:
        for _ in range(5 * self._rig.settings.repeats):
            mark = self._rig.plane.audit.mark()
            seconds = self._commit()
            self._rig.await_quiet(0.7)
            self._results.add("one-line commit", self._objects, Sample(seconds, len(self._rig.work_since(mark))))

    def restores(self) -> None:
        api = self._rig.kube.api
        for turn in range(5 * self._rig.settings.repeats):
            namespace, app = self._app(turn)
            path, name = f"/api/v1/namespaces/{namespace}/configmaps", f"{app}-env"
            mark = self._rig.plane.audit.mark()
            with closing(api.watch(path, name, _SILENCE)) as events:
                _, body = next(events)
                api.send("GET", f"{path}/{name}")  # opens the connection, which is not to be timed
                began = time.perf_counter()
                api.send("DELETE", f"{path}/{name}")
                next(change for change, _ in events if change == "ADDED")
                seconds = time.perf_counter() - began
            self._rig.await_quiet(0.3)
            self._results.add("restore", self._objects, Sample(seconds, len(self._rig.work_since(mark))))

            twin = dumps({**body, "metadata": {"name": f"bare-{turn}"}})
            api.send("GET", f"{path}/{name}")
            began = time.perf_counter()
            api.send("PATCH", f"{path}/bare-{turn}?fieldManager=floor", twin, APPLY)
            self._results.add("one bare apply", self._objects, Sample(time.perf_counter() - began, 1))

    def idle(self) -> None:
        """At the default interval, so its polls of git count."""
        self._rig.await_quiet(2)
        seconds, pid = self._rig.settings.idle, self._controller.pid
        mark, before = self._rig.plane.audit.mark(), cpu_seconds(pid)
        time.sleep(seconds)
        self._results.figure("idle", self._objects, 100 * (cpu_seconds(pid) - before) / seconds, "% of a core", 1)
        self._results.figure(
            "idle, but for watches and Leases", self._objects, len(self._rig.work_since(mark)), "requests", 0
        )

    def memory(self) -> None:
        settings, pid = self._rig.settings, self._controller.pid
        if self._objects == min(settings.sizes) and settings.commits:
            announce(f"{settings.commits:,} commits")
            for done in range(settings.commits):
                if done == settings.commits // 10:
                    warm = memory_mib(pid)
                self._commit()
            what = f"controller's growth over {settings.commits:,} commits, after the first tenth"
            self._results.figure(what, self._objects, memory_mib(pid) - warm, "MiB", _FLAT_MIB)
        peak = memory_mib(pid, peak=True)
        self._results.figure("controller's peak memory", self._objects, peak, "MiB", _MEMORY_TARGETS.get(self._objects))

    def pages(self) -> None:
        pages.measure(self._rig, self._objects, f"{self._controller.url}/metrics", self._results)

    def _commit(self) -> float:
        """Seconds from the webhook until a watch shows the Deployment restarted."""
        revision = next(self._revisions)
        namespace, app = self._app(revision)
        file = f"{namespace}/{app}.yaml"
        text = re.sub(r"REVISION: r\d+", f"REVISION: r{revision}", (self._rig.repo.path / file).read_text())
        deployments = f"/apis/apps/v1/namespaces/{namespace}/deployments"
        with closing(self._rig.kube.api.watch(deployments, app, _SILENCE)) as events:
            template = next(events)[1]["spec"]["template"]
            body = dumps({"ref": "refs/heads/main", "after": self._rig.repo.commit({file: text})})
            signature = "sha256=" + hmac.digest(self._key.encode(), body, "sha256").hex()
            headers = {"X-GitHub-Event": "push", "X-Hub-Signature-256": signature}
            url = f"{self._controller.url}/hooks/{DEFAULT_NAMESPACE}/{SYNC}"
            began = time.perf_counter()
            reply = self._http.request("POST", url, body=body, headers=headers)
            assert reply.status == 202, reply.data
            next(live for _, live in events if live["spec"]["template"] != template)
            seconds = time.perf_counter() - began
        assert self._rig.kube.data(f"ConfigMap/{namespace}/{app}-env")["REVISION"] == f"r{revision}"
        return seconds

    def _app(self, turn: int) -> tuple[str, str]:
        index = turn % (self._objects // 5)
        return f"bench-{index // 100:03}", f"app-{index:05}"

    def _has_passed(self) -> bool:
        if not self._controller.running:
            raise RuntimeError(f"the controller ended:\n{self._controller.output}")
        sync = self._rig.kube.get(f"Sync.gitsync.dev/{DEFAULT_NAMESPACE}/{SYNC}")
        return "gitSecret" in sync["spec"] and sync["status"]["observedGeneration"] == sync["metadata"]["generation"]
