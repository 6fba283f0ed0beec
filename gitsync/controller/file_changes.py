"""Noticing that a file has changed."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


class FileChanges:
    """Compares content by path, because the kubelet updates a mounted Secret by swapping a link above the file."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._digests = {path: _digest(path) for path in paths}

    @property
    def unreadable(self) -> list[Path]:
        return [path for path, digest in self._digests.items() if digest is None]

    def changed(self) -> Path | None:
        return next((path for path, digest in self._digests.items() if _digest(path) != digest), None)


def _digest(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None
