"""The dashboard's addresses. Each link carries the searches that led to it, so that the breadcrumb can restore them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, quote, urlencode

from starlette.requests import Request

from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.sources.git.urls import locate

SIGN_IN, CALLBACK, SIGN_OUT = "/auth/sign-in", "/auth/callback", "/auth/sign-out"
_OF_A_LIST = ("q", "state", "page", "cluster", "below")
_LONGEST = 200
_COMMIT_PATHS = {"gitlab": "-/commit", "bitbucket": "commits"}  # the other forges have "commit"


def query(parameters: Mapping[str, object]) -> str:
    """With its question mark, and without the parameters that are empty."""
    text = urlencode({name: value for name, value in parameters.items() if value})
    return text and f"?{text}"


def _of_a_list(text: str) -> dict[str, str]:
    return {name: value[:_LONGEST] for name, value in parse_qsl(text) if name in _OF_A_LIST}


@dataclass(frozen=True)
class Links:
    context: str = ""
    of_overview: Mapping[str, str] = field(default_factory=dict)  # its search, filter and page
    of_objects: Mapping[str, str] = field(default_factory=dict)  # the same for the Sync's objects

    @classmethod
    def carried_by(cls, parameters: Mapping[str, str]) -> "Links":
        lists = (_of_a_list(parameters.get(name, "")) for name in ("syncs", "objects"))
        return cls(parameters.get("context", ""), *lists)

    def on_overview(self, own_query: str) -> "Links":
        return replace(self, of_overview=_of_a_list(own_query))

    def on_sync(self, own_query: str) -> "Links":
        return replace(self, of_objects=_of_a_list(own_query))

    @property
    def carried(self) -> dict[str, str]:
        """What a link to a Sync's page takes along."""
        found = {"context": self.context, "syncs": urlencode(self.of_overview)}
        return {name: value for name, value in found.items() if value}

    def overview(self) -> str:
        return f"/{query(self.of_overview)}"

    def cluster(self, context: str) -> str:
        return f"/{query({'cluster': context})}"

    def below(self, sync: SyncId) -> str:
        return f"/{query({'below': sync, 'cluster': self.context})}"

    def sync(self, sync: SyncId, context: str | None = None) -> str:
        return _path(sync) + query(self.carried | ({} if context is None else {"context": context}))

    def back_to_sync(self, sync: SyncId) -> str:
        return _path(sync) + query({**self.of_objects, **self.carried})

    def object(self, sync: SyncId, id: ObjectId | str, context: str | None = None) -> str:
        return self._within(sync, f"objects/{quote(str(id))}", {} if context is None else {"context": context})

    def release(self, sync: SyncId, commit: str, page: int = 1) -> str:
        return self._within(sync, f"releases/{quote(commit, '')}", {"page": str(page) * (page > 1)})

    def journal(self, sync: SyncId, page: int = 1) -> str:
        return self._within(sync, "journal", {"page": str(page) * (page > 1)})

    def action(self, sync: SyncId, verb: str, **parameters: str) -> str:
        return self._within(sync, f"actions/{verb}", parameters)

    def _within(self, sync: SyncId, rest: str, parameters: Mapping[str, str]) -> str:
        return f"{_path(sync)}/{rest}" + query({**self.carried, "objects": urlencode(self.of_objects), **parameters})


def _path(sync: SyncId) -> str:
    return f"/syncs/{quote(sync.namespace, '')}/{quote(sync.name, '')}"


def sign_in_url(request: Request) -> str:
    """It leads back to the page that was asked for."""
    page = request.scope["raw_path"].decode("latin-1") + (f"?{request.url.query}" if request.url.query else "")
    return f"{SIGN_IN}?{urlencode({'next': page})}" if request.method == "GET" else SIGN_IN


def commit_on_forge(repo: str, commit: str) -> str:
    """Empty for a local path or an artifact. It goes by the URL alone, and leaves out any login."""
    with suppress(GitsyncError):
        place = locate(repo)
        if place.scheme in ("http", "https", "ssh") and commit.isalnum():
            host = place.host.removeprefix("ssh.").removeprefix("altssh.")
            site = f"https://{host}" if place.scheme == "ssh" else f"{place.scheme}://{place.authority}"
            project = quote(place.path.strip("/").removesuffix(".git"), "/%~")
            part = next((path for word, path in _COMMIT_PATHS.items() if word in host), "commit")
            return f"{site}/{project}/{part}/{commit}"
    return ""
