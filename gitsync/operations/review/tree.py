"""`review --recursive`: one comment for every Sync of a tree that a pull request touches, and a status for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from gitsync.engine.access import Access
from gitsync.engine.definitions import ForeseenDefinitions
from gitsync.engine.dry_run import DryRun
from gitsync.engine.foresight import Foresight
from gitsync.engine.observers import is_observer_for
from gitsync.forges import Forge
from gitsync.kube.errors import Unreachable
from gitsync.masking.mask import Mask
from gitsync.masking.stated import Stated
from gitsync.model import limits, marks
from gitsync.model.caching import cached_property
from gitsync.model.desired import Desired
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.ids import CRD, ObjectId, SyncId
from gitsync.model.jsondata import Json
from gitsync.model.repo_urls import same_repository
from gitsync.model.report import Report
from gitsync.model.revision import Revision
from gitsync.model.sync_object import SyncObject
from gitsync.model.translation import ROOT, Definitions, changed_definitions
from gitsync.model.tree import Agenda, Visit
from gitsync.operations.caller import Caller
from gitsync.operations.offline.differences import compare
from gitsync.operations.offline.problems import find_problems
from gitsync.operations.review.declarations import reshaped, spec_of, stand_in
from gitsync.operations.review.reviewer import Review, Reviewer, failed
from gitsync.operations.review.sealed import Base, no_base, render_base, render_head, syncs_in
from gitsync.operations.tree.children import in_waves, left_behind
from gitsync.render.identities import identity
from gitsync.render.repository import RenderOptions
from gitsync.sources.git.changes import merged
from gitsync.sources.own_spec import OwnSpec
from gitsync.state.store import State
from gitsync.state.syncs import every_sync

_ELSEWHERE = "its declaration changes, but its objects come from another repository, so they are not planned"
_STRANGER = "a Sync of this name exists outside the tree, so this one is only rendered, and gets no commit status"


@dataclass(eq=False)
class _Member:
    """One Sync of the tree. `sync` is trusted, and so is `before`; `after` comes from the pull request."""

    sync: SyncObject  # as the cluster has it, or else a stand-in
    report: Report
    parent: "_Member | None" = None
    before: SyncObject | None = None
    after: SyncObject | None = None
    exists: bool = True
    is_stranger: bool = False  # its name is taken by a Sync that is none of the tree's
    is_fed: bool = False  # by the pull request's base branch
    is_touched: bool = False
    base: Base = field(default_factory=no_base)
    declared_before: dict[SyncId, SyncObject] = field(default_factory=dict)
    declared_after: dict[SyncId, SyncObject] = field(default_factory=dict)

    @property
    def is_dropped(self) -> bool:
        return self.before is not None and self.after is None

    @property
    def is_redeclared(self) -> bool:
        return spec_of(self.before) != spec_of(self.after)


class TreeReviewer(Reviewer):
    """Reviews each Sync as `Reviewer` would, with the change that the pull request makes to its declaration.

    A Sync that the cluster has keeps the rights, Secrets and repository that it has there. Any other borrows its
    parent's account and hosts, and gets no Secret.
    """

    def __init__(self, caller: Caller, sync: SyncObject, access: Access, forge: Forge) -> None:
        super().__init__(sync, access, DryRun(sync, caller.client, caller.trusted_namespace), forge)
        self._caller = caller
        self._stored = {each.id: each for each in every_sync(caller.client, sync.id.namespace)}
        self._members: dict[tuple[SyncId, ...], _Member] = {}  # by lineage
        self._masks: list[Mask] = []
        self._foreseen = Foresight()
        # Where the two sides differ, or the cluster has none. For the rest, each Sync's status serves both.
        self._old_definitions, self._new_definitions = ForeseenDefinitions(), ForeseenDefinitions()

    @property
    def _marker(self) -> str:
        return f"<!-- gitsync review {self._forge.label(self._sync.id)} and its children -->"

    def review(self, number: int, base_branch: str = "") -> Review:
        pull = self._pull = self._forge.pull_request(number)
        self._feeds_tags = f"refs/heads/{base_branch}" if base_branch else ""
        empty = Report(self._sync.id, pull.head_commit, "Synced", children=())
        if not pull.open:
            return Review(pull, empty, "it is not open")
        self._remote.fetch()
        if pull.from_fork:
            self._remote.fetch_ref(pull.head_ref)
        for _ in self._new_definitions.walks():
            self._walk()
        members = self._members
        if not any(member.is_fed for member in members.values()):
            return Review(pull, empty, f"it goes into {pull.base_branch}, which feeds no Sync of this tree")
        mask = Mask.joined(self._masks)
        mask.leaves_cluster = True
        touched = [lineage for lineage, member in members.items() if member.is_touched]
        shown = {lineage[:depth] for lineage in touched for depth in range(1, len(lineage) + 1)} | {(self._sync.id,)}
        tree = Report.nested([(lineage[:-1], each.report) for lineage, each in members.items() if lineage in shown])
        concerned = (each for each in members.values() if (each.is_fed or each.is_touched) and not each.is_stranger)
        return Review(
            pull, mask.shown(tree), statuses=tuple(member.report for member in concerned), touches=bool(touched)
        )

    def _walk(self) -> None:
        self._members, self._foreseen, agenda = {}, Foresight(), Agenda(self._sync)
        for visit in agenda:
            if member := self._member(visit):
                self._members[visit.lineage] = member
                self._visit(member, visit)
                agenda.add(visit, self._children_of(member))

    def _member(self, visit: Visit) -> _Member | None:
        """None if it is not to be followed. Its parent then fails."""
        id = visit.sync.id
        report = Report(id, self._pull.head_commit, "Synced")
        if not visit.ancestors:
            return _Member(self._sync, report)
        parent, stored = self._members[visit.ancestors], self._stored.get(id)
        exists = parent.exists and stored is not None and _is_child(stored, parent.sync.id)
        error = visit.error if visit.error and visit.error.reason != "DependencyCycle" else None
        if not exists and sum(not each.exists for each in self._members.values()) >= limits.SYNCS_ADDED_IN_REVIEW:
            error = GitsyncError(
                f"a review follows at most {limits.SYNCS_ADDED_IN_REVIEW} new Syncs; add fewer at once"
            )
        if error:
            _add_error(parent, error)
            return None
        sync = stored if stored and exists else stand_in(id, parent.sync)
        before, after = parent.declared_before.get(id), parent.declared_after.get(id)
        return _Member(sync, report, parent, before, after, exists, is_stranger=stored is not None and not exists)

    def _children_of(self, member: _Member) -> list[SyncObject]:
        stored = {id: each for id, each in self._stored.items() if member.exists and _is_child(each, member.sync.id)}
        return in_waves((stored | member.declared_before | member.declared_after).values())

    def _visit(self, member: _Member, visit: Visit) -> None:
        member.is_touched = member.is_redeclared
        try:
            self._review(member)
        except Refused as refusal:
            member.report, member.is_touched = failed(member.report, refusal), True
        except GitsyncError as error:
            if isinstance(error, Unreachable) or not member.parent:
                raise
            # It is no fault of the pull request, and may tell of the cluster, so it is not posted.
            self._caller.say(f"The Sync {member.sync.id} cannot be reviewed: {error}")
            if member.is_fed or member.is_touched:
                _add_error(
                    member, GitsyncError("it cannot be reviewed; the command's log says why", reason=error.reason)
                )
        if visit.error and member.is_touched:
            _add_error(member, visit.error)

    def _review(self, member: _Member) -> None:
        if member.exists and not self._pull.from_fork:
            self._masks.append(
                DryRun(member.sync, self._caller.client, self._caller.trusted_namespace).inventory_mask()
            )
        old = member.sync if member.exists else reshaped(member.sync, None, member.before)
        new = reshaped(old, member.before, member.after) if member.after else old
        known = (member.sync if member.exists else member.before, member.after if member.is_redeclared else None)
        repos = [str(spec_of(each).get("repo") or "") for each in known if each]
        if any(repos) and not all(same_repository(repo, self._sync.spec.repo) for repo in repos):
            member.report = replace(member.report, warnings=(Problem(_ELSEWHERE),) * member.is_touched)
            if member.is_dropped:
                self._drop(member, old)
            return
        is_added = not (member.exists or member.before)
        base = self._feeding(old) if any(repos) and not is_added else None
        member.is_fed = base is not None and base.branch == self._pull.base_branch
        has_dialect = spec_of(new).get("dialect", "none") != "none"
        if not (member.is_fed or member.is_touched or (has_dialect and self._new_definitions.by_sync)):
            self._new_definitions.may_have_asked |= has_dialect
            return
        is_unmoved = member.is_fed and spec_of(old).get("ref", "") == spec_of(new).get("ref", "")
        if is_added:
            assert member.parent
            member.base = member.base._replace(hosts=member.parent.base.hosts)
        else:
            base = base if base and is_unmoved else self._revision(old, has_repo=any(repos))
            member.base = render_base(self._bases(base, member.sync), self._options(member, old, self._old_definitions))
        before = member.base.desired
        member.declared_before = syncs_in(before, old.spec.target_namespace or "default")
        if member.is_dropped:
            self._drop(member, old)
            return
        member.declared_after = member.declared_before  # unless the pull request renders
        head = None if is_unmoved else self._revision(new, has_repo=any(repos))
        head = self._merged if head is None or head.branch == self._pull.base_branch else head
        try:
            after = render_head(member.base, head, self._options(member, new, self._new_definitions))
        except Refused as refusal:
            if refusal.problems == member.base.refusal and not member.is_touched:
                return  # it is as broken as it was
            raise
        # The Sync of a unit that is refused, or waits, stays as it is.
        stay = {each.stands_for for each in after.waiting}
        member.declared_after = {id: each for id, each in member.declared_before.items() if each.object_id in stay}
        member.declared_after |= syncs_in(after, new.spec.target_namespace or "default")
        self._note_definitions(member, after.definitions)
        before, after = _in_namespaces(before, old), _in_namespaces(after, new)
        own = Mask.of(before, after)
        own.renew(Stated.by(before), Stated.by(after))
        self._masks.append(own)
        member.is_touched |= _differ(before, after)
        if member.is_touched:
            member.report = self._judged(member, before, after, head, prune=new.spec.prune)

    def _note_definitions(self, member: _Member, after: Sequence[Json]) -> None:
        before = member.base.desired.definitions
        if (
            changed_definitions(before if member.exists else (), after)
            or member.sync.id in self._new_definitions.by_sync
        ):
            self._old_definitions.add(member.sync, before)
            self._new_definitions.add(member.sync, after)

    def _judged(self, member: _Member, before: Desired, after: Desired, head: Revision, *, prune: bool) -> Report:
        sync, caller = member.sync.with_spec({"prune": prune}), self._caller
        dry_run = DryRun(sync, caller.client, caller.trusted_namespace, foreseen=self._foreseen)
        report = self._compared(self._pull, sync, dry_run if self._may_ask(member) else None, before, after, head)
        created = {entry.id for entry in report.objects if entry.action == "created" and entry.id.type == CRD}
        for manifest in (each for each in after.manifests if each.declared in created):
            self._foreseen.add(manifest.body)
        return replace(report, warnings=(*report.warnings, *[Problem(_STRANGER)] * member.is_stranger))

    def _may_ask(self, member: _Member) -> bool:
        """Whether the cluster may be asked. A new Sync needs its parent's very rights, and nobody's stored state."""
        if member.exists or not member.parent:
            return True
        if member.is_stranger or member.sync.id.namespace != member.parent.sync.id.namespace:
            return False
        state = State(self._caller.client, member.sync.id)
        state.load()
        return not state.records and self._may_ask(member.parent)

    def _drop(self, member: _Member, old: SyncObject) -> None:
        """Its children go with it only if its objects do."""
        assert member.parent
        id, caller, report = member.sync.id, self._caller, member.report
        is_deleted = any(e.id == old.object_id and e.action == "deleted" for e in member.parent.report.objects)
        prunes = spec_of(member.sync if member.exists else member.before).get("onDelete") == "prune"
        member.declared_after = {} if is_deleted and prunes else member.declared_before
        if is_deleted:
            self._note_definitions(member, ())
        if not is_deleted:
            report = replace(
                report, warnings=(Problem(f"{member.parent.sync.id.name} drops it, but does not delete it"),)
            )
        elif prunes and member.exists and not self._pull.from_fork:
            dry_run = DryRun(member.sync, caller.client, caller.trusted_namespace)
            report = dry_run.deletion(self._merged if member.is_fed else None, for_comment=True, is_untrusted=True)
        else:
            report = compare(_in_namespaces(member.base.desired, old), no_base().desired, id, "")
            objects = (entry if prunes else left_behind(entry) for entry in report.objects)
            report = replace(report, objects=tuple(objects), warnings=())
        member.report = replace(report, commit=self._pull.head_commit)

    def _options(self, member: _Member, shaped: SyncObject, foreseen: ForeseenDefinitions) -> RenderOptions:
        """The spec that shapes the render goes in only as data. Secrets are read by the trusted one."""
        caller, spec = self._caller, shaped.spec
        sync = member.sync.with_spec({"decryptionSecret": "", **({"chartSecret": ""} if self._pull.from_fork else {})})
        access = Access(sync, caller.client, caller.trusted_namespace)
        definitions = partial(_definitions_for, member, access.definitions(foreseen))
        options = replace(access.render_options(), definitions=definitions)
        is_trusted = all(
            Access(each.sync, caller.client, caller.trusted_namespace).trusted for each in _up_to_stored(member)
        )
        namespace = spec.target_namespace or "default"
        options = replace(options, read_login=None) if self._pull.from_fork else options
        return replace(options, path=spec.path, target_namespace=namespace, spec=spec, trusted=is_trusted)

    def _feeding(self, sync: SyncObject) -> Revision:
        """The head of the branch that feeds the Sync, as for a review of it alone."""
        if not (self._feeds_tags and sync.id == self._sync.id) and (own := self._remote.resolve(sync.spec.ref)).branch:
            return own
        return self._remote.resolve(self._feeds_tags)

    def _revision(self, sync: SyncObject, *, has_repo: bool) -> Revision:
        """What its ref names. The pull request may have given it that ref, so a wrong one is posted."""
        try:
            return (self._remote if has_repo else OwnSpec.of(sync.spec)).resolve(sync.spec.ref)
        except GitsyncError as error:
            raise Refused(error.problems, reason=error.reason) from None

    @cached_property
    def _merged(self) -> Revision:
        base = self._remote.resolve(f"refs/heads/{self._pull.base_branch}")
        return merged(self._remote, base.commit, self._pull.head_commit)


def _definitions_for(member: _Member, shared: Definitions, id: ObjectId) -> Sequence[Json]:
    """Only the review knows what lies above a Sync that the cluster does not have."""
    if id != ROOT or member.exists:
        return shared(id)
    top, dialect = member, spec_of(member.after or member.before).get("dialect")
    while top.parent and spec_of(top.parent.after or top.parent.sync).get("dialect") == dialect:
        top = top.parent
    return [] if top is member else [(top.sync if top.exists else top.after or top.sync).body]


def _is_child(sync: SyncObject, parent: SyncId) -> bool:
    return marks.manager_of(sync.body) == parent or is_observer_for(sync, parent)


def _up_to_stored(member: _Member) -> Iterator[_Member]:
    yield member
    if member.parent and not member.exists:
        yield from _up_to_stored(member.parent)


def _add_error(member: _Member, error: GitsyncError) -> None:
    errors = tuple(dict.fromkeys((*member.report.errors, *error.problems)))
    member.report, member.is_touched = replace(member.report, phase="Failed", errors=errors, reason=error.reason), True


def _in_namespaces(desired: Desired, sync: SyncObject) -> Desired:
    """The two sides may have different target namespaces."""
    namespace = sync.spec.target_namespace or "default"
    manifests = (
        each if each.declared.namespace else replace(each, declared=identity(each, namespace))
        for each in desired.manifests
    )
    return replace(desired, manifests=tuple(manifests))


def _differ(before: Desired, after: Desired) -> bool:
    changes = compare(before, after, SyncId("", ""), "")
    refusals = [[(each.id, each.reason) for each in side.waiting if each.failed_at] for side in (before, after)]
    if refusals[0] != refusals[1] or changed_definitions(before.definitions, after.definitions):
        return True
    return bool(changes.objects) or before.config != after.config or find_problems(before) != find_problems(after)
