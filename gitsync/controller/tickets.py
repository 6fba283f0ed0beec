"""A worker's side of the handoff: which tickets to run, and the answers that it owes."""

import logging
import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from gitsync.kube.client import Client
from gitsync.model.errors import GitsyncError
from gitsync.model.outcome import Outcome
from gitsync.model.report import Report
from gitsync.model.sync_object import SyncObject
from gitsync.operations.handoff import mailbox
from gitsync.operations.handoff.mailbox import Ticket
from gitsync.operations.handoff.reports import timed_out, with_writes_of

log = logging.getLogger(__name__)

_REMEMBERED = 1000
_RESEND_SECONDS = 2.0
_MOST_SENDS = 30
_SWEEP_SECONDS = 600.0
_SPEC_PASS_SECONDS = 60.0


@dataclass
class _OwedReply:
    ticket: Ticket
    report: Report
    due: float
    final: bool
    sends: int = 0


class TicketHandler:
    """Finds the tickets that commands address to one worker, and sends each its reply.

    A ticket is taken off the Sync before it is run, so it runs at most once. Only the worker's thread calls this.
    """

    def __init__(self, client: Client, holder: str) -> None:
        self._client, self._holder = client, holder
        # The watch still shows a ticket for a moment after it is taken off.
        self._taken: deque[str] = deque(maxlen=_REMEMBERED)
        self._owed: list[_OwedReply] = []
        self._swept = -math.inf
        self._generation = 0
        self._spec_pass: tuple[float, Report] | None = None  # the first pass of that generation, for a while

    @property
    def next(self) -> float:
        """When `answer` has something to do."""
        return min((owed.due for owed in self._owed), default=math.inf)

    def next_ticket(self, sync: SyncObject) -> Ticket | None:
        tickets = mailbox.tickets_on(sync)
        return next((each for each in tickets if each.holder == self._holder and each.id not in self._taken), None)

    def take(self, sync: SyncObject, ticket: Ticket) -> SyncObject | None:
        """Takes it off the Sync, with any that dead commands left. If it cannot run, replies so and returns None."""
        tickets = mailbox.tickets_on(sync)
        self._taken.append(ticket.id)
        litter = [each for each in tickets if each.holder != self._holder and each.is_litter]
        try:
            sync = mailbox.take_off(self._client, sync, [ticket, *litter])
            if ticket.request is None:
                raise GitsyncError("the controller cannot read this request; run the same release of gitsync as it")
        except GitsyncError as error:
            report = Report(sync.id, "", "Failed", errors=error.problems, reason=error.reason)
            self._owed.append(_OwedReply(ticket, report, 0.0, final=True))
            return None
        return sync

    def record(self, outcome: Outcome, generation: int, ticket: Ticket | None) -> None:
        """Updates the owed replies after a pass. `ticket` is the one that the pass ran, if any."""
        now = time.monotonic()
        if self._spec_pass and now - self._spec_pass[0] > _SPEC_PASS_SECONDS:
            self._spec_pass = None
        for owed in self._owed:
            if not owed.final and outcome.ran:
                self._settle(owed, with_writes_of(owed.report, outcome.report))
        if ticket:
            report = outcome.answer
            if self._spec_pass and ticket.new_generation == self._generation:
                report, self._spec_pass = with_writes_of(self._spec_pass[1], report), None
            self._owed.append(owed := _OwedReply(ticket, report, now + (ticket.wait or 0.0), final=False))
            self._settle(owed, report)
        if generation != self._generation:
            self._generation, self._spec_pass = generation, None if ticket else (now, outcome.report)

    def answer(self, sync: SyncObject, *, leaving: bool = False) -> None:
        """Send what is due. A command that still waits for health when we leave takes that over itself."""
        now = time.monotonic()
        for owed in [owed for owed in self._owed if owed.due <= now or (leaving and owed.final)]:
            if not owed.final:
                owed.report, owed.final = timed_out(owed.report, owed.ticket.wait or 0.0), True
            try:
                self._send(sync, owed)
            except GitsyncError as error:
                owed.due, owed.sends = time.monotonic() + _RESEND_SECONDS, owed.sends + 1
                if owed.sends < _MOST_SENDS:
                    continue
                log.error("cannot answer a command: %s", error.reason, extra={"sync": sync.id})
            self._owed.remove(owed)

    def _settle(self, owed: _OwedReply, report: Report) -> None:
        owed.report = report
        if owed.ticket.wait is None or report.phase_for_waiting != "Progressing":
            owed.due, owed.final = 0.0, True

    def _send(self, sync: SyncObject, owed: _OwedReply) -> None:
        if time.monotonic() - self._swept > _SWEEP_SECONDS:
            self._swept = time.monotonic()
            with suppress(GitsyncError):
                mailbox.sweep_replies(self._client, sync.id.namespace)
        mailbox.send_reply(self._client, sync, owed.ticket, owed.report)
