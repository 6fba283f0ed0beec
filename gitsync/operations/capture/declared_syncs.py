"""The Syncs that a repository's files declare, for whichever cluster. No cluster is asked, so some parts stay open."""

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import Json, dig, loads
from gitsync.model.limits import FILE_BYTES
from gitsync.model.location import Location
from gitsync.model.sync_object import API_VERSION
from gitsync.model.sync_set import SyncSet
from gitsync.render.config_file import ConfigFile
from gitsync.render.declarations import Declarations
from gitsync.render.dialects.registry import way_back_of
from gitsync.render.dialects.way_back import Written
from gitsync.render.expressions.filling import Budget
from gitsync.render.files import Files
from gitsync.render.manifests import objects_in
from gitsync.render.repository import ItemTemplate, SyncSetUnit
from gitsync.render.scanner import Derived
from gitsync.render.sync_sets.generation import Generated, generate
from gitsync.render.sync_sets.items import filled_early
from gitsync.yaml.reader import read_documents


class DeclaredSync(NamedTuple):
    name: str
    spec: Json
    source: Location
    item: Any = None  # if a SyncSet yields it


def manifest_files(files: Files, paths: Iterable[str], mark: bytes = b"gitsync.dev/") -> dict[str, bytes]:
    """Those among the paths that hold one of gitsync's own kinds, or else another `mark`, as git has them."""
    entries, manifests = files.entries, (path for path in paths if path.lower().endswith((".yaml", ".yml", ".json")))
    readable = [path for path in manifests if entries[path].kind == "file" and entries[path].size < FILE_BYTES]
    return {path: data for path, data in files.raw(readable).items() if mark in data}


class DeclaredSyncs:
    def __init__(self, files: Files) -> None:
        self._files = files
        ours = {path: data for path, data in manifest_files(files, files.entries).items() if b"Sync" in data}
        self._bodies = [(body, source) for body, source in _bodies_in(ours) if body["apiVersion"] == API_VERSION]
        self.sets = [(body, source) for body, source in self._bodies if body.get("kind") == "SyncSet"]

    def __iter__(self) -> Iterator[DeclaredSync]:
        for body, source in self._bodies:
            if body.get("kind") == "Sync":
                yield DeclaredSync(str(dig(body, "metadata", "name")), body["spec"], source)
        for body, source in self.sets:
            options = replace(self._files.options, path=posixpath.dirname(source.file))
            yield from children_of(body, source, Files(self._files.tree, options))

    @cached_property
    def translated(self) -> list[DeclaredSync]:
        """Those that the resources of the dialect would become."""
        if not ((spec := self._files.options.spec) and self._files.options.has_dialect):
            return []
        way_back = way_back_of(spec.dialect)
        found = list(_bodies_in(manifest_files(self._files, self._files.entries, way_back.mark)))
        sketches = way_back.sketches(found, spec)
        return [DeclaredSync(str(dig(each.body, "metadata", "name")), its, each.source) for each, its in sketches]


def _bodies_in(contents: dict[str, bytes]) -> Iterator[Written]:
    for path, data in contents.items():
        with suppress(GitsyncError):  # a file that does not parse declares nothing
            for document in read_documents(data, path):
                for body, at in objects_in(document.value):
                    if dig(body, "apiVersion") and "kind" in body and isinstance(body.get("spec"), dict):
                        yield Written(body, document.locate(at) if at else document.source)


def generated_by(sync_set: Json, source: Location, files: Files) -> Generated:
    """What it yields for the parent whose files these are. Nothing if it is invalid."""
    with suppress(GitsyncError):
        unit = SyncSetUnit(SyncSet.read(sync_set), source, lambda _: source)
        config = ConfigFile(files, files.resolve(files.options.path), Derived(), Declarations())
        return generate([unit], files, config.settings, Derived())
    return Generated()


def children_of(sync_set: Json, source: Location, files: Files) -> Iterator[DeclaredSync]:
    """One for each item, in order. What needs more than the item stays as it is written."""
    budget = Budget()
    for template in generated_by(sync_set, source, files).declared.templates:
        if isinstance(template, ItemTemplate):
            body = filled_early(template.body, {"item": (item := loads(template.item))}, budget).body
            yield DeclaredSync(str(body["metadata"]["name"]), body["spec"], source, item)
