"""The pages of one Sync: its own, its journal's, and one for each object and each release."""

import time
from collections.abc import Sequence
from contextlib import suppress

from starlette.responses import Response

from gitsync.engine.access import Access
from gitsync.kube.client import Client
from gitsync.model.errors import GitsyncError, UsageError
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import dig
from gitsync.model.pods import Pods
from gitsync.model.report import Entry
from gitsync.operations.pods import has_pods, pods_of
from gitsync.operations.status.release import release_of
from gitsync.operations.status.tree import Branch, as_tree
from gitsync.views.states import states_of
from gitsync.web import listing
from gitsync.web.links import commit_on_forge
from gitsync.web.readings import PATIENCE, Reading
from gitsync.web.refusal import Refusal
from gitsync.web.visit import OpenSync, Visit

_PODS_SECONDS = 3


def sync_page(visit: Visit) -> Response:
    sync = visit.open_sync()
    details = sync.details
    entries = listing.worst_first(details.report.objects if details.report else ())
    visit.links = visit.links.on_sync(visit.request.url.query)
    return sync.page(
        "sync.html",
        details=details,
        vouches=sync.vouches,
        listing=listing.of_objects(entries, visit.request.query_params, visit.links.carried),
        urgent=_in_state(entries, "failed", "unhealthy", "conflict"),
        progressing=_in_state(entries, "progressing"),
        held=_in_state(entries, "held"),
        withheld=[entry for entry in entries if entry.is_withheld or entry.is_lagging],
        children=_children(sync),
    )


def object_page(visit: Visit) -> Response:
    sync, name = visit.open_sync(), visit.request.path_params["id"]
    details = sync.details
    managed = {entry.id: entry for entry in details.report.objects} if details.report else {}
    try:
        entry = managed[ObjectId.parse(name)]
    except (KeyError, UsageError):
        title = "The object cannot be shown" if details.error else "No such object"
        text = details.error or f"The last pass of {sync.row.id.name} does not list {name}."
        raise Refusal(404, title, text, sync.way_back) from None
    visit.require(sync.cache, "get", entry.id)
    events = [narrowed for event in details.events if (narrowed := event.about(entry.id))]
    return sync.page(
        "object.html",
        details=details,
        vouches=sync.vouches,
        entry=entry,
        managed=managed,
        users=sorted((user.id for user in managed.values() if entry.id in user.inputs), key=lambda id: id[1:]),
        held=_in_state(list(managed.values()), "held") if entry.decision else [],
        events=events,
        pods=_pods(sync, entry.id) if has_pods(entry.id) else None,
        may_read=lambda id: id == entry.id or sync.may_read(id),
    )


def release_page(visit: Visit) -> Response:
    sync, commit = visit.open_sync(), visit.request.path_params["commit"]
    details = sync.details
    release = release_of(commit, sync.row.status, details.events)
    if release is None:
        text = details.error or f"Neither the history nor the journal of {sync.row.id.name} has the commit {commit}."
        raise Refusal(404, "No such release", text, sync.way_back)
    return sync.page(
        "release.html",
        details=details,
        release=release,
        writes=listing.Paged(release.objects, visit.request.query_params),
        managed={entry.id for entry in details.report.objects} if details.report else (),
        forge_url=commit_on_forge(str(dig(sync.row.sync.body, "spec", "repo") or ""), release.commit),
    )


def journal_page(visit: Visit) -> Response:
    sync = visit.open_sync()
    events = listing.Paged(sync.details.events[::-1], visit.request.query_params)
    return sync.page("journal.html", details=sync.details, events=events)


def _in_state(entries: Sequence[Entry], *states: str) -> list[Entry]:
    return [entry for entry in entries if any(state in states for state in states_of(entry))]


def _children(sync: OpenSync) -> list[Branch]:
    with suppress(GitsyncError):  # the list of its objects still names them
        return as_tree(sync.visit.rows(sync.cache, PATIENCE)[0], sync.row.id)
    return []


def _pods(sync: OpenSync, id: ObjectId) -> Reading[Pods]:
    """They are read only while someone looks at them. The stamp of a reading that is not current is None."""
    site, person = sync.visit.site, sync.visit.person
    key, stamp = (sync.cache.context, sync.row.id, id, person), time.monotonic() // _PODS_SECONDS
    if sync.visit.stale:
        return Reading(site.pods.last(key).value)
    reading = site.pods.get(key, stamp, lambda: pods_of(_reader_of_pods(sync), id))
    return reading if reading.stamp == stamp else Reading(reading.value, reading.error)


def _reader_of_pods(sync: OpenSync) -> Client:
    """The visitor's rights. A controller has no visitor's credentials, so without sign-in it takes the Sync's."""
    settings, person, own = sync.visit.site.settings, sync.visit.person, sync.cache.client
    if person:
        return person.client(own)
    return Access(sync.row.sync, own, settings.trusted_namespace).client if settings.is_controller else own
