"""`make takeover`."""

from pathlib import Path

import click

from tests.takeover import argocd
from tests.takeover.isolation import isolate
from tests.takeover.story import tell


@click.command()
@click.option(
    "--crds",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with Argo CD's own *-crd.yaml files. Default: minimal CRDs that accept any field.",
)
def main(crds: Path | None) -> None:
    """Let a real Argo CD deploy an app of apps, take it over with gitsync, and hand it back.

    Argo CD listens on every address, so it all runs in a network namespace that has only loopback.
    """
    if crds and not any(crds.glob(argocd.CRD_FILES)):
        raise click.UsageError(f"{crds} holds no {argocd.CRD_FILES}; Argo CD has them in manifests/crds")
    isolate(argocd.ARGOCD, argocd.REDIS)
    tell(crds)


if __name__ == "__main__":
    main()
