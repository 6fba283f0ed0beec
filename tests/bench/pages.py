"""How large the dashboard's pages and /metrics are, and how soon they come."""

import time

import httpx

from gitsync.model.marks import DEFAULT_NAMESPACE
from gitsync.tools.parallel import for_each
from tests.bench.results import Results, Sample, announce
from tests.bench.rig import PATIENCE, SYNC, Rig
from tests.support.browsing import serve_ui
from tests.support.waiting import eventually

_MOST_KB = 200
_RUNS = 5
_TEAMS = 10
_NAMESPACE = "overview"


def measure(rig: Rig, objects: int, metrics_url: str, results: Results) -> None:
    url = serve_ui(rig.gitsync, "-A")
    _page("/metrics", objects, metrics_url, "gitsync_", None, results)
    _page("the Sync's page", objects, f"{url}/syncs/{DEFAULT_NAMESPACE}/{SYNC}", "app-00000", _MOST_KB, results)
    if objects == max(rig.settings.sizes):
        count = rig.settings.scale
        announce(f"the overview of {count:,} Syncs")
        _make_tree(rig, count - 1)
        _page("the overview, by Syncs", count, url, f"of {count:,} Syncs", _MOST_KB, results)


def _make_tree(rig: Rig, count: int) -> None:
    """They are manual, and have a copy of the real Sync's status. Every tenth has a failure to show."""
    real = rig.kube.get(f"Sync.gitsync.dev/{DEFAULT_NAMESPACE}/{SYNC}")
    rig.kube.namespace(_NAMESPACE)

    def make(index: int) -> None:
        parent = {"gitsync.dev/sync-namespace": _NAMESPACE, "gitsync.dev/sync-name": f"team-{index % _TEAMS:04}"}
        metadata = {"namespace": _NAMESPACE, "name": f"team-{index:04}", "labels": parent}
        spec = real["spec"] | {"manual": True}
        rig.kube.create({"apiVersion": real["apiVersion"], "kind": "Sync", "metadata": metadata, "spec": spec})
        status = real["status"]
        if index % _TEAMS == 1:
            ready = status["conditions"][0] | {"status": "False", "reason": "RenderFailed", "message": "why " * 250}
            status = status | {"phase": "Failed", "conditions": [ready]}
        rig.kube.patch(f"Sync.gitsync.dev/{_NAMESPACE}/{metadata['name']}", {"status": status}, subresource="status")

    for_each(make, range(count))


def _page(work: str, size: int, url: str, expected: str, most: int | None, results: Results) -> None:
    with httpx.Client(trust_env=False, timeout=PATIENCE) as http:
        eventually(lambda: expected in http.get(url).text)
        for _ in range(_RUNS):
            began = time.perf_counter()
            length = len(http.get(url).content)
            results.add(work, size, Sample(time.perf_counter() - began))
    results.figure(work, size, length / 1000, "KB", most)
