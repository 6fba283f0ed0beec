"""One cluster's Syncs as they are now, from watches. While nobody looks at them, it makes no request."""

import re
import threading
import time
from functools import partial
from typing import NamedTuple, Self

from gitsync.kube.client import Client
from gitsync.kube.discovery import Resource
from gitsync.kube.errors import ApiError, UnknownKind
from gitsync.kube.lease import LEASES
from gitsync.kube.transport import Patience
from gitsync.kube.watch import Watch
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import SECRET, SyncId
from gitsync.model.journal import Event
from gitsync.model.jsondata import Json
from gitsync.model.report import Report
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.operations.status import report_and_journal
from gitsync.operations.status.freshness import CONTROLLER_LEASES, Heartbeat, Heartbeats, heartbeat_of
from gitsync.operations.status.rows import Row, in_order_of_urgency, row_of
from gitsync.state.secrets import STATE_OF
from gitsync.web.changes import Changes
from gitsync.web.readings import PATIENCE, Readings

_SYNCS = Resource(SYNC[0], "v1", SYNC[1], "syncs", namespaced=True)
_STATE_SECRET = re.compile(r"gitsync\.(.+)\.(state\.[0-9]+|journal)")
_REPORTS_KEPT = 8
_CHECK_SECONDS = 4
_CHECK = Patience(silence=5.0, total=5.0, retries=0, queues=False)
_TRUSTED_SECONDS = 10.0  # after the last check
_SILENT_WATCH_SECONDS = 15.0


class Details(NamedTuple):
    """What a Sync's state Secrets hold."""

    report: Report | None = None
    events: tuple[Event, ...] = ()  # oldest first
    error: str = ""  # why there is no report, or why this one may be out of date


class SyncCache:
    """A context manager that keeps a watched copy of the Syncs, for the dashboard and for `status --watch`.

    A watch stays silent both when nothing happens and when the server hangs. So whoever shows the copy first calls
    `confirm`, and whenever the copy may be out of date, `stale` says why.
    """

    def __init__(self, client: Client, namespace: str, context: str, changes: Changes) -> None:
        self.client, self.context = client, context
        self._namespace, self._changes = namespace, changes
        self._lock = threading.Lock()
        self._syncs: dict[SyncId, SyncObject] = {}
        self._beats: dict[SyncId, Heartbeat] | None = None
        self._editions: dict[SyncId, int] = {}  # each grows when the details of that Sync change
        self._epoch = 0  # and this, when those of any may have
        self._lost = "The cluster has not answered yet."
        self._started = time.monotonic()
        self._first_answers = (threading.Event(), threading.Event())  # of the Syncs, and of the Leases
        self._checks: Readings[tuple[float, float]] = Readings(1, changes.announce)
        self._details: Readings[tuple[Report | None, list[Event]]] = Readings(_REPORTS_KEPT, changes.announce)
        whole = partial(Watch, client, metadata_only=False)
        self._sync_watch = whole(SYNC, namespace, self._syncs_listed, self._sync_changed, self._syncs_lost)
        on_states = self._all_changed, self._state_changed, self._all_changed
        on_leases = self._leases_listed, self._lease_changed, self._leases_lost
        self._watches = (
            whole((LEASES.group, LEASES.kind), namespace, *on_leases, labels=CONTROLLER_LEASES),
            Watch(client, SECRET, namespace, *on_states, labels=STATE_OF),
            self._sync_watch,
        )

    def __enter__(self) -> Self:
        for watch in self._watches:
            watch.start()
        return self

    def __exit__(self, *_: object) -> None:
        for watch in self._watches:
            watch.stop()

    def confirm(self, patience: float = PATIENCE) -> None:
        """Asks the server for a sign of life, every few seconds. It waits only if the last one is too old to trust."""
        last = self._checks.last(None)
        wait = 0.0 if last.error or time.monotonic() - last.read_at < _TRUSTED_SECONDS - 1 else patience
        self._checks.get(None, time.monotonic() // _CHECK_SECONDS, self._check, wait)
        for answer in self._first_answers:
            answer.wait(self._started + patience - time.monotonic())

    @property
    def checked(self) -> float:
        """When the cluster last gave a sign of life, or 0."""
        return (self._checks.last(None).value or (0.0, 0.0))[0]

    @property
    def stale(self) -> str:
        check = self._checks.last(None)
        if check.error:
            return f"The last check of the cluster has failed: {check.error}"
        if not self._lost and time.monotonic() - check.read_at > _TRUSTED_SECONDS:
            return "The API server is slow to answer."
        return self._lost

    def rows(self) -> list[Row]:
        """The most urgent first."""
        with self._lock:
            syncs = list(self._syncs.values())
        return in_order_of_urgency(map(self._row_maker(), syncs))

    def row(self, id: SyncId) -> Row | None:
        sync = self._syncs.get(id)
        return self._row_maker()(sync) if sync else None

    def details(self, sync: SyncObject) -> Details:
        """While the cluster is away, it has only what it read before."""
        stamp = (self._epoch, self._editions.get(sync.id, 0), sync.body["metadata"].get("resourceVersion"))
        read = partial(report_and_journal, self.client, sync)
        is_away = bool(self.stale)
        reading = self._details.last(sync.id) if is_away else self._details.get(sync.id, stamp, read)
        report, events = reading.value or (None, [])
        if is_away:
            error = "" if reading.value else "Its objects cannot be read until the cluster answers again."
        elif reading.error:
            error = str(reading.error)
        else:
            error = "" if reading.stamp == stamp else "Its objects are still being read."
        return Details(report, tuple(events), error)

    def _row_maker(self) -> "partial[Row]":
        # A Lease is judged as of the last sign of life, so that a server which hangs does not blame the controller.
        _, servers_time = self._checks.last(None).value or (0.0, 0.0)
        beats = None if self._beats is None else Heartbeats(self._beats, servers_time)
        return partial(row_of, beats=beats, context=self.context, cluster_is_silent=bool(self.stale))

    def _check(self) -> tuple[float, float]:
        """Our time and the server's. A list needs etcd too, and no right that the watch does not."""
        for watch in self._watches:
            watch.reconnect_if_silent(_SILENT_WATCH_SECONDS)
        try:
            self.client.request("GET", _SYNCS.listing(self._namespace, {"limit": 1}), patience=_CHECK)
        except ApiError as error:
            if error.code != 404:  # with no CRD there are no Syncs, and that is current
                raise
        else:
            if not self._sync_watch.healthy:
                self._sync_watch.retry_now()  # the CRD has come since the watch looked for it
        if self._checks.last(None).error:
            for watch in self._watches:
                watch.retry_now()
        return time.time(), self.client.transport.server_time()

    def _changed(self, id: SyncId) -> None:
        if id in self._syncs:
            self._editions[id] = self._editions.get(id, 0) + 1
        self._changes.announce()

    def _all_changed(self, _cause: object) -> None:
        self._epoch += 1
        self._changes.announce()

    def _syncs_listed(self, bodies: list[Json]) -> None:
        with self._lock:
            self._syncs, self._lost = {sync.id: sync for sync in map(_sync_of, bodies)}, ""
        self._first_answers[0].set()
        self._changes.announce()

    def _sync_changed(self, body: Json, deleted: bool) -> None:
        sync = _sync_of(body)
        with self._lock:
            if deleted:
                self._syncs.pop(sync.id, None)
                self._editions.pop(sync.id, None)
            else:
                self._syncs[sync.id] = sync
        self._changes.announce()

    def _syncs_lost(self, error: GitsyncError) -> None:
        if not isinstance(error, UnknownKind):
            self._lost = f"Syncs cannot be watched: {error}"
            self._first_answers[0].set()
            self._changes.announce()

    def _state_changed(self, body: Json, _deleted: bool) -> None:
        if found := _STATE_SECRET.fullmatch(body["metadata"]["name"]):
            self._changed(SyncId(body["metadata"]["namespace"], found[1]))
        if not self._sync_watch.healthy:
            self._sync_watch.retry_now()  # the first sync has made the CRD

    def _leases_listed(self, bodies: list[Json]) -> None:
        self._beats = dict(map(heartbeat_of, bodies))
        self._first_answers[1].set()
        self._changes.announce()

    def _lease_changed(self, body: Json, deleted: bool) -> None:
        if (beats := self._beats) is None:
            return
        id, beat = heartbeat_of(body)
        is_renewal = id in beats and not deleted
        if deleted:
            beats.pop(id, None)
        else:
            beats[id] = beat
        if not is_renewal:
            self._changes.announce()

    def _leases_lost(self, _: GitsyncError) -> None:
        self._beats = None
        self._first_answers[1].set()


def _sync_of(body: Json) -> SyncObject:
    body["metadata"].pop("managedFields", None)  # they are larger than all the rest
    return SyncObject(body)
