"""From the Sync manifests of a revision to the children as they are applied."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from gitsync.model.bounds import BEYOND_LIMITS, why_source_is_beyond
from gitsync.model.desired import Manifest
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.fields import FieldPath, format_path, may_overlap
from gitsync.model.ids import SyncId
from gitsync.model.jsondata import Json, dumps
from gitsync.model.repo_urls import holds_password
from gitsync.model.rights import BEYOND_PARENT, Excess, Rights
from gitsync.model.spec import SyncSpec
from gitsync.model.sync_object import API_VERSION, SYNC
from gitsync.render.files import Files
from gitsync.render.identities import add_unique
from gitsync.render.lines import locate_field
from gitsync.render.repository import RenderOptions, Repository
from gitsync.render.variables.secrecy import may_be_secret

_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_STAND_IN = "stand-in"


class Children:
    """Gives each Sync manifest its parent's namespace, mirrors and account, and validates it.

    It is the last step of a render, so it sees every Sync, whatever has made it. It serves one set of RenderOptions.
    """

    def __init__(self) -> None:
        self._made: dict[Manifest, Manifest] = {}
        self._given: tuple[Manifest, ...] = ()
        self._applied: tuple[Manifest, ...] = ()

    def as_applied(self, manifests: tuple[Manifest, ...], repository: Repository) -> tuple[Manifest, ...]:
        """All the manifests, in their order. Raises Refused with the faults of every child."""
        if manifests is self._given:
            return self._applied
        made: dict[Manifest, Manifest] = {}
        errors: list[tuple[GitsyncError, str]] = []
        for manifest in (each for each in manifests if each.declared.type == SYNC):
            try:
                made[manifest] = self._made.get(manifest) or _child(manifest, repository)
            except Refused as refusal:
                errors.append((refusal, manifest.source))
        if errors:
            raise Refused.of(errors)
        if repeated := add_unique({}, made.values(), repository.options.target_namespace):
            raise Refused(repeated)
        self._made, self._given = made, manifests
        self._applied = tuple(made.get(each, each) for each in manifests) if made else manifests
        return self._applied

    def exposures(self) -> Iterator[Problem]:
        """Those of the children that `as_applied` has last given."""
        return _exposures(self._made.values())


def _exposures(children: Iterable[Manifest]) -> Iterator[Problem]:
    """A Sync is no Secret, and far more people may read it. What a dialect has made is as open as its original."""
    for manifest in (each for each in children if not each.made_from):
        name, spec = manifest.declared.name, manifest.body["spec"]
        if holds_password(str(spec.get("repo"))):
            yield Problem(
                f"the repo of the Sync {name} holds a password, which everyone who can read that Sync sees; "
                "put username and password into a Secret, and name it in gitSecret",
                manifest.source,
            )
        if handed := sorted({format_path(each) for each in manifest.secret if may_be_secret(each)}):
            more = f" and {len(handed) - 1:,} more" if len(handed) > 1 else ""
            yield Problem(
                f"the Sync {name} gets a secret value in {handed[0]}{more}, which everyone who can read that Sync "
                "sees; name the Secret in its own varsFrom, or in its chart's valuesFrom",
                manifest.source,
            )


def _child(manifest: Manifest, repository: Repository) -> Manifest:
    options, body, declared = repository.options, manifest.body, manifest.declared
    line = partial(locate_field, Files(repository.tree, options), manifest.source.file, manifest.source)

    def locate(path: FieldPath) -> str:
        return _STAND_IN if any(may_overlap(path, each) for each in manifest.placeholders) else line(path)

    if problems := [each for each in _faults(body, locate) if each.source != _STAND_IN]:
        raise Refused(Problem(f"the Sync {declared.name}: {each.message}", each.source) for each in problems)
    id = declared._replace(namespace=manifest.default_namespace(options.target_namespace))
    if not declared.namespace and id not in options.placed_children:
        id = declared = declared._replace(namespace=options.sync.namespace)
        body["metadata"]["namespace"] = id.namespace
    if isinstance(spec := body.get("spec"), dict) and options.spec:
        child = SyncId(id.namespace, id.name)
        rights = Rights.of(options.sync, options.spec.service_account_name, trusted=options.trusted)
        if (beyond := _beyond_limits(spec, options)) and (place := locate(beyond.field)) != _STAND_IN:
            raise Refused([Problem(f"the Sync {id.name} is refused: {beyond.why}", place)], reason=BEYOND_LIMITS)
        _inherit(spec, child, options)
        # Only the cluster knows whom an account may impersonate, so the pass asks that afterwards.
        excess = rights.exceeded_by(Rights(child, spec.get("serviceAccountName") or rights.account), lambda *_: True)
        if excess and (place := locate(excess.field)) != _STAND_IN:
            raise Refused([Problem(f"the Sync {id.name} is refused: {excess.why}", place)], reason=BEYOND_PARENT)
    return manifest if (raw := dumps(body)) == manifest.raw else replace(manifest, declared=declared, raw=raw)


def _beyond_limits(spec: Json, options: RenderOptions) -> Excess | None:
    assert options.spec
    if spec.get("repo") and (why := why_source_is_beyond(options.limits, str(spec["repo"]))):
        return Excess(("spec", "repo"), why)
    mirrors = spec.get("mirrors")
    has_own = isinstance(mirrors, dict) and not mirrors.keys() <= options.spec.mirrors.keys()
    if has_own and any(limit.sources is not None for limit in options.limits):
        return Excess(("spec", "mirrors"), "its parent's limits name the sources, so it can have no mirror of its own")
    return None


def _inherit(spec: Json, child: SyncId, options: RenderOptions) -> None:
    assert options.spec
    if options.spec.service_account_name and not spec.get("serviceAccountName"):
        spec["serviceAccountName"] = options.spec.service_account_name
    if inherited := [limit.to_json() for limit in options.limits]:
        spec["limits"] = inherited + [each for each in spec.get("limits") or () if each not in inherited]
    # A Sync that inherited from itself could never switch this off, or drop a mirror.
    if options.spec.auto_capture and child != options.sync and spec.get("autoCapture") is None:
        spec["autoCapture"] = True
    if options.spec.mirrors and child != options.sync:
        own = spec.get("mirrors")
        spec["mirrors"] = (own if isinstance(own, dict) else {}) | options.spec.mirrors


def _faults(body: Json, locate: Callable[[FieldPath], str]) -> Iterator[Problem]:
    if body["apiVersion"] != API_VERSION:
        yield Problem(f"apiVersion must be {API_VERSION}", locate(("apiVersion",)))
    if not _NAME.fullmatch(body["metadata"]["name"]):
        rule = "its name may hold at most 63 lower-case letters, digits and inner dashes"
        yield Problem(rule, locate(("metadata", "name")))
    spec = body.get("spec")
    if not isinstance(spec, dict):
        yield Problem("spec must be a map", locate(("spec",)))
        return
    try:
        SyncSpec.read(_without_nulls(spec), lambda path: locate(("spec", *path)))
    except Refused as refusal:
        yield from refusal.problems


def _without_nulls(value: object) -> object:
    """The server drops a field that is left empty."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value
