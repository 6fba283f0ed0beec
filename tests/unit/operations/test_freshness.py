"""What may be called live, from a Sync's status and its Lease."""

import pytest

from gitsync.model.freeze import FREEZE
from gitsync.model.ids import ObjectId
from gitsync.model.journal import Event, Touched
from gitsync.model.status import SyncStatus
from gitsync.model.sync_object import SyncObject
from gitsync.model.times import timestamp
from gitsync.operations.status.freshness import Heartbeats, heartbeat_of
from gitsync.operations.status.release import release_of
from gitsync.operations.status.rows import row_of
from gitsync.operations.status.verdict import verdict_of
from tests.support.outcomes import SHOP

NOW = 1_800_000_000


def sync(generation=1, spec=None, **status):
    body = SyncObject.new(SHOP, {"repo": "https://git.example.com/a.git", **(spec or {})}).body
    body["metadata"]["generation"] = generation
    return SyncObject({**body, "status": {"phase": "Synced", "observedGeneration": 1, **status}})


def lease(renewed=5, **ages):
    """Each age is in seconds."""
    news = {f"gitsync.dev/{key}": timestamp(NOW - age) for key, age in ages.items()}
    metadata = {"namespace": SHOP.namespace, "name": f"gitsync.{SHOP.name}", "annotations": news}
    return Heartbeats(
        dict([heartbeat_of({"metadata": metadata, "spec": {"renewTime": timestamp(NOW - renewed)}})]), NOW
    )


@pytest.mark.parametrize(
    ("sync", "beats", "cause"),
    [
        (sync(), lease(polled=20), ""),
        (sync(), lease(polled=20, polling=7), ""),
        (sync(), lease(), ""),  # the controller of an earlier release
        (sync(spec={"interval": "1h"}), lease(polled=3000), ""),
        (sync(spec={"manual": True}), lease(polled=20), ""),
        (sync(), lease(polled=30, polling=20), "git not answering"),
        (sync(), lease(polling=20), "first fetch"),
        (sync(), lease(polled=90), "controller behind"),
        (sync(), lease(renewed=25, polled=25), "controller stopped"),
        (sync(), Heartbeats({}, NOW), "no controller"),
        (sync(), None, "controller unknown"),
        (sync(spec={"manual": True}), Heartbeats({}, NOW), "manual"),
        (sync(spec={"repo": "/local"}), None, "manual"),
    ],
)
def test_a_sync_is_green_only_while_a_controller_lives_and_git_answers_it(sync, beats, cause):
    row = row_of(sync, beats)
    assert row.freshness.cause == cause
    assert (row.standing.tone == "good") == (verdict_of([row]).tone == "good") == (not cause)


def test_a_new_spec_an_unreadable_status_and_a_silent_cluster_are_not_green():
    assert row_of(sync(generation=2), lease()).standing.tone != "good"
    assert row_of(sync(phase="Unheard-of"), lease()).standing.label == "Invalid"
    silent = row_of(sync(), lease(renewed=99), "eu", cluster_is_silent=True)
    assert (silent.title, silent.freshness.unattended) == ("Stale, was Synced", False)
    assert verdict_of([silent, row_of(sync(), lease(), "us")], ["eu"]).label == "Unknown whether git is live in eu"


def test_git_is_live_names_its_exceptions():
    verdict = verdict_of([row_of(sync(counts={"withheld": 2, "lagging": 2}), lease())])
    assert verdict[:2] == ("Git is live, except in 2 skipped objects and 2 workloads with older pods", "busy")


def test_a_freeze_alone_leaves_git_live_and_a_rollback_does_not():
    frozen = sync()
    frozen.body["metadata"]["annotations"] = {FREEZE: "The sale"}
    assert verdict_of([row_of(frozen, lease())]) == ("Git is live", "busy", "1 of 1 Sync up to date.")
    rolled_back = sync(rollback={"commit": "a" * 40, "refCommit": "b" * 40})
    assert verdict_of([row_of(rolled_back, lease())]).label == "1 Sync not following git"


def test_a_release_that_has_left_the_history_does_not_follow_the_newest_one():
    newest = {"commit": "b" * 40, "state": "Completed", "startedTime": timestamp(NOW)}
    status = sync(history=[newest], desired={"commit": "c" * 40}).status
    assert release_of("c" * 40, status, []).previous == "b" * 40
    assert release_of("a" * 40, status, [Event("release", commit="a" * 40)]).previous == ""


def test_a_release_has_its_later_waves_but_no_repair():
    def event(kind, **actions):
        objects = tuple(Touched(ObjectId.parse(f"ConfigMap/a/{name}"), action) for name, action in actions.items())
        return Event(kind, commit="c" * 40, objects=objects)

    repair = event("write", first="created")
    events = [event("release", first="updated", second="held"), event("write", second="updated"), repair]
    release = release_of("c" * 7, SyncStatus(), events)
    assert [each.action for each in release.objects] == ["updated", "updated"] and release.other_events == (repair,)
    assert release_of("d" * 40, SyncStatus(), events) is None
