"""The controller: it follows the Syncs, and keeps a worker for each one that is this replica's."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

from gitsync.controller.pull_requests import PullRequests
from gitsync.controller.replicas import Replicas
from gitsync.controller.shared_watches import SharedWatches
from gitsync.controller.webhook_keys import WebhookKeys
from gitsync.controller.worker import SyncWorker, WorkerContext
from gitsync.kube.client import Client
from gitsync.kube.errors import ApiError
from gitsync.kube.lease import LEASES, ROLE, Sighting, lease_name
from gitsync.kube.watch import Watch
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import SyncId
from gitsync.model.journal import Deed
from gitsync.model.jsondata import Json, dig
from gitsync.model.marks import annotation, label
from gitsync.model.outcome import Outcome
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.operations.caller import Caller
from gitsync.sources.places import addresses, fetched_from
from gitsync.state import crd
from gitsync.state.syncs import is_manual

log = logging.getLogger(__name__)

POLL_NOW = "gitsync.dev/poll"  # a new value makes the Syncs of that repository poll, on whichever replica
_ROUND_SECONDS = 1.0
_JOIN_SECONDS = 5.0
_FINISH_SECONDS = 20.0  # within a pod's 30 s of grace


class Controller:
    """A context manager that watches Syncs and Leases, and keeps one worker for each Sync that it serves.

    With `only`, it serves that Sync alone, even a manual one. Otherwise it shares the Syncs with the other replicas.
    It never runs a pass itself, so a slow Sync cannot hold it up.
    """

    def __init__(
        self,
        client: Client,
        namespace: str,
        trusted_namespace: str,
        connection: tuple[str | None, str | None],
        *,
        only: SyncId | None = None,
        on_outcome: Callable[[Outcome], None],
        on_forget: Callable[[SyncId], None],
    ) -> None:
        """`connection` is the kubeconfig and the context that `client` was loaded from."""
        self._client, self._namespace, self._only = client, namespace, only
        self._pulls = PullRequests(
            Caller(client, trusted_namespace), connection, self._serves, self._holds, self._record, alone=bool(only)
        )

        def passed(outcome: Outcome) -> None:
            on_outcome(outcome)
            self._pulls.passed(outcome)

        def forget(id: SyncId) -> None:
            on_forget(id)
            self._pulls.forget(id)

        wake = None if only else self._wake_relatives
        self._context = WorkerContext(client, trusted_namespace, SharedWatches(client), passed, forget, wake)
        self._replicas = None if only else Replicas(client, namespace)
        self._keys = WebhookKeys(client, trusted_namespace)
        self._name = os.urandom(4).hex()
        self._lock = threading.RLock()
        self._syncs: dict[SyncId, SyncObject] = {}
        self._workers: dict[SyncId, SyncWorker] = {}
        self._leaving: list[SyncWorker] = []
        # Of every Sync's Lease, so that a dead replica's has already run out when its Syncs become ours.
        self._sightings: dict[SyncId, Sighting] = {}
        self._to_relay: set[SyncId] = set()
        self._watches: list[Watch] = []
        self._leases_known = False
        self._complaints: dict[str, str] = {}
        self._next_join = 0.0
        self._wake = threading.Event()
        self._stopping = False

    def __enter__(self) -> Self:
        scope, only = self._scope(), self._only
        watch = partial(Watch, self._client, metadata_only=False)
        on_syncs = self._syncs_listed, self._sync_changed, partial(self._complain, "cannot watch Syncs")
        on_leases = self._leases_listed, self._lease_changed, partial(self._complain, "cannot watch Leases")
        syncs = watch(SYNC, scope, *on_syncs, fields=f"metadata.name={only.name}" if only else "")
        one_lease = f"metadata.name={lease_name(only)}" if only else ""
        leases = watch((LEASES.group, LEASES.kind), scope, *on_leases, labels=ROLE, fields=one_lease)
        self._watches = [syncs.start(), leases.start()]
        threading.Thread(target=self._run, name="controller", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Passes get a while to finish. One that does not is cut off from writing."""
        with self._lock:
            self._stopping = True
            workers = [*self._workers.values(), *self._leaving]
        self._wake.set()
        for watch in self._watches:
            watch.stop()
        for worker in workers:
            worker.stop()
        deadline = time.monotonic() + _FINISH_SECONDS
        try:
            if self._replicas:
                self._replicas.lease.release()
            for worker in workers:
                worker.join(deadline - time.monotonic())
        finally:
            for worker in workers:
                if worker.lease.valid():
                    worker.lease.release()

    def ready(self) -> bool:
        return bool(self._watches) and all(watch.healthy for watch in self._watches)

    def webhook_key(self, id: SyncId) -> bytes | None:
        sync = self._syncs.get(id)
        return self._keys.of(sync) if sync else None

    def pushed(self, id: SyncId) -> None:
        with self._lock:
            if id in self._syncs and not self._poll_repository(self._syncs[id]):
                self._to_relay.add(id)
                self._wake.set()

    def _record(self, id: SyncId, deed: Deed) -> None:
        if worker := self._workers.get(id):
            worker.record(deed)

    def follows_pull_requests(self, namespace: str) -> bool:
        with self._lock:
            specs = [sync.body.get("spec") or {} for id, sync in self._syncs.items() if id.namespace == namespace]
        return any(spec.get("reviews") or spec.get("autoCapture") for spec in specs)

    def _holds(self, id: SyncId) -> bool:
        worker = self._workers.get(id)
        return worker is not None and worker.lease.valid() and not self._stopping

    def _scope(self) -> str:
        """The namespace to serve, or "" for all. Raises if the cluster cannot be used at all."""
        if self._only:
            return self._only.namespace
        try:
            self._client.request("GET", "/apis/gitsync.dev/v1/syncs?limit=1")
        except ApiError as error:
            if error.code == 403:
                log.warning("may not list Syncs in every namespace, and so serves only %s", self._namespace)
                return self._namespace
            if error.code != 404:
                raise
            crd.install(self._client)
            log.info("installed the CRD %s", crd.CRD_ID.name)
        else:
            if crd.upgrade(self._client):
                log.info("upgraded the CRD %s", crd.CRD_ID.name)
        return ""

    def _syncs_listed(self, bodies: list[Json]) -> None:
        now = time.monotonic()
        with self._lock:
            for id in self._syncs.keys() - {SyncObject(body).id for body in bodies}:
                self._remove(id)
            for body in bodies:
                self._store(body, now, relisted=True)

    def _sync_changed(self, body: Json, deleted: bool) -> None:
        with self._lock:
            if deleted:
                self._remove(SyncObject(body).id)
            else:
                self._store(body, time.monotonic(), relisted=False)

    def _store(self, body: Json, now: float, *, relisted: bool) -> None:
        body["metadata"].pop("managedFields", None)
        sync = SyncObject(body)
        before, self._syncs[sync.id] = self._syncs.get(sync.id), sync
        if worker := self._workers.get(sync.id):
            worker.update(sync, now, relisted=relisted)
        if not before or before.generation != sync.generation or _uid(before) != _uid(sync):
            self._assign(sync.id, now)
        self._pulls.stored(sync, before)
        asked = annotation(body, POLL_NOW)
        if before and asked != annotation(before.body, POLL_NOW) and not asked.startswith(self._name):
            self._poll_repository(sync)

    def _remove(self, id: SyncId) -> None:
        self._syncs.pop(id, None)
        self._keys.forget(id)
        self._pulls.removed(id)
        self._assign(id, time.monotonic())
        self._context.poller.keep_only({fetched_from(sync.body.get("spec")) for sync in self._syncs.values()})

    def _assign(self, id: SyncId, now: float) -> None:
        """Start or stop its worker."""
        sync, worker = self._syncs.get(id), self._workers.get(id)
        ours = sync is not None and self._serves(sync) and (not self._replicas or self._replicas.is_ours(id))
        if worker and not (sync and ours and worker.uid == _uid(sync)):
            self._leaving.append(self._workers.pop(id))
            worker.stop()
        if sync and ours and id not in self._workers and self._leases_known and not self._stopping:
            self._workers[id] = SyncWorker(self._context, sync, now, self._sightings.get(id))
            self._workers[id].start()

    def _serves(self, sync: SyncObject) -> bool:
        try:
            return bool(self._only) or not is_manual(sync)
        except GitsyncError:  # a pass shows on the Sync what is wrong with its spec
            return dig(sync.body, "spec", "manual") is not True

    def _poll_repository(self, pushed: SyncObject) -> bool:
        """Returns whether every Sync of that repository is held here."""
        now, names = time.monotonic(), addresses(pushed.body.get("spec"))
        all_here = True
        for id, sync in self._syncs.items():
            if id == pushed.id or addresses(sync.body.get("spec")) & names:
                if worker := self._workers.get(id):
                    worker.polls.want(now)
                    self._pulls.poll(id)
                all_here &= worker.lease.valid() if worker else not self._serves(sync)
        return all_here

    def _wake_relatives(self, outcome: Outcome, since: float) -> None:
        """They may poll far less often than the Sync that waits for them. `since` lets them share its poll."""
        sync = outcome.sync
        ids = {sync.parent} if outcome.awaits_parent and sync.parent else set()
        has_begun_waves = outcome.awaiting == "wave" and sync.status.applied != outcome.status_before.applied
        with self._lock:
            level = {sync.id} if has_begun_waves else set()
            while level := level and {id for id, each in self._syncs.items() if each.parent in level} - ids:
                ids |= level
            for worker in filter(None, map(self._workers.get, ids - {sync.id})):
                worker.polls.want(since)

    def _leases_listed(self, bodies: list[Json]) -> None:
        if self._replicas:
            self._replicas.listed(bodies)
            self._replicas.refresh()
        leases = {_leased(body): body for body in bodies}
        with self._lock:
            self._sightings = {id: Sighting(body, self._sightings.get(id)) for id, body in leases.items()}
            workers = list(self._workers.values())
            self._leases_known = True
            self._assign_all()
        for worker in workers:
            worker.lease_seen(leases.get(worker.id))

    def _lease_changed(self, body: Json, deleted: bool) -> None:
        id = _leased(body)
        with self._lock:
            before, worker = self._sightings.pop(id, None), self._workers.get(id)
            if not deleted:
                self._sightings[id] = Sighting(body, before)
        if worker:
            worker.lease_seen(None if deleted else body)
        elif self._replicas and label(body, ROLE) == "replica":
            self._replicas.seen(body, deleted)
            self._wake.set()

    def _assign_all(self) -> None:
        now = time.monotonic()
        with self._lock:
            for id in self._syncs:
                self._assign(id, now)

    def _run(self) -> None:
        while not self._stopping:
            try:
                self._round()
            except Exception as error:
                cause = error if isinstance(error, GitsyncError) else GitsyncError.unexpected(error)
                self._complain("cannot join the other replicas", cause)
            self._wake.wait(_ROUND_SECONDS)
            self._wake.clear()

    def _round(self) -> None:
        with self._lock:
            self._leaving = [worker for worker in self._leaving if not worker.join(0)]
            to_relay, self._to_relay = self._to_relay, set()
        for sync in filter(None, map(self._syncs.get, to_relay)):
            with suppress(GitsyncError):  # the next poll makes up for it
                nonce = f"{self._name}-{os.urandom(4).hex()}"
                self._client.patch(sync.object_id, {"metadata": {"annotations": {POLL_NOW: nonce}}})
        self._pulls.round()
        if self._complaints and self.ready() and (not self._replicas or self._replicas.lease.valid()):
            self._complaints.clear()
            log.info("the cluster is in reach again")
        if self._replicas and self.ready():  # with no news of the others, all would look dead
            if self._replicas.refresh():
                self._assign_all()
            if not self._replicas.lease.valid() and time.monotonic() > self._next_join and not self._stopping:
                self._next_join = time.monotonic() + _JOIN_SECONDS
                self._replicas.join()

    def _complain(self, what: str, error: GitsyncError) -> None:
        if self._complaints.get(what) != error.reason:
            self._complaints[what] = error.reason
            log.warning("%s: %s", what, error)


def _leased(lease: Json) -> SyncId:
    return SyncId(lease["metadata"]["namespace"], lease["metadata"]["name"].removeprefix("gitsync."))


def _uid(sync: SyncObject) -> str:
    return str(sync.body["metadata"]["uid"])
