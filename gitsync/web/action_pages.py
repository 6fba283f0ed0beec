"""An action's two pages: what it would do, with a button, and what it has done."""

import logging
from collections.abc import Mapping
from typing import cast, get_args

from starlette.responses import Response

from gitsync.model.errors import GitsyncError, UsageError
from gitsync.model.fields import format_path, parse_path
from gitsync.model.freeze import LONGEST_REASON
from gitsync.model.ids import ObjectId
from gitsync.model.journal import LONGEST_NOTE
from gitsync.model.report import Cause, Report
from gitsync.model.times import parse_duration
from gitsync.operations.actions import Changed, carry_out
from gitsync.operations.actions.action import Action, Verb
from gitsync.operations.actions.previews import Fingerprint, preview
from gitsync.operations.caller import Caller
from gitsync.web.refusal import Refusal, WayOn
from gitsync.web.visit import OpenSync, Visit

log = logging.getLogger(__name__)


def preview_page(visit: Visit) -> Response:
    sync, action = _admitted(visit, {})
    return _preview(sync, action, {})


def result_page(visit: Visit, form: Mapping[str, str]) -> Response:
    sync, action = _admitted(visit, form)
    caller = _caller(sync)
    try:
        grounds, _, values = form.get("fingerprint", "").partition("_")
        done = carry_out(caller, sync.row.id, action, Fingerprint(grounds, values))
    except Changed as error:
        return _preview(sync, action, form, f"{error} This is what it would do now.")
    except GitsyncError as error:
        raise _failure(sync, action, error, "It has failed") from None
    log.info("%s has run %s on the dashboard", caller.name, action.verb, extra={"sync": sync.row.id})
    report, captured = (done, None) if isinstance(done, Report) else (None, done)
    return sync.page("done.html", action=action, report=report, captured=captured, way_back=_way_back(sync, action))


def _preview(sync: OpenSync, action: Action, form: Mapping[str, str], refusal: str = "") -> Response:
    try:
        shown = preview(_caller(sync), sync.row.id, action)
    except GitsyncError as error:
        raise _failure(sync, action, error, "Nothing was done" if refusal else "That cannot be done now") from None
    planned = shown.plan.objects if shown.plan else ()
    stored = sync.details.report.objects if sync.details.report else ()
    return sync.page(
        "action.html",
        409 if refusal else 200,
        action=action,
        field=format_path(action.field),
        preview=shown,
        entry=next((each for each in planned if each.id == action.object), None),
        is_hook=any(each.id == action.object and each.cause is Cause.HOOK_FAILED for each in stored),
        waits={each.id: each.reason for each in stored if each.cause is Cause.EARLIER_STAGE},
        fingerprint="_".join(shown.fingerprint),
        refusal=refusal,
        typed=form,
        longest=LONGEST_NOTE if action.verb == "note" else LONGEST_REASON,
        way_back=_way_back(sync, action),
        may_read=lambda id: id == action.object or sync.may_read(id),
    )


def _admitted(visit: Visit, form: Mapping[str, str]) -> tuple[OpenSync, Action]:
    """The right to patch a Sync is what lets a command hand it a request, so it is what an action needs too."""
    if why := visit.why_no_actions():
        raise Refusal(403, "Actions are off", why)
    sync = visit.open_sync()
    if visit.stale:
        raise Refusal(503, "That cannot be done now", "The cluster does not answer.", sync.way_back)
    try:
        action = _action(visit.request.path_params["verb"], visit.request.query_params, form)
    except (UsageError, ValueError) as error:
        raise Refusal(400, "The request is not understood", str(error), sync.way_back) from None
    visit.require(sync.cache, "patch", sync.row.sync.object_id, afresh=True)
    if action.object:
        visit.require(sync.cache, "get", action.object, afresh=True)
    return sync, action


def _action(verb: str, parameters: Mapping[str, str], form: Mapping[str, str]) -> Action:
    """The address says what to do, and the form has what the person has typed."""
    if verb not in get_args(Verb):
        raise UsageError(f"There is no action {verb}.")
    take, object, field = (parameters.get(name, "") for name in ("take", "object", "field"))
    if verb == "resolve" and take not in ("git", "live"):
        raise UsageError("To resolve, `take` must be git or live.")
    length = form.get("for", "").strip()
    return Action(
        cast(Verb, verb),
        ObjectId.parse(object) if object else None,
        "live" if take == "live" else "git",
        parse_path(field) if field else (),
        parameters.get("commit", ""),
        form.get("text", "").strip(),
        parse_duration(length) if length else None,
    )


def _caller(sync: OpenSync) -> Caller:
    person = sync.visit.person
    return Caller(
        sync.cache.client, sync.visit.site.settings.trusted_namespace, signed_in=person.name if person else ""
    )


def _way_back(sync: OpenSync, action: Action) -> WayOn:
    if action.object is None:
        return sync.way_back
    return WayOn(f"Back to {action.object.name}", sync.visit.links.object(sync.row.id, action.object))


def _failure(sync: OpenSync, action: Action, error: GitsyncError, title: str) -> Refusal:
    first, space, rest = str(error).partition(" ")
    text = (first.capitalize() if first.isalpha() and first.islower() else first) + space + rest  # it may be a URL
    code = 409 if error.reason == UsageError.reason else 502
    return Refusal(code, title, text, _way_back(sync, action))
