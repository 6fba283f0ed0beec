"""`gitsync demo`."""

import click

from gitsync.cli.demo_tour import Tour
from gitsync.sandbox.control_plane import ControlPlane
from gitsync.sandbox.playground import PROGRAMS, Playground
from gitsync.tools.programs import pinned


@click.command()
@click.option("--keep", is_flag=True, help="Then leave the cluster, the controller and the dashboard running.")
def demo(keep: bool) -> None:
    """Sync a sample repository to a local control plane, keep a hotfix, and resolve a conflict.

    The API server and its controllers are real, and are fetched on first use. No containers run: pods are only marked
    as ready. Your own clusters are never touched, and all but the fetched programs is removed at the end.

    \b
    Example:
      gitsync demo --keep
    """
    for name in PROGRAMS:
        pinned(name)
    click.echo("Starting etcd, kube-apiserver and kube-controller-manager on loopback...")
    with ControlPlane() as plane:
        click.echo(f"The API server is at {plane.url}. No containers run: pods are only marked as ready.")
        tour = Tour(Playground(plane.folder / "demo", plane.kubeconfig))
        tour.show()
        if keep:
            tour.stay()
    click.echo("\nThe control plane is stopped, and its files are removed.")
    if not keep:
        click.echo("To play with it yourself: gitsync demo --keep")
