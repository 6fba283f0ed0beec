"""The Sync object's status."""

from typing import Any, Literal

from pydantic import ConfigDict

from gitsync.model.report import Phase
from gitsync.model.schema import Format


class _Stored(Format):
    model_config = ConfigDict(extra="ignore")  # a later release may have written it


class Release(_Stored):
    commit: str
    """The release's identity."""
    version: str = ""
    url: str = ""
    channels: list[str] = []


class HistoryEntry(Release):
    state: Literal["Completed", "Partial", "Failed"]
    started_time: str
    completion_time: str = ""
    verified: bool = False
    """Its signature was checked against verifySecret."""
    message: str = ""
    """The commit's subject line."""
    overridden: bool = False
    """`sync --override` let it past a freeze, a window or `after`."""
    no_release: bool = False
    """The commit changed nothing here."""
    rolled_back: bool = False
    """It failed, and `onFailure: rollback` took it back."""
    spec: str = ""
    """With `onFailure: rollback`, the `healthySpec` with which it was completed."""


class Condition(_Stored):
    type: str
    status: str
    reason: str
    message: str = ""
    last_transition_time: str
    observed_generation: int = 0


class Rollback(_Stored):
    commit: str
    """The commit that is applied instead of the ref's."""
    ref_commit: str
    """Where the ref stood; the rollback ends when it moves to another release."""
    reason: str = ""
    """What had failed, if `onFailure` began the rollback."""


class SyncStatus(_Stored):
    phase: Phase | None = None
    """How the last pass ended."""
    observed_generation: int = 0
    conditions: list[Condition] = []
    """Ready, Reconciling and Stalled, as kstatus reads them."""
    counts: dict[str, int] = {}
    """Objects in all, and those edited, skipped, in conflict, held, orphaned, failed, progressing and unhealthy.

    `retrying` counts the unhealthy ones that may yet recover, `lagging` the workloads that do not run git's template
    and hold nothing up, and `withheld` the skipped objects that differ from git.
    """
    skipped: list[str] = []
    """The first skipped objects."""
    edited: list[str] = []
    """The first objects with kept edits."""
    conflicting: list[str] = []
    """The first objects that wait for a decision."""
    unhealthy: list[str] = []
    """The first objects whose health has failed."""
    desired: Release | None = None
    """What the ref points to."""
    applied: Release | None = None
    """What was last written to the cluster."""
    healthy: Release | None = None
    """The last release whose objects were all healthy."""
    healthy_spec: str = ""
    """With `onFailure: rollback`, a digest of the `repo`, `path` and the like that the healthy release had."""
    history: list[HistoryEntry] = []
    """The last 20 releases, newest first. Commits that changed nothing here are the first to make room."""
    available_updates: list[str] = []
    """Newer semver tags."""
    last_progress_time: str = ""
    """When the desired, applied or healthy commit last changed."""
    git_checked_time: str = ""
    """When a command last looked at git and found no new release. A controller tells that on its Lease instead."""
    rollback: Rollback | None = None
    """Present while a rollback holds."""
    definitions: list[dict[str, Any]] = []
    """With a dialect, the sources and projects that it declares, which other Syncs may name."""
    held_children: dict[str, str] = {}
    """With a dialect, the children that take no new release because their resource is not translated, and why."""
    stored_as: str = ""
    """Names the stored state, while that holds an earlier commit which renders the same as the applied one."""

    @property
    def last_look_at_git(self) -> str:
        """The latest that the status knows of, as a timestamp. A new release follows such a look."""
        newest = self.history[0].started_time if self.history and not self.rollback else ""
        return max(self.git_checked_time, newest)
