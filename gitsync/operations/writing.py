"""The operations that run a pass. Each returns the pass's report, and raises UsageError if the request was wrong."""

from contextlib import suppress
from typing import Literal

from gitsync.kube.errors import ApiError
from gitsync.model import requests
from gitsync.model.dropping import is_leaving
from gitsync.model.errors import UsageError
from gitsync.model.fields import FieldPath
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.journal import Deed
from gitsync.model.jsondata import Json
from gitsync.model.marks import COMMAND_MANAGER, manager_of
from gitsync.model.report import Report
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.operations.caller import Caller
from gitsync.operations.handoff.perform import perform
from gitsync.operations.handoff.reports import with_writes_of
from gitsync.report.stored import last_report
from gitsync.state.syncs import find_sync, get_sync, save_sync


def sync(
    caller: Caller,
    id: SyncId,
    changes: Json,
    *,
    allow_prune: bool = False,
    override: bool = False,
    wait: float | None = None,
    deed: Deed | None = None,
) -> Report:
    """Creates the Sync or lays `changes` over its spec, and runs a pass. It waits `wait` seconds for health."""
    deeds = [deed] if deed else []
    stored = save_sync(caller.client, id, changes, caller.say, deeds.append)
    return carry_out(caller, stored, requests.SyncRequest(allow_prune, override, deeds=tuple(deeds)), wait)


def resolve(
    caller: Caller, id: SyncId, object: ObjectId, take: Literal["git", "live"], field: FieldPath = (), *, seen: str = ""
) -> Report:
    request = requests.ResolveRequest(caller.find_object(object), take, field, seen)
    stored = get_sync(caller.client, id)
    if take == "git" and not field and (child := leaving_child(caller, id, request.id)):
        return _delete_what_is_held(caller, id, child)
    return carry_out(caller, stored, request)


def leaving_child(caller: Caller, parent: SyncId, id: ObjectId) -> SyncObject | None:
    child = find_sync(caller.client, SyncId(id.namespace, id.name)) if id.type == SYNC else None
    return child if child and is_leaving(child.body) and manager_of(child.body) == parent else None


def _delete_what_is_held(caller: Caller, parent: SyncId, child: SyncObject) -> Report:
    """Deleting a child that is leaving means deleting the objects for which it awaits a decision."""
    shown = last_report(caller.client, child)
    report = carry_out(caller, get_sync(caller.client, parent), requests.SyncRequest())  # git may have it again
    for entry in shown.objects if shown else ():
        if entry.decision and not entry.conflicts and leaving_child(caller, parent, child.object_id):
            with suppress(UsageError):  # it has gone meanwhile
                resolve(caller, child.id, entry.id, "git")
    return with_writes_of(report, carry_out(caller, get_sync(caller.client, parent), requests.SyncRequest()))


def rotate(caller: Caller, id: SyncId, name: str) -> Report:
    return carry_out(caller, get_sync(caller.client, id), requests.RotateRequest(name))


def rollback(caller: Caller, id: SyncId, commit: str = "") -> Report:
    return carry_out(caller, get_sync(caller.client, id), requests.RollbackRequest(commit))


def suspend(caller: Caller, id: SyncId) -> Report:
    stored = get_sync(caller.client, id)
    deeds = () if stored.body["spec"].get("suspend") else (Deed("suspend"),)
    return carry_out(caller, _set_suspend(caller, stored, True), requests.SyncRequest(deeds=deeds))


def resume(caller: Caller, id: SyncId) -> Report:
    stored = _set_suspend(caller, get_sync(caller.client, id), False)
    return carry_out(caller, stored, requests.ResumeRequest(deeds=(Deed("resume"),)))


def delete(caller: Caller, id: SyncId, *, prune: bool = False) -> Report:
    """The Sync is gone if the report's phase is Synced."""
    stored = get_sync(caller.client, id)
    with suppress(ApiError):  # a tenant may not see the parent
        if stored.parent and find_sync(caller.client, stored.parent):
            caller.say(f"The Sync {stored.parent} brings this one back for as long as its repository declares it.")
    return carry_out(caller, stored, requests.DeleteRequest(prune))


def carry_out(caller: Caller, stored: SyncObject, request: requests.Request, wait: float | None = None) -> Report:
    report = perform(caller, stored, request, wait)
    if report.reason == UsageError.reason:
        raise UsageError("; ".join(problem.message for problem in report.errors))
    return report


def _set_suspend(caller: Caller, stored: SyncObject, value: bool) -> SyncObject:
    if stored.body["spec"].get("suspend", False) == value:
        return stored
    return SyncObject(caller.client.patch(stored.object_id, {"spec": {"suspend": value}}, manager=COMMAND_MANAGER))
