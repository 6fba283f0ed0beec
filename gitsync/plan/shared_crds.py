"""A chart's `crds/`, and the Namespace of `namespaceMetadata`. One Sync manages each, and the others leave it so."""

from dataclasses import replace

from gitsync.model import marks
from gitsync.model.desired import Manifest
from gitsync.model.ids import SyncId
from gitsync.model.jsondata import Json, dig, loads, same
from gitsync.model.report import Action
from gitsync.plan.context import Context
from gitsync.plan.givers import record_of
from gitsync.plan.takeover import TAKE_FROM, handed_over
from gitsync.plan.targets import Target
from gitsync.state.records import Record


def left_as_it_is(context: Context, target: Target, record: Record, live: Json) -> tuple[Action, str, Record] | None:
    """None if this Sync is to merge it like any other object."""
    manifest, manager = target.manifest, marks.manager_of(live)
    if manifest.is_shared and manager and manager != context.sync:
        return _namespace_of(manager, manifest, live)
    if not manifest.crds:
        return None
    if manager is None or manager == context.sync:
        is_kept = manifest.crds == "create"
        return ("unchanged", "", replace(record, dropped=False, released=False, keep="")) if is_kept else None
    claim = Record(manifest.raw, source=manifest.source, origin="chart")  # the manager's prune looks for it
    if manifest.crds == "create":
        return "unchanged", "", claim
    if handed_over(context, target.id, manager, target.body(), live, had_it=True) is not None:
        return None
    theirs = record_of(context, manager, target.id, live).base
    if not theirs or same(loads(theirs) | {"metadata": None}, manifest.body | {"metadata": None}):
        return "unchanged", "", claim
    reason = (
        f"the Sync {manager} manages it and has another version, which stays; upgrade the chart there, "
        f"or annotate this Chart with {TAKE_FROM}: {manager}"
    )
    return "skipped", reason, claim


def _namespace_of(manager: SyncId, manifest: Manifest, live: Json) -> tuple[Action, str, Record]:
    wanted = manifest.body["metadata"]
    pairs = ((part, key, value) for part in ("labels", "annotations") for key, value in wanted.get(part, {}).items())
    if lacking := [key for part, key, value in pairs if dig(live, "metadata", part, key) != value]:
        return "skipped", f"the Sync {manager} manages it; set {', '.join(lacking)} there", Record()
    return "unchanged", "", Record()
