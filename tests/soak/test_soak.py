from tests.soak.soak import soak


def test_a_short_soak_with_kills_and_faults_loses_nothing(quiet_plane):
    summary = soak(quiet_plane, range(24), workers=3, say=print)
    assert not summary.failures, "\n\n".join(summary.failures)
    assert summary.counts["kills"] >= 10, summary
