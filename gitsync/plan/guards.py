"""The reasons not to delete an object that git has dropped. Each guard gives the Step to take instead, or None."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gitsync.merge.findings import Finding, Kind
from gitsync.model import marks
from gitsync.model.caching import cached_property
from gitsync.model.desired import Waiting
from gitsync.model.fields import ABSENT
from gitsync.model.hooks import hook_of
from gitsync.model.ids import CRD, NAMESPACE, ObjectId
from gitsync.model.jsondata import Json, loads
from gitsync.model.report import Action, Cause, Entry
from gitsync.model.secrecy import digest
from gitsync.plan.deletion_order import why_not_gone
from gitsync.plan.merger import Merger
from gitsync.plan.skips import skip_marks_on
from gitsync.plan.steps import Step
from gitsync.plan.targets import Target
from gitsync.plan.usage import controller_of
from gitsync.state.records import Record

_HOLD_DATA = (NAMESPACE, CRD, ("", "PersistentVolume"), ("", "PersistentVolumeClaim"))


@dataclass
class Dropped:
    """An object that is in the inventory and in the cluster, and no longer in git."""

    id: ObjectId
    record: Record
    live: Json
    merger: Merger
    sync_prunes: bool
    with_sync: bool = False  # the Sync itself is being deleted
    settled: Mapping[str, str] = field(default_factory=dict)  # digests of the edits that a successor has taken over

    @cached_property
    def base(self) -> Json:
        base: Json = loads(self.record.base)
        return base

    def mark(self, among: marks.Marks) -> str:
        """In git or on the live object."""
        return marks.find_mark(self.base, among) or marks.find_mark(self.live, among)

    def step(self, action: Action, reason: str, cause: Cause | None = None, *, decision: bool = False) -> Step:
        entry = Entry(self.id, action, self.record.source, reason, decision=decision, cause=cause)
        return Step(entry, self.record, live=self.live, secret=self.record.secret_fields())


def waiting_source(id: ObjectId, record: Record, waiting: Sequence[Waiting]) -> Waiting | None:
    """The template or Chart that may still make this object, once it has the input that it lacks."""
    for each in sorted(waiting, key=lambda each: each.stands_for != id):
        same_file = each.source.file == record.source.file
        # Its file may have been renamed in the same commit.
        made = each.stands_for or each.id
        if not made.name and each.stands_for:  # a set, whose children say that a set has made them
            if id.type == made.type and (same_file or marks.SYNC_SET.encode() in record.base):
                return each
            continue
        may_be_its = record.origin in ("chart", "values") if made.kind == "Chart" else id.type == made.type
        is_computed = record.origin not in ("file", "kustomize") or not made.name  # a generator's names are unknown
        if same_file or id == made or (may_be_its and is_computed):
            return each
    return None


def _skipped(it: Dropped) -> Step | None:
    rules = it.merger.rules(it.id, it.base)
    if not (mark := rules.live_skip(it.live)):
        return None
    step = it.step("skipped", f"git dropped it, but the live object says {mark}")
    return replace(step, entry=replace(step.entry, skipped_by=skip_marks_on(it.live, rules.skip_marks), outstays=True))


def _marked_to_keep(it: Dropped) -> Step | None:
    mark = it.mark(marks.NEVER_PRUNE + (marks.OUTLIVE_SYNC if it.with_sync else ()))
    why = it.record.keep or (mark and f"it says {mark}") or ("" if it.sync_prunes else "this Sync does not prune")
    return it.step("orphaned", f"git dropped it, but {why}") if why else None


def _holds_data(it: Dropped) -> Step | None:
    if it.id.type not in _HOLD_DATA or it.mark(marks.PRUNE):
        return None
    return it.step(
        "orphaned", f'git dropped it, but a {it.id.kind} is deleted only if marked gitsync.dev/prune: "true"'
    )


def _owned_by_a_controller(it: Dropped) -> Step | None:
    owner, declared = controller_of(it.live), controller_of(it.base)
    if owner is None or (declared and declared.get("uid") == owner["uid"]):
        return None
    return it.step("orphaned", f"git dropped it, but the {owner['kind']} {owner['name']} controls it now")


def being_deleted(it: Dropped) -> Step | None:
    if not it.live["metadata"].get("deletionTimestamp"):
        return None
    why = why_not_gone(it.id, it.live)
    step = it.step("held", f"{why}; `resolve --take live` stops waiting for it", Cause.FINALIZER)
    return replace(step, entry=replace(step.entry, health="progressing", health_reason=why))


def _is_hook(it: Dropped) -> Step | None:
    """Argo CD deletes its hooks together with their Application, and Helm never deletes its own."""
    hook = hook_of(it.base, in_chart=it.record.origin == "chart")
    if hook is None or it.mark(marks.PRUNE) or (it.with_sync and not hook.by_helm):
        return None
    return it.step("orphaned", "git dropped it, but a hook is not pruned; `resolve --take git` deletes it")


def objects_to_hook_deletion(it: Dropped, *, has_run: bool) -> bool:
    """A hook's delete policy gives way to data and to edits. What `has_run` to an end holds neither."""
    return bool(_skipped(it) or _holds_data(it) or (not has_run and _edited(it)))


def _needs_confirming(it: Dropped) -> Step | None:
    mark = it.mark(marks.CONFIRM_PRUNE + (marks.CONFIRM_WITH_SYNC if it.with_sync else ()))
    return it.step("held", f"git dropped it, but it says {mark}", decision=True) if mark else None


def _unmarked(it: Dropped) -> Step | None:
    if marks.manager_of(it.live):
        return None
    return it.step("held", "git dropped it, but someone has replaced it or removed its gitsync labels", decision=True)


def _edited(it: Dropped) -> Step | None:
    merged = it.merger.merge_unchanged(it.id, it.record, it.live)
    theirs = [found for found in merged.findings if found.kind in (Kind.KEPT, Kind.CONFLICT) or _is_key(it, found)]
    theirs = [found for found in theirs if it.settled.get(found.field) != digest(found.live)]
    if it.base["apiVersion"] != it.live["apiVersion"]:
        # The base's version is retired, so a difference where nobody else has written comes from the conversion.
        theirs = [found for found in theirs if merged.owners.others(found.path[:1])]
    if not theirs:
        return None
    step = it.step("held", "git dropped it, but it holds what someone else has set", decision=True)
    return replace(step, edits=tuple(theirs))


def _is_key(it: Dropped, found: Finding) -> bool:
    """Someone's key in a Secret or ConfigMap counts even where it is no edit, unless the cluster issued it."""
    is_data = it.id.is_config and found.path[0] in ("data", "binaryData")
    is_token = it.live.get("type") == "kubernetes.io/service-account-token"
    return is_data and found.kind in (Kind.IGNORED, Kind.FOREIGN) and found.base is ABSENT and not is_token


Guard = Callable[[Dropped], Step | None]

GUARDS: tuple[Guard, ...] = (_skipped, _marked_to_keep, _holds_data, _owned_by_a_controller, being_deleted)
# `resolve --take git` overrules these.
GUARDS_THAT_ASK: tuple[Guard, ...] = (_is_hook, _unmarked, _edited, _needs_confirming)


def first_objection(it: Dropped, guards: Sequence[Guard]) -> Step | None:
    return next(filter(None, (guard(it) for guard in guards)), None)


def with_unwritten_keep_mark(record: Record, target: Target) -> Record:
    """What git last said about pruning counts even if it never reached the object, which was skipped or held."""
    if record.keep or record.base in (b"", target.manifest.raw):
        return record
    git, base = target.manifest.body, loads(record.base)
    for among in (marks.NEVER_PRUNE, marks.CONFIRM_PRUNE, marks.OUTLIVE_SYNC, marks.CONFIRM_WITH_SYNC):
        if (mark := marks.find_mark(git, among)) and not marks.find_mark(base, among):
            return replace(record, keep=f"git says {mark}")
    if target.id.type in _HOLD_DATA and marks.find_mark(base, marks.PRUNE) and not marks.find_mark(git, marks.PRUNE):
        return replace(record, keep='git has withdrawn its gitsync.dev/prune: "true"')
    return record
