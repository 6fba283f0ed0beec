"""The dashboard's routes, and what every request passes through on its way to a page."""

import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from gitsync.kube.client import Client
from gitsync.model.errors import GitsyncError
from gitsync.web.action_pages import preview_page, result_page
from gitsync.web.fleet import Fleet
from gitsync.web.forms import Forms
from gitsync.web.guard import Guard
from gitsync.web.links import CALLBACK, SIGN_IN, SIGN_OUT, sign_in_url
from gitsync.web.overview import overview
from gitsync.web.readings import Readings
from gitsync.web.refusal import Refusal, WayOn
from gitsync.web.rights import Rights
from gitsync.web.settings import Settings
from gitsync.web.sync_pages import journal_page, object_page, release_page, sync_page
from gitsync.web.templating import environment
from gitsync.web.visit import Site, Visit

if TYPE_CHECKING:
    from gitsync.web.sign_in import SignIn

log = logging.getLogger(__name__)

_SYNC = "/syncs/{namespace}/{name}"
PAGES = {
    "/": overview,
    _SYNC: sync_page,
    _SYNC + "/objects/{id:path}": object_page,
    _SYNC + "/releases/{commit}": release_page,
    _SYNC + "/journal": journal_page,
}
ACTION = _SYNC + "/actions/{verb}"
_REDRAWN_SECONDS = 2  # for ages, and for whatever no watch tells of
_LONGEST_FORM = 16_000
_PODS_KEPT = 64


class _Requests:
    """Finds out who is asking, and turns a Refusal into a page."""

    def __init__(self, site: Site, sign_in: "SignIn | None") -> None:
        self._site, self._sign_in = site, sign_in
        self._instance = secrets.token_hex(4)  # so that a page from before a restart is never taken for current

    async def page(self, draw: Callable[[Visit], Response], request: Request) -> Response:
        """A page that follows the cluster. The browser knows one by its ETag."""
        tag = f'"{self._instance}-{self._site.fleet.changes.version}-{time.time() // _REDRAWN_SECONDS:.0f}"'

        async def unless_unchanged(visit: Visit) -> Response:
            is_unchanged = request.headers.get("if-none-match") == tag
            return Response(status_code=304) if is_unchanged else await run_in_threadpool(draw, visit)

        response = await self._respond(request, unless_unchanged)
        response.headers["ETag"] = tag
        return response

    async def action(self, request: Request) -> Response:
        async def show_or_do(visit: Visit) -> Response:
            if request.method != "POST":
                return await run_in_threadpool(preview_page, visit)
            return await run_in_threadpool(result_page, visit, await self._site.forms.read(request, visit.person))

        return await self._respond(request, show_or_do, is_live=False)

    async def step_of_sign_in(self, step: Callable[[Request], Awaitable[Response]], request: Request) -> Response:
        try:
            return await step(request)
        except Refusal as refusal:
            return _page_of(refusal, Visit(self._site, request, None), is_live=False)

    async def sign_out(self, sign_in: "SignIn", request: Request) -> Response:
        async def end(visit: Visit) -> Response:
            await self._site.forms.read(request, visit.person)
            sign_in.end(request)
            visit.person = None
            raise Refusal(
                200, "You have signed out", "You are still signed in at the provider.", WayOn("Sign in", SIGN_IN)
            )

        return await self._respond(request, end, is_live=False)

    async def _respond(
        self, request: Request, answer: Callable[[Visit], Awaitable[Response]], *, is_live: bool = True
    ) -> Response:
        visit = Visit(self._site, request, None)
        try:
            if self._sign_in:
                visit.person = await self._sign_in.person(request)
                if visit.person is None:
                    return _ask_to_sign_in(request)
            return await answer(visit)
        except Refusal as refusal:
            return _page_of(refusal, visit, is_live=is_live and refusal.code != 401)
        except (HTTPException, ClientDisconnect):  # a form that is too long or cut off, which Starlette answers
            raise
        except Exception as raised:  # a traceback could quote a secret, and an open page would blame the process
            error = raised if isinstance(raised, GitsyncError) else GitsyncError.unexpected(raised)
            log.error("cannot draw a page: %s", error)
            return _page_of(Refusal(500, "The page cannot be drawn", str(error)), visit, is_live=is_live)


def _ask_to_sign_in(request: Request) -> Response:
    """A page that is open already, and a form, cannot follow a redirect to the provider."""
    if request.method == "POST" or "x-refresh" in request.headers:
        raise Refusal(
            401, "You are not signed in", "This dashboard needs that.", WayOn("Sign in", sign_in_url(request))
        )
    return RedirectResponse(sign_in_url(request), 303)


def _page_of(refusal: Refusal, visit: Visit, *, is_live: bool) -> Response:
    way_on = refusal.way_on or WayOn("Go to the overview", visit.links.overview())
    return visit.page("message.html", refusal.code, refusal=refusal, way_on=way_on, is_live=is_live)


def _elsewhere(_: Visit) -> Response:
    raise Refusal(404, "No such page", "The overview lists every Sync.")


@contextmanager
def dashboard(clients: Mapping[str, Client], unusable: Mapping[str, str], settings: Settings) -> Iterator[ASGIApp]:
    """The app for these clusters, by context. It answers only to the names of its address."""
    sign_in = None
    if provider := settings.admission.provider:
        from gitsync.web.sign_in import SignIn  # Authlib is slow to import

        sign_in = SignIn(provider)
    with Fleet(clients, unusable, settings.namespace) as fleet:
        rights = {context: Rights(cache, fleet.changes.announce) for context, cache in fleet.caches.items()}
        site = Site(settings, fleet, rights, Readings(_PODS_KEPT, fleet.changes.announce), Forms(), environment())
        requests = _Requests(site, sign_in)
        routes: list[BaseRoute] = [
            *(Route(path, partial(requests.page, draw)) for path, draw in PAGES.items()),
            Route(ACTION, requests.action, methods=["GET", "POST"]),
            Mount("/static", StaticFiles(packages=[("gitsync.web", "static")])),
        ]
        if sign_in:
            routes += [
                Route(SIGN_IN, partial(requests.step_of_sign_in, sign_in.begin)),
                Route(CALLBACK, partial(requests.step_of_sign_in, sign_in.finish)),
                Route(SIGN_OUT, partial(requests.sign_out, sign_in), methods=["POST"]),
            ]
        routes.append(Route("/{rest:path}", partial(requests.page, _elsewhere)))
        app = Starlette(routes=routes, max_body_size=_LONGEST_FORM)
        yield Guard(sign_in.with_cookie(app) if sign_in else app, settings.address)
