"""A Chart's values Secret is named after its Sync, so it cannot move with the Chart. Its edits are copied instead."""

from collections.abc import Mapping
from dataclasses import replace

from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json, dumps, loads
from gitsync.plan.context import Context
from gitsync.plan.givers import lets_go
from gitsync.plan.intents import labelled, new_write_id
from gitsync.plan.merger import Merger
from gitsync.state.records import NO_RECORD, Record


def namesake(id: ObjectId, own: SyncId, other: SyncId) -> ObjectId:
    """The values Secret that the other Sync has for the same Chart."""
    return id._replace(name=other.name + id.name.removeprefix(own.name))


def comes_from(context: Context, other: SyncId, id: ObjectId) -> bool:
    """Whether a values Secret that this Sync has yet to make takes the place of the other Sync's."""
    former = namesake(id, context.sync, other)
    record = context.cluster.other_sync(other).records.get(former, NO_RECORD)
    return bool(record.base) and not context.record(id).base and lets_go(context, other, former, record)


def with_siblings_edits(context: Context, merger: Merger, id: ObjectId, git: Json) -> Record | None:
    """The intent to create a values Secret as an edited copy, if its Chart arrives from a sibling that has edits."""
    for other in context.siblings.givers:
        former = namesake(id, context.sync, other)
        record = context.cluster.other_sync(other).records.get(former, NO_RECORD)
        live = context.cluster.get(former) if record.base else None
        if live and lets_go(context, other, former, record):
            record = record.recovered(live)
            if known := merger.merge_unchanged(former, record, live).known():
                base = dumps({**git, "data": loads(record.base).get("data")})
                write_id = new_write_id(with_edits=True)
                intent = Record(base, write_id, record.source, record.origin, known, secret=record.secret)
                body = {**loads(base), "data": live.get("data") or {}}
                return replace(intent, replacement=dumps(labelled(body, context.sync, intent)))
    return None


def copied_edits(context: Context, id: ObjectId, heir: SyncId) -> Mapping[str, str] | None:
    """The digests of the edits that the heir's values Secret has; None if the heir has yet to make it."""
    record = context.cluster.other_sync(heir).records.get(namesake(id, context.sync, heir), NO_RECORD)
    return (
        {field: known.digest for field, known in record.known.items()} if record.base and not record.dropped else None
    )
