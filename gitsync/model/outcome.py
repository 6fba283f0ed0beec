"""What comes of a pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gitsync.model.desired import Manifest
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import FieldPath
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json
from gitsync.model.report import Report
from gitsync.model.status import SyncStatus
from gitsync.model.sync_object import SyncObject


@dataclass(frozen=True, slots=True)
class Outcome:
    sync: SyncObject  # with the status that the pass wrote
    report: Report
    status_before: SyncStatus
    report_before: Report | None = None  # of the pass before, also across a restart; quiet entries may be missing
    again_in: float | None = None  # seconds until a timer needs another pass: keepFor, a wait, a backed-off field
    seconds: float = 0.0
    committed: float = 0.0  # when the reported commit was made
    ran: bool = True  # false if there was nothing to look at, and `report` is the last one
    awaiting: str = ""  # "hook" (a Reaction counts as one) or "wave" (a group of deletions too), if writes wait for it
    awaits_parent: bool = False  # no pass ran, since its parent has yet to see the new commit
    misuse: GitsyncError | None = None  # the pass ran, but could not do what the request asked
    rolls_back: bool = False  # the release has failed, and the next pass takes it back
    may_lack_git: bool = False  # it failed, or is a rollback, for which the mirror will do if git does not answer
    is_bystander: bool = False  # the commit does not concern the Sync, so nothing but its status was written
    secrets: Mapping[ObjectId, Json] = field(default_factory=dict, repr=False)  # as read, for those who announce it

    @property
    def answer(self) -> Report:
        """What the command that asked for the pass is told."""
        if self.misuse:
            return replace(self.report, phase="Failed", errors=self.misuse.problems, reason=self.misuse.reason)
        return self.report


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class KeptEdit:
    """An edit with its real values, for `capture`. Values may be ABSENT."""

    id: ObjectId
    manifest: Manifest
    field: FieldPath  # in the object
    value: Any  # of that whole field, as the cluster holds it: base64 under a Secret's data
    inner: FieldPath = ()  # within the field, if it holds a file that merges by structure
    inner_value: Any = None
    secret: bool = False
    by: str = ""
    note: str = ""  # masked
    conflict: bool = False  # git has changed the field too
    added: bool = False  # git does not declare the field
    live: Json | None = None  # the whole object
    form: str = ""  # "properties" or "env", if `inner` is a key of such a file
    parts: tuple["KeptEdit", ...] = ()  # of an edit that is such a file: one for each key

    @property
    def path(self) -> FieldPath:
        return self.field + self.inner

    @property
    def live_value(self) -> Any:
        """The value at `path`."""
        return self.inner_value if self.inner else self.value
