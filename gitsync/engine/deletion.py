"""Deleting a Sync: for `gitsync delete`, and for a child that its parent has dropped."""

from dataclasses import replace
from typing import NamedTuple

from gitsync.engine.access import Access
from gitsync.engine.passes import Pass
from gitsync.kube.client import Client
from gitsync.model.dropping import is_leaving
from gitsync.model.errors import Problem
from gitsync.model.report import Report
from gitsync.model.requests import DeleteRequest, Request
from gitsync.model.sync_object import SyncObject
from gitsync.report.reporting import PassResult, report_on
from gitsync.state.store import State

_BEING_DELETED = (
    "this Sync is deleted once nothing is left to decide; `gitsync resume {}` keeps it, and restores its objects"
)
_DROPPED = "its parent has dropped this Sync, which is deleted once its objects are; declaring it in git again keeps it"


class Deletion(NamedTuple):
    """How far one pass has come."""

    report: Report
    unfinished: PassResult | None = None  # if objects are left, and so the Sync stays for now
    is_news: bool = False  # whether the pass is to be logged and announced


def is_going(sync: SyncObject, request: Request, state: State) -> bool:
    is_begun = state.summary.deleting == sync.body["metadata"]["uid"]
    return isinstance(request, DeleteRequest) or is_leaving(sync.body) or is_begun


def is_dropped(sync: SyncObject, request: Request) -> bool:
    """By its parent, and not by a command."""
    return is_leaving(sync.body) and not isinstance(request, DeleteRequest)


def delete_sync(client: Client, sync: SyncObject, state: State) -> None:
    """The Sync alone. Whatever objects it still has stay."""
    state.before_write()
    client.delete(sync.object_id, uid=sync.body["metadata"]["uid"])


def delete_with_objects(work: Pass, access: Access, request: Request, state: State) -> Deletion:
    """The Sync goes once none of its objects is left to delete."""
    sync, result = access.sync, work.delete_objects()
    report = report_on(sync.id, result)
    by_parent = is_dropped(sync, request)
    if report.phase != "Synced":
        if by_parent or state.summary.deleting:
            warning = Problem(_DROPPED if by_parent else _BEING_DELETED.format(sync.id.name))
            report = replace(report, warnings=(*report.warnings, warning))
        return Deletion(report, result, is_news=True)
    state.save()
    is_back_in_git = by_parent and not is_leaving(access.own_client.get(sync.object_id))
    if not is_back_in_git:
        delete_sync(access.own_client, sync, state)
    return Deletion(report, is_news=by_parent)  # no command may be there to show a dropped child's deletions
