"""The planner against the model, in this process and with no faults."""

from collections import Counter

import pytest

from gitsync.kube.client import Client
from tests.soak.drivers import Planned
from tests.soak.sequence import Sequence
from tests.soak.world import Cluster

SEQUENCES = 10
ROUNDS = 10


@pytest.mark.parametrize(
    "watched",
    [
        pytest.param(False, id="a session per pass", marks=pytest.mark.long),
        pytest.param(True, id="one long-lived session"),
    ],
)
def test_random_histories_lose_no_edit_invent_none_and_go_as_planned(quiet_plane, tmp_path, watched):
    client, cluster = Client.load(str(quiet_plane.kubeconfig_for("gitsync")), None), Cluster(quiet_plane)
    seen = Counter()
    for seed in range(watched * SEQUENCES, (watched + 1) * SEQUENCES):
        sequence = Sequence(seed, cluster, tmp_path / str(seed), objects=4)
        sequence.play(Planned(sequence, client, watched=watched), ROUNDS)
        seen += sequence.counts
    assert set(seen) >= {"created", "updated", "held", "skipped", "deleted", "kept edits", "resolves"}
