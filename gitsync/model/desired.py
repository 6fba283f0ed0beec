"""What render hands to the planner, and what it asks of the cluster on the way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

from gitsync.model.errors import Problem
from gitsync.model.fields import FieldPath
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dumps, loads
from gitsync.model.kinds import PolicySpec, ReactionSpec, RepoConfig
from gitsync.model.location import Location
from gitsync.model.marks import SYNC_SET, Marks, annotation
from gitsync.model.random_values import RandomValue
from gitsync.model.translation import Idle, MadeFrom, Verdict
from gitsync.model.variables import VariableUse

Origin = Literal["file", "kustomize", "template", "chart", "values"]


@dataclass(frozen=True, slots=True)
class ChartRun:
    """One render of a Chart."""

    release: str  # "namespace/name"
    inputs: str  # digest of the chart and its merged values; unkeyed, so it is never shown or put on an object
    values_id: ObjectId
    revision: int = 1  # `.Release.Revision`
    marks: Marks = ()  # the Chart's, which hold for all its objects
    after: tuple[Marks, ...] = ()  # the labels of each Chart that it depends on


@dataclass(frozen=True, slots=True, eq=False)
class Manifest:
    """One object as git declares it. Unchanged input yields the same instance, so identity means "did not change"."""

    declared: ObjectId  # its namespace is empty if the manifest names none
    api_version: str
    raw: bytes  # canonical JSON: no stringData, no server-set metadata
    source: Location
    origin: Origin = "file"
    encrypted: bool = False  # came from a SOPS file, wholly or in part
    secret: tuple[FieldPath, ...] = ()  # never shown; a Secret's data is secret without being listed
    placeholders: tuple[FieldPath, ...] = ()  # stand-ins for what needs a cluster or a key
    volatile: tuple[FieldPath, ...] = ()  # differ between two renders of the same input
    adopts: bool = True  # false if its name or namespace came from secret() or configmap()
    chart: ChartRun | None = None  # set on a chart's objects, hooks included, but not on its values Secret
    twins: tuple["Manifest", ...] = ()  # the chart's hooks that have the same id
    random: tuple[tuple[FieldPath, RandomValue], ...] = ()  # the volatile fields whose parts are known
    crds: Literal["", "apply", "create", "skip"] = ""  # what its Chart says, if it comes from a crds/ folder
    is_shared: bool = False  # a Namespace whose metadata another Sync may be the one to write
    as_rendered: "Manifest | None" = None  # set once a hook with `generateName` has been named for one run
    variables: tuple[VariableUse, ...] = ()  # a Chart's are on its values Secret
    made_from: MadeFrom | None = None  # set if a dialect has made it; a Chart's is on its values Secret

    @property
    def body(self) -> Json:
        """A fresh copy."""
        body: Json = loads(self.raw)
        return body

    def named(self, name: str) -> "Manifest":
        body = self.body
        body["metadata"]["name"] = name
        return replace(self, declared=self.declared._replace(name=name), raw=dumps(body))

    def default_namespace(self, target: str) -> str:
        return self.declared.namespace or (self.chart.release.partition("/")[0] if self.chart else target)


def changed_recipes(before: Manifest, after: Manifest) -> set[FieldPath]:
    """The random fields that git has changed between two renders, and not chance alone."""
    earlier = {path: value.recipe for path, value in before.random if value.recipe}
    return {path for path, value in after.random if value.recipe and earlier.get(path, value.recipe) != value.recipe}


@dataclass(frozen=True, slots=True)
class Waiting:
    """A template, a Chart or a dialect's unit that yields nothing for now. Nothing from its file is pruned."""

    id: ObjectId  # as far as it is known
    source: Location
    reason: str
    stands_for: ObjectId | None = None  # the Sync or Chart that a unit would become
    lacks: ObjectId | None = None  # a definition, which another Sync may yet declare
    failed_at: str = ""  # where its fault lies, if it is refused and no input would help


class EmptySet(NamedTuple):
    """A SyncSet that yields nothing, and does not say that it may."""

    name: str
    source: Location
    why: str

    def has_made(self, body: Json, source: Location) -> bool:
        """Whether an object of an earlier revision is its child. The set may have a new name or a new file by now."""
        maker = annotation(body, SYNC_SET) if body.get("kind") == "Sync" else ""
        return bool(maker) and (maker == self.name or source.file == self.source.file)

    def refusal(self, children: Sequence[str]) -> Problem:
        more = f" and {len(children) - 3:,} more" if len(children) > 3 else ""
        return Problem(
            f"the SyncSet {self.name} yields nothing now: {self.why}. That would drop {', '.join(children[:3])}{more}; "
            "if you mean that, give it `allowEmpty: true`, or delete the SyncSet",
            self.source,
        )


class Withheld(NamedTuple):
    """An object that a chart leaves out only because of what `lookup` has found."""

    id: ObjectId  # it has the release's namespace even if its kind has none
    chart: ChartRun
    source: Location


class RenderSlot(NamedTuple):
    """The state keeps one render for each of these."""

    release: str
    as_install: bool  # it is rendered as a first install, whatever the cluster holds


@dataclass(frozen=True, slots=True, repr=False)
class StoredRender:
    """What helm made of a Chart, as the state keeps it."""

    key: str  # a digest of all its inputs, but for the Secrets that it looked up
    findings: Json  # which fields are secret, which Secrets it looked up, and so on
    raws: tuple[bytes, ...]


@dataclass(frozen=True, slots=True)
class NamedReaction:
    name: str  # "namespace/name"
    spec: ReactionSpec
    source: Location


@dataclass(frozen=True, slots=True)
class Desired:
    """A whole revision, rendered."""

    manifests: tuple[Manifest, ...]
    config: RepoConfig
    policies: tuple[PolicySpec, ...]  # the default pack, the chosen packs, then the repository's own
    reactions: tuple[NamedReaction, ...] = ()
    waiting: tuple[Waiting, ...] = ()
    warnings: tuple[Problem, ...] = ()
    data_files: frozenset[str] = frozenset()  # scanned, but passed over for having no apiVersion and no kind
    withheld: tuple[Withheld, ...] = ()
    skipped_crds: frozenset[ObjectId] = frozenset()  # left out by `crds: skip`, which is no reason to delete them
    empty_sets: tuple[EmptySet, ...] = ()
    verdicts: tuple[Verdict, ...] = ()  # on the resources of its dialect
    resources: tuple[Manifest, ...] = ()  # those among them that are translated, as git declares them
    definitions: tuple[Json, ...] = ()  # those among them that the units of other Syncs may name
    idle: tuple[Idle, ...] = ()
    left_alone: Mapping[ObjectId, str] = field(default_factory=dict)  # never deleted, and why
    keeps_dropped: str = ""  # why nothing at all is pruned


class Capabilities(NamedTuple):
    kube_version: str
    api_versions: tuple[str, ...]  # "apps/v1" and "apps/v1/Deployment"


class Resolver(Protocol):
    """The cluster as expressions and charts see it, with the Sync's own rights. Safe to call from threads."""

    def settled(self, manifest: Manifest) -> Json | None:
        """A Secret or ConfigMap from git as it will be after this pass, kept edits included."""
        ...

    def existing(self, id: ObjectId) -> Json | None:
        """An object that git does not declare."""
        ...

    def serves(self, type: tuple[str, str]) -> bool: ...

    def listed(self, type: tuple[str, str], namespace: str, label: str) -> list[Json]:
        """The live objects of a kind in a namespace, or those among them that have a label."""
        ...

    def password(self, id: str, length: int, adopt: tuple[ObjectId, str] | None) -> str:
        """The Sync's password `id`; `adopt` names a Secret and key whose value to take if there is none yet."""
        ...

    def note_storage(self, release: str, namespace: str) -> None:
        """Helm's record of this release is in another namespace than the release."""
        ...

    def is_upgrade(self, release: str, inputs: str) -> bool:
        """Whether Helm installed this release, or gitsync has applied it with other `inputs` (see ChartRun).

        A fresh install stays an install until its inputs change. So the answer for the applied inputs never flips,
        and a chart that renders differently on upgrade gives the same objects in every pass and every process.
        """
        ...

    def revision(self, release: str, inputs: str) -> int:
        """How many installs and upgrades the release has had once these `inputs` are applied, Helm's included."""
        ...

    def stored_render(self, slot: RenderSlot, key: str) -> StoredRender | None: ...

    def keep_render(self, slot: RenderSlot, render: StoredRender | None) -> None:
        """For the next process. None drops the one that was kept."""
        ...

    def capabilities(self) -> Capabilities: ...

    def lookup(self, path: str, accept: str) -> tuple[int, str, bytes]:
        """Answer one of Helm's GET requests with status, content type and body.

        A chart's deleted Secret is answered from its base, since this pass restores it.
        """
        ...
