"""A commit and its files."""

import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from gitsync.model.errors import GitsyncError
from gitsync.model.limits import DEPTH
from gitsync.model.revision import File
from gitsync.sources.git.mirror import Mirror
from gitsync.sources.git.objects import printable_path, refuse_large

if TYPE_CHECKING:
    import git

_MOST_PATHS = 500_000  # a few small trees that name each other many times can stand for billions
_LONGEST_AUTHOR = 200
_LAST_SECOND = 10**11


class _Folder(NamedTuple):
    id: str
    entries: dict[str, "File | _Folder"]  # by path from the root
    paths: int = 0  # at any depth

    def files(self) -> Iterator[tuple[str, File]]:
        for path, entry in self.entries.items():
            if isinstance(entry, _Folder):
                yield from entry.files()
            else:
                yield path, entry


def _author(commit: "git.Commit") -> str:
    name, email = commit.author.name or "", commit.author.email
    return (f"{name} <{email}>" if email else name)[:_LONGEST_AUTHOR].encode(errors="replace").decode()


class Commit:
    """One commit of a mirror, and the Tree of its files.

    The files are listed once, and their content is read on demand. It keeps plain values only, none of GitPython's
    objects, so it never changes, threads can share it, and it holds no process open.
    """

    def __init__(self, mirror: Mirror, id: str, commit: "git.Commit", neighbour: "Commit | None") -> None:
        """It shares a `neighbour`'s unchanged folders, so a small change costs little in a large repository."""
        self._mirror = mirror
        self.id = id
        self.message, self.author, self.committed = "", "", 0.0
        try:
            with suppress(LookupError):  # the commit names an encoding that Python does not know
                self.message = str(commit.message)
                self.author = _author(commit)
                self.committed = float(commit.committed_date if commit.committed_date < _LAST_SECOND else 0)
            self._root: _Folder = self._listed(commit.tree, neighbour._root if neighbour else None, _MOST_PATHS)
        except ValueError as error:
            # A crafted commit can hold paths that no checkout could, which would escape a folder they are written to.
            message = f"commit {id[:12]} is malformed or holds an impossible path: {printable_path(str(error))[:200]}"
            raise GitsyncError(message, reason="RenderFailed") from None
        self.files: Mapping[str, File] = dict(self._root.files())

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = {path: self.files[path] for path in paths}
        refuse_large(wanted)
        ids = {file.id for file in wanted.values() if file.size}
        blobs = self._mirror.healing(lambda: self._blobs(ids), self.id) if ids else {}
        return {path: blobs.get(file.id, b"") for path, file in wanted.items()}

    def _blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        with self._mirror.opened() as repository:
            return {id: repository.odb.read(id).content for id in ids}

    def _listed(self, tree: "git.Tree", old: File | _Folder | None, room: int) -> _Folder:
        if not isinstance(old, _Folder):
            old = _Folder("", {})
        if old.id == tree.hexsha:
            return old
        entries: dict[str, File | _Folder] = {}
        paths = 0
        for item in tree:
            path, id = printable_path(str(item.path)), item.binsha.hex()
            if path in entries or path.rpartition("/")[2] in ("", ".", "..") or path.count("/") > DEPTH:
                raise ValueError(repr(path))
            before = old.entries.get(path)
            if item.type == "tree":
                entries[path] = folder = self._listed(item, before, room - paths)
                paths += folder.paths
            elif item.type == "blob":
                size = before.size if isinstance(before, File) and before.id == id and before.size else item.size
                entries[path] = File(id, size, "link" if stat.S_ISLNK(item.mode) else "file")
            else:
                entries[path] = File(id, 0, "submodule")
            if (paths := paths + 1) > room:
                raise GitsyncError(f"commit {self.id[:12]} holds more than the limit of {_MOST_PATHS:,} paths")
        return _Folder(tree.hexsha, entries, paths)
