"""Reports and Outcomes written by hand, for the views that are drawn from them."""

from typing import Any

from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.outcome import Outcome
from gitsync.model.report import Action, Entry, Phase, Report
from gitsync.model.status import SyncStatus
from gitsync.model.sync_object import SyncObject

SHOP = SyncId("gitsync-system", "shop")


def entry(name: str, action: Action = "unchanged", **rest: Any) -> Entry:
    """A bare name is a ConfigMap in `shop`."""
    return Entry(ObjectId.parse(name if "/" in name else f"ConfigMap/shop/{name}"), action, **rest)


def outcome(
    phase: Phase, *entries: Entry, commit: str = "a" * 40, after: Outcome | None = None, **report: Any
) -> Outcome:
    """The pass that follows `after`."""
    release = {"commit": commit}
    status = {"phase": phase, "desired": release, "applied": release, "healthy": release}
    sync = SyncObject({**SyncObject.new(SHOP, {"repo": "/repo"}).body, "status": status})
    before = after.sync.status if after else SyncStatus()
    return Outcome(sync, Report(SHOP, commit, phase, entries, **report), before, after.report if after else None)
