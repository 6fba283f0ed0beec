"""A mirror as a GitPython `Repo`. Importing GitPython is slow and needs git, so only `Mirror.opened` imports this."""

import configparser
import io
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import git
from gitdb.base import OStream

from gitsync.model.errors import GitsyncError
from gitsync.model.limits import FILE_BYTES
from gitsync.sources.git.command import ALWAYS_SET, bare_environment
from gitsync.sources.git.failures import Damaged
from gitsync.sources.git.objects import GitObject, object_id

# GitPython takes ids of 20 bytes only. In a SHA-256 repository it is shown the first 20, which git accepts as well.
_LONG_IDS = {
    b"tree": re.compile(rb"([0-7]+ [^\0]+\0.{20}).{12}", re.DOTALL),
    b"commit": re.compile(rb"((?:\Atree|(?<=[0-9a-f]{64})\nparent) [0-9a-f]{40})[0-9a-f]{24}"),
}


class _Missing(Damaged):
    """git knows no single object by that name."""


class _Git(git.Git):
    """Runs git without this machine's configuration."""

    def execute(self, command: Any, **options: Any) -> Any:  # type: ignore[override]
        environment = {**bare_environment(), **ALWAYS_SET, "GIT_DIR": str(self.working_dir)}
        # GitPython can only add to this process's environment, so env(1) takes the rest away.
        unset = [word for name in list(os.environ) if name and name not in environment for word in ("-u", name)]
        options |= {"env": environment, "start_new_session": True}  # or Ctrl-C would look like damage to the mirror
        return super().execute(["env", *unset, *command], **options)

    def _parse_object_header(self, header_line: Any) -> tuple[str, Any, int]:
        """GitPython's own refuses SHA-256 ids, and raises one error for a missing object and for a git that died."""
        match header_line.split():
            case [id, kind, size]:
                return id.decode(), kind, int(size)
            case [_, _]:
                raise _Missing("an object is missing from the git cache")
        raise Damaged("git cannot read the git cache")


class _CheckedObjects(git.GitCmdObjectDB):
    """git hands out a damaged object without noticing, so each one is checked against its id."""

    def read(self, name: str) -> GitObject:
        found: Any = self._git.stream_object_data(name)
        id, kind, size, stream = found
        if size > FILE_BYTES:
            while stream.read(FILE_BYTES):  # GitPython would read the rest in one piece
                pass
            raise GitsyncError(f"the git object {id[:12]} is larger than the limit of {FILE_BYTES >> 20} MiB")
        content = stream.read()
        if object_id(kind, content, sha256=len(id) == 64) != id:
            raise Damaged("an object in the git cache is damaged")
        return GitObject(id, kind, content)

    def stream(self, binsha: bytes) -> OStream:
        id, kind, content = self.read(binsha.hex())
        if len(id) == 64 and kind in _LONG_IDS:
            content = _LONG_IDS[kind].sub(rb"\1", content)
        return OStream(binsha, kind, len(content), io.BytesIO(content))


class Repository(git.Repo):
    """GitPython's view of one mirror, for one thread and one piece of work.

    A `Repo` talks to its child processes over pipes, so threads that share one get each other's answers, and the
    children live until it is closed. Use it only through `opened`, and keep none of its objects beyond that block.
    """

    GitCommandWrapperType = _Git
    odb: _CheckedObjects

    def find(self, name: str) -> GitObject | None:
        """The object as it is stored, under its full id."""
        try:
            return self.odb.read(name)
        except _Missing:
            return None

    def commit_at(self, id: str) -> git.Commit:
        return git.Commit(self, bytes.fromhex(id[:40]))


@contextmanager
def opened(path: Path) -> Iterator[Repository]:
    try:
        with closing(Repository(path, odbt=_CheckedObjects, expand_vars=False)) as repository:
            repository.git._working_dir = path  # not the folder that GIT_COMMON_DIR names when a git hook runs us
            yield repository
    except (git.GitError, configparser.Error, UnicodeError, OSError):  # their text would show the mirror's path
        raise Damaged("git cannot read the git cache") from None
