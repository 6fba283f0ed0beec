"""Polling git apart from the passes, so that a slow remote holds up no event, and one fetch serves many Syncs."""

import math
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress

from gitsync.engine.access import Access
from gitsync.kube.client import Client
from gitsync.kube.lease import POLLED, POLLING
from gitsync.kube.live import Live
from gitsync.model.errors import GitsyncError
from gitsync.model.sync_object import SyncObject
from gitsync.model.times import timestamp
from gitsync.sources.source import Source

_SPREAD_SECONDS = 5.0


def _repository_key(repo: str) -> str:
    return repo.rstrip("/").removesuffix(".git")


class Poller:
    """Fetches from git for all workers. A remote has one fetch at a time, which serves every Sync that waits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Source, list[tuple[float, Callable[[bool], None]]]] = {}
        self._epochs: dict[str, float] = {}

    def next_tick(self, repo: str, interval: float, now: float) -> float:
        """The Syncs of one repository tick together, and different repositories a little apart."""
        key = _repository_key(repo)
        epoch = self._epochs.setdefault(key, now - zlib.crc32(key.encode()) / 2**32 * _SPREAD_SECONDS)
        return epoch + (math.floor((now - epoch) / interval + 1e-6) + 1) * interval

    def keep_only(self, repos: set[str]) -> None:
        for key in set(self._epochs).difference(map(_repository_key, repos)):
            self._epochs.pop(key, None)

    def poll(self, remote: Source, since: float, done: Callable[[bool], None]) -> None:
        """Calls `done` once `remote.fetch(since)` would return or fail at once, with whether it would return."""
        with self._lock:
            if remote not in self._waiting:
                self._waiting[remote] = []
                threading.Thread(target=self._serve, args=(remote,), name="poll", daemon=True).start()
            self._waiting[remote].append((min(since, time.monotonic()), done))

    def _serve(self, remote: Source) -> None:
        while True:
            with self._lock:
                waiting, self._waiting[remote] = self._waiting[remote], []
                if not waiting:
                    del self._waiting[remote]
                    return
            has_answered = False
            with suppress(Exception):  # the pass asks again, and reports it
                remote.fetch(max(since for since, _ in waiting))
                has_answered = True
            for _, done in waiting:
                done(has_answered)


class PollState:
    """Follows one Sync's poll of git from wanted, through under way, to done.

    A poll is known by its `since`, the time after which the remote must have been asked. Polls that are wanted while
    one is under way become a single later one.
    """

    def __init__(self, poller: Poller, client: Client, trusted_namespace: str, wake: Callable[[], None]) -> None:
        self._poller, self._client, self._trusted_namespace, self._wake = poller, client, trusted_namespace, wake
        self._lock = threading.Lock()
        self._wanted: float | None = None
        self._under_way: Source | None = None
        self._done: float | None = None
        self._began = 0.0  # of the poll under way
        self._answered: float | None = None
        self._seen: float | None = None
        self.secret = Live(client)  # the gitSecret, kept so that a poll makes no request

    def want(self, since: float) -> None:
        with self._lock:
            self._wanted = max(since, self._wanted or since)
        self._wake()

    def start(self, sync: SyncObject) -> None:
        """Starts a poll if one is wanted, unless one of the same remote is under way."""
        if self._wanted is None:
            return
        remote = self._remote(sync)
        with self._lock:
            if remote and remote is self._under_way:
                return
            since, self._wanted, self._under_way = self._wanted, None, remote
            self._began = time.monotonic()

        def done(has_answered: bool) -> None:
            with self._lock:
                if self._under_way is remote:
                    self._under_way, self._done = None, since
                    self._answered = since if has_answered else self._answered
            self._wake()

        if remote:
            self._poller.poll(remote, since, done)
        else:
            done(False)

    def take(self) -> float | None:
        with self._lock:
            done, self._done = self._done, None
        return done

    def seen(self, since: float, *, may_lack_git: bool) -> None:
        """A pass has ended that went by a poll made at or after `since`. A failure or a rollback proves no answer."""
        if not may_lack_git or since == self._answered:
            self._seen = max(since, self._seen or since)

    def news(self) -> dict[str, str]:
        """For the Sync's Lease, so that `status` and the dashboard can tell how fresh the status is."""
        moments = {POLLED: self._seen, POLLING: self._began if self._under_way else None}
        epoch = time.time() - time.monotonic()
        return {key: "" if moment is None else timestamp(epoch + moment) for key, moment in moments.items()}

    def forget_secret(self) -> None:
        self.secret = Live(self._client)

    def _remote(self, sync: SyncObject) -> Source | None:
        with suppress(GitsyncError):  # the pass meets the same error, and reports it
            if not sync.spec.suspend:
                self.secret.refresh(everything=False)
                return Access(sync, self._client, self._trusted_namespace, self.secret.get).remote()
        return None
