"""What comes along when a sibling hands objects over: its generated passwords, and how its charts were installed."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from gitsync.kube.errors import ApiError
from gitsync.model.errors import Problem, Refused
from gitsync.model.ids import ObjectId, SyncId
from gitsync.plan.context import Context
from gitsync.plan.givers import holder_of, lets_go, record_of
from gitsync.plan.moved_values import comes_from
from gitsync.plan.targets import Target
from gitsync.state.store import State

Rendering = Callable[[], Mapping[ObjectId, Target]]


def arriving(context: Context, targets: Collection[Target]) -> dict[SyncId, set[ObjectId]]:
    """Those among the targets that are computed, and that a sibling has and gives up, by sibling."""
    computed = [each for each in targets if each.manifest.origin in ("template", "chart", "values")]
    context.cluster.load({each.id: each.version for each in computed})
    found: dict[SyncId, set[ObjectId]] = {}
    for target in computed:
        with suppress(ApiError):
            id, live = target.id, context.cluster.get(target.id, target.version)
            other = holder_of(context, target, live)
            is_theirs = other and other != context.sync
            if other and is_theirs and lets_go(context, other, id, record_of(context, other, id, live)):
                found.setdefault(other, set()).add(id)
    return found


def take_chart_runs(context: Context, state: State, other: SyncId, arrivals: Collection[Target]) -> None:
    """A release that was upgraded there renders as an upgrade here too, and runs no hook for having moved."""
    theirs, ours = context.cluster.other_sync(other).chart_runs, state.summary.charts
    releases = {target.release for target in arrivals} & theirs.keys() - ours.keys()
    state.change(charts={**ours, **{release: {**theirs[release], "run": "adopt"} for release in releases}})


def take_passwords(
    context: Context, state: State, other: SyncId, arrivals: set[ObjectId], used: Collection[str], render: Rendering
) -> None:
    """Takes those that the arriving objects are made from. Two Syncs may well give one id to different passwords, so
    each is tried: the revision is rendered with the sibling's value, to see which objects change.
    """
    theirs = context.cluster.other_sync(other).passwords
    for id in sorted(theirs.keys() & used):
        if theirs[id] == state.passwords.values[id]:
            continue
        before, own = render(), state.passwords.copy()
        state.passwords.adopt(id, theirs[id])
        changed = {
            key for key, each in render().items() if key not in before or before[key].manifest.raw != each.manifest.raw
        }
        # The values of an arriving Chart are written before its objects, and may be there from an earlier pass.
        charts = (before[key].manifest.chart for key in arrivals & before.keys())
        own_values = {chart.values_id for chart in charts if chart}
        applied = sorted(key for key in changed - arrivals - own_values if state.get(key).base)
        values = (key for key in changed & before.keys() if before[key].manifest.origin == "values")
        is_needed = bool(changed & arrivals) or any(comes_from(context, other, key) for key in values)
        if not is_needed or (applied and _stays_there(context, other, changed & arrivals)):
            state.passwords.put_back(id, own)
        elif applied:
            moved = min(changed & arrivals)
            message = (
                f"{moved} comes from the Sync {other} with the password {id}, but {applied[0]} uses another password "
                'of that id; give one a new id, and keep its value with the option "from"'
            )
            raise Refused([Problem(message, before[moved].manifest.source if moved in before else "")])


def _stays_there(context: Context, other: SyncId, ids: Collection[ObjectId]) -> bool:
    """As after a rollback to before the move, when this Sync leaves the objects alone."""
    return all(context.siblings.has_gained_since(other, id, record_of(context, other, id, None)) for id in ids)
