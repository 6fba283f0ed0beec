"""Answering a dialect's questions during one render."""

import base64
import math
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from gitsync.model.caching import cached_property
from gitsync.model.desired import Manifest, Resolver
from gitsync.model.fields import FieldPath
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dig
from gitsync.model.references import is_guest, referred_to
from gitsync.model.repo_urls import same_repository
from gitsync.model.source_request import SourceLogin
from gitsync.model.spec import SyncSpec
from gitsync.model.translation import ROOT, Definitions
from gitsync.render.charts import in_git
from gitsync.render.dialects.contract import Missing, Unsupported
from gitsync.render.dialects.logins import login_in
from gitsync.render.files import Files
from gitsync.render.identities import identity
from gitsync.render.repository import RenderOptions, Repository

# No event tells of a definition that another Sync is yet to declare, nor of a new member of a list.
_LOOK_AGAIN = 60.0


class RenderSurroundings:
    """The `Surroundings` of every unit of one render. `begin` tells it that the next unit's turn has come."""

    def __init__(self, repository: Repository, resolver: Resolver | None, definitions: Definitions | None) -> None:
        self._repository, self._resolver, self._definitions = repository, resolver, definitions
        self._declared: dict[ObjectId, Manifest] = {}
        self._lists: dict[tuple[tuple[str, str], str, str], list[Json]] = {}
        self.own_files = Files(repository.tree, repository.options)
        self.lasts = math.inf  # the seconds after which the same revision may translate differently
        self.has_told_commit = False
        self.warnings: list[tuple[FieldPath, str]] = []
        self.idle: list[tuple[str, str]] = []
        self.used: list[Manifest] = []
        self.shared: list[Json] = []
        self.keeps_dropped = ""

    def add(self, manifests: Iterable[Manifest]) -> None:
        self._declared |= {identity(each, self.options.target_namespace): each for each in manifests}

    def begin(self) -> None:
        self.warnings, self.used, self.idle = [], [], []

    @contextmanager
    def on_trial(self) -> Iterator[None]:
        own = self.warnings, self.used, self.idle
        self.begin()
        try:
            yield
        finally:
            self.warnings, self.used, self.idle = own

    def declared(self, id: ObjectId) -> Manifest | None:
        return self._declared.get(id)

    def declares(self, id: ObjectId) -> bool:
        return id in self._declared

    def has_objects_without_namespace(self) -> bool:
        return any(id.namespace and not (m.declared.namespace or m.made_from) for id, m in self._declared.items())

    def placed(self, manifest: Manifest) -> Json:
        body = manifest.body
        body["metadata"]["namespace"] = manifest.default_namespace(self.options.target_namespace)
        return body

    @property
    def options(self) -> RenderOptions:
        return self._repository.options

    @property
    def has_cluster(self) -> bool:
        return self._resolver is not None

    @cached_property
    def root(self) -> SyncSpec:
        assert self.options.spec
        above = self._definitions(ROOT) if self._definitions else ()
        own = self.options.spec
        root = SyncSpec.read(above[0]["spec"]) if above else own
        if is_guest(own.service_account_name) and root.repo != own.repo:  # a login in the URL is not the guest's
            return root.model_copy(update={"repo": re.sub(r"^(https?://)[^/]*@", r"\1", root.repo, flags=re.I)})
        return root

    def variable(self, name: str) -> Any:
        found = self._repository.variables and self._repository.variables.known.get(name)
        return found.value if found and found.raw and not found.secret else None

    def share(self, body: Json) -> None:
        self.shared.append(body)

    def find(self, id: ObjectId) -> Json | None:
        return self.in_git(id) or self.find_live(id)

    def in_git(self, id: ObjectId) -> Json | None:
        if manifest := self._declared.get(id):
            self.used.append(manifest)
            return self.placed(manifest)
        is_shared = "." in id.group
        if is_shared and self._definitions and (copies := self._definitions(id)):
            if any(each.get("spec") != copies[0].get("spec") for each in copies):
                raise Unsupported((), f"several Syncs declare {id}, and not in the same way; keep one")
            return copies[0]
        if is_shared:
            self.lasts = min(self.lasts, _LOOK_AGAIN)
        return None

    def find_live(self, id: ObjectId) -> Json | None:
        return self._resolver.existing(id) if self._resolver and self._resolver.serves(id.type) else None

    def find_all(self, type: tuple[str, str], namespace: str, label: str = "") -> list[Json]:
        if (key := (type, namespace, label)) not in self._lists:
            live = self._resolver.listed(type, namespace, label) if self._resolver else []
            own = (self.placed(m) for id, m in self._declared.items() if (id.type, id.namespace) == (type, namespace))
            wanted = (each for each in own if not label or label in (dig(each, "metadata", "labels") or ()))
            is_shared = "." in type[0] and not label
            shared = self._definitions(ObjectId(*type, namespace, "")) if self._definitions and is_shared else ()
            by_name = {each["metadata"]["name"]: each for each in (*live, *shared, *wanted)}
            self.lasts = min(self.lasts, _LOOK_AGAIN) if self._resolver else self.lasts
            self._lists[key] = [by_name[name] for name in sorted(by_name)]
        return self._lists[key]

    def commit(self) -> str:
        self.has_told_commit = True
        return self._repository.commit

    def files_of(self, repo: str, ref: str, git_secret: str = "") -> Files:
        if self.is_own_revision(repo, ref):
            return self.own_files
        files, lasts = in_git.fetch(repo, ref, replace(self.options, source_login=self._login(repo, git_secret)))
        self.lasts = min(self.lasts, lasts)
        return files

    def _login(self, url: str, secret: str) -> SourceLogin | None:
        """With no cluster, this machine's own logins stand in."""
        if not (secret and self._resolver):
            return None
        id = referred_to("Secret", secret, self.options.sync.namespace)
        if (body := self.find(id)) is None:
            raise Missing((), id)
        data = {key: base64.b64decode(value) for key, value in (body.get("data") or {}).items()}

        def read_key(config_map: ObjectId, key: str) -> bytes:
            return str(dig(self.find(config_map), "data", key) or "").encode()

        return SourceLogin.of(url, login_in(id, data, url, read_key))

    def is_own_revision(self, repo: str, ref: str) -> bool:
        spec = self.options.spec
        if not (spec and same_repository(repo, spec.repo)):
            return False
        refs = {_plain(ref), _plain(spec.ref)}
        return len(refs) == 1 or ("" in refs and max(refs) in self._default_branches)

    @cached_property
    def _default_branches(self) -> Collection[str]:
        """What a missing ref stands for in the Sync's own repository."""
        options = self.options
        assert options.spec
        if options.checkout_branches:
            return options.checkout_branches()
        return [in_git.revision_at(options.spec.repo, "", options)[0].branch]

    def note_idle(self, maker: str, why: str) -> None:
        self.idle.append((maker, why))

    def keep_dropped(self, why: str) -> None:
        self.keeps_dropped = why

    def warn(self, field: FieldPath, text: str) -> None:
        self.warnings.append((field, text))


def _plain(ref: str) -> str:
    return "" if ref == "HEAD" else ref.removeprefix("refs/heads/")
