"""Reading a Sync's journal, and adding to it."""

import time

from gitsync.engine.journal import open_journal
from gitsync.kube.lease import Lease
from gitsync.model.errors import UsageError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.journal import LONGEST_NOTE, Deed, Event
from gitsync.model.report import Report
from gitsync.model.requests import NoteRequest, SyncRequest
from gitsync.operations.caller import Caller
from gitsync.operations.handoff.perform import lease_or_answer
from gitsync.operations.remarks import without_secrets
from gitsync.operations.writing import carry_out
from gitsync.state.store import State
from gitsync.state.syncs import get_sync

_LEASE_SECONDS = 30.0


def log(caller: Caller, id: SyncId, only: ObjectId | None = None) -> list[Event]:
    """Oldest first. It runs no pass and takes no Lease."""
    sync, state = get_sync(caller.client, id), State(caller.client, id)
    state.load()
    state.journal.belong_to(sync.body["metadata"]["uid"])
    events = state.journal.everything()
    if only is None:
        return events
    if not any(event.about(only) for event in events):  # else it is spelt right, though its kind may be gone
        only = caller.find_object(only)
    found = [narrowed for event in events if (narrowed := event.about(only))]
    if not found and only not in state.records:
        raise UsageError(f"the Sync {id.name} does not manage {only}, and its journal does not name it")
    return found


def note(caller: Caller, id: SyncId, object: ObjectId, text: str) -> Report:
    """It takes a pass, which finds the edit if it is new."""
    text = text.strip()
    if not text:
        raise UsageError("the note is empty; say why the edit was made")
    if len(text) > LONGEST_NOTE:
        raise UsageError(f"the note has {len(text):,} characters, and may have {LONGEST_NOTE}")
    sync = get_sync(caller.client, id)
    return carry_out(caller, sync, NoteRequest(caller.find_object(object), without_secrets(caller, sync, text)))


def record(caller: Caller, id: SyncId, deed: Deed) -> None:
    """For a deed that is no reason to apply anything. It runs no pass, unless a controller holds the Sync."""
    sync, lease = get_sync(caller.client, id), Lease(caller.client, id)
    request = caller.signed(SyncRequest(deeds=(deed,)), sync, lease.identity)
    try:
        if not lease_or_answer(caller, lease, sync, request, time.monotonic() + _LEASE_SECONDS):
            state = State(caller.client, id)
            state.load()
            open_journal(state, sync, request)
            state.save_journal()
    finally:
        lease.release()
