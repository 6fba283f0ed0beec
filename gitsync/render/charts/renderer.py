"""Rendering Charts, and only when their files, their merged values or the Secrets they read changed."""

import hashlib
import math
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from gitsync.masking.places import secret_edits
from gitsync.model.desired import Capabilities, ChartRun, Manifest, RenderSlot, Resolver, StoredRender, Waiting
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.jsondata import Json, dig, dumps, same
from gitsync.model.kinds import ChartSpec
from gitsync.model.location import Location
from gitsync.model.secrecy import decoded, scalars
from gitsync.render.charts.finishing import finished
from gitsync.render.charts.lookup import Lookups, SecretsRead, unchanged
from gitsync.render.charts.package import Origin, Package, build_package, origin_of
from gitsync.render.charts.release import Release
from gitsync.render.charts.rendering import Rendered, Rendering, TemplateError
from gitsync.render.charts.stored import key_of, restored, to_store
from gitsync.render.charts.traits import Traits, traits_of
from gitsync.render.files import Files
from gitsync.render.kustomize.aims import missed
from gitsync.render.recent import Recent
from gitsync.render.values import VALUES_KEY
from gitsync.yaml.reader import read_documents

if TYPE_CHECKING:
    from gitsync.render.overlays.effect import Effect


class _Values(NamedTuple):
    data: Json
    digest: str
    traits: Traits


@dataclass(slots=True)
class _Kept:
    outcome: Rendered | tuple[Problem, ...]
    source: Location
    secrets_read: SecretsRead = field(repr=False)
    stored: StoredRender | None = None


class Renderer:
    """Runs helm for Releases, from any thread. A result is used again only while its inputs are the same."""

    def __init__(self) -> None:
        self._packages: Recent[Origin, tuple[Package, object]] = Recent()  # with the Tree it was last checked against
        self._values: Recent[tuple[Release, str], _Values] = Recent()
        self._renders: Recent[tuple[object, ...], _Kept] = Recent()
        self._labelled: Recent[tuple[Manifest, bytes], Manifest] = Recent()
        self._finishes: Recent[tuple[tuple[Manifest, ...], bytes], tuple[Manifest, ...]] = Recent()
        self._building: dict[Origin, threading.Lock] = {}
        self.expiries: list[float] = []  # by time.monotonic(), of this pass's charts whose version a range chose

    def next_pass(self) -> None:
        for cache in (self._packages, self._values, self._renders, self._labelled, self._finishes):
            cache.next_pass()
        self._building.clear()
        self.expiries = []

    def render(self, release: Release, files: Files, resolver: Resolver | None) -> Rendered:
        rendered = self._render(release, files, resolver)
        own_images = [image.name for image in release.chart.spec.images]
        warnings = [*missed(release.unit.aims, rendered.manifests, own_images)]
        for what in release.left_out:
            message = f"the Chart is rendered without {what}, which only the cluster has"
            warnings.append(Problem(message, release.unit.source))
        spec = release.chart.spec
        if spec.labels or spec.annotations or spec.skip_hooks:
            rendered = replace(
                rendered, manifests=self._finished(rendered.manifests, spec), crds=self._finished(rendered.crds, spec)
            )
        if overlay := release.unit.overlay:
            rendered = replace(rendered, manifests=tuple(self._with_labels(m, overlay) for m in rendered.manifests))
        return replace(rendered, warnings=(*rendered.warnings, *warnings))

    def _finished(self, manifests: tuple[Manifest, ...], spec: ChartSpec) -> tuple[Manifest, ...]:
        key = (manifests, dumps([spec.labels, spec.annotations, spec.skip_hooks]))
        return self._finishes.get(key) or self._finishes.put(key, finished(manifests, spec))

    def _with_labels(self, manifest: Manifest, overlay: "Effect") -> Manifest:
        if not (overlay.spec.labels or overlay.spec.annotations):
            return manifest
        key = (manifest, dumps([overlay.spec.labels, overlay.spec.annotations]))
        return self._labelled.get(key) or self._labelled.put(key, overlay.labelled(manifest))

    def _render(self, release: Release, files: Files, resolver: Resolver | None) -> Rendered:
        package = self._package(release, files)
        if resolver and release.chart.spec.storage_namespace:
            resolver.note_storage(f"{release.namespace}/{release.name}", release.chart.spec.storage_namespace)
        secret = release.values_secret
        in_git = self._parsed(release, secret.body["data"][VALUES_KEY])
        try:
            body = resolver.settled(secret) if resolver else None
            values = self._parsed(release, dig(body, "data", VALUES_KEY)) if body else in_git
        except _BrokenValues as error:
            return _held(release, f"its live values {error}")
        typed = secret_edits(in_git.data, values.data, release.secret) if values is not in_git else []
        edited = replace(release, secret=tuple(dict.fromkeys((*release.secret, *sorted(typed, key=str)))))
        try:
            return self._overlaid(edited, package, values, files, resolver)
        except TemplateError as error:
            if release.left_out:
                reason = f"it needs its valuesFrom, and so a cluster, to render ({error.problems[0].message})"
                return Rendered(waiting=Waiting(release.id, release.unit.source, reason))
            if same(values.data, in_git.data):
                raise
            # A person's edit must not refuse the revision, and with it every other object. Git's own faults do.
            self._overlaid(release, package, in_git, files, resolver)
            return _held(release, f"it does not render with the edits to its live values ({error.problems[0].message})")

    def _package(self, release: Release, files: Files) -> Package:
        assert release.source
        origin = origin_of(release.source, release.unit, files, release.login)
        with self._building.setdefault(origin, threading.Lock()):
            package, tree = self._packages.get(origin) or (None, None)
            if package is None or package.expired or not (tree is files.tree or package.is_current(files)):
                package = build_package(origin, files)
            if math.isfinite(package.expires):
                self.expiries.append(package.expires)
            return self._packages.put(origin, (package, files.tree))[0]

    def _parsed(self, release: Release, encoded: str | None) -> _Values:
        if encoded is None:
            raise _BrokenValues(f"have no key {VALUES_KEY}")
        if known := self._values.get((release, encoded)):
            return known
        data = release.values if encoded == release.values_secret.body["data"][VALUES_KEY] else _read_live(encoded)
        values = _Values(data, hashlib.sha256(dumps(data)).hexdigest(), traits_of(scalars(data)))
        return self._values.put((release, encoded), values)

    def _overlaid(
        self, release: Release, package: Package, values: _Values, files: Files, resolver: Resolver | None
    ) -> Rendered:
        """A render as a first install, which is the same in every pass, shows what the Sync's overlay is aimed at."""
        overlay, taken = release.unit.overlay, frozenset[str]()
        if overlay and overlay.aims_at_objects:
            with suppress(TemplateError):  # the real render says what is wrong
                plain = self._with_values(release, package, values, files, resolver, as_install=True)
                patches, taken = overlay.added_to(release.patches, plain.manifests + plain.crds)
                release = replace(release, patches=patches)
        return replace(self._with_values(release, package, values, files, resolver), overlaid=taken)

    def _with_values(
        self,
        release: Release,
        package: Package,
        values: _Values,
        files: Files,
        resolver: Resolver | None,
        *,
        as_install: bool = False,
    ) -> Rendered:
        inputs = hashlib.sha256(f"{package.digest} {values.digest}{release.patches.digest}".encode()).hexdigest()
        name = f"{release.namespace}/{release.name}"
        spec, bare = release.chart.spec, release.unit.templated_as
        as_install |= bool(bare)
        revision = resolver.revision(name, inputs) if resolver and not as_install else 1
        after = tuple(tuple(each.labels.items()) for each in spec.depends_on)
        run = ChartRun(name, inputs, release.values_secret.declared, revision, release.marks, after)
        traits = package.traits | values.traits
        upgrade = resolver.is_upgrade(run.release, inputs) if resolver and not as_install else False
        capabilities = _as_told(resolver.capabilities() if resolver else None, spec)
        placeholders = bool(release.values_secret.placeholders)
        marks = (release.secret, tuple(sorted(release.secret_texts)), placeholders, release.values_secret.adopts)
        cluster = capabilities if traits.capabilities else capabilities and capabilities.kube_version
        confined = files.options.hosts is not None or not files.options.trusted
        validate = not (placeholders or release.left_out) and not (confined and package.schema_reaches_out)
        validate &= not spec.skip_schema_validation
        key = (run, upgrade, cluster, marks, release.patches, spec.crds, validate, bare)
        slot, kept = RenderSlot(name, as_install), self._renders.get(key)
        if kept is None or (resolver and not unchanged(kept.secrets_read, resolver)):
            asks = (traits.lookup or traits.capabilities) and not bare
            lookups = Lookups(resolver, capabilities) if resolver and capabilities and asks else None
            rendering = Rendering(release, package, values.data, traits, run, upgrade, capabilities, lookups, validate)
            stored_key = key_of(key, release.patches) if resolver else ""
            kept = _from_state(resolver, slot, stored_key, rendering) if resolver else None
            kept = self._renders.put(key, kept or _from_helm(stored_key, rendering))
        if resolver:
            resolver.keep_render(slot, kept.stored)
        if not isinstance(kept.outcome, Rendered):
            raise TemplateError(kept.outcome)
        if kept.source != release.unit.source:
            kept.outcome, kept.source = _moved(kept.outcome, release.unit.source), release.unit.source
        return kept.outcome


def _from_state(resolver: Resolver, slot: RenderSlot, key: str, rendering: Rendering) -> _Kept | None:
    stored, source = resolver.stored_render(slot, key), rendering.release.unit.source
    found = stored and restored(stored, rendering.run, source, resolver)
    return _Kept(found[0], source, found[1], stored) if found else None


def _from_helm(key: str, rendering: Rendering) -> _Kept:
    """`key` is empty if there is no state to keep the render in."""
    lookups, source = rendering.lookups, rendering.release.unit.source
    try:
        rendered = rendering.render()
    except Refused as error:
        if lookups and rendering.traits.lookup:  # what it lacks may yet turn up, so the next pass tries again
            raise TemplateError(error.problems) from None
        return _Kept(error.problems, source, {})
    stored = to_store(key, rendered, lookups, rendering.run) if key else None
    return _Kept(rendered, source, lookups.secrets_read() if lookups else {}, stored)


def _as_told(cluster: Capabilities | None, spec: ChartSpec) -> Capabilities | None:
    if not (spec.kube_version or spec.api_versions):
        return cluster
    version, served = cluster or ("", ())
    return Capabilities(spec.kube_version or version, tuple(spec.api_versions) or served)


class _BrokenValues(Exception):
    pass


def _read_live(encoded: str) -> Json:
    text = decoded(encoded)
    if text is None:
        raise _BrokenValues("are not text")
    try:
        documents = read_documents(text.encode(), VALUES_KEY)
    except GitsyncError as error:
        raise _BrokenValues(f"are not valid YAML, at {error.problems[0].source}") from None
    if len(documents) > 1 or not all(isinstance(document.value, dict) for document in documents):
        raise _BrokenValues("are not one YAML map")
    return dict(documents[0].value) if documents else {}


def _held(release: Release, cause: str) -> Rendered:
    secret = release.values_secret.declared
    reason = f"the Chart is left as it is: {cause}; correct {secret}, or resolve it with --take git"
    return Rendered(waiting=Waiting(release.id, release.unit.source, reason))


def _moved(rendered: Rendered, source: Location) -> Rendered:
    return Rendered(
        tuple(replace(manifest, source=source) for manifest in rendered.manifests),
        tuple(replace(manifest, source=source) for manifest in rendered.crds),
        warnings=tuple(Problem(warning.message, source) for warning in rendered.warnings),
        withheld=tuple(each._replace(source=source) for each in rendered.withheld),
    )
