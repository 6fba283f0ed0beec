"""The clusters that `ui` and `status --watch` follow."""

from gitsync.cli.options import Cluster
from gitsync.kube.client import Client
from gitsync.model.errors import GitsyncError


def connections(cluster: Cluster, contexts: list[str]) -> tuple[dict[str, Client], dict[str, str]]:
    """By context: the clients, and why the other contexts cannot be used. A cluster that is alone has no name."""
    if not contexts:
        return {"": cluster.client}, {}
    clients, unusable = {}, {}
    for context in contexts:
        try:
            clients[context] = cluster.in_context(context).client
        except GitsyncError as error:
            unusable[context] = str(error)
    return clients, unusable
