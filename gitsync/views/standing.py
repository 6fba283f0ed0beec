"""How a Sync stands, from the object alone. Only what is known to be current is ever `good`."""

import time
from typing import Literal, NamedTuple

from gitsync.model.errors import GitsyncError
from gitsync.model.freeze import Freeze
from gitsync.model.report import Phase
from gitsync.model.status import SyncStatus
from gitsync.model.sync_object import SyncObject
from gitsync.views.words import counted, short_commit

Tone = Literal["bad", "warn", "busy", "quiet", "good"]

PHASE_TONES: dict[Phase, Tone] = {
    "Failed": "bad",
    "Conflict": "warn",
    "Progressing": "busy",
    "Suspended": "quiet",
    "Synced": "good",
}
RELEASE_TONES: dict[str, Tone] = {"Completed": "good", "Partial": "warn", "Failed": "bad"}
EVENT_TONES: dict[str, Tone] = {
    "release": "busy",
    "failure": "bad",
    "conflict": "bad",
    "rollback": "bad",
    "edit": "warn",
    "override": "warn",
}


class Standing(NamedTuple):
    """A Sync's state in one word, with the colour to show it in and a sentence that explains it."""

    label: Phase | Literal["Invalid", "Pending", "Rolled back", "Observing", "Frozen"]
    tone: Tone
    explanation: str = ""
    reason: str = ""  # of the Ready condition, if the phase is not Synced

    @property
    def title(self) -> str:
        """The label, or a more telling word for it."""
        return "Unhealthy" if self.reason == "HealthFailed" else self.label

    @property
    def needs_a_person(self) -> bool:
        return self.tone in ("bad", "warn")


def readable_status(sync: SyncObject) -> SyncStatus:
    """An empty status in place of one that cannot be read, so that one Sync does not hide the others."""
    try:
        return sync.status
    except GitsyncError:
        return SyncStatus()


def _why_not_ready(status: SyncStatus) -> tuple[str, str]:
    return next(((each.message, each.reason) for each in status.conditions if each.type == "Ready"), ("", ""))


def _what_is_not_live(status: SyncStatus) -> str:
    skipped, lagging = status.counts.get("withheld", 0), status.counts.get("lagging", 0)
    sentences = (
        skipped and f"Git differs from the cluster in {counted(skipped, 'skipped object')}.",
        lagging and f"Pods from before git's template still run in {counted(lagging, 'workload')}.",
    )
    return " ".join(each for each in sentences if each)


def standing_of(sync: SyncObject) -> Standing:
    try:
        status, spec = sync.status, sync.spec
    except GitsyncError as error:
        return Standing("Invalid", "bad", str(error))
    if spec.suspend:
        return Standing("Suspended", "quiet", "No passes run until it is resumed.")
    if status.phase is None:
        return Standing("Pending", "busy", "No pass has ended yet.")
    if status.observed_generation < sync.generation:
        return Standing("Pending", "busy", f"Its spec changed after the last pass, which ended as {status.phase}.")
    if status.phase == "Conflict" and (waiting := status.counts.get("conflict", 0)):
        return Standing("Conflict", "warn", f"A decision is needed on {counted(waiting, 'object')}.")
    if spec.mode == "observe" and status.phase == "Progressing" and (held := status.counts.get("held", 0)):
        return Standing("Observing", "busy", f"{counted(held, 'object')} would be written, but the mode is observe.")
    if status.phase != "Synced":
        return Standing(status.phase, PHASE_TONES[status.phase], *_why_not_ready(status))
    freeze = Freeze.on(sync.body, time.time())
    frozen = f"It is {freeze}, so a new release would wait."
    if status.rollback:
        commit = short_commit(status.rollback.commit)
        why = status.rollback.reason and f" The release after it failed: {status.rollback.reason}"
        also = f" {frozen}" if freeze else ""
        return Standing("Rolled back", "busy", f"It stays at {commit} until a new release or `resume`.{also}{why}")
    not_live = _what_is_not_live(status)
    if freeze:
        return Standing("Frozen", "busy", f"{frozen} {not_live}".rstrip())
    return Standing("Synced", "busy" if not_live else "good", not_live)
