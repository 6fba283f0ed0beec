"""What a person who has signed in may see and do. The cluster's RBAC decides, and is asked again every few seconds."""

import time
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from gitsync.kube.access_review import may
from gitsync.kube.client import Client
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId
from gitsync.model.sync_object import SYNC
from gitsync.tools.parallel import for_each
from gitsync.web.readings import PATIENCE, Readings
from gitsync.web.sync_cache import SyncCache

_T = TypeVar("_T")
_KEPT = 20_000
_FRESH_SECONDS = 5.0
_NAMESPACES_A_SECOND = 20  # that one person's open overview may ask about


@dataclass(frozen=True)
class Person:
    name: str
    groups: tuple[str, ...]
    expires: float

    def client(self, own: Client) -> Client:
        return own.impersonating(self.name, self.groups)


class Rights:
    """Of one cluster. Each method raises if the answer is not known, so that doubt never lets anyone in."""

    def __init__(self, cache: SyncCache, on_late_answer: Callable[[], None]) -> None:
        self._cache = cache
        self._answers: Readings[Any] = Readings(_KEPT, on_late_answer)

    def allows(self, person: Person, verb: str, id: ObjectId) -> bool:
        """An id with no name stands for all objects of that kind in the namespace."""
        return self._answer(person, (verb, id), lambda: self._ask(person, verb, id), _FRESH_SECONDS, PATIENCE)

    def ask_now(self, person: Person, verb: str, id: ObjectId) -> bool:
        """For an action, which must not go by an answer from before."""
        return self._ask(person, verb, id)

    def listable(self, person: Person, namespaces: Collection[str], patience: float) -> Collection[str] | None:
        """Those of the namespaces in which they may list Syncs, or None if they may everywhere."""

        def find() -> Collection[str] | None:
            allowed: set[str] = set()

            def check(namespace: str) -> None:
                allowed.update([namespace] if may(client, "list", SYNC[0], "syncs", namespace) else [])

            check("")
            if allowed:
                return None
            for_each(check, list(namespaces))
            return allowed

        client, seconds = person.client(self._cache.client), len(namespaces) / _NAMESPACES_A_SECOND
        return self._answer(person, "listable", find, max(seconds, _FRESH_SECONDS), patience)

    def _ask(self, person: Person, verb: str, id: ObjectId) -> bool:
        resource = self._cache.client.discovery.find(*id.type)
        # The CRD of a kind that git declares may be missing. Only a right to all resources of its group then counts.
        plural = "syncs" if id.type == SYNC else resource.plural if resource else "*"
        return may(person.client(self._cache.client), verb, id.group, plural, id.namespace, id.name)

    def _answer(self, person: Person, question: Hashable, ask: Callable[[], _T], seconds: float, patience: float) -> _T:
        key, is_away = (person.name, person.groups, question), bool(self._cache.stale)
        stamp = time.monotonic() // seconds
        reading = self._answers.get(key, stamp, lambda: (ask(),), 0.0 if is_away else patience)
        # While the cluster is away nothing new can be seen, so the last answer will do.
        if reading.value and (is_away or time.monotonic() - reading.read_at < 3 * seconds):
            return cast(_T, reading.value[0])
        cause = reading.error or "the API server has not answered yet"
        raise GitsyncError(f"The rights of {person.name} cannot be checked: {cause}")
