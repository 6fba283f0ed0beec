"""What changed between two passes. It depends on the Outcome alone, so a restart repeats nothing.

A notice names objects, fields and people, never a field's value.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gitsync.model.ids import ObjectId
from gitsync.model.outcome import Outcome
from gitsync.model.report import WRITES, Difference, Entry, Report
from gitsync.model.spec import NotifyEvent
from gitsync.model.status import Release, SyncStatus
from gitsync.views.words import counted, release_name, short_commit

_FIELDS_NAMED = 5
_WRITES_NAMED = 5


class Affected(NamedTuple):
    id: ObjectId
    reason: str  # of the Event on that object
    message: str
    uid: str = ""  # if the pass knows it


@dataclass(frozen=True, slots=True)
class Notice:
    reason: str  # of the Event on the Sync
    title: str  # in our own words only; whatever a person or a server wrote goes in the details
    event: NotifyEvent | None = None  # None: an Event, but no notification
    details: tuple[str, ...] = ()
    affected: tuple[Affected, ...] = ()

    @property
    def is_warning(self) -> bool:
        return self.event in ("failed", "conflict") or self.reason == "RolledBack"

    def lines(self, most: int) -> list[str]:
        lines = [*self.details[:most], *(f"{item.id}: {item.message}" for item in self.affected[:most])][:most]
        left_out = len(self.details) + len(self.affected) - len(lines)
        return [*lines, f"and {left_out:,} more"] if left_out else lines


def saw_no_objects(report: Report) -> bool:
    """Such a pass says nothing about edits and conflicts: they did not end."""
    return report.phase in ("Failed", "Suspended") and not report.objects


def notices_of(outcome: Outcome, last_seen: Report | None = None) -> list[Notice]:
    """`last_seen` is the last report with objects, if the passes since then saw none."""
    comparison = _Comparison(outcome, last_seen or outcome.report_before)
    return [*comparison.of_release(), *comparison.of_objects(), *comparison.of_phase()]


def _is_failing(entry: Entry | None) -> bool:
    return entry is not None and (entry.action == "failed" or entry.health == "failed")


def _is_quiet(entry: Entry) -> bool:
    return entry.action == "unchanged" and not entry.edits and entry.health != "failed"


def _fields(differences: list[Difference]) -> str:
    named = [d.field + (f" (by {d.by})" if d.by else "") for d in differences[:_FIELDS_NAMED]]
    more = len(differences) - len(named)
    return ", ".join(named) + (f" and {more:,} more" if more else "")


def _commit(release: Release | None) -> str:
    return release.commit if release else ""


def _subject(status: SyncStatus, commit: str) -> str:
    return next((entry.message for entry in status.history if entry.commit == commit), "")


class _Comparison:
    def __init__(self, outcome: Outcome, earlier: Report | None) -> None:
        self._outcome = outcome
        self._report = outcome.report
        self._status = outcome.sync.status
        self._status_before = outcome.status_before
        self._now = [entry for entry in outcome.report.objects if not _is_quiet(entry)]
        self._before = {entry.id: entry for entry in (earlier.objects if earlier else ()) if not _is_quiet(entry)}
        # With no report to compare with, the status still knows the first objects that were announced.
        self._listed = outcome.status_before if earlier is None or saw_no_objects(earlier) else SyncStatus()

    def of_release(self) -> Iterator[Notice]:
        applied, healthy = self._status.applied, self._status.healthy
        written = [entry for entry in self._now if entry.action in WRITES]
        tally = ", ".join(f"{number:,} {action}" for action, number in Counter(e.action for e in written).items())
        is_news = len(written) <= _WRITES_NAMED and self._status_before.applied is not None
        affected = tuple(map(self._write, written)) if is_news else ()
        if applied and applied.commit != _commit(self._status_before.applied):
            verb = "Rolled back to" if self._status.rollback else "Applied"
            version = release_name(applied) if applied.version else ""
            details = tuple(filter(None, [version, _subject(self._status, applied.commit), applied.url]))
            title = f"{verb} {short_commit(applied.commit)}: {tally or 'no object changed'}"
            rollback = self._status.rollback
            if rollback and rollback.reason:
                title = f"Release {short_commit(rollback.ref_commit)} failed. {title}"
                yield Notice("RolledBack", title, "release", (rollback.reason, *details), affected)
            else:
                yield Notice("Applied", title, "release", details, affected)
            return
        if written:
            yield Notice("Reconciled", f"At {short_commit(self._report.commit)}: {tally}", affected=affected)
        if healthy and healthy.commit == _commit(applied) != _commit(self._status_before.healthy):
            yield Notice("Healthy", f"Release {short_commit(healthy.commit)} is healthy")

    def _write(self, entry: Entry) -> Affected:
        if entry.restarted_by:
            inputs = ", ".join(map(str, entry.restarted_by))
            return Affected(entry.id, "Restarted", f"restarted for {inputs}", entry.uid)
        message = f"{entry.action} at {short_commit(self._report.commit)}"
        return Affected(entry.id, entry.action.title(), message, entry.uid)

    def of_objects(self) -> Iterator[Notice]:
        if saw_no_objects(self._report):
            return
        if edited := tuple(self._new_edits()):
            yield Notice("EditKept", f"Keeping edits to {counted(len(edited), 'object')}", "edit", affected=edited)
        for action in ("skipped", "orphaned"):
            if found := tuple(self._newly(action)):
                yield Notice(action.title(), f"{action.title()} {counted(len(found), 'object')}", affected=found)
        if waiting := tuple(self._new_decisions()):
            title = f"A decision is needed on {counted(len(waiting), 'object')}"
            yield Notice("Conflict", title, "conflict", affected=waiting)
        still_waiting = {entry.id for entry in self._now if entry.decision or entry.action in ("failed", "skipped")}
        ended = [id for id, entry in self._before.items() if entry.decision and id not in still_waiting]
        if ended:
            resolved = tuple(Affected(id, "Resolved", "no longer waits for a decision") for id in ended)
            yield Notice("Resolved", f"Resolved {counted(len(ended), 'object')}", affected=resolved)

    def _new_edits(self) -> Iterator[Affected]:
        for entry in self._now:
            before = self._before.get(entry.id)
            # An edit that was in conflict, and won, is not new.
            known = {difference.field for difference in (*before.edits, *before.conflicts)} if before else set()
            new = [edit for edit in entry.edits if edit.field not in known]
            if new and str(entry.id) not in self._listed.edited:
                yield Affected(entry.id, "EditKept", f"edit kept: {_fields(new)}")

    def _newly(self, action: str) -> Iterator[Affected]:
        for entry in self._now:
            before = self._before.get(entry.id)
            is_known = before.action == action if before else str(entry.id) in self._listed.skipped
            if entry.action == action and not is_known:
                yield Affected(entry.id, action.title(), entry.reason or action)

    def _new_decisions(self) -> Iterator[Affected]:
        for entry in self._now:
            if not entry.decision or str(entry.id) in self._listed.conflicting:
                continue
            before = self._before.get(entry.id)
            known = {conflict.field for conflict in before.conflicts} if before else set()
            if new := [conflict for conflict in entry.conflicts if conflict.field not in known]:
                yield Affected(entry.id, "Conflict", f"git and the cluster both changed {_fields(new)}")
            elif not (before and before.decision):
                yield Affected(entry.id, "Conflict", entry.reason)

    def of_phase(self) -> Iterator[Notice]:
        previous = self._outcome.report_before
        was, now = previous.phase if previous else self._status_before.phase, self._report.phase
        if now == "Failed":
            yield from self._failure(was_failed=was == "Failed")
        elif now == "Suspended":
            if was != now:
                yield Notice("Suspended", "Suspended")
        elif was == "Suspended":
            yield Notice("Resumed", f"Resumed, and now {now}")
        elif was in ("Failed", "Conflict") and was != now:
            yield Notice("Recovered", f"Recovered from {was}, and now {now}", "recovered")

    def _failure(self, *, was_failed: bool) -> Iterator[Notice]:
        report, previous = self._report, self._outcome.report_before
        failing = [entry for entry in self._now if _is_failing(entry)]
        new = [entry for entry in failing if not _is_failing(self._before.get(entry.id))]
        if was_failed:
            # The wording of an error may differ at every try, so alone it is no change of state.
            has_moved = _commit(self._status.desired) != _commit(self._status_before.desired)
            has_new_errors = has_moved and not (previous and previous.errors == report.errors)
            has_new_cause = previous and (new or previous.reason != report.reason)
            if not (has_new_errors or has_new_cause):
                return
        affected = tuple(
            Affected(entry.id, "ApplyFailed", entry.reason)
            if entry.action == "failed"
            else Affected(entry.id, "Unhealthy", entry.health_reason)
            for entry in new
        )
        title = f"Failed ({report.reason})" if report.reason not in ("", "Failed") else "Failed"
        yield Notice(report.reason or "Failed", title, "failed", tuple(map(str, report.errors)), affected)
