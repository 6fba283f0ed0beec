"""What one pass tells the journal: its release, its writes, what it was asked, and the edits that came and went."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace

from gitsync.apply.results import Result, Status
from gitsync.engine.journal_limits import OF_WRITES, capped, fitted
from gitsync.engine.memory import Memory
from gitsync.engine.sightings import compare
from gitsync.masking.mask import Mask
from gitsync.model.fields import format_path
from gitsync.model.ids import ObjectId
from gitsync.model.journal import Event, Touched
from gitsync.model.report import WRITES, Action, Entry
from gitsync.model.requests import DeleteRequest, NoteRequest, Request, ResolveRequest, RotateRequest
from gitsync.model.revision import Revision
from gitsync.report.reporting import PassResult
from gitsync.state.records import NO_RECORD, Record


class Chronicle:
    """Only for a pass that really writes. Its events grow among the journal's pending ones, which survive a kill."""

    def __init__(self, memory: Memory, request: Request, mask: Mask) -> None:
        self._memory, self._journal, self._by, self._mask = memory, memory.state.journal, request.by, mask
        self._is_resumed = any(event.kind == "release" for event in self._journal.pending)
        self._touched: dict[tuple[str, str], dict[ObjectId, Touched]] = {}  # of each open event
        self._uncounted: set[ObjectId] = set()
        self._request, self._asked = request, _event_for(request)

    def begin(self) -> None:
        if self._asked and not isinstance(self._request, NoteRequest):  # a note waits until it can be masked
            self._journal.add(self._asked)

    def withdraw_request(self) -> None:
        if self._asked:
            self._journal.withdraw(self._asked)
        self._asked = None

    def begin_release(self, revision: Revision) -> None:
        """It is dropped again if the revision turns out to change nothing."""
        if self._open("release", revision.commit) is None:
            subject, _, body = (part.strip() for part in revision.message.partition("\n"))
            self._journal.add(Event("release", subject, self._by, revision.commit, revision.author, body=body))

    def record(self, result: Result, entry: Entry, before: Record, after: Record) -> None:
        """`before` and `after` are the object's records."""
        step, reason = result.step, entry.reason
        if entry.restarted_by:
            reason = f"restarted for {', '.join(map(str, entry.restarted_by[:3]))}"
        is_gits = after.base != before.base or (step.record is None and entry.action == "created")  # its Namespace
        if result.status is Status.WRITTEN:
            action = entry.action if entry.action in WRITES else "updated"
            self._add(Touched(step.id, action, entry.changes, reason), is_gits=is_gits)
        elif landed := self._landed(result, before, after):
            self._add(Touched(step.id, landed), is_gits=is_gits)
        elif entry.action in ("held", "failed") and _standing(entry) != _standing(before.entry):
            self._add(Touched(step.id, entry.action, (), reason), is_gits=True)

    def finish(self, result: PassResult, written: Collection[ObjectId]) -> None:
        """Once the Mask knows all that the pass has read."""
        journal, memory, entries = self._journal, self._memory, result.entries
        if result.unmet_request or self._has_failed(result, written):
            self.withdraw_request()
        if self._asked and isinstance(self._request, NoteRequest):
            journal.add(replace(self._asked, text=self._mask.shown(self._asked.text)))
        journal.pending = [event for event in journal.pending if event.objects or event.kind != "release"]
        noted = self._request.id if isinstance(self._request, NoteRequest) else None
        found = journal.found = compare(journal.seen.get("edits", {}), entries, memory.state, noted)
        if not (journal.pending or found.before or found.after):
            return
        changes = self._mask.secrets.changes
        strict = copy(self._mask)
        strict.leaves_cluster = True  # the journal outlasts an edit, so what only looks like a credential goes too
        for events in (found.before, journal.pending, found.after):
            events[:] = [fitted(_masked(capped(event), strict)) for event in events]
        if memory.journal_masked_at != changes:  # an earlier value may have become secret
            journal.rewrite(lambda event: _masked(event, self._mask))
            memory.journal_masked_at = changes

    def _has_failed(self, result: PassResult, written: Collection[ObjectId]) -> bool:
        """Whether the request was taken back."""
        if isinstance(self._request, ResolveRequest):
            entry = result.entries.get(self._request.id)
            return entry is not None and entry.action == "failed"
        return isinstance(self._request, RotateRequest) and not written

    def _landed(self, result: Result, before: Record, after: Record) -> Action | None:
        """What a pass that was interrupted has written, unknown to itself."""
        intent = before.intent
        if intent and after.intent != intent and after.write_id == intent.write_id:
            return "updated" if before.base else "created"
        is_forgotten = self._is_resumed and before.base and after == NO_RECORD
        return "deleted" if is_forgotten and self._memory.live.get(result.step.id) is None else None

    def _open(self, kind: str, commit: str) -> int | None:
        pending = enumerate(self._journal.pending)
        return next((index for index, event in pending if (event.kind, event.commit) == (kind, commit)), None)

    def _add(self, touched: Touched, *, is_gits: bool) -> None:
        """A repair does not make a release of a commit that changes nothing."""
        journal, commit = self._journal, self._memory.state.summary.commit
        index = self._open("release", commit)
        if index is None or not (is_gits or journal.pending[index].objects):
            if touched.action not in WRITES:
                return
            if (index := self._open("write", commit)) is None:
                journal.add(Event("write", by=self._by, commit=commit))
                index = -1
        event = journal.pending[index]
        if (event.kind, commit) not in self._touched:
            self._touched[event.kind, commit] = {each.id: each for each in event.objects}
        objects = self._touched[event.kind, commit]
        if (known := objects.get(touched.id)) and known.action in WRITES:
            if touched.action not in WRITES:
                return
            action = "deleted" if touched.action == "deleted" else known.action
            touched = Touched(touched.id, action, known.fields + touched.fields, known.reason or touched.reason)
        if known or len(objects) < OF_WRITES.objects:
            objects[touched.id] = touched
            journal.pending[index] = replace(event, objects=tuple(objects.values()))
        elif touched.id not in self._uncounted:
            self._uncounted.add(touched.id)
            journal.pending[index] = replace(event, more=event.more + 1)


def _event_for(request: Request) -> Event | None:
    match request:
        case ResolveRequest(id, take, field):
            # A list item is named by its values, which may be secret. The write and the settled edit name the field.
            text = f"took {take}" + (
                f" for {format_path(field)}" if all(type(s) is str for s in field) and field else ""
            )
            return Event("decision", text, request.by, objects=(Touched(id),))
        case NoteRequest(id, text):
            return Event("note", text, request.by, objects=(Touched(id),))
        case RotateRequest(name):
            return Event("rotate", name, request.by)
        case DeleteRequest():
            return Event("delete", "asked to delete the Sync and its objects", request.by)
    return None


def _standing(entry: Entry | None) -> object:
    return entry and (entry.action, entry.conflicts)


def _masked(event: Event, mask: Mask) -> Event:
    def masked(each: Touched) -> Touched:
        if not (each.fields or each.reason):
            return each
        entry = mask.shown(Entry(each.id, "unchanged", reason=each.reason, changes=each.fields))
        return replace(each, fields=entry.changes, reason=entry.reason)

    text, body = mask.shown(event.text), event.body and mask.shown(event.body)
    return replace(event, text=text, body=body, objects=tuple(map(masked, event.objects)))
