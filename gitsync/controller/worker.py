"""One thread for each Sync, so that none can delay another. It holds the Lease and decides when to run a pass."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

from gitsync.controller import process_tuning
from gitsync.controller.limiter import Limiter
from gitsync.controller.logs import PassLog
from gitsync.controller.polling import Poller, PollState
from gitsync.controller.schedule import Cause, Schedule
from gitsync.controller.shared_watches import SharedWatches, Subscriber
from gitsync.controller.tickets import TicketHandler
from gitsync.engine.session import Session
from gitsync.kube.client import Client
from gitsync.kube.lease import Lease, Sighting
from gitsync.kube.live import Type
from gitsync.model.dropping import is_leaving
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.journal import Deed
from gitsync.model.jsondata import Json, dig
from gitsync.model.outcome import Outcome
from gitsync.model.requests import DeleteRequest, SyncRequest
from gitsync.model.sync_object import SyncObject
from gitsync.model.times import parse_duration
from gitsync.operations.handoff.mailbox import Ticket
from gitsync.sources.places import fetched_from
from gitsync.state.syncs import find_sync

log = logging.getLogger(__name__)

_SHORTEST_INTERVAL = 0.1
_LEASE_SECONDS = 0.5  # between looks at a rival's Lease, which cost no request
_IDLE_SECONDS = 10.0
_LONGEST_PAUSE = 30.0


@dataclass(frozen=True)
class WorkerContext:
    """What all workers use."""

    client: Client
    trusted_namespace: str
    watches: SharedWatches
    on_outcome: Callable[[Outcome], None]
    on_forget: Callable[[SyncId], None]
    # Has the Syncs that an outcome waits for poll git. None if this process serves one Sync alone.
    wake_relatives: Callable[[Outcome, float], None] | None = None
    poller: Poller = field(default_factory=Poller)
    limiter: Limiter = field(default_factory=Limiter)
    event_limiter: Limiter = field(default_factory=Limiter)  # apart, so that no repair waits behind polls
    # Each thread that waits for the interpreter's lock wakes hundreds of times a second, so few may do so at once.
    waking: Limiter = field(default_factory=partial(Limiter, places=2, seconds=0.02))


class SyncWorker:
    """The thread of one Sync. It takes the Sync's Lease, and runs a pass when a poll, event, timer or ticket asks.

    Passes run only on this thread, and only while the Lease holds. The public methods are for other threads, and
    they only note what happened and wake this one.
    """

    def __init__(self, context: WorkerContext, sync: SyncObject, now: float, rival: Sighting | None) -> None:
        self.id, self.uid = sync.id, sync.body["metadata"]["uid"]
        self._wake = threading.Event()
        self.polls = PollState(context.poller, context.client, context.trusted_namespace, self._wake.set)
        self.lease = Lease(context.client, sync.id, role="controller", rival=rival, news=self.polls.news)
        self._context = context
        self._tickets = TicketHandler(context.client, self.lease.identity)
        self._log = PassLog(sync.id)
        self._thread = threading.Thread(target=self._run, name=f"sync {sync.id}", daemon=True)
        self._lock = threading.Lock()
        self._stopping = False
        self._sync = sync
        self._lease_freed = False
        self._noticed = False
        self._deeds: tuple[Deed, ...] = ()
        self._polled = now
        self._unseen_poll: float | None = None  # its pass has been put off
        self.polls.want(now)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Asks the worker to finish its pass and release the Lease."""
        self._stopping = True
        self._wake.set()

    def join(self, timeout: float) -> bool:
        self._thread.join(max(timeout, 0.0))
        return not self._thread.is_alive()

    def update(self, sync: SyncObject, now: float, *, relisted: bool = False) -> None:
        with self._lock:
            before = self._sync
            # The watch lags behind our own writes. After a restore from backup, though, versions go back.
            if sync.body["metadata"]["uid"] != self.uid or (_version(sync) < _version(before) and not relisted):
                return
            self._sync = sync
            if sync.generation != before.generation or is_leaving(sync.body) != is_leaving(before.body):
                self.polls.forget_secret()
                self.polls.want(now)
        self._wake.set()

    def record(self, deed: Deed) -> None:
        """For the journal, which only a pass may write."""
        with self._lock:
            self._deeds += (deed,)
        self._wake.set()

    def lease_seen(self, body: Json | None) -> None:
        if body and dig(body, "spec", "holderIdentity") == self.lease.identity:
            return
        if self.lease.valid():
            self.lease.renew()  # finds out whether it has been taken from us
        if not self.lease.valid():
            self.lease.observe(body)
            self._lease_freed |= body is None
            self._wake.set()

    def _run(self) -> None:
        pause = _LEASE_SECONDS
        while not self._stopping:
            self._wake.clear()
            try:
                freed, self._lease_freed = self._lease_freed, False
                if (freed or self.lease.looks_free) and self._take_lease():
                    self._serve()
                else:
                    self._tickets.answer(self._sync)
                    self._wake.wait(_LEASE_SECONDS)
                pause = _LEASE_SECONDS
            except Exception as raised:
                error = raised if isinstance(raised, GitsyncError) else GitsyncError.unexpected(raised)
                log.error("cannot work on it, and will try again: %s", error, extra={"sync": self.id})
                self._wake.clear()
                self._wake.wait(0 if self._stopping else pause)
                pause = min(pause * 2, _LONGEST_PAUSE)
        with self._context.event_limiter.place():
            try:
                self._tickets.answer(self._sync, leaving=True)
            finally:
                self.lease.release()

    def _take_lease(self) -> bool:
        with self._context.limiter.place():
            if is_taken := not self._stopping and self.lease.try_acquire():
                self._read_sync()
        return is_taken

    def _read_sync(self) -> None:
        """Stops if the Sync is gone. The watch may lag, and a pass would bring a deleted Sync's objects back."""
        sync = find_sync(self._context.client, self.id)
        if sync and sync.body["metadata"]["uid"] == self.uid:
            self.update(sync, time.monotonic())
        else:
            self._stopping = True

    def _serve(self) -> None:
        """Runs passes while the Lease holds. The Session is new each time, as another holder may have written."""
        context = self._context
        log.info("took the Lease", extra={"sync": self.id})
        session = Session(
            self.id,
            context.client,
            trusted_namespace=context.trusted_namespace,
            may_write=self.lease.valid,
            say=lambda text: log.info("%s", text, extra={"sync": self.id}),
            is_lasting=True,
        )

        def notice(id: ObjectId, version: str, deleted: bool) -> None:
            self.polls.secret.notice(id, version, deleted)
            self._note(session.notice(id, version, deleted))

        def relisted(type: Type, namespace: str | None, versions: Mapping[ObjectId, str]) -> None:
            self.polls.secret.relisted(type, namespace, versions)
            self._note(session.relisted(type, namespace, versions))

        def sync_changed(body: Json, is_echo: bool) -> None:
            self._note(session.sync_changed(body, is_echo=is_echo))

        subscriber = Subscriber(self.id, notice, relisted, sync_changed)
        try:
            self._loop(session, subscriber)
            if not self._stopping:
                log.warning("lost the Lease, and has stopped writing", extra={"sync": self.id})
        finally:
            context.watches.subscribe(subscriber, {})
            context.on_forget(self.id)
            self.polls.want(time.monotonic())

    def _note(self, worth_a_look: bool) -> None:
        if worth_a_look and not self._noticed:
            self._noticed = True
            self._wake.set()

    def _loop(self, session: Session, subscriber: Subscriber) -> None:
        schedule = Schedule()
        generation, tick = self._sync.generation, self._next_tick()
        while not self._stopping and self.lease.valid():
            with self._context.waking.place():
                self._wake.clear()
                self._tickets.answer(self._sync)
                now = time.monotonic()
                if generation != self._sync.generation:
                    generation, tick = self._sync.generation, self._next_tick()
                    schedule.reset_backoff()
                if now >= tick:
                    self.polls.want(tick)
                    tick = self._next_tick()
                if now >= schedule.retry and schedule.retry_fetches:
                    self.polls.want(now)
                    schedule.retry = math.inf
                self.polls.start(self._sync)
            if ticket := self._tickets.next_ticket(self._sync):
                if taken := self._tickets.take(self._sync, ticket):
                    self.update(taken, now)
                    self._pass(session, subscriber, schedule, "request", time.monotonic() - ticket.age, ticket)
            elif due := self._due(session, schedule, now):
                self._pass(session, subscriber, schedule, *due)
            else:
                self._wake.wait(min(tick, schedule.next, self._tickets.next, now + _IDLE_SECONDS) - now)

    def _due(self, session: Session, schedule: Schedule, now: float) -> tuple[Cause, float | None] | None:
        fetched = self.polls.take()
        noticed, self._noticed = self._noticed, False
        if now >= schedule.repeat:
            noticed, schedule.repeat = True, math.inf
        if now >= schedule.retry:
            return "retry", fetched
        if now >= schedule.timer:
            return "timer", fetched
        if self._deeds or (noticed and session.stale):
            return "event", fetched
        return None if fetched is None else ("poll", fetched)

    def _pass(
        self,
        session: Session,
        subscriber: Subscriber,
        schedule: Schedule,
        cause: Cause,
        fetch: float | None,
        ticket: Ticket | None = None,
    ) -> None:
        context, request = self._context, (ticket and ticket.request) or SyncRequest(deeds=self._take_deeds())
        self._polled, self._unseen_poll = fetch or self._polled, fetch or self._unseen_poll
        # A command must see an edit that was made just before it, which the watch may not have brought yet.
        watched = not ticket and ((cause == "event" and fetch is None) or context.watches.healthy(subscriber))
        if not watched:
            self.polls.forget_secret()
        limiter = context.event_limiter if cause == "event" else context.limiter
        with nullcontext() if cause == "request" else limiter.place() as give_way:
            if self._stopping and not ticket:
                return
            sync = self._sync
            after_parent = bool(context.wake_relatives) and not ticket
            outcome = session.run(
                sync, request, fetch=fetch, watched=watched, after_parent=after_parent, give_way=give_way
            )
        if not outcome.awaits_parent:
            self._tickets.record(outcome, sync.generation, ticket)
            if self._unseen_poll is not None:
                self.polls.seen(self._unseen_poll, may_lack_git=outcome.may_lack_git)
                self._unseen_poll = None
        if not self.lease.valid():
            return
        self.update(outcome.sync, time.monotonic())
        if isinstance(request, DeleteRequest) or is_leaving(sync.body):
            self._read_sync()
        context.watches.subscribe(subscriber, session.interests())
        schedule.after(outcome, cause, stale=session.stale, now=time.monotonic())
        if context.wake_relatives:
            context.wake_relatives(outcome, self._polled)
        if not outcome.awaits_parent:
            context.on_outcome(outcome)
        self._log.record(outcome, cause, request.by)
        process_tuning.after_pass(outcome.seconds)

    def _take_deeds(self) -> tuple[Deed, ...]:
        with self._lock:
            deeds, self._deeds = self._deeds, ()
        return deeds

    def _next_tick(self) -> float:
        try:
            spec = self._sync.spec
        except GitsyncError:
            return math.inf  # only a new spec can help
        interval = max(parse_duration(spec.interval), _SHORTEST_INTERVAL)
        return self._context.poller.next_tick(fetched_from(self._sync.body.get("spec")), interval, time.monotonic())


def _version(sync: SyncObject) -> int:
    version = sync.body["metadata"].get("resourceVersion", "")
    return int(version) if version.isdecimal() else 0
