"""From the objects that git has dropped to Plans."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from gitsync.kube.errors import ApiError, Unreachable
from gitsync.model import marks
from gitsync.model.desired import Waiting
from gitsync.model.dropping import is_leaving, prunes_on_delete
from gitsync.model.errors import GitsyncError
from gitsync.model.hooks import prefix_of_run
from gitsync.model.ids import CRD, NAMESPACE, ObjectId, SyncId
from gitsync.model.report import Action, Cause, Entry
from gitsync.model.succession import family_of
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.model.translation import Idle
from gitsync.plan import guards
from gitsync.plan.containers import is_in, kept_for_others
from gitsync.plan.deletion_order import needs_its_operator, places
from gitsync.plan.dropped_children import DroppedChildren, Forecast, called_off, unless_frozen
from gitsync.plan.guards import GUARDS, GUARDS_THAT_ASK, Dropped, first_objection, waiting_source
from gitsync.plan.hooks import how_it_ended
from gitsync.plan.moved_generators import settled_at_siblings
from gitsync.plan.planner import Planner
from gitsync.plan.recreations import held_for_saved_edits
from gitsync.plan.renamed_children import held_for_namesake
from gitsync.plan.room import Room
from gitsync.plan.steps import Moved, Plan, Step
from gitsync.plan.takeover import is_itself, kept_for_sibling, left_for_sibling, with_copied_edits
from gitsync.plan.untranslated import as_untranslated, doubt_about, stands_for, was_untranslated
from gitsync.plan.usage import Usage
from gitsync.state.records import NO_RECORD, Record

MANY = 10

_NOW = "or now by `resolve --take git`"

Steps = dict[ObjectId, Step]


@dataclass(frozen=True)
class PruneOptions:
    enabled: bool
    allow_many: bool = False  # and allow what a write waits for to go first
    waiting: Sequence[Waiting] = ()
    skipped_crds: Collection[ObjectId] = ()
    idle: Sequence[Idle] = ()
    left_alone: Mapping[ObjectId, str] = field(default_factory=dict)
    keeps_dropped: str = ""  # why git itself wants nothing pruned
    baseline: int = 0  # see `baseline_for`
    put_off: str = ""  # what has to happen before anything is deleted
    refusals: Mapping[ObjectId, str] = field(default_factory=dict)  # see Room
    with_sync: bool = False  # the Sync itself is being deleted
    observes: bool = False  # no deletion is sent, so none is waited for
    is_dry_run: bool = False
    foresee: Callable[[SyncObject], Forecast] | None = None  # a child's deletion of its own objects


class Pruner:
    """Decides about the objects that are in the inventory and no longer in git.

    An object is deleted only if no guard objects to it, nothing that stays needs it, the revision does not delete
    suspiciously many, and the rest of the pass has gone well. Every object that stays gets a Step that says why.
    """

    def __init__(self, planner: Planner, options: PruneOptions) -> None:
        self._context, self._merger, self._options = planner.context, planner.merger, options
        self._successors, decision = planner.successors, self._context.decision
        self._decision = decision if decision and not decision.field else None
        self._usage, self._room = Usage(self._context), Room(self._context, options.refusals)
        writes = not (options.observes or options.is_dry_run)
        self._children = DroppedChildren(self._context, options.foresee, writes=writes)
        self._taken: dict[ObjectId, Record] = {}  # by other Syncs
        self._succeeded: set[ObjectId] = set()

    def plans(self, ids: Sequence[ObjectId]) -> Iterator[Plan]:
        """Each is to be carried out before the next is asked for. The first one deletes nothing."""
        steps = self.judged(ids)
        yield Plan(tuple(self._staying(step) for step in steps.values() if not step.verb))
        yield from self._in_order(steps)

    def making_room(self, ids: Sequence[ObjectId]) -> Iterator[Plan]:
        """While deletions are put off: those that someone has allowed to go first, because a write waits for them."""
        steps = self.judged(ids)
        if any(step.verb and self._room.wanted_from(step) for step in steps.values()):
            yield from self._in_order(steps)

    def step(self, id: ObjectId) -> Step:
        """Going by the object alone."""
        return self._staying(self._step(id))

    def _staying(self, step: Step) -> Step:
        return step if self._options.observes else called_off(step)

    def _step(self, id: ObjectId) -> Step:
        stored = self._context.record(id)
        step = self._or_failure(id, lambda: self._decide_afresh(id, stored))
        if id in self._options.left_alone or (was_untranslated(stored) and stored.keep):
            step = as_untranslated(step)
        return replace(step, decided=True) if self._decision and self._decision.id == id else step

    def is_taken(self, id: ObjectId) -> bool:
        """Whether it was found to belong to another Sync now."""
        return id in self._taken

    @staticmethod
    def postponed(step: Step, until: str) -> Step:
        return _put_off(step, until)

    def _or_failure(self, id: ObjectId, decide: Callable[[], Step]) -> Step:
        stored = self._context.record(id)
        try:
            return decide()
        except Moved:
            return Step(Entry(id, "held", stored.source, "git dropped it, but it is changing"), stored, settled=False)
        except Unreachable:
            raise
        except GitsyncError as error:
            entry = Entry(id, "failed", stored.source, health="unknown")
            return Step(entry, stored, error=str(error), secret=stored.secret_fields())

    def _decide_afresh(self, id: ObjectId, stored: Record) -> Step:
        """A workload's status may well have moved since the pass read it."""
        with suppress(Moved):
            return self._decide(id, stored)
        return self._decide(id, stored)

    def _decide(self, id: ObjectId, stored: Record) -> Step:
        live = self._context.cluster.get(id, stored.version) if stored.version else None
        record = replace(stored.recovered(live), dropped=True)
        if id in self._options.skipped_crds:
            record = replace(record, keep="its Chart says crds: skip")
        if why := self._options.left_alone.get(id):
            record = replace(record, keep=why)
        waiting = waiting_source(id, record, self._options.waiting)
        if live is None and (gone := self._children.gone(id, stored)):
            return gone
        if live is None and (held := held_for_saved_edits(self._context, id)):
            return held
        if live is None and (moved := kept_for_sibling(self._context, id, record)):
            return moved
        if live is None or not record.base or marks.manager_of(live) not in (None, self._context.sync):
            if live and record.base:
                self._taken[id] = replace(record, released=True)
            # What a source that waits has made keeps its base, which is all there is of a chart's deleted Secret.
            return Step(Entry(id, "unchanged"), stored if stored.base and waiting else NO_RECORD, listed=False)
        if prefix_of_run(record.base) and not (waiting or (self._decision and self._decision.id == id)):
            # An earlier run of a hook stays for its logs, without a word, until the Sync goes.
            stays = not (self._options.with_sync or marks.find_mark(live, marks.PRUNE))
            record = replace(record, released=stays and bool(how_it_ended(live)))
            if stays:
                return Step(Entry(id, "unchanged"), record, listed=False)
        if record.released:
            return Step(Entry(id, "unchanged"), record, listed=False)
        if is_itself(self._context, id):
            reason = "git dropped it, but a Sync never prunes itself; it runs on with this spec"
            kept = Step(Entry(id, "orphaned", record.source, reason), record, live=live)
            is_let_go = self._options.with_sync or (self._decision and self._decision.id == id)
            return replace(kept, record=replace(record, released=True), listed=False) if is_let_go else kept
        handover = self._successors.handover(id, record, live)
        self._succeeded.update([id] if handover.successor else ())
        it = Dropped(id, record, live, self._merger, self._options.enabled, self._options.with_sync, handover.settled)
        side = self._decision.take if self._decision and self._decision.id == id else None
        if side == "live":
            step = it.step("orphaned", "let go: gitsync no longer manages it")
            return replace(step, record=replace(record, released=True), listed=False)
        if waiting:
            step = replace(it.step("held", waiting.reason), record=replace(record, dropped=False))
            return as_untranslated(step) if any(stands_for(each, it) for each in self._options.waiting) else step
        if handover.instead and not (side or self._room.wanted_from(handover.instead)):
            return handover.instead
        instead = first_objection(it, GUARDS)
        if self._options.keeps_dropped and not (instead or side or self._options.with_sync or handover.successor):
            instead = it.step("orphaned", f"git dropped it, but {self._options.keeps_dropped}")
        if not instead and id.type in (NAMESPACE, CRD):
            instead = kept_for_others(self._context, it)
        if not (instead or self._is_overruled(id, Cause.HAND_OVER)):
            instead = left_for_sibling(self._context, it)
        if not (instead or side or self._options.allow_many):
            idle = (each for each in self._options.idle if each.has_made(it.base, record.source.file))
            instead = next((it.step("held", each.reason, decision=True) for each in idle), None)
            instead = instead or doubt_about(it, self._options.waiting, self._context.records)
            instead = instead or held_for_namesake(it, self._context.targets)
        if not (instead or side or (id.type == SYNC and is_leaving(live))):  # that one has passed these guards
            it = with_copied_edits(self._context, it)
            instead = first_objection(it, GUARDS_THAT_ASK)
            if instead and instead.edits and not handover.successor and family_of(id, record.source):
                it = replace(it, settled=settled_at_siblings(self._context, id))
                instead = first_objection(it, GUARDS_THAT_ASK)
        reason = f"succeeded by {handover.successor}" if handover.successor else ""
        step = replace(it.step("deleted", reason), verb="delete", listed=False)
        return instead or (self._children.deletion(step) if id.type == SYNC else step)

    def _is_overruled(self, id: ObjectId, cause: Cause) -> bool:
        """`resolve` overrules only the reason that the person has been shown."""
        entry = self._context.record(id).entry
        return bool(self._decision and self._decision.id == id and entry and entry.cause is cause)

    def judged(self, ids: Sequence[ObjectId]) -> Steps:
        records = self._context.records
        self._context.cluster.load({id: version for id in ids if (version := records[id].version)})
        steps = {id: self._step(id) for id in ids}
        self._spare_what_is_used(steps, [id for id, step in steps.items() if step.verb or step.entry.decision])
        self._spare_containers(steps)
        if self._hold_back(steps):  # a workload that has to wait goes on using what it did
            self._spare_what_is_used(steps, [id for id, step in steps.items() if step.verb])
        # Last, so that a frozen child still counts among too many deletions.
        return {id: unless_frozen(step, self._context.now) for id, step in steps.items()}

    def _spare_what_is_used(self, steps: Steps, ids: list[ObjectId]) -> None:
        """What is spared may use others in turn."""
        ids = [id for id in ids if not self._is_overruled(id, Cause.IN_USE)]
        while True:
            going = {id for id, step in steps.items() if _is_going(step)}
            judged = {id: self._unless_used(steps, id, going) for id in ids}
            spared = {id: step for id, step in judged.items() if step is not steps[id]}
            if not spared:
                return
            steps |= spared
            ids = [id for id in ids if id not in spared]

    def _unless_used(self, steps: Steps, id: ObjectId, going: Collection[ObjectId]) -> Step:
        def decide() -> Step:
            step, use = steps[id], self._usage.of(id, going)
            is_generated = bool(family_of(id, self._context.record(id).source))
            # Another Sync knows a generated name only if it is a sibling, and has taken a workload over.
            if use is None and (not is_generated or self._context.siblings.ids()):
                use = self._usage.elsewhere(id)
            if use is None:
                return step
            self._keep_track_of(steps, use.by)
            action = steps[use.by].entry.action if use.by in steps else "orphaned"
            is_ours = use.by in self._context.targets.by_id or action in ("held", "failed")
            stays = not self._options.with_sync  # this Sync
            # A workload that has moved will name the successor, and nobody else could delete this one then.
            can_wait = stays or (is_generated and self._context.siblings.waits_for_heirs)
            waits = is_ours or (stays and action == "skipped") or (can_wait and self._moves_on(use.sync))
            need = self._room.wanted_from(step)
            also = f", while {need}" if need else ", and someone has edited it" if step.edits else ""
            reason = f"git dropped it, but {use.how}{also}; it is deleted once it is unused, {_NOW}"
            return _instead(step, "held" if waits or need else "orphaned", reason, Cause.IN_USE, decision=bool(need))

        return self._or_failure(id, decide)

    def _moves_on(self, sync: SyncId | None) -> bool:
        """Whether it is another Sync that cannot be waiting for this one. A hold would else wait for itself."""
        other = self._context.cluster.other_sync(sync) if sync and sync != self._context.sync else None
        return bool(other and other.exists and not other.has_dependencies)

    def _spare_containers(self, steps: Steps) -> None:
        """Deleting a Namespace or a CRD deletes everything in it."""
        staying = [id for id, step in steps.items() if not _is_going(step) and step.record and step.record.base]
        for step in [step for step in steps.values() if step.verb and step.id.type in (NAMESPACE, CRD)]:
            for id in (*self._context.targets.by_id, *staying, *self._taken):
                if is_in(id, step.id, step.live):
                    steps[step.id] = _instead(step, "orphaned", f"git dropped it, but {id} would go with it")
                    self._keep_track_of(steps, id)
                    break

    def _keep_track_of(self, steps: Steps, id: ObjectId) -> None:
        """An object that another Sync has taken stays in the inventory for as long as it protects something."""
        if id in self._taken:
            steps[id] = replace(steps[id], record=self._taken[id])

    def _hold_back(self, steps: Steps) -> bool:
        """Applies the limits on the revision as a whole, and says whether there are any."""
        options = self._options
        due = [step for step in steps.values() if step.verb]
        later = [id for id, step in steps.items() if step.entry.action == "held" and step.entry.cause is Cause.IN_USE]
        too_many = self._too_many(len({*(step.id for step in due), *later} - self._succeeded), due) if due else ""
        if not (too_many or options.put_off):
            return False
        needs = {step.id: need for step in due if (need := self._room.wanted_from(step))}
        first = {id for id in needs if options.allow_many or steps[id].decided}
        first |= {user for id in first for user in self._usage.named_by(id) if not too_many}
        for step in (step for step in due if not (step.decided or step.id in first)):
            if too_many:
                steps[step.id] = _instead(step, "held", too_many, Cause.MASS_DELETION, decision=True)
            elif step.id in needs:
                users = [str(user) for user in self._usage.named_by(step.id)]
                along = f", together with {' and '.join(users)}" if users else ""
                reason = (
                    f"git dropped it, and {needs[step.id]}, so it has to go first{along}; "
                    "allow that with `resolve --take git` or --allow-prune"
                )
                steps[step.id] = _instead(step, "held", reason, Cause.IN_THE_WAY, decision=True)
            else:
                steps[step.id] = _put_off(step, options.put_off)
        return True

    def _too_many(self, count: int, due: Sequence[Step]) -> str:
        options = self._options
        if options.allow_many:
            return ""
        remedy = "confirm with --allow-prune, or the commit trailer `Gitsync-Allow-Prune: true`"
        if not self._context.targets.by_id and not options.waiting:
            return f"this revision is empty; {remedy}"
        if count > MANY and 2 * count > options.baseline:
            return f"this revision deletes {count} of {options.baseline} objects; {remedy}"
        below = self._children.deletions_below(due)
        if not below or count + below <= MANY:
            return ""
        own = options.baseline or sum(bool(record.base) for record in self._context.records.values())
        total = own + self._children.objects_below()
        # The objects that new children have made since then must not make these deletions look like few.
        entries = (self._context.record(step.id).entry for step in due)
        was_held = any(entry and entry.cause is Cause.MASS_DELETION for entry in entries)
        if was_held or 2 * (count + below) > total:
            return f"this revision deletes {count + below} of {total} objects, counting its children's; {remedy}"
        return ""

    def _in_order(self, steps: Steps) -> Iterator[Plan]:
        """A group is deleted only if everything that goes before it is gone."""
        due = [step for step in steps.values() if step.verb]
        obstacles = [step for step in steps.values() if not step.verb and _holds_up_the_rest(step)]
        place = places([*due, *obstacles], self._usage.named_by) if due else {}
        for turn in sorted({place[step.id] for step in due}):
            group = [step for step in due if place[step.id] == turn]
            if before := next((each for each in obstacles if place[each.id] < turn), None):
                group = [step if step.decided else _behind(step, before) for step in group]
            yield Plan(tuple(group))
            left = [] if self._options.observes else [each for step in group if (each := self._left_of(step))]
            obstacles += left
            yield Plan(tuple(step for step in left if step.entry.cause is Cause.FINALIZER))

    def _left_of(self, step: Step) -> Step | None:
        """After its deletion was sent: None if the object is gone."""
        if not (step.verb and step.live and step.record):
            return None
        if step.entry.cause is Cause.CHILD_LEAVES:
            return step
        with suppress(ApiError):
            live = self._context.cluster.get(step.id)
            if live is None or live["metadata"]["uid"] != step.live["metadata"]["uid"]:
                return None
            return guards.being_deleted(Dropped(step.id, step.record, live, self._merger, True)) or step
        return step


def baseline_for(records: Mapping[ObjectId, Record], dropped: Collection[ObjectId], noted: int) -> int:
    """How many objects there were, to be saved before a revision's new ones make its deletions look like few."""

    def counts(record: Record) -> bool:
        return bool(record.base) and not record.released and not (record.entry and record.entry.action == "orphaned")

    if sum(counts(records[id]) for id in dropped) <= MANY:
        return 0
    present = sum(map(counts, records.values()))  # fewer than noted, once an earlier deletion has gone ahead
    return min(noted or present, present)


def _is_going(step: Step) -> bool:
    return bool(step.verb) or step.entry.cause is Cause.FINALIZER


def _holds_up_the_rest(step: Step) -> bool:
    """A custom resource that is deleted later needs its operator just as much as one that is being deleted now."""
    is_postponed = step.entry.action in ("held", "skipped") and needs_its_operator(step)
    # A child needs its account and its Secrets to delete its objects.
    is_postponed |= step.entry.action == "held" and step.id.type == SYNC and prunes_on_delete(step.live)
    return step.entry.cause is Cause.FINALIZER or step.entry.action == "failed" or is_postponed


def _behind(step: Step, before: Step) -> Step:
    # If that one's deletion did not happen, no event may follow, so the next poll looks again.
    return replace(_put_off(step, f"{before.id} is gone"), settled=not before.verb)


def _put_off(step: Step, until: str) -> Step:
    return _instead(step, "held", f"git dropped it; it is deleted once {until}, {_NOW}", Cause.LATER)


def _instead(step: Step, action: Action, reason: str, cause: Cause | None = None, *, decision: bool = False) -> Step:
    entry = replace(step.entry, action=action, reason=reason, cause=cause, decision=decision)
    return replace(step, entry=entry, verb=None, listed=True)
