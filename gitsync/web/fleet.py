"""The clusters that are shown together."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Self

from gitsync.kube.client import Client
from gitsync.web.changes import Changes
from gitsync.web.readings import PATIENCE
from gitsync.web.sync_cache import SyncCache

_PATIENCE_AMONG_MANY = 1.0


class Fleet:
    """A context manager with one SyncCache for each context. A cluster that is shown alone has the context ""."""

    def __init__(self, clients: Mapping[str, Client], unusable: Mapping[str, str], namespace: str) -> None:
        """`unusable` says by context why there is no client."""
        self.changes = Changes()
        self.caches = {name: SyncCache(client, namespace, name, self.changes) for name, client in clients.items()}
        self.patience = _PATIENCE_AMONG_MANY if len(clients) > 1 else PATIENCE
        self._unusable, self._stack = unusable, ExitStack()

    def __enter__(self) -> Self:
        for cache in self.caches.values():
            self._stack.enter_context(cache)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def confirm(self) -> None:
        """Before all of them are shown. They are asked at once, and so share the one short wait."""
        for patience in (0.0, self.patience):
            for cache in self.caches.values():
                cache.confirm(patience)

    def silent(self) -> dict[str, str]:
        """By context, why what is known of a cluster may be out of date."""
        return {**self._unusable, **{name: why for name, cache in self.caches.items() if (why := cache.stale)}}
