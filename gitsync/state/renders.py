"""What helm last made of each Chart. It is only a cache, so whatever is missing or damaged is rendered again."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from gitsync.model.desired import RenderSlot, StoredRender
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dumps
from gitsync.state.records import Record

_MOST_OWN_BYTES = 200_000  # of one render's objects that no base holds, such as hooks that have not run


class Renders:
    """An object that a record holds as its base is kept only as a digest, so the document stays small.

    `get` and `keep` are for any thread, while no record changes.
    """

    def __init__(self, records: Mapping[ObjectId, Record]) -> None:
        self._records = records
        self._stored: Json = {}
        self._kept: dict[RenderSlot, StoredRender | None] = {}
        self._is_unsaved = False

    def load(self, document: Json | None) -> None:
        self._stored, self._is_unsaved = document or {}, True

    def get(self, slot: RenderSlot, key: str) -> StoredRender | None:
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            row = self._stored[_name(slot)]
            if row["key"] == key:
                raws = (self._records[ObjectId(*x)].base if isinstance(x, list) else x.encode() for x in row["objects"])
                render = StoredRender(key, row["findings"], tuple(raws))
                return render if _digest(render) == row["digest"] else None
        return None

    def keep(self, slot: RenderSlot, render: StoredRender | None) -> None:
        if slot not in self._kept or self._kept[slot] is not render:
            self._kept[slot], self._is_unsaved = render, True

    def save(self, releases: Collection[str], write: Callable[[Json], None]) -> None:
        """`releases` are those that the Sync still has."""
        self._kept = {slot: render for slot, render in self._kept.items() if slot.release in releases}
        document = {name: row for name, row in self._stored.items() if name.partition(" ")[0] in releases}
        if self._is_unsaved and self._kept:
            bases = {record.base: id for id, record in self._records.items() if record.origin == "chart"}
            document |= {_name(slot): render and _row(render, bases) for slot, render in self._kept.items()}
            document = {name: row for name, row in document.items() if row}
        self._is_unsaved = False
        if document != self._stored:
            write(document)
            self._stored = document


def _name(slot: RenderSlot) -> str:
    return f"{slot.release} as install" if slot.as_install else slot.release


def _row(render: StoredRender, bases: Mapping[bytes, ObjectId]) -> Json | None:
    if sum(len(raw) for raw in render.raws if raw not in bases) > _MOST_OWN_BYTES:
        return None
    objects = [list(bases[raw]) if raw in bases else raw.decode() for raw in render.raws]
    return {"key": render.key, "digest": _digest(render), "findings": render.findings, "objects": objects}


def _digest(render: StoredRender) -> str:
    return hashlib.sha256(b"\n".join([render.key.encode(), dumps(render.findings), *render.raws])).hexdigest()
