"""Which earlier release a rollback goes to, and when `onFailure: rollback` calls for one."""

from collections.abc import Callable, Sequence

from gitsync.engine.origin import origin_of
from gitsync.model.errors import UsageError
from gitsync.model.report import Entry
from gitsync.model.status import HistoryEntry, Rollback, SyncStatus
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.report.reporting import PassResult
from gitsync.views.words import clipped, one_line

Same = Callable[[str, str], bool]  # whether two commits are one release


def release_before(status: SyncStatus, same: Same) -> str:
    """A second rollback goes further back, and not to the release that the first one left."""
    commits = [each.commit for each in status.history]
    applied = status.applied.commit if status.applied else ""
    places = [place for place, commit in enumerate(commits) if commit == applied] or [0]
    left = [applied, *([status.rollback.ref_commit] if status.rollback else [])]
    earlier = status.history[places[-1 if status.rollback else 0] :]
    for state in ("Completed", "Partial"):
        for place, each in enumerate(earlier):
            if each.state == state and not any(same(commit, each.commit) for commit in left):
                return _own_commit(each.commit, earlier[place + 1 :], same)
    raise UsageError("the history holds no earlier release; name a commit with --to")


def _own_commit(commit: str, older: Sequence[HistoryEntry], same: Same) -> str:
    """The one that made the release, and not a later one that changed something else."""
    own = commit
    for each in older:
        if not same(commit, each.commit):
            break
        own = own if each.state == "Failed" else each.commit  # it may have been refused for its signature
    return own


def after_failure(sync: SyncObject, result: PassResult, same: Same) -> Rollback | None:
    """The rollback that this pass calls for. `sync` has the status that the pass wrote."""
    if sync.spec.on_failure != "rollback" or sync.spec.mode != "apply" or not sync.spec.repo:
        return None
    failed = min(filter(_has_failed, result.entries.values()), key=lambda entry: entry.id, default=None)
    if failed is None or sync.status.rollback:
        return None
    if result.awaiting == "hook" and any(entry.health == "progressing" for entry in result.entries.values()):
        return None  # a hook that has begun, such as one for SyncFail, runs to its end
    status = sync.status
    if not (status.applied and status.healthy) or same(applied := status.applied.commit, status.healthy.commit):
        return None  # a release that has been healthy did not cause this
    if status.healthy_spec not in ("", origin_of(sync.spec)):
        return None  # that commit has never run with this spec, and might delete what both releases have
    if _was_rolled_back(applied, status.history, same):
        return None
    commits = [each.commit for each in status.history]
    older = status.history[commits.index(status.healthy.commit) + 1 :] if status.healthy.commit in commits else ()
    reason = clipped(one_line(f"{failed.id}: {failed.health_reason}"), 300)
    commit = _own_commit(status.healthy.commit, older, same)
    return Rollback.read({"commit": commit, "refCommit": applied, "reason": reason})


def _has_failed(entry: Entry) -> bool:
    """A child that cannot fetch or render has had no rollout that failed."""
    is_rollout = entry.id.type != SYNC or "HealthFailed" in entry.health_reason or "below it" in entry.health_reason
    return entry.has_failed_for_good and is_rollout


def _was_rolled_back(applied: str, history: Sequence[HistoryEntry], same: Same) -> bool:
    """Then it is `resume` that has brought it back, with no other release in between, and a person wants it."""
    place = next((place for place, each in enumerate(history) if each.rolled_back), None)
    if place is None or not same(applied, history[place].commit):
        return False
    since = [each.commit for each in history[:place] if not same(applied, each.commit)]
    return len(since) <= 1  # the one that it went back to
