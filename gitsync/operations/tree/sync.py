"""`sync --recursive`: passes for a whole tree, until each Sync's report and status are true."""

import math
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

from gitsync.announce.announcer import Announcer
from gitsync.engine.observers import observes
from gitsync.kube.errors import Unreachable
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import SyncId
from gitsync.model.journal import Deed
from gitsync.model.jsondata import Json, dig
from gitsync.model.report import Cause, Report
from gitsync.model.requests import SyncRequest
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.model.tree import Agenda, Visit, check_lineage, dependencies_of
from gitsync.operations.caller import Caller
from gitsync.operations.handoff.own_passes import GRACE, is_under_way
from gitsync.operations.handoff.reports import timed_out, with_writes_of
from gitsync.operations.handoff.turns import Turns
from gitsync.operations.tree.children import Child, children_in, is_held, report_without_a_pass
from gitsync.state.syncs import every_sync, save_sync

_GRACE_FOR_DEPENDENCIES = 30.0  # without --wait, since anything last moved
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 1.0


def sync_tree(
    caller: Caller, id: SyncId, changes: Json, *, allow_prune: bool = False, wait: bool = False, timeout: float
) -> Report:
    """As `sync`, and then for every Sync below. Nothing is waited for beyond `timeout` seconds from now."""
    deeds: list[Deed] = []
    root = save_sync(caller.client, id, changes, caller.say, deeds.append)
    with closing(Announcer(caller.client, caller.trusted_namespace)) as announcer:
        return _TreeSync(caller, root, announcer, allow_prune=allow_prune, wait=wait, timeout=timeout).run(tuple(deeds))


@dataclass(eq=False)
class _Member:
    visit: Visit
    turns: Turns
    report: Report
    has_run: bool = False
    children: dict[SyncId, Child] = field(default_factory=dict)
    seen: list[object] = field(default_factory=list)  # how its children and dependencies stood for its last pass
    writes_seen: int = 0
    definers_seen: int = 0
    was_retried: bool = False

    @property
    def id(self) -> SyncId:
        return self.visit.sync.id


class _TreeSync:
    """Sweeps the tree in dependency order, and gives one pass to each Sync that needs one.

    No pass waits for anything, so a slow or failing Sync delays only those that depend on it. A Sync needs another
    pass once a child or a dependency has moved, which is what opens its waves and makes its own phase true.
    """

    def __init__(
        self, caller: Caller, root: SyncObject, announcer: Announcer, *, allow_prune: bool, wait: bool, timeout: float
    ) -> None:
        self._caller, self._root, self._announcer = caller, root, announcer
        self._allow_prune, self._wait = allow_prune, wait
        self._known = {sync.id: sync for sync in every_sync(caller.client, root.id.namespace)}  # before any poll
        self._began = self._moved = time.monotonic()
        self._deadline = self._began + timeout
        self._members: dict[tuple[SyncId, ...], _Member] = {}  # by lineage, in the order of the last sweep
        self._by_id: dict[SyncId, _Member] = {}  # those that have run
        self._passes = self._writes = 0
        self._deeds: tuple[Deed, ...] = ()  # for the first pass, which is the root's

    def run(self, deeds: tuple[Deed, ...]) -> Report:
        self._deeds = deeds
        self._settle([])
        pause = _FIRST_PAUSE
        while (busy := [member for member in self._members.values() if self._is_busy(member)]) and self._has_time(busy):
            self._caller.progress(f"waiting for the Sync {busy[0].id.name}", 0, 0)
            time.sleep(pause)
            began, moved = time.monotonic(), self._moved
            self._settle([member for member in busy if member.turns.may_have_news()])
            pause = _FIRST_PAUSE if self._moved != moved else min(pause * 1.5, _LONGEST_PAUSE)
            pause = max(pause, min((time.monotonic() - began) / 2, self._deadline - time.monotonic()))
        report = self._report()
        # What waits only for a Sync that has failed needs no error of its own.
        if self._wait and (busy or not report.exit_status):
            seconds = round(min(time.monotonic(), self._deadline) - self._began, 1)
            for member in self._members.values():
                if member.has_run and member.report.phase == "Progressing" and not observes(member.turns.sync):
                    member.report = timed_out(member.report, seconds)
        return self._report()

    def _report(self) -> Report:
        return Report.nested([(member.visit.ancestors, member.report) for member in self._members.values()])

    def _has_time(self, busy: list[_Member]) -> bool:
        """Without --wait, only a Sync or a write that has yet to begin is worth waiting for."""
        now = time.monotonic()
        graces = [GRACE[member.turns.awaiting] for member in busy]
        if not all(is_held(member.report) for member in busy) and any(map(self._awaits_turn, self._members.values())):
            graces.append(_GRACE_FOR_DEPENDENCIES)
        return now < self._deadline and (self._wait or now < self._moved + max(graces))

    def _awaits_turn(self, member: _Member) -> bool:
        return is_held(member.report) or any(entry.cause is Cause.EARLIER_STAGE for entry in member.report.objects)

    def _is_busy(self, member: _Member) -> bool:
        """Whether it is under way for some other reason than that it waits for Syncs of the tree."""
        report = member.report
        if not member.has_run or observes(member.turns.sync) or not is_under_way(report, member.turns.awaiting):
            return False
        if report.reactions or any(e.is_awaited and e.id.type != SYNC for e in report.objects):
            return True
        return all(other.report.phase == "Synced" for other in self._awaited(member))

    def _awaited(self, member: _Member) -> Iterator[_Member]:
        dependencies = set(dependencies_of(member.turns.sync))
        for other in self._members.values():
            if other is not member and (other.id in dependencies or other.id in member.children):
                yield other

    def _settle(self, again: list[_Member]) -> None:
        """Until no Sync needs a pass because of another."""
        while True:
            passes = self._passes
            self._sweep(again)
            again = [] if passes != self._passes else [each for each in self._members.values() if self._retries(each)]
            if passes == self._passes and not again:
                return

    def _retries(self, member: _Member) -> bool:
        """A later Sync may have brought a CRD or a source that it lacked, or taken over an object that it dropped."""
        report = member.report
        lacked = any(entry.cause is Cause.NO_DEFINITION for entry in report.objects)
        if member.has_run and lacked and member.definers_seen != (definers := self._definers()):
            member.definers_seen = definers
            return True
        is_worth_it = report.phase == "Failed" or any(entry.cause is Cause.HAND_OVER for entry in report.objects)
        if not (member.has_run and is_worth_it and member.writes_seen != self._writes) or member.was_retried:
            return False
        member.was_retried = True
        return True

    def _definers(self) -> int:
        return sum(bool(dig(each.turns.sync.body, "status", "definitions")) for each in self._members.values())

    def _sweep(self, again: list[_Member]) -> None:
        agenda, before, self._members = Agenda(self._root), self._members, {}
        for visit in agenda:
            member = self._members[visit.lineage] = before.get(visit.lineage) or self._new_member(visit)
            if self._may_run(member):
                self._catch_up(set(dependencies_of(member.turns.sync)))
                if not member.has_run or member in again or self._is_outdated(member):
                    self._run(member)
            agenda.add(visit, (child.sync for child in member.children.values()))
        self._catch_up({self._root.id})

    def _catch_up(self, tops: set[SyncId]) -> None:
        """Lets these Syncs, and all below them, take note of their children's passes. Children go first."""
        for lineage, member in reversed(self._members.items()) if tops else ():
            if member.has_run and not tops.isdisjoint(lineage) and self._is_outdated(member):
                self._run(member)

    def _new_member(self, visit: Visit) -> _Member:
        known = self._known.get(visit.sync.id)
        applied = known and dig(known.body, "status", "applied", "commit")
        turns = Turns(self._caller, visit.sync, self._announcer, self._began, applied or "")
        return _Member(visit, turns, Report(visit.sync.id, "", "Progressing"))

    def _may_run(self, member: _Member) -> bool:
        """If not, the member gets a report that says why."""
        visit, client = member.visit, self._caller.client
        if not visit.ancestors:
            return True
        above = [self._members[visit.ancestors[:depth]] for depth in range(1, len(visit.ancestors) + 1)]
        child = above[-1].children.get(member.id)
        if child is None:
            return False
        try:
            check_lineage(visit.ancestors, member.id)
        except GitsyncError as error:
            member.report = Report.failure(member.id, error)
            return False
        is_observed = any(observes(each.turns.sync) for each in above)
        report = report_without_a_pass(child, above[-1].report, self._root, client, is_observed=is_observed)
        if report is None:
            if child.sync.generation > member.turns.sync.generation:
                member.turns.sync, member.seen = child.sync, []
            return True
        member.report, member.has_run = with_writes_of(member.report, report), False
        return False

    def _standings(self, member: _Member) -> list[object]:
        ids = (id for id in (*member.children, *dependencies_of(member.turns.sync)) if id != member.id)
        others = [self._by_id.get(id) for id in ids]
        # A child that deletes itself writes no last status.
        standings = (other and (other.report.phase, dig(other.turns.sync.body, "status")) for other in others)
        return [member.turns.sync.generation, *standings]

    def _is_outdated(self, member: _Member) -> bool:
        return member.seen != self._standings(member)

    def _run(self, member: _Member) -> None:
        turns, earlier = member.turns, member.report
        self._caller.progress(f"syncing {member.id.name}", 0, 0)
        # The consent is for the revision that the Sync begins on, and for no later one.
        request = SyncRequest(self._allow_prune and (not member.has_run or is_held(earlier)), in_tree=True)
        request, self._deeds = replace(request, deeds=self._deeds), ()
        try:
            report = turns.take(request, self._deadline if self._wait else math.inf)
            member.children = children_in(with_writes_of(earlier, report), self._caller.client)
        except GitsyncError as error:
            if isinstance(error, Unreachable) or not member.visit.ancestors:
                raise
            report = Report.failure(member.id, error)
        self._passes += 1
        has_written = report.has_changes and not observes(turns.sync)
        self._writes += has_written
        if has_written or report.phase != earlier.phase:
            self._moved = time.monotonic()
        member.report = report if observes(turns.sync) else with_writes_of(earlier, report)
        member.has_run, member.writes_seen, self._by_id[member.id] = True, self._writes, member
        member.seen = self._standings(member)
        if (itself := member.children.get(member.id)) and itself.sync.generation > turns.sync.generation:
            turns.sync = itself.sync
        if report.phase == "Synced" and not member.children:
            turns.rest()
