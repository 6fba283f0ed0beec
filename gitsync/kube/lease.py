"""The Lease that admits one writer to a Sync."""

import contextlib
import math
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

import orjson

from gitsync.kube import holder
from gitsync.kube.client import Client
from gitsync.kube.discovery import Resource
from gitsync.kube.errors import ApiError
from gitsync.kube.transport import USUAL, Patience
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import SyncId
from gitsync.model.jsondata import Json, dig
from gitsync.model.marks import FIELD_MANAGER, annotation, label
from gitsync.tools.parallel import for_each

LEASES = Resource("coordination.k8s.io", "v1", "Lease", "leases", True)
ROLE = "gitsync.dev/holder"
DURATION = 30
VALID_SHARE = 0.75  # of the duration; a holder that has not renewed by then stops writing
POLLED = "gitsync.dev/polled"  # when the last poll began that git answered and a pass has seen
POLLING = "gitsync.dev/polling"  # when the poll began that is still under way
_PROCESS = "gitsync.dev/process"
_RENEWALS = 3  # in one duration
_MOST_RENEWALS_A_SECOND = 20  # by one process; with more Leases than that allows, each lasts longer
_IMPATIENT = Patience(silence=4.0, total=4.0, retries=1, queues=False)
_ROUND_SECONDS = 1.0

Role = Literal["command", "controller", "replica"]


def lease_name(id: SyncId) -> str:
    return f"gitsync.{id.name}"


def _now() -> float:
    """Unlike time.monotonic(), this runs on while a laptop sleeps."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Sighting:
    """Another process's Lease as we last saw it. It is abandoned once it has gone unrenewed for its duration."""

    def __init__(self, body: Json, before: "Sighting | None" = None) -> None:
        self.holder = str(dig(body, "spec", "holderIdentity") or "")
        self.role = label(body, ROLE)
        self._process = annotation(body, _PROCESS)
        self._renewal: tuple[str, str] = (self.holder, dig(body, "spec", "renewTime"))
        self._since: float = before._since if before and before._renewal == self._renewal else _now()
        self._duration = float(dig(body, "spec", "leaseDurationSeconds") or DURATION)

    @property
    def abandoned(self) -> bool:
        return not self.holder or _now() - self._since > self._duration or holder.is_dead(self._process)


class Lease:
    """This process's claim to be the only writer of one Sync. Once acquired, it is renewed in the background.

    The holder always stops before a rival can start, and no two clocks are compared to ensure it. The holder counts
    from before it sent its last renewal, and stops early. A rival counts the whole duration from when it first saw
    that renewal.
    """

    def __init__(
        self,
        client: Client,
        id: SyncId,
        *,
        role: Role = "command",
        duration: int = DURATION,
        rival: Sighting | None = None,
        news: Callable[[], dict[str, str]] = dict,
    ) -> None:
        """`news` gives annotations for each renewal, which so tell of the holder's work at no further request."""
        self.identity = holder.new_identity()
        self.duration = duration
        self._client = client
        self._namespace, self._name = id.namespace, lease_name(id)
        self._role, self._news = role, news
        self._lock = threading.Lock()
        self._held: Json | None = None  # the metadata of our last write
        self._acquired = ""
        self._valid_until = -math.inf
        self._rival = rival

    @property
    def holder(self) -> str:
        """Who held it when last seen, as `host_pid_random`."""
        return self.identity if self._held else self._rival.holder if self._rival else ""

    @property
    def held_by_controller(self) -> bool:
        """Whether the other holder takes requests."""
        return self._rival is not None and self._rival.role == "controller"

    @property
    def looks_free(self) -> bool:
        """Whether `try_acquire` is worth a request, for all that is known."""
        rival = self._rival
        return rival is None or rival.holder == self.identity or rival.abandoned

    def valid(self) -> bool:
        """Whether we may write. Once false it stays false, until `try_acquire`."""
        return _now() < self._valid_until

    def observe(self, body: Json | None) -> None:
        """What a watch saw; None if the Lease is gone."""
        self._rival = Sighting(body, self._rival) if body else None

    def try_acquire(self) -> bool:
        with self._lock:
            if self.valid():
                return True
            self._held = None
            self._acquired = _micro_time()
            if self._rival is None and self._write(None, USUAL):
                return True
            current = self._read(USUAL)
            self.observe(current)
            return self.looks_free and self._write(current and current["metadata"], USUAL)

    def release(self) -> None:
        """Never raises: a Lease that is left behind expires."""
        self._valid_until = -math.inf
        _RENEWER.remove(self)
        with self._lock, contextlib.suppress(GitsyncError):
            self._valid_until, held, self._held = -math.inf, self._held, None
            if held and not self._delete(held) and (ours := self._still_ours()):
                self._delete(ours)

    def renew(self) -> bool:
        """False if it is worth trying again soon."""
        with self._lock:
            try:
                if self._held and self.valid() and self._write(self._held, _IMPATIENT, renewing=True):
                    return True
                # A conflict can also come from our own renewal, whose answer was lost.
                if self.valid() and (ours := self._still_ours()):
                    return self._write(ours, _IMPATIENT, renewing=True)
            except GitsyncError:
                return False
            self._valid_until = -math.inf
            _RENEWER.remove(self)
            return True

    def _still_ours(self) -> Json | None:
        current = self._read(_IMPATIENT)
        if current and dig(current, "spec", "holderIdentity") == self.identity:
            return dict(current["metadata"])
        self._held = None
        self.observe(current)
        return None

    def _write(self, over: Json | None, patience: Patience, *, renewing: bool = False) -> bool:
        """Create the Lease, or replace the version `over`. False if someone else was first."""
        guards = {key: over[key] for key in ("uid", "resourceVersion")} if over else {}
        marks = {"labels": {ROLE: self._role}, "annotations": {_PROCESS: holder.fingerprint(), **self._news()}}
        # It never shrinks, since a rival would count the shorter time while we, with the answer lost, count the longer.
        duration = max(self.duration, _RENEWER.count * _RENEWALS // _MOST_RENEWALS_A_SECOND)
        spec = {"holderIdentity": self.identity, "leaseDurationSeconds": duration, "acquireTime": self._acquired}
        body = {"metadata": {"name": self._name, **guards, **marks}, "spec": {**spec, "renewTime": _micro_time()}}
        path = f"{LEASES.path(self._namespace, self._name if over else '')}?fieldManager={FIELD_MANAGER}"
        sent_at = _now()
        try:
            answer = self._client.request("PUT" if over else "POST", path, body=orjson.dumps(body), patience=patience)
        except ApiError as error:
            if error.code == 409 or (over and error.code == 404):
                return False
            raise
        metadata = orjson.loads(answer)["metadata"]
        self._held, self._rival = {key: metadata[key] for key in ("uid", "resourceVersion")}, None
        self.duration = duration
        if not renewing or self.valid():
            self._valid_until = sent_at + self.duration * VALID_SHARE
        if not renewing:
            _RENEWER.add(self)
        return True

    def _read(self, patience: Patience) -> Json | None:
        try:
            answer = self._client.request("GET", LEASES.path(self._namespace, self._name), patience=patience)
        except ApiError as error:
            if error.code == 404:
                return None
            raise
        return dict(orjson.loads(answer))

    def _delete(self, version: Json) -> bool:
        options = orjson.dumps({"preconditions": {key: version[key] for key in ("uid", "resourceVersion")}})
        try:
            self._client.request("DELETE", LEASES.path(self._namespace, self._name), body=options, patience=_IMPATIENT)
        except ApiError as error:
            return error.code != 409
        return True


def _micro_time() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class _Renewer:
    """One thread renews every Lease of the process, in rounds, so that it seldom wakes."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._due: dict[Lease, float] = {}
        self._running = False

    @property
    def count(self) -> int:
        return len(self._due)

    def add(self, lease: Lease) -> None:
        with self._changed:
            self._due[lease] = time.monotonic() + lease.duration / _RENEWALS
            self._changed.notify()
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name="leases", daemon=True).start()

    def remove(self, lease: Lease) -> None:
        with self._changed:
            self._due.pop(lease, None)

    def _run(self) -> None:
        while True:
            with self._changed:
                while (pause := min(self._due.values(), default=math.inf) - time.monotonic()) > 0:
                    self._changed.wait(None if pause == math.inf else pause)
                began = time.monotonic()
                waiting = [lease for lease, due in self._due.items() if due - began < lease.duration / _RENEWALS / 4]
            while waiting and time.monotonic() - began < _ROUND_SECONDS:
                self._renew(waiting.pop())
            with contextlib.suppress(RuntimeError):  # no thread starts while the process exits
                for_each(self._renew, waiting)  # any that are left: the server is far away or this process is busy

    def _renew(self, lease: Lease) -> None:
        try:
            settled = lease.renew()
        except Exception:  # every other Lease depends on this thread
            settled = False
        with self._changed:
            if lease in self._due:
                self._due[lease] = time.monotonic() + lease.duration / (_RENEWALS if settled else 30)


_RENEWER = _Renewer()
