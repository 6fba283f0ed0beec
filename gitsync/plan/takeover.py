"""Objects that pass from one Sync to another."""

from dataclasses import replace

from gitsync.model import marks
from gitsync.model.errors import GitsyncError
from gitsync.model.hooks import hook_of
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json, loads
from gitsync.model.report import Action, Cause, Entry
from gitsync.model.sync_object import SYNC
from gitsync.plan.context import Context, Heir
from gitsync.plan.givers import record_of
from gitsync.plan.guards import Dropped
from gitsync.plan.moved_values import copied_edits
from gitsync.plan.steps import Step
from gitsync.state.records import Record

TAKE_FROM = "gitsync.dev/take-from"
_MOST_NAMED = 10


def is_itself(context: Context, id: ObjectId) -> bool:
    """Whether the object is the very Sync whose pass this is."""
    return id == ObjectId(*SYNC, *context.sync)


def handed_over(
    context: Context, id: ObjectId, other: SyncId, git: Json, live: Json | None, *, had_it: bool
) -> Record | None:
    """The other Sync's record, so that its edits carry over; None if the object was ours and is now theirs."""
    exists = context.cluster.other_sync(other).exists
    theirs = record_of(context, other, id, live)
    entry = theirs.entry if theirs.dropped else None
    if not exists or theirs.released or (entry and entry.action == "orphaned" and entry.cause is not Cause.HAND_OVER):
        return theirs
    if is_itself(context, id):  # it would shake off its parent, and the bounds that go with one
        return None
    if marks.annotation(git, TAKE_FROM) == str(other):
        if had_it and theirs.base and marks.annotation(loads(theirs.base), TAKE_FROM) == str(context.sync):
            raise GitsyncError(f"this Sync and {other} each take it from the other; drop one {TAKE_FROM} from git")
        return theirs
    if context.siblings.has_given_up(other, id, theirs):
        return theirs
    if had_it or context.siblings.has_gained_since(other, id, theirs):
        return None
    raise GitsyncError(
        f"the Sync {other} manages it; to take it over with its edits, annotate it in git with {TAKE_FROM}: {other}"
    )


def why_left_to(context: Context, id: ObjectId, other: SyncId, live: Json | None) -> str:
    """For an object that `handed_over` does not give to this Sync."""
    if is_itself(context, id):
        return f"this Sync is a child of {other}, whose declaration of it counts; drop this one"
    if context.siblings.has_gained_since(other, id, record_of(context, other, id, live)):
        return f"a later commit has moved it to the Sync {other}; to take it back, roll that Sync back too"
    return f"the Sync {other} has taken it over; drop it from this repository"


def left_for_sibling(context: Context, it: Dropped) -> Step | None:
    """It is not `held`, because the sibling may depend on this Sync, and the two would then wait for each other."""
    heir = _heir(context, it.id, it.record)
    if heir is None:
        return None
    if heir.is_certain:
        return replace(_moved(context, it.id, it.record, heir), live=it.live)
    reason = (
        f"git dropped it, but may have moved it to the Sync {heir.sync}, whose folder does not render or cannot "
        "be fetched; repair that, or delete it now by `resolve --take git`"
    )
    return it.step("held", reason, Cause.HAND_OVER)


def kept_for_sibling(context: Context, id: ObjectId, record: Record) -> Step | None:
    """Someone has deleted it, and the Sync that it moves to needs the record to give it the values that it had."""
    is_generated = record.origin in ("template", "chart") and bool(record.frozen or record.secret)
    heir = _heir(context, id, record) if is_generated and record.base and not record.released else None
    return _moved(context, id, record, heir) if heir and heir.is_certain else None


def _moved(context: Context, id: ObjectId, record: Record, heir: Heir) -> Step:
    reason = f"git has moved it to the Sync {heir.sync}, which takes it over in its next pass"
    # A hook passes over only at its next run, which may never come.
    waits = context.siblings.waits_for_heirs and not hook_of(loads(record.base), in_chart=record.origin == "chart")
    action: Action = "held" if waits else "orphaned"
    return Step(Entry(id, action, record.source, reason, cause=Cause.HAND_OVER), record, secret=record.secret_fields())


def with_copied_edits(context: Context, it: Dropped) -> Dropped:
    """The edits to a moved Chart's values do not hold the old Secret, once the new one has them."""
    heir = context.siblings.heir(it.id, it.record) if it.record.origin == "values" else None
    return replace(it, settled=copied_edits(context, it.id, heir.sync) or it.settled) if heir else it


def _heir(context: Context, dropped: ObjectId, its: Record) -> Heir | None:
    """All of a moved Chart waits until the heir has its values, since edits to those may decide what it renders."""
    if its.origin in ("chart", "values"):
        for id, record in context.records.items():
            if record.origin == "values" and record.source == its.source and id not in context.targets.by_id:
                heir = context.siblings.heir(id, record)
                if heir and copied_edits(context, id, heir.sync) is None:
                    return heir
    return None if its.origin == "values" else context.siblings.heir(dropped, its)


def left_behind(context: Context, id: ObjectId, what: str) -> str:
    """For a Sync that is about to be deleted: the objects that then have no Sync."""
    records = context.cluster.other_sync(SyncId(id.namespace, id.name)).records
    left = sorted(
        str(each)
        for each, record in records.items()
        if record.base and not record.released and not (record.entry and record.entry.cause is Cause.HAND_OVER)
    )
    more = f" and {len(left) - _MOST_NAMED:,} more" if len(left) > _MOST_NAMED else ""
    return f"{what} stay behind, orphaned: {', '.join(left[:_MOST_NAMED])}{more}" if left else ""
