"""gitsync beside the real Argo CD, each on a control plane of its own."""

from tests.bench import apps
from tests.bench.apps import FIRST, LIVE, REPORTED, Shape
from tests.bench.contenders import ArgoCD, Gitsync
from tests.bench.results import Results
from tests.bench.rig import Settings
from tests.takeover import argocd

ROWS = frozenset({"argocd-one", "argocd-many"})

_MEMORY_TARGET = 0.2
_REQUESTS_TARGET = 120  # among 100 apps


def measure(settings: Settings, results: Results) -> None:
    if settings.rivals:
        results.notes.append(
            f"Argo CD {argocd.version()} ran as its application controller, its repo server and Redis "
            f"{argocd.REDIS.version}, with an empty argocd-cm and no TLS between them. Its Applications had automated "
            f"sync with pruning. All else was at its defaults, such as {argocd.defaults()}."
        )
    if "argocd-one" in settings.rows:
        _compare(settings, Shape(1, min(settings.sizes)), {FIRST: 0.05, LIVE: 0.1}, results)
    if "argocd-many" in settings.rows:
        _compare(settings, shape := Shape(settings.apps, 10), {FIRST: 0.1, LIVE: 0.5, REPORTED: None}, results)
        commit = results.measurements[shape.work(Gitsync, LIVE), shape.objects]
        results.figure(commit.work, shape.objects, commit.requests, "requests", _REQUESTS_TARGET)


def _compare(settings: Settings, shape: Shape, targets: dict[str, float | None], results: Results) -> None:
    apps.measure(settings, Gitsync, shape, results)
    if not settings.rivals:
        return
    apps.measure(settings, ArgoCD, shape, results)
    for stage, target in targets.items():
        results.ratio(shape.work(Gitsync, stage), shape.objects, shape.work(ArgoCD, stage), target)
    ours, theirs = (results.measurements[shape.work(tool, LIVE), shape.objects].peak_mib for tool in (Gitsync, ArgoCD))
    results.figure(shape.work(Gitsync, "peak memory / Argo CD's"), shape.objects, ours / theirs, "x", _MEMORY_TARGET)
