"""The definitions, such as sources, that the other Syncs of a dialect have put into their status."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence

from gitsync.kube.access_review import may
from gitsync.kube.client import Client
from gitsync.kube.errors import ApiError
from gitsync.model.bounds import why_object_is_beyond
from gitsync.model.caching import cached_property
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json, dig
from gitsync.model.rights import Rights
from gitsync.model.sync_object import SyncObject
from gitsync.model.translation import ROOT, changed_definitions
from gitsync.state.syncs import list_syncs

_MOST_WALKS = 4


class ForeseenDefinitions:
    """Those that the Syncs of a tree would share, as far as they have been planned."""

    def __init__(self) -> None:
        self.by_sync: dict[SyncId, tuple[SyncObject, Sequence[Json]]] = {}
        self.asked: set[ObjectId] = set()
        self.may_have_asked = False  # a Sync has been passed over, which a change might have concerned
        self._came_late = False

    def add(self, sync: SyncObject, definitions: Sequence[Json]) -> None:
        known = self.by_sync[sync.id][1] if sync.id in self.by_sync else _in_status(sync.body)
        changed = changed_definitions(known, definitions)
        self._came_late |= bool(changed) and (self.may_have_asked or not self.asked.isdisjoint(changed))
        self.by_sync[sync.id] = (sync, definitions)

    def walks(self) -> Iterator[None]:
        """The tree is walked again if a Sync has asked for a definition that a later one changes."""
        for _ in range(_MOST_WALKS):
            self.asked, self.may_have_asked, self._came_late = set(), False, False
            yield
            if not self._came_late:
                return


class SharedDefinitions:
    """The `Definitions` of one render. It asks the cluster nothing until a unit needs one that its own Sync lacks."""

    def __init__(
        self,
        sync: SyncObject,
        client: Client,
        trusted_namespace: str,
        follow: Callable[[ObjectId], Json | None] | None,
        foreseen: ForeseenDefinitions,
    ) -> None:
        """`follow` reads a Sync so that its next change starts a pass. `foreseen` were planned before this one."""
        self._sync, self._client, self._follow = sync, client, follow
        self._foreseen, self._asked = foreseen.by_sync, foreseen.asked
        self._trusted_namespace, self._lock = trusted_namespace, threading.Lock()
        self._answers: dict[tuple[str, str, str, str], bool] = {}

    def __call__(self, id: ObjectId) -> list[Json]:
        if id != ROOT and not id.name:
            with self._lock:
                named = [each for each in self._by_id if each._replace(name="") == id]
            return [copy for each in named for copy in self(each)]
        with self._lock:
            if id == ROOT:
                return self._root()
            self._asked.add(id)
            found = {
                sync.id: copy
                for sync in self._by_id.get(id, ())
                if self._may_define(sync, id) and (copy := self._current(sync, id))
            }
        parent = self._sync.parent
        return [found[parent]] if parent in found else list(found.values())

    @cached_property
    def _beside(self) -> dict[SyncId, tuple[SyncObject, Sequence[Json]]]:
        try:
            syncs = list_syncs(self._client, self._sync.id.namespace)
        except ApiError as error:
            if error.code != 403:
                raise
            syncs = []
        return {sync.id: (sync, _in_status(sync.body)) for sync in syncs} | dict(self._foreseen)

    def _root(self) -> list[Json]:
        way = {self._sync.id: self._sync.body}
        parent, dialect = self._sync.parent, dig(self._sync.body, "spec", "dialect")
        while parent and parent not in way and parent in self._beside:
            body = self._beside[parent][0].body
            if dig(body, "spec", "dialect") != dialect:
                break
            way[parent], parent = body, SyncObject(body).parent
        return list(way.values())[1:][-1:]

    @cached_property
    def _by_id(self) -> dict[ObjectId, list[SyncObject]]:
        by_id: dict[ObjectId, list[SyncObject]] = {}
        for sync, definitions in (each for id, each in self._beside.items() if id != self._sync.id):
            for body in definitions:
                by_id.setdefault(ObjectId.of(body), []).append(sync)
        return by_id

    def _current(self, sync: SyncObject, id: ObjectId) -> Json | None:
        if sync.id in self._foreseen:
            definitions = self._foreseen[sync.id][1]
        else:
            definitions = _in_status(self._follow(sync.object_id) if self._follow else sync.body)
        return next((body for body in definitions if ObjectId.of(body) == id), None)

    def _may_define(self, other: SyncObject, id: ObjectId) -> bool:
        """A definition counts only if the other Sync could have written it, or has this one's rights anyway."""
        if why_object_is_beyond(other.limits, id):
            return False
        theirs, own = (Rights.of_sync(each, self._trusted_namespace) for each in (other, self._sync))
        if theirs.user in ("", own.user) or other.id == self._sync.parent:
            return True
        # The roles that name the other tool's kinds go when it does, so in its own namespace Secrets stand in for them.
        is_at_home = theirs.account.startswith(f"{id.namespace}/")
        plural = re.sub("y$", "ie", id.kind.lower()) + "s"
        return self._may_create(theirs.user, id.group, plural, id.namespace) or (
            is_at_home and self._may_create(theirs.user, "", "secrets", id.namespace)
        )

    def _may_create(self, user: str, group: str, resource: str, namespace: str) -> bool:
        if (key := (user, group, resource, namespace)) not in self._answers:
            self._answers[key] = may(self._client.impersonating(user), "create", group, resource, namespace)
        return self._answers[key]


def _in_status(sync: Json | None) -> Sequence[Json]:
    return dig(sync, "status", "definitions") or ()
