"""The overview: whether git is live, what needs a person, and the tree of all Syncs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from starlette.responses import Response

from gitsync.model.errors import GitsyncError
from gitsync.model.ids import SyncId
from gitsync.model.sync_object import SYNC
from gitsync.model.times import timestamp
from gitsync.operations.status.rows import Row, by_doubt, in_order_of_urgency
from gitsync.operations.status.tree import as_tree
from gitsync.operations.status.verdict import Headline, verdict_of
from gitsync.views.commands import Commands
from gitsync.web import listing
from gitsync.web.refusal import Refusal
from gitsync.web.visit import Visit

_A_SYNC = f"{SYNC[1]}.{SYNC[0]}/"


class ClusterCard(NamedTuple):
    context: str
    verdict: Headline
    trouble: str
    checked: str


def overview(visit: Visit) -> Response:
    fleet, settings, parameters = visit.site.fleet, visit.site.settings, visit.request.query_params
    fleet.confirm()
    if "" in fleet.caches:
        visit.go_by(fleet.caches[""])
    silent = fleet.silent()
    by_context = _rows_by_context(visit, silent)
    everything = in_order_of_urgency(row for rows in by_context.values() for row in rows)
    cluster, below = parameters.get("cluster", ""), parameters.get("below", "")[:200]
    rows = by_context.get(cluster, []) if cluster or below else everything
    top = SyncId(*below.split("/", 1)) if "/" in below else None
    branches = as_tree(rows, top)
    visit.links = visit.links.on_overview(visit.request.url.query)
    return visit.page(
        "overview.html",
        verdict=verdict_of(everything, silent),
        clusters=[_card(visit, context, by_context.get(context, []), silent) for context in settings.flags if context],
        urgent=[row for row in in_order_of_urgency(each.row for each in branches) if _is_a_cause(row)],
        doubted=by_doubt(each.row for each in branches),
        listing=listing.of_syncs(branches, parameters, {"cluster": cluster, "below": below}),
        commands_for=lambda row: Commands(row.id, settings.flags[row.context]),
        first_command=Commands.first_sync(settings.namespace, next(iter(settings.flags.values()))),
        is_empty=not (everything or silent),
    )


def _rows_by_context(visit: Visit, silent: dict[str, str]) -> dict[str, list[Row]]:
    """A cluster that cannot say what the person may see is added to `silent`."""
    fleet, found, may_list = visit.site.fleet, {}, False
    if visit.person and len(fleet.caches) > 1:
        for cache in fleet.caches.values():  # all are asked at once, and so share the wait
            with suppress(GitsyncError):
                visit.rows(cache, 0.0)
    for context, cache in fleet.caches.items():
        try:
            found[context], is_allowed = visit.rows(cache, fleet.patience)
            may_list |= is_allowed
        except GitsyncError as error:
            if not context:
                raise Refusal(503, "Your rights are not known", str(error)) from None
            silent.setdefault(context, str(error))
    if visit.person and not (may_list or silent):
        text = f"Kubernetes RBAC does not let {visit.person.name} list the Syncs here. A RoleBinding can grant that."
        raise Refusal(403, "You lack a right", text)
    return found


def _card(visit: Visit, context: str, rows: Sequence[Row], silent: dict[str, str]) -> ClusterCard:
    cache, trouble = visit.site.fleet.caches.get(context), silent.get(context, "")
    verdict = Headline("Not answering", "bad") if trouble else verdict_of(rows)
    return ClusterCard(context, verdict, trouble, timestamp(cache.checked) if cache and cache.checked else "")


def _is_a_cause(row: Row) -> bool:
    """A parent whose only trouble is its children's would crowd out theirs."""
    status = row.status
    only_children = bool(status.unhealthy) and all(name.startswith(_A_SYNC) for name in status.unhealthy)
    passes_on = row.standing.title == "Unhealthy" and only_children and not status.conflicting
    return row.standing.needs_a_person and not passes_on
