"""What is known of the cluster's objects, read with one set of rights. Watches only say what to read again."""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from gitsync.kube.client import Client
from gitsync.kube.errors import ApiError, Unreachable
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import NAMESPACE, ObjectId
from gitsync.model.jsondata import Json, dumps_in_order, loads
from gitsync.tools.parallel import for_each

Type = tuple[str, str]

_MOST_GETS = 3  # of one kind in one namespace; more are listed
_LIST_SHARE = 20  # unless they are under one in so many of those known there


class _Held(NamedTuple):
    resource_version: str = ""  # of a missing object: the last one known
    raw: bytes | None = None  # bytes take a tenth of the memory of dicts; empty if let go of, None if missing
    version: str = ""
    fresh: bool = False


def is_newer(resource_version: str, than: str) -> bool:
    if resource_version.isdecimal() and than.isdecimal():
        return int(resource_version) > int(than)
    return resource_version != than or not than


class Live:
    """A cache of the objects that one Sync has read.

    It follows each object from before its first read, so that no change is missed. A watch event only marks an object,
    and `refresh` then reads it again with the Sync's own rights.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self._objects: dict[ObjectId, _Held] = {}
        self._places: dict[Type, dict[str, int]] = {}
        self._of_type: dict[Type, dict[ObjectId, None]] = defaultdict(dict)
        self._failures: dict[ObjectId, GitsyncError] = {}
        self._noticed: dict[ObjectId, tuple[str, bool]] = {}
        self._brought: dict[ObjectId, Json] = {}  # by a watch, for those noticed
        self._changed: set[ObjectId] = set()
        self._unread: set[ObjectId] = set()  # first asked for since the last refresh, so reading them is no news
        self._lock = threading.Lock()

    def get(self, id: ObjectId, version: str = "") -> Json | None:
        """A fresh copy. Raises what reading it raised."""
        held = self._objects.get(id)
        if held and held.fresh and (held.raw is None or (held.raw and version in ("", held.version))):
            return held.raw and loads(held.raw)  # type: ignore[return-value]
        if id in self._failures:
            raise self._failures[id]
        self._track(id)
        body = self.client.get(id, version or self._objects[id].version)
        self._read(id, body)
        return body

    def resource_version(self, id: ObjectId) -> str | None:
        held = self._objects.get(id)
        return held.resource_version if held and held.fresh and held.raw is not None else None

    def known(self, type: Type) -> dict[ObjectId, bytes]:
        """The objects of one kind as they were last read, as JSON."""
        with self._lock:
            return {id: raw for id in self._of_type.get(type, ()) if (raw := self._objects[id].raw)}

    def is_missing(self, id: ObjectId) -> bool:
        held = self._objects.get(id)
        return held.raw is None if held and held.fresh else self.get(id) is None

    def load(self, wanted: Mapping[ObjectId, str]) -> None:
        """Read, in few requests, those that are not known in the version given."""
        groups: dict[tuple[Type, str, str], list[ObjectId]] = defaultdict(list)
        for id, version in wanted.items():
            held = self._objects.get(id)
            if not (held and held.fresh) and id not in self._failures:
                self._track(id)
                groups[id.type, version, id.namespace].append(id)
        # Namespaces come first, because a missing one answers for everything in it.
        for namespaces in (True, False):
            chosen = [(key[1], ids) for key, ids in groups.items() if (key[0] == NAMESPACE) == namespaces]
            for_each(lambda group: self._load_group(*group), chosen)

    def store(self, id: ObjectId, body: Json | None) -> None:
        """The result of gitsync's own write."""
        self._track(id)
        self._unread.discard(id)
        if body is None:
            self._objects[id] = self._objects[id]._replace(raw=None, fresh=True)
        else:
            raw = dumps_in_order(body)
            version = body["apiVersion"].rpartition("/")[2]
            self._objects[id] = _Held(body["metadata"]["resourceVersion"], raw, version, fresh=True)

    def expire(self, id: ObjectId) -> None:
        if held := self._objects.get(id):
            self._objects[id] = held._replace(fresh=False)

    def let_go(self, id: ObjectId) -> None:
        """Keep following an object, but not its content."""
        if (held := self._objects.get(id)) and held.raw:
            self._objects[id] = held._replace(raw=b"")

    def refresh(self, *, everything: bool) -> None:
        """Read again what the watches reported, or everything."""
        with self._lock:
            noticed, self._noticed, self._unread = self._noticed, {}, set()
            brought, self._brought = self._brought, {}
        self._changed.update(self._failures)
        self._failures = {}
        for id, (resource_version, deleted) in noticed.items():
            if self._is_news(id, resource_version, deleted):
                if deleted:
                    self._objects[id] = self._objects[id]._replace(resource_version=resource_version, raw=None)
                    self._changed.add(id)
                elif id in brought and brought[id]["metadata"]["resourceVersion"] == resource_version:
                    self._read(id, brought[id])
                else:
                    self.expire(id)
        for id in list(self._objects) if everything else ():
            self.expire(id)
        self.load({id: held.version for id, held in self._objects.items() if not held.fresh})
        self._changed.update(self._failures)  # what cannot be read must not pass for unchanged

    def take_changes(self) -> set[ObjectId]:
        """The objects that someone else was found to have changed since the last call."""
        changed, self._changed = self._changed, set()
        return changed

    def retain(self, ids: Collection[ObjectId]) -> None:
        with self._lock:
            for id in [id for id in self._objects if id not in ids]:
                del self._objects[id], self._of_type[id.type][id]
                self._places[id.type][id.namespace] -= 1

    def interests(self) -> dict[Type, frozenset[str]]:
        with self._lock:
            found = {
                type: frozenset(n for n, count in places.items() if count) for type, places in self._places.items()
            }
        return {type: namespaces for type, namespaces in found.items() if namespaces}

    def notice(self, id: ObjectId, resource_version: str, deleted: bool, body: Json | None = None) -> bool:
        """Safe from any thread. Whether it is news is judged again later: our own write's reply may be under way.

        A `body` saves reading the object. It must come from a watch that has the same rights as this cache.
        """
        if id not in self._objects:  # as for nearly every event, when a thousand Syncs share a namespace
            return False
        with self._lock:
            held, before = self._objects.get(id), self._noticed.get(id)
            if held is None or (held.fresh and not is_newer(resource_version, held.resource_version)):
                return False
            if before is None or (before[0] and is_newer(resource_version, before[0])):
                self._noticed[id] = (resource_version, deleted)
                self._brought.update({id: body} if body else {})
            return True

    def relisted(self, type: Type, namespace: str | None, versions: Mapping[ObjectId, str]) -> bool:
        with self._lock:
            differing = [
                id
                for id, held in self._objects.items()
                if id.kind == type[1] and id.group == type[0] and namespace in (None, id.namespace)
                if versions.get(id) != (None if held.raw is None else held.resource_version)
            ]
            self._noticed.update(dict.fromkeys(differing, ("", False)))
        return bool(differing)

    @property
    def stale(self) -> bool:
        with self._lock:
            return any(self._is_news(id, *event) for id, event in self._noticed.items())

    def _is_news(self, id: ObjectId, resource_version: str, deleted: bool) -> bool:
        held = self._objects.get(id)
        if held is None or (deleted and held.raw is None and held.fresh):
            return False
        return is_newer(resource_version, held.resource_version)

    def _track(self, id: ObjectId) -> None:
        """Before reading, so that no event between the read and its reply is missed."""
        if id not in self._objects:
            with self._lock:
                if id not in self._objects:
                    self._objects[id], self._of_type[id.type][id] = _Held(), None
                    self._unread.add(id)
                    places = self._places.setdefault(id.type, {})
                    places[id.namespace] = places.get(id.namespace, 0) + 1

    def _read(self, id: ObjectId, body: Json | None) -> None:
        before = self._objects[id]
        now = body and body["metadata"]["resourceVersion"]
        if id not in self._unread and now != (None if before.raw is None else before.resource_version):
            self._changed.add(id)
        self.store(id, body)

    def _load_group(self, version: str, ids: list[ObjectId]) -> None:
        first = ids[0]
        namespace = self._objects.get(ObjectId(*NAMESPACE, "", first.namespace))
        never_seen = not any(self._objects[id].resource_version for id in ids)
        try:
            if never_seen and namespace and namespace.fresh and namespace.raw is None:
                found: dict[str, Json] | None = {}
            else:
                many = len(ids) > max(_MOST_GETS, self._places[first.type][first.namespace] // _LIST_SHARE)
                found = self._list(first, version, {id.name for id in ids}) if many else None
        except Unreachable:
            raise
        except GitsyncError:
            found = None  # reading them one by one may be allowed, and else gives each its own error
        for id in ids:
            try:
                self._read(id, self.client.get(id, version) if found is None else found.get(id.name))
            except GitsyncError as error:
                if isinstance(error, Unreachable) or (isinstance(error, ApiError) and error.code == 401):
                    raise
                self._failures[id] = error

    def _list(self, first: ObjectId, version: str, names: set[str]) -> dict[str, Json] | None:
        resource = self.client.discovery.find(*first.type, version)
        if resource is None:
            return None
        listed = self.client.list(resource, first.namespace)
        return {name: body for body in listed if (name := body["metadata"]["name"]) in names}
