"""Everything that planning reads."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple, Protocol

from gitsync.merge.rules import Policies
from gitsync.model.bounds import Limit
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json
from gitsync.model.requests import ResolveRequest
from gitsync.model.shape import Shape
from gitsync.plan.restarts import Content
from gitsync.plan.targets import Targets
from gitsync.state.records import NO_RECORD, Record


class OtherSync(NamedTuple):
    exists: bool
    records: Mapping[ObjectId, Record]  # empty if they may not be read
    passwords: Mapping[str, str] = MappingProxyType({})
    chart_runs: Mapping[str, Json] = MappingProxyType({})
    has_dependencies: bool = True  # or may have


class Heir(NamedTuple):
    sync: SyncId
    is_certain: bool  # false if its folder does not render


class Siblings(Protocol):
    """The other writing Syncs of the same namespace, repository and ref, at the commit of this pass."""

    givers: Collection[SyncId]  # those from which computed objects arrive in this pass
    waits_for_heirs: bool  # this Sync is being deleted, and stays until they have taken their objects over

    def ids(self) -> Collection[SyncId]: ...

    def unsettled(self) -> Collection[SyncId]:
        """Those whose status leaves it open that they have something to hand over."""

    def may_succeed(self, other: SyncId) -> bool:
        """Whether this Sync may have the passwords of that one, once it is deleted."""

    def heir(self, id: ObjectId, record: Record) -> Heir | None:
        """The one that declares an object which this Sync has dropped."""

    def has_given_up(self, other: SyncId, id: ObjectId, record: Record) -> bool:
        """Whether `other`, whose record this is, is one of them and no longer declares the object."""

    def has_gained_since(self, other: SyncId, id: ObjectId, record: Record) -> bool:
        """Whether `other` is one of them, and has the object only from a later commit than that of this pass."""


class NoSiblings:
    givers: Collection[SyncId] = ()
    waits_for_heirs = False

    def ids(self) -> Collection[SyncId]:
        return ()

    def unsettled(self) -> Collection[SyncId]:
        return ()

    def may_succeed(self, other: SyncId) -> bool:
        return False

    def heir(self, id: ObjectId, record: Record) -> Heir | None:
        return None

    def has_given_up(self, other: SyncId, id: ObjectId, record: Record) -> bool:
        return False

    has_gained_since = has_given_up


class Cluster(Protocol):
    """The cluster as planning sees it. No method changes an object, and each may raise GitsyncError."""

    def get(self, id: ObjectId, version: str = "") -> Json | None: ...

    def load(self, versions: Mapping[ObjectId, str]) -> None:
        """Read these objects ahead, in few requests."""

    def after_writes(self, id: ObjectId) -> Json | None:
        """The object as this pass has left it so far, or in a dry run would have left it."""

    def content(self, id: ObjectId) -> Content | None:
        """The digests of a Secret or ConfigMap after the writes so far, or None if it is missing or unreadable."""

    def every(self, type: tuple[str, str], namespace: str) -> list[Json] | None:
        """All objects of a kind, read afresh; None if they may not be listed."""

    def follow(self, id: ObjectId) -> Json | None:
        """Reads afresh an object outside the inventory. Its next change starts a pass."""

    def lacks_namespace(self, name: str) -> bool: ...

    def is_namespaced(self, id: ObjectId) -> bool: ...

    def is_served(self, id: ObjectId, api_version: str) -> bool: ...

    def shape(self, live: Json) -> Shape: ...

    def as_stored(self, body: Json, live: Json) -> Json | None:
        """What the server would make of `body` in place of `live`, or None if it refuses it or cannot tell.

        Raises Moved if `live` is out of date. The next `get` then reads the object again.
        """

    def is_unanswered(self, id: ObjectId) -> bool:
        """Whether a webhook that is down has kept `as_stored` from telling anything about this object."""

    def autoscalers(self, namespace: str) -> list[Json]: ...

    def every_sync(self) -> list[SyncId] | None:
        """In all namespaces; None if they may not be listed."""

    def other_sync(self, id: SyncId) -> OtherSync: ...


@dataclass(frozen=True)
class Context:
    """The inputs of planning: what git wants, what was last applied, the cluster, and what this pass was asked.

    Planning only reads them. Whatever must be remembered goes into a Step, for the engine to keep.
    """

    sync: SyncId
    targets: Targets
    records: Mapping[ObjectId, Record]
    cluster: Cluster
    policies: Policies
    now: float
    chart_runs: Mapping[str, Json] = field(default_factory=dict)
    new_passwords: Collection[str] = ()
    decision: ResolveRequest | None = None
    thawed: Mapping[ObjectId, Collection[str]] = field(default_factory=dict)  # the frozen fields that `rotate` names
    # These went round in circles, and are left alone until the time given.
    paused_reverts: Mapping[tuple[ObjectId, str], float] = field(default_factory=dict)
    paused_restarts: Mapping[ObjectId, float] = field(default_factory=dict)
    paused_reactions: Mapping[str, float] = field(default_factory=dict)
    siblings: Siblings = field(default_factory=NoSiblings)
    limits: list[Limit] = field(default_factory=list)
    takes_over: bool = False  # from another tool that has applied the same files

    def record(self, id: ObjectId) -> Record:
        return self.records.get(id, NO_RECORD)
