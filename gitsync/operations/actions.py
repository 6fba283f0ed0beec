"""A command in two steps, for the dashboard: first show what it would do, then do just that or nothing."""

import hashlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gitsync.engine.dry_run import DryRun
from gitsync.model import requests
from gitsync.model.editions import edition
from gitsync.model.errors import GitsyncError, UsageError
from gitsync.model.fields import FieldPath
from gitsync.model.freeze import FREEZE
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.journal import Deed
from gitsync.model.jsondata import dig
from gitsync.model.marks import annotation
from gitsync.model.report import WRITES, Report
from gitsync.model.sync_object import SyncObject
from gitsync.operations import freezing, journal, writing
from gitsync.operations.caller import Caller
from gitsync.operations.capture import capture
from gitsync.operations.capture.editor import Allowed
from gitsync.operations.capture.result import Captured
from gitsync.state.syncs import get_sync

Verb = Literal["sync", "resolve", "capture", "rollback", "freeze", "thaw", "suspend", "resume", "note"]


class Changed(GitsyncError):
    reason = "ChangedSinceShown"


@dataclass(frozen=True)
class Action:
    verb: Verb
    object: ObjectId | None = None  # `resolve` and `note` need one, and `capture` may have one
    take: Literal["git", "live"] = "git"
    field: FieldPath = ()
    commit: str = ""  # to roll back to
    text: str = ""  # a note, or the reason for a freeze
    seconds: float | None = None  # of a freeze


class Preview(NamedTuple):
    fingerprint: str  # it changes with whatever the preview rests on, and no secret value goes into it
    plan: Report | None = None  # None if the action applies no release, or if the plan has failed
    captured: Captured | None = None
    error: str = ""  # why there is no plan. The action may be tried all the same, since a controller may fare better.
    edition: str = ""  # of the action's object


def preview(caller: Caller, id: SyncId, action: Action) -> Preview:
    """It writes nothing. It raises UsageError where the command would."""
    sync = get_sync(caller.client, id)
    seen = edition(caller.client.get(action.object)) if action.object else ""
    marks = (sync.body["metadata"]["uid"], sync.generation, annotation(sync.body, FREEZE), seen)
    if action.verb in ("freeze", "suspend"):  # they stop releases, and so must not wait for git
        return Preview(_digest(marks))
    if action.verb == "capture":
        captured = capture(caller, id, action.object, None, {}, Allowed(), is_preview=True)
        edited = sorted({each.id for each in captured.edits})
        editions = [edition(caller.client.get(each)) for each in edited]
        return Preview(_digest(marks, editions, captured.edits), captured=captured)
    releases = [dig(sync.body, "status", name, "commit") for name in ("desired", "applied")]
    try:
        dry_run = DryRun(_as_it_would_be(sync, action), caller.client, caller.trusted_namespace)
        plan = dry_run.plan_request(_request(action))
    except GitsyncError as error:
        if error.reason == UsageError.reason:
            raise
        return Preview(_digest(marks, releases), error=str(error), edition=seen)
    # Not the values, nor the names of new objects: a chart may render them at random.
    writes = sorted(
        (each.action, "" if each.action == "created" else str(each.id))
        for each in plan.objects
        if each.action in WRITES
    )
    return Preview(_digest(marks, releases, plan.commit, writes), plan, edition=seen)


def carry_out(caller: Caller, id: SyncId, action: Action, fingerprint: str) -> Report | Captured:
    """Raises Changed, and does nothing, unless a preview made now has that fingerprint."""
    now = preview(caller, id, action)
    if now.fingerprint != fingerprint:
        subject = f"{action.object}, its Sync or git" if action.object else "The Sync, its objects or git"
        raise Changed(f"{subject} has changed since the page was drawn, so nothing was done.")
    match action.verb:
        case "sync":
            return writing.sync(caller, id, {}, deed=Deed("sync", "asked for a pass"))
        case "resolve":
            return writing.resolve(caller, id, _object_of(action), action.take, action.field, seen=now.edition)
        case "capture":
            return _capture(caller, id, action)
        case "rollback":
            return writing.rollback(caller, id, action.commit)
        case "freeze":
            return freezing.freeze(caller, id, action.seconds, action.text)
        case "thaw":
            return freezing.thaw(caller, id)
        case "suspend":
            return writing.suspend(caller, id)
        case "resume":
            return writing.resume(caller, id)
        case "note":
            return journal.note(caller, id, _object_of(action), action.text)


def _capture(caller: Caller, id: SyncId, action: Action) -> Captured:
    captured = capture(caller, id, action.object, None, {}, Allowed())
    if captured.proposal:
        try:
            journal.record(caller, id, Deed("capture", f"proposed {captured.proposal.url}"))
        except GitsyncError as error:
            captured.warnings.append(f"the pull request is open, but the journal could not be told: {error}")
    return captured


def _object_of(action: Action) -> ObjectId:
    if action.object is None:
        raise UsageError(f"{action.verb} needs an object")
    return action.object


def _request(action: Action) -> requests.Request:
    match action.verb:
        case "resolve":
            return requests.ResolveRequest(_object_of(action), action.take, action.field)
        case "note":
            return requests.NoteRequest(_object_of(action), "")
        case "rollback":
            return requests.RollbackRequest(action.commit)
        case "resume":
            return requests.ResumeRequest()
    return requests.SyncRequest()


def _as_it_would_be(sync: SyncObject, action: Action) -> SyncObject:
    """`thaw` and `resume` change the Sync before their pass."""
    if action.verb == "resume":
        return sync.with_spec({"suspend": False})
    if action.verb == "thaw":
        metadata = sync.body["metadata"]
        others = {key: value for key, value in metadata.get("annotations", {}).items() if key != FREEZE}
        return SyncObject({**sync.body, "metadata": {**metadata, "annotations": others}})
    if action.verb == "sync" and sync.spec.suspend:
        raise UsageError(f"the Sync {sync.id.name} is suspended; resume it first")
    return sync


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
