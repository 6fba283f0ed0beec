"""Masking by value: which values are secret, wherever they turn up."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from gitsync.masking.places import hidden_paths, hidden_values
from gitsync.masking.text import Finder, as_bytes, whole_and_lines
from gitsync.model.credentials import credentials_within
from gitsync.model.desired import Manifest, Origin
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import FieldPath, differing, get, may_overlap
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.jsondata import Json, loads
from gitsync.model.location import NOWHERE
from gitsync.model.secrecy import decoded, scalars
from gitsync.yaml.reader import read_values

SHORTEST_ANYWHERE = 6  # bytes; shorter values, such as `true` or a port, turn up everywhere by chance

_SETTING = re.compile(rb"""(?m)^[ \t-]*(?:export )?["']?[\w.-]+["']?[ \t]*(?:=|:[ \t])[ \t]*["']?(.*?)["']?,?\s?$""")
_WORD = re.compile(rb"[a-z]*")
_SPARE = 1000  # holders that are gone, and whose values need not be forgotten yet


class Copy(NamedTuple):
    """One side of an object: git's, the base or the live one. Equal copies hold the same secrets."""

    id: ObjectId
    raw: bytes
    origin: Origin = "file"
    secret: tuple[FieldPath, ...] = ()
    placeholders: tuple[FieldPath, ...] = ()
    base: bytes = b""  # of a Chart's live values, to tell their edits

    @classmethod
    def of(cls, manifest: Manifest) -> "Copy":
        return cls(manifest.declared, manifest.raw, manifest.origin, manifest.secret, manifest.placeholders)

    def hidden(self, body: Json) -> list[FieldPath]:
        return hidden_paths(Manifest(self.id, "", self.raw, NOWHERE, secret=self.secret), body)

    def secrets(self) -> Iterator[bytes]:
        """A chart's secret fields are left out: they may be whole files, and their inputs are known anyway."""
        if self.origin == "values":
            values = _chart_values(self.raw)
            for path in hidden_values(self.secret, _chart_values(self.base) if self.base else values, values):
                yield from map(as_bytes, scalars(None if self.placeholders else get(values, path)))
        elif self.id.type == SECRET or (self.secret and self.origin != "chart"):
            body = loads(self.raw)
            for path in self.hidden(body):
                is_encoded = path[0] == ("data" if self.id.type == SECRET else "binaryData")
                is_real = not any(may_overlap(path, other) for other in self.placeholders)
                if is_real and (is_encoded or self.origin != "chart"):
                    yield from map(_from_base64 if is_encoded else as_bytes, scalars(get(body, path)))

    def edits(self) -> Iterator[str]:
        """What people have typed into a Chart's live values."""
        live = _chart_values(self.raw)
        for path in differing(_chart_values(self.base), live):
            yield from scalars(get(live, path))


Holder = Copy | bytes


class Secrets:
    """The secret values that some objects and files hold. It may be kept between passes, and reads each holder once."""

    def __init__(self) -> None:
        self.finder = Finder()
        self.changes = 0  # counts the times that a new value has turned up
        self._holders: set[Holder] = set()
        self._room = -1

    def update(self, holders: Iterable[Holder]) -> None:
        """With all that there are now."""
        present = set(holders)
        self._room = 2 * len(present) + _SPARE
        if self.is_crowded:
            self.finder, self._holders = Finder(), set()
        self.add(present)

    def add(self, holders: Iterable[Holder]) -> None:
        """With those that may be new since the last call. Nothing is forgotten."""
        known, new = len(self.finder.values), set(holders) - self._holders
        for holder in new:
            for value in holder.secrets() if isinstance(holder, Copy) else [holder]:
                self.finder.add(part for part in parts_of(value) if len(part) >= SHORTEST_ANYWHERE)
        self._holders |= new
        self.changes += len(self.finder.values) != known

    @property
    def is_crowded(self) -> bool:
        """Whether so many holders may be gone that it is time for an `update`."""
        return len(self._holders) > self._room


def parts_of(value: bytes) -> set[bytes]:
    """The value, its lines, and the values of the settings in it, if it is a file or a URL."""
    parts = whole_and_lines(value)
    if b"=" in value or b":" in value:
        inner = _SETTING.findall(value)
        with suppress(ValueError):
            inner += map(as_bytes, scalars(loads(value))) if value.lstrip().startswith((b"{", b"[")) else ()
        parts.update(each for each in inner if not _WORD.fullmatch(each))  # `required` is no secret
        parts.update(map(as_bytes, credentials_within(value.decode(errors="replace"))))
    return parts


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        return as_bytes(text)


def _chart_values(secret: bytes) -> Any:
    with suppress(GitsyncError, ValueError):
        for text in (loads(secret).get("data") or {}).values():
            return next(iter(read_values(decoded(text) or "")), {})
    return {}
