"""Which revision a pass is to apply: the ref's, or the one that a rollback holds."""

import time
from dataclasses import replace
from functools import partial

from gitsync.engine.access import Access
from gitsync.engine.likeness import Likeness
from gitsync.engine.rollbacks import Same, release_before
from gitsync.kube.errors import Unreachable
from gitsync.model.errors import GitsyncError, UsageError
from gitsync.model.release import Wanted
from gitsync.model.requests import (
    Request,
    ResumeRequest,
    RollbackRequest,
)
from gitsync.model.revision import Revision
from gitsync.model.status import Rollback, SyncStatus
from gitsync.sources.git.remote import Remote
from gitsync.sources.oci.urls import short_digest_in
from gitsync.sources.source import Source


class RefTracker:
    """Follows one Sync's ref in its source, and says which revision is wanted.

    A fault of the source is no exception here: it is returned in `Wanted`, so that the pass can go on without it.
    """

    def __init__(self, applied_before: str = "") -> None:
        """`applied_before` is a commit that the Sync is known to have had before any poll that it may share."""
        self._applied_before = applied_before
        self._created = time.monotonic()
        self._polled: Source | None = None
        self._poll_error: GitsyncError | None = None  # stands until the next poll
        self._missing = ""
        self.same = Likeness(self.earlier).same

    def wanted(self, access: Access, request: Request, fetch: float | None, last_commit: str) -> Wanted:
        """`fetch` is the time since which the remote must have been polled; None makes do with the last poll."""
        ref, status = access.sync.spec.ref, access.sync.status
        held = None if isinstance(request, ResumeRequest) else status.rollback
        head, ends, same = None, None, partial(self.same, access)
        try:
            remote = access.remote()
            self._poll(remote, fetch, ref, last_commit)
            if self._poll_error:
                # A rollback is for emergencies, so it makes do with the mirror.
                if isinstance(request, RollbackRequest) and (wanted := _rollback_from_mirror(access, request, same)):
                    return wanted
                raise self._poll_error.with_traceback(None)
            head = remote.resolve(ref)
            if isinstance(request, RollbackRequest):
                held = _hold(_known(remote, _rollback_target(request, status, same)).commit, head.commit)
            elif held and same(held.ref_commit, head.commit):
                held = held.model_copy(update={"ref_commit": head.commit})
            else:
                held, ends = None, held
            revision = _release(access, held.commit) if held else remote.resolve(ref, access.signers())
            return Wanted(head, revision, held, ends=ends)
        except GitsyncError as error:
            if isinstance(error, Unreachable) or error.reason == UsageError.reason:
                raise
            return Wanted(head, None, held, error, ends)

    def falling_back(self, access: Access, head: Revision | None, rollback: Rollback) -> Wanted:
        """For `onFailure`. As any rollback, it makes do with the mirror."""
        try:
            return Wanted(head, _release(access, rollback.commit), rollback)
        except Unreachable:
            raise
        except GitsyncError as error:
            return Wanted(head, error=error)

    def earlier(self, access: Access, commit: str) -> Revision | None:
        """A missing one is looked for once a poll, so that an event does not wait for git."""
        try:
            revision = None if commit == self._missing else access.remote().revision(commit)
        except Unreachable:
            raise
        except GitsyncError:
            return None
        self._missing = "" if revision else commit
        return revision

    def goes_back(self, access: Access, wanted: Wanted, request: Request, applied: str) -> bool:
        """Whether the wanted revision is an earlier one, and not a way to a release that has never begun."""
        if not (wanted.revision and isinstance(request, RollbackRequest)):
            return bool(wanted.revision and wanted.rollback)
        commit = wanted.revision.commit
        if any(each.commit == commit for each in access.sync.status.history):
            return True
        remote = access.remote()
        return bool(applied) and isinstance(remote, Remote) and remote.precedes(commit, applied)

    def _poll(self, remote: Source, since: float | None, ref: str, last_commit: str) -> None:
        is_first = remote is not self._polled
        if since is not None or is_first:
            self._polled, self._poll_error, self._missing = remote, None, ""
            try:
                remote.fetch(since)
                # A poll shared from before we were the writer may be older than what the last writer applied.
                is_in_doubt = is_first and since is not None and last_commit not in ("", self._applied_before)
                if is_in_doubt and remote.resolve(ref).commit != last_commit:
                    remote.fetch(self._created)
            except GitsyncError as error:
                self._poll_error = error


def _rollback_from_mirror(access: Access, request: RollbackRequest, same: Same) -> Wanted | None:
    """None if the mirror lacks the commit. The ref is taken to be where it was last seen."""
    status = access.sync.status
    name = _rollback_target(request, status, same)
    try:
        commit = access.remote().resolve(name).commit
    except GitsyncError:
        return None
    return Wanted(None, _release(access, commit), _hold(commit, status.desired.commit)) if status.desired else None


def _hold(commit: str, ref_commit: str) -> Rollback | None:
    return Rollback.read({"commit": commit, "refCommit": ref_commit}) if commit != ref_commit else None


def _release(access: Access, commit: str) -> Revision:
    """One that was verified by its tag has no signature on the commit itself."""
    if any(each.commit == commit and each.verified for each in access.sync.status.history):
        return replace(access.remote().resolve(commit), verified=True)
    return access.remote().resolve(commit, access.signers())


def _known(remote: Source, name: str) -> Revision:
    try:
        return remote.resolve(name)
    except GitsyncError as error:
        raise UsageError(str(error)) if error.reason == "RefNotFound" else error from None


def _rollback_target(request: RollbackRequest, status: SyncStatus, same: Same) -> str:
    """A registry cannot complete a short id, so the history does."""
    if not request.commit:
        return release_before(status, same)
    start = short_digest_in(request.commit)
    named = {each.commit for each in status.history if start and each.commit.startswith(start)}
    return named.pop() if len(named) == 1 else request.commit
