"""The Steps of a succession: for the successor, for what would move to it, and for the object that it replaces."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gitsync.kube.errors import Unreachable
from gitsync.merge.findings import Finding, Kind, Mode
from gitsync.merge.three_way import Merged
from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import format_path, may_overlap, parse_path
from gitsync.model.ids import JOB, WORKLOADS, ObjectId
from gitsync.model.jsondata import Json, dumps, loads, same
from gitsync.model.report import Action, Cause, Entry
from gitsync.plan import charts, rollouts, skips
from gitsync.plan.context import Context
from gitsync.plan.inheritance import Inheritance, Predecessor, follows
from gitsync.plan.intents import labelled, with_write_id
from gitsync.plan.merger import Merger
from gitsync.plan.objects import ObjectPlanner
from gitsync.plan.steps import Step
from gitsync.plan.successions import Successions
from gitsync.plan.targets import Target
from gitsync.state.records import Record


@dataclass(frozen=True)
class Handover:
    """How far the succession of one dropped object has come."""

    successor: ObjectId | None = None  # once that has taken over
    settled: Mapping[str, str] = field(default_factory=dict)  # the edits that may go with the old object
    instead: Step | None = None  # of its deletion, while the successor has yet to take over


class Successors:
    """Ties the Steps of a succession together, so that they agree in whatever order they are planned.

    A workload moves to a successor, and the old object is deleted, only if the successor takes over in this pass or
    has done so before. Whether it does is found by planning it again, which works in a dry run too.
    """

    def __init__(self, context: Context, merger: Merger) -> None:
        self._context, self._merger, self._successions = context, merger, Successions(context)

    def unfinished(self) -> set[ObjectId]:
        """The objects that need another look in every pass, since no change of their own need come first."""
        return self._successions.unfinished()

    def planner(self, target: Target, restart: str = "") -> ObjectPlanner:
        return SuccessorPlanner(self._context, self._merger, target, restart, self._successions, self)

    def awaited_by(self, target: Target) -> ObjectId | None:
        """A successor that the object would move to, and that does not take over in this pass."""
        for successor in self._successions.awaited_by(target):
            step, former = self._trial(successor), self._successions.predecessor(successor)
            if not (step and step.record and former and follows(step.record, former.id, former.record)):
                return successor.id
            if successor.stage < target.stage and not self._is_done(step):
                return successor.id
        return None

    def handover(self, id: ObjectId, record: Record, live: Json) -> Handover:
        """For an object that git has dropped, after the writes of the pass."""
        target = self._successions.successor(id)
        step = self._trial(target) if target else None
        if done := self._taken_over(id, record, step):
            if user := self._successions.waiting_user(id):
                return replace(done, instead=_staying(id, record, live, f"{user} has moved to {done.successor}"))
            return done
        is_plain_write = step and step.verb and not (step.edits or step.decided)
        if target is None or (is_plain_write and not self.awaited_by(target)):
            return Handover()  # the successor's write has failed or has to wait, and that puts every deletion off
        record = replace(record, dropped=False)
        is_decided = bool(step and step.decided and step.entry.succeeds == id)
        if step and step.merged and step.entry.succeeds == id and (is_decided or (step.conflicts and not step.verb)):
            # What is agreed or decided so far is kept here, since the next commit may bring another successor.
            secret = (*record.secret, *map(format_path, target.manifest.secret))
            base = dumps(step.merged.base_while_held())
            record = replace(record, base=base, secret=tuple(dict.fromkeys(secret)))
        intent = self._context.record(target.id).intent
        saved = intent.predecessors.get(str(id), {}) if intent and intent.replacement else {}
        staying = _staying(id, record, live, f"{target.id} has taken over")
        return Handover(settled=saved, instead=replace(staying, decided=is_decided))

    def _taken_over(self, id: ObjectId, record: Record, step: Step | None) -> Handover | None:
        """A dry run saves no record, so there the successor's Step has to tell."""
        if step and step.record and follows(step.record, id, record) and self._is_done(step):
            return Handover(step.id, step.record.predecessors[str(id)])
        for heir in filter(None, (step.id if step else None, self._successions.heir(id))):
            if follows(theirs := self._successions.record(heir), id, record):
                return Handover(heir, theirs.predecessors[str(id)])
        return None

    def _trial(self, target: Target) -> Step | None:
        """Its Step if it waited for no other successor: two of them may well name each other.

        If it takes over from another object, the Step's `merged` is the merge across the two.
        """
        try:
            planner = SuccessorPlanner(self._context, self._merger, target, "", self._successions, None)
            step = planner.step()
            return replace(step, merged=planner.across) if step.entry.succeeds else step
        except Unreachable:
            raise
        except GitsyncError:
            return None

    def _is_done(self, step: Step) -> bool:
        """Whether it needs no write, or a dry run has assumed one."""
        return not step.verb or self._context.cluster.after_writes(step.id) != step.live


class SuccessorPlanner(ObjectPlanner):
    """Plans an object as ObjectPlanner does, unless it takes over from another or would move to one that is held."""

    def __init__(
        self,
        context: Context,
        merger: Merger,
        target: Target,
        restart: str,
        successions: Successions,
        others: Successors | None,
    ) -> None:
        super().__init__(context, merger, target, restart)
        self._successions, self._others = successions, others
        self.across: Merged | None = None  # the merge with the predecessor, once the Step is made

    def step(self) -> Step:
        """A Step inherits from one object. If older ones linger too, the next pass looks at their late edits."""
        step = super().step()
        formers = step.record.predecessors if step.record else {}
        return replace(step, settled=False) if len(formers) > 1 and formers != self._record.predecessors else step

    @cached_property
    def _former(self) -> Predecessor | None:
        return self._successions.predecessor(self._target)

    @cached_property
    def _awaited(self) -> ObjectId | None:
        return self._others.awaited_by(self._target) if self._others else None

    def _creation(self, action: Action, reason: str, after: Record) -> Step:
        former = self._former
        if former is None:
            return self._restored() or self._waiting(None) or super()._creation(action, reason, after)
        self._frozen = charts.freeze(self._context, self._target, self._git, former.record, former.live)
        inheritance = self._inheritance(former)
        if stopped := self._stopped(inheritance, None) or self._waiting(None):
            return stopped
        merged, after = inheritance.creation(self._advanced())
        roll = rollouts.roll(self._context, self._target.id, merged.body, after)
        after = replace(after, known=merged.known(), inherited=merged.inherited(), finished="", inputs=roll.inputs)
        tried = replace(self._record.intent, replacement=b"") if self._record.intent else None
        after = _with_secrets_of(former, after)
        after = with_write_id(after, replace(self._record, intent=tried), with_edits=bool(merged.carried))
        body = labelled(merged.body, self._context.sync, after)
        if merged.carried:  # the old object may have to go first, to free a port
            after = replace(after, replacement=dumps(body))
        step = self._step("created", f"succeeds {former.id}", after, verb="apply", body=body, result=body)
        edits, changes = tuple(merged.of_kind(Kind.KEPT)), tuple(merged.of_kind(Kind.CHANGE))
        conflicts = tuple(inheritance.conflicts)
        entry = replace(step.entry, inputs=roll.uses, decision=bool(conflicts))
        step = replace(step, entry=entry, edits=edits, changes=changes, conflicts=conflicts)
        return _succeeding(inheritance, step)

    def _restored(self) -> Step | None:
        """An object that is deleted while it waits comes back as it was last applied. An old Job does not run again."""
        record, id = self._record, self._target.id
        if not record.base or record.dropped or id.type == JOB or not (waiting := self._waiting(None)):
            return None
        self._git = replace(self._target, manifest=replace(self._target.manifest, raw=record.base)).body()
        step = super()._creation("held", "", replace(record, entry=None, intent=None))
        reason = f"it had been deleted, and is back as it was last applied; it {waiting.entry.reason}"
        return replace(step, entry=replace(step.entry, reason=reason, cause=Cause.SUCCESSOR))

    def _resumed_recreation(self, intent: Record, after: Record) -> Step:
        """The copy of the edits in the intent counts only once the predecessor is gone."""
        if self._former:
            return self._creation("created", "", after)
        if not intent.predecessors:
            return super()._resumed_recreation(intent, after)
        self._record = replace(self._record, secret=intent.secret, former_secrets=intent.former_secrets)
        secret = tuple(dict.fromkeys((*after.secret, *intent.secret)))
        return super()._resumed_recreation(intent, replace(after, secret=secret, former_secrets=intent.former_secrets))

    def _merge(self, live: Json, mode: Mode, *, keep_edits: bool) -> Merged:
        """One that exists before it takes over has two merges, and to `resolve` they are one."""
        if self._former is None:
            return super()._merge(live, mode, keep_edits=keep_edits)
        inheritance = self._inheritance(self._former)
        own = super()._merge(live, mode, keep_edits=keep_edits or inheritance.has_conflicts_to_resolve())
        copies = [found for found in own.of_kind(Kind.CONFLICT) if inheritance.was_passed_on(found)]
        return replace(own, findings=[replace(f, kind=Kind.KEPT) if f in copies else f for f in own.findings])

    def _held(self, merged: Merged) -> Step:
        step = super()._held(merged)
        if self._former is None:
            return step
        inheritance = self._inheritance(self._former)
        return self._skipped(inheritance) or self._with_findings_of_both(step, inheritance, merged)

    def _merged(self, merged: Merged, after: Record) -> Step:
        """It exists: git has returned to it, it is adopted, or its predecessor was edited after the hand-over."""
        formers = [self._former] if self._former else self._lingering()
        needed = [each for each in map(self._inheritance, formers) if each.is_needed]
        if len(needed) > 1:  # one whose edit collides must not keep the others waiting
            needed.sort(key=lambda each: not each.settles_more(self._record, merged, after))
        inheritance = needed[0] if needed else None
        if stopped := (inheritance and self._stopped(inheritance, merged)) or self._waiting(merged):
            return stopped
        if inheritance is None:
            return super()._merged(merged, after)
        former = inheritance.former
        step = super()._merged(*inheritance.update(self._record, merged.live, merged.situation.mode, after))
        assert step.record
        reason = f"takes over an edit of {former.id}" if inheritance.is_late else f"succeeds {former.id}"
        entry = replace(step.entry, reason=reason) if step.verb else step.entry
        record, decided = _with_secrets_of(former, step.record), step.decided or _is_decided(merged)
        return _succeeding(inheritance, replace(step, entry=entry, record=record, decided=decided))

    def _lingering(self) -> list[Predecessor]:
        return self._successions.lingering(self._target.id) if self._record.predecessors else []

    def _inheritance(self, former: Predecessor) -> Inheritance:
        return Inheritance(self._context, self._merger, self._target.id, self._git, former, self._record)

    def _stopped(self, inheritance: Inheritance, own: Merged | None) -> Step | None:
        """A skip mark or a conflict keeps git's change from the pods, as it would if the name stayed the same."""
        if inheritance.is_late:
            return None
        if skipped := self._skipped(inheritance):
            return skipped
        across = self.across = inheritance.merged
        if not inheritance.is_held(exists=own is not None):
            return None
        former = inheritance.former
        reason = f"it succeeds {former.id}, where git and the cluster both changed the same field"
        # What is agreed or decided in the object itself is kept, and it still counts as one that git returns to.
        record = replace(self._record_while_held(own), dropped=self._record.dropped) if own else self._record
        step = self._step("held", reason, record, merged=across, result=former.live)
        waiting, wake = tuple(across.of_kind(Kind.CHANGE)), self._merger.next_look(across)
        step = replace(step, entry=replace(step.entry, decision=True), waiting=waiting, wake=wake)
        return self._with_findings_of_both(step, inheritance, own)

    def _skipped(self, inheritance: Inheritance) -> Step | None:
        former = inheritance.former
        if not (mark := self._merger.rules(former.id, loads(former.record.base)).live_skip(former.live)):
            return None
        reason = f"it succeeds {former.id}, and that object says {mark}"
        step = self._step("skipped", reason, self._record, result=former.live)
        found = skips.skip_marks_on(former.live, self._context.policies.skip_marks)
        entry = replace(step.entry, succeeds=former.id, skipped_by=found)
        waiting = skips.withheld(inheritance.merged)
        return replace(step, entry=entry, waiting=waiting, secret=_succeeding(inheritance, step).secret)

    def _with_findings_of_both(self, held: Step, inheritance: Inheritance, own: Merged | None) -> Step:
        """`resolve` decides the conflicts of both objects, so the held Step names them all."""
        across = self.across = inheritance.merged
        own_edits = [found for found in own.of_kind(Kind.KEPT) if not inheritance.was_passed_on(found)] if own else []
        edits = _together(across.of_kind(Kind.KEPT), own_edits)
        conflicts = _together(inheritance.conflicts, own.of_kind(Kind.CONFLICT) if own else [])
        decided = held.decided or bool(own and _is_decided(own))
        return _succeeding(inheritance, replace(held, edits=edits, conflicts=conflicts, decided=decided))

    def _waiting(self, merged: Merged | None) -> Step | None:
        """The object stays as it is, and a workload still rolls for the config that it has."""
        if self._awaited is None:
            return None
        step = super()._held(merged) if merged else self._step("held", "", self._record)
        reason = f"waits for {self._awaited}, which has yet to take over from its predecessor"
        return replace(step, entry=replace(step.entry, reason=reason, cause=Cause.SUCCESSOR, decision=False))

    def _advanced(self) -> Record:
        after, record = super()._advanced(), self._record
        if not record.generation:
            return after
        # One that git declares again is an object in its own right.
        targets = self._context.targets.by_id
        earlier = {text: edits for text, edits in record.predecessors.items() if ObjectId.parse(text) not in targets}
        return replace(after, generation=record.generation, predecessors=earlier)


def _staying(id: ObjectId, record: Record, live: Json, until: str) -> Step:
    entry = Entry(id, "held", record.source, f"it stays until {until}", cause=Cause.SUCCESSOR)
    return Step(entry, record, live=live, secret=record.secret_fields())


def _is_decided(merged: Merged) -> bool:
    return any(found.chosen for found in merged.findings)


def _together(theirs: list[Finding], own: list[Finding]) -> tuple[Finding, ...]:
    """A field is listed twice only if the two objects differ in it."""
    return (*theirs, *(f for f in own if not any(f.path == each.path and same(f.live, each.live) for each in theirs)))


def _succeeding(inheritance: Inheritance, step: Step) -> Step:
    """What was secret in the predecessor is not shown for its successor either."""
    former = inheritance.former
    theirs = former.record.secret_fields()
    secret = step.secret._replace(paths=step.secret.paths + theirs.paths, former=step.secret.former + theirs.former)
    step = replace(step, secret=secret)
    if inheritance.is_late:
        return step
    decided = step.decided or _is_decided(inheritance.merged)
    return replace(step, entry=replace(step.entry, succeeds=former.id), decided=decided)


def _with_secrets_of(former: Predecessor, record: Record) -> Record:
    """An edit to a secret field stays secret for as long as it is kept, whatever git now says of the field."""
    edits = list(map(parse_path, record.known))
    kept = (text for text in former.record.secret if any(may_overlap(parse_path(text), edit) for edit in edits))
    earlier = former.record.former_secrets_after(record.base) if former.id.type in WORKLOADS else ()
    return replace(
        record,
        secret=tuple(dict.fromkeys((*record.secret, *kept))),
        former_secrets=tuple(dict.fromkeys((*record.former_secrets, *earlier))),
    )
