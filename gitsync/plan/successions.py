"""Which of a Sync's objects succeeds which: by a new hash suffix, or because git says `gitsync.dev/was`."""

from dataclasses import replace

from gitsync.kube.errors import Unreachable
from gitsync.model import marks
from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import dig
from gitsync.model.report import Cause
from gitsync.model.succession import Declared, family_of, former_id, pair, refers_to
from gitsync.plan.context import Context
from gitsync.plan.inheritance import Predecessor, follows
from gitsync.plan.moved_generators import predecessors_at_siblings
from gitsync.plan.targets import Target
from gitsync.state.records import Record


class Successions:
    """Finds each object's predecessor among those that the inventory holds and git has dropped.

    An object is succeeded once. Its successor's record names it, and has a higher generation; both are saved in the
    intent of the write that carries the edits over. So after any kill, the newest generation is still the one to
    inherit from, however many older ones linger.
    """

    def __init__(self, context: Context) -> None:
        self._context = context

    def record(self, id: ObjectId) -> Record:
        """With its intent, if that has landed."""
        stored = self._context.record(id)
        try:
            return stored.recovered(self._context.cluster.get(id, stored.version)) if stored.intent else stored
        except Unreachable:
            raise
        except GitsyncError:
            return stored  # that object's own Step says why

    def predecessor(self, target: Target) -> Predecessor | None:
        """The object that this one has yet to take over from."""
        id = target.id
        if self._context.targets.by_id.get(id) is target:
            former = self._pairs.get(id)
            if not (former or self.record(id).base):
                return self._at_siblings.get(id)
        else:  # an expression asks, before the rest of the revision is known
            former = former_id(id, target.manifest.raw) if self._is_arriving(id) else None
        return self._found(former) if former and not follows(self.record(id), former, self.record(former)) else None

    def lingering(self, id: ObjectId) -> list[Predecessor]:
        """Those that it has taken over from and that wait to be deleted, so that pods may still use them."""
        named = (each for each in map(ObjectId.parse, self.record(id).predecessors) if each in self._context.records)
        ids = [former for former in named if self._heirs.get(former) == id and self._lingers(former)]
        return sorted(filter(None, map(self._found, ids)), key=lambda each: -each.record.generation)

    def heir(self, former: ObjectId) -> ObjectId | None:
        """The newest object that has taken over from a dropped one, whether git still has it or not."""
        return self._heirs.get(former)

    def successor(self, former: ObjectId) -> Target | None:
        """The object in git that has taken over from a dropped one, or is about to."""
        heir = self._heirs.get(former)
        id = self._coming.get(heir or former, heir)
        return self._context.targets.by_id.get(id) if id else None

    def awaited_by(self, target: Target) -> list[Target]:
        """The successors that an object would move to, and that have yet to take over."""
        raw, base, targets = target.manifest.raw, self._context.record(target.id).base, self._context.targets.by_id
        if raw == base or targets.get(target.id) is not target:
            return []
        successors = (*self._pairs, *self._at_siblings)
        named = (id for id in successors if refers_to(target.id, raw, id) and not refers_to(target.id, base, id))
        return [targets[id] for id in named if self.predecessor(targets[id])]

    def unfinished(self) -> set[ObjectId]:
        """The objects whose plan depends on another object that git no longer has."""
        if not (self._dropped or self._at_siblings):
            return set()
        heirs = (heir for former, heir in self._heirs.items() if self._lingers(former))
        return {*self._pairs, *self._at_siblings, *heirs, *self._waiting()} & self._context.targets.by_id.keys()

    def waiting_user(self, former: ObjectId) -> ObjectId | None:
        """An object that goes on using a dropped one, because it waits for some successor."""
        return next((id for id in self._waiting() if refers_to(id, self._context.record(id).base, former)), None)

    def _waiting(self) -> list[ObjectId]:
        entries = (record.entry for record in self._context.records.values())
        waiting = (entry.id for entry in entries if entry and entry.cause is Cause.SUCCESSOR)
        return [id for id in waiting if id in self._context.targets.by_id]

    def _found(self, id: ObjectId) -> Predecessor | None:
        record = self.record(id)
        live = self._context.cluster.get(id, record.version) if record.base and not record.released else None
        if live is None or marks.manager_of(live) not in (None, self._context.sync):
            return None
        return Predecessor(id, record, live)

    def _lingers(self, former: ObjectId) -> bool:
        entry = self._dropped[former].entry
        return entry is None or entry.action != "orphaned"

    @cached_property
    def _dropped(self) -> dict[ObjectId, Record]:
        ids = sorted(self._context.records.keys() - self._context.targets.by_id.keys())
        return {id: record for id in ids if (record := self.record(id)).base and not record.released}

    @cached_property
    def _heirs(self) -> dict[ObjectId, ObjectId]:
        if not self._dropped:
            return {}
        records = self._context.records
        holders = {id: self.record(id) for id, stored in records.items() if (stored.intent or stored).predecessors}
        return {
            former: id
            for id, record in sorted(holders.items(), key=lambda each: each[1].generation)
            for former in map(ObjectId.parse, record.predecessors)
            if former in self._dropped and follows(record, former, self._dropped[former])
        }

    @cached_property
    def _at_siblings(self) -> dict[ObjectId, Predecessor]:
        found, targets = predecessors_at_siblings(self._context, self._pairs), self._context.targets.by_id
        return {id: former for id, former in found.items() if self._is_applied(targets[id])}

    @cached_property
    def _coming(self) -> dict[ObjectId, ObjectId]:
        return {former: id for id, former in self._pairs.items()}

    @cached_property
    def _pairs(self) -> dict[ObjectId, ObjectId]:
        leaving = {id: record for id, record in self._dropped.items() if id not in self._heirs}
        targets, records, types = self._context.targets.by_id, self._context.records, {id.type for id in leaving}
        alike = [id for id in targets if id.type in types] if leaving else []
        if not alike:
            return {}
        new = {id: Declared(target.manifest.raw, target.manifest.source) for id, target in targets.items()}
        old = {id: Declared(record.base, record.source) for id, record in {**records, **leaving}.items()}
        returning = {text for record in leaving.values() for text in record.predecessors}
        arriving = [id for id in alike if self._is_arriving(id) or (returning and str(id) in returning)]
        # What git dropped earlier counts only if nothing newer does: older state has no generations to tell by.
        found = pair(arriving, {id for id, record in leaving.items() if not record.dropped}, new, old, self._age)
        rest = [id for id in arriving if id not in found]
        generators = {(family_of(id, new[id].source), new[id].source.file) for id in rest}
        earlier = {
            id
            for id, record in leaving.items()
            if record.dropped and (family_of(id, record.source), record.source.file) in generators
        }
        found |= pair(rest, earlier, new, old, self._age)
        # The annotation may come a commit after the rename, once someone sees the old object held for its edits.
        for id in (id for id in alike if id not in found):
            former = former_id(id, new[id].raw)
            if former and former in leaving and former not in found.values():
                found[id] = former
        return {id: former for id, former in found.items() if self._is_applied(targets[id])}

    def _is_applied(self, target: Target) -> bool:
        """A hook that runs starts afresh each time, and what git says not to apply can take nothing over."""
        skip_marks = self._context.policies.skip_marks
        return not (target.runs or target.never_applied or marks.find_mark(target.manifest.body, skip_marks))

    def _is_arriving(self, id: ObjectId) -> bool:
        record = self.record(id)
        return not record.base or record.dropped

    def _age(self, id: ObjectId) -> str:
        return f"{dig(self._context.cluster.get(id), 'metadata', 'creationTimestamp') or ''} {id}"


def with_decision_for_successor(context: Context) -> Context:
    """Until a successor has taken over, `resolve` may name the old object for it, since that is what the pods use."""
    decision = context.decision
    if decision is None or decision.id in context.targets.by_id:
        return context
    successions = Successions(context)
    target = successions.successor(decision.id)
    if target is None or successions.heir(decision.id):
        return context
    entry = context.record(target.id).entry
    if entry and entry.action == "failed":  # the old object may be what stands in its way
        return context
    return replace(context, decision=replace(decision, id=target.id))
