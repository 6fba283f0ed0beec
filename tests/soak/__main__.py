"""`make soak`."""

import sys
import time

import click

from gitsync.sandbox.control_plane import ControlPlane
from tests.soak.soak import soak


@click.command()
@click.option("--sequences", type=click.IntRange(1), default=1000, show_default=True)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the first sequence; the rest count up."
)
@click.option("--workers", type=click.IntRange(1, 64), default=4, show_default=True, help="Sequences at a time.")
def main(sequences: int, seed: int, workers: int) -> None:
    """Run random sequences of commits, edits and faults on a local control plane, and compare each with the model."""
    started = time.monotonic()
    with ControlPlane(controllers=False, pods=False) as plane:
        summary = soak(plane, range(seed, seed + sequences), workers, lambda text: click.echo(text, err=True))
    click.echo(f"{summary}; {time.monotonic() - started:.0f} s")
    sys.exit(1 if summary.failures else 0)


if __name__ == "__main__":
    main()
