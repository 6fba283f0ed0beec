"""Hook Secrets and ConfigMaps that git no longer renders. They often hold a password that only one install made."""

from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse

from gitsync.engine.bases import manifest_of
from gitsync.kube.errors import ApiError
from gitsync.model import marks
from gitsync.model.hooks import SUCCEEDED, hook_of
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import dig, loads
from gitsync.model.requests import ResolveRequest
from gitsync.plan.context import Context
from gitsync.plan.targets import Target, Targets, target_of


def with_dormant_hooks(targets: Targets, context: Context) -> Targets:
    """They have no more turns, but are restored if deleted: a chart's for as long as its Chart is there."""
    declared = targets.by_id.keys() - targets.dormant.keys() if targets.dormant else targets.by_id.keys()
    kept = {id for release in targets.waves for id in context.chart_runs.get(release, {}).get("kept", ())}
    found = {}
    for id in filterfalse(declared.__contains__, context.records) if declared else ():
        # `--take git` only drops its edits: pasted twice, it must not delete a password.
        is_let_go = context.decision == ResolveRequest(id, "live")
        if id.is_config and not is_let_go and (context.record(id).origin != "chart" or str(id) in kept):
            with suppress(ApiError):
                if target := _dormant(id, context):
                    found[id] = target
    return targets.with_dormant(found)


def _dormant(id: ObjectId, context: Context) -> Target | None:
    record = context.record(id)
    if record.released or b"/hook" not in record.base:
        return None
    base = loads(record.base)
    hook = hook_of(base, in_chart=record.origin == "chart")
    if hook is None or SUCCEEDED in hook.policies:
        return None
    live = context.cluster.get(id)
    # A Chart's own prune mark reaches its hooks as an annotation, and is meant for when that Chart goes.
    marked = [{"metadata": {"labels": dig(live, "metadata", "labels")}}] if record.origin == "chart" else [base, live]
    is_to_go = any(marks.find_mark(body, marks.PRUNE) for body in marked)
    if is_to_go or marks.manager_of(live) not in (None, context.sync):
        return None
    known = context.targets.dormant.get(id)
    if known and known.manifest.raw == record.base:
        return known
    return replace(target_of(manifest_of(id, record), True, id.namespace), hook=hook)
