"""The local copy of a remote repository."""

import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from gitsync.model.errors import GitsyncError
from gitsync.sources.git import cache, failures
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.command import GitOutput, bare_environment, require_git, run_git
from gitsync.sources.git.connection import Connection
from gitsync.sources.git.failures import Damaged
from gitsync.sources.git.listing import Lister
from gitsync.sources.git.refs import OBJECT_ID, Refs
from gitsync.sources.git.urls import Location

if TYPE_CHECKING:
    from gitsync.sources.git.repository import Repository

T = TypeVar("T")

_CONTENTS_FILE = "contents.json"
_REMOTE_HEAD = "refs/remote/HEAD"
_LAST_FETCHED = "refs/remote/last"  # lets the next fetch by id tell the server what we have
# As a pattern, HEAD may be missing: a remote whose default branch does not exist is still fetched.
_EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", f"+HEAD*:{_REMOTE_HEAD}*")
_FETCH = (
    *("fetch", "--progress", "--prune", "--no-tags", "--update-shallow", "--no-auto-gc", "--no-write-fetch-head"),
    *("--no-write-commit-graph", "--no-recurse-submodules", "--no-show-forced-updates"),
)
_ONE_COMMIT = "--depth=1"
_NO_SHALLOW_FETCH = re.compile("does not support shallow")
_PASSING_FAULT = re.compile("unable to access|unable to connect|ssh: |early EOF")
_CONFIG = """\
[core]
\trepositoryformatversion = 1
\tbare = true
\tfsync = none
\tlogAllRefUpdates = false
\tfilesRefLockTimeout = 2000
[advice]
\tfetchShowForcedUpdates = false
[gc]
\tcruftPacks = true
[pack]
\tthreads = 1
[extensions]
\tobjectFormat = {object_format}
"""


class _Contents(NamedTuple):
    """What a mirror holds. It is saved in the mirror once that is true."""

    refs: Refs  # as the remote last listed them
    kept: frozenset[str] = frozenset()  # the refs whose commits are here, by full name
    is_whole: bool = False  # every branch and tag is here, with all its history

    @classmethod
    def read(cls, mirror: Path) -> "_Contents":
        try:
            refs, kept, is_whole = json.loads((mirror / _CONTENTS_FILE).read_bytes())
            return cls(Refs(*refs), frozenset(kept), is_whole)
        except (OSError, ValueError, TypeError):
            raise Damaged("the git cache is empty") from None

    def save(self, mirror: Path) -> None:
        draft = mirror / f"{_CONTENTS_FILE}.new"
        draft.write_text(json.dumps([self.refs, sorted(self.kept), self.is_whole]))
        draft.replace(mirror / _CONTENTS_FILE)


class Mirror:
    """A bare copy of one remote repository in the cache, shared by every process with the same URL and credentials.

    It starts with only the commits that are asked for, and keeps up with each branch or tag that has been asked for.
    Once something needs history, or the server hands out no single commit, it becomes a whole copy and stays one.

    It holds nothing that the remote cannot give again, so it may be deleted at any time, and is rebuilt when it is
    damaged. Writers hold a file lock. Readers hold none, so a hanging fetch never blocks them.
    """

    def __init__(self, location: Location, auth: GitAuth) -> None:
        self.connection = Connection(location, auth)
        # An earlier release would take a shallow mirror for a whole one, so it must not find this one.
        self.path = cache.mirrors_folder() / f"{self.connection.fingerprint}-2.git"
        self._lister = Lister(self.connection)
        self._packer = cache.Packer(self.path)

    def opened(self) -> "AbstractContextManager[Repository]":
        """For reading, by this thread alone. Its child processes end with the block."""
        require_git()
        from gitsync.sources.git.repository import opened

        return opened(self.path)

    def run(self, *arguments: str, variables: Mapping[str, str] = {}, **options: Any) -> GitOutput:
        """Run a git that needs no network."""
        return run_git(arguments, {**bare_environment(), **variables, "GIT_DIR": str(self.path)}, **options)

    def output(self, *arguments: str, **options: Any) -> bytes:
        result = self.run(*arguments, **options)
        if result.status:
            raise Damaged(f"git {arguments[0]} failed in the git cache: {self.connection.explained(result.stderr)}")
        return result.stdout

    def refs(self) -> Refs:
        """As the remote last listed them to any process."""
        return _Contents.read(self.path).refs

    def fetch(self, wanted: Callable[[Refs], Collection[str]]) -> Refs:
        """List the remote's refs, and fetch the commits of those that `wanted` names or that were wanted before."""
        with cache.locked(self.path):
            refs = self._lister.refs()
            names = frozenset(wanted(refs))
            try:
                self._update(self.path, refs, names)
            except Damaged as damage:
                self._rebuild(refs, names, full=failures.is_disk_full(str(damage)))
        self._packer.consider()
        return refs

    def fetch_object(self, id: str) -> None:
        """Fetch one commit or tag, if the remote has it. Only a whole copy can tell what a short id names."""
        self._writing(lambda: self._fetch_object(id))

    def fetch_ref(self, name: str) -> None:
        """Fetch a ref that is neither branch nor tag, with its history. No ref is kept for it."""
        self.deepen()
        self._writing(lambda: self._fetch(self.path, [name]))

    def deepen(self) -> None:
        """Make it a whole copy."""

        def unless_whole() -> None:
            if not (contents := _Contents.read(self.path)).is_whole:
                self._fetch_everything(self.path, contents)

        with suppress(Damaged):
            if _Contents.read(self.path).is_whole:
                return
        self._writing(unless_whole)

    def healing(self, read: Callable[[], T], *ids: str) -> T:
        """The result of `read`, which needs the objects `ids`, after rebuilding the mirror if that is what it takes."""
        with suppress(Damaged):
            return read()

        def refetched() -> T:
            with suppress(Damaged):
                return read()  # another thread or process was rebuilding it
            for id in dict.fromkeys(ids):  # a rebuilt mirror lacks the commits that no ref names
                self._fetch_object(id)
            return read()

        return self._writing(refetched)

    def _writing(self, work: Callable[[], T]) -> T:
        with cache.locked(self.path):
            try:
                return work()
            except Damaged as damage:
                self._rebuild(self._lister.refs(), frozenset(), full=failures.is_disk_full(str(damage)))
                return work()

    def _update(self, path: Path, refs: Refs, wanted: frozenset[str]) -> None:
        old = _Contents.read(path)
        if _object_format(refs) != _object_format(old.refs):
            raise Damaged("the remote has another object format than the git cache")
        new = old._replace(refs=refs, kept=frozenset(name for name in old.kept | wanted if refs.id_of(name)))
        if old.is_whole and refs != old.refs:
            self._fetch_everything(path, new)
        elif new != old:
            if not old.is_whole and not self._fetch_kept(path, old, new):
                self._fetch_everything(path, new)
            else:
                new.save(path)

    def _fetch_kept(self, path: Path, old: _Contents, new: _Contents) -> bool:
        """By their ids, so that a ref which moves meanwhile still gives the commit that was listed."""

        def refspecs(names: Collection[str]) -> list[str]:
            return [f"+{new.refs.id_of(name)}:{_local(name)}" for name in sorted(names)]

        if gone := old.kept - new.kept:  # first, since `release` would be in the way of `release/1`
            self.output("update-ref", "--stdin", stdin=b"".join(b"delete %s\n" % os.fsencode(_local(n)) for n in gone))
        moved = [name for name in old.kept & new.kept if new.refs.id_of(name) != old.refs.id_of(name)]
        # A ref that has moved is fetched back to where it was, which keeps earlier releases at hand for a rollback.
        return self._try_fetch(path, refspecs(moved)) and self._try_fetch(
            path, refspecs(new.kept - old.kept), _ONE_COMMIT
        )

    def _fetch_object(self, id: str) -> None:
        contents = _Contents.read(self.path)
        depth = [] if contents.is_whole else [_ONE_COMMIT]
        is_here = OBJECT_ID.fullmatch(id) and self._try_fetch(self.path, [f"+{id}:{_LAST_FETCHED}"], *depth)
        if not is_here:
            self._fetch_everything(self.path, contents)

    def _fetch_everything(self, path: Path, contents: _Contents) -> None:
        is_shallow = not contents.is_whole and (path / "shallow").exists()
        self._fetch(path, _EVERYTHING, *(["--unshallow"] if is_shallow else []))
        contents._replace(is_whole=True).save(path)

    def _try_fetch(self, path: Path, refspecs: Sequence[str], *options: str) -> bool:
        """False if the server will not give these, or not in this way. Servers have no one wording for that."""
        if not refspecs:
            return True
        result = self.connection.run(path, [*_FETCH, *options], *refspecs)
        if not result.status:
            return True
        if _NO_SHALLOW_FETCH.search(result.stderr):
            return False
        error = self._failure(result.stderr)
        if isinstance(error, Damaged) or error.reason == "GitAuthFailed" or _PASSING_FAULT.search(result.stderr):
            raise error
        return False

    def _fetch(self, path: Path, refspecs: Sequence[str], *options: str) -> None:
        result = self.connection.run(path, [*_FETCH, *options], *refspecs)
        if result.status:
            raise self._failure(result.stderr)

    def _failure(self, stderr: str) -> GitsyncError:
        error = self.connection.failure("fetch", stderr)
        return error if failures.remote_fault(stderr) and not _NO_SHALLOW_FETCH.search(stderr) else Damaged(str(error))

    def _rebuild(self, refs: Refs, wanted: frozenset[str], *, full: bool) -> None:
        """Fetch into a new folder, so that the old one goes on serving if the remote is down."""
        fresh = self.path.with_suffix(".new")
        old = _Contents(refs)
        with suppress(Damaged):
            old = _Contents.read(self.path)
        cache.sweep(self.path, short_of_space=full)
        try:
            _create(fresh, refs)
            if old.is_whole:  # someone may be counting on its history right now
                self._fetch_everything(fresh, _Contents(refs))
            else:
                self._update(fresh, refs, wanted | old.kept)
            cache.remove(self.path)
            fresh.rename(self.path)
        except GitsyncError as error:
            if failures.is_disk_full(str(error)):
                cache.sweep(self.path, short_of_space=True)  # room for the next attempt
            raise GitsyncError(str(error), reason=error.reason) from None
        finally:
            shutil.rmtree(fresh, ignore_errors=True)


def _local(name: str) -> str:
    return _REMOTE_HEAD if name == "HEAD" else name


def _object_format(refs: Refs) -> str:
    return "sha256" if len(next(iter(refs.ids.values()), refs.head)) == 64 else "sha1"


def _create(path: Path, refs: Refs) -> None:
    """What `git init --bare` would write, with no templates and always with refs as files."""
    cache.remove(path)
    for folder in ("objects/pack", "refs/heads"):
        (path / folder).mkdir(parents=True)
    (path / "config").write_text(_CONFIG.format(object_format=_object_format(refs)))
    (path / "HEAD").write_text("ref: refs/heads/HEAD\n")  # no branch has this name
    _Contents(refs).save(path)
