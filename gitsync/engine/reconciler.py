"""Reconciling what a revision renders."""

import time
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Literal

from gitsync.apply.applier import Applier, ObservingApplier, WritingApplier
from gitsync.apply.dry_run import DryRunApplier
from gitsync.apply.writer import Writer
from gitsync.engine import bases
from gitsync.engine.access import Access
from gitsync.engine.awaited import unmet_waits
from gitsync.engine.bounds import beyond_limits
from gitsync.engine.catch_up import load_state
from gitsync.engine.chart_dependencies import ChartDependencies
from gitsync.engine.cluster import LiveCluster
from gitsync.engine.lineage import check_rights
from gitsync.engine.loop import Loop
from gitsync.engine.masks import PassMask
from gitsync.engine.memory import Memory
from gitsync.engine.pruning import any_with, awaits_finalizer, recalls, refusals_for_room
from gitsync.engine.recorder import Recorder
from gitsync.engine.relatives import why_child_lags
from gitsync.engine.renderer import Rendered, Renderer
from gitsync.engine.requests import OpenRequest
from gitsync.engine.runs import note_runs
from gitsync.engine.siblings import RepositorySiblings
from gitsync.engine.uninstalls import Uninstalls
from gitsync.kube.errors import Unreachable
from gitsync.kube.live import Live
from gitsync.merge.rules import Policies
from gitsync.model.desired import Desired
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.ids import CRD, ObjectId, SyncId
from gitsync.model.progress import Progress, no_progress
from gitsync.model.report import Cause, Entry
from gitsync.model.requests import SyncRequest
from gitsync.model.revision import Revision
from gitsync.model.sync_object import SyncObject
from gitsync.plan import hooks
from gitsync.plan.context import Context
from gitsync.plan.dropped_children import Forecast
from gitsync.plan.planner import Planner
from gitsync.plan.prune import PruneOptions, Pruner, baseline_for
from gitsync.plan.reactions import Reactions
from gitsync.plan.recreations import unfinished_recreations
from gitsync.plan.steps import nothing_to_do
from gitsync.report.reporting import PassResult
from gitsync.report.stored import in_order
from gitsync.report.unapplied import unapplied
from gitsync.state.store import State

Mode = Literal["apply", "plan", "observe"]

_MOST_ROUNDS = 3
_LOST_STATE = (
    "stored state was lost or damaged{}: values that others own are kept as edits, keys that people deleted come back, "
    "and objects that only the lost state knew of are not pruned"
)


class Reconciler:
    """Holds the parts of one pass together, and runs the Loop over what its Renderer gives.

    A revision is written only if all of it renders. If an object that the render has read changes while it is being
    written, the revision is rendered and written again, in at most three rounds.
    """

    def __init__(self, memory: Memory, access: Access, mode: Mode, request: OpenRequest, progress: Progress) -> None:
        self.memory, self.access, self.mode, self.request, self._progress = memory, access, mode, request, progress
        self.cluster = LiveCluster(memory, access.own_client)
        self.mask = PassMask(memory, access)
        self.recorder = Recorder(memory, self.cluster, self.mask, writes=mode == "apply", reads_pods=mode != "plan")
        self.unchecked: set[ObjectId] = set()  # see DryRunApplier
        self.head = ""  # the commit that the ref names, and so the one that its children move to
        self.rolls_back = False  # this pass begins a rollback
        self._above: tuple[SyncId, ...] = ()  # the Syncs for which this one's deletion is foreseen
        self._deletions_below: dict[ObjectId, int] = {}  # foreseen, by child
        self._commit_before = memory.state.summary.commit
        self.siblings = RepositorySiblings(access, _render_sibling, self.cluster.follow, writes=mode == "apply")
        self.renderer = Renderer(memory, access, self.cluster, self.mask, self.siblings, self.planner, progress)
        self._applier: Applier = ObservingApplier(progress)
        if mode == "apply":
            self._applier = WritingApplier(
                Writer(memory.live.client, memory.state.before_write), memory.state, progress
            )
        elif mode == "plan":
            self._applier = DryRunApplier(memory.live.client, self.unchecked, progress)
            self._applier.assume(memory.foreseen.created, memory.foreseen.crds())

    def planner(self, policies: Policies) -> Planner:
        """For the Sync as it is now."""
        memory, now = self.memory, time.time()
        context = Context(
            memory.sync,
            memory.targets,
            memory.state.records,
            self.cluster,
            policies,
            now,
            memory.state.summary.charts,
            memory.state.passwords.new_values,
            self.request.decision,
            self.request.thawed,
            memory.reverts.waiting(now),
            memory.restarts.waiting(now),
            memory.firings.waiting(now),
            siblings=self.siblings,
            limits=self.access.limits,
            takes_over=self.access.sync.spec.dialect != "none",
        )
        return Planner(context)

    def reconcile(
        self, rendered: Rendered, prune: PruneOptions | None, may_drop: Callable[[ObjectId], bool] = lambda _: True
    ) -> PassResult:
        """With no `prune`, it is not known what git wants, and nothing is deleted."""
        result = self._round(rendered, prune, may_drop)
        unmet = self.request.why_unmet(self.recorder.written, decided=self.recorder.decided)
        again = bool(unmet and self.request.withdraw(self.recorder.written)) or result.outdated
        for _ in range(_MOST_ROUNDS - 1):
            if not (again and rendered.revision):
                break
            try:
                rendered = self.renderer.render(rendered.revision)
            except Refused as refusal:
                result = replace(result, reaction_errors=(*result.reaction_errors, *refusal.problems))
                break
            earlier, result = result, self._round(rendered, prune, may_drop)
            reactions, warnings = earlier.reactions + result.reactions, earlier.warnings + result.warnings
            result = replace(result, reactions=tuple(dict.fromkeys(reactions)), warnings=tuple(dict.fromkeys(warnings)))
            again = result.outdated
        return replace(
            result,
            entries=self.memory.entries | self.recorder.news,
            warnings=(*rendered.warnings, *result.warnings),
            wake=min(filter(None, (result.wake, rendered.expires)), default=None),
            unmet_request=unmet,
        )

    def delete_objects(self) -> PassResult:
        """With the Sync. Whoever has asked for that has consented to deleting many."""
        nothing = self.renderer.as_rendered(replace(bases.stored_rules(self.memory.state), reactions=()))
        return self.reconcile(nothing, PruneOptions(enabled=True, allow_many=True, with_sync=True))

    def _foresee(self, child: SyncObject) -> Forecast:
        """A dry run of a dropped child's last pass, with the child's rights."""
        lineage = (*self._above, self.memory.sync)
        if child.id in lineage:
            return Forecast((), 0)
        try:
            access = Access(child, self.access.own_client, self.access.trusted_namespace)
            check_rights(access)
            work = on_a_copy(access)
            work._above, work.mask.leaves_cluster = lineage, self.mask.leaves_cluster
            work.siblings.revision, work.siblings.is_dropped = self.siblings.revision_for(child), True
            work.siblings.is_untrusted = self.siblings.is_untrusted
            with work.mask.errors():
                entries = in_order(work.mask.finish(work.delete_objects()).entries.values())
        except Unreachable:
            raise
        except GitsyncError as error:  # for all that is known, every one of its objects would go
            failure = Entry(child.object_id, "failed", reason=str(error))
            return Forecast([failure], len(self.cluster.other_sync(child.id).records))
        # What only waits for its turn goes too, and so does whatever a child of its own deletes.
        going = sum(e.action == "deleted" or e.cause in (Cause.LATER, Cause.CHILD_LEAVES) for e in entries)
        count = self._deletions_below[child.object_id] = going + sum(work._deletions_below.values())
        return Forecast(entries, count)

    def _round(
        self, rendered: Rendered, prune: PruneOptions | None, may_drop: Callable[[ObjectId], bool]
    ) -> PassResult:
        memory, state, desired, applies = self.memory, self.memory.state, rendered.desired, self.mode == "apply"
        self._progress("comparing", 0, 0)
        self.mask.add(desired)
        memory.retarget(rendered.targets)
        self.siblings.targets = rendered.targets
        dropped = [id for id in state.records if id not in rendered.targets.by_id and may_drop(id)]
        if prune:
            state.change(prune_baseline=baseline_for(state.records, dropped, state.summary.prune_baseline))
        note_runs(
            memory,
            self.planner(rendered.policies),
            rendered.resolver.is_upgrade,
            rendered.revision,
            commit_before=self._commit_before,
            rolls_back=self.rolls_back,
        )
        self.recorder.checkups.rules = [rule for policy in desired.policies for rule in policy.health]
        planner, written_before = self.planner(rendered.policies), self.recorder.written
        reactions = Reactions(planner, desired.reactions, state.summary.reactions, waits=applies)
        charts = ChartDependencies(memory, self.cluster, planner.context.sync)
        head = self.head if rendered.revision and rendered.revision.commit == self.head else ""
        lag = partial(why_child_lags, self.access, head, self.cluster.other_sync)
        loop = Loop(memory, planner, self._applier, self.recorder, charts, lag, waits=applies)

        for id in loop.carry_out(unfinished_recreations(planner.context, dropped if prune else ()), nothing_to_do):
            self.recorder.news.pop(id, None)  # the report tells what becomes of it next
        memory.pending |= planner.successors.unfinished()

        def write() -> None:
            loop.write(reactions, rendered.resolver.predicted)

        write()
        if applies:
            loop.carry_out(recalls(memory, self.cluster, self.recorder), nothing_to_do)
        if prune and dropped and self.mode != "observe" and (put_off := self._reason_to_put_off(reactions, False)):
            options = self._prune_options(prune, desired, put_off)
            if options.refusals:
                loop.make_room(Pruner(planner, options), dropped, write)
        for name in reactions.fired_by_controllers:
            memory.firings.count(name, time.time())
        created = (id for id in self.recorder.written - written_before if self.recorder.news[id].action == "created")
        # A chart may hold objects that it renders only once the cluster serves their kind.
        has_new_kinds = applies and any(id.type == CRD for id in created) and any(m.chart for m in desired.manifests)
        outdated = has_new_kinds or not loop.moved.isdisjoint(rendered.resolver.asked)
        delete_hooks: set[ObjectId] = set()
        if prune:
            put_off = self._reason_to_put_off(reactions, outdated)
            put_off = put_off or ("the hooks have finished" if applies and loop.hooks.hold_back_deletions() else "")
            pruner = Pruner(planner, self._prune_options(prune, desired, put_off))
            uninstalls = Uninstalls(
                memory, loop, pruner, with_sync=prune.with_sync, waits=applies, is_dropped=self.siblings.is_dropped
            )
            uninstalls.prune(dropped)
            delete_hooks = uninstalls.hooks
            # A sibling that takes a release over needs to know how it was installed.
            if state.summary.charts and not (put_off or desired.waiting or any_with(memory, dropped, Cause.HAND_OVER)):
                releases = {hooks.ARGO_RUN, *rendered.targets.waves, *uninstalls.unfinished}
                state.change(charts={name: run for name, run in state.summary.charts.items() if name in releases})
        self._list_unapplied(desired)
        if applies and state.passwords.new_values and not self._holds_back_a_password(desired):
            state.passwords.mark_in_use(rendered.resolver.passwords)
        waits = unmet_waits(self.access.sync.spec, rendered.targets, self.cluster, self.recorder.checkups.rules)
        return PassResult(
            unmet_waits=tuple(waits) if applies and not (prune and prune.with_sync) else (),
            reaction_errors=tuple(reactions.errors),
            warnings=(
                *self._lost_state(),
                *dict.fromkeys((*reactions.warnings, *sorted(self._applier.warnings, key=str))),
            ),
            reactions=tuple(dict.fromkeys((*reactions.fired, *reactions.firing))),
            firing=applies and bool(reactions.firing),
            awaiting=self._awaiting(reactions, delete_hooks)
            or ("wave" if awaits_finalizer(memory, self.recorder, dropped) else ""),
            wake=min(filter(None, (reactions.wake, *memory.timers.values())), default=None),
            watched=frozenset(
                reactions.watched | rendered.resolver.asked | self.cluster.namespaces | self.cluster.followed
            ),
            outdated=outdated,
            definitions=self.mask.shown(desired.definitions) if prune else None,
        )

    def _unsettled(self) -> Collection[Entry]:
        return [entry for id in self.memory.pending if (entry := self.memory.entries.get(id))]

    def _reason_to_put_off(self, reactions: Reactions, outdated: bool) -> str:
        targets = self.memory.targets.by_id
        if any(entry.action == "failed" and entry.id in targets for entry in self._unsettled()):
            return "every write has succeeded"
        if any(entry.cause is Cause.EARLIER_STAGE for entry in self._unsettled()):
            return "the waves and hooks have finished"
        if reactions.errors or (self.mode == "apply" and reactions.firing):
            return "the Reactions have finished"
        in_doubt = self.recorder.lost_bases or self.memory.state.damaged or outdated
        return "another pass has confirmed it" if in_doubt else ""

    def _prune_options(self, prune: PruneOptions, desired: Desired, put_off: str) -> PruneOptions:
        return replace(
            prune,
            waiting=desired.waiting,
            skipped_crds=desired.skipped_crds,
            idle=desired.idle,
            keeps_dropped=desired.keeps_dropped,
            left_alone={
                **beyond_limits(self.access.limits, self.memory.sync, self.memory.state.records),
                **desired.left_alone,
            },
            baseline=self.memory.state.summary.prune_baseline,
            put_off=put_off,
            refusals=refusals_for_room(self.memory, self.cluster, self.recorder) if put_off else {},
            observes=self.mode == "observe",
            is_dry_run=self.mode == "plan",
            foresee=None if self.mode == "observe" else self._foresee,
        )

    def _awaiting(self, reactions: Reactions, delete_hooks: set[ObjectId]) -> str:
        targets, entries = self.memory.targets, self.memory.entries
        ids = {hook.id for hook in targets.hooks} | delete_hooks
        hooks_run = any(id in entries and entries[id].health == "progressing" for id in ids)
        if hooks_run or (self.mode == "apply" and reactions.firing):
            return "hook"
        return "wave" if any(entry.cause is Cause.EARLIER_STAGE for entry in self._unsettled()) else ""

    def _list_unapplied(self, desired: Desired) -> None:
        for entry in unapplied(desired):
            if entry.id not in self.memory.targets.by_id:
                self.memory.remember(entry.id, self.mask.shown(entry), self.memory.state.get(entry.id))

    def _lost_state(self) -> list[Problem]:
        lost, damaged = len(self.recorder.lost_bases), self.memory.state.damaged
        self.memory.state.damaged = False
        return [Problem(_LOST_STATE.format(f" for {lost} objects" if lost else ""))] if lost or damaged else []

    def _holds_back_a_password(self, desired: Desired) -> bool:
        """Whether some object that a new password is meant for may not have it yet."""
        targets = self.memory.targets.by_id

        def is_behind(id: ObjectId, entry: Entry) -> bool:
            is_computed = id in targets and targets[id].manifest.origin in ("template", "chart", "values")
            return entry.action in ("failed", "held") or (entry.action == "skipped" and is_computed)

        entries = self.memory.entries.items()
        return bool(desired.waiting) or any(id.is_config and is_behind(id, entry) for id, entry in entries)


def _render_sibling(access: Access, revision: Revision) -> Desired:
    """As its own pass would, from a copy of its state. It is asked about no sibling in turn, which would never end."""
    return on_a_copy(access).renderer.render_alone(revision).desired


def on_a_copy(access: Access) -> Reconciler:
    """For a dry run that must leave no trace, or is of another Sync."""
    state = State(access.own_client, access.sync.id)
    load_state(state, access.sync)
    memory = Memory(access.sync.id, state, Live(access.client))
    return Reconciler(memory, access, "plan", OpenRequest(SyncRequest(), memory), no_progress)
