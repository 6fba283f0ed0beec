"""From the Syncs in the cluster to the Editors that write for them: a Sync's own, and those of its ancestors."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from gitsync.engine.access import Access
from gitsync.engine.dry_run import DryRun
from gitsync.kube.errors import Unreachable
from gitsync.model import marks
from gitsync.model.caching import cached_property
from gitsync.model.desired import Desired
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json, dumps, loads
from gitsync.model.references import referred_to
from gitsync.model.revision import Revision, Tree
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.operations.caller import Caller
from gitsync.operations.capture.declared_syncs import DeclaredSync, DeclaredSyncs
from gitsync.operations.capture.draft import Draft
from gitsync.operations.capture.editor import Allowed, Editor
from gitsync.operations.capture.neighbours import Neighbours, without_own
from gitsync.operations.capture.proof import Render, are_alike
from gitsync.operations.capture.settings import Setting, Settings
from gitsync.operations.capture.sharing import Readers
from gitsync.render.files import Files
from gitsync.render.reader import Reader
from gitsync.sources.places import fetched_from, is_artifact
from gitsync.state.store import State
from gitsync.state.syncs import find_sync


def is_from_git(sync: SyncObject) -> bool:
    return bool(sync.spec.repo) and not is_artifact(fetched_from(sync.spec.to_json()))


def home_of(caller: Caller, sync: SyncObject) -> Access | None:
    """The Sync whose repository takes this one's edits: itself, or if that has no git, its nearest ancestor."""
    seen: set[SyncId] = set()
    while not is_from_git(sync):
        seen.add(sync.id)
        parent = sync.parent
        if parent is None or parent in seen or not (found := find_sync(caller.client, parent)):
            return None
        sync = found
    return Access(sync, caller.client, caller.trusted_namespace)


def own_revision(access: Access) -> Revision:
    (source := access.remote()).fetch(since=0)
    return source.resolve(access.sync.spec.ref)


def _folder(spec: Json) -> str:
    return posixpath.normpath(f"/{str(spec.get('path') or '').strip('/')}")


class Family:
    """The Syncs that one capture involves. Each renders with its own rights and keys, and all share one draft."""

    def __init__(
        self,
        caller: Caller,
        home: Access,
        revision: Revision,
        allowed: Allowed,
        flags: tuple[str, ...],
        first: tuple[SyncObject, DryRun],
        has_files: bool,
    ) -> None:
        """`revision` holds the files of the repository of `home`. `first` is the Sync whose edits have been found.

        `has_files` says that those files can be changed, even if `home` reads them from an artifact.
        """
        self._caller, self._home, self._revision, self._allowed, self._flags = caller, home, revision, allowed, flags
        self._neighbours, self._start = Neighbours(home), Draft(revision.tree, {})
        self._managers: dict[tuple[SyncId, bool], Editor] = {}
        self._first, self._has_files = first, has_files
        self._dry_run = lru_cache(maxsize=16)(self._new_dry_run)

    def editor(self, sync: SyncObject, below: tuple[SyncId, ...] = ()) -> Editor:
        """`below` are the Syncs that have led here. One that is met again keeps its settings as they are live."""
        access, way = self._access(sync), (*below, sync.id)
        way = () if sync.id in below else way
        own = self._setting(sync.object_id, sync.body, way)
        ids = (
            referred_to("Secret" if each.secret else "ConfigMap", each.secret or each.config_map, sync.id.namespace)
            for each in sync.spec.vars_from
        )
        sources = [self._setting(id, body, way) for id in ids if (body := access.client.get(id))]
        is_at_hand = is_from_git(sync) or (self._has_files and sync.id == self._home.sync.id)
        fixed = None if is_at_hand else own_revision(access)
        render = partial(self._render, sync, fixed)
        settings = Settings(own, sources, render, partial(self._other_user, sync), self._flags)
        tree = (fixed or self._revision).tree
        files = Files(tree, Reader().with_named_keys(tree, access.render_options()))
        others, declared = ((), DeclaredSyncs(files)) if fixed else (list(self._others(sync, own)), self._declared)
        # What a manager is asked to write has been judged already, and may repeat much that its file holds.
        allowed = self._allowed._replace(credentials=True) if below else self._allowed
        return Editor(self._start, files, settings, Readers(files, others, declared), allowed, in_git=not fixed)

    def _setting(self, id: ObjectId, live: Json, way: tuple[SyncId, ...]) -> Setting:
        setting = Setting(id, live, marks.manager_of(live) or (SyncObject(live).parent if id.type == SYNC else None))
        if not (setting.manager and way):
            return setting
        declares = f"the Sync {setting.manager.name} declares it"
        try:
            manager = find_sync(self._caller.client, setting.manager)
            if manager is None:
                return Setting(id, live, why_not=f"the Sync {setting.manager.name} that declared it is gone")
            if elsewhere := self._elsewhere(manager):
                return replace(setting, why_not=f"{declares} {elsewhere}")
            if (key := (manager.id, manager.id in way)) not in self._managers:
                self._managers[key] = self.editor(manager, way)
            if not (manifest := self._managers[key].stage_of(self._start).render.find(id)):
                return replace(setting, why_not=f"{declares}, but not in these files")
            (state := State(self._caller.client, manager.id)).load()
            return replace(setting, applied=loads(state.get(id).base or manifest.raw), editor=self._managers[key])
        except Unreachable:
            raise
        except GitsyncError as error:
            return replace(setting, why_not=f"{declares}, and cannot be rendered here ({error})")

    def _elsewhere(self, manager: SyncObject) -> str:
        """Where its files are, if they are not those at hand."""
        if not (home := home_of(self._caller, manager)):
            return "in an artifact or a chart"
        if not self._neighbours.has_same_repository(spec := home.sync.spec.to_json()):
            return "in another repository"
        return "" if self._neighbours.has_same_ref(spec) else "at another ref"

    def _others(self, sync: SyncObject, own: Setting) -> Iterator[tuple[str, Json]]:
        """What the parent alone reads counts as the parent renders it. All other files count as they are written."""
        translated = self._declared.translated
        if not own.editor:
            alike = [each for each in translated if _folder(each.spec) == _folder(sync.body["spec"])]
            others = (each for each in translated if [each] != alike)
            yield from self._neighbours.of(sync, [*without_own(sync, list(self._declared)), *others])
            return
        readers, name = own.editor.readers, f"the Sync {sync.id}"
        declared = [
            each
            for each in self._declared
            if not readers.reads(each.source.file) or readers.other_reader(each.source.file, name)
        ]
        for id, manifest in own.editor.stage_of(self._start).render.manifests.items():
            if id.type == SYNC and id != sync.object_id:
                declared.append(DeclaredSync(id.name, manifest.body["spec"], manifest.source))
            elif id == sync.object_id and not readers.other_reader(manifest.source.file, name):
                translated = [each for each in translated if each.source != manifest.source]
        declared += translated  # as written, since the parent skips those that are for other clusters
        yield from self._neighbours.of(sync, declared)

    def _other_user(self, own: SyncObject, source: ObjectId, key: str, text: str) -> str:
        """A Sync whose objects change, or may, if that key of one of its `varsFrom` gets that text."""
        field = "secret" if source.kind == "Secret" else "configMap"
        for other in self._neighbours.in_cluster:
            spec = other.body.get("spec") or {}
            if other.id == own.id or key in (spec.get("vars") or {}):
                continue
            names = filter(None, (each.get(field) for each in spec.get("varsFrom") or ()))
            if any(referred_to(source.kind, name, other.id.namespace) == source for name in names):
                with suppress(GitsyncError):
                    revision, changed = own_revision(self._access(other)), {"vars": {**spec.get("vars", {}), key: text}}
                    renders = (self._render(other, revision, each, revision.tree) for each in (spec, spec | changed))
                    if are_alike(*(Render(each, other.spec.target_namespace) for each in renders)):
                        continue
                return f"the Sync {other.id}"
        return ""

    def _render(self, sync: SyncObject, fixed: Revision | None, spec: Json, tree: Tree) -> Desired:
        dry_run = self._dry_run(dumps(sync.body | {"spec": spec}))
        return dry_run.render(fixed or replace(self._revision, tree=tree))

    def _new_dry_run(self, sync: bytes) -> DryRun:
        if sync == dumps(self._first[0].body):
            return self._first[1]
        return DryRun(SyncObject(loads(sync)), self._caller.client, self._caller.trusted_namespace)

    def _access(self, sync: SyncObject) -> Access:
        return Access(sync, self._caller.client, self._caller.trusted_namespace)

    @cached_property
    def _declared(self) -> DeclaredSyncs:
        return DeclaredSyncs(Files(self._revision.tree, self._home.render_options()))
