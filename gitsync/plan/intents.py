"""Write ids. An intent is saved with one, and the write carries it as a label, which later shows that it landed."""

import secrets
from dataclasses import replace

from gitsync.model import marks
from gitsync.model.ids import SyncId
from gitsync.model.jsondata import Json
from gitsync.state.records import Record

_CARRIES_EDITS = "-b"  # ends the id of a write that sent someone's edit back, in case the record of it is lost


def new_write_id(*, with_edits: bool) -> str:
    return secrets.token_hex(5) + _CARRIES_EDITS * with_edits


def carries_edits(write_id: str) -> bool:
    return write_id.endswith(_CARRIES_EDITS)


def with_write_id(after: Record, before: Record, *, with_edits: bool) -> Record:
    """A write that leaves the record as it is needs no intent, and one that is tried again reuses its intent."""
    for earlier in (before, before.intent):
        if earlier and earlier.base == after.base and carries_edits(earlier.write_id) == with_edits:
            same_id = replace(after, write_id=earlier.write_id)
            bare = replace(earlier, entry=None, intent=None, aimed_at="", notes=after.notes)
            if earlier.write_id and same_id == bare:
                return same_id
    return replace(after, write_id=new_write_id(with_edits=with_edits))


def labelled(body: Json, sync: SyncId, record: Record) -> Json:
    """Puts gitsync's three labels into `body`, and returns it."""
    metadata = body.setdefault("metadata", {})
    ours = {marks.SYNC_NAMESPACE: sync.namespace, marks.SYNC_NAME: sync.name, marks.WRITE_ID: record.write_id}
    metadata["labels"] = {**(metadata.get("labels") or {}), **ours}
    return body
