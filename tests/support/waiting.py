"""Waiting for a state, never for a time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(probe: Callable[[], T | None], timeout: float = 90) -> T:
    """Calls `probe` until it returns something truthy, and returns that.

    A failed assertion, or a lookup in an object that is not there yet, counts as "not yet".
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            result = probe()
            if result:
                return result
            failure: Exception = AssertionError(f"it last returned {result!r}")
        except (AssertionError, LookupError, TypeError) as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still not so after {timeout:g}s: {failure}") from failure
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
