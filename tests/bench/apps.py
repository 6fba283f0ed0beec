"""Apps of one repository under a running controller: their first sync, one-line commits, and its memory."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

from tests.bench.contenders import Contender
from tests.bench.many_syncs import served_by_git
from tests.bench.results import Results, Sample, announce
from tests.bench.rig import PATIENCE, Rig, Settings, fresh_rig, make_workload
from tests.support.processes import memory_mib

FIRST, LIVE, REPORTED = "first sync", "commit until applied", "commit until every app reports it"

_QUIET_SECONDS = 2


class Shape(NamedTuple):
    apps: int
    objects_each: int

    @property
    def objects(self) -> int:
        return self.apps * self.objects_each

    def work(self, tool: type[Contender], stage: str) -> str:
        return f"{tool.name}, {'one app' if self.apps == 1 else f'{self.apps:,} apps'}, {stage}"


def measure(settings: Settings, tool: type[Contender], shape: Shape, results: Results) -> None:
    if (shape.work(tool, FIRST), shape.objects) in results.measurements:  # for another row
        return
    announce(shape.work(tool, f"{shape.objects:,} objects"))
    apps = [f"team-{index:03}" for index in range(shape.apps)]
    with fresh_rig(settings) as rig, served_by_git(rig) as url:
        for app in apps:
            make_workload(str(rig.repo.path / app), str(shape.objects_each), app)
        rig.repo.commit()
        contender = tool(rig, url)
        with contender.running() as pids:
            run = _Run(rig, contender, pids, apps)
            results.add(shape.work(tool, FIRST), shape.objects, run.first_sync())
            rig.await_rollouts(shape.objects // 5)
            rig.await_quiet(_QUIET_SECONDS, tool.user)
            # Argo CD applies a whole app again for each commit, which takes minutes if the app is large.
            commits = settings.repeats if len(apps) == 1 else 1 + 2 * settings.repeats
            for turn in range(commits):
                # Spread over the apps, since a tool may well deal with them in order.
                samples = run.commit(apps[(2 * turn + 1) * len(apps) // (2 * commits)], turn + 1)
                for stage, sample in zip((LIVE, REPORTED), samples, strict=True):
                    results.add(shape.work(tool, stage), shape.objects, sample)


class _Run:
    def __init__(self, rig: Rig, contender: Contender, pids: list[int], apps: list[str]) -> None:
        self._rig, self._contender, self._pids, self._apps = rig, contender, pids, apps

    def first_sync(self) -> Sample:
        """From the creation of the first app until every one reports that it has applied the commit."""
        commit, mark, began = self._rig.repo.head, self._rig.plane.audit.mark(), time.perf_counter()
        for app in self._apps:
            self._contender.create(app)
        return self._sample(self._reported(commit) - began, mark)

    def commit(self, app: str, revision: int) -> tuple[Sample, Sample]:
        """From telling the tool until a watch shows the changed ConfigMap, and until every app reports the commit."""
        rig, namespace = self._rig, f"{app}-000"
        file = f"{app}/{namespace}/app-00000.yaml"
        text = re.sub(r"REVISION: r\d+", f"REVISION: r{revision}", (rig.repo.path / file).read_text())
        changes = rig.kube.api.watch(f"/api/v1/namespaces/{namespace}/configmaps", "app-00000-env", PATIENCE)
        with closing(changes), ThreadPoolExecutor(1) as meanwhile:
            next(changes)
            commit, mark, began = rig.repo.commit({file: text}), rig.plane.audit.mark(), time.perf_counter()
            told = meanwhile.submit(self._contender.tell, self._apps)
            next(body for _, body in changes if body["data"]["REVISION"] == f"r{revision}")
            live = time.perf_counter()
            told.result()
        reported = self._reported(commit)
        rig.await_quiet(_QUIET_SECONDS, self._contender.user)
        return self._sample(live - began, mark), self._sample(reported - began, mark)

    def _reported(self, commit: str) -> float:
        waiting = set(self._apps)
        with closing(self._rig.watch(self._contender.collection)) as events:
            while waiting:
                body = next(events)
                if self._contender.has_applied(body, commit):
                    waiting.discard(body["metadata"]["name"])
            return time.perf_counter()

    def _sample(self, seconds: float, mark: int) -> Sample:
        peak = sum(memory_mib(pid, peak=True) for pid in self._pids)
        return Sample(seconds, len(self._rig.work_since(mark, self._contender.user)), peak)
