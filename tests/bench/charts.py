"""A Sync of many charts, beside as many plain `helm template` runs."""

import shutil

from gitsync.model.paths import bundled
from tests.bench.results import Results, Sample, announce
from tests.bench.rig import SYNC, Settings, fresh_rig

_CHART = "stories/4-database-password/charts/orders/charts/database"
_OBJECTS_EACH = 3
_SECOND = "unchanged, right after the first"


def measure(settings: Settings, results: Results) -> None:
    names, objects = [f"db-{index:02}" for index in range(settings.charts)], settings.charts * _OBJECTS_EACH
    ours, theirs = f"{settings.charts} charts", f"{settings.charts} helm template runs"
    for _ in range(settings.repeats):
        announce(ours)
        with fresh_rig(settings) as rig:
            for name in names:
                shutil.copytree(bundled("sample-repo") / _CHART, rig.repo.path / name / "chart")
            rig.repo.commit({f"{name}/release.yaml": _release(name) for name in names})

            results.add(f"{ours}, first", objects, rig.time_gitsync("sync", SYNC, "--repo", rig.repo))
            # Only now does `lookup` find the passwords that the first has made, so this one has to render again.
            results.add(f"{ours}, {_SECOND}", objects, rig.time_gitsync("sync", SYNC))
            results.add(f"{ours}, unchanged", objects, rig.time_gitsync("sync", SYNC))
            runs = [rig.time_tool("helm4", "template", name, rig.repo.path / name / "chart") for name in names]
            results.add(theirs, objects, Sample(sum(run.seconds for run in runs)))

            rig.gitsync.start("run", SYNC)
            rig.await_quiet(5)
            rig.time_gitsync("sync", SYNC)  # by its end the controller has rendered them all
            results.add(f"{ours}, unchanged, asked of a controller", objects, rig.time_gitsync("sync", SYNC))
    for which, target in (("first", 2), (_SECOND, 1), ("unchanged", 1), ("unchanged, asked of a controller", None)):
        results.ratio(f"{ours}, {which}", objects, theirs, target)


def _release(name: str) -> dict:
    metadata = {"name": name, "namespace": "charts"}
    return {
        "apiVersion": "gitsync.dev/v1",
        "kind": "Chart",
        "metadata": metadata,
        "spec": {"source": {"path": "chart"}},
    }
