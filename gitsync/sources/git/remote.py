"""A remote repository, as the rest of gitsync sees it."""

import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import ClassVar, NamedTuple
from weakref import WeakValueDictionary

from gitsync.model.errors import GitsyncError
from gitsync.model.revision import Revision
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.commits import Commit
from gitsync.sources.git.failures import Damaged
from gitsync.sources.git.mirror import Mirror
from gitsync.sources.git.refs import COMMIT, Refs, Target, find_target, is_ref_name, not_found
from gitsync.sources.git.signatures import why_unverified
from gitsync.sources.git.urls import locate
from gitsync.sources.polls import FORGET_SECONDS, SharedPoll
from gitsync.sources.source import Source

_RECENT_COMMITS = 8
_REMEMBERED_REFS = 256


class _Resolved(NamedTuple):
    refs: Refs
    target: Target
    commit: Commit


class Remote(Source):
    """A git repository as a Source: it polls the remote into a mirror, and turns refs into Revisions.

    All Syncs with the same URL and credentials share one instance, and so one poll and one listing of each commit. It
    is safe to use from several threads. Only `fetch` waits for the network, unless a commit is missing.
    """

    _opened: ClassVar[dict[tuple[str, GitAuth], "Remote"]] = {}
    _opening: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self, url: str, auth: GitAuth) -> None:
        self.mirror = Mirror(locate(url), auth)
        self.address = self.mirror.connection.location.address  # without credentials
        self._polls = SharedPoll(self._poll)
        self._refs: Refs | None = None
        self._followed: dict[str, float] = {}  # each ref, and when it was last asked for
        self._reading = threading.Lock()
        self._resolved: dict[str, _Resolved] = {}
        self._commits: WeakValueDictionary[str, Commit] = WeakValueDictionary()
        self._recent: deque[Commit] = deque(maxlen=_RECENT_COMMITS)
        self._verdict = lru_cache(maxsize=_REMEMBERED_REFS)(self._check_signature)

    @classmethod
    def open(cls, url: str, auth: GitAuth) -> "Remote":
        """The one instance for this URL and these credentials."""
        now = time.monotonic()
        with cls._opening:
            if (url, auth) not in cls._opened:
                # Rotated credentials would otherwise pile up.
                cls._opened = {key: old for key, old in cls._opened.items() if now - old._polls.used < FORGET_SECONDS}
                cls._opened[url, auth] = cls(url, auth)
            remote = cls._opened[url, auth]
            remote._polls.used = now
            return remote

    def follow(self, ref: str) -> None:
        """Have each poll fetch the commit that `ref` names, so that `resolve` need not wait for the network."""
        self._followed[ref] = time.monotonic()

    def fetch(self, since: float | None = None) -> None:
        """Poll the remote, or share the result of a poll that began at or after time.monotonic() `since`."""
        self._polls.run(since)

    def fetch_ref(self, name: str) -> None:
        """Make the commits of a ref that is neither branch nor tag, like refs/pull/7/head, known to `revision`."""
        if not (name.startswith("refs/") and is_ref_name(name)):
            raise not_found(f"{name!r} is not the full name of a ref")
        self.mirror.fetch_ref(name)

    def deepen(self) -> None:
        """Fetch all history, unless the mirror has it. Without it, git gives wrong answers about ancestors."""
        self._polls.raise_if_down()
        self.mirror.deepen()

    def refs(self) -> Refs:
        """The branches and tags as of the last fetch."""
        if self._refs is None:
            try:
                self._refs = self.mirror.refs()
            except Damaged:
                self._polls.raise_if_down()
                self.fetch()
        assert self._refs is not None
        return self._refs

    def resolve(self, ref: str, signers: Mapping[str, bytes] | None = None) -> Revision:
        """What `ref` names as of the last fetch. With `signers`, one of them must have signed it."""
        self.follow(ref)
        refs = self.refs()
        known = self._resolved.get(ref)
        if not known or known.refs is not refs:
            target = find_target(ref, refs, self.address)
            commit = known.commit if known and known.target.id == target.id else self._commit_of(target)
            known = _Resolved(refs, target, commit)
            if not target.pinned:
                if len(self._resolved) >= _REMEMBERED_REFS and ref not in self._resolved:
                    self._resolved.clear()
                self._resolved[ref] = known
        _, target, commit = known
        if signers is not None:
            tag_id = target.id if target.tag else commit.id
            if why := self._verdict(commit.id, target.tag, tag_id, frozenset(signers.items())):
                raise GitsyncError(why, reason="Unverified")
        return _revision(commit, target, verified=signers is not None)

    def revision(self, commit: str) -> Revision | None:
        """A commit by its full or short id: from the mirror if it is there, else from the remote, else None."""
        if not COMMIT.fullmatch(commit):
            return None
        target = Target(commit.lower(), pinned=True)
        with suppress(GitsyncError):
            return _revision(self._commit_of(target), target)
        return None

    def precedes(self, commit: str, later: str) -> bool:
        """Whether it is an ancestor of `later`. While the remote is down, as far as the mirror can tell."""

        def is_ancestor() -> bool:
            return self.mirror.run("merge-base", "--is-ancestor", commit, later).status == 0

        if is_ancestor():
            return True
        with suppress(GitsyncError):
            self.deepen()
        return is_ancestor()

    def _poll(self) -> None:
        if (refs := self.mirror.fetch(self._names_followed)) != self._refs:
            self._refs = refs

    def _names_followed(self, refs: Refs) -> set[str]:
        names = set()
        for ref, asked in self._followed.copy().items():
            if time.monotonic() - asked > FORGET_SECONDS:
                del self._followed[ref]
            with suppress(GitsyncError):  # `resolve` tells whoever wants that ref
                if not (target := find_target(ref, refs, self.address)).pinned:
                    names.add(target.name)
        return names

    def _commit_of(self, target: Target) -> Commit:
        if commit := self._at_hand(target):
            return commit
        self._polls.raise_if_down()
        self.mirror.fetch_object(target.id)
        if commit := self.mirror.healing(lambda: self._read(target), target.id):
            return commit
        if target.pinned:
            raise not_found(f"{self.address} has no branch, tag or single commit {target.id!r}")
        raise not_found(f"{target.tag or target.branch or 'HEAD'} in {self.address} does not point to a commit")

    def _at_hand(self, target: Target) -> Commit | None:
        with suppress(Damaged):
            return self._commits.get(target.id) or self._read(target)
        return None

    def _read(self, target: Target) -> Commit | None:
        with self._reading:  # 200 Syncs that wake together list the new commit once
            if commit := self._commits.get(target.id):
                return commit
            with self.mirror.opened() as repository:
                named = stored = repository.find(target.id)
                if not named and not target.pinned:
                    name = target.tag or target.branch or "HEAD"
                    raise Damaged(f"{name} has just moved in {self.address}; try again")
                if not named or named.kind != b"commit":
                    stored = repository.find(f"{target.id}^{{commit}}")
                # Git would also take a branch whose name looks like a short id.
                if not stored or (target.pinned and not stored.id.startswith(target.id)):
                    return None
                if not (commit := self._commits.get(stored.id)):
                    neighbour = self._recent[-1] if self._recent else None
                    commit = Commit(self.mirror, stored.id, repository.commit_at(stored.id), neighbour)
                    self._commits[commit.id] = commit
                    self._recent.append(commit)
                return commit

    def _check_signature(self, commit: str, tag: str, tag_id: str, signers: frozenset[tuple[str, bytes]]) -> str:
        return self.mirror.healing(lambda: why_unverified(self.mirror, commit, tag, tag_id, dict(signers)), tag_id)


def _revision(commit: Commit, target: Target, *, verified: bool = False) -> Revision:
    return Revision(
        commit.id,
        commit,
        target.tag,
        target.branch,
        commit.message,
        commit.committed,
        verified,
        target.newer_tags,
        commit.author,
    )
