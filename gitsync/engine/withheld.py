"""Objects that a chart renders only while `lookup` does not find them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from gitsync.engine.bases import manifest_of
from gitsync.kube.errors import ApiError, UnknownKind
from gitsync.model import marks
from gitsync.model.desired import Desired, Manifest, Withheld
from gitsync.model.fields import parse_path
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json
from gitsync.plan.context import Context
from gitsync.plan.givers import record_of
from gitsync.plan.targets import target_of
from gitsync.render.charts.marking import with_marks
from gitsync.render.identities import identity
from gitsync.state.records import NO_RECORD, Record


def with_withheld(
    desired: Desired, context: Context, namespace: str, read: Callable[[ObjectId], Json | None]
) -> Desired:
    """The chart still wants them, so those that were applied go on being declared, as their bases have them."""
    if not desired.withheld:
        return desired
    declared = {identity(manifest, namespace) for manifest in desired.manifests}
    kept = {}
    for each in (each for each in desired.withheld if each.id not in declared):
        with suppress(ApiError, UnknownKind):
            id = each.id if context.cluster.is_namespaced(each.id) else each.id._replace(namespace="")
            record = _record(context, id, read)
            if record.base and record.origin == "chart" and not record.released:
                kept[id] = _manifest(context, id, record, each)
    lasting = (manifest for id, manifest in kept.items() if not target_of(manifest, bool(id.namespace), namespace).hook)
    return replace(desired, manifests=(*desired.manifests, *lasting))


def _record(context: Context, id: ObjectId, read: Callable[[ObjectId], Json | None]) -> Record:
    """This Sync's own, or that of the sibling from which the Chart has moved here."""
    stored = context.record(id)
    if stored.base and not stored.intent:
        return stored
    live = read(id)
    other = marks.manager_of(live)
    if other is None or other == context.sync:
        return stored.recovered(live)
    theirs = record_of(context, other, id, live)
    return theirs if context.siblings.has_given_up(other, id, theirs) else NO_RECORD


def _manifest(context: Context, id: ObjectId, record: Record, withheld: Withheld) -> Manifest:
    """The same instance as in the last pass if nothing has changed, so that the object is not planned again."""
    known = context.targets.by_id.get(id)
    if known and (known.manifest.raw, known.manifest.chart, known.manifest.source) == (record.base, *withheld[1:]):
        return known.manifest
    random = tuple(map(parse_path, record.frozen))
    manifest = with_marks(manifest_of(id, record), withheld.chart.marks)
    return replace(manifest, chart=withheld.chart, source=withheld.source, volatile=random)
