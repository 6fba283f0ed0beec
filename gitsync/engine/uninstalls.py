"""The hooks that run around the deletion of a Chart, or of the whole Sync."""

from collections.abc import Collection
from dataclasses import replace

from gitsync.engine.bases import manifest_of
from gitsync.engine.loop import Loop
from gitsync.engine.memory import Memory
from gitsync.model.fields import format_path
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json
from gitsync.model.report import Cause
from gitsync.plan.hooks import ARGO_RUN, Batch, Runs, argo_batches, helm_batch
from gitsync.plan.prune import Pruner
from gitsync.plan.steps import Plan, Step, nothing_to_do
from gitsync.plan.targets import FOUNDATION, Target, Targets, target_of
from gitsync.state.records import Record

_EVENTS = {"pre-delete", "post-delete", "PreDelete", "PostDelete"}


def with_delete_hooks(runs: Runs, targets: Targets) -> Runs:
    """Notes them with their run, and the objects of their Chart, since git has neither when they are due."""
    by_run: dict[str, list[Target]] = {}
    for hook in targets.hooks:
        if hook.hook and hook.hooks & _EVENTS:
            by_run.setdefault(hook.release if hook.hook.by_helm else ARGO_RUN, []).append(hook)
    for name, hooks in by_run.items():
        if name in runs and "on_delete" not in runs[name]:
            own = (each for each in targets.by_id.values() if name and each.release == name and not each.hook)
            members = [each.id for each in own if each.stage.rank != FOUNDATION]
            if name and (chart := hooks[0].manifest.chart):
                members.append(chart.values_id)
            noted = {"on_delete": [_stored(hook) for hook in hooks], "members": list(map(str, members))}
            runs = {**runs, name: {**runs[name], **noted}}
    return runs


def _stored(hook: Target) -> Json:
    manifest = hook.manifest
    secret = tuple(map(format_path, manifest.secret))
    record = Record(manifest.raw, source=manifest.source, origin=manifest.origin, secret=secret)
    return {"id": str(hook.id), "record": record.to_json()}


def _restored(stored: Json) -> Target:
    id = ObjectId.parse(stored["id"])
    return target_of(manifest_of(id, Record.from_json(stored["record"])), bool(id.namespace), id.namespace)


def _is_obstacle(step: Step) -> bool:
    return not step.verb and step.entry.action in ("held", "failed")


class Uninstalls:
    """Prunes what git has dropped, with each dropped Chart's delete hooks before and after its objects.

    Such hooks often destroy data. So they begin only once every guard has agreed that the Chart's objects go, and
    never for a Chart whose objects live on under another name or in another Sync.
    """

    def __init__(
        self, memory: Memory, loop: Loop, pruner: Pruner, *, with_sync: bool, waits: bool, is_dropped: bool = False
    ) -> None:
        """`is_dropped` says that the Sync goes because git dropped it, which may be only a rename."""
        self._is_dropped = is_dropped
        self._memory, self._loop, self._pruner, self._waits = memory, loop, pruner, waits
        self._runs = {
            name: run
            for name, run in memory.state.summary.charts.items()
            if "on_delete" in run and (with_sync or (name != ARGO_RUN and name not in memory.targets.waves))
            if name == ARGO_RUN or run["installed"]
        }
        if with_sync and ARGO_RUN in memory.state.summary.charts.keys() - self._runs.keys():
            loop.hooks.turns.change(ARGO_RUN, leaving=True)  # if the objects come back, that is a release
        self.unfinished: set[str] = set()  # their runs have to be remembered
        self.hooks: set[ObjectId] = set()  # of those that have begun

    def prune(self, dropped: Collection[ObjectId]) -> None:
        judged = self._pruner.judged(list(dropped)) if self._runs else {}
        postponed: set[ObjectId] = set()
        leaving: dict[str, list[Step]] = {}
        for name, run in self._runs.items():
            ids = set(map(ObjectId.parse, run["members"])) if name else judged.keys()
            members = [judged[id] for id in sorted(ids) if id in judged]
            if not run.get("leaving") and self._lives_on(name, ids, members):
                if name == ARGO_RUN:  # a later pass may find nothing that is still to be handed over
                    self._loop.hooks.turns.change(name, lives_on=True)
                continue
            obstacle = next((step for step in members if _is_obstacle(step)), None)
            if run.get("leaving") or (any(step.verb for step in members) and not obstacle):
                self._loop.hooks.turns.change(name, leaving=True)
                leaving[name] = members
                until = self._run_hooks(name, "pre-delete", "PreDelete")
            elif obstacle:
                until = f"{obstacle.id} may go too, as its delete hooks come first"
            else:
                continue
            self.unfinished.add(name)
            postponed |= self._postpone(members, until) if until else set()
            if until:
                leaving.pop(name, None)
        self._loop.prune(self._pruner, [id for id in dropped if id not in postponed and id not in self.hooks])
        for name, members in leaving.items():
            entries = (self._memory.entries.get(step.id) for step in members if step.id not in self.hooks)
            is_gone = not any(entry and entry.action in ("held", "failed") for entry in entries)
            if is_gone and not self._run_hooks(name, "post-delete", "PostDelete"):
                self.unfinished.remove(name)

    def _lives_on(self, name: str, ids: Collection[ObjectId], members: list[Step]) -> bool:
        is_declared = any(id in self._memory.targets.by_id for id in ids)
        is_handed_over = any(step.entry.cause is Cause.HAND_OVER or self._pruner.is_taken(step.id) for step in members)
        is_handed_over |= "lives_on" in self._runs[name]
        return (name != ARGO_RUN or self._is_dropped) and (is_declared or is_handed_over)

    def _run_hooks(self, name: str, helm_event: str, argo_event: str) -> str:
        """What there is to wait for, if anything."""
        hooks = [_restored(each) for each in self._runs[name]["on_delete"]]
        self.hooks |= {hook.id for hook in hooks} - set(map(ObjectId.parse, self._runs[name]["members"]))
        batches: list[Batch] = list(argo_batches(argo_event, hooks))
        if name != ARGO_RUN:
            batches = [helm_batch(name, helm_event, hooks[0].stage, hooks)]
        hook = self._loop.hooks.run_apart(batches)
        return f"the hook {hook.id} has succeeded" if hook and self._waits else ""

    def _postpone(self, members: list[Step], until: str) -> set[ObjectId]:
        steps = {
            step.id: replace(self._pruner.postponed(step, until), settled=False)
            for step in members
            if step.verb and not step.decided and step.id not in self.hooks
        }
        self._loop.carry_out(Plan(tuple(steps.values())), nothing_to_do)
        return set(steps)
