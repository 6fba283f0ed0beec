"""Polling git apart from the passes, so that a slow remote holds up no event, and one fetch serves many Syncs."""

import math
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress

from gitsync.git.remote import Remote

_SPREAD_SECONDS = 5.0


def repository_key(repo: str) -> str:
    return repo.rstrip("/").removesuffix(".git")


class Poller:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Remote, list[tuple[float, Callable[[], None]]]] = {}
        self._epochs: dict[str, float] = {}

    def next_tick(self, repo: str, interval: float, now: float) -> float:
        """The Syncs of one repository tick together, and different repositories a little apart."""
        key = repository_key(repo)
        epoch = self._epochs.setdefault(key, now - zlib.crc32(key.encode()) / 2**32 * _SPREAD_SECONDS)
        return epoch + (math.floor((now - epoch) / interval + 1e-6) + 1) * interval

    def keep_only(self, repos: set[str]) -> None:
        for key in set(self._epochs).difference(map(repository_key, repos)):
            self._epochs.pop(key, None)

    def poll(self, remote: Remote, since: float, done: Callable[[], None]) -> None:
        """Calls `done` once `remote.fetch(since)` would return or fail at once."""
        with self._lock:
            if remote not in self._waiting:
                self._waiting[remote] = []
                threading.Thread(target=self._serve, args=(remote,), name="poll", daemon=True).start()
            self._waiting[remote].append((min(since, time.monotonic()), done))

    def _serve(self, remote: Remote) -> None:
        while True:
            with self._lock:
                waiting, self._waiting[remote] = self._waiting[remote], []
                if not waiting:
                    del self._waiting[remote]
                    return
            with suppress(Exception):  # the pass asks again, and reports it
                remote.fetch(max(since for since, _ in waiting))
            for _, done in waiting:
                done()
