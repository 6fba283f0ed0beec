"""The planner against the model, in this process and with no faults."""

import time
from collections import Counter

import pytest

from gitsync.kube.client import Client
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.outcome import Request
from gitsync.sync.dry_run import DryRun
from gitsync.sync.session import Session
from gitsync.sync.syncs import get_sync, save_sync
from tests.soak.sequence import Ran, Sequence
from tests.soak.tracked import Violation
from tests.soak.world import Cluster

SEQUENCES = 10
ROUNDS = 10


class InProcess:
    """`watched` keeps one Session and tells it of changes, as the controller does. Otherwise each pass has its own."""

    def __init__(self, client, sequence, *, watched):
        self._client, self._watched = client, watched
        self._id = SyncId(sequence.namespace, "model")
        self._session = self._new_session()
        save_sync(client, self._id, {"repo": str(sequence.remote.path)}, lambda _: None)

    def _new_session(self):
        return Session(self._id, self._client, trusted_namespace=self._id.namespace)

    def changed(self, id, body):
        self._session.notice(ObjectId.parse(id), body["metadata"]["resourceVersion"] if body else "", body is None)

    def run(self, resolution, *, calm):
        sync = get_sync(self._client, self._id)
        if not self._watched:
            self._session = self._new_session()
        if resolution:
            request = Request("resolve", target=resolution.id, field=resolution.field, take=resolution.take)
            return Ran("exact", self._pass(sync, request).to_json())
        planned = DryRun(sync, self._client, self._id.namespace).plan()
        done = self._pass(sync, Request())
        if summary(planned) != summary(done):
            raise Violation(f"plan said {summary(planned)}\nbut sync did {summary(done)}")
        return Ran("exact", done.to_json())

    def _pass(self, sync, request):
        return self._session.run(sync, request, fetch=time.monotonic(), watched=self._watched).report


def summary(report):
    return {
        str(entry.id): (entry.action, [d.field for d in entry.edits], [d.field for d in entry.conflicts])
        for entry in report.objects
    }


@pytest.mark.parametrize("watched", [False, True], ids=["a session per pass", "one long-lived session"])
def test_random_histories_lose_no_edit_invent_none_and_go_as_planned(quiet_plane, tmp_path, watched):
    client, cluster = Client.load(str(quiet_plane.kubeconfig_for("gitsync")), None), Cluster(quiet_plane)
    seen = Counter()
    for seed in range(watched * SEQUENCES, (watched + 1) * SEQUENCES):
        sequence = Sequence(seed, cluster, tmp_path / str(seed), objects=4)
        sequence.play(InProcess(client, sequence, watched=watched), ROUNDS)
        seen += sequence.counts
    assert set(seen) >= {"created", "updated", "held", "skipped", "deleted", "kept edits", "resolves"}
