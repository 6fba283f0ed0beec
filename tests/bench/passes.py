"""Whole processes on the workload: gitsync, kubectl, and the floor."""

import time
from concurrent.futures import ThreadPoolExecutor

from ruamel.yaml import YAML

from gitsync.model.jsondata import dumps
from tests.bench.results import Results, Sample, announce
from tests.bench.rig import SYNC, Rig, Settings, fresh_rig

APPLY = "application/apply-patch+yaml"
_FLOOR_THREADS = 16


def measure_rivals(settings: Settings, objects: int, results: Results) -> None:
    """Each on a plane of its own, since a fuller cluster is a slower one."""
    unchanged = "unchanged" in settings.rows or ("commit" in settings.rows and objects == min(settings.sizes))
    for _ in range(settings.runs(objects)):
        if "first" in settings.rows:
            announce(f"the floor, {objects:,} objects")
            with fresh_rig(settings, objects) as rig:
                results.add("the floor", objects, _floor(rig))
        if "first" in settings.rows or unchanged:
            announce(f"kubectl, {objects:,} objects")
            with fresh_rig(settings, objects) as rig:
                apply = ("kubectl", "apply", "--server-side", "-R", "-f", rig.repo)
                results.add("kubectl, first", objects, rig.time_tool(*apply))
                if unchanged:
                    rig.await_rollouts(objects // 5)
                    results.add("kubectl, unchanged", objects, rig.time_tool(*apply))


def measure_sync(rig: Rig, objects: int, results: Results) -> None:
    announce(f"gitsync sync, {objects:,} objects")
    results.add("sync, first", objects, rig.time_gitsync("sync", SYNC, "--repo", rig.repo))
    rig.await_rollouts(objects // 5)
    if "unchanged" in rig.settings.rows:
        # The first of these also records that the rollouts have ended.
        for _ in range(3):
            results.add("sync, unchanged", objects, rig.time_gitsync("sync", SYNC))


def measure_check(settings: Settings, objects: int, results: Results) -> None:
    announce(f"gitsync check, {objects:,} objects")
    with fresh_rig(settings, objects) as rig:
        for _ in range(settings.repeats):
            results.add("check", objects, rig.time_gitsync("check", rig.repo))
            if settings.rivals:
                dry_run = rig.time_tool("kubectl", "apply", "--dry-run=client", "-R", "-f", rig.repo)
                results.add("kubectl, client dry run", objects, dry_run)
    results.ratio("check", objects, "kubectl, client dry run", 1)


def judge(objects: int, results: Results) -> None:
    results.ratio("sync, first", objects, "kubectl, first", 0.6)
    results.ratio("sync, first", objects, "the floor", 1.5)
    results.ratio("sync, unchanged", objects, "kubectl, unchanged", 0.35)


def _floor(rig: Rig) -> Sample:
    """The same objects, already serialised, sent by bare threads: namespaces, then config, then Deployments."""
    yaml = YAML(typ="safe")
    namespaces, config, workloads = [], [], []
    for file in sorted(rig.repo.path.glob("*/*.yaml")):
        for body in yaml.load_all(file.read_text()):
            metadata = body["metadata"]
            root = "/api/v1" if body["apiVersion"] == "v1" else f"/apis/{body['apiVersion']}"
            scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
            path = f"{root}{scope}/{body['kind'].lower()}s/{metadata['name']}?fieldManager=floor&force=true"
            batch = workloads if body["kind"] == "Deployment" else config if scope else namespaces
            batch.append((path, dumps(body)))

    api = rig.plane.api()
    mark, began = rig.plane.audit.mark(), time.perf_counter()
    with ThreadPoolExecutor(_FLOOR_THREADS) as pool:
        for batch in (namespaces, config + workloads):
            list(pool.map(lambda request: api.send("PATCH", *request, APPLY), batch))
    return Sample(time.perf_counter() - began, len(rig.plane.audit.since(mark, "person")))
