import math
import threading
import time
from contextlib import ExitStack

from gitsync.controller.limiter import Limiter
from gitsync.controller.polling import Poller
from gitsync.controller.schedule import Schedule
from gitsync.model.errors import Problem
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.location import Location
from gitsync.model.outcome import Outcome
from gitsync.model.report import Entry, Report
from gitsync.model.status import SyncStatus
from gitsync.model.sync_object import SyncObject
from gitsync.operations.handoff.reports import timed_out, with_writes_of

ID = SyncId("gitsync-system", "shop")


def outcome(phase, reason="", **fields) -> Outcome:
    return Outcome(SyncObject.new(ID, {}), Report(ID, "", phase, reason=reason), SyncStatus(), **fields)


def entry(name: str, action, **fields) -> Entry:
    return Entry(ObjectId("", "ConfigMap", "shop", name), action, **fields)


def test_failures_back_off_up_to_five_minutes_and_a_success_forgives_them():
    schedule, pauses = Schedule(), []
    for _ in range(12):
        schedule.after(outcome("Failed"), "retry", stale=False, now=0)
        pauses.append(schedule.next)
        schedule.after(outcome("Failed", "GitUnreachable"), "poll", stale=False, now=0.5)
        assert (schedule.next, schedule.retry_fetches) == (pauses[-1], True)
    assert pauses[:9] == sorted(pauses[:9]) and pauses[0] < 2 and 250 < pauses[-1] < 350
    schedule.after(outcome("Synced"), "poll", stale=False, now=0)
    assert schedule.next == math.inf


def test_a_timer_outlasts_passes_that_had_nothing_to_look_at():
    schedule = Schedule()
    schedule.after(outcome("Synced", again_in=60), "poll", stale=False, now=0)
    schedule.after(outcome("Synced", ran=False), "poll", stale=False, now=15)
    assert schedule.next == 60
    schedule.after(outcome("Synced", ran=False), "timer", stale=False, now=60)
    assert schedule.next == math.inf


def test_a_pass_that_never_catches_up_does_not_spin():
    schedule = Schedule()
    for _ in range(10):
        schedule.after(outcome("Synced"), "event", stale=True, now=0)
    assert schedule.next > 10


def test_the_syncs_of_one_repository_tick_together():
    poller = Poller()
    first = poller.next_tick("https://example.com/config.git", 30, now=100)
    assert 120 < first <= 130
    assert poller.next_tick("https://example.com/config", 15, now=first - 1) == first
    assert math.isclose(poller.next_tick("https://example.com/config", 15, now=first), first + 15)


def test_passes_that_hang_do_not_keep_others_out():
    limiter = Limiter(places=2, seconds=0.01)
    with ExitStack() as hanging:
        for _ in range(10):
            hanging.enter_context(limiter.place())


def test_a_busy_process_lets_no_more_passes_in_until_one_has_been_slow(monkeypatch):
    monkeypatch.setattr(time, "process_time", time.monotonic)
    limiter, began = Limiter(places=1, seconds=0.02), time.monotonic()
    with limiter.place(), limiter.place():
        assert time.monotonic() - began >= 0.2


def test_a_bystander_frees_its_place_and_goes_on_after_the_pass_that_has_work():
    limiter, order, has_entered = Limiter(places=2, seconds=60, giving_way=60), [], threading.Semaphore(0)

    def bystander():
        with limiter.place() as give_way:
            has_entered.release()
            give_way()
            order.append("bystander")

    threads = [threading.Thread(target=bystander) for _ in range(5)]
    with limiter.place():
        for thread in threads:
            thread.start()
            assert has_entered.acquire(timeout=30)
        order.append("concerned")
    for thread in threads:
        thread.join()
    assert order == ["concerned", *["bystander"] * 5]


def test_a_bystander_does_not_wait_for_ever_behind_a_pass_that_hangs():
    limiter = Limiter(places=2, seconds=600, giving_way=0.01)
    with limiter.place(), limiter.place() as give_way:
        give_way()


def test_a_commands_report_keeps_the_writes_of_all_its_passes():
    first = Report(
        ID, "a", "Progressing", (entry("new", "created"), entry("old", "deleted"), entry("same", "unchanged"))
    )
    slow = entry("new", "unchanged", health="progressing", health_reason="0 of 1 ready")
    merged = timed_out(with_writes_of(first, Report(ID, "a", "Progressing", (slow, entry("same", "unchanged")))), 5)
    assert {e.id.name: e.action for e in merged.objects} == {"new": "created", "old": "deleted", "same": "unchanged"}
    assert (merged.phase, str(merged.errors[0])) == ("Failed", "ConfigMap/shop/new is not ready after 5s: 0 of 1 ready")


def test_a_warning_about_a_write_outlasts_the_passes_that_wait_for_it():
    flaw, hold = Problem("an env name is repeated", "web.yaml:1"), Problem("waits for another Sync")
    written = Entry(ObjectId.parse("ConfigMap/shop/web"), "created", Location("web.yaml", 1))
    first = Report(ID, "a", "Progressing", (written,), warnings=(flaw, hold))
    assert with_writes_of(first, Report(ID, "a", "Synced")).warnings == (flaw,)
