"""`make bench`."""

import json
import os
import platform
import signal
import sys
from pathlib import Path

import click

from gitsync.tools.programs import PROGRAMS
from tests.bench import beside_argocd, bystanders, charts, controller, many_syncs, passes, scale
from tests.bench.results import Results, announce
from tests.bench.rig import Settings, fresh_rig
from tests.takeover import argocd
from tests.takeover.isolation import isolate

ROWS = ("first", "unchanged", "commit", "restore", "idle", "memory", "pages", "syncs", "bystanders", "charts", "check")
ROWS += ("argocd-one", "argocd-many", "scale")


def _option(name: str, default: int, text: str, least: int = 1):
    return click.option(name, default=default, type=click.IntRange(least), show_default=True, help=text)


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(ROWS), metavar="[ROW]...")
@click.option(
    "--size", "sizes", multiple=True, type=click.IntRange(5), help="Objects; repeatable. Default: 1000, 10000."
)
@_option("--repeats", 3, "Runs of each measurement; a third as many from 5,000 objects up.")
@_option("--commits", 1000, "For `memory`, at the smallest size.", least=0)
@_option("--idle", 15, "Seconds, for `idle`.")
@_option("--syncs", 200, "For `syncs`.", least=2)
@_option("--bystanders", 100, "Syncs, for `bystanders`.", least=2)
@_option("--charts", 20, "For `charts`.")
@_option("--apps", 100, "For `argocd-many`.", least=2)
@_option("--scale", 1000, "Syncs, for `scale`.", least=20)
@click.option("--rivals/--no-rivals", default=True, help="Also measure kubectl, the floor and Argo CD.")
@click.option("--controllers/--no-controllers", default=True, help="Run the controller manager, as a cluster does.")
@click.option("--json", "json_file", type=Path, help="Also write every sample to this file.")
def main(rows: tuple[str, ...], sizes: tuple[int, ...], json_file: Path | None, **options) -> None:
    """Measure gitsync beside kubectl, the floor and Argo CD, on local control planes. Linux only.

    \b
    Rows (default: all):
      first        the first `gitsync sync`, whole process
      unchanged    a `gitsync sync` with nothing to do, whole process
      commit       a one-line commit, from the webhook until its Deployment is restarted
      restore      a deleted ConfigMap, until it is back
      idle         the controller's requests and CPU while nothing happens
      memory       the controller's peak, and its growth over many commits
      pages        the Sync's page, /metrics, and the overview of as many Syncs as for `scale`
      syncs        many Syncs of 25 objects, beside one Sync of them all
      bystanders   a one-line commit among many Syncs, flat and as a SyncSet's children
      charts       many charts, beside `helm template`
      check        `gitsync check`, beside kubectl's client dry run
      argocd-one   one app of the smallest size, beside Argo CD
      argocd-many  many apps of 10 objects, beside Argo CD
      scale        many Syncs of 10 objects, and one Sync of as many, beside a tenth of each

    Argo CD listens on every address. So with one of its rows, everything runs in a network namespace that has only
    loopback.

    \b
    Example:
      make bench ARGS="first unchanged --size 1000 --repeats 1"
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = Settings(frozenset(rows or ROWS), tuple(sorted(sizes or (1000, 10_000))), **options)
    if settings.rivals and settings.rows & beside_argocd.ROWS:
        isolate(argocd.ARGOCD, argocd.REDIS)
    results = Results()
    try:
        _measure(settings, results)
    finally:  # what was measured before a failure is still worth having
        announce("done")
        click.echo(f"\n{_machine()}\n\n{results.to_markdown()}")
        if json_file:
            json_file.write_text(json.dumps({"machine": _machine(), **results.to_json()}, indent=2))


def _measure(settings: Settings, results: Results) -> None:
    smallest, rows = settings.sizes[0], settings.rows
    for objects in settings.sizes if rows & {"first", "unchanged", *controller.ROWS} else ():
        if settings.rivals:
            passes.measure_rivals(settings, objects, results)
        runs = settings.runs(objects) if rows & {"first", "unchanged"} else 1
        for run in range(1, runs + 1):
            with fresh_rig(settings, objects) as rig:
                passes.measure_sync(rig, objects, results)
                if run == runs and rows & controller.ROWS:
                    controller.measure(rig, objects, results)
        passes.judge(objects, results)
        controller.judge(objects, smallest, results)
    if "syncs" in rows:
        many_syncs.measure(settings, results)
    if "bystanders" in rows:
        bystanders.measure(settings, results)
    if "charts" in rows:
        charts.measure(settings, results)
    if "check" in rows:
        passes.measure_check(settings, smallest, results)
    if rows & beside_argocd.ROWS:
        beside_argocd.measure(settings, results)
    if "scale" in rows:
        scale.measure(settings, results)


def _machine() -> str:
    cores, kubernetes = len(os.sched_getaffinity(0)), PROGRAMS["kube-apiserver"].version
    return f"{cores} cores, {platform.machine()}, Python {platform.python_version()}, Kubernetes {kubernetes}"


if __name__ == "__main__":
    sys.exit(main(prog_name="python -m tests.bench"))
