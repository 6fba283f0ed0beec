"""One Sync's passes. Every command and the controller reach the cluster through here."""

import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from gitsync.apply.writer import LeaseLost
from gitsync.engine import holds
from gitsync.engine.access import Access
from gitsync.engine.bystander import Bystander
from gitsync.engine.catch_up import load_state
from gitsync.engine.choice import Chooser
from gitsync.engine.deletion import delete_sync, delete_with_objects, is_dropped, is_going
from gitsync.engine.echoes import Echoes
from gitsync.engine.journal import open_journal, store_after_error, store_journal
from gitsync.engine.lineage import check_rights
from gitsync.engine.memory import Memory
from gitsync.engine.observers import Observers
from gitsync.engine.passes import Pass
from gitsync.engine.pod_follower import PodFollower
from gitsync.engine.relatives import ParentFirst, has_been_changed
from gitsync.engine.rollbacks import after_failure
from gitsync.engine.self_rewrites import SelfRewrites
from gitsync.engine.tracking import RefTracker
from gitsync.kube.client import Client
from gitsync.kube.errors import Unreachable
from gitsync.kube.live import Live, Type
from gitsync.model.errors import GitsyncError, UsageError
from gitsync.model.ids import SECRET, ObjectId, SyncId
from gitsync.model.jsondata import Json, dig, loads
from gitsync.model.outcome import Outcome
from gitsync.model.progress import Progress, no_progress
from gitsync.model.release import Hold, Wanted
from gitsync.model.report import Report
from gitsync.model.requests import DeleteRequest, Request, ResumeRequest, RollbackRequest, SyncRequest
from gitsync.model.revision import Revision
from gitsync.model.status import Rollback, SyncStatus
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.report.own_pods import WITH_PODS
from gitsync.report.reporting import PassResult, report_on
from gitsync.report.status import status_after
from gitsync.report.stored import as_rows, report_of
from gitsync.state.store import State

_WATCH_DELAY = 1.0


class Session:
    """Runs one Sync's passes, one after another, for as long as this process holds that Sync's Lease.

    It owns what is kept between them, skips a pass when nothing has changed, and writes the status on every way out.
    `run` is for one thread at a time; `notice`, `sync_changed`, `relisted` and `stale` are for any.
    """

    def __init__(
        self,
        id: SyncId,
        client: Client,
        *,
        trusted_namespace: str,
        may_write: Callable[[], bool] = lambda: True,
        progress: Progress = no_progress,
        tracker: RefTracker | None = None,
        say: Callable[[str], None] = lambda text: None,
        is_lasting: bool = False,
    ) -> None:
        """`say` hears of the observers that come and go. One that `is_lasting` can wait for other Syncs to run."""
        self._is_lasting = is_lasting
        self.id, self._client, self._trusted_namespace = id, client, trusted_namespace
        self._may_write, self._progress, self._say = may_write, progress, say
        self._tracker = tracker or RefTracker()
        self._chooser = Chooser(self._tracker)
        self._due_rollback: Rollback | None = None  # what the last pass has called for, by `onFailure`
        self._own = Live(client)  # credentials and other Syncs, which are read with our own rights
        self._last: Outcome | None = None
        self._last_result: PassResult | None = None  # None if the last pass did not run to its end
        self._rights: object = None
        self._rewrites, self._parent_first = SelfRewrites(), ParentFirst()
        self._forget(client)

    def run(
        self,
        sync: SyncObject,
        request: Request | None = None,
        *,
        fetch: float | None,
        watched: bool = False,
        after_parent: bool = False,
        give_way: Callable[[], None] | None = None,
    ) -> Outcome:
        """Never raises. `watched` promises that every change to `interests()` has been passed to `notice`.

        With `after_parent`, a new commit waits a short while for the Sync's parent, which this process serves too.
        `give_way` is called before a bystander writes its status, and may wait for the Syncs that have more to do.
        """
        began = time.monotonic()
        try:
            watched &= self._last_result is not None
            outcome = self._run(sync, request or SyncRequest(), fetch, watched, after_parent, give_way)
        except Exception as raised:
            if request and isinstance(raised, UsageError) and request != SyncRequest():  # the command's fault alone
                self._last_result = None
                outcome = self._outcome(sync, sync, _failure(self.id, raised))
            else:
                outcome = self._failed(sync, raised)
        timers = (outcome.again_in, self._chooser.holds.take_due(), 0.0 if self._due_rollback else None)
        again_in = min((each for each in timers if each is not None), default=None)
        is_rollback = isinstance(request, RollbackRequest) or bool(dig(outcome.sync.body, "status", "rollback"))
        return replace(
            outcome,
            seconds=time.monotonic() - began,
            again_in=again_in,
            rolls_back=bool(self._due_rollback),
            may_lack_git=is_rollback or outcome.report.phase == "Failed",
        )

    def interests(self) -> dict[Type, frozenset[str]]:
        found = self._memory.live.interests()
        named = (item for each in (self._own, self._named, self._memory.pods) for item in each.interests().items())
        for type, namespaces in (*named, (SECRET, frozenset({self.id.namespace}))):
            found[type] = found.get(type, frozenset()) | namespaces
        return found

    def notice(self, id: ObjectId, resource_version: str, deleted: bool = False) -> bool:
        """Whether it may be worth a pass."""
        return any([each.notice(id, resource_version, deleted) for each in self._followers])  # noqa: C419 - tell all

    def sync_changed(self, body: Json, *, is_echo: bool) -> bool:
        """As `notice`, for a Sync that a watch with this process's rights has brought whole."""
        id = ObjectId.of(body)
        is_ours = self._own.notice(id, body["metadata"]["resourceVersion"], False, body)
        return self._echoes.notice(id, body, is_echo=is_echo) or is_ours

    def relisted(self, type: Type, namespace: str | None, versions: Mapping[ObjectId, str]) -> bool:
        return any([each.relisted(type, namespace, versions) for each in self._followers])  # noqa: C419

    @property
    def stale(self) -> bool:
        return any(each.stale for each in self._followers)

    @property
    def _followers(self) -> tuple[Live | State | PodFollower, ...]:
        return self._memory.live, self._own, self._named, self._memory.state, self._memory.pods

    def _run(
        self,
        sync: SyncObject,
        request: Request,
        fetch: float | None,
        watched: bool,
        after_parent: bool,
        give_way: Callable[[], None] | None,
    ) -> Outcome:
        rollback, self._due_rollback = self._due_rollback, None
        if request != SyncRequest() or self._last_generation != sync.generation:
            rollback = None  # this pass calls for it again, if it is still due
        if isinstance(request, DeleteRequest) and not request.prune:
            delete_sync(self._client, sync, self._memory.state)
            return replace(self._outcome(sync, sync, Report(self.id, "", "Synced")), ran=False)
        access = Access(sync, self._client, self._trusted_namespace, self._own.get, lambda id: self._named.get(id))
        holds.check_request(sync, request)
        if self._rights != (rights := (sync.spec.service_account_name, sync.spec.mode)):
            self._forget(access.client)  # first, since it raises if the Sync may not have that account
            self._rights, watched = rights, False
        state = self._memory.state
        state.keeps_passwords = sync.spec.mode == "apply"
        if holds.is_suspended(sync, request):
            return self._suspended(sync, request)
        is_routine = watched and request == SyncRequest() and self._last_generation == sync.generation
        is_routine &= not request.deeds  # only a pass stores them
        self._named.refresh(everything=not watched)
        is_routine &= not self._named.take_changes()
        is_routine &= not self._refresh_own(watched)
        is_routine &= not self._load_state(sync, watched)
        open_journal(state, sync, request)
        if not is_routine:
            check_rights(access)
        before = self._last.report if self._last else report_of(state, sync, quiet_ones=False)
        if isinstance(request, ResumeRequest):
            state.change(deleting="")
        if is_going(sync, request, state):
            return self._deleting_pass(access, request, watched)
        self._progress("fetching", 0, 0)
        choose = partial(
            self._chooser.choose,
            access,
            request,
            state.summary,
            fetch=fetch,
            is_command=bool(request.by),
            due_rollback=rollback,
            renders_as_applied=lambda revision: is_routine and self._renders_as_last(revision),
        )
        if has_objects := bool(self._memory.live.interests()):
            wanted, hold = choose()
        else:
            with ThreadPoolExecutor(1) as meanwhile:
                meanwhile.submit(self._memory.read_inventory)  # whoever needs its result meets its errors again
                wanted, hold = choose()
        commit = wanted.head.commit if wanted.head and not wanted.rollback else ""
        after_parent &= bool(commit) and commit != state.summary.commit
        if after_parent and (wait := self._parent_first.seconds_left(access, commit)):
            return self._put_off(sync, before, wait, is_routine=is_routine)
        events = self._take_events(watched) if has_objects else ()
        if is_routine and not events and (outcome := self._without_pass(sync, wanted, hold, give_way)):
            return outcome
        if after_parent and has_been_changed(access):
            return self._put_off(sync, before, _WATCH_DELAY, is_routine=False)
        is_same_revision = is_routine and self._last_result and self._last_result.wanted == wanted
        if not is_same_revision and self._echoes.hand_on_all():
            events = {*events, *self._take_events(True)}
        self._last_result = self._memory.last_render = None
        self._bystander.end_wait()
        if is_routine:  # no watch tells of a right that an account has lost
            check_rights(access)
        self._rewrites.check(sync, wanted.revision.commit if wanted.revision else "")
        work = Pass(self._memory, access, self._tracker, sync.spec.mode, request, self._progress, self._observers)
        result = work.run(wanted, hold, events if is_routine and fetch is None else ())
        report = report_on(self.id, result)
        self._rewrites.note(sync, report)
        outcome = self._finish(sync, result, report, before)
        if not rollback:  # one that was refused is tried again only after the next failed pass
            self._due_rollback = after_failure(outcome.sync, result, partial(self._tracker.same, access))
        return outcome

    def _put_off(self, sync: SyncObject, before: Report | None, seconds: float, *, is_routine: bool) -> Outcome:
        if not is_routine:  # whatever has asked for this pass asks for the next one
            self._last_result = None
        outcome = self._outcome(sync, sync, before or Report(self.id, "", "Progressing"))
        return replace(outcome, again_in=seconds, ran=False, awaits_parent=True)

    def _forget(self, client: Client) -> None:
        """Nothing that was read with other rights may be used again."""
        self._memory = Memory(self.id, State(self._client, self.id, self._check_lease), Live(client))
        self._named = Live(client)  # the credentials that are read with the Sync's rights
        self._observers = Observers(self._memory, self._client, self._say)
        self._bystander, self._echoes = (
            Bystander(self._memory),
            Echoes(self._memory, takes_bodies=client is self._client),
        )
        self._last_result, self._last_generation = None, 0

    def _check_lease(self) -> None:
        if not self._may_write():
            raise LeaseLost("this process no longer holds the Sync's Lease, and has stopped writing")

    def _refresh_own(self, watched: bool) -> bool:
        """Whether anything has changed but how other Syncs stand, which counts only through the Hold."""

        def syncs() -> dict[ObjectId, object]:
            """Not their annotations, or each command to a root would start a pass of every Sync below it."""
            others = (SyncObject(loads(raw)) for raw in self._own.known(SYNC).values())
            return {
                each.object_id: (each.parent, each.body.get("spec"), dig(each.body, "status", "definitions"))
                for each in others
            }

        before = syncs()
        self._own.refresh(everything=not watched)
        changed = self._own.take_changes()
        return bool(changed) and not (changed <= before.keys() and before == syncs())

    def _load_state(self, sync: SyncObject, watched: bool) -> bool:
        """Whether someone else may have changed it."""
        memory = self._memory
        if watched and not memory.state.stale:
            return False
        if load_state(memory.state, sync):
            memory.entries = {id: entry for id, entry in memory.entries.items() if id in memory.state.records}
            memory.unsettle()
        return True

    def _renders_as_last(self, revision: Revision) -> bool:
        render = self._memory.last_render
        return not self._memory.reader.has_expired() and bool(render and render.tree.agrees_with(revision.tree))

    def _take_events(self, watched: bool) -> Collection[ObjectId]:
        memory, now = self._memory, time.time()
        memory.live.refresh(everything=not watched)
        events = memory.live.take_changes() | {id for id, due in memory.timers.items() if due <= now}
        events |= memory.pods.take_changes(everything=not watched)
        memory.touch(events)
        return events

    def _without_pass(
        self, sync: SyncObject, wanted: Wanted, hold: Hold | None, give_way: Callable[[], None] | None
    ) -> Outcome | None:
        """The outcome, if a pass would find the objects as the last one did. A failure is always worth another try."""
        last, memory = self._last_result, self._memory
        if not (last and self._last) or self._last.report.phase == "Failed" or last.outdated:
            return None
        if memory.pending or (again_in := self._again_in()) == 0:
            return None
        unchanged = replace(self._last, sync=sync, status_before=sync.status, again_in=again_in, ran=False)
        is_applied = not last.hold and last.commit == memory.state.summary.commit  # so no Hold is about it
        if wanted == last.wanted and (hold == last.hold or is_applied):
            return unchanged
        if not (result := self._bystander.result(sync, last, wanted, hold)):
            return None
        if result.hold and not last.hold and (wait := self._bystander.quiet_wait()):
            return replace(unchanged, again_in=min(wait, again_in or wait))
        if give_way:
            give_way()
        return self._finish(sync, result, report_on(self.id, result), self._last.report, is_bystander=True)

    def _again_in(self) -> float | None:
        wake = self._last_result and min(filter(None, (self._last_result.wake, self._memory.pods.due)), default=None)
        return max(wake - time.time(), 0.0) if wake else None

    def _finish(
        self, sync: SyncObject, result: PassResult, report: Report, before: Report | None, *, is_bystander: bool = False
    ) -> Outcome:
        memory, state = self._memory, self._memory.state
        # A bystander's wait shows in its status, and is not worth a write of the state as well.
        stored = report_on(self.id, replace(result, hold=None)) if is_bystander and result.hold else report
        state.change(errors=as_rows(stored.errors), warnings=as_rows(stored.warnings), reason=stored.reason)
        state.save()
        if not is_bystander:
            wanted = result.wanted.revision or result.wanted.head  # under a rollback, the ref's is not at fault
            commit = report.commit if result.hold else wanted.commit if wanted else ""
            store_journal(state, report, commit)
            if sync.spec.mode == "apply":
                state.save_renders(sync.body["metadata"]["uid"])
        memory.forget_unused(result.watched)
        self._echoes.after_pass(result.watched)
        stored_as = state.mark if state.is_ahead else ""
        unhealthy = (id for id, entry in result.entries.items() if entry.health == "failed" and id.type in WITH_PODS)
        suspects = frozenset(commit for id in unhealthy for commit in memory.commits_behind(id))
        told = replace(result, stored_as=stored_as, origin=state.summary.origin, suspects=suspects)
        after = self._write_status(sync, report, told)
        if state.is_ahead and not after.status.stored_as:  # the CRD is that of an earlier release
            state.save_commit()
        self._last_result, self._last_generation = result, sync.generation
        revision = result.wanted.revision
        self._last = Outcome(
            after,
            report,
            sync.status,
            before,
            self._again_in(),
            committed=revision.committed if revision and revision.commit == report.commit else 0.0,
            awaiting=result.awaiting,
            is_bystander=is_bystander,
            secrets=self._secrets_to_announce(sync),
        )
        return replace(self._last, misuse=result.unmet_request)

    def _secrets_to_announce(self, sync: SyncObject) -> dict[ObjectId, Json]:
        """Those that each new commit needs. They are watched, so that telling of it costs no request."""
        receivers = (each.secret for each in sync.spec.notify if "release" in each.events)
        found: dict[ObjectId, Json] = {}

        def read(id: ObjectId) -> Json | None:
            found.update({id: body} if (body := self._own.get(id)) else {})
            return body

        for name in (sync.spec.git_secret, *receivers):
            with suppress(GitsyncError):  # whoever needs it reports that
                Access(sync, self._client, self._trusted_namespace, read).secret(name)
        return found

    def _deleting_pass(self, access: Access, request: Request, watched: bool) -> Outcome:
        check_rights(access)
        self._echoes.hand_on_all()
        self._take_events(watched)
        self._last_result = self._memory.last_render = None
        work = Pass(self._memory, access, self._tracker, "apply", request, self._progress)
        work.siblings.waits_for_heirs = self._is_lasting and is_dropped(access.sync, request)
        report, unfinished, is_news = delete_with_objects(work, access, request, self._memory.state)
        if unfinished:
            return self._finish(access.sync, unfinished, report, self._last.report if self._last else None)
        return replace(self._outcome(access.sync, access.sync, report), ran=is_news)

    def _suspended(self, sync: SyncObject, request: Request) -> Outcome:
        state = self._memory.state
        state.load()
        open_journal(state, sync, request)
        store_journal(state)
        self._own.retain(())
        self._named.retain(())
        self._forget_objects()
        stored = report_of(state, sync) or Report(self.id, "", "Suspended")
        report = replace(stored, phase="Suspended", errors=(), reason="")
        outcome = self._outcome(sync, self._write_status(sync, report, None), report)
        self._last = outcome
        return replace(outcome, ran=outcome.sync is not sync)

    def _forget_objects(self) -> None:
        self._last_result = None
        self._memory.live.retain(())
        self._memory.pods.retain(lambda _: False)
        self._memory.unsettle()

    def _failed(self, sync: SyncObject, raised: Exception) -> Outcome:
        """Memory may be the only copy of the state, so it is kept unless a bug may have spoilt it."""
        error = raised if isinstance(raised, GitsyncError) else GitsyncError.unexpected(raised)
        self._last_result = None
        self._memory.unsettle()
        if error is not raised:
            self._rights = None
        report, after = _failure(self.id, error), sync
        with suppress(GitsyncError):
            if not isinstance(error, Unreachable):
                after = self._write_status(sync, report, None)
                store_after_error(self._memory.state, report)
        outcome = self._outcome(sync, after, report)
        # What the objects were last known to be stands, so that a recovery announces no old edit as new.
        self._last = self._last and replace(outcome, report=replace(report, objects=self._last.report.objects))
        return outcome

    def _outcome(self, sync: SyncObject, after: SyncObject, report: Report) -> Outcome:
        try:
            status = sync.status
        except GitsyncError:
            status = SyncStatus()
        return Outcome(after, report, status, self._last.report if self._last else None)

    def _write_status(self, sync: SyncObject, report: Report, result: PassResult | None) -> SyncObject:
        status = status_after(sync, report, result)
        if status == sync.body.get("status"):
            return sync
        self._check_lease()
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": sync.body["metadata"]["uid"]},
            {"op": "add", "path": "/status", "value": status},
        ]
        return SyncObject(self._client.patch(sync.object_id, patch, subresource="status"))


def _failure(id: SyncId, error: GitsyncError) -> Report:
    return Report(id, "", "Failed", errors=error.problems, reason=error.reason)
