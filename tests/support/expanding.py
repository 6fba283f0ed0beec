"""Expanding files held in memory, against objects held in memory."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import pytest

from gitsync.model.desired import Capabilities, Desired, Manifest, RenderSlot, StoredRender
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json
from gitsync.model.revision import File
from gitsync.model.secrecy import encoded
from gitsync.render.expander import Expander
from gitsync.render.reader import Reader
from gitsync.render.repository import RenderOptions


class MemoryTree:
    def __init__(self, files: Mapping[str, Any]) -> None:
        self._data = {path: _bytes(content) for path, content in files.items()}
        self.files = {path: File(hashlib.sha1(data).hexdigest(), len(data)) for path, data in self._data.items()}

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        return {path: self._data[path] for path in paths}


def _bytes(content: Any) -> bytes:
    if isinstance(content, dict):
        content = json.dumps(content, indent=1)
    return content.encode() if isinstance(content, str) else content


class Live:
    """A Resolver. `data` has the keys of objects outside git, and the edits to those in git, by id."""

    def __init__(self) -> None:
        self.data: dict[str, dict[str, str]] = {}
        self.upgrade = False
        self.count = 1

    def settled(self, manifest: Manifest) -> Json | None:
        id = manifest.declared._replace(namespace=manifest.default_namespace("shop"))
        body = manifest.body
        return body | {"data": body.get("data", {}) | (self.existing(id) or {"data": {}})["data"]}

    def existing(self, id: ObjectId) -> Json | None:
        data = self.data.get(str(id))
        return (
            None if data is None else {"data": {k: encoded(v) if id.kind == "Secret" else v for k, v in data.items()}}
        )

    def password(self, id: str, length: int, adopt: tuple[ObjectId, str] | None) -> str:
        return self.data[str(adopt[0])][adopt[1]] if adopt else f"Marker{id}".ljust(length, "7")

    def stored_render(self, slot: RenderSlot, key: str) -> StoredRender | None:
        return None

    def keep_render(self, slot: RenderSlot, render: StoredRender | None) -> None:
        pass

    def note_storage(self, release: str, namespace: str) -> None:
        pass

    def is_upgrade(self, release: str, inputs: str) -> bool:
        return self.upgrade

    def revision(self, release: str, inputs: str) -> int:
        return self.count

    def capabilities(self) -> Capabilities:
        return Capabilities("v1.34.3", ("v1", "example.com/v1", "example.com/v1/Widget"))

    def lookup(self, path: str, accept: str) -> tuple[int, str, bytes]:
        raise AssertionError("a chart that uses lookup is tested in tests/cluster")


class Expanding:
    """One Reader and one Expander, kept between calls as a controller keeps them."""

    def __init__(self, **options: Any) -> None:
        self.files: dict[str, Any] = {}
        self.live: Any = Live()
        self.options = RenderOptions(SyncId("gitsync-system", "app"), target_namespace="shop", **options)
        self._reader, self._expander = Reader(), Expander()

    def __call__(self, changes: Mapping[str, Any] | None = None) -> Desired:
        """None deletes a file."""
        self.files = {
            path: content for path, content in {**self.files, **(changes or {})}.items() if content is not None
        }
        self.desired = self._expander.expand(self._reader.read(MemoryTree(self.files), self.options), self.live)
        return self.desired

    def refusal(self, changes: Mapping[str, Any] | None = None) -> str:
        with pytest.raises(GitsyncError) as raised:
            self(changes)
        return str(raised.value)

    def __getitem__(self, name: str) -> Manifest:
        """By `Kind/name`, from the last result."""
        return next(m for m in self.desired.manifests if name == f"{m.declared.kind}/{m.declared.name}")

    def data(self, name: str) -> dict[str, str]:
        data = self[name].body["data"]
        return {k: base64.b64decode(v).decode() for k, v in data.items()} if name.startswith("Secret/") else data


def template(kind: str, name: str, namespace: str = "", **fields: Any) -> Json:
    metadata = {"name": name, "namespace": namespace, "annotations": {"gitsync.dev/template": "true"}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


def chart(name: str, source: Json | str | None, namespace: str = "shop", **spec: Any) -> Json:
    """A Chart object. A `source` that is text is a path."""
    sources = {"source": {"path": source} if isinstance(source, str) else source} if source else {}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "gitsync.dev/v1", "kind": "Chart", "metadata": metadata, "spec": sources | spec}
