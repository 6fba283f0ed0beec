"""The watches that all Syncs share: one for each kind, of metadata only, except for that of Syncs.

A watch keeps the resourceVersion of every object, so a Sync that subscribes after its own read is told what it missed.
"""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from gitsync.engine.echoes import gist_of
from gitsync.kube.client import Client
from gitsync.kube.errors import ApiError, UnknownKind
from gitsync.kube.live import Type
from gitsync.kube.watch import Watch
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json
from gitsync.model.sync_object import SYNC
from gitsync.report.own_pods import POD
from gitsync.state.store import whose_state

log = logging.getLogger(__name__)

Versions = dict[ObjectId, str]

_FEW_NAMESPACES = 4
_MOST_POD_WATCHES = 20


@dataclass(eq=False)
class Subscriber:
    """One Sync's callbacks. They run under a watch's lock, so they must be quick, and must not subscribe."""

    sync: SyncId
    notice: Callable[[ObjectId, str, bool], object]
    relisted: Callable[[Type, str | None, Mapping[ObjectId, str]], object]
    sync_changed: Callable[[Json, bool], object]  # in place of `notice`, with whether only its commit has changed
    interests: Mapping[Type, frozenset[str]] = field(default_factory=dict)


class SharedWatches:
    """Tells each subscriber of changes to the kinds and namespaces that it asked for.

    A kind is watched once however many Syncs need it, and only for as long as one does.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._kinds: dict[Type, _KindWatch] = {}

    def subscribe(self, subscriber: Subscriber, interests: Mapping[Type, frozenset[str]]) -> None:
        """Replaces what it subscribed to before. Watches start and stop to match."""
        if interests != subscriber.interests:
            with self._lock:
                for type in {*interests, *subscriber.interests}:
                    if type not in self._kinds:
                        self._kinds[type] = _KindWatch(self._client, type)
                    if not self._kinds[type].subscribe(subscriber, interests.get(type, frozenset())):
                        del self._kinds[type]
                subscriber.interests = dict(interests)
        for type in interests:
            if watch := self._kinds.get(type):
                watch.retry_if_the_kind_has_come()

    def healthy(self, subscriber: Subscriber) -> bool:
        """Whether it hears of every change that it asked for."""
        return all(
            type in self._kinds and self._kinds[type].covers(namespaces)
            for type, namespaces in subscriber.interests.items()
            if namespaces
        )


@dataclass(eq=False)
class _Scope:
    """One watch of a kind, in a namespace or in the whole cluster (""), and what it has seen."""

    namespace: str
    watch: Watch = field(init=False)
    versions: dict[str, Versions] | None = None  # by namespace; None until it has listed
    gists: dict[ObjectId, bytes] = field(default_factory=dict)  # of Syncs
    error: GitsyncError | None = None


class _KindWatch:
    """Watches the whole cluster until that is forbidden, and from then on each namespace.

    Pods are many, and wanted only where a workload is not healthy. So a few namespaces each get a watch of their own.
    A scope that has been stopped may still call back, and then has no subscribers.
    """

    def __init__(self, client: Client, type: Type) -> None:
        self._client, self._type = client, type
        self._lock = threading.Lock()
        self._wanted: dict[Subscriber, frozenset[str]] = {}
        self._by_namespace, self._is_confined = type == POD, False
        self._scopes: dict[str, _Scope] = {}

    def subscribe(self, subscriber: Subscriber, namespaces: frozenset[str]) -> bool:
        """Returns whether anyone is left."""
        with self._lock:
            before = self._wanted.pop(subscriber, frozenset())
            if namespaces:
                self._wanted[subscriber] = namespaces
            if self._by_namespace and not self._is_confined:
                self._by_namespace = len(frozenset[str]().union(*self._wanted.values())) <= _MOST_POD_WATCHES
            self._adjust_scopes()
            for scope in self._scopes.values():
                self._tell(subscriber, scope, namespaces - before)
            return bool(self._wanted)

    def covers(self, namespaces: frozenset[str]) -> bool:
        with self._lock:
            names = namespaces if self._by_namespace else ("",)
            return all(name in self._scopes and self._scopes[name].watch.healthy for name in names)

    def retry_if_the_kind_has_come(self) -> None:
        with self._lock:
            waiting = [scope.watch for scope in self._scopes.values() if isinstance(scope.error, UnknownKind)]
        with suppress(GitsyncError):
            for watch in waiting if waiting and self._client.discovery.find(*self._type) else ():
                watch.retry_now()

    def _adjust_scopes(self) -> None:
        names = {namespace if self._by_namespace else "" for wanted in self._wanted.values() for namespace in wanted}
        for name in self._scopes.keys() - names:
            self._scopes.pop(name).watch.stop()
        for name in names - self._scopes.keys():
            scope = self._scopes[name] = _Scope(name)
            on_list, on_event, on_error = (partial(on, scope) for on in (self._on_list, self._on_event, self._on_error))
            scope.watch = Watch(
                self._client, self._type, name, on_list, on_event, on_error, metadata_only=self._type != SYNC
            ).start()

    def _subscribers(self, scope: _Scope) -> dict[Subscriber, frozenset[str]]:
        return self._wanted if self._scopes.get(scope.namespace) is scope else {}

    def _tell(self, subscriber: Subscriber, scope: _Scope, namespaces: frozenset[str]) -> None:
        if scope.versions is None:
            return
        if len(namespaces) > _FEW_NAMESPACES and not self._by_namespace:
            everything = {id: version for versions in scope.versions.values() for id, version in versions.items()}
            subscriber.relisted(self._type, None, everything)
        else:
            for namespace in namespaces & {scope.namespace} if self._by_namespace else namespaces:
                subscriber.relisted(self._type, namespace, dict(scope.versions.get(namespace, ())))

    def _on_list(self, scope: _Scope, items: list[Json]) -> None:
        listed: dict[str, Versions] = {}
        for item in items:
            id = ObjectId.of(item)
            listed.setdefault(id.namespace, {})[id] = item["metadata"].get("resourceVersion", "")
        gists = {ObjectId.of(item): gist_of(item) for item in items} if self._type == SYNC else {}
        with self._lock:
            scope.versions, scope.gists = listed, gists
            for subscriber, wanted in self._subscribers(scope).items():
                self._tell(subscriber, scope, wanted)

    def _on_event(self, scope: _Scope, body: Json, deleted: bool) -> None:
        id, version = ObjectId.of(body), body["metadata"]["resourceVersion"]
        owner = whose_state(id)  # or every Sync would hear of each save of every other
        with self._lock:
            assert scope.versions is not None  # a watch lists first
            versions = scope.versions.setdefault(id.namespace, {})
            versions[id], scope.error = version, None
            if deleted:
                del versions[id]
                if not versions:
                    del scope.versions[id.namespace]
            before = scope.gists.pop(id, None)
            if self._type == SYNC and not deleted:
                scope.gists[id] = gist_of(body)
            for subscriber, wanted in self._subscribers(scope).items():
                if id.namespace in wanted and id in scope.gists:
                    subscriber.sync_changed(body, scope.gists[id] == before)
                elif id.namespace in wanted and owner in (None, subscriber.sync):
                    subscriber.notice(id, version, deleted)

    def _on_error(self, scope: _Scope, error: GitsyncError) -> None:
        with self._lock:
            is_forbidden = isinstance(error, ApiError) and error.code == 403
            if is_forbidden and not scope.namespace and any(map(any, self._subscribers(scope).values())):
                self._by_namespace = self._is_confined = True
                self._adjust_scopes()
            if not self._subscribers(scope):
                return
            known, scope.error = scope.error, error
        # An outage is logged once, by the watch on Syncs.
        if (not known or known.reason != error.reason) and error.reason != "ClusterUnreachable":
            kind, where = ".".join(filter(None, reversed(self._type))), scope.namespace and f" in {scope.namespace}"
            log.warning("cannot watch %s%s, so it is polled: %s", kind, where, error)
