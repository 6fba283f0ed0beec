"""One Sync's passes within a command that serves many Syncs in turn."""

import time

from gitsync.announce.announcer import Announcer
from gitsync.engine.session import Session
from gitsync.engine.tracking import RefTracker
from gitsync.kube.lease import Lease
from gitsync.model.jsondata import dig
from gitsync.model.report import Report
from gitsync.model.requests import Request
from gitsync.model.sync_object import SyncObject
from gitsync.operations.caller import Caller
from gitsync.operations.handoff.own_passes import as_failure, note_look_at_git
from gitsync.operations.handoff.perform import lease_or_answer
from gitsync.state.syncs import get_sync

_ASK_AGAIN_SECONDS = 5.0


class Turns:
    """Runs one pass at a time, with the Sync's Lease or through the controller that holds it, and waits for nothing.

    It gives the Lease back after each pass, so two such commands never wait for each other. The Session is kept
    unless someone else has run a pass in between, so a later turn costs only what has changed.
    """

    def __init__(self, caller: Caller, sync: SyncObject, announcer: Announcer, began: float, applied: str) -> None:
        """A poll made since `began` will do. `applied` is the commit that the Sync had before then."""
        self.sync = sync  # as the last turn left it
        self.awaiting = ""  # as in Outcome; empty if the controller sees to it
        self._caller, self._announcer, self._began, self._applied = caller, announcer, began, applied
        self._lease = Lease(caller.client, sync.id)
        self._session: Session | None = None
        self._answered: Report | None = None  # if the controller ran the last turn
        self._taken = began
        self._has_rolled_back = False  # then the command has failed, however well its later turns go

    def take(self, request: Request, deadline: float) -> Report:
        """It waits for another writer until `deadline`."""
        caller, lease, self._taken = self._caller, self._lease, time.monotonic()
        request = caller.signed(request, self.sync, lease.identity)
        try:
            answer = lease_or_answer(caller, lease, self.sync, request, deadline, age=self._taken - self._began)
            before, self.sync = self.sync, get_sync(caller.client, self.sync.id)
            if answer:
                self._session, self.awaiting, self._answered = None, "", answer
                return answer
            if not self._session or dig(before.body, "status") != dig(self.sync.body, "status"):
                self._session = Session(
                    self.sync.id,
                    caller.client,
                    trusted_namespace=caller.trusted_namespace,
                    may_write=lease.valid,
                    progress=caller.progress,
                    say=caller.say,
                    tracker=RefTracker(self._applied),
                )
            outcome = self._session.run(self.sync, request, fetch=self._began)
            if outcome.rolls_back:
                self._announcer.announce(outcome)
                outcome, self._has_rolled_back = self._session.run(outcome.sync, fetch=None), True
            outcome = note_look_at_git(caller.client, outcome, self._began)
        finally:
            lease.release()
        self._announcer.announce(outcome)
        self.sync, self.awaiting, self._answered = outcome.sync, outcome.awaiting, None
        return (as_failure(outcome) if self._has_rolled_back else outcome).answer

    def may_have_news(self) -> bool:
        """A controller runs passes by itself, so it is asked again only once the status has moved."""
        if not self._answered or time.monotonic() - self._taken > _ASK_AGAIN_SECONDS:  # it may have stopped
            return True
        status = dig(self._caller.client.get(self.sync.object_id), "status")
        return bool(status != dig(self.sync.body, "status") or dig(status, "phase") != self._answered.phase)

    def rest(self) -> None:
        """Frees what was kept for the next turn, which is not expected."""
        self._session = None
