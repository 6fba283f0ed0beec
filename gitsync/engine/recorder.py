"""Keeping what came of each Step."""

import time
from dataclasses import replace

from gitsync.apply.results import Result, Status
from gitsync.engine.checkups import Checkups
from gitsync.engine.chronicle import Chronicle
from gitsync.engine.cluster import LiveCluster
from gitsync.engine.masks import PassMask
from gitsync.engine.memory import Memory
from gitsync.engine.notes import change_cause, notes_after, stored_notes, with_notes
from gitsync.masking.stated import COMPUTED
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, loads
from gitsync.model.report import WRITES, Cause, Entry
from gitsync.model.requests import NoteRequest
from gitsync.model.sync_object import SYNC
from gitsync.plan.deletion_order import may_linger
from gitsync.plan.guards import with_unwritten_keep_mark
from gitsync.plan.steps import Step
from gitsync.report.diagnosis import Diagnosis
from gitsync.report.entries import entry_for
from gitsync.state.records import NO_RECORD, Record


class Recorder:
    """Puts the Results of one pass into the Sync's memory and state.

    A Step's record replaces the stored one only if the Step was really done. After a failure, in a dry run and in an
    observing pass, the stored record stays as it was. So does its intent, as a write that seems to have failed may
    have landed.
    """

    def __init__(self, memory: Memory, cluster: LiveCluster, mask: PassMask, *, writes: bool, reads_pods: bool) -> None:
        self._memory, self._cluster, self._mask, self._writes = memory, cluster, mask, writes
        self.checkups = Checkups(memory, cluster, reads_pods=reads_pods)
        self.news: dict[ObjectId, Entry] = {}  # the entries that tell of this pass alone
        self.lost_bases: set[ObjectId] = set()
        self.refusals: dict[ObjectId, str] = {}  # why each write has failed; they may quote secret values
        self.chronicle: Chronicle | None = None
        self.note: NoteRequest | None = None
        self.decided = False  # `resolve` found something to decide
        self._commit_before = memory.state.summary.commit

    @property
    def written(self) -> set[ObjectId]:
        return {id for id, entry in self.news.items() if entry.action in WRITES}

    def record(self, result: Result) -> Entry:
        memory, step, id = self._memory, result.step, result.step.id
        if step.verb:
            self._mask.before_write(step)
        before = memory.state.get(id)
        live = self._after(result)
        health = self.checkups.of(step, live, is_written=result.status is Status.WRITTEN)
        wake = min(filter(None, (step.wake, health and health.wake)), default=None)
        entry = self._entry(result, live, health)
        entry, after = self._noted(step, entry, self._record_after(result, step.record) if step.record else before)
        if after.base and after.changed_in != (commit := self._changed_in(result, before, after)):
            after = replace(after, changed_in=commit)
        if self.chronicle:
            self.chronicle.record(result, entry, before, after)
        failed = entry.action == "failed"
        is_restart_only = step.verb == "patch" and result.status is Status.WRITTEN
        is_listed = step.record is not None and (step.listed or failed or result.status is Status.OBSERVED)
        if entry.action in WRITES or is_restart_only or not (is_listed or entry.action == "unchanged"):
            self.news[id] = entry
        elif entry.cause is Cause.FINALIZER and id in self.news:  # it was this pass that deleted it
            self.news[id] = replace(entry, action="deleted", reason=self.news[id].reason)
        if failed:
            self.refusals[id] = step.error or str(result.error)
        else:
            self.refusals.pop(id, None)
        self.decided |= step.decided
        if entry.cause is Cause.LOST_BASE:
            self.lost_bases.add(id)
        if step.record is None:
            return entry
        standing = replace(entry, restarted_by=()) if is_restart_only else entry
        memory.remember(id, standing if is_listed else None, after)
        (memory.pending.discard if step.settled and not result.error else memory.pending.add)(id)
        if wake and not failed:
            memory.timers[id] = wake
        else:
            memory.timers.pop(id, None)
        return entry

    def record_landed(self, step: Step) -> None:
        """For a write whose reply was lost. The step that was planned in its place does the remembering."""
        live = self._cluster.get(step.id)
        health = self.checkups.of(step, live, is_written=True)
        self.news[step.id] = self._entry(Result(step, Status.WRITTEN), live, health)
        if self.chronicle:
            before = self._memory.state.get(step.id)
            self.chronicle.record(Result(step, Status.WRITTEN), self.news[step.id], before, step.record or before)

    def _changed_in(self, result: Result, before: Record, after: Record) -> str:
        commit, is_written = self._memory.state.summary.commit, result.status is Status.WRITTEN
        if before.intent and not is_written and after.base == before.intent.base != before.base:
            return self._commit_before  # the write of a pass that was cut short has landed
        if after.base == before.base or (result.step.entry.action == "held" and not is_written):
            return before.changed_in
        was_up_to_date = before.base and not (before.intent or (before.entry and before.entry.action != "unchanged"))
        follows_the_cluster = was_up_to_date and after.origin in COMPUTED and commit == self._commit_before
        return before.changed_in if follows_the_cluster else commit

    def _noted(self, step: Step, entry: Entry, record: Record) -> tuple[Entry, Record]:
        before = stored_notes(step, self._memory.state)
        new = self._mask.shown(self.note.text) if self.note and self.note.id == step.id else ""
        notes = notes_after(entry, record, before, new) if (before or new) and record != NO_RECORD else {}
        if entry.edits or entry.conflicts:
            cause = change_cause(step.live or self._cluster.get(step.id), record)
            entry = with_notes(entry, notes, cause, self._mask)
        return entry, record if notes == record.notes else replace(record, notes=notes)

    def _entry(self, result: Result, live: Json | None, health: Diagnosis | None) -> Entry:
        state, step = self._memory.state, result.step
        before = state.get(step.id)
        if step.entry.succeeds and not before.known:  # it inherits the edits, and what was masked in them
            before = state.get(step.entry.succeeds)
        return entry_for(result, live, health, self._mask, before)

    def _after(self, result: Result) -> Json | None:
        """Notes what the write has made of the object, and returns it if its health is to be shown."""
        memory, step = self._memory, result.step
        if result.status is Status.FAILED:
            memory.live.expire(step.id)
        elif result.status is not Status.NO_WRITE:
            memory.pending.update(memory.users.get(step.id, ()))
            if step.record is None and step.id in memory.targets.by_id:
                memory.pending.add(step.id)  # a Reaction has deleted it, and git restores it
        if result.status is Status.WRITTEN:
            body: Json | None = loads(result.reply) if result.reply else None
            memory.live.store(step.id, body)
            if step.verb == "delete" and (step.record is None or may_linger(step.id, step.live)):
                memory.live.expire(step.id)  # a finalizer may keep it, or its operator may have made it anew
            self._count_for_backoff(step)
            is_only_marked = step.verb == "patch" and step.id.type == SYNC  # its status is from before that
            return body if step.record and not is_only_marked else None
        if result.status is Status.ACCEPTED or (result.status is Status.OBSERVED and result.reply):
            self._cluster.assume(step.id, result.reply)
        return (step.live or self._cluster.get(step.id)) if step.shows_health else None

    def _record_after(self, result: Result, planned: Record) -> Record:
        step = result.step
        if not self._writes or result.error:
            record = self._memory.state.get(step.id)
        elif step.verb == "delete":
            record = NO_RECORD
        elif step.verb and (planned.replacement or planned.intent):
            record = replace(planned, replacement=b"", aimed_at="", intent=None)
        else:
            record = planned
        target = self._memory.targets.by_id.get(step.id)
        return with_unwritten_keep_mark(record, target) if target and self._writes else record

    def _count_for_backoff(self, step: Step) -> None:
        for found in step.changes:
            if found.reverts:
                self._memory.reverts.count((step.id, found.field), time.time())
        if step.rolled_by_controllers:
            self._memory.restarts.count(step.id, time.time())
