"""The content that kustomize is given: in the clear, or with stand-ins for everything encrypted."""

from collections.abc import Iterator
from typing import Any

from gitsync.masking.secrets import SHORTEST_ANYWHERE
from gitsync.masking.text import Finder, as_bytes
from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.fields import FieldPath
from gitsync.model.jsondata import Json, clone, dig, leaves
from gitsync.model.secrecy import scalars
from gitsync.model.sync_object import SYNC
from gitsync.render import sops
from gitsync.render.files import Files
from gitsync.render.kustomize.computed import hide_computed
from gitsync.render.kustomize.dates import quote_dates
from gitsync.render.kustomize.overlay import Overlay, relative_to
from gitsync.render.kustomize.schema import EMPTY_SCHEMA, SCHEMA_FILE, can_do_without
from gitsync.render.manifests import CIPHERTEXT, is_template, objects_in
from gitsync.render.shared_parse import committed_documents
from gitsync.yaml.reader import Document, decode, read_documents
from gitsync.yaml.writer import to_yaml

UNNAMED = "gitsync-unnamed-"  # with a number, the name under which a hook with `generateName` goes through kustomize
PLACED = "gitsyncPlaced"  # a field on an object that has been given its namespace only for kustomize's sake


class Inputs:
    """Raises Refused with the problems of every file, each at its own line, which kustomize would not name."""

    def __init__(self, overlay: Overlay, files: Files) -> None:
        self.documents: dict[str, list[Document]] = {}  # of resources and patches
        self.sealed: dict[str, sops.Sealed] = {}
        self.warnings: list[Problem] = []
        self._overlay = overlay
        self._options = files.options
        self._plain = {path: _joined(self._with_origins(path, values)) for path, values in overlay.rewritten.items()}
        self._clear: dict[str, bytes] = {}
        self._numbers = {path: number for number, path in enumerate(overlay.inputs)}
        if any(chart.traits.lookup for chart in overlay.charts.values()):
            cause = "in helmCharts, `lookup` finds nothing; if the chart needs it, declare it as a Chart"
            self.warnings.append(Problem(cause, overlay.file))
        errors = []
        for path, data in files.raw(path for path in overlay.inputs if path not in overlay.rewritten).items():
            try:
                self._add(path, data)
            except GitsyncError as error:
                errors.append((error, path))
        if errors:
            raise Refused.of(errors)
        if can_do_without(overlay, self.documents):
            own = self._with_origins(overlay.file, overlay.rewritten[overlay.file])[0]
            self._plain[overlay.file] = _joined([own | {"openapi": {"path": relative_to(SCHEMA_FILE, overlay.folder)}}])
            self._plain[SCHEMA_FILE] = EMPTY_SCHEMA

    def _with_origins(self, path: str, values: list[Any]) -> list[Any]:
        if path != self._overlay.file:
            return values
        asked = values[0].get("buildMetadata") or []
        return [{**values[0], "buildMetadata": [*asked, "originAnnotations"] if isinstance(asked, list) else asked}]

    def _add(self, path: str, data: bytes) -> None:
        holds_objects = self._overlay.inputs[path] == "objects"
        if sealed := sops.recognise(data, path):
            self.sealed[path] = sealed
            if holds_objects:
                documents = self.documents[path] = sealed.documents(self._options)
                self._clear[path] = self._objects_of(path, documents)
                message = "it is left out, because its kind or name is encrypted and nothing is decrypted here"
                self.warnings += [Problem(message, d.source) for d in documents if not sops.names_itself(d)]
            elif self._options.decrypt:
                self._clear[path] = sealed.decrypted(self._options)
        elif path in self._overlay.loose:
            self.documents[path] = committed_documents(data, path)
            self._plain[path] = self._objects_of(path, self.documents[path])
        elif holds_objects:
            self.documents[path] = committed_documents(data, path)
            _require_names(self.documents[path])
            self._plain[path] = quote_dates(decode(data, path).replace("\n\ufeff", "\n")).encode()
        elif CIPHERTEXT.encode() in data:
            raise GitsyncError("it holds SOPS ciphertext, but no `sops` block to decrypt it with; encrypt it anew")
        else:
            self._plain[path] = data

    def _objects_of(self, path: str, documents: list[Document]) -> bytes:
        if path not in self._overlay.loose:
            return _joined([document.value for document in documents])
        bodies = (body for each in documents if sops.names_itself(each) for body, _ in objects_in(each.value))
        return _joined([self._fit_for_kustomize(body, path, number) for number, body in enumerate(bodies)])

    def _fit_for_kustomize(self, body: Json, path: str, number: int) -> Json:
        """kustomize needs a name, and would make the text "null" of an empty label or annotation."""
        if not isinstance(metadata := body.get("metadata"), dict):  # one with variables has not been checked yet
            return body
        metadata["name"] = metadata.get("name") or f"{UNNAMED}{self._numbers[path]:05}-{number:05}"
        if self._overlay.loose_namespace and not metadata.get("namespace") and body.get("kind") != SYNC[1]:
            metadata["namespace"], body[PLACED] = self._overlay.loose_namespace, True
        for entries in (metadata.get("labels"), metadata.get("annotations")):
            if isinstance(entries, dict):
                entries.update({key: "" for key, value in entries.items() if value is None})
        if is_template(body):
            hide_computed(body := clone(body))
        return body

    def clear(self) -> dict[str, bytes]:
        return self._plain | self._clear

    def with_placeholders(self, variant: int) -> dict[str, bytes]:
        return self._plain | {path: self._stand_in(path, sealed, variant) for path, sealed in self.sealed.items()}

    def _stand_in(self, path: str, sealed: sops.Sealed, variant: int) -> bytes:
        role = self._overlay.inputs[path]
        if role == "objects":
            documents = sealed.placeholder_documents(variant, self.documents[path] if self._options.decrypt else None)
            return self._objects_of(path, [document for document in documents if sops.names_itself(document)])
        if role == "env" and sealed.format != "dotenv":  # even its keys are unknown
            return f"ENCRYPTED_{variant}=".encode() + sealed.with_placeholders(variant).replace(b"\n", b" ")
        return sealed.with_placeholders(variant)

    def plaintext_secrets(self) -> Iterator[str]:
        """The values of Secrets that stand unencrypted in the overlay's files."""
        for path in self._overlay.secret_inputs & self._plain.keys():
            text = self._plain[path].decode(errors="replace")
            yield text
            yield from (line.partition("=")[2] for line in text.splitlines())
        for documents in self.documents.values():
            for document in documents:
                yield from _secrets_in(document.value)
        for values in self._overlay.rewritten.values():
            for value in values:
                yield from _secrets_in(value)

    def copies_in(self, body: Json) -> list[FieldPath]:
        """The fields of a built object to which `replacements` or `vars` have copied an unencrypted Secret's value."""
        if body.get("kind") == "Secret" or not self._copyable.values:
            return []
        return [
            path
            for path, leaf in leaves(body)
            if any(hit.spellings[-1] not in self._outside_secrets for hit in self._copyable.hits(as_bytes(str(leaf))))
        ]

    @cached_property
    def _copyable(self) -> Finder:
        copies = any(word in data for data in self._plain.values() for word in (b"replacements", b"vars", b"Replacem"))
        values = map(as_bytes, self.plaintext_secrets() if copies else ())
        return Finder(value for value in values if len(value) >= SHORTEST_ANYWHERE)

    @cached_property
    def _outside_secrets(self) -> bytes:
        overlay = self._overlay
        documents = [each.value for documents in self.documents.values() for each in documents]
        documents += [value for values in overlay.rewritten.values() for value in values]
        bodies = [body for value in documents for body, _ in objects_in(value)]
        plain = [
            body
            | {"secretGenerator": None}
            | ({"data": None, "stringData": None} if body.get("kind") == "Secret" else {})
            for body in bodies
            if isinstance(body, dict) and body.get("kind") != "SecretGenerator"
        ]
        others = self._plain.keys() - self.documents.keys() - overlay.rewritten.keys() - overlay.secret_inputs
        return b"\0".join([*map(as_bytes, scalars(plain)), *(self._plain[path] for path in others)])


def _require_names(documents: list[Document]) -> None:
    """The commonest mistake, for which kustomize names no line."""
    for document in documents:
        for body, path in objects_in(document.value):
            if dig(body, "apiVersion") and dig(body, "kind") and not dig(body, "metadata", "name"):
                raise GitsyncError("metadata.name is missing", source=document.locate(path))


def _secrets_in(value: Any) -> Iterator[str]:
    """In a Secret, a patch that may be for one, or a kustomization."""
    for body, _ in objects_in(value):
        if isinstance(body, list):
            yield from scalars([dig(operation, "value") for operation in body])
        elif isinstance(body, dict):
            if body.get("kind") == "Secret":
                yield from scalars([body.get("data"), body.get("stringData")])
            generators = body.get("secretGenerator") if body.get("kind") != "SecretGenerator" else [body]
            for generator in generators if isinstance(generators, list) else ():
                for literal in scalars(dig(generator, "literals")):
                    yield literal.partition("=")[2] or literal
            patches = [body.get("patches"), body.get("patchesJson6902"), body.get("patchesStrategicMerge")]
            for text in scalars([*patches, body.get("patch")]):
                yield from _secrets_in_patch(text)


def _secrets_in_patch(text: str) -> Iterator[str]:
    try:
        for document in read_documents(text.encode(), ""):
            yield from _secrets_in(document.value)
    except Refused:
        yield text


def _joined(values: list[Any]) -> bytes:
    return "---\n".join(map(to_yaml, values)).encode()
