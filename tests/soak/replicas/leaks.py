"""Looking for secret values in all that the replicas log, serve and leave on disk."""

import base64
import os
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tests.soak.replicas.rig import Replica
from tests.soak.tracked import Violation

Text = tuple[str, bytes]  # where it was found, and what it says

_ZLIB_OR_GZIP = 47


def check_secrecy(secrets: dict[str, str], texts: Iterable[Text]) -> None:
    """`secrets` says what each value is. It is also recognised inside base64, at any offset."""
    telltales = {value.encode(): what for value, what in secrets.items()}
    for value, what in list(telltales.items()):
        telltales |= {base64.b64encode(b"x" * shift + value)[4:-4]: what for shift in range(3)}
    for place, text in texts:
        for telltale, what in telltales.items():
            if (at := text.find(telltale)) >= 0:
                raise Violation(f"leaked secret: {what} is in {place}: {text[max(at - 300, 0) : at + 100]!r}")


class Traces:
    """Reads each part of a log and each version of a cached file once, and keeps it while a sequence may need it."""

    def __init__(self, replicas: list[Replica]) -> None:
        self._replicas = replicas
        self._lock = threading.Lock()
        self._offsets = dict.fromkeys(replicas, 0)
        self._stamps: dict[str, tuple[int, int]] = {}
        self._texts: list[tuple[float, Text]] = []

    def collect(self) -> None:
        with self._lock:
            found = [text for each in self._replicas for text in (self._log(each), *self._new_files(each.cache))]
            self._texts += [(time.monotonic(), text) for text in found]

    def since(self, start: float) -> list[Text]:
        self.collect()
        metrics = [(f"the metrics of {each.name}", each.ask("/metrics") or b"") for each in self._replicas]
        return metrics + self.kept(start)

    def kept(self, start: float) -> list[Text]:
        return [text for at, text in self._texts if at >= start]

    def forget_before(self, start: float) -> None:
        with self._lock:
            self._texts = [(at, text) for at, text in self._texts if at >= start]

    def left_behind(self) -> list[Text]:
        """Once the replicas have stopped. While they run, helm and kustomize get plaintext in a temporary folder."""
        return [text for replica in self._replicas for text in self._new_files(replica.scratch)]

    def _log(self, replica: Replica) -> Text:
        with replica.log.open("rb") as log:
            log.seek(self._offsets[replica])
            text = log.read()
        text = text[: text.rfind(b"\n") + 1]
        self._offsets[replica] += len(text)
        return f"the log of {replica.name}", text

    def _new_files(self, folder: Path) -> Iterator[Text]:
        for parent, _, names in os.walk(folder):
            for path in (f"{parent}/{name}" for name in names):
                with suppress(FileNotFoundError, NotADirectoryError):
                    found = os.stat(path)
                    if self._stamps.get(path) != (stamp := (found.st_mtime_ns, found.st_size)):
                        self._stamps[path] = stamp
                        yield path, _with_unpacked(Path(path).read_bytes())


def _with_unpacked(data: bytes) -> bytes:
    with suppress(zlib.error):
        return data + zlib.decompressobj(_ZLIB_OR_GZIP).decompress(data)
    return data
