"""What an action would do, with a fingerprint by which to tell later whether it still would."""

import hmac
import secrets
from collections.abc import Iterable
from typing import NamedTuple

from gitsync.model.editions import edition
from gitsync.model.errors import GitsyncError, UsageError
from gitsync.model.freeze import FREEZE
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import dig
from gitsync.model.marks import annotation
from gitsync.model.report import WRITES, Entry, Report
from gitsync.operations.actions.action import Action
from gitsync.operations.actions.planning import plan_of
from gitsync.operations.caller import Caller
from gitsync.operations.capture import capture
from gitsync.operations.capture.editor import Allowed
from gitsync.operations.capture.result import Captured
from gitsync.state.syncs import get_sync

_KEY = secrets.token_bytes(32)  # so that nobody can test a guess of a value against a fingerprint


class Fingerprint(NamedTuple):
    """It changes with whatever a preview rests on, and tells nothing of that."""

    grounds: str  # the Sync, the commit, the objects to write, and those that would lose someone's edit
    values: str = ""  # of the fields to write, but for objects with frozen fields


class Preview(NamedTuple):
    fingerprint: Fingerprint
    plan: Report | None = None  # None if the action applies no release, or if the plan has failed
    captured: Captured | None = None
    error: str = ""  # why there is no plan. The action may be tried all the same, since a controller may fare better.
    edition: str = ""  # of the action's object
    commit: str = ""  # that it would apply in place of the applied one


def preview(caller: Caller, id: SyncId, action: Action) -> Preview:
    """It writes nothing. It raises UsageError where the command would."""
    sync = get_sync(caller.client, id)
    seen = edition(caller.client.get(action.object)) if action.object else ""
    marks = (sync.body["metadata"]["uid"], sync.generation, annotation(sync.body, FREEZE), seen)
    if action.verb in ("freeze", "suspend"):  # they stop releases, and so must not wait for git
        return Preview(Fingerprint(_digest(marks)))
    if action.verb == "capture":
        captured = capture(caller, id, action.object, None, {}, Allowed(), is_preview=True)
        editions = _editions(caller, (each.id for each in captured.edits))
        return Preview(Fingerprint(_digest(marks, editions, captured.edits)), captured=captured)
    desired, applied = (dig(sync.body, "status", name, "commit") for name in ("desired", "applied"))
    try:
        plan = plan_of(caller, sync, action)
    except GitsyncError as error:
        if error.reason == UsageError.reason:
            raise
        return Preview(Fingerprint(_digest(marks, desired, applied)), error=str(error), edition=seen)
    writes = [each for each in plan.objects if each.action in WRITES]
    # A chart may name a new object at random.
    named = sorted((each.action, "" if each.action == "created" else str(each.id)) for each in writes)
    editions = _editions(caller, (each.id for each in writes if loses_an_edit(each)))
    grounds = _digest(marks, desired, applied, plan.commit, named, editions)
    values = _digest([(each.id, each.changes, each.reason) for each in writes if not each.frozen])
    return Preview(Fingerprint(grounds, values), plan, edition=seen, commit=plan.commit * (plan.commit != applied))


def loses_an_edit(write: Entry) -> bool:
    return any(change.by for change in write.changes) or (write.action == "deleted" and bool(write.edits))


def _editions(caller: Caller, ids: Iterable[ObjectId]) -> list[str]:
    return [edition(caller.client.get(id)) for id in sorted(set(ids))]


def _digest(*facts: object) -> str:
    return hmac.digest(_KEY, repr(facts).encode(), "sha256").hex()[:32]
