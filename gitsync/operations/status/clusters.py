"""Asking several clusters at once, so that a slow one holds up no other."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from gitsync.kube.errors import Unreachable
from gitsync.model.errors import GitsyncError

_T = TypeVar("_T")
_FOR_THE_FIRST = 20.0
_FOR_THE_REST = 5.0  # once one cluster has answered


def in_each(contexts: Sequence[str], ask: Callable[[str], _T]) -> dict[str, _T | GitsyncError]:
    """The answer or the error of each context, in the order given."""
    answers: queue.SimpleQueue[tuple[str, _T | GitsyncError]] = queue.SimpleQueue()

    def run(context: str) -> None:
        try:
            answers.put((context, ask(context)))
        except Exception as error:
            answers.put((context, error if isinstance(error, GitsyncError) else GitsyncError.unexpected(error)))

    for context in contexts:
        threading.Thread(target=run, args=(context,), daemon=True).start()  # a pool would wait for it at exit
    began = time.monotonic()
    deadline = began + _FOR_THE_FIRST
    found: dict[str, _T | GitsyncError] = {}
    with suppress(queue.Empty):
        while len(found) < len(contexts):
            context, found[context] = answers.get(timeout=max(deadline - time.monotonic(), 0))
            if not isinstance(found[context], GitsyncError):
                deadline = min(deadline, time.monotonic() + _FOR_THE_REST)
    slow = f"the cluster has not answered within {time.monotonic() - began:.0f}s; give it longer with --context"
    return {context: found.get(context, Unreachable(slow)) for context in contexts}
