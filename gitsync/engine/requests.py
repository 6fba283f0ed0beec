"""Seeing a command's request through its pass."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from gitsync.engine.memory import Memory
from gitsync.engine.rotation import frozen_fields, not_rotated, to_generate_anew
from gitsync.model.editions import edition
from gitsync.model.errors import GitsyncError, UsageError
from gitsync.model.fields import format_path
from gitsync.model.ids import ObjectId
from gitsync.model.requests import DeleteRequest, NoteRequest, Request, ResolveRequest, RotateRequest, SyncRequest
from gitsync.render.expander import Expander
from gitsync.render.reader import Reader


class OpenRequest:
    """What a command has asked of this pass, and how to take it back.

    A request takes effect in its own pass or not at all. If the pass fails before it has written anything for the
    request, `withdraw` leaves nothing of it behind that a later pass would act on.
    """

    def __init__(self, request: Request, memory: Memory) -> None:
        """Raises UsageError if `rotate` names nothing, or if an object has changed since the decision about it."""
        self._request, self._memory, state = request, memory, memory.state
        self.decision = request if isinstance(request, ResolveRequest) else None
        if self.decision and self.decision.seen:
            _check_unchanged(self.decision, memory)
        self.note = request if isinstance(request, NoteRequest) else None
        self.allows_prune = isinstance(request, SyncRequest) and request.allow_prune
        self.overrides = isinstance(request, SyncRequest) and request.override
        self.in_tree = isinstance(request, SyncRequest) and request.in_tree
        self.password = ""  # the one to rotate
        self.password_users: Collection[ObjectId] = ()  # the objects that change with it, once that is known
        self.thawed: Mapping[ObjectId, Collection[str]] = {}
        if isinstance(request, RotateRequest) and request.name in state.passwords.ids:
            self.password = request.name
        elif isinstance(request, RotateRequest):
            self.thawed = frozen_fields(state, memory.live.client.discovery, request.name)
        elif self.decision:
            self.thawed = to_generate_anew(state, self.decision)
        if self.thawed:
            memory.reader, memory.expander = Reader(), Expander()  # they hold the random values of the last render
        self._summary, self._passwords = state.summary, state.passwords.copy()
        self._record = state.get(self.decision.id) if self.decision else None
        memory.touch([*self.thawed, *(each.id for each in (self.decision, self.note) if each)])

    def cancel_rotation(self) -> None:
        """For a pass that is going to fail in any case, since its revision is refused."""
        self.password, self.thawed = "", {}

    def why_unmet(self, written: Collection[ObjectId], *, decided: bool) -> GitsyncError | None:
        """After the writes. A request is carried out once, so it asks nothing more of this pass."""
        entries, decision, thawed = self._memory.entries, self.decision, self.thawed
        self.decision, self.thawed = None, {}
        if self.note and (unmet := self._nothing_to_note(self.note.id)):
            return unmet
        if decision and not decided:
            return self._nothing_to_decide(decision)
        if self.password and not self.password_users:
            return UsageError(f"the applied revision does not use the password {self.password}")
        if self.password and not any(id in written for id in self.password_users):
            entry = entries[min(self.password_users)]
            why = f"{entry.id} is {entry.action}: {entry.reason}"
            return GitsyncError(f"the password {self.password} was not rotated, because {why}", reason="NotRotated")
        return next((not_rotated(id, entries.get(id)) for id in thawed if id not in written), None)

    def withdraw(self, written: Collection[ObjectId]) -> bool:
        """After a failure. It says whether the state has changed, and so has to be saved."""
        state, summary = self._memory.state, self._memory.state.summary
        if self.password and not any(id in written for id in self.password_users):
            state.passwords.put_back(self.password, self._passwords)
            state.change(charts=self._summary.charts)
            self.password = ""
            return True
        if self.decision and self._record and self.decision.id not in written:
            id = self.decision.id
            state.put(id, replace(self._record, intent=state.get(id).intent))
        if self.allows_prune and not written:
            state.change(prune_allowed=self._summary.prune_allowed)
        if isinstance(self._request, DeleteRequest) and not written:
            state.change(deleting=self._summary.deleting)
        return state.summary != summary

    def _nothing_to_note(self, id: ObjectId) -> UsageError | None:
        name, entry = self._memory.sync.name, self._memory.entries.get(id)
        if entry is None:
            return UsageError(f"the Sync {name} does not manage {id}")
        if entry.edits or entry.conflicts:
            return None
        return UsageError(f"{id} has no conflict or kept edit to note; `gitsync status {name}` shows what there is")

    def _nothing_to_decide(self, decision: ResolveRequest) -> UsageError | None:
        name, entry = self._memory.sync.name, self._memory.entries.get(decision.id)
        if entry is None:
            return UsageError(f"the Sync {name} does not manage {decision.id}")
        if entry.action == "failed":
            return None  # the report says why
        if entry.action == "skipped" or (entry.conflicts and not decision.field):
            return UsageError(f"{decision.id} cannot be resolved that way: {entry.reason}")
        what = "conflict" if decision.take == "live" else "conflict or kept edit"
        where = f"{format_path(decision.field)} of {decision.id}" if decision.field else decision.id
        return UsageError(f"{where} has no {what}; `gitsync status {name}` shows what there is")


def _check_unchanged(decision: ResolveRequest, memory: Memory) -> None:
    if edition(memory.live.client.get(decision.id)) != decision.seen:
        raise UsageError(f"{decision.id} has changed since you looked at it, so nothing was done; look at it again")
