"""The rights and credentials that one Sync works with."""

import base64
from collections.abc import Callable, Mapping

from gitsync.engine.definitions import ForeseenDefinitions, SharedDefinitions
from gitsync.engine.guests import GuestClient
from gitsync.kube.client import Client
from gitsync.kube.errors import ApiError
from gitsync.model.bounds import BEYOND_LIMITS, Limit, why_source_is_beyond
from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError
from gitsync.model.github_app import PUBLIC_APP_KEYS
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dig
from gitsync.model.mirrors import mirrored
from gitsync.model.references import is_guest, referred_to
from gitsync.model.rights import Rights
from gitsync.model.source_request import SourceLogin
from gitsync.model.spec import SyncSpec
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.model.times import parse_duration
from gitsync.render.dialects.logins import DESCRIPTIVE_KEYS, login_in
from gitsync.render.repository import RenderOptions
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.charts import ChartRepositories
from gitsync.sources.git.remote import Remote
from gitsync.sources.git.urls import is_local
from gitsync.sources.opening import open_source
from gitsync.sources.own_spec import OwnSpec
from gitsync.sources.places import forge_url, is_artifact, keys_for
from gitsync.sources.source import Source

Read = Callable[[ObjectId], Json | None]


class Access:
    """The rights and credentials that one Sync works with.

    Only a Sync in the trusted namespace runs with this process's own credentials. Any other impersonates a
    ServiceAccount. Only the Secrets beside a Sync are read with this process's rights, and for a guest not even those.
    """

    def __init__(
        self,
        sync: SyncObject,
        client: Client,
        trusted_namespace: str,
        read: Read | None = None,
        read_as_account: Read | None = None,
    ) -> None:
        """The two readers may be caches: `read` has this process's rights, and `read_as_account` the Sync's."""
        self.sync, self.own_client, self.trusted_namespace = sync, client, trusted_namespace
        self.read = read or client.get
        self._read_as_account = read_as_account
        self.is_guest = is_guest(str(dig(sync.body, "spec", "serviceAccountName") or ""))
        self.trusted = sync.id.namespace == trusted_namespace and not self.is_guest
        self.values_read: set[bytes] = set()  # of the Secrets that the spec names, to be masked

    @cached_property
    def client(self) -> Client:
        rights = Rights.of(self.sync.id, self.sync.spec.service_account_name, trusted=self.trusted)
        if not rights.account:
            return self.own_client
        id = referred_to("ServiceAccount", rights.account, self.sync.id.namespace)
        if self.sync.id.namespace not in (id.namespace, self.trusted_namespace):
            raise GitsyncError(
                f"only a Sync in {self.trusted_namespace} may run as an account of another namespace; "
                f"name one in {self.sync.id.namespace}",
                reason="Untrusted",
            )
        client = self.own_client.impersonating(rights.user)
        return GuestClient(self.own_client, client, self.sync) if self.is_guest else client

    @cached_property
    def ancestors(self) -> list[SyncObject]:
        """The root comes first. A label names each parent, and anyone may write one, so they can only ever narrow."""
        line = [self.sync]
        while (parent := line[0].parent) and all(each.id != parent for each in line):
            try:
                body = self.read(ObjectId(*SYNC, *parent))
            except ApiError as error:
                if error.code != 403:
                    raise
                break  # it is a tenant who runs this process, whose own rights are then the bound
            if body is None:
                break
            line.insert(0, SyncObject(body))
        return line[:-1]

    @cached_property
    def limits(self) -> list[Limit]:
        """A child's spec holds those from above too, but it can be edited, and they can be narrowed later."""
        return [*self.sync.spec.limits, *(limit for above in self.ancestors for limit in above.limits)]

    def secret(self, name: str) -> dict[str, bytes]:
        """The Secret NAME beside the Sync, or NAMESPACE/NAME; empty if `name` is."""
        return self._data(name, self._named) if name else {}

    def _data(self, name: str, read: Read) -> dict[str, bytes]:
        id = referred_to("Secret", name, self.sync.id.namespace)
        body = read(id)
        if body is None:
            raise GitsyncError(
                f"the Sync names {id}, which does not exist; create it with "
                f"`kubectl -n {id.namespace} create secret generic {id.name} --from-file=...`",
                reason="MissingCredentials",
            )
        data = {key: base64.b64decode(value) for key, value in (body.get("data") or {}).items()}
        is_described = "/" in name and "url" in data and data.keys() - {*DESCRIPTIVE_KEYS, "key"}
        public = (*PUBLIC_APP_KEYS, *(DESCRIPTIVE_KEYS if is_described else ()))
        self.values_read.update(data[key] for key in data if key not in public)
        return data

    def _named(self, id: ObjectId) -> Json | None:
        is_beside = id.namespace == self.sync.id.namespace and not self.is_guest
        return self.read(id) if is_beside else self._with_its_rights(id)

    def _with_its_rights(self, id: ObjectId) -> Json | None:
        return (self.read if self.client is self.own_client else self._read_as_account or self.client.get)(id)

    def git_login(self, name: str) -> dict[str, bytes]:
        """The gitSecret `name`, in our own keys."""
        return self._login(name, _own_repo(self.sync.spec), self._named) if name else {}

    def _source_login(self, name: str, url: str) -> SourceLogin | None:
        """A review renders with a pull request's spec, which must not send a login elsewhere."""
        is_own = any((each.git_secret, each.repo) == (name, url) for each in self.sync.spec.sources)
        return SourceLogin.of(url, self._login(name, url, self._with_its_rights)) if is_own else None

    def _login(self, name: str, url: str, read: Read) -> dict[str, bytes]:
        data = self._data(name, read)
        if "/" not in name and "sshPrivateKey" not in data:
            data.pop("url", None)  # a Secret beside the Sync may also serve `notify`

        def read_key(id: ObjectId, key: str) -> bytes:
            return str(dig(read(id), "data", key) or "").encode()

        return login_in(referred_to("Secret", name, self.sync.id.namespace), data, url, read_key)

    def remote(self) -> Source:
        """Where the Sync's revisions are fetched from."""
        spec = self.sync.spec
        if not spec.repo:
            return OwnSpec.of(spec)
        if why := why_source_is_beyond(self.limits, spec.repo):
            raise GitsyncError(f"its repo is refused: {why}", reason=BEYOND_LIMITS)
        self._refuse_local(mirrored(spec.repo, spec.mirrors))
        secret = self.git_login(spec.git_secret)
        return open_source(
            spec.repo, spec.ref, spec.mirrors, secret, ambient=self.trusted, chart_logins=self._chart_logins
        )

    def forge_place(self, settings: Mapping[str, bytes] = {}) -> tuple[str, Mapping[str, bytes]]:
        """The repository's URL on its forge, and what of gitSecret may go there. `settings` are laid over its keys."""
        spec = self.sync.spec
        if not spec.repo:
            raise GitsyncError(
                f"the Sync {self.sync.id.name} has no repo, and so no pull requests; its chart stands in its own "
                "spec, so change that, or the file that declares the Sync",
                reason="InvalidSpec",
            )
        secret = {**self.git_login(spec.git_secret), **settings}
        url = forge_url(spec.repo, spec.mirrors, secret)
        if is_artifact(url):
            raise GitsyncError(
                f"the Sync {self.sync.id.name} follows an OCI artifact, which has no pull requests; "
                "work on a checkout of the files that it is built from, with `plan --dir` or `capture --dir`",
                reason="InvalidSpec",
            )
        return url, keys_for(url, spec.repo, spec.mirrors, secret)

    def forge_remote(self, api_url: str) -> Remote:
        """The git repository that has the pull requests. A mirror may lag behind it, and takes no push."""
        url, keys = self.forge_place({"api_url": api_url.encode()})
        self._refuse_local(url)
        return Remote.open(url, GitAuth.from_secret(keys, ambient=self.trusted))

    def _refuse_local(self, url: str) -> None:
        if not self.trusted and is_local(url):
            raise GitsyncError(
                f"only a Sync in {self.trusted_namespace} may name a local path; give an HTTPS or SSH URL, "
                f"move the Sync there, or pass --trusted-namespace {self.sync.id.namespace}",
                reason="Untrusted",
            )

    def signers(self) -> dict[str, bytes] | None:
        return self.secret(self.sync.spec.verify_secret) if self.sync.spec.verify_secret else None

    def _chart_logins(self) -> bytes:
        spec = self.sync.spec
        logins = self.secret(spec.chart_secret)
        if spec.chart_secret and ".dockerconfigjson" not in logins:
            raise GitsyncError(
                f"the chartSecret {spec.chart_secret} has no key .dockerconfigjson; "
                "create it with `kubectl create secret docker-registry`",
                reason="MissingCredentials",
            )
        return logins.get(".dockerconfigjson", b"")

    def definitions(self, foreseen: ForeseenDefinitions | None = None, *, follows: bool = False) -> SharedDefinitions:
        """With `follows`, a change of a Sync that has given one starts a pass."""
        follow = self.read if follows else None
        return SharedDefinitions(
            self.sync, self.own_client, self.trusted_namespace, follow, foreseen or ForeseenDefinitions()
        )

    def render_options(self) -> RenderOptions:
        spec = self.sync.spec
        keys = self.secret(spec.decryption_secret).values()
        return RenderOptions(
            self.sync.id,
            spec.path,
            spec.target_namespace or "default",
            self.trusted,
            chart_logins=self._chart_logins(),
            repositories=ChartRepositories(
                max(parse_duration(spec.interval), 1), _own_repo(spec), spec.git_secret, self.git_login, spec.mirrors
            ),
            read_keys=lambda name: self._data(name, self._with_its_rights).values(),
            spec=spec,
            read_login=self._source_login,
            definitions=self.definitions(),
        ).with_keys(keys)


def _own_repo(spec: SyncSpec) -> str:
    return spec.repo or (spec.chart.source.git if spec.chart and spec.chart.source else "")
