"""`make soak`."""

import os
import sys
import time
from functools import partial

import click

from tests.soak.replicas.run import soak_replicas
from tests.soak.soak import soak
from tests.support.cli import private_cache
from tests.support.control_plane import ControlPlane


@click.command()
@click.option("--sequences", type=click.IntRange(1), default=1000, show_default=True)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the first sequence; the rest count up."
)
@click.option("--workers", type=click.IntRange(1, 64), help="Sequences at a time. Default: 4, or 32 of `replicas`.")
@click.option(
    "--kind",
    type=click.Choice(["fields", "moves", "both", "replicas"]),
    default="both",
    show_default=True,
    help="`fields` merges objects that stay put. `moves` renames them, and trades them between two Syncs. "
    "`both` mixes those two. `replicas` drives two `gitsync run` processes over charts, hooks, SOPS and child Syncs.",
)
@click.option("--calm", is_flag=True, help="No faults: longer sequences, and `plan` compared with `sync`.")
def main(sequences: int, seed: int, workers: int | None, kind: str, calm: bool) -> None:
    """Run random sequences of commits, edits and faults on a local control plane, and compare each with the model."""
    started, seeds, say = time.monotonic(), range(seed, seed + sequences), partial(click.echo, err=True)
    if kind == "replicas" and calm:
        raise click.UsageError("--calm runs sequences of the kind `fields`, so leave out --kind")
    if kind == "replicas":
        summary = soak_replicas(seeds, workers or 32, say)
    else:
        with ControlPlane(controllers=False, pods=False) as plane:
            os.environ["XDG_CACHE_HOME"] = str(private_cache(plane.folder / "cache"))
            summary = soak(plane, seeds, workers or 4, say, kind=kind, calm=calm)
    click.echo(f"{summary}; {time.monotonic() - started:.0f} s")
    sys.exit(1 if summary.failures else 0)


if __name__ == "__main__":
    main()
