"""An overlay's objects, each with the line it came from and the fields that derive from something encrypted."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from gitsync.masking.text import HIDDEN, scrub
from gitsync.model.desired import Manifest
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.fields import FieldPath
from gitsync.model.jsondata import Json, dig, dumps, loads, same
from gitsync.model.location import Location
from gitsync.model.random_values import RandomFields
from gitsync.model.succession import HASH_SUFFIX
from gitsync.render.declarations import Declarations
from gitsync.render.files import Files
from gitsync.render.kustomize.aims import aims_over
from gitsync.render.kustomize.inputs import Inputs
from gitsync.render.kustomize.overlay import Overlay
from gitsync.render.kustomize.program import BuildFailed, run_kustomize, run_or_recall
from gitsync.render.manifests import objects_in
from gitsync.yaml.reader import Document, read_documents

if TYPE_CHECKING:
    from gitsync.render.charts.package import Package

BEFORE = "gitsyncBefore"  # a field in which an object may keep the metadata that it had before it was renamed

_ORIGIN = "config.kubernetes.io/origin"
# Go's ways to print a value that scrubbing would miss: cut short, as bytes, or as a whole object.
_QUOTED_VALUES = re.compile(r"`[^`]*`|\[[0-9]+(?: [0-9]+)+\]|\[\]byte\{[^}]*\}|(?:map\[|\{\").*", re.DOTALL)
_NOISE = re.compile(r"accumulation err='accumulating resources from '[^']*': .*? must resolve to a file': ")
_NOT_TEXT = re.compile(r"type:(?:bool|int|float)\]")
_LONGEST_ERROR = 800
_IDENTITY = ("apiVersion", "kind", "name", "namespace")


@dataclass
class _Built:
    body: Json
    file: str  # that it came from, or whose generator made it; empty if remote


def build(overlay: Overlay, files: Files, declared: Declarations, earlier: Declarations | None) -> None:
    """Fills `declared`, with problems if need be. Objects that come out as in the `earlier` build stay the same."""
    try:
        for document in built_documents(overlay, files, declared):
            declared.add(document, "kustomize", files.options)
        declared.charts = [replace(each, aims=aims_over(overlay, files, each.file)) for each in declared.charts]
        keep_unchanged(declared, earlier)
    except GitsyncError as error:
        declared.fail(error, overlay.file)
        declared.cacheable &= isinstance(error, Refused) and not overlay.remote_hosts


def built_documents(overlay: Overlay, files: Files, declared: Declarations) -> Iterator[Document]:
    """One for each object that kustomize makes. Only warnings go into `declared`."""
    inputs = Inputs(overlay, files)
    declared.warnings += inputs.warnings
    sources = _Sources(overlay, inputs)
    objects = list(_objects(overlay, inputs, files))
    randoms = _random_fields([built for built, _ in objects], overlay, inputs, files)
    for (built, secret), random in zip(objects, randoms, strict=True):
        document = replace(sources.of(built), value=built.body, warnings=(), secret=secret, random=random)
        document.encrypted = bool(secret)
        document.placeholders = () if files.options.decrypt else secret
        document.secret += tuple(inputs.copies_in(built.body))
        yield document


def keep_unchanged(declared: Declarations, earlier: Declarations | None) -> None:
    if earlier:
        known = {_content(manifest): manifest for manifest in earlier.manifests}
        declared.manifests = [known.get(_content(manifest), manifest) for manifest in declared.manifests]


def _content(manifest: Manifest) -> tuple[object, ...]:
    return manifest.raw, manifest.source, manifest.secret


def _objects(overlay: Overlay, inputs: Inputs, files: Files) -> Iterator[tuple[_Built, tuple[FieldPath, ...]]]:
    """Each object with its secret paths: those that differ in a build with other values for the ciphertext."""
    decrypting = bool(inputs.sealed) and files.options.decrypt

    def run(variant: int | None) -> list[_Built]:
        content = inputs.clear() if variant is None else inputs.with_placeholders(variant)
        # The root of a Flux repository is built once to find its Kustomization, and then again as it is.
        recurs = files.options.reads_as_flux and not (inputs.sealed or overlay.remote_hosts or overlay.charts)
        return _parse((run_or_recall if recurs else run_kustomize)(overlay, content, files.options), overlay)

    try:
        try:
            objects = run(None if decrypting else 0)
        except BuildFailed:
            if not decrypting:
                raise
            run(0)  # the same failure, in words that cannot hold a decrypted value
            raise GitsyncError("kustomize fails on the decrypted values; its message is withheld") from None
    except BuildFailed as failure:
        raise Refused(
            [Problem(explain(str(failure), inputs.plaintext_secrets()), _blamed(str(failure), overlay))]
        ) from None
    variants = [1] if inputs.sealed else []
    if decrypting and any(_NOT_TEXT.search(sealed.text) for sealed in inputs.sealed.values()):
        variants.append(0)  # one stand-in for a boolean or number could equal the real value
    secret: list[dict[FieldPath, None]] = [{} for _ in objects]
    for variant in variants:
        try:
            others = run(variant)
        except BuildFailed:
            others = []
        for paths, built, other in zip(secret, objects, _counterparts(objects, others), strict=True):
            paths.update(dict.fromkeys(_differing(built.body, other, ())))
    return zip(objects, map(tuple, secret), strict=True)


def _random_fields(objects: list[_Built], overlay: Overlay, inputs: Inputs, files: Files) -> list[RandomFields]:
    if not any(chart.traits.random for chart in overlay.charts.values()):
        return [() for _ in objects]
    from gitsync.render.kustomize.random_fields import random_fields  # only an overlay with such a chart pays for it

    content = inputs.clear() if files.options.decrypt else inputs.with_placeholders(0)

    def rebuild(change: "Callable[[Package], Package]", *, is_needed: bool = False) -> list[Json]:
        charts = {name: change(chart) for name, chart in overlay.charts.items()}
        try:
            return _counterparts(objects, _parse(run_kustomize(overlay, content, files.options, charts), overlay))
        except BuildFailed:
            if is_needed:  # its words could quote a decrypted value
                raise GitsyncError("a second build fails, so the random values of helmCharts cannot be kept") from None
            return [{} for _ in objects]

    return random_fields([built.body for built in objects], partial(rebuild, is_needed=True), rebuild)


def _parse(output: bytes, overlay: Overlay) -> list[_Built]:
    keep_origin = "originAnnotations" in (overlay.rewritten[overlay.file][0].get("buildMetadata") or ())
    objects = []
    # Document by document: the limit on a file's size is not meant for a whole overlay.
    for part in output.split(b"\n---\n"):
        try:
            documents = read_documents(part, overlay.file)
        except GitsyncError as error:
            raise GitsyncError(f"in kustomize's output: {error.problems[0].message}") from None
        for document in documents:
            annotations = dig(document.value, "metadata", "annotations") or {}
            text = annotations.get(_ORIGIN, "") if keep_origin else annotations.pop(_ORIGIN, "")
            origin: Any = next((found.value for found in read_documents(text.encode(), overlay.file)), {})
            path = "" if dig(origin, "repo") else dig(origin, "path") or dig(origin, "configuredIn") or ""
            file = posixpath.normpath(posixpath.join(overlay.folder, str(path))) if path else ""
            objects.append(_Built(document.value, file))
    return objects


def _identity(built: _Built) -> tuple[str, ...]:
    name = str(dig(built.body, "metadata", "name"))
    place = (built.body.get("apiVersion"), built.body.get("kind"), dig(built.body, "metadata", "namespace"))
    return (*map(str, place), HASH_SUFFIX.sub("", name))


def _counterparts(objects: list[_Built], others: list[_Built]) -> list[Json]:
    """For each object the same one from another build, or an empty map.

    A generated name ends in a hash of the content. Names are never secret, so they are made to agree.
    """
    by_identity = {_identity(other): other.body for other in others}
    paired = [by_identity.get(_identity(built), {}) for built in objects]
    text = dumps(paired)
    for built, other in zip(objects, paired, strict=True):
        ours, theirs = dig(built.body, "metadata", "name"), dig(other, "metadata", "name")
        if theirs and theirs != ours:
            text = text.replace(dumps(theirs)[1:-1], dumps(ours)[1:-1])
    renamed: list[Json] = loads(text)
    return renamed


def _differing(ours: Any, theirs: Any, path: FieldPath) -> Iterator[FieldPath]:
    """List items go by position, since an item's name could itself be secret."""
    if same(ours, theirs):
        return
    if path in ((), ("metadata",)):
        for key in (key for key in ours if key not in _IDENTITY):
            yield from _differing(ours[key], dig(theirs, key), (*path, key))
    elif isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        for key in ours:
            yield from _differing(ours[key], theirs[key], (*path, key))
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, item in enumerate(ours):
            yield from _differing(item, theirs[index], (*path, index))
    elif ours != {}:
        yield path


class _Sources:
    """kustomize names only an object's file. Its document is the one of that kind whose name fits best."""

    def __init__(self, overlay: Overlay, inputs: Inputs) -> None:
        self._fallback = Document(None, overlay.file, 1)
        self._known: dict[tuple[str, str], dict[str, Document]] = {}
        for (file, kind, name), source in overlay.generators.items():
            self._known.setdefault((file, kind), {})[name] = _at(source)
        for file, documents in inputs.documents.items():
            for document in documents:
                for body, path in objects_in(document.value):
                    names = self._known.setdefault((file, str(dig(body, "kind"))), {})
                    place = _at(document.locate(path)) if path else document
                    name = str(dig(body, "metadata", "name"))
                    names.setdefault(name, place)
                    names[f"{dig(body, 'metadata', 'namespace')}/{name}"] = place

    def of(self, built: _Built) -> Document:
        names = self._known.get((built.file, str(built.body.get("kind"))))
        if not names:
            return self._fallback
        metadata = built.body.get(BEFORE) or built.body.get("metadata")
        name = str(dig(metadata, "name"))
        exact = names.get(f"{dig(metadata, 'namespace')}/{name}") or names.get(name)
        return exact or names[max(names, key=lambda known: len(known) if known in name else 0)]


def _at(source: Location) -> Document:
    return Document(None, source.file, source.line)


def explain(words: str, secrets: Iterable[str]) -> str:
    words = "\n".join(line for line in words.splitlines() if not line.startswith("# Warning"))
    words = _QUOTED_VALUES.sub(HIDDEN, scrub(_NOISE.sub("", words), secrets))
    words = " ".join(words.removeprefix("Error: ").split())
    return "kustomize: " + (words if len(words) <= _LONGEST_ERROR else words[:_LONGEST_ERROR] + "...")


def _blamed(words: str, overlay: Overlay) -> str:
    """The innermost kustomization that the message names."""
    named = re.findall(r"accumulation of (?:path|component) '([^']*)'", words)
    files = [file for folder in named for file in overlay.rewritten if posixpath.dirname(file) == folder]
    return next((file for file in reversed(files) if "ustomization" in posixpath.basename(file)), overlay.file)
