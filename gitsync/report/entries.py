"""From the Result of a Step to what may be shown of it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from gitsync.apply.results import Result, Status
from gitsync.masking.mask import Mask
from gitsync.masking.places import Redactor
from gitsync.masking.text import HIDDEN
from gitsync.merge.findings import Finding
from gitsync.model import marks
from gitsync.model.fields import format_path
from gitsync.model.jsondata import Json
from gitsync.model.report import WRITES, Entry
from gitsync.plan.steps import Step
from gitsync.report.diagnosis import Diagnosis
from gitsync.state.records import Record

_WOULD = {"created": "create", "updated": "update", "deleted": "delete"}
_OF_AN_OBSERVER = ("spec.mode", format_path(("metadata", "annotations", marks.OBSERVES_FOR)))


def entry_for(result: Result, live: Json | None, found: Diagnosis | None, mask: Mask, before: Record) -> Entry:
    """`live` is the object whose health is to be shown, if any, and `before` its record before the step."""
    entry = _entry(result, live, found, mask)
    if entry.is_bare:
        return entry
    return mask.shown(entry, _hidden_before(before, result.step.record) | _hidden_while_skipped(before, entry))


def _hidden_while_skipped(before: Record, entry: Entry) -> dict[str, Any]:
    """The record of a skipped object does not follow its edits, so it is who made them that has to be the same."""
    if not (before.entry and "skipped" in (entry.action, before.entry.action)):
        return {}
    standing = {(each.field, each.by) for each in (*entry.edits, *entry.conflicts, *entry.waiting)}
    earlier = (*before.entry.edits, *before.entry.conflicts, *before.entry.waiting)
    return {each.field: each.live for each in earlier if HIDDEN in str(each.live) and (each.field, each.by) in standing}


def _hidden_before(before: Record, after: Record | None) -> dict[str, Any]:
    """An edit that repeats a secret stays masked for as long as it stands, even if the Secret has moved on."""
    return {
        each.field: each.live
        for each in ((*before.entry.edits, *before.entry.conflicts) if before.entry and after else ())
        if HIDDEN in str(each.live) and each.field in before.known
        if after and before.known[each.field] == after.known.get(each.field)
    }


def _notes(redactor: Redactor, findings: Iterable[Finding]) -> str:
    return "; ".join(dict.fromkeys(f"{redactor.field(each.path)}: {each.note.value}" for each in findings if each.note))


def _entry(result: Result, live: Json | None, found: Diagnosis | None, mask: Mask) -> Entry:
    step, entry = result.step, result.step.entry
    redactor = Redactor(step.id, *step.secret)
    if step.edits or step.conflicts or step.changes or step.waiting:
        entry = replace(
            entry,
            reason="; ".join(filter(None, (entry.reason, _notes(redactor, step.conflicts or step.edits)))),
            edits=redactor.differences(step.edits),
            conflicts=redactor.differences(step.conflicts),
            changes=redactor.differences(step.changes),
            waiting=redactor.differences(step.waiting),
        )
    if found and (found.health, found.reason) != (entry.health, entry.health_reason):
        quoted = live if found.health == "failed" else None
        why = found.reason and mask.quote(found.reason, redactor.values_in(live), quoted)
        entry = replace(entry, health=found.health, health_reason=why, may_recover=found.may_recover)
    if error := step.error or str(result.error or ""):
        reason = mask.quote(error, redactor.values_in(step.body, step.live), step.body, step.live)
        return replace(entry, action="failed", reason=reason, restarted_by=())
    if result.status is Status.WRITTEN and live and entry.action in WRITES:
        return replace(entry, uid=live["metadata"].get("uid", ""))
    if result.status is Status.ACCEPTED:
        return replace(entry, health="healthy" if step.live else "unknown", health_reason="")
    if result.status is Status.OBSERVED:
        return _observed(entry, step)
    return entry


def _observed(entry: Entry, step: Step) -> Entry:
    would = f"{_WOULD.get(entry.action, 'restart')} it"
    if entry.action == "updated" and step.merged and step.merged.situation.mode == "adopt":
        if marks.annotation(step.live, marks.OBSERVES_FOR):  # that it only observes is no news, and no delay
            changes = tuple(each for each in entry.changes if each.field not in _OF_AN_OBSERVER)
            entry = replace(entry, changes=changes)
            entry = replace(entry, health="unknown", health_reason="") if entry.health == "progressing" else entry
            would = "let it write"
        else:
            would = "adopt and update it" if entry.changes or entry.restarted_by else "adopt it as it is"
    return replace(entry, action="held", reason=f"only observed: mode `apply` would {would}")
