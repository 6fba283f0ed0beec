"""One pass: which revision it reconciles, and what it notes of that."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from gitsync.engine import bases
from gitsync.engine.access import Access
from gitsync.engine.chronicle import Chronicle
from gitsync.engine.hold_events import record_start, record_wait
from gitsync.engine.memory import Memory, Refusal
from gitsync.engine.observers import Observers
from gitsync.engine.origin import origin_of
from gitsync.engine.reconciler import Mode, Reconciler
from gitsync.engine.refusals import VERSION_MISMATCH
from gitsync.engine.renderer import Rendered
from gitsync.engine.requests import OpenRequest
from gitsync.engine.tracking import RefTracker
from gitsync.kube.errors import Unreachable
from gitsync.model.dropping import is_leaving
from gitsync.model.errors import GitsyncError, Problem
from gitsync.model.ids import ObjectId
from gitsync.model.progress import Progress
from gitsync.model.release import RELEASE_HOLDS, Hold, Wanted
from gitsync.model.requests import Request, RollbackRequest
from gitsync.model.revision import Revision
from gitsync.model.spec import SyncSpec
from gitsync.plan.prune import PruneOptions
from gitsync.report.reporting import PassResult
from gitsync.state.records import Record, Summary

_ALLOW_PRUNE = re.compile(r"^Gitsync-Allow-Prune:[ \t]*true[ \t\r]*$", re.IGNORECASE | re.MULTILINE)
_FROM_BASES = "{}, so its stored bases are reconciled, and nothing is pruned"


class Pass:
    """One pass of one Sync, from the wanted revision to a PassResult.

    If that revision is refused or has to wait, the last applied one is reconciled in its place, and if git no longer
    has that either, the stored bases are. So repairs and restarts go on, whatever is wrong with git.
    """

    def __init__(
        self,
        memory: Memory,
        access: Access,
        tracker: RefTracker,
        mode: Mode,
        request: Request,
        progress: Progress,
        observers: Observers | None = None,
    ) -> None:
        self._observers, self._by = observers, request.by
        self._memory, self._state, self._access, self._tracker = memory, memory.state, access, tracker
        self._is_rollback, self._request = isinstance(request, RollbackRequest), OpenRequest(request, memory)
        self._reconciler = Reconciler(memory, access, mode, self._request, progress)
        self.mask, self._renderer = self._reconciler.mask, self._reconciler.renderer
        self.cluster, self.siblings = self._reconciler.cluster, self._reconciler.siblings
        self._chronicle = Chronicle(memory, request, self.mask) if mode == "apply" else None
        self._reconciler.recorder.chronicle, self._reconciler.recorder.note = self._chronicle, self._request.note
        self._uid = access.sync.body["metadata"].get("uid", "")
        self._origin = origin_of(access.sync.spec)
        self._renderer.may_be_empty = self._state.summary.origin == self._origin

    def run(self, wanted: Wanted, hold: Hold | None = None, events: Collection[ObjectId] = ()) -> PassResult:
        """`events` are the changed objects, if nothing but they has started this pass."""
        summary, self._reconciler.head = self._state.summary, wanted.head.commit if wanted.head else ""
        result = self._withdrawing_on_failure(lambda: self._run(wanted, hold, events))
        if self._reconciler.mode == "observe":
            self._state.summary = summary
        return result

    def delete_objects(self) -> PassResult:
        """For `delete --prune`, and for a child that its parent has dropped, whose mark stands for `deleting`."""

        def delete() -> PassResult:
            if not is_leaving(self._access.sync.body):
                self._state.change(deleting=self._uid)
            if self._reconciler.mode == "apply":
                self._state.save()  # so that no pass after a kill restores what this one deletes
            return self._reconciler.delete_objects()

        return self._withdrawing_on_failure(delete)

    def _withdrawing_on_failure(self, work: Callable[[], PassResult]) -> PassResult:
        chronicle, recorder = self._chronicle, self._reconciler.recorder
        if chronicle:
            chronicle.begin()
        try:
            with self.mask.errors():
                result = work()
        except Exception:
            if chronicle and not recorder.written:
                chronicle.withdraw_request()
            if self._request.withdraw(self._reconciler.recorder.written):
                with suppress(GitsyncError):
                    self._state.save(intents_only=True)
            raise
        if result.reaction_errors or any(entry.action == "failed" for entry in result.entries.values()):
            self._request.withdraw(self._reconciler.recorder.written)
        result = self.mask.finish(result)
        if chronicle:
            chronicle.finish(result, recorder.written)
        return result

    def _run(self, wanted: Wanted, hold: Hold | None, events: Collection[ObjectId]) -> PassResult:
        revision, refusal, summary = wanted.revision, wanted.error, self._state.summary
        is_new = revision is not None and (revision.commit, self._origin) != (summary.commit, summary.origin)
        overridden = bool(is_new and hold and hold.reason in RELEASE_HOLDS and self._request.overrides)
        if revision and (overridden or not (hold and is_new)):
            rendered = self._render_wanted(revision, events if is_new else ())
            if isinstance(rendered, Rendered):
                self._reconciler.rolls_back = is_new and wanted.rollback is not None
                self._reconciler.siblings.is_rollback = wanted.rollback is not None
                if is_new and self._reconciler.mode == "apply":
                    record_start(self._state, wanted, hold if overridden else None, self._by)
                may_be_idle = is_new and summary.commit and not wanted.rollback
                held = (self._state.records.copy(), self._state.summary) if may_be_idle else None
                if self._chronicle and (is_new or not revision.commit):
                    self._chronicle.begin_release(revision)
                self._note_release(rendered, revision, goes_back=self._is_rollback or wanted.rollback is not None)
                result = self._reconcile_wanted(rendered)
                no_release = held is not None and self._holds_the_same(*held) and _is_all_written(result)
                result = replace(result, overridden=overridden, no_release=no_release)
                return replace(result, wanted=wanted, commit=revision.commit, config=rendered.desired.config)
            refusal = rendered
        if refusal:
            self._request.cancel_rotation()
            before = self._access.sync.status.rollback
            wanted = replace(wanted, rollback=before) if self._is_rollback or not before else wanted
        elif hold:
            record_wait(self._state, wanted, hold)
        # The commit that has just been refused is not tried again, unless only its tag was at fault.
        try_git = revision is None or is_new or (refusal is not None and refusal.reason == VERSION_MISMATCH)
        result = self._reconcile_last_applied(try_git=try_git)
        watched = result.watched | (self._memory.refusal.inputs if self._memory.refusal else frozenset())
        hold = None if refusal else hold
        result = replace(result, wake=min(filter(None, (result.wake, hold and hold.until)), default=None))
        return replace(result, wanted=wanted, commit=summary.commit, refusal=refusal, hold=hold, watched=watched)

    def _holds_the_same(self, records: Mapping[ObjectId, Record], summary: Summary) -> bool:
        """Whether the state holds of git's what it held before. It tells, at no cost, that a commit changed nothing."""
        now = self._state
        pairs = ((record, now.records.get(id)) for id, record in records.items())
        return (
            (summary.policies, summary.reaction_specs) == (now.summary.policies, now.summary.reaction_specs)
            and len(records) == len(now.records)
            and all(old is new or (new and (old.base, old.dropped) == (new.base, new.dropped)) for old, new in pairs)
        )

    def _reconcile_wanted(self, rendered: Rendered) -> PassResult:
        observers, spec = self._observers, self._access.sync.spec
        problems = observers.remove_dropped(rendered.targets) if observers else []
        result = self._reconciler.reconcile(rendered, self._prune_options())
        if observers and spec.mode == "observe" and (spec.dialect != "none" or self._request.in_tree):
            problems += observers.put(result.entries)
        return replace(result, warnings=(*result.warnings, *problems))

    def _render_wanted(self, revision: Revision, events: Collection[ObjectId]) -> Rendered | GitsyncError:
        known = self._memory.refusal
        if known and events and known.revision == revision and known.inputs.isdisjoint(events):
            return known.error
        self._memory.refusal = None
        try:
            return self._render(revision)
        except Unreachable:
            raise
        except GitsyncError as error:
            self._memory.refusal = Refusal(revision, error.with_traceback(None), frozenset(self._renderer.read))
            return error

    def _render(self, revision: Revision) -> Rendered:
        """For `rotate` it is rendered twice, which shows the objects that the new password has to reach."""
        rendered, password = self._renderer.render(revision), self._request.password
        if password not in rendered.resolver.passwords:
            return rendered
        before = {id: target.manifest.raw for id, target in rendered.targets.by_id.items()}
        rendered = self._renderer.render(revision, rotate=password)
        targets = rendered.targets.by_id
        self._request.password_users = [id for id in targets if before.get(id) != targets[id].manifest.raw]
        return rendered

    def _note_release(self, rendered: Rendered, revision: Revision, *, goes_back: bool) -> None:
        memory, state, summary = self._memory, self._state, self._state.summary
        if self._reconciler.mode == "observe":
            return
        if summary.commit and summary.uid != self._uid and summary.origin != self._origin:
            # `delete` left these objects. A new Sync that reuses the name for another repository must leave them too.
            for id in state.records.keys() - rendered.targets.by_id.keys():
                state.put(id, replace(state.get(id), released=True, dropped=True, entry=None))
        if memory.rules_noted is not rendered.desired or summary.commit != revision.commit:
            bases.note_rules(state, rendered.desired)
            memory.rules_noted = rendered.desired
        allowed_before = summary.prune_allowed == revision.commit != "" and summary.origin == self._origin
        # A trailer speaks for what its commit deletes, and not for what a rollback or a change of the spec does.
        by_trailer = allows_prune(revision) and revision.commit != summary.commit and not goes_back
        allowed = self._request.allows_prune or by_trailer or allowed_before
        allowed_for = (revision.commit or "a folder") if allowed else ""
        state.change(commit=revision.commit, origin=self._origin, uid=self._uid, prune_allowed=allowed_for)

    def _prune_options(self) -> PruneOptions:
        return PruneOptions(self._access.sync.spec.prune, allow_many=bool(self._state.summary.prune_allowed))

    def _reconcile_last_applied(self, *, try_git: bool) -> PassResult:
        memory, summary = self._memory, self._state.summary
        if summary.origin != self._origin and summary.uid != self._uid:
            return PassResult(memory.entries)  # whatever the state holds is an earlier Sync's
        if try_git and summary.origin == self._origin and (rendered := self._render_earlier(summary.commit)):
            return self._reconciler.reconcile(rendered, self._prune_options())
        memory.last_render = None
        manifests = bases.stored_manifests(memory)
        for id, record in self._state.records.items():
            if record.entry and id not in manifests:
                memory.entries[id] = record.entry
        for id, manifest in manifests.items():  # an object whose Target stays the same need not be planned again
            known = memory.targets.by_id.get(id)
            if known and known.manifest.raw == manifest.raw and known.manifest.chart is None:
                manifests[id] = known.manifest
        desired = replace(bases.stored_rules(self._state), manifests=tuple(manifests.values()))
        result = self._reconciler.reconcile(self._renderer.as_rendered(desired), None)
        is_same = summary.origin == self._origin
        why = "the last applied commit cannot be had" if is_same else "the last applied release had another spec"
        return replace(result, warnings=(*result.warnings, Problem(_FROM_BASES.format(why)))) if manifests else result

    def _render_earlier(self, commit: str) -> Rendered | None:
        revision = self._tracker.earlier(self._access, commit)
        try:
            return self._render(revision) if revision else None
        except Unreachable:
            raise
        except GitsyncError:
            return None


def _is_all_written(result: PassResult) -> bool:
    return not any(entry.action in ("held", "failed") for entry in result.entries.values())


def is_release(revision: Revision | None, spec: SyncSpec, applied: Summary, same: Callable[[str, str], bool]) -> bool:
    """Whether it changes what the Sync renders, or what it may delete. `same` compares two commits' renders."""
    if revision is None or applied.origin != origin_of(spec):
        return True
    return revision.commit != applied.commit and (allows_prune(revision) or not same(applied.commit, revision.commit))


def allows_prune(revision: Revision) -> bool:
    return bool(_ALLOW_PRUNE.search(revision.message.partition("\n")[2]))
