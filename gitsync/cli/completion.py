"""Shell completion of Sync names. Click completes commands, options and choices by itself."""

import threading
from contextlib import suppress

import click

from gitsync.model.marks import DEFAULT_NAMESPACE

_PATIENCE_SECONDS = 2.0


def complete_sync_name(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    """Offers nothing, in silence, if the cluster is slow or away: the shell is frozen meanwhile."""
    names: list[str] = []

    def look() -> None:
        from gitsync.kube.client import Client
        from gitsync.kube.discovery import Resource

        with suppress(Exception):
            client = Client.load(context.params.get("kubeconfig"), context.params.get("context"))
            syncs = Resource("gitsync.dev", "v1", "Sync", "syncs", True)
            namespace = context.params.get("namespace") or DEFAULT_NAMESPACE
            names.extend(body["metadata"]["name"] for body in client.list(syncs, namespace, metadata_only=True))

    lookup = threading.Thread(target=look, daemon=True)
    lookup.start()
    lookup.join(_PATIENCE_SECONDS)
    return sorted(name for name in names if name.startswith(typed))
