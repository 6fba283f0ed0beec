"""A counter that tells those who draw pages that something has changed."""

import threading


class Changes:
    def __init__(self) -> None:
        self.version = 0
        self._changed = threading.Condition()

    def announce(self) -> None:
        with self._changed:
            self.version += 1
            self._changed.notify_all()

    def wait(self, version: int, timeout: float) -> None:
        """Until `version` is past."""
        with self._changed:
            self._changed.wait_for(lambda: self.version != version, timeout)
