"""The objects that a revision wants, each with its identity in this cluster and its place in the order of writes."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gitsync.kube.discovery import Discovery
from gitsync.kube.errors import Unreachable
from gitsync.model import marks, sync_object
from gitsync.model.desired import Manifest
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.hooks import RUNNING_TYPES, Hook, hook_of
from gitsync.model.ids import CRD, NAMESPACE, ObjectId
from gitsync.model.jsondata import Json, dig

Type = tuple[str, str]

FOUNDATION, CONFIG, PRE_HOOK, CHART_CONFIG, REST, GATEWAYS, POST_HOOK = range(7)
PRE_SYNC, SYNC, POST_SYNC, SYNC_FAIL = range(-1, 3)
PHASES = {"PreSync": PRE_SYNC, "Sync": SYNC, "PostSync": POST_SYNC, "SyncFail": SYNC_FAIL}

CONFIG_KINDS = {"ConfigMap", "Secret", "ServiceAccount", "Role", "ClusterRole", "ResourceQuota", "LimitRange"}
CONFIG_KINDS |= {"PriorityClass", "StorageClass", "PersistentVolume"}
# Until what they point to is running, these would refuse other objects' writes.
GATEWAY_KINDS = {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"}
WAVES = ("gitsync.dev/wave", "argocd.argoproj.io/sync-wave")
_ORDERING_WORDS = (b"wave", b"/hook")
_RECHECK_KINDS_AFTER = 1.0


class Stage(NamedTuple):
    """A place in the order of writes. Lower stages go first, and the objects of one stage go side by side."""

    phase: int
    wave: int
    rank: int


@dataclass(frozen=True, slots=True)
class Target:
    """One manifest, with the id that it has in this cluster and its place in the order of writes."""

    id: ObjectId
    manifest: Manifest
    stage: Stage
    hook: Hook | None = None  # its turns have stages of their own

    @property
    def hooks(self) -> frozenset[str]:
        """The events for which it is a hook."""
        return self.hook.events if self.hook else frozenset()

    @property
    def version(self) -> str:
        return self.manifest.api_version.rpartition("/")[2]

    @property
    def runs(self) -> bool:
        """Whether it is a hook that runs to an end."""
        return bool(self.hook) and self.id.type in RUNNING_TYPES

    @property
    def never_applied(self) -> bool:
        return bool(self.hook and not self.hook.ever_runs)

    @property
    def release(self) -> str:
        return self.manifest.chart.release if self.manifest.chart else ""

    def body(self) -> Json:
        body = self.manifest.body
        if self.id.namespace:
            body["metadata"]["namespace"] = self.id.namespace
        else:
            body["metadata"].pop("namespace", None)
        return body


def target_of(manifest: Manifest, namespaced: bool, target_namespace: str) -> Target:
    id = manifest.declared
    namespace = manifest.default_namespace(target_namespace) if namespaced else ""
    id = id if id.namespace == namespace else id._replace(namespace=namespace)
    if id.type in (CRD, NAMESPACE):
        rank = FOUNDATION
    elif id.kind in CONFIG_KINDS:
        rank = CHART_CONFIG if manifest.chart else CONFIG
    else:
        rank = GATEWAYS if id.kind in GATEWAY_KINDS else REST
    if not any(word in manifest.raw for word in _ORDERING_WORDS):
        return Target(id, manifest, Stage(SYNC, 0, rank))
    body = manifest.body
    hook = hook_of(body, in_chart=manifest.origin == "chart" or bool(manifest.chart))
    keys = (*WAVES, "helm.sh/hook-weight") if hook and not hook.by_helm else WAVES  # as Argo CD reads it
    return Target(id, manifest, Stage(SYNC, _number(body, manifest, *keys), rank), hook)


def _number(body: Json, manifest: Manifest, *keys: str) -> int:
    key = next((key for key in keys if marks.annotation(body, key)), keys[0])
    try:
        return int(marks.annotation(body, key) or 0)
    except ValueError:
        raise Refused([Problem(f'the annotation {key} must be a whole number, like "1"', manifest.source)]) from None


@dataclass(frozen=True, slots=True)
class Targets:
    """Every object that a revision declares. No id stands twice.

    A manifest that has not changed keeps the same Target, so `is` tells the engine which objects to plan again.
    """

    by_id: Mapping[ObjectId, Target]
    manifests: tuple[Manifest, ...] = ()
    by_manifest: Mapping[Manifest, Target] | None = None
    target_namespace: str = ""
    unserved: frozenset[Type] = frozenset()  # kinds that the cluster did not have when this was worked out
    defined: frozenset[Type] = frozenset()  # those among them whose CRD git holds
    ordered: bool = False  # has waves or hooks
    hooks: tuple[Target, ...] = ()  # with those that share their id with another object
    waves: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # the first and the last of each release
    digest: str = ""  # of all that is declared, if there are hooks of Argo CD
    dormant: Mapping[ObjectId, Target] = field(default_factory=dict)  # hooks in `by_id` that git no longer renders
    children: tuple[Target, ...] = ()  # the Syncs

    def with_dormant(self, dormant: Mapping[ObjectId, Target]) -> "Targets":
        if dormant == self.dormant:
            return self
        declared = {id: target for id, target in self.by_id.items() if id not in self.dormant}
        return replace(self, by_id={**declared, **dormant}, dormant=dormant)

    def updated(
        self,
        manifests: tuple[Manifest, ...],
        target_namespace: str,
        discovery: Discovery,
        more_crds: Callable[[], Iterable[Json]] = tuple,
    ) -> "Targets":
        """For other manifests. Those that did not change keep their Target. `more_crds` would be written first."""
        reusable = self.by_manifest if target_namespace == self.target_namespace else None
        if reusable is not None and manifests is self.manifests and not self.unserved:
            return self
        scopes = _Scopes(discovery, manifests, more_crds)
        by_id: dict[ObjectId, Target] = {}
        by_manifest: dict[Manifest, Target] = {}
        problems: list[Problem] = []
        for manifest in manifests:
            target = reusable.get(manifest) if reusable else None
            if target is None or (self.unserved and target.id.type in self.unserved):
                try:
                    fresh = target_of(manifest, scopes.is_namespaced(manifest.declared.type), target_namespace)
                except Refused as error:
                    problems += error.problems
                    continue
                target = target if target == fresh else fresh
            assert target is not None
            if (first := by_id.setdefault(target.id, target)) is not target:
                problems.append(Problem(f"{target.id} is also declared at {first.manifest.source}", manifest.source))
            by_manifest[manifest] = target
        if problems:
            raise Refused(problems)
        hooks = tuple(_hooks_among(by_id.values()))
        ordered = bool(hooks) or any(target.stage.wave for target in by_id.values())
        for early in _foundations_for(hooks, by_id):
            by_id[early.id] = known if (known := self.by_id.get(early.id)) and known == early else early
        unserved, defined = frozenset(scopes.unserved), frozenset(scopes.defined)
        waves = _waves(by_id.values())
        digest = _digest(by_id) if any(each.hook and not each.hook.by_helm for each in hooks) else ""
        children = tuple(target for id, target in by_id.items() if id.type == sync_object.SYNC)
        return Targets(
            by_id,
            manifests,
            by_manifest,
            target_namespace,
            unserved,
            defined,
            ordered,
            hooks,
            waves,
            digest,
            children=children,
        )


def _digest(by_id: Mapping[ObjectId, Target]) -> str:
    """A chart counts by its inputs, since what it renders may be random, names included."""
    manifests = [target.manifest.as_rendered or target.manifest for target in by_id.values()]
    parts = {f"{each.chart.release} {each.chart.inputs}".encode() if each.chart else each.raw for each in manifests}
    return hashlib.sha256(b"\n".join(sorted(parts))).hexdigest()


def _hooks_among(targets: Iterable[Target]) -> Iterator[Target]:
    for target in targets:
        if target.hook:
            yield target
        for twin in target.manifest.twins:
            yield target_of(twin, bool(target.id.namespace), target.id.namespace)


def _foundations_for(hooks: Iterable[Target], by_id: Mapping[ObjectId, Target]) -> Iterator[Target]:
    """The Namespaces and CRDs that PreSync hooks need, moved ahead of those."""
    early = [hook for hook in hooks if "PreSync" in hook.hooks]
    needed = {hook.id.namespace for hook in early} | {hook.id.type for hook in early}
    for id, target in list(by_id.items()) if early else ():
        is_foundation = target.stage.rank == FOUNDATION and not target.hook
        if is_foundation and (defined_type(target.body().get("spec")) if id.type == CRD else id.name) in needed:
            yield replace(target, stage=Stage(PRE_SYNC, min(hook.stage.wave for hook in early), FOUNDATION))


def _waves(targets: Iterable[Target]) -> dict[str, tuple[int, int]]:
    """A hook's own wave counts only in a release that has nothing but hooks."""
    own: dict[str, set[int]] = {}
    of_hooks: dict[str, set[int]] = {}
    for target in targets:
        if target.manifest.chart and target.stage.phase == SYNC:
            (of_hooks if target.hook else own).setdefault(target.release, set()).add(target.stage.wave)
    return {release: (min(waves), max(waves)) for release, waves in (of_hooks | own).items()}


class _Scopes:
    def __init__(
        self, discovery: Discovery, manifests: tuple[Manifest, ...], more_crds: Callable[[], Iterable[Json]]
    ) -> None:
        self._discovery, self._manifests, self._more_crds = discovery, manifests, more_crds
        self._known: dict[Type, bool] = {}
        self._crds: dict[Type, bool] | None = None
        self.unserved: set[Type] = set()
        self.defined: set[Type] = set()

    def is_namespaced(self, type: Type) -> bool:
        if type not in self._known:
            try:
                self._known[type] = self._discovery.require(*type, max_age=_RECHECK_KINDS_AFTER).namespaced
            except Unreachable:
                raise
            except GitsyncError:
                self.unserved.add(type)
                self.defined.update({type} & self._declared_crds().keys())
                self._known[type] = self._declared_crds().get(type, True)
        return self._known[type]

    def _declared_crds(self) -> dict[Type, bool]:
        if self._crds is None:
            own = (manifest.body for manifest in self._manifests if manifest.declared.type == CRD)
            specs = (body.get("spec") for body in (*self._more_crds(), *own))
            self._crds = {defined_type(spec): dig(spec, "scope") != "Cluster" for spec in specs}
        return self._crds


def defined_type(crd_spec: object) -> Type:
    return str(dig(crd_spec, "group")), str(dig(crd_spec, "names", "kind"))
