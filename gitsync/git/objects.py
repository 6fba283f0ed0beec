"""Commits and their files, read from a mirror by id."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from gitsync.git.mirror import Damaged, Mirror
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.limits import FILE_BYTES
from gitsync.model.revision import File

_KINDS: dict[bytes, Literal["link", "submodule"]] = {b"120000": "link", b"160000": "submodule"}
_HEADER_BYTES = 100
_LISTING_BYTES = 64 * 1024 * 1024


class GitObject(NamedTuple):
    id: str
    content: bytes


def object_id(kind: bytes, content: bytes, *, sha256: bool = False) -> str:
    digest = hashlib.new("sha256" if sha256 else "sha1", b"%s %d\0" % (kind, len(content)), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


def read_objects(mirror: Mirror, names: Sequence[str], size: int = FILE_BYTES) -> list[GitObject | None]:
    """Several objects of `size` bytes in all from one process, each checked against its id. None is a missing one."""
    request = "".join(f"{name}\n" for name in names).encode()
    output = mirror.output("cat-file", "--batch", "--buffer", stdin=request, limit=size + _HEADER_BYTES * len(names))
    objects: list[GitObject | None] = []
    start = 0
    for _ in names:
        end = output.find(b"\n", start)
        header = output[start:end].split()
        start = end + 1
        if len(header) != 3:
            objects.append(None)
            continue
        id, content = header[0].decode(), output[start : start + int(header[2])]
        if object_id(header[1], content, sha256=len(id) == 64) != id:
            raise Damaged("an object in the git cache is damaged")
        objects.append(GitObject(id, content))
        start += len(content) + 1
    return objects


def refuse_large(files: Mapping[str, File]) -> None:
    message = f"the file is larger than the limit of {FILE_BYTES >> 20} MiB"
    if problems := [Problem(message, path) for path, file in files.items() if file.size > FILE_BYTES]:
        raise Refused(problems)


class Commit:
    """A commit, and the Tree of its files."""

    def __init__(self, mirror: Mirror, stored: GitObject, neighbour: "Commit | None") -> None:
        """The listing is worked out from a `neighbour`'s, so a small change costs little in a large repository."""
        self._mirror = mirror
        self.id = stored.id
        headers, _, self.message = stored.content.decode(errors="replace").partition("\n\n")
        committer = next((line for line in headers.split("\n") if line.startswith("committer ")), "")
        seconds = committer.rpartition(">")[2].strip().partition(" ")[0]
        self.committed = float(seconds) if seconds.isdecimal() and len(seconds) < 12 else 0.0
        try:
            self.files: Mapping[str, File] = self._changed_from(neighbour) if neighbour else self._listed()
        except Damaged:  # the neighbour may have been force-pushed away
            self.files = self._listed()

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = {path: self.files[path] for path in paths}
        refuse_large(wanted)
        sizes = {file.id: file.size for file in wanted.values() if file.size}
        blobs = self._mirror.healing(lambda: self._blobs(sizes)) if sizes else {}
        return {path: blobs.get(file.id, b"") for path, file in wanted.items()}

    def _blobs(self, sizes: Mapping[str, int]) -> dict[str, bytes]:
        blobs = dict(filter(None, read_objects(self._mirror, list(sizes), sum(sizes.values()) + FILE_BYTES)))
        if len(blobs) != len(sizes):
            raise Damaged(f"the files of commit {self.id[:12]} are no longer in {self._mirror.location.address}")
        return blobs

    def _listed(self) -> dict[str, File]:
        files = {}
        for row in self._mirror.output("ls-tree", "-rlz", self.id, limit=_LISTING_BYTES).split(b"\0")[:-1]:
            facts, _, path = row.partition(b"\t")
            mode, _, id, size = facts.split()
            files[_text(path)] = _file(mode, id, size)
        return _checked(files)

    def _changed_from(self, neighbour: "Commit") -> dict[str, File]:
        fields = self._mirror.output("diff-tree", "-rz", neighbour.id, self.id, limit=_LISTING_BYTES).split(b"\0")
        files = dict(neighbour.files)
        written: list[tuple[str, bytes, bytes]] = []
        for facts, path in zip(fields[:-1:2], fields[1::2], strict=True):
            _, mode, _, id, status = facts.split()
            if status == b"D":
                files.pop(_text(path), None)
            else:
                written.append((_text(path), mode, id))
        request = b"".join(id + b"\n" for _, _, id in written)
        sizes = self._mirror.output("cat-file", "--batch-check=%(objectsize)", stdin=request) if written else b""
        reshaped = False
        for (name, mode, id), size in zip(written, sizes.splitlines(), strict=True):
            reshaped |= name not in files
            files[name] = _file(mode, id, size)
        return _checked(dict(sorted(files.items()))) if reshaped else files


def _text(path: bytes) -> str:
    return path.decode(errors="backslashreplace")


def _file(mode: bytes, id: bytes, size: bytes) -> File:
    kind = _KINDS.get(mode)
    if kind != "submodule" and not size.isdigit():
        raise Damaged("a file is missing from the git cache")
    return File(id.decode(), 0 if kind == "submodule" else int(size), kind or "file")


def _checked(files: dict[str, File]) -> dict[str, File]:
    """A crafted commit can hold paths that no checkout could, and these would escape a folder they are written to."""
    folders = {path.rpartition("/")[0] for path in files if "/" in path}
    suspects = [path for path in files if path.endswith((".", "/"))]
    for folder in folders:
        steps = folder.split("/")
        if any(steps[end] in ("", ".", "..") or "/".join(steps[: end + 1]) in files for end in range(len(steps))):
            raise GitsyncError(f"the commit holds an impossible folder, {folder!r}", reason="RenderFailed")
    if bad := [path for path in suspects if path.rpartition("/")[2] in ("", ".", "..")]:
        raise GitsyncError(f"the commit holds an impossible file, {bad[0]!r}", reason="RenderFailed")
    return files
