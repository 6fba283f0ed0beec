"""The last report, as the state Secrets hold it."""

from collections.abc import Iterable
from dataclasses import replace

from gitsync.kube.client import Client
from gitsync.model.errors import Problem
from gitsync.model.ids import ObjectId
from gitsync.model.report import WRITES, Entry, Report
from gitsync.model.sync_object import SyncObject
from gitsync.sync.state.records import Record
from gitsync.sync.state.store import State

_MOST_PROBLEMS = 100


def last_report(client: Client, sync: SyncObject) -> Report | None:
    """How things stood after the last pass: what that pass wrote shows as unchanged."""
    state = State(client, sync.id)
    state.load()
    return report_of(state, sync)


def report_of(state: State, sync: SyncObject) -> Report | None:
    status, summary = sync.status, state.summary
    if status.phase is None:
        return None
    entries = (_entry(id, record) for id, record in state.records.items())
    errors = tuple(Problem(*problem) for problem in summary.errors)
    if status.phase == "Failed" and not errors and not status.counts.get("failed"):
        # The pass could not even save its state.
        errors = tuple(Problem(condition.message) for condition in status.conditions if condition.type == "Ready")
    release = status.applied or status.desired
    return Report(
        sync.id,
        release.commit if release else "",
        status.phase,
        tuple(sorted(filter(None, entries), key=lambda entry: (entry.id.namespace, entry.id.kind, entry.id.name))),
        errors,
        tuple(Problem(*problem) for problem in summary.warnings),
        tuple(name for name, reaction in summary.reactions.items() if "firing" in reaction),
        summary.reason,
    )


def standing(entry: Entry) -> Entry:
    """The entry without what one pass did."""
    if entry.action in WRITES:
        return replace(entry, action="unchanged", reason="", changes=(), restarted_by=())
    return entry


def worth_storing(entry: Entry) -> Entry | None:
    """None if the record alone tells it all."""
    quiet = entry.action == "unchanged" and entry.health == "healthy"
    return None if quiet and not (entry.edits or entry.reason) else entry


def as_rows(problems: Iterable[Problem]) -> list[list[str]]:
    return [[problem.message, problem.source] for problem in problems][:_MOST_PROBLEMS]


def _entry(id: ObjectId, record: Record) -> Entry | None:
    if record.entry or record.released or not record.base:
        return record.entry
    inputs = tuple(dict.fromkeys(ObjectId.parse(name.partition("#")[0]) for name in record.inputs))
    return Entry(id, "unchanged", record.source, inputs=inputs, frozen=record.frozen)
