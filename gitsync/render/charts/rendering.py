"""Rendering a release, and learning from further renders which of its fields are random and which are secret."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from gitsync.model.caching import cached_property
from gitsync.model.desired import Capabilities, ChartRun, Manifest, Waiting, Withheld
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.fields import ABSENT, FieldPath, format_path, get
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, same
from gitsync.model.random_values import RandomValue
from gitsync.model.secrecy import scalars
from gitsync.render.charts.helm import HelmFailed, Template
from gitsync.render.charts.lookup import BLIND, Lookups
from gitsync.render.charts.marking import with_marks
from gitsync.render.charts.objects import (
    Objects,
    counterparts,
    differences,
    every_field,
    read_objects,
    shared_id,
    with_steady_name,
    with_twins,
    without_names,
)
from gitsync.render.charts.package import Package
from gitsync.render.charts.patching import PatchFailed, patched
from gitsync.render.charts.randomness import random_value, steady, steady_archive
from gitsync.render.charts.release import Release
from gitsync.render.charts.secret_names import refuse_secret_names
from gitsync.render.charts.traits import Traits, later
from gitsync.render.values import masked

_Fields = dict[ObjectId, list[FieldPath]]
_Random = dict[ObjectId, tuple[tuple[FieldPath, RandomValue], ...]]


@dataclass(frozen=True, slots=True)
class Rendered:
    manifests: tuple[Manifest, ...] = ()
    crds: tuple[Manifest, ...] = ()  # from crds/ folders
    waiting: Waiting | None = None
    warnings: tuple[Problem, ...] = ()
    withheld: tuple[Withheld, ...] = ()
    overlaid: frozenset[str] = frozenset()  # the patches and images of the Sync's overlay that it has taken
    is_random: bool = False  # a second render has given other objects


class TemplateError(Refused):
    """The chart does not render from these values."""


@dataclass(frozen=True, eq=False)
class Rendering:
    release: Release
    package: Package
    values: Json = field(repr=False)
    traits: Traits  # of the chart and the values
    run: ChartRun
    upgrade: bool
    capabilities: Capabilities | None
    lookups: Lookups | None
    validate: bool

    def render(self) -> Rendered:
        with self.lookups.proxy() if self.lookups else nullcontext("") as proxy, ThreadPoolExecutor(2) as pool:
            real = Template(
                self.release.unit.templated_as or self.release.name,
                self.release.namespace,
                self.package.archive,
                self.values,
                self.upgrade,
                self.capabilities,
                proxy,
                self.validate,
                self.run.revision,
                self.capabilities.api_versions if self.capabilities and self.traits.capabilities and not proxy else (),
            )
            looks_up = bool(proxy) and self.traits.lookup
            # Without `lookup`, a chart may refuse to upgrade: it cannot find its passwords.
            alone = replace(real, proxy=proxy and proxy + BLIND, validate=False, upgrade=self.upgrade and not looks_up)
            blind = replace(alone, values=self._masked)
            has_secrets = not same(self._masked, self.values) or self.release.patches.has_secrets
            again = pool.submit(self._probe, self._at_later_time(real)) if self.traits.random else None
            sealed = pool.submit(self._probe, blind, blind=True) if has_secrets else None
            objects, warnings = self._objects(real)
            if looks_up and not sealed and self.lookups and self.lookups.found():  # else nothing secret went in
                sealed = pool.submit(self._probe, blind, blind=True)
            if sealed:
                refuse_secret_names(self.release, objects, sealed.result())
            volatile = self._volatile(objects, again)
            is_random = any(volatile.values())
            random = self._random(objects, volatile, again, replace(alone, revision=1, upgrade=False))
            hidden = _or_everything(objects, sealed.result()) if sealed else {}
            if looks_up and sealed and again:
                self._add_checksums(volatile, hidden, sealed.result(), blind)
            withheld = self._withheld(objects, sealed.result(), blind) if sealed else ()
        if self.lookups and self.lookups.failure:
            raise self.lookups.failure
        rendered = self._rendered(objects, volatile, random, hidden, warnings)
        return replace(rendered, withheld=withheld, is_random=is_random)

    def _withheld(self, objects: Objects, sealed: Objects | GitsyncError, blind: Template) -> tuple[Withheld, ...]:
        """What the chart renders only without `lookup`. If it cannot render so, whatever `lookup` has found."""
        found = self.lookups.found() if self.lookups else set()
        if not found:
            return ()
        if isinstance(sealed, GitsyncError):
            ids = {id._replace(namespace=id.namespace or self.release.namespace) for id in found} - objects.keys()
        else:
            ids = sealed.keys() - objects.keys()
            if ids and self.upgrade:  # that render was an install, which may have objects of its own
                as_upgrade = self._probe(replace(blind, upgrade=True))
                ids = ids if isinstance(as_upgrade, GitsyncError) else ids & as_upgrade.keys()
        return tuple(Withheld(id, self.run, self.release.unit.source) for id in sorted(ids) if id == shared_id(id))

    @cached_property
    def _masked(self) -> Json:
        return masked(self.values, self.release.secret, self.release.secret_texts)

    def _at_later_time(self, template: Template) -> Template:
        return replace(template, archive=self.package.later_archive, values=later(template.values), validate=False)

    def _objects(self, template: Template, *, blind: bool = False) -> tuple[Objects, list[str]]:
        """A `blind` render goes without the secret patches, so that what they change counts as secret."""
        bare = bool(self.release.unit.templated_as)
        try:
            objects, warnings = read_objects(template.run(), self.release.namespace, bare=bare)
            patches = self.release.patches.without_secrets() if blind else self.release.patches
            objects, more = patched(objects, patches, self.release.namespace, self._secrets)
        except HelmFailed as failure:
            raise self._explained(failure) from None
        except PatchFailed as failure:
            raise TemplateError([Problem(f"Chart {self.run.release}: {failure}", failure.source)]) from None
        return objects, warnings + more

    def _probe(self, template: Template, *, blind: bool = False) -> Objects | GitsyncError:
        try:
            return self._objects(template, blind=blind)[0]
        except GitsyncError as error:
            return error

    def _secrets(self) -> set[str]:
        secrets = set(self.release.secret_texts)
        secrets.update(text for path in self.release.secret for text in scalars(get(self.values, path)))
        if self.lookups:
            secrets.update(self.lookups.texts(), [self.lookups.token])
        return secrets

    def _explained(self, failure: HelmFailed) -> GitsyncError:
        if self.lookups and self.lookups.failure:
            return self.lookups.failure
        cause, place = failure.explain(self._secrets())
        within = place.partition("/")[2]
        folder = self.package.origin.folder
        own = within.partition(":")[0] in self.package.folders.get(folder, ()) and not self.package.origin.repo
        source = f"{folder}/{within}".lstrip("/") if own else ""
        where = f" ({self.release.unit.source})" if own else ""
        return TemplateError([Problem(f"Chart {self.run.release}{where}: {cause}", source)])

    def _volatile(self, objects: Objects, again: Future[Objects | GitsyncError] | None) -> _Fields:
        if again is None:
            return {}
        other = again.result()
        if isinstance(other, GitsyncError):
            raise other  # with nothing frozen, every render would replace the chart's passwords
        return {id: paths or [] for id, paths in differences(objects, other).items()}

    def _random(
        self, objects: Objects, volatile: _Fields, again: Future[Objects | GitsyncError] | None, alone: Template
    ) -> _Random:
        other = again.result() if again and any(volatile.values()) else None
        if not isinstance(other, dict):
            return {}
        still = self._probe(replace(alone, archive=steady_archive(alone.archive), values=steady(alone.values)))
        twins = [counterparts(objects, each if isinstance(each, dict) else {}) for each in (other, still)]
        found = {}
        for id in (id for id, paths in volatile.items() if paths):
            bodies = [each[id].manifest.body if id in each else None for each in (objects, *twins)]
            values = ((path, random_value(id, path, *(get(body, path) for body in bodies))) for path in volatile[id])
            found[id] = tuple((path, value) for path, value in values if value)
        return found

    def _add_checksums(
        self, volatile: _Fields, hidden: _Fields, sealed: Objects | GitsyncError, blind: Template
    ) -> None:
        """An annotation that sums a random Secret is steady once `lookup` finds that Secret, but at another value.

        Frozen, it does not restart the pods right after their install. Real changes restart them all the same.
        """
        suspects = {(id, path) for id, paths in hidden.items() for path in paths if "annotations" in path}
        if isinstance(sealed, GitsyncError) or all(path in volatile[id] for id, path in suspects):
            return
        if not isinstance(other := self._probe(blind, blind=True), GitsyncError):
            for id, paths in differences(sealed, other).items():
                for path in paths or ():
                    if (id, path) in suspects and path not in volatile[id]:
                        volatile[id].append(path)

    def _rendered(
        self, objects: Objects, volatile: _Fields, random_values: _Random, hidden: _Fields, warnings: list[str]
    ) -> Rendered:
        manifests: dict[bool, dict[ObjectId, Manifest]] = {False: {}, True: {}}
        values_secret = self.release.values_secret
        for id, made in objects.items():
            random = without_names(volatile.get(id, []))
            random_name = len(random) != len(volatile.get(id, []))
            if random_name and not made.runs:
                warnings.append(f"{made.template} gives a {id.kind} a random name, so each render replaces it")
            derived = [path for path in without_names(hidden.get(id, [])) if path not in random]
            manifest = replace(
                with_steady_name(made, self.release.name) if random_name and made.runs else made.manifest,
                source=self.release.unit.source,
                origin="chart",
                secret=(*derived, *random),
                placeholders=tuple(derived)
                if values_secret.placeholders or self.release.patches.has_placeholders
                else (),
                volatile=tuple(random),
                adopts=values_secret.adopts,
                chart=self.run,
                random=random_values.get(id, ()),
                crds=self.release.chart.spec.crds if made.is_crd_file else "",
            )
            manifests[made.is_crd_file][id] = with_marks(manifest, self.run.marks)
        for above, name, alias, in_defaults in self.package.aliases:
            if in_defaults or get(self.values, (*above, name)) is not ABSENT:
                wrong, right = format_path((*above, name)), format_path((*above, alias))
                warnings.append(
                    f"Helm ignores the values under {wrong}: that dependency has an alias; move them to {right}"
                )
        problems = (Problem(f"Chart {self.run.release}: {text}", self.release.unit.source) for text in warnings)
        own, crds = (tuple(with_twins(manifests[is_crd]).values()) for is_crd in (False, True))
        return Rendered(own, crds, None, tuple(problems))


def _or_everything(objects: Objects, sealed: Objects | GitsyncError) -> _Fields:
    """Where the objects differ from a render without secrets. What cannot be compared counts as secret."""
    found = differences(objects, {} if isinstance(sealed, GitsyncError) else sealed)
    return {
        id: every_field(objects[id].manifest) if paths is None and not objects[id].is_crd_file else paths or []
        for id, paths in found.items()
    }
