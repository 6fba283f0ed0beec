"""One request for a page: who is looking, and what they may see."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jinja2 import Environment
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.pods import Pods
from gitsync.model.sync_object import SYNC
from gitsync.model.times import timestamp
from gitsync.operations.status.rows import Row
from gitsync.views.commands import Commands
from gitsync.web.address import is_loopback
from gitsync.web.fleet import Fleet
from gitsync.web.forms import Forms
from gitsync.web.links import Links
from gitsync.web.readings import Readings
from gitsync.web.refusal import Refusal, WayOn
from gitsync.web.rights import Person, Rights
from gitsync.web.settings import Settings
from gitsync.web.sync_cache import Details, SyncCache


@dataclass(frozen=True)
class Site:
    """What all requests share."""

    settings: Settings
    fleet: Fleet
    rights: Mapping[str, Rights]  # by context
    pods: Readings[Pods]
    forms: Forms
    templates: Environment


class Visit:
    """`person` is None where nobody signs in. The dashboard then shows whatever its own credentials can read."""

    def __init__(self, site: Site, request: Request, person: Person | None) -> None:
        self.site, self.request, self.person = site, request, person
        self.links = Links.carried_by(request.query_params)
        self.stale = ""  # why the page's one cluster may have moved on
        self.checked = ""  # when that cluster was last heard from

    def page(self, template: str, code: int = 200, **values: Any) -> Response:
        shared = {"links": self.links, "person": self.person, "stale": self.stale, "checked": self.checked}
        token = self.site.forms.token(self.person)
        return HTMLResponse(self.site.templates.get_template(template).render(shared | values, token=token), code)

    def go_by(self, cache: SyncCache) -> None:
        """Before the page's content is read, so that the page is never too hopeful."""
        self.stale, self.checked = cache.stale, timestamp(cache.checked) if cache.checked else ""

    def rows(self, cache: SyncCache, patience: float) -> tuple[list[Row], bool]:
        """Those that the person may list, and whether they may list any. Raises if that is not known."""
        rows = cache.rows()
        if self.person is None:
            return rows, True
        namespaces = {row.id.namespace for row in rows} | {self.site.settings.namespace}
        allowed = self.site.rights[cache.context].listable(self.person, namespaces - {""}, patience)
        return (
            (rows, True) if allowed is None else ([row for row in rows if row.id.namespace in allowed], bool(allowed))
        )

    def open_sync(self) -> "OpenSync":
        """The one that the path names."""
        id = SyncId(self.request.path_params["namespace"], self.request.path_params["name"])
        cache = self.site.fleet.caches.get(self.links.context)
        if cache is None:
            raise Refusal(404, "No such cluster", "The address names no cluster that this dashboard shows.")
        cache.confirm()
        self.go_by(cache)
        self.require(cache, "get", ObjectId(*SYNC, *id))
        if not (row := cache.row(id)):
            title = "The Sync cannot be shown" if self.stale else "No such Sync"
            raise Refusal(404, title, "Its cluster does not answer." if self.stale else "It may have been deleted.")
        return OpenSync(self, cache, row)

    def require(self, cache: SyncCache, verb: str, id: ObjectId, *, afresh: bool = False) -> None:
        if self.person is None:
            return
        rights = self.site.rights[cache.context]
        try:
            is_allowed = (rights.ask_now if afresh else rights.allows)(self.person, verb, id)
        except GitsyncError as error:
            raise Refusal(503, "Your rights are not known", str(error)) from None
        if not is_allowed:
            text = f"Kubernetes RBAC does not let {self.person.name} {verb} {id}. A RoleBinding can grant that."
            raise Refusal(403, "You lack a right", text)

    def why_no_actions(self) -> str:
        if not self.site.settings.admission.allows_actions:
            return "This dashboard is read-only, since it was started without --allow-actions."
        if self.person is None and not is_loopback(self.request.url.hostname or ""):
            return "Without sign-in, actions work only at a loopback address, such as 127.0.0.1."
        return ""


class OpenSync:
    """One Sync, as this visitor may see it."""

    def __init__(self, visit: Visit, cache: SyncCache, row: Row) -> None:
        self.visit, self.cache, self.row = visit, cache, row
        self.commands = Commands(row.id, visit.site.settings.flags[cache.context])

    @cached_property
    def details(self) -> Details:
        return self.cache.details(self.row.sync)

    @property
    def way_back(self) -> WayOn:
        return WayOn(f"Back to {self.row.id.name}", self.visit.links.back_to_sync(self.row.id))

    @property
    def vouches(self) -> bool:
        """Whether an object that the last pass found in sync is known to be as git has it now."""
        row, report = self.row, self.details.report
        is_behind = row.is_behind(row.status.applied) and row.standing.label != "Observing"
        return row.is_current and not (is_behind or self.details.error or (report and report.other_errors))

    def may_read(self, id: ObjectId) -> bool:
        """Whether they may see its fields and values. It asks once for all objects of a kind in a namespace."""
        return self._allows("get", id._replace(name=""))

    def page(self, template: str, code: int = 200, **values: Any) -> Response:
        can_act = not (self.visit.why_no_actions() or self.visit.stale) and self._allows(
            "patch", self.row.sync.object_id
        )
        shared = {"row": self.row, "commands": self.commands, "may_read": self.may_read, "can_act": can_act}
        return self.visit.page(template, code, **(shared | values))

    def _allows(self, verb: str, id: ObjectId) -> bool:
        person = self.visit.person
        with suppress(GitsyncError):
            return person is None or self.visit.site.rights[self.cache.context].allows(person, verb, id)
        return False
