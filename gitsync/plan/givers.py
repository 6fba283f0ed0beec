"""Finding the Sync that an object comes from, and what that Sync has stored of it."""

from dataclasses import replace

from gitsync.model import marks
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json, loads
from gitsync.plan.context import Context
from gitsync.plan.targets import Target
from gitsync.state.records import NO_RECORD, Record


def lets_go(context: Context, other: SyncId, id: ObjectId, record: Record) -> bool:
    """Whether the other Sync, whose record this is, no longer declares the object at this pass's commit.

    A child that git has renamed may be deleted before the new one runs, and its state outlives it.
    """
    siblings = context.siblings
    if siblings.has_given_up(other, id, record) or siblings.has_gained_since(other, id, record):
        return True
    return siblings.may_succeed(other) and not context.cluster.other_sync(other).exists


def holder_of(context: Context, target: Target, live: Json | None) -> SyncId | None:
    """The Sync that manages an object. If someone has replaced or deleted it during a move, only the state tells."""
    if (manager := marks.manager_of(live)) or context.record(target.id).base:
        return manager
    if live is None and not _has_more_than_git_says(target):
        return None
    for other in dict.fromkeys((*context.siblings.givers, *context.siblings.unsettled())):
        record = record_of(context, other, target.id, live)
        if (record.base or record.intent) and not record.released and lets_go(context, other, target.id, record):
            return other
    return None


def _has_more_than_git_says(target: Target) -> bool:
    """Random values, passwords, or the edits that were saved for its recreation."""
    manifest = target.manifest
    is_generated = bool(manifest.volatile or (manifest.secret and manifest.origin in ("template", "chart")))
    return not target.hook and (is_generated or marks.may_recreate(manifest.body))


def record_of(context: Context, other: SyncId, id: ObjectId, live: Json | None) -> Record:
    """A tenant can edit its own state, so nothing in it may lead to a write to another object."""
    record = context.cluster.other_sync(other).records.get(id, NO_RECORD).recovered(live)
    named = ObjectId.of(loads(record.base)) if record.base else id
    in_place = not id.namespace or named.namespace in ("", id.namespace)
    return (
        replace(record, replacement=b"") if (named.type, named.name) == (id.type, id.name) and in_place else NO_RECORD
    )
