"""A soft limit on the Syncs that work at once. Without it, 1,000 that wake together starve their Leases."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

_SLOW = 10  # times `seconds`, for which a pass keeps its place while other passes keep ending
_BUSY_SHARE = 0.25  # of a core
_CALM_SECONDS = 0.02  # Syncs that one fetch has woken arrive closer together than this


@dataclass(eq=False)
class _Pass:
    entered: float = math.inf


class Limiter:
    """Lets only a few passes, or other jobs of a Sync, start at once. Those that have work to do go first.

    A pass that takes long gives up its place and runs on, so slow Syncs cannot keep the others out. That happens
    soon only if no pass ends and the process is idle. Otherwise it is merely busy, and more passes would slow it more.
    """

    def __init__(self, places: int = 8, seconds: float = 0.5, giving_way: float = 1.0) -> None:
        self._places, self._seconds, self._giving_way = places, seconds, giving_way
        self._queue, self._queue_behind = threading.Lock(), threading.Lock()  # only the first in each watches the clock
        self._changed = threading.Condition()
        self._inside: list[_Pass] = []  # the oldest is first
        self._urgent: set[_Pass] = set()  # those that wait for a place or have one, and have not given way
        self._last_busy = self._last_urgent = -math.inf

    @contextmanager
    def place(self) -> Iterator[Callable[[], None]]:
        """Gives a function for a pass that finds it has nothing urgent to do. It waits a while for the others."""
        mine = _Pass()
        with self._changed:
            self._urgent.add(mine)
        try:
            self._enter(mine)
            yield partial(self._give_way, mine)
        finally:
            self._leave(mine)

    def _enter(self, mine: _Pass) -> None:
        with self._queue, self._changed:
            while len(self._inside) >= self._places:
                entered = self._inside[0].entered
                until = min(max(entered, self._last_busy) + self._seconds, entered + _SLOW * self._seconds)
                if (wait := until - time.monotonic()) > 0:
                    self._wait(wait)
                else:
                    self._urgent.discard(self._inside.pop(0))
            mine.entered = time.monotonic()
            self._inside.append(mine)

    def _wait(self, seconds: float) -> None:
        began, used = time.monotonic(), time.process_time()
        self._changed.wait(seconds)
        if time.process_time() - used > _BUSY_SHARE * (time.monotonic() - began):
            self._last_busy = time.monotonic()

    def _leave(self, mine: _Pass) -> None:
        with self._changed:
            if mine in self._inside:
                self._inside.remove(mine)
                self._last_busy = time.monotonic()
            if mine in self._urgent:
                self._urgent.remove(mine)
                self._last_urgent = time.monotonic()
            self._changed.notify_all()

    def _give_way(self, mine: _Pass) -> None:
        self._leave(mine)
        deadline = time.monotonic() + self._giving_way
        with self._queue_behind:
            while (now := time.monotonic()) < deadline and (self._urgent or now < self._last_urgent + _CALM_SECONDS):
                time.sleep(_CALM_SECONDS / 2)
            self._enter(mine)
