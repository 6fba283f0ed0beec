"""A pass that only reads and dry-runs: for `plan`, `review` and `capture`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import Any

from gitsync.engine.access import Access
from gitsync.engine.catch_up import load_state
from gitsync.engine.choice import Chooser
from gitsync.engine.deletion import is_going
from gitsync.engine.foresight import Foresight
from gitsync.engine.holds import check_request, why_nothing_is_written
from gitsync.engine.lineage import check_rights
from gitsync.engine.masks import PassMask
from gitsync.engine.memory import Memory
from gitsync.engine.notes import notes_in
from gitsync.engine.passes import Pass, is_release
from gitsync.engine.preview import preview
from gitsync.engine.reconciler import Reconciler
from gitsync.engine.requests import OpenRequest
from gitsync.engine.tracking import RefTracker
from gitsync.kube.client import Client
from gitsync.kube.live import Live
from gitsync.masking.mask import Mask
from gitsync.masking.places import Redactor
from gitsync.merge.embedded import format_of
from gitsync.merge.findings import Finding, Kind
from gitsync.model.caching import cached_property
from gitsync.model.desired import Desired, Manifest
from gitsync.model.dropping import is_leaving
from gitsync.model.errors import GitsyncError, Problem, UsageError
from gitsync.model.fields import ABSENT, get
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.jsondata import dig
from gitsync.model.outcome import KeptEdit
from gitsync.model.progress import Progress, no_progress
from gitsync.model.release import Wanted
from gitsync.model.report import Report
from gitsync.model.requests import DeleteRequest, Request, ResolveRequest, ResumeRequest, SyncRequest
from gitsync.model.revision import Revision
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.model.translation import of_definitions
from gitsync.plan.steps import Step
from gitsync.render.values import holds_chart_values
from gitsync.report.reporting import report_on
from gitsync.state.records import Summary
from gitsync.state.store import State


class DryRun:
    """Passes that only read and dry-run, for `plan`, `review` and `capture`.

    They go through the same planner and writer as a real pass. They need no Lease, because their state is a copy that
    is never saved.
    """

    def __init__(
        self,
        sync: SyncObject,
        client: Client,
        trusted_namespace: str,
        progress: Progress = no_progress,
        *,
        foreseen: Foresight | None = None,
        since: float | None = None,
    ) -> None:
        """`foreseen` would be written first. A poll made at or after `since` will do."""
        self._sync, self._client, self._progress, self._since = sync, client, progress, since
        self._foreseen = foreseen = foreseen or Foresight()
        self._access = Access(sync, client, trusted_namespace, lambda id: foreseen.get(id) or client.get(id))
        self._tracker = RefTracker(dig(sync.body, "status", "applied", "commit") or "")
        self.masks: list[Mask] = []  # of the plans so far

    def plan(
        self,
        revision: Revision | None = None,
        *,
        allow_prune: bool = False,
        for_comment: bool = False,
        in_tree: bool = False,
    ) -> Report:
        """Of `revision`, or else of the Sync's ref. It shows what the Sync would write if nothing held it back.

        `in_tree` says that its children, and other Syncs, are planned after it.
        """
        if is_leaving(self._sync.body):
            return self.deletion(revision, for_comment=for_comment)
        memory = self._new_memory()
        wanted = Wanted(revision, revision) if revision else self._wanted(memory)
        work = Pass(memory, self._access, self._tracker, "plan", SyncRequest(allow_prune), self._progress)
        work.mask.leaves_cluster = for_comment
        applied = None if revision else memory.state.summary
        result = work.run(wanted)
        if not in_tree:
            if result.definitions is not None and self._sync.status.applied:
                shared_now = dig(self._sync.body, "status", "definitions") or ()
                result = replace(result, warnings=(*result.warnings, *of_definitions(shared_now, result.definitions)))
            return self._with_holds(report_on(memory.sync, result), wanted, applied)
        shared = {
            id for id, target in memory.targets.by_id.items() if target.manifest.crds or target.manifest.is_shared
        }
        entries = {id: self._foreseen.as_part_of_tree(e, is_shared=id in shared) for id, e in result.entries.items()}
        report = report_on(memory.sync, replace(result, entries=entries))
        self._foreseen.learn(report, work.cluster.after_writes)
        if result.definitions is not None:
            self._foreseen.definitions.add(self._sync, result.definitions)
        self.masks.append(work.mask)
        return self._with_holds(report, wanted, applied)

    def plan_request(self, request: Request) -> Report:
        """What the pass of a command such as `resolve` or `rollback` would write. A release that is held stays out.

        It raises if the revision cannot be had, since a controller may have it. A decision needs none.
        """
        check_request(self._sync, request)
        check_rights(self._access)
        if self._sync.spec.mode == "observe":
            return Report(self._sync.id, "", "Synced", warnings=(Problem("the Sync only observes"),))
        memory = self._new_memory()
        if isinstance(request, ResumeRequest):
            memory.state.change(deleting="")
        work = Pass(memory, self._access, self._tracker, "plan", request, self._progress)
        if is_going(self._sync, request, memory.state):
            result = work.delete_objects()
        else:
            chooser, applied, fetch = Chooser(self._tracker), memory.state.summary, self._since or time.monotonic()
            result = work.run(*chooser.choose(self._access, request, applied, fetch=fetch, is_command=True))
        if error := result.unmet_request or (None if isinstance(request, ResolveRequest) else result.refusal):
            raise error
        return report_on(memory.sync, result)

    def deletion(self, revision: Revision | None, *, for_comment: bool, is_untrusted: bool = False) -> Report:
        """What would become of its objects if its parent dropped it. Its siblings are read at `revision`."""
        work = Pass(self._new_memory(), self._access, self._tracker, "plan", DeleteRequest(prune=True), self._progress)
        work.mask.leaves_cluster = for_comment
        work.siblings.revision, work.siblings.is_untrusted = revision, is_untrusted
        work.siblings.is_dropped = True
        self.masks.append(work.mask)
        return report_on(self._sync.id, work.delete_objects())

    def preview(self, base: Desired, head: Desired, revision: Revision, *, captured: bool) -> Report:
        """What would follow if `base` became `head`, both rendered with placeholders. `revision` is head's."""
        return self._with_holds(preview(self._new_reconciler(), base, head, revision, captured=captured), Wanted())

    def _with_holds(self, report: Report, wanted: Wanted, applied: Summary | None = None) -> Report:
        """`applied` is given for a plan of the ref, whose changes may be mere repairs."""

        def is_new() -> bool:
            same = partial(self._tracker.same, self._access)
            return is_release(wanted.revision, self._sync.spec, applied, same) if applied else report.has_changes

        reasons = why_nothing_is_written(self._access, wanted, is_new, is_ref=applied is not None)
        warnings = (Problem(f"none of this is written for now: the Sync {reason}") for reason in reasons)
        return replace(report, warnings=(*report.warnings, *warnings))

    def render(self, revision: Revision) -> Desired:
        """With the cluster's values."""
        with self.mask.errors():
            return self._reader.renderer.render(revision).desired

    def declared_syncs(self, revision: Revision) -> list[SyncObject]:
        with self.mask.errors():
            rendered = self._reader.renderer.render(revision)
        self.mask.add(rendered.desired)
        return [SyncObject(target.body()) for id, target in rendered.targets.by_id.items() if id.type == SYNC]

    def inventory_mask(self) -> Mask:
        """It knows the secret values of what the Sync has applied, and of its Secrets as they are now."""
        memory = self._reader.memory
        memory.live.load({id: "v1" for id in memory.state.records if id.type == SECRET})
        return self.mask

    def kept_edits(self, only: ObjectId | None = None) -> list[KeptEdit]:
        """Those in conflict too."""
        work = self._reader
        wanted = self._wanted(work.memory)
        if wanted.revision is None:
            raise wanted.error or GitsyncError("the Sync's ref names no commit")
        with self.mask.errors():
            rendered = work.renderer.render(wanted.revision)
        self.mask.add(rendered.desired)
        work.memory.retarget(rendered.targets)  # a held successor has the edits of an object that git has dropped
        records = ((target, work.memory.state.get(id)) for id, target in rendered.targets.by_id.items())
        # An observer has no bases, and shows edits all the same.
        targets = [
            t
            for t, record in records
            if record.base or (record.entry and (record.entry.succeeds or record.entry.edits))
        ]
        if only and not (targets := [target for target in targets if target.id == only]):
            close = get_close_matches(str(only), list(map(str, rendered.targets.by_id)), n=1, cutoff=0.8)
            guess = f"; did you mean {close[0]}?" if close and close[0] != str(only) else ""
            raise UsageError(f"the Sync {self._sync.id.name} does not manage {only}{guess}")
        planner = work.planner(rendered.policies)
        secrets = [each for id, each in rendered.targets.by_id.items() if only and id.type == SECRET]  # to mask them
        planner.read_ahead([*targets, *secrets])
        steps = [(target.manifest, planner.step(target)) for target in targets]
        return [edit for manifest, step in steps for edit in self._edits_in(step, manifest)]

    def _edits_in(self, step: Step, manifest: Manifest) -> Iterator[KeptEdit]:
        if step.merged is None:
            return
        notes = notes_in(step, self._reader.memory.state, self.mask)
        for found, keys in step.merged.to_capture():
            form = format_of(step.merged.situation, found.path) if keys else ""
            parts = tuple(replace(self._edit(step, manifest, key), form=form, note=notes(key)) for key in keys)
            yield replace(self._edit(step, manifest, found), parts=parts, note=notes(found))

    def _edit(self, step: Step, manifest: Manifest, found: Finding) -> KeptEdit:
        field, inner = (found.path[:2], found.path[2:]) if found.inside else (found.path, ())
        # A text may hold git's newest lines beside the edit, though no pass has written them yet.
        is_text = found.inside or (isinstance(found.live, str) and step.id.is_config)
        value = get(step.result, field) if is_text else found.live
        if inner and holds_chart_values(manifest, field):
            secret = _holds_secret(self.mask.without_guesses(), found.live)
        else:
            # What has taken a removed field's place is captured with it.
            brought = get(step.live, field[:-1]) if value is ABSENT else found.live
            secret = Redactor(step.id, *step.secret).hides(found) or _holds_secret(self.mask, brought)
        edit = KeptEdit(step.id, manifest, field, value, inner, found.live if inner else None, secret, found.by)
        return replace(edit, conflict=found.kind is Kind.CONFLICT, added=found.git is ABSENT, live=step.live)

    @property
    def mask(self) -> PassMask:
        """For what is made of `render` and `kept_edits`, which both give real values."""
        return self._reader.mask

    @cached_property
    def _reader(self) -> Reconciler:
        """It only renders and plans, so its caches can serve many calls."""
        return self._new_reconciler()

    def _wanted(self, memory: Memory) -> Wanted:
        self._progress("fetching", 0, 0)
        return self._tracker.wanted(
            self._access, SyncRequest(), self._since or time.monotonic(), memory.state.summary.commit
        )

    def _new_reconciler(self) -> Reconciler:
        memory = self._new_memory()
        return Reconciler(memory, self._access, "plan", OpenRequest(SyncRequest(), memory), self._progress)

    def _new_memory(self) -> Memory:
        state = State(self._client, self._sync.id, _refuse)
        load_state(state, self._sync)
        return Memory(self._sync.id, state, Live(self._access.client), foreseen=self._foreseen)


def _holds_secret(mask: Mask, value: Any) -> bool:
    return bool(mask.data(value, live=True) != value)


def _refuse() -> None:
    raise AssertionError("a dry run tried to write")
