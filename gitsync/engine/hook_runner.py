"""Taking hooks through their turns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from gitsync.engine.memory import Memory
from gitsync.engine.recorder import Recorder
from gitsync.engine.turns import Turns
from gitsync.kube.errors import ApiError, UnknownKind
from gitsync.model import hooks as policy
from gitsync.model import marks
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dig
from gitsync.model.report import Cause, Entry
from gitsync.plan.gates import Gate, awaits_consumer, is_unwritten
from gitsync.plan.hook_steps import HookSteps
from gitsync.plan.hooks import ARGO_RUN, FAILED, SUCCEEDED, Batch, how_it_ended, open_runs
from gitsync.plan.planner import Planner
from gitsync.plan.steps import Plan, Step, nothing_to_do
from gitsync.plan.targets import POST_HOOK, SYNC, Target

CarryOut = Callable[[Plan, Callable[[ObjectId], Step]], dict[ObjectId, Entry]]

_VANISHED = "it was deleted twice before it had finished"


class HookRunner:
    """Takes the hooks of the open runs as far as they can go without waiting, and notes how far that is.

    A turn's write id is saved together with the write's intent, so after a kill the object's label says whether the
    turn has begun. A turn succeeds only when its object is seen to succeed, and that is saved before anything
    deletes the object. A dry run shows the first write of each hook, and takes it to succeed.
    """

    def __init__(
        self, memory: Memory, planner: Planner, recorder: Recorder, carry_out: CarryOut, *, waits: bool
    ) -> None:
        self._memory, self._planner, self._recorder = memory, planner, recorder
        self.turns = Turns(memory.state, remembers=waits)
        self._carry_out, self._waits = carry_out, waits
        self._runs = open_runs(memory.state.summary.charts, memory.targets)
        self._shown: set[ObjectId] = set()  # an earlier turn of theirs is open, and the report tells of that one
        for batches in self._runs.values():
            self._retry_if_asked(batches)

    def begin_sweep(self) -> list[Batch]:
        """The batches that belong between the stages."""
        if self._waits:
            self._shown.clear()
        return [batch for batch in self._batches() if not self.turns.is_done(batch)]

    def claimed(self) -> set[ObjectId]:
        """The objects that are not to be planned as usual, since a turn of theirs is open."""
        return {
            hook.id
            for batch in self._batches()
            for hook in self.turns.open(batch)
            if not self._is_twin(hook) or self.turns.of(batch, hook) or hook.id in self._shown
        }

    def obstacles(self) -> list[Target]:
        """For each batch that is not done, a hook that it waits for."""
        batches = (batch for batch in self._batches() if batch.hooks and not self.turns.is_done(batch))
        return [(self.turns.open(batch) or batch.hooks)[0] for batch in batches]

    def hold_back_deletions(self) -> bool:
        """Both tools delete what a release drops before they run the hooks that come after it."""
        return any(hook.stage.phase <= SYNC and hook.stage.rank != POST_HOOK for hook in self.obstacles())

    def advance(self, batch: Batch, gate: Gate | None) -> None:
        why_closed = gate.why_closed(batch.hooks[0]) if gate and batch.hooks else ""
        self._take_turns(batch, why_closed)

    def run_apart(self, batches: list[Batch]) -> Target | None:
        """For delete hooks, which belong to no stage. Gives one that is open. `--take live` goes on without them."""
        self._retry_if_asked(batches)
        decision = self._planner.context.decision
        for batch in batches:
            failed = [hook.id for hook in self.turns.having(batch, FAILED)]
            if decision and decision.take == "live" and decision.id in failed:
                self._recorder.decided = True
                for hook in self.turns.open(batch):
                    self.turns.note(batch, hook, ended=SUCCEEDED)
                    self._do(hook, HookSteps.standing)
            if not self.turns.is_done(batch):
                self._take_turns(batch, "")
            if self._waits and not self.turns.is_done(batch):
                if batch.run == ARGO_RUN and self._delete(self.turns.having(batch, FAILED), policy.FAILED):
                    self._show_failures(batch)
                return (self.turns.open(batch) or batch.hooks)[0]
        if self._waits:
            self._delete([hook for batch in batches if batch.run == ARGO_RUN for hook in batch.hooks], policy.SUCCEEDED)
        return None

    def _take_turns(self, batch: Batch, why_closed: str) -> None:
        for hook in batch.hooks:
            if self.turns.ended(batch, hook) != SUCCEEDED:
                self._take_turn(batch, hook, why_closed)
            if self._waits and batch.run != ARGO_RUN and self.turns.ended(batch, hook) != SUCCEEDED:
                why_closed = why_closed or f"waits for the hook {hook.id}"
        if not self._waits:
            return
        self._tidy(self.turns.having(batch, SUCCEEDED, FAILED), HookSteps.with_own_ttl)
        if batch.run != ARGO_RUN:
            if failed := self.turns.having(batch, FAILED):
                self._delete(failed, policy.FAILED)
                self._delete(self.turns.having(batch, SUCCEEDED), policy.SUCCEEDED)
            elif not self.turns.open(batch) and self._delete(reversed(batch.hooks), policy.SUCCEEDED):
                self.turns.note_done(batch)
        self._show_failures(batch)

    def finish(self) -> None:
        """After the stages: ends the runs that have nothing left to do, and answers a failure with SyncFail hooks."""
        if not (self._waits and self._runs):
            return
        targets, entries = self._memory.targets.by_id, self._memory.entries
        unsettled = (entries[id] for id in self._memory.pending if id in entries and id in targets)
        unwritten = {targets[e.id].release for e in unsettled if is_unwritten(e)}
        for name, batches in list(self._runs.items()):
            is_over = all(self.turns.is_done(batch) for batch in batches if batch.event != "SyncFail")
            if name != ARGO_RUN:
                is_over &= name not in unwritten
            else:
                is_over = self._finish_argo(batches, succeeded=is_over and not unwritten)
            if is_over:
                self.turns.change(name, over=True, installed=True)
                del self._runs[name]

    def _finish_argo(self, batches: list[Batch], *, succeeded: bool) -> bool:
        on_failure = [batch for batch in batches if batch.event == "SyncFail"]
        has_begun = any(self.turns.of(batch, hook) for batch in on_failure for hook in batch.hooks)
        has_failed = not succeeded and self._has_failed(batches)
        if any(
            self.turns.having(batch, FAILED) for batch in batches
        ):  # a failed write is tried again, and may need them
            self._delete(
                [hook for batch in batches for hook in self.turns.having(batch, SUCCEEDED, FAILED)], policy.FAILED
            )
            for batch in batches:
                self._show_failures(batch)
        is_running = False
        for batch in on_failure if has_begun or has_failed else ():
            self._take_turns(batch, "")
            self._delete(self.turns.having(batch, SUCCEEDED), policy.SUCCEEDED)
            if is_running := any(not self.turns.ended(batch, hook) for hook in batch.hooks):
                break
        if not succeeded or is_running:
            return False
        self._memory.pending.update(hook.id for batch in on_failure for hook in batch.hooks if has_begun)
        return self._delete(
            [hook for batch in batches for hook in self.turns.having(batch, SUCCEEDED)], policy.SUCCEEDED
        )

    def _has_failed(self, batches: list[Batch]) -> bool:
        """An object that is unhealthy while the release has yet to reach it says nothing about that release."""
        targets = self._memory.targets.by_id
        has_begun = all(self.turns.is_done(batch) for batch in batches if batch.event == "PreSync")
        return any(
            entry.action == "failed"
            or entry.cause is Cause.HOOK_FAILED
            or (entry.has_failed_for_good and has_begun and entry.action != "held")
            for id, entry in self._memory.entries.items()
            if id in targets
        )

    def _retry_if_asked(self, batches: list[Batch]) -> None:
        """`resolve --take git` asks for it, and so does deleting a failed Job that nothing else would delete.

        The hooks before the failed one run again too, as they do in both tools: their policies may have deleted them.
        """
        decision = self._planner.context.decision
        for batch in batches:
            for hook in self.turns.having(batch, FAILED):
                is_asked = bool(decision and (decision.id, decision.take) == (hook.id, "git"))
                self._recorder.decided |= is_asked
                if is_asked or (self.turns.of(batch, hook).get("stays") and self._steps(hook).live() is None):
                    self.turns.start_over(batch)

    def _take_turn(self, batch: Batch, hook: Target, why_closed: str) -> None:
        if hook.id in self._shown:
            return
        if self._steps(hook).is_skipped():
            self.turns.note(batch, hook, ended=SUCCEEDED)
        elif not self.turns.ended(batch, hook) and not self._follow(batch, hook):
            if why_closed:
                self._wait(hook, why_closed)
                return
            if self._ends_earlier_runs(hook):
                self._start(batch, hook)
        if self.turns.ended(batch, hook) == SUCCEEDED and self._waits:
            self._memory.pending.add(hook.id)
        else:
            self._shown.add(hook.id)

    def _follow(self, batch: Batch, hook: Target) -> bool:
        """Looks at a Job or Pod whose turn has begun. False if it has yet to be written."""
        turn, steps = self.turns.of(batch, hook), self._steps(hook)
        if not turn.get("write"):
            return False
        try:
            live = steps.live()
        except (ApiError, UnknownKind):
            return False  # the attempt to write it reports that
        if live and marks.label(live, marks.WRITE_ID) == turn["write"]:
            if not hook.runs:
                self._judge(batch, hook, self._do(hook, lambda steps: steps.at_rest(follows_git=False)))
            elif not (ended := how_it_ended(live)):
                self._do(hook, HookSteps.running)
            elif ended == SUCCEEDED:
                self.turns.note(batch, hook, ended=ended)
                self._do(hook, lambda steps: steps.standing(SUCCEEDED))
            else:
                self.turns.note(batch, hook, ended=ended, why=_why_failed(live), stays=steps.stays_when_failed())
            return True
        if hook.runs and steps.record().write_id == turn["write"]:
            if turn.get("vanished"):
                self.turns.note(batch, hook, ended=FAILED, why=_VANISHED)
                return True
            self.turns.note(batch, hook, write="", vanished=True)
        return False

    def _ends_earlier_runs(self, hook: Target) -> bool:
        """False if the hook has to wait for one."""
        for step in self._steps(hook).unfinished_runs():
            self._carry_out(Plan((step,)), nothing_to_do)
            if self._waits and not step.verb:
                return False
        return True

    def _start(self, batch: Batch, hook: Target) -> None:
        def start(steps: HookSteps) -> Step:
            write = self.turns.of(batch, hook).get("write", "")
            if write and marks.label(steps.live(), marks.WRITE_ID) == write:
                return steps.standing()  # its reply was lost
            step = steps.start(write)
            if step.verb and step.record:
                self.turns.note(batch, hook, write=step.record.write_id)
            return step

        entry = self._do(hook, start)
        if not self._waits:
            return
        if entry.action == "skipped":
            self.turns.note(batch, hook, ended=SUCCEEDED)
        elif not hook.runs:
            self._judge(batch, hook, entry)
        elif entry.action != "failed":
            self._follow(batch, hook)

    def _judge(self, batch: Batch, hook: Target, entry: Entry) -> None:
        """For a hook that does not run to an end. Helm only writes it, and Argo CD waits until it is healthy."""
        if entry.action in ("failed", "held"):
            return
        is_ready = entry.health in ("healthy", "unknown") or batch.run != ARGO_RUN
        if is_ready or awaits_consumer(self._planner.context.cluster, hook.id):
            self.turns.note(batch, hook, ended=SUCCEEDED)
        elif entry.has_failed_for_good:
            self.turns.note(batch, hook, ended=FAILED, why=entry.health_reason)

    def _wait(self, hook: Target, reason: str) -> None:
        def waiting(steps: HookSteps) -> Step:
            repair = steps.at_rest(follows_git=False)
            return repair if repair.verb and steps.record().base else steps.waiting(reason)

        if not self._is_twin(hook):
            self._do(hook, waiting)
            self._shown.add(hook.id)

    def _show_failures(self, batch: Batch) -> None:
        for hook in self.turns.having(batch, FAILED):
            why = self.turns.of(batch, hook)["why"]
            failure = self._carry_out(Plan((self._steps(hook).failed(why),)), nothing_to_do)[hook.id]
            if news := self._recorder.news.get(hook.id):
                self._recorder.news[hook.id] = replace(failure, action=news.action, reason=news.reason)

    def _delete(self, hooks: Iterable[Target], by_policy: str) -> bool:
        return self._tidy(hooks, lambda steps: steps.deletion(by_policy))

    def _tidy(self, hooks: Iterable[Target], plan: Callable[[HookSteps], Step | None]) -> bool:
        """False if a write has failed. Most hooks need none, and their entries stay as they are."""
        return not [hook for hook in hooks if self._fails_to_tidy(hook, plan)]

    def _fails_to_tidy(self, hook: Target, plan: Callable[[HookSteps], Step | None]) -> bool:
        step = self._planner.attempt(hook, lambda: plan(self._steps(hook)) or nothing_to_do(hook.id))
        is_needed = bool(step.verb or step.error)
        return is_needed and self._do(hook, lambda steps: plan(steps) or steps.standing()).action == "failed"

    def _do(self, hook: Target, plan: Callable[[HookSteps], Step]) -> Entry:
        def step(_: object = None) -> Step:
            return self._planner.attempt(hook, lambda: plan(self._steps(hook)))

        return self._carry_out(self._planner.plan_of([step()]), step)[hook.id]

    def _steps(self, hook: Target) -> HookSteps:
        return HookSteps(self._planner.context, self._planner.merger, hook)

    def _is_twin(self, hook: Target) -> bool:
        declared = self._memory.targets.by_id.get(hook.id)
        return bool(declared and not declared.hook)

    def _batches(self) -> Iterator[Batch]:
        return (batch for batches in self._runs.values() for batch in batches if batch.event != "SyncFail")


def _why_failed(live: Json) -> str:
    """The message beside a reason may quote the object, and so is left out."""
    conditions = dig(live, "status", "conditions") or ()
    reason = next((each.get("reason") for each in conditions if each["type"] == "Failed"), "")
    return f"the hook has failed ({reason})" if reason else "the hook has failed"
