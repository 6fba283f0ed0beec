"""A one-line commit among many Syncs of one repository: what it costs those that it does not concern."""

import re
import secrets
import time
from contextlib import closing
from statistics import median

from gitsync.model.jsondata import dig
from gitsync.model.marks import DEFAULT_NAMESPACE
from gitsync.state.crd import definition
from tests.bench.many_syncs import served_by_git
from tests.bench.results import Results, Sample, announce
from tests.bench.rig import Rig, Settings, fresh_rig, make_workload
from tests.support.controllers import Syncs, push
from tests.support.processes import memory_mib
from tests.support.waiting import eventually

_OBJECTS_EACH = 5
_PARENT = "root"
_OWN_REQUESTS = 15  # the target of a one-line commit
_SYNC_SET = {
    "apiVersion": "gitsync.dev/v1",
    "kind": "SyncSet",
    "metadata": {"name": "teams"},
    "spec": {
        "each": {"directories": "teams/*"},
        "template": {"metadata": {"name": "${{ item.name }}"}, "spec": {"path": "${{ item.path }}", "interval": "1h"}},
    },
}


def measure(settings: Settings, results: Results) -> None:
    teams = [f"team-{index:03}" for index in range(settings.bystanders)]
    for shape, parents in (("Syncs", []), ("children", [_PARENT])):
        announce(work := f"one-line commit among {len(teams)} {shape}")
        with fresh_rig(settings) as rig, served_by_git(rig) as url:
            for team in teams:
                make_workload(str(rig.repo.path / "teams" / team), str(_OBJECTS_EACH), team)
            rig.repo.commit({"root/teams.yaml": _SYNC_SET})
            paths = dict.fromkeys(parents, "root") or {team: f"teams/{team}" for team in teams}
            _Commits(rig, url, paths, [*teams, *parents]).measure(work, len(teams) * _OBJECTS_EACH, results)


class _Commits:
    def __init__(self, rig: Rig, url: str, paths: dict[str, str], names: list[str]) -> None:
        """`paths` are those of the Syncs that no parent declares. The commits concern the first of `names`."""
        self._rig, self._names, self._key, self._hooked = rig, names, secrets.token_hex(16), next(iter(paths))
        rig.kube.apply(definition())
        rig.namespace(DEFAULT_NAMESPACE)
        syncs = Syncs(rig.kube)
        secret = syncs.webhook_secret("git", self._key)
        for name, path in paths.items():
            eventually(lambda name=name, path=path: syncs.create(name, url, path=path, gitSecret=secret) or True)
        self._controller = rig.gitsync.start("run")
        self._await(rig.repo.head)
        rig.await_quiet(3)

    def measure(self, work: str, objects: int, results: Results) -> None:
        rig, (concerned, *others) = self._rig, self._names
        file = next((rig.repo.path / "teams" / concerned).rglob("app-*.yaml"))
        costs: dict[str, list[int]] = {name: [] for name in self._names}
        for revision in range(1, 2 + 2 * rig.settings.repeats):
            file.write_text(re.sub(r"REVISION: r\d+", f"REVISION: r{revision}", file.read_text()))
            commit, mark, began = rig.repo.commit(), rig.plane.audit.mark(), time.perf_counter()
            assert push(self._controller, self._hooked, self._key) == 202
            self._await(commit)
            seconds = time.perf_counter() - began
            rig.await_quiet(2)
            asked = [str(each) for each in rig.work_since(mark)]
            results.add(work, objects, Sample(seconds, len(asked), memory_mib(self._controller.pid, peak=True)))
            for name in others:
                costs[name].append(sum(bool(re.search(rf"\b{name}\b", each)) for each in asked))
            costs[concerned].append(len(asked) - sum(costs[name][-1] for name in others))
        dearest = max(max(costs[name]) for name in others if name != _PARENT)
        results.figure(f"{work}, the dearest bystander", objects, dearest, "requests", 1)
        results.figure(f"{work}, the Sync concerned", objects, median(costs[concerned]), "requests", _OWN_REQUESTS)
        if _PARENT in costs:  # no bystander, since its phase follows the child's rollout
            results.figure(f"{work}, their parent", objects, median(costs[_PARENT]), "requests")

    def _await(self, commit: str) -> None:
        """Until every Sync has applied it."""
        waiting = set(self._names)
        with closing(self._rig.watch("/apis/gitsync.dev/v1/syncs")) as events:
            for sync in events:
                assert dig(sync, "status", "phase") != "Failed", sync["status"]
                if dig(sync, "status", "applied", "commit") == commit:
                    waiting.discard(sync["metadata"]["name"])
                if not waiting:
                    return
