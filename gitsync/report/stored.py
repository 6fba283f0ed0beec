"""The last report, as the state Secrets hold it."""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

from gitsync.kube.client import Client
from gitsync.model.errors import Problem
from gitsync.model.ids import ObjectId
from gitsync.model.report import WRITES, Entry, Report
from gitsync.model.sync_object import SyncObject
from gitsync.state.records import Record
from gitsync.state.store import State

_MOST_PROBLEMS = 100


def last_report(client: Client, sync: SyncObject) -> Report | None:
    """How things stood after the last pass: what that pass wrote shows as unchanged."""
    state = State(client, sync.id)
    state.load()
    return report_of(state, sync)


def report_of(state: State, sync: SyncObject, *, quiet_ones: bool = True) -> Report | None:
    status, summary = sync.status, state.summary
    if status.phase is None:
        return None
    entries = (_entry(id, record) for id, record in state.records.items() if quiet_ones or record.entry)
    errors = tuple(Problem(*problem) for problem in summary.errors)
    ready = next((condition for condition in status.conditions if condition.type == "Ready"), None)
    reason = summary.reason
    if status.phase == "Failed" and ready and ready.reason != reason:  # the pass could not even save its state
        errors, reason = (Problem(ready.message),), ready.reason
    release = status.applied or status.desired
    return Report(
        sync.id,
        release.commit if release else "",
        status.phase,
        in_order(filter(None, entries)),
        errors,
        tuple(Problem(*problem) for problem in summary.warnings),
        tuple(name for name, reaction in summary.reactions.items() if "firing" in reaction),
        reason,
    )


def in_order(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    return tuple(sorted(entries, key=attrgetter("id.namespace", "id.kind", "id.name")))


def standing(entry: Entry) -> Entry:
    """The entry without what one pass did."""
    if entry.action in WRITES and entry.conflicts:
        return replace(entry, action="held", changes=(), restarted_by=(), uid="")
    if entry.action in WRITES:
        entry = replace(entry, succeeds=None) if entry.succeeds else entry
        return replace(entry, action="unchanged", reason="", changes=(), restarted_by=(), uid="", cause=None)
    return entry


def worth_storing(entry: Entry) -> Entry | None:
    """None if the record alone tells it all."""
    quiet = entry.action == "unchanged" and entry.health == "healthy"
    return None if quiet and not (entry.edits or entry.reason or entry.health_reason) else entry


def as_rows(problems: Iterable[Problem]) -> list[list[str]]:
    return [[problem.message, problem.source] for problem in problems][:_MOST_PROBLEMS]


def _entry(id: ObjectId, record: Record) -> Entry | None:
    if record.entry or record.released or not record.base:
        return record.entry and replace(record.entry, changed_in=record.changed_in)
    inputs = tuple(dict.fromkeys(ObjectId.parse(name.partition("#")[0]) for name in record.inputs))
    return Entry(id, "unchanged", record.source, inputs=inputs, frozen=record.frozen, changed_in=record.changed_in)
