import pytest

from tests.soak import faults
from tests.soak.soak import STATE_LOSS, soak


@pytest.mark.long
def test_a_short_soak_with_every_fault_loses_nothing(quiet_plane):
    summary = soak(quiet_plane, [20, *range(19)], workers=3, say=print)  # the first is of the kind `moves`
    assert not summary.failures, "\n\n".join(summary.failures)
    # These two strike only if the timing, or the object, is right.
    certain = faults.OF_COMMANDS.keys() - {faults.KillAtAnyTime, faults.RacingPerson} | {faults.ApiServerRestart}
    assert summary.faults.keys() >= {*(fault.name for fault in certain), *STATE_LOSS.values()}, summary
    assert summary.counts["kills"] >= 10 and summary.counts["new names"], summary
