"""A command's own passes: one, and more for as long as there is something to wait for."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from gitsync.engine.self_rewrites import has_written_itself
from gitsync.engine.session import Session
from gitsync.kube.client import Client
from gitsync.model.errors import GitsyncError
from gitsync.model.outcome import Outcome
from gitsync.model.progress import Progress
from gitsync.model.report import Report
from gitsync.model.requests import Request, SyncRequest
from gitsync.model.revision import short_id
from gitsync.model.sync_object import SyncObject
from gitsync.model.times import timestamp
from gitsync.operations.handoff.reports import timed_out

# Without --wait: a hook, a Reaction or a wave that ends this soon should not need a second command.
GRACE = {"hook": 30.0, "wave": 10.0, "": 0.0}
_WORTH_A_WRITE = 60.0  # seconds since the look at git that the status knows of
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 1.0


def drive(
    session: Session,
    sync: SyncObject,
    request: Request,
    wait: float | None,
    progress: Progress,
    until: Callable[[Report], object],
) -> list[Outcome]:
    """It stops early at a report for which `until` is true. A release that fails and is rolled back has failed."""
    began = time.monotonic()
    outcomes = _drive(session, sync, request, wait, progress, until)
    if outcomes[-1].rolls_back:
        left = None if wait is None else max(wait - (time.monotonic() - began), 0.0)
        outcomes += _drive(session, outcomes[-1].sync, SyncRequest(), left, progress, until)
        outcomes[-1] = as_failure(outcomes[-1])
    return outcomes


def note_look_at_git(client: Client, outcome: Outcome, since: float) -> Outcome:
    """Tells the status that git was polled at `since`, since a command leaves no Lease behind that could."""
    sync, looked = outcome.sync, time.time() - (time.monotonic() - since)
    if outcome.ran and outcome.report.phase != "Suspended" and not outcome.may_lack_git:
        with suppress(GitsyncError):  # the status then claims less than it might
            if sync.status.last_look_at_git < timestamp(looked - _WORTH_A_WRITE):
                patch = {"status": {"gitCheckedTime": timestamp(looked)}}
                return replace(outcome, sync=SyncObject(client.patch(sync.object_id, patch, subresource="status")))
    return outcome


def as_failure(outcome: Outcome) -> Outcome:
    """For the command whose release `onFailure` has just taken back."""
    rollback = outcome.sync.status.rollback
    if not (rollback and rollback.reason):
        return outcome
    failed, good = short_id(rollback.ref_commit), short_id(rollback.commit)
    error = GitsyncError(f"{failed} failed, and was rolled back to {good}: {rollback.reason}", reason="RolledBack")
    return replace(outcome, misuse=error)


def _drive(
    session: Session,
    sync: SyncObject,
    request: Request,
    wait: float | None,
    progress: Progress,
    until: Callable[[Report], object],
) -> list[Outcome]:
    began = moved = time.monotonic()
    outcomes = [session.run(sync, request, fetch=began)]
    while _has_new_spec(sync, last := outcomes[-1]):
        outcomes.append(session.run(sync := last.sync, fetch=began))
    pause = _FIRST_PAUSE
    while is_under_way((last := outcomes[-1]).report, last.awaiting) and not last.misuse and sync.spec.mode == "apply":
        if until(last.report) or last.rolls_back:
            break
        now = time.monotonic()
        if last.report.has_changes:
            moved, pause = now, _FIRST_PAUSE
        if now >= (moved + GRACE[last.awaiting] if wait is None else began + wait):
            if wait is not None and last.report.phase == "Progressing":
                outcomes[-1] = replace(last, report=timed_out(last.report, wait))
            break
        ready = next((entry.id for entry in last.report.objects if entry.is_awaited), None)
        progress(f"waiting for {ready}" if ready else "waiting", 0, 0)
        time.sleep(max(pause, last.seconds / 2) if len(outcomes) > 1 else pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
        outcomes.append(session.run(last.sync, fetch=None))
    return outcomes


def _has_new_spec(sync: SyncObject, outcome: Outcome) -> bool:
    """A Sync that declares itself may just have changed its own spec, which no pass has followed yet."""
    return outcome.sync.generation > sync.generation and has_written_itself(sync, outcome.report) and not outcome.misuse


def is_under_way(report: Report, awaiting: str) -> bool:
    """A conflict or a failure in one object must not leave the rest of a release half done."""
    phase = report.phase_for_waiting
    goes_on = {"Conflict": ("hook", "wave"), "Failed": ("hook",)}.get(phase, ())
    return phase == "Progressing" or (awaiting in goes_on and any(entry.is_awaited for entry in report.objects))
