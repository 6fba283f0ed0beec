"""What the passes of an action would write."""

from contextlib import suppress
from dataclasses import replace

from gitsync.engine.dry_run import DryRun
from gitsync.model import requests
from gitsync.model.errors import GitsyncError, UsageError
from gitsync.model.freeze import FREEZE
from gitsync.model.ids import ObjectId
from gitsync.model.report import Cause, Entry, Report
from gitsync.model.sync_object import SyncObject
from gitsync.operations import writing
from gitsync.operations.actions.action import Action
from gitsync.operations.caller import Caller


def plan_of(caller: Caller, sync: SyncObject, action: Action) -> Report:
    def plan(of: SyncObject, request: requests.Request | None = None) -> Report:
        return DryRun(of, caller.client, caller.trusted_namespace).plan_request(request or requests.SyncRequest())

    if action.verb != "resolve":
        return plan(_as_it_would_be(sync, action), _request(action))
    id = action.needed_object
    if action.take == "git" and not action.field and (child := writing.leaving_child(caller, sync.id, id)):
        return _with_child_deleted(plan(sync), id, plan(child))
    decided = plan(sync, _request(action))
    if (entry := _entry(decided, id)) and entry.action == "deleted":  # its entry no longer tells of its edits
        with suppress(GitsyncError):
            return _with_entry(decided, replace(entry, edits=(_entry(plan(sync), id) or entry).edits))
    return decided


def _with_child_deleted(parents: Report, id: ObjectId, childs: Report) -> Report:
    """Taking git's side for a child that is leaving decides each deletion that the child waits for."""

    def as_deleted(entry: Entry) -> Entry:
        return replace(entry, action="deleted", decision=False, reason="")

    entry = _entry(parents, id)
    if not (entry and entry.cause is Cause.CHILD_LEAVES):
        return parents  # git has it again, or nothing holds it
    theirs = (as_deleted(each) if each.decision or each.cause is Cause.LATER else each for each in childs.objects)
    return _with_entry(replace(parents, objects=(*parents.objects, *theirs)), as_deleted(entry))


def _entry(report: Report, id: ObjectId) -> Entry | None:
    return next((each for each in report.objects if each.id == id), None)


def _with_entry(report: Report, entry: Entry) -> Report:
    return replace(report, objects=tuple(entry if each.id == entry.id else each for each in report.objects))


def _request(action: Action) -> requests.Request:
    match action.verb:
        case "resolve":
            return requests.ResolveRequest(action.needed_object, action.take, action.field)
        case "note":
            return requests.NoteRequest(action.needed_object, "")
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
