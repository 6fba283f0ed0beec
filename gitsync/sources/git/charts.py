"""The git repositories that Charts name as their source."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from gitsync.model.allowed_hosts import authority
from gitsync.model.errors import GitsyncError
from gitsync.model.mirrors import mirrored
from gitsync.model.revision import Revision
from gitsync.model.source_request import SourceRequest
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.refs import OBJECT_ID
from gitsync.sources.git.remote import Remote
from gitsync.sources.git.urls import is_local, locate
from gitsync.sources.places import is_artifact, keys_for
from gitsync.tools.addresses import in_pod

_SHARED_PART = 0.1  # of the interval: the Charts of one pass share a fetch that is no older than this


@dataclass(frozen=True, slots=True)
class ChartRepositories:
    """Fetches a chart's repository for the renderer, which is handed one of these and knows nothing of git.

    The Sync's gitSecret is used only on the host of the Sync's own repository or its mirror, and is read only then.
    """

    interval: float = 60.0  # the seconds after which a ref that can move is looked up again
    own_repo: str = field(default="", repr=False)
    secret_name: str = ""
    read_secret: Callable[[str], Mapping[str, bytes]] = field(default=lambda _: {}, compare=False)
    mirrors: Mapping[str, str] = field(default_factory=dict, hash=False)

    def revision(self, request: SourceRequest) -> Revision:
        remote = Remote.open(request.url, self._auth(request))
        if OBJECT_ID.fullmatch(request.ref) and (pinned := remote.revision(request.ref)):
            return pinned
        remote.follow(request.ref)
        try:
            remote.fetch(since=time.monotonic() - self.interval * _SHARED_PART)
        except GitsyncError as error:
            if error.reason == "GitUnreachable":  # as for other chart sources, what was fetched earlier still serves
                with suppress(GitsyncError):
                    return remote.resolve(request.ref)
            raise
        return remote.resolve(request.ref)

    def _auth(self, request: SourceRequest) -> GitAuth:
        auth = GitAuth.from_secret({}, ambient=request.ambient)
        given = request.own_login.keys_for(request.url) if request.own_login else {}
        if given:
            auth = GitAuth.from_secret(given, ambient=request.ambient)
        elif own := self._own_url_beside(request.url):
            keys = keys_for(own, self.own_repo, self.mirrors, self.read_secret(self.secret_name))
            auth = GitAuth.from_secret(keys, ambient=request.ambient)
            auth = auth.for_location(locate(own))  # with a login that stands in the Sync's URL
        if request.login and not given:
            auth = replace(auth, username=request.login[0], password=request.login[1], bearer="")
        hosts = None if request.hosts is None else tuple(sorted(request.hosts))
        return replace(auth, confined=request.tenant and in_pod(), redirect_hosts=hosts)

    def _own_url_beside(self, url: str) -> str:
        """The Sync's git repository or its mirror, whichever is on the same host as `url`."""
        if locate(url).scheme == "file":
            return ""
        own = (self.own_repo, mirrored(self.own_repo, self.mirrors))
        in_git = (each for each in own if not is_local(each) and not is_artifact(each))
        return next((each for each in in_git if authority(each) == authority(url)), "")
