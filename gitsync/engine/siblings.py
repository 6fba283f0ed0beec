"""The other Syncs that write from the same repository and ref, and what they declare."""

import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from gitsync.engine.access import Access
from gitsync.engine.lineage import is_on_its_way_out
from gitsync.kube.errors import ApiError, Unreachable
from gitsync.model.caching import cached_property
from gitsync.model.desired import Desired, Manifest, Waiting
from gitsync.model.dropping import is_leaving
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import dumps
from gitsync.model.revision import Revision
from gitsync.model.succession import KUSTOMIZATIONS
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.plan.context import Heir
from gitsync.plan.guards import waiting_source
from gitsync.plan.moved_values import namesake
from gitsync.plan.targets import Targets
from gitsync.render.expander import Expander
from gitsync.render.reader import Reader
from gitsync.render.scanner import CONFIG
from gitsync.sources.places import addresses, ref_of
from gitsync.state.records import Record
from gitsync.state.syncs import list_syncs

_MOST_REMEMBERED = 512


@dataclass(frozen=True)
class _Declared:
    """What one Sync's folder renders. An id has the default namespace even if its kind has none."""

    ids: frozenset[ObjectId] = frozenset()
    waiting: tuple[Waiting, ...] = ()
    syncs: tuple[SyncObject, ...] = ()

    def has(self, id: ObjectId, record: Record) -> bool:
        is_named = id in (self.ids if id.namespace else self._without_namespaces)
        return is_named or waiting_source(id, record, self.waiting) is not None

    @cached_property
    def _without_namespaces(self) -> set[ObjectId]:
        return {id._replace(namespace="") for id in self.ids}


# By commit and Sync. A controller's Syncs all ask about the same commit, and each folder is rendered for them once.
_remembered: dict[tuple[str, SyncId, bytes], _Declared] = {}
_remembering = threading.Lock()


class RepositorySiblings:
    """The `Siblings` of one pass: the writing Syncs of the same namespace, repository and ref.

    It renders a sibling's folder at this pass's commit, with that sibling's rights, so the answer does not depend on
    which Sync runs first. It does nothing until an object is about to be deleted, or is found to be another's.
    """

    def __init__(
        self,
        access: Access,
        render: Callable[[Access, Revision], Desired],
        follow: Callable[[ObjectId], object],
        *,
        writes: bool,
    ) -> None:
        """`render` is for a folder that needs live values."""
        self._access, self._render, self._follow, self._writes = access, render, follow, writes
        self.revision: Revision | None = None  # of this pass; without one, the ref's
        self.targets = Targets({})  # of this pass, since it may be about to create a sibling
        self.is_untrusted = False  # the revision is a pull request's
        self.is_rollback = False
        self.is_dropped = is_leaving(access.sync.body)  # this Sync, by its parent
        self._is_out_of_reach = False  # the repository
        self.givers: Collection[SyncId] = ()
        self.waits_for_heirs = False
        self._found: dict[tuple[str, SyncId, bytes], _Declared | None] = {}
        self._going: dict[SyncId, bool] = {}
        self._lock = threading.RLock()

    @property
    def were_read(self) -> bool:
        return bool(self._found)

    def ids(self) -> Collection[SyncId]:
        with self._lock:
            return self._in_cluster.keys()

    def unsettled(self) -> Collection[SyncId]:
        with self._lock:
            revision = self.revision
            return [id for id, sync in self._in_cluster.items() if _may_give(sync, revision)] if revision else ()

    def may_succeed(self, other: SyncId) -> bool:
        is_near = other.namespace == self._access.sync.id.namespace
        return is_near and not (self._access.is_guest or self.is_untrusted)

    def revision_for(self, sync: SyncObject) -> Revision | None:
        """This pass's, if that Sync follows the same ref."""
        with self._lock:
            return self.revision if self._follows_same_ref(sync) else None

    def heir(self, id: ObjectId, record: Record) -> Heir | None:
        doubtful, is_values = None, record.origin == "values"
        with self._lock:
            pending = [*self._in_cluster.values(), *self._about_to_exist]
            # A child that declares itself does not take itself over from its parent.
            pending = [sync for sync in pending if not is_leaving(sync.body) and sync.object_id != id]
            if pending and self.is_dropped and not (self.revision or self._head) and self._is_out_of_reach:
                return Heir(pending[0].id, is_certain=False)
            seen: set[tuple[SyncId, bytes]] = set()
            while pending and (revision := self.revision or self._head):
                sync = pending.pop()
                is_done = not is_values and _has_finished_with(sync, revision) and not self._goes_back_to(revision)
                is_seen = _key(sync) in seen  # its parent's manifest of it comes later, and has no status
                seen.add(_key(sync))
                if is_done or is_seen:
                    continue
                declared = self._declared(sync, revision)
                theirs = namesake(id, self._access.sync.id, sync.id) if is_values else id
                if declared and declared.has(theirs, record):
                    self._note(sync)
                    return Heir(sync.id, is_certain=True)
                if declared:
                    pending[:0] = filter(self._is_sibling, declared.syncs)
                elif not (doubtful or self.is_untrusted) and _may_declare(sync, revision, id, record):
                    doubtful = sync
            if doubtful:
                self._note(doubtful)
        return Heir(doubtful.id, is_certain=False) if doubtful else None

    def has_given_up(self, other: SyncId, id: ObjectId, record: Record) -> bool:
        with self._lock:
            if record.dropped:
                return self._sibling(other) is not None
            return (self._lacks(other, id, record) or self._is_going(other)) and not self._is_behind()

    def has_gained_since(self, other: SyncId, id: ObjectId, record: Record) -> bool:
        with self._lock:
            return self._lacks(other, id, record) and self._is_behind()

    def _sibling(self, id: SyncId) -> SyncObject | None:
        is_near = self.revision is not None and id.namespace == self._access.sync.id.namespace
        sync, own = self._in_cluster.get(id) if is_near else None, self._access.sync
        # A hand-over brings passwords along, and a guest is no neighbour to those who run as someone else.
        is_stranger = sync and self._access.is_guest and sync.spec.service_account_name != own.spec.service_account_name
        return None if is_stranger else sync

    def _lacks(self, other: SyncId, id: ObjectId, record: Record) -> bool:
        sync = self._sibling(other)
        declared = self._declared(sync, self.revision) if sync and self.revision else None
        return declared is not None and not declared.has(id, record)

    def _is_going(self, other: SyncId) -> bool:
        """A child that git renames still has its folder, which its successor reads too."""
        if other not in self._going:
            own, sync = self._access, self._sibling(other)
            self._going[other] = bool(sync and is_on_its_way_out(Access(sync, own.own_client, own.trusted_namespace)))
        return self._going[other]

    def _is_behind(self) -> bool:
        """Going by an older commit, a Sync would take back what another has rightly taken at a newer one."""
        return self._writes and not (self._head and self.revision and self._head.commit == self.revision.commit)

    def _goes_back_to(self, revision: Revision) -> bool:
        """A sibling that is still at that commit may have lost objects to this Sync since it finished."""
        return self.is_rollback or any(each.commit == revision.commit for each in self._access.sync.status.history[1:])

    @cached_property
    def _in_cluster(self) -> dict[SyncId, SyncObject]:
        try:
            syncs = list_syncs(self._access.own_client, self._access.sync.id.namespace)
        except ApiError as error:
            if error.code != 403:
                raise
            return {}
        return {sync.id: sync for sync in syncs if self._is_sibling(sync)}

    @cached_property
    def _about_to_exist(self) -> list[SyncObject]:
        declared = (SyncObject(target.body()) for id, target in self.targets.by_id.items() if id.type == SYNC)
        return [sync for sync in declared if self._is_sibling(sync) and sync.id not in self._in_cluster]

    @cached_property
    def _head(self) -> Revision | None:
        try:
            remote = self._access.remote()
            remote.fetch()
            return remote.resolve(self._access.sync.spec.ref)
        except Unreachable:
            raise
        except GitsyncError as error:
            self._is_out_of_reach = error.reason != "RefNotFound"
            return None

    def _is_sibling(self, sync: SyncObject) -> bool:
        own = self._access.sync
        return sync.id != own.id and sync.id.namespace == own.id.namespace and self._follows_same_ref(sync)

    def _follows_same_ref(self, sync: SyncObject) -> bool:
        own = self._access.sync
        theirs, ours = sync.body.get("spec"), own.body.get("spec")
        with suppress(GitsyncError):
            if addresses(theirs) & addresses(ours) and sync.spec.mode == "apply":
                if ref_of(theirs) == ref_of(ours):
                    return True
                return self._branch(own) != "" and self._branch(sync) == self._branch(own)
        return False

    def _branch(self, sync: SyncObject) -> str:
        """No ref at all, `main` and `refs/heads/main` may be one ref."""
        return self._access.remote().resolve(sync.spec.ref).branch

    def _note(self, sync: SyncObject) -> None:
        """The object's fate changes if that Sync is deleted or repaired."""
        with suppress(ApiError):
            self._follow(sync.object_id)

    def _declared(self, sync: SyncObject, revision: Revision) -> _Declared | None:
        """None if its folder does not render."""
        key = (revision.commit, *_key(sync))
        if key not in self._found:
            found = self._found[key] = _remembered.get(key) or self._read(sync, revision)
            if (
                found
                and revision.commit
                and not (found.waiting or sync.spec.vars_from or self._is_sealed(sync, revision))
            ):
                with _remembering:
                    _remembered[key] = found
                    if len(_remembered) > _MOST_REMEMBERED:
                        del _remembered[next(iter(_remembered))]
        return self._found[key]

    def _is_sealed(self, sync: SyncObject, revision: Revision) -> bool:
        """Whether the sibling would not trust the revision with its keys, its logins and its rights."""
        is_verified = revision.verified and sync.spec.verify_secret == self._access.sync.spec.verify_secret
        return self.is_untrusted or (bool(sync.spec.verify_secret) and not is_verified)

    def _read(self, sync: SyncObject, revision: Revision) -> _Declared | None:
        own = self._access
        access = Access(sync, own.own_client, own.trusted_namespace)
        try:
            if is_sealed := self._is_sealed(sync, revision):
                # The revision may have named these Secrets itself, so they are not even read.
                keyless = sync.with_spec({"decryptionSecret": "", "chartSecret": ""})
                options = Access(keyless, own.own_client, own.trusted_namespace).render_options()
                options = replace(options, decrypt=False, hosts=frozenset(), own_logins=False)
            else:
                options = access.render_options()
            repository = Reader().read(revision.tree, options, may_be_empty=True, commit=revision.commit)
            needs_cluster = (repository.templates or repository.charts or options.has_dialect) and not is_sealed
            desired = self._render(access, revision) if needs_cluster else Expander().expand(repository, None)
        except Unreachable:
            raise
        except GitsyncError:
            return None if any(files_of(sync, revision)) else _Declared()
        namespace = options.target_namespace
        ids = (each.declared._replace(namespace=each.default_namespace(namespace)) for each in desired.manifests)
        withheld = (each.id for each in desired.withheld)
        every = frozenset((*ids, *withheld, *desired.left_alone))
        return _Declared(every, desired.waiting, _syncs_among(desired.manifests, namespace))


def _key(sync: SyncObject) -> tuple[SyncId, bytes]:
    return sync.id, dumps(sync.spec.to_json())


def _syncs_among(manifests: Iterable[Manifest], namespace: str) -> tuple[SyncObject, ...]:
    bodies = ((each.body, each.default_namespace(namespace)) for each in manifests if each.declared.type == SYNC)
    return tuple(SyncObject({**body, "metadata": {**body["metadata"], "namespace": at}}) for body, at in bodies)


def _has_finished_with(sync: SyncObject, revision: Revision) -> bool:
    """If it has written everything that it declares at this commit, it has taken what it wants."""
    with suppress(GitsyncError):
        status = sync.status
        is_current = status.observed_generation == sync.generation and not status.counts.get("skipped")
        return (
            is_current
            and status.phase == "Synced"
            and bool(status.applied and status.applied.commit == revision.commit)
        )
    return False


def _may_give(sync: SyncObject, revision: Revision) -> bool:
    """One that has run at this commit lists what it hands over as orphaned."""
    with suppress(GitsyncError):
        status = sync.status
        is_elsewhere = status.applied is not None and status.applied.commit != revision.commit
        return is_elsewhere or is_leaving(sync.body) or bool(status.counts.get("orphaned"))
    return False


def files_of(sync: SyncObject, revision: Revision) -> Iterator[str]:
    path = "/".join(part for part in sync.spec.path.split("/") if part not in ("", "."))
    return (file for file in revision.tree.files if not path or f"{file}/".startswith(f"{path}/"))


def _may_declare(sync: SyncObject, revision: Revision, id: ObjectId, record: Record) -> bool:
    """For a folder that does not render. Only a plain manifest that a plain folder never names is surely not its."""
    files = [file for file in files_of(sync, revision) if revision.tree.files[file].kind != "submodule"]
    reaches_out = any(
        file.rpartition("/")[2] in (CONFIG, *KUSTOMIZATIONS) or revision.tree.files[file].kind == "link"
        for file in files
    )
    if record.origin != "file" or reaches_out or sync.spec.substitute or sync.spec.dialect != "none":
        return True
    name = re.compile(rb"(?<![\w.-])" + re.escape(id.name.encode()) + rb"(?![\w.-])")
    return any(name.search(data) or b"ENC[" in data for data in revision.tree.read(files).values())
