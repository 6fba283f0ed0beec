"""A running controller looks for secret values only in what has changed, and must miss none of that."""

from gitsync.engine.holdings import Holdings
from gitsync.masking.secrets import Secrets
from gitsync.model.desired import Manifest
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.location import NOWHERE
from gitsync.state.records import Record

SAME, NEW, EDITED, REBASED, FORGOTTEN = (ObjectId(*SECRET, "shop", name) for name in "abcde")


def test_every_side_of_an_object_counts_when_it_changes():
    old, new = (Manifest(id, "v1", b"{}", NOWHERE) for id in (SAME, NEW))
    record, later = Record(base=b"1"), Record(base=b"2")
    live = dict.fromkeys((SAME, EDITED, REBASED, FORGOTTEN), b"old")
    before = Holdings(((old,),), dict.fromkeys(live, record), live)
    now = Holdings(((old, new),), {SAME: record, EDITED: record, REBASED: later}, live | {EDITED: b"new"})

    assert now.since(before) == Holdings(
        ((new,),), {REBASED: later}, {EDITED: b"new", REBASED: b"old", FORGOTTEN: b"old"}
    )
    assert now.since(now) == Holdings()


def test_values_that_are_gone_stay_secret_until_there_are_too_many():
    secrets = Secrets()
    assert secrets.is_crowded  # so the first look is at everything
    secrets.update([b"present"])
    secrets.add([b"rotated-0"])
    assert set(secrets.finder.values) == {b"present", b"rotated-0"} and not secrets.is_crowded
    secrets.add(b"rotated-%d" % number for number in range(2000))
    assert secrets.is_crowded
    secrets.update([b"present"])
    assert set(secrets.finder.values) == {b"present"}
