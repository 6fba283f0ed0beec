"""`gitsync tools`."""

import click

from gitsync.cli.options import output_option
from gitsync.cli.output import print_json
from gitsync.tools.programs import PROGRAMS, find, pinned

_FOR_RENDERING = ("helm", "kustomize", "sops")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PROGRAMS)), metavar="[NAME]...")
@click.option("--all", "everything", is_flag=True, help="Also the control plane, and the servers that the tests use.")
@click.option("--pinned", "only_pinned", is_flag=True, help="Fetch the pinned version even if PATH has the program.")
@output_option()
def tools(names: tuple[str, ...], everything: bool, only_pinned: bool, output: str) -> None:
    """Fetch helm, kustomize and sops, or the named programs, and print where they are.

    A program on PATH is used as it is. Any other comes from conda-forge, at a pinned version, into gitsync's folder
    under XDG_CACHE_HOME. Commands fetch what they need by themselves; this one does it ahead of time.

    \b
    Example:
      gitsync tools
    """
    locate = pinned if only_pinned else find
    paths = {name: str(locate(name)) for name in (PROGRAMS if everything else names or _FOR_RENDERING)}
    if output == "json":
        print_json({"apiVersion": "gitsync.dev/v1", "tools": paths})
        return
    width = max(map(len, paths))
    for name, path in paths.items():
        click.echo(f"{name:{width}}  {path}")
