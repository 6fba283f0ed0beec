"""The one way that a command writes: with the Sync's Lease, or through the controller that holds it."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

from gitsync.announce.announcer import Announcer
from gitsync.engine.session import Session
from gitsync.kube.client import Client
from gitsync.kube.lease import Lease
from gitsync.model.dropping import is_leaving
from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import dig
from gitsync.model.report import Report
from gitsync.model.requests import DeleteRequest, Request, RollbackRequest, RotateRequest, SyncRequest
from gitsync.model.sync_object import SyncObject
from gitsync.operations.caller import Caller
from gitsync.operations.handoff.leaving import LeavingChildren
from gitsync.operations.handoff.own_passes import drive, note_look_at_git
from gitsync.operations.handoff.reports import with_writes_of
from gitsync.state.syncs import find_sync, get_sync

if TYPE_CHECKING:
    from gitsync.operations.handoff.mailbox import Ticket

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 0.5
_LEASE_CHECK_SECONDS = 1.0
_ANSWER_GRACE = 30.0  # beyond `wait`: the controller's own answer says more than our timeout can


def perform(caller: Caller, sync: SyncObject, request: Request, wait: float | None = None) -> Report:
    """With `wait`, returns once nothing is under way any more, or fails after that many seconds."""
    began = time.monotonic()

    def left() -> float | None:
        return None if wait is None else max(round(wait - (time.monotonic() - began), 1), 0.0)

    def again() -> Report:
        repeated = request if isinstance(request, DeleteRequest) else SyncRequest()
        current = find_sync(caller.client, sync.id)
        if current is None:  # it was itself leaving, and a controller has seen that through
            return Report(sync.id, "", "Synced")
        return _perform(caller, current, repeated, left(), children.due_in)

    children = LeavingChildren(caller, sync, lambda child: perform(caller, child, SyncRequest(), left()))
    return children.see_off(_perform(caller, sync, request, wait, children.due_in), again)


def _perform(
    caller: Caller, sync: SyncObject, request: Request, wait: float | None, until: Callable[[Report], object]
) -> Report:
    client, trusted_namespace, progress = caller.client, caller.trusted_namespace, caller.progress
    began = time.monotonic()
    deadline = math.inf if wait is None else began + wait
    lease = Lease(client, sync.id)
    request = caller.signed(request, sync, lease.identity)
    try:
        if report := lease_or_answer(caller, lease, sync, request, deadline, wait=wait):
            return report
        session = Session(
            sync.id,
            client,
            trusted_namespace=trusted_namespace,
            may_write=lease.valid,
            progress=progress,
            say=caller.say,
        )
        # Read again, because the holder before us may have written its status since.
        outcomes = drive(session, get_sync(client, sync.id), request, wait, progress, until)
        note_look_at_git(client, outcomes[-1], began)
    finally:
        lease.release()
    announcer = Announcer(client, trusted_namespace)
    for outcome in outcomes:
        announcer.announce(outcome)
    announcer.close()
    return reduce(with_writes_of, (outcome.answer for outcome in outcomes))


def lease_or_answer(
    caller: Caller,
    lease: Lease,
    sync: SyncObject,
    request: Request,
    deadline: float,
    *,
    wait: float | None = None,
    age: float = 0.0,
) -> Report | None:
    """None once the Lease is ours. If a controller holds it, its answer to the request. See Ticket for the rest."""
    new_generation = sync.generation if dig(sync.body, "status", "observedGeneration") != sync.generation else 0
    pause = _FIRST_PAUSE
    while not lease.try_acquire():
        if lease.held_by_controller:
            from gitsync.operations.handoff.mailbox import Ticket

            caller.progress(f"waiting for the controller {lease.holder}", 0, 0)
            ticket = replace(Ticket.new(lease.holder, request, wait, new_generation), age=age)
            if report := _ask(caller.client, sync, ticket, lease, deadline):
                return report
        elif time.monotonic() > deadline:
            raise GitsyncError(f"another command, {lease.holder}, is still working on {sync.id}", reason="Timeout")
        else:
            caller.progress(f"waiting for another command, {lease.holder}", 0, 0)
            time.sleep(pause := min(pause * 1.5, _LONGEST_PAUSE))
    return None


def _ask(client: Client, sync: SyncObject, ticket: "Ticket", lease: Lease, deadline: float) -> Report | None:
    """None if that controller has gone without an answer, and the request can be made again."""
    from gitsync.operations.handoff import mailbox

    request, checked = ticket.request, time.monotonic()
    assert request
    deadline = max(deadline, checked + (ticket.wait or 0.0)) + _ANSWER_GRACE
    pause = _FIRST_PAUSE
    report = None
    try:
        mailbox.post(client, sync, ticket)
        while lease.holder == ticket.holder and not report:
            time.sleep(pause := min(pause * 1.2, _LONGEST_PAUSE))
            if time.monotonic() > deadline:
                raise GitsyncError(
                    f"the controller {ticket.holder} has not finished in time; see its log, "
                    f"and `gitsync status {sync.id.name}`",
                    reason="Timeout",
                )
            if time.monotonic() - checked > _LEASE_CHECK_SECONDS:
                lease.try_acquire()
                checked = time.monotonic()
            report = mailbox.take_reply(client, sync, ticket)  # after the Lease: a controller answers, then lets go
        if report:
            return report
        current = client.get(sync.object_id)
        if current is None and (isinstance(request, DeleteRequest) or is_leaving(sync.body)):
            return Report(sync.id, "", "Synced")
        begun = current is not None and ticket.id not in [each.id for each in mailbox.tickets_on(SyncObject(current))]
        if begun and not _may_repeat(request):
            raise GitsyncError(
                f"the controller stopped in the middle of `{mailbox.command_of(request)}`, which may have taken "
                f"effect; see `gitsync status {sync.id.name}` before you run it again",
                reason="Interrupted",
            )
        return None
    finally:
        if not report:
            with suppress(GitsyncError):
                mailbox.take_off(client, sync, [ticket])


def _may_repeat(request: Request) -> bool:
    """A second rotation replaces the password again, and a second plain rollback goes further back."""
    return not isinstance(request, RotateRequest) and request != RollbackRequest()
