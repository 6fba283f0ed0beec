"""Reading from a cluster on another thread, so that a slow one holds up no page."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from gitsync.kube.errors import ApiError, Unreachable
from gitsync.model.errors import GitsyncError

_T = TypeVar("_T")
PATIENCE = 3.0
_RETRY_SECONDS = 2.0


@dataclass(frozen=True)
class Reading(Generic[_T]):
    value: _T | None = None  # the latest that was read; an outage keeps it, and a refusal does not
    error: GitsyncError | None = None
    stamp: Hashable = None
    read_at: float = 0.0  # when `value` was asked for, by time.monotonic()


@dataclass
class _Slot(Generic[_T]):
    reading: Reading[_T] = field(default_factory=Reading)
    began: float = 0.0
    done: threading.Event | None = None


class Readings(Generic[_T]):
    """Keeps the latest answer for each of at most `most` keys. One key has one read under way at a time."""

    def __init__(self, most: int, on_late_answer: Callable[[], None]) -> None:
        self._most, self._on_late_answer = most, on_late_answer
        self._lock = threading.Lock()
        self._slots: dict[Hashable, _Slot[_T]] = {}  # the one that was used longest ago comes first

    def last(self, key: Hashable) -> Reading[_T]:
        """It asks nothing."""
        return self._slots.get(key, _Slot()).reading

    def get(self, key: Hashable, stamp: Hashable, read: Callable[[], _T], patience: float = PATIENCE) -> Reading[_T]:
        """Reads again unless the last answer has this `stamp`. It waits only for a read that began under `patience`
        seconds ago, and otherwise gives the last answer, whose stamp then differs.
        """
        for _ in range(2):  # the read that is under way may be for an earlier stamp
            slot, done = self._begin(key, stamp, read)
            if done is None or not done.wait(slot.began + patience - time.monotonic()) or slot.reading.stamp == stamp:
                break
        return slot.reading

    def _begin(
        self, key: Hashable, stamp: Hashable, read: Callable[[], _T]
    ) -> tuple[_Slot[_T], threading.Event | None]:
        with self._lock:
            slot = self._slots[key] = self._slots.pop(key, _Slot())
            if len(self._slots) > self._most:
                del self._slots[next(iter(self._slots))]
            is_worth_retrying = slot.reading.error and time.monotonic() - slot.began > _RETRY_SECONDS
            if slot.done is None and (slot.reading.stamp != stamp or is_worth_retrying):
                slot.began, slot.done = time.monotonic(), threading.Event()
                threading.Thread(target=self._read, args=(slot, slot.done, stamp, read), daemon=True).start()
            return slot, slot.done

    def _read(self, slot: _Slot[_T], done: threading.Event, stamp: Hashable, read: Callable[[], _T]) -> None:
        try:
            reading = Reading(read(), None, stamp, slot.began)
        except Exception as raised:
            error = raised if isinstance(raised, GitsyncError) else GitsyncError.unexpected(raised)
            is_outage = isinstance(error, Unreachable) or (isinstance(error, ApiError) and error.code >= 429)
            reading = Reading(slot.reading.value if is_outage else None, error, stamp, slot.reading.read_at)
        with self._lock:
            is_late = time.monotonic() - slot.began > 1.0
            slot.reading, slot.done = reading, None
        done.set()
        if is_late:
            self._on_late_answer()
