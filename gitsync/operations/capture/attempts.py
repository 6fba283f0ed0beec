"""Every way to write one edit, best first. These are guesses: only the proof decides."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from gitsync.masking.places import Redactor
from gitsync.model.caching import cached_property
from gitsync.model.desired import Manifest
from gitsync.model.fields import ABSENT, get, put
from gitsync.model.jsondata import Json, clone, dig
from gitsync.model.outcome import KeptEdit
from gitsync.model.spec import SyncSpec
from gitsync.model.sync_object import SYNC
from gitsync.operations.capture.chart_values import all_values, value_guesses
from gitsync.operations.capture.charts import at_value, in_chart_patches, in_values, unit_of
from gitsync.operations.capture.kustomized import generator_of, on_top, where_it_is_set
from gitsync.operations.capture.order import put_in_order
from gitsync.operations.capture.overlaid import on_top_in_overlay, where_the_overlay_sets_it
from gitsync.operations.capture.own_files import in_included_file
from gitsync.operations.capture.patches import Wish
from gitsync.operations.capture.places import Attempt, Declaration, SpecPart, declarations_of, in_manifest
from gitsync.operations.capture.proof import Render, without_mark
from gitsync.operations.capture.result import FromExpression, Unmapped
from gitsync.operations.capture.secrecy import is_secret
from gitsync.operations.capture.sharing import Readers
from gitsync.operations.capture.spec_parts import chart_in, overlay_in
from gitsync.operations.capture.sync_sets import in_item
from gitsync.operations.capture.translated import MadePart
from gitsync.render.expressions.filling import touches
from gitsync.render.files import Files
from gitsync.render.kustomize.overlay import Overlay
from gitsync.render.reader import Reader

_NO_SECRET_IN_PATCH = "the value is secret, and only a patch could set it"
_IN_OWN_FILE = "set it in a file of this Sync's own that SOPS encrypts"


class Places:
    """The places for one edit. Each route raises Unmapped when it is clear that no further one of its own will do."""

    def __init__(self, files: Files, readers: Readers, render: Render, edit: KeptEdit, spec: Json) -> None:
        self._files, self._render, self._edit, self._spec = files, render, edit, spec
        self._manifest = manifest = render.manifests[render.key_of(edit)]
        self._overlays = sorted(
            readers.overlays_with(manifest.source.file), key=lambda each: -_likeness(each, manifest)
        )
        self._declarations = declarations_of(files, manifest)
        self._overlay = overlay_in(files, spec, manifest)
        self._values = render.values_of(edit) or (manifest if manifest.origin == "values" else None)
        self._chart = next((each for each in self._declarations if each.body.get("kind") == "Chart"), None)
        self.is_made = bool(manifest.made_from or (self._values and self._values.made_from))  # by a dialect
        if self._values and self._values.made_from:
            self._chart, self._overlays = MadePart.of(self._values), []
        elif self._values and not self._declarations:
            self._chart = chart_in(files, spec, self._values.declared)
        elif manifest.declared.kind == "Chart":
            self._chart = None

    def in_files(self) -> Iterator[Attempt]:
        """The inline chart counts as the file that it stands for."""
        files, edit, manifest = self._files, self._edit, self._manifest
        if manifest.made_from and manifest.origin != "values":
            yield [MadePart.of(manifest).write(edit.field, edit.value)]
            return
        if self._chart:
            yield from self._through_chart(self._chart)
            return
        for declaration in self._declarations:
            if declaration.body.get("kind") == "SyncSet" and manifest.declared.type == SYNC:
                yield from in_item(files, declaration, edit)
            if declaration.body.get("kind") == manifest.declared.kind:
                yield from in_included_file(files, declaration, edit)
                if not self._overlays:
                    yield in_manifest(declaration, edit)
        for overlay in self._overlays:
            yield from where_it_is_set(files, overlay, manifest, edit, self._wish)
        if self._overlays:
            _refuse_secret(edit, self._wish, _IN_OWN_FILE)
        for overlay in self._overlays:
            for wish in self._wishes:
                yield from on_top(files, overlay, wish, generator_of(files, manifest))

    def where_the_overlay_sets_it(self) -> Iterator[Attempt]:
        if (
            self._overlay.body["spec"]
            and self._manifest.origin != "values"
            and not (is_secret(self._edit) or self.is_made)
        ):
            for wish in self._wishes:
                yield from where_the_overlay_sets_it(self._files, self._overlay, wish)

    def on_top_in_overlay(self) -> Iterator[Attempt]:
        if self._chart and self._manifest.origin != "chart":
            wishes = [wish for _, wish in self._patches_of_chart(self._chart) if wish]
        else:
            _refuse_secret(self._edit, self._wish, _IN_OWN_FILE)
            wishes = self._wishes
        for wish in wishes:
            yield from on_top_in_overlay(self._files, self._overlay, wish)

    @cached_property
    def _wish(self) -> Wish:
        id, after, edit = self._manifest.declared, self._manifest.body, self._edit
        put_in_order(after, edit.field, edit.value, edit.live)
        twins = [other for other in self._render.manifests if (other.kind, other.name) == (id.kind, id.name)]
        target = {"group": id.group, "kind": id.kind, "name": without_mark(id.name), "namespace": id.namespace}
        for part in ("group", "namespace"):
            if not target[part] or len({getattr(other, part) for other in twins}) < 2:
                del target[part]
        return Wish(self._manifest.body, after, edit.field, target)

    @cached_property
    def _wishes(self) -> list[Wish]:
        """A patch sees a name before the Sync's overlay has changed it, and before its variables are filled in."""
        name, own = self._wish.target["name"], self._overlay.body["spec"]
        if not self._chart:
            name = name.removeprefix(own.get("namePrefix") or "").removesuffix(own.get("nameSuffix") or "")
        written = [str(dig(each.body, "metadata", "name")) for each in self._declarations[:1] if not self._chart]
        names = [_pattern(each) for each in written if "${" in each] or [name]
        return [replace(self._wish, target=self._wish.target | {"name": each}) for each in names]

    def _through_chart(self, chart: Declaration) -> Iterator[Attempt]:
        """A Chart that kustomize builds is an object like any other, so an overlay can patch it in turn."""
        if not self._overlays:
            yield from self._in_chart(chart)
            return
        for attempt, wish in self._patches_of_chart(chart):
            yield attempt
            if wish:
                for overlay in self._overlays:
                    yield from on_top(self._files, overlay, wish)

    def _patches_of_chart(self, chart: Declaration) -> Iterator[tuple[Attempt, Wish | None]]:
        """Each way to write it into the Chart as that is built, and the same as a patch, if one could say it."""
        options = self._files.options
        options = replace(options, spec=options.spec and SyncSpec.read(self._spec))
        for unit in (unit for unit in Reader().read(self._files.tree, options).charts if unit.source == chart.source):
            body = unit.unfilled.body if unit.unfilled else unit.chart.to_json()
            name = str(get(chart.body, ("metadata", "name"))) if options.spec and options.spec.overlay else ""
            target = {"kind": "Chart", "name": _pattern(name or body["metadata"]["name"])}
            for attempt in filter(None, self._in_chart(replace(chart, body=body))):
                write, *more = attempt
                path = write.path[len(chart.at) :]
                if write.file == chart.file and not (more or write.secret or touches(unit.secret, path)):
                    put(after := clone(body), path, write.value)
                    yield attempt, Wish(body, after, path, target)
                else:
                    yield attempt, None

    def _in_chart(self, chart: Declaration) -> Iterator[Attempt]:
        if self._manifest.origin != "chart":
            yield from self._with_its_source(chart, in_values(self._files, chart, self._edit))
            return
        _refuse_secret(self._edit, self._wish, "set it through the chart's values")
        if self._files.options.has_dialect and self._values:
            values = all_values(self._files, unit_of(chart), self._values)
            for path, value in value_guesses(values, self._values, self._manifest, self._edit):
                with suppress(FromExpression):
                    yield from self._with_its_source(chart, at_value(self._files, chart, path, value))
        yield from self._with_its_source(chart, in_chart_patches(self._files, chart, self._wish))

    def _with_its_source(self, chart: Declaration, attempts: Iterator[Attempt]) -> Iterator[Attempt]:
        """A dialect may have found a chart of which the spec says nothing yet."""
        is_unstated = isinstance(chart, SpecPart) and get({"spec": self._spec}, chart.place) is ABSENT
        for attempt in attempts:
            needs_source = is_unstated and any(write.into for write in attempt)
            yield [chart.write(("spec", "source"), chart.body["spec"]["source"]), *attempt] if needs_source else attempt


def _pattern(name: str) -> str:
    """A patch's target is a regular expression."""
    return re.sub(r"[^\w-]", r"\\\g<0>", name) if "${" in name else name


def _likeness(overlay: Overlay, manifest: Manifest) -> int:
    """Several overlays of one Sync may build the same file, each with a namespace or a name of its own."""
    settings, id = overlay.rewritten[overlay.file][0], manifest.declared
    affixes = (str(settings.get(key) or "") for key in ("namePrefix", "nameSuffix"))
    return sum([settings.get("namespace") == id.namespace, *(bool(each) and each in id.name for each in affixes)])


def _refuse_secret(edit: KeptEdit, wish: Wish, remedy: str) -> None:
    """A patch repeats the whole field, and the names of the items on the way to it."""
    redactor = Redactor(edit.id, edit.manifest.secret)
    holds_secret = is_secret(edit) or redactor.is_secret(edit.field)
    if (holds_secret and wish.sets_a_value) or redactor.field(edit.field) != Redactor(edit.id, ()).field(edit.field):
        raise Unmapped(_NO_SECRET_IN_PATCH, remedy)
