"""The Step for one object that git declares."""

import secrets
from dataclasses import replace
from typing import Any

from gitsync.merge.findings import Kind, Mode
from gitsync.merge.three_way import CONFIG_HASH_PATH, Merged, merge
from gitsync.model import marks
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import ABSENT, format_path, get, may_overlap, parse_path, put
from gitsync.model.ids import JOB, WORKLOADS, SyncId
from gitsync.model.jsondata import Json, dig, dumps, loads
from gitsync.model.report import Action, Cause, Entry
from gitsync.plan import charts, hooks, rollouts, shared_crds, skips
from gitsync.plan.context import Context
from gitsync.plan.givers import holder_of
from gitsync.plan.intents import carries_edits, labelled, new_write_id, with_write_id
from gitsync.plan.merger import Merger
from gitsync.plan.moved_values import with_siblings_edits
from gitsync.plan.steps import Step
from gitsync.plan.takeover import handed_over, is_itself, why_left_to
from gitsync.plan.targets import Target
from gitsync.state.records import Record

_BOTH_CHANGED = "git and the cluster both changed it"
_LOST_BASE = "its stored base is lost, so what others have set is kept as edits"


class ObjectPlanner:
    """Works out the Step for one object, from git's manifest, the stored record and one reading of the live object.

    The record in the Step is what is true once the Step is done. If the Step does not write git's values, its record
    never claims that it did, since the next merge would then take the difference for a person's edit.
    """

    def __init__(
        self, context: Context, merger: Merger, target: Target, restart: str = "", *, anew: bool = False
    ) -> None:
        """With `anew`, as for a hook's turn, the object is created, in place of any that is there."""
        self._anew = anew
        self._context, self._merger, self._target, self._restart = context, merger, target, restart
        self._git = target.body()
        self._live: Json | None = None
        self._stored = self._record = context.record(target.id)  # the second becomes the one to merge from
        self._frozen = charts.Frozen()

    def step(self) -> Step:
        """Raises Moved, or the GitsyncError for which the object fails."""
        target, stored, cluster = self._target, self._stored, self._context.cluster
        mark = marks.find_mark(self._git, self._context.policies.skip_marks)
        if mark or target.never_applied:
            reason = f"git says {mark}" if mark else f"a {min(target.hooks)} hook is never applied"
            record = replace(stored, keep=reason, dropped=False) if stored.base or stored.intent else stored
            step = self._step("skipped", reason, record, result=cluster.get(target.id) if target.id.is_config else None)
            return step if target.hooks else skips.explained(step, self._context, self._merger, target)
        live = self._live = cluster.get(target.id, target.version)
        self._record = stored.recovered(live)
        if live is None and self._record.base and is_itself(self._context, target.id):
            return self._step("skipped", "this Sync has been deleted, and does not bring itself back", self._record)
        manager = holder_of(self._context, target, live)
        if live is None:
            return self._missing_from(manager) if manager else self._missing()
        if live["metadata"].get("deletionTimestamp"):
            reason = "it is being deleted, and comes back once it is gone"
            return self._step("held", reason, self._record, shows_health=True)
        if left := shared_crds.left_as_it_is(self._context, target, self._record, live):
            return self._step(*left, shows_health=True)
        if manager is None or manager == self._context.sync:
            return self._existing(live, "merge" if self._record.base else "recover" if manager else "adopt")
        theirs = handed_over(self._context, target.id, manager, self._git, live, had_it=bool(self._record.base))
        if theirs is None:
            reason = why_left_to(self._context, target.id, manager, live)
            return self._step("skipped", reason, self._record, settled=False)
        self._refuse_to_adopt_by_expression()
        self._record = replace(theirs, intent=stored.intent, entry=None)
        step = self._existing(live, "merge" if theirs.base else "recover")
        if step.decided and not (step.verb or step.entry.succeeds):  # still held, and the decision has to be kept
            return self._as_patch(step)
        # Until a write puts our mark on it, the other Sync's record is only borrowed.
        return step if step.verb else replace(step, record=stored)

    def failure(self, error: str) -> Step:
        return self._step("failed", "", self._stored, body=self._git, error=error, settled=False)

    def comes_from_git(self, step: Step) -> bool:
        """Whether the step brings something new, and does not merely repair or restart what was applied."""
        assert step.record
        return step.record.base != self._stored.recovered(step.live).base

    def put_off(self, step: Step, cause: Cause, reason: str) -> Step:
        """The same step without its write. What `resolve` has decided in it stands, as it does in a held object."""
        record = self._record_while_held(step.merged) if step.merged and step.decided else self._stored
        entry = replace(step.entry, action="held", reason=reason, cause=cause, restarted_by=())
        return replace(step, entry=entry, record=record, verb=None, settled=False, wake=None)

    def recreation(self, step: Step) -> Step:
        """The step that deletes the object and creates it anew, with everything that people had set in it."""
        merged = step.merged
        assert merged and step.record and step.body
        whole = merge(replace(merged.situation, send_everything=True), merged.base, merged.git, merged.live)
        record, body = self._with_others_fields(whole, step.record, step.body)
        entry = replace(step.entry, reason="deleted and created anew, because a field that changed is immutable")
        return replace(step, entry=entry, record=record, verb="replace", body=body)

    def _step(self, action: Action, reason: str, record: Record, cause: Cause | None = None, **more: Any) -> Step:
        manifest = self._target.manifest
        entry = Entry(self._target.id, action, manifest.source, reason, cause=cause, frozen=self._frozen.fields)
        if action == "failed" or (self._live is None and action != "unchanged"):
            entry = replace(entry, health="unknown")
        more.setdefault("result", self._live)
        return Step(entry, record, live=self._live, secret=self._record.secret_fields(manifest.secret), **more)

    def _missing(self) -> Step:
        target, record = self._target, self._record
        self._frozen = charts.freeze(self._context, target, self._git, record, None)
        after = self._advanced()
        if not self._anew and self._has_run(after):
            return self._step("unchanged", "", replace(after, write_id=record.write_id, finished=record.finished))
        if record.intent and record.intent.replacement:
            return self._resumed_recreation(record.intent, after)
        is_new_values = target.manifest.origin == "values" and not record.base
        if is_new_values and (copy := with_siblings_edits(self._context, self._merger, target.id, self._git)):
            return self._resumed_recreation(copy, after)
        return self._creation("created", "it had been deleted" if record.base else "", after)

    def _missing_from(self, other: SyncId) -> Step:
        """It went while it was moving here, and the other Sync's record has what git does not say of it."""
        context, id = self._context, self._target.id
        theirs = handed_over(context, id, other, self._git, None, had_it=False)
        if theirs is None:
            return self._step("skipped", why_left_to(context, id, other, None), self._record, settled=False)
        if theirs.intent and theirs.intent.replacement and context.cluster.other_sync(other).exists:
            reason = f"it waits for the Sync {other}, which has deleted it to create it anew with its edits"
            return self._step("held", reason, self._record, settled=False)
        self._frozen = charts.freeze(context, self._target, self._git, theirs, None)
        return self._creation("created", "it had been deleted", self._advanced())

    def _has_run(self, after: Record) -> bool:
        """Whether a Job that is missing has already done what git asks of it."""
        target, record = self._target, self._record
        if target.id.type != JOB or record.base != after.base:
            return False
        return bool(record.finished) or dig(self._git, "spec", "ttlSecondsAfterFinished") is not None

    def _creation(self, action: Action, reason: str, after: Record) -> Step:
        roll = rollouts.roll(self._context, self._target.id, self._git, after)
        after = replace(after, known={}, inherited=(), finished="", inputs=roll.inputs)
        after = with_write_id(after, self._record, with_edits=False)
        body = labelled(self._git, self._context.sync, after)
        step = self._step(action, reason, after, verb="replace" if self._live else "apply", body=body, result=body)
        return replace(step, entry=replace(step.entry, inputs=roll.uses)) if roll.uses else step

    def _resumed_recreation(self, intent: Record, after: Record) -> Step:
        """It was deleted to be created anew, so the intent has the only copy of its edits. Git may have moved on."""
        body = loads(intent.replacement)
        merged = self._merger.merge_saved(self._target.id, intent, self._git, body)
        edits, conflicts = tuple(merged.of_kind(Kind.KEPT)), tuple(merged.of_kind(Kind.CONFLICT))
        if not conflicts and intent.base != after.base:
            after = replace(after, inherited=intent.inherited, inputs=intent.inputs)
            intent, body = self._with_others_fields(merged, after, body)
        step = self._step("created", "", intent, verb="apply", body=body, result=body, edits=edits, conflicts=conflicts)
        if conflicts:
            entry = replace(step.entry, action="held", reason=_BOTH_CHANGED, decision=True)
            return replace(step, entry=entry, waiting=tuple(merged.of_kind(Kind.CHANGE)))
        return step

    def _with_others_fields(self, merged: Merged, record: Record, planned: Json) -> tuple[Record, Json]:
        """The intent and the body for an object that is to be created with others' fields in it."""
        if (config_hash := get(planned, CONFIG_HASH_PATH)) is not ABSENT:
            put(merged.body, CONFIG_HASH_PATH, config_hash)
        inherited = tuple(dict.fromkeys((*record.inherited, *(found.field for found in merged.of_kind(Kind.FOREIGN)))))
        write_id = new_write_id(with_edits=bool(merged.carried))
        record = replace(record, known=merged.known(), inherited=inherited, write_id=write_id, finished="")
        body = labelled(merged.body, self._context.sync, record)
        return replace(record, replacement=dumps(body)), body

    def _refuse_to_adopt_by_expression(self) -> None:
        if not self._target.manifest.adopts:
            raise GitsyncError(
                "it exists, and an object named by secret() or configmap() never adopts; delete it first"
            )

    def _existing(self, live: Json, mode: Mode) -> Step:
        target, record = self._target, self._record
        if mode == "adopt":
            self._refuse_to_adopt_by_expression()
        if mark := self._merger.rules(target.id, self._git).live_skip(live):
            record = replace(record, dropped=False, released=False, keep="")
            step = self._step("skipped", f"the live object says {mark}", record)
            return skips.explained(step, self._context, self._merger, target)
        self._frozen = charts.freeze(self._context, target, self._git, record, live)
        after = self._advanced()
        if self._anew:
            return self._creation("updated", "", after)
        merged = self._merge(live, mode, keep_edits=self._frozen.decided)
        if self._frozen.undecided:
            return self._held(replace(merged, findings=[*merged.findings, *self._frozen.undecided]))
        if not merged.of_kind(Kind.CONFLICT):
            return self._merged(merged, after)
        return self._around_conflicts(merged) if self._merger.writes_around_conflicts(merged) else self._held(merged)

    def _merge(self, live: Json, mode: Mode, *, keep_edits: bool) -> Merged:
        return self._merger.merge(self._target.id, self._record, self._git, live, mode, keep_edits=keep_edits)

    def _around_conflicts(self, merged: Merged) -> Step:
        """All of git's changes are written but those in conflict, which still wait for a decision."""
        step = self._merged(
            merged, replace(self._record_while_held(merged), base=dumps(merged.base_around_conflicts()))
        )
        return replace(step, entry=replace(step.entry, reason=_BOTH_CHANGED, decision=True))

    def _merged(self, merged: Merged, after: Record) -> Step:
        target, record, live, mode = self._target, self._record, merged.live, merged.situation.mode
        known = merged.known()
        still_secret = (p for p in record.secret if any(may_overlap(parse_path(p), parse_path(k)) for k in known))
        after = replace(
            after,
            known=known,
            secret=tuple(dict.fromkeys((*after.secret, *still_secret))),
            inherited=merged.inherited(),
            write_id=record.write_id or marks.label(live, marks.WRITE_ID),
            finished=hooks.how_it_ended(live) if target.id.type == JOB else "",
        )
        cause = Cause.LOST_BASE if mode == "recover" else None
        step = self._compared(merged, "unchanged", self._why_written(merged), after, cause, merged.body, merged.result)
        step = rollouts.with_restart(self._context, step, self._restart, self._record.reaction)
        assert step.record
        changes = tuple(merged.of_kind(Kind.CHANGE))
        is_ours = marks.manager_of(live) == self._context.sync and marks.label(live, marks.WRITE_ID) == after.write_id
        if is_ours and not (changes or step.verb):
            return step
        after = with_write_id(step.record, record, with_edits=bool(merged.carried))
        body = labelled(merged.body, self._context.sync, after)
        ownership = merged.owners.taking(merged.removals, body if mode == "adopt" else None)
        entry = replace(step.entry, action="updated")
        return replace(step, entry=entry, record=after, verb="apply", body=body, ownership=ownership, changes=changes)

    def _held(self, merged: Merged) -> Step:
        """The object stays as it is. A workload still rolls for its config, by a patch of the restart mark alone."""
        is_explained = any(found.note for found in merged.of_kind(Kind.CONFLICT))
        record = self._record_while_held(merged)
        cause = Cause.FROZEN if self._frozen.undecided else None
        step = self._compared(merged, "held", "" if is_explained else _BOTH_CHANGED, record, cause, {}, merged.live)
        step = replace(step, entry=replace(step.entry, decision=True), waiting=tuple(merged.of_kind(Kind.CHANGE)))
        if merged.base is not None:
            step = rollouts.with_restart(self._context, step, self._restart, self._record.reaction)
        return self._as_patch(step) if step.verb else step

    def _as_patch(self, step: Step) -> Step:
        """For an object that stays as it is, but for gitsync's own marks."""
        assert step.record
        record = replace(step.record, write_id=new_write_id(with_edits=carries_edits(step.record.write_id)))
        return replace(step, record=record, verb="patch", body=labelled(step.body or {}, self._context.sync, record))

    def _compared(
        self, merged: Merged, action: Action, reason: str, record: Record, cause: Cause | None, body: Json, result: Json
    ) -> Step:
        return self._step(
            action,
            reason,
            record,
            cause,
            body=body,
            result=result,
            merged=merged,
            edits=tuple(merged.of_kind(Kind.KEPT)),
            conflicts=tuple(merged.of_kind(Kind.CONFLICT)),
            shows_health=True,
            wake=self._merger.next_look(merged),
            decided=self._frozen.decided or any(found.chosen for found in merged.findings),
        )

    def _record_while_held(self, merged: Merged) -> Record:
        record, after, base = self._record, self._advanced(), merged.base_while_held()
        if base is None:
            return record
        # An edit that `resolve` gave up stays in the object for as long as that is held.
        given_up = (found.field for found in merged.of_kind(Kind.CHANGE) if found.field in record.known)
        return replace(
            after,
            base=dumps(base),
            known={**merged.known(), **{field: record.known[field] for field in given_up}},
            secret=tuple(dict.fromkeys((*after.secret, *record.secret))),
            chart=record.chart,
            random=self._frozen.while_held(record, base, self._git),
        )

    def _advanced(self) -> Record:
        """The record with what git says now as its base."""
        manifest, record = self._target.manifest, self._record
        is_workload = self._target.id.type in WORKLOADS
        inputs = manifest.chart.inputs if manifest.chart else record.chart if manifest.raw == record.base else ""
        base = dumps(self._git) if self._frozen.fields and (manifest.chart or manifest.volatile) else manifest.raw
        return Record(
            base,
            record.write_id,
            manifest.source,
            manifest.origin,
            secret=tuple(map(format_path, manifest.secret)),
            former_secrets=record.former_secrets_after(base) if is_workload else (),
            frozen=self._frozen.fields,
            random=self._frozen.random,
            chart=record.chart if self._frozen.undecided else inputs,
            known=record.known,
            inherited=record.inherited,
            inputs=record.inputs,
            salt=(record.salt or (record.intent or record).salt or secrets.token_hex(12)) if is_workload else "",
            reaction=self._restart if self._restart and self._live is None else record.reaction,
        )

    def _why_written(self, merged: Merged) -> str:
        if merged.situation.mode != "merge":
            return "adopted" if merged.situation.mode == "adopt" else _LOST_BASE
        manager = marks.manager_of(merged.live)
        if manager != self._context.sync:
            return f"taken over from the Sync {manager}" if manager else "its gitsync labels are put back"
        return "an edit is reverted, as policy says" if any(found.reverts for found in merged.findings) else ""
