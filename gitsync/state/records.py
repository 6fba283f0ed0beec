"""What is remembered of each object, and of the Sync as a whole. Field names here are part of the stored format."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from gitsync.merge.findings import Known
from gitsync.model import marks
from gitsync.model.desired import Origin
from gitsync.model.fields import FieldPath, get, parse_path
from gitsync.model.jsondata import Json, loads
from gitsync.model.location import NOWHERE, Location
from gitsync.model.report import Entry
from gitsync.model.secrecy import SecretFields, digest, scalars

_MOST_FORMER_SECRETS = 200


@dataclass(frozen=True, slots=True)
class Record:
    """What is remembered of one object. Its base is never ahead of what was written: until a write is known to have
    landed, the new base stands only in the `intent`.
    """

    base: bytes = b""  # what git said when last applied; empty if it never was
    write_id: str = ""  # the label that gitsync's last write put on the object
    source: Location = NOWHERE
    origin: Origin = "file"
    known: Mapping[str, Known] = field(default_factory=dict)  # edits, by field
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # on edits; see engine/notes.py
    inherited: tuple[str, ...] = ()  # others' fields at adoption, or when it was created anew
    secret: tuple[str, ...] = ()  # fields that are never shown
    former_secrets: tuple[str, ...] = ()  # digests of a workload's earlier secret values, which an undo brings back
    frozen: tuple[str, ...] = ()  # a chart's random fields
    random: Mapping[str, Any] = field(default_factory=dict)  # the recipe and the parts of each; see RandomValue
    chart: str = ""  # digest of the chart and values that it was rendered from
    inputs: Mapping[str, str] = field(default_factory=dict)  # a workload's config, by keyed digest
    salt: str = ""  # the key of those digests
    reaction: str = ""  # the last firing that restarted it
    finished: str = ""  # "succeeded" or "failed", for a Job or a hook
    keep: str = ""  # the mark by which git last said "do not apply, do not prune"
    dropped: bool = False  # git no longer has it
    released: bool = False  # and a person let it go
    changed_in: str = ""  # the commit under which its base last changed
    generation: int = 0  # how many objects it has succeeded, one after the other
    predecessors: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # with digests of their settled edits
    replacement: bytes = b""  # in an intent: the object to create, edits included, once the old one is deleted
    aimed_at: str = ""  # in an intent whose write may have landed: what `aim_at` gave for the object before it
    intent: "Record | None" = None  # what this record becomes if the write under way lands
    entry: Entry | None = None  # what the report says of it, unless that is nothing special

    @property
    def version(self) -> str:
        """The API version that the base is written in; empty if nothing was ever sent."""
        base = self.base or (self.intent or self).base
        return str(loads(base)["apiVersion"].rpartition("/")[2]) if base else ""

    def recovered(self, live: Json | None) -> "Record":
        """The intent, if the object's label shows that its write landed, or if that no longer matters.

        Whoever replaces an object wipes the label, but also all that the write would have changed. So the result is
        the same as if it had landed first. Only the edits of a predecessor do not count as carried over.
        """
        intent = self.intent
        if intent is None or live is None:
            return self
        label = marks.label(live, marks.WRITE_ID)
        landed = replace(intent, replacement=b"", aimed_at="", notes=self.notes)
        if label == intent.write_id:
            return landed
        is_replaced = not label and intent.aimed_at not in ("", aim_at(live))
        # What a controller or another tool has created first is adopted, as it would have been.
        if is_replaced and (self.base or marks.is_written_by_a_person(live)):
            return replace(landed, generation=self.generation, predecessors=self.predecessors)
        return self.not_landed()

    def not_landed(self) -> "Record":
        """Once it is known that the intent's write has not happened."""
        return replace(self, intent=replace(self.intent, aimed_at="")) if self.intent and self.intent.aimed_at else self

    def secret_fields(self, in_git: tuple[FieldPath, ...] = ()) -> SecretFields:
        return SecretFields((*in_git, *map(parse_path, self.secret)), self.former_secrets)

    def former_secrets_after(self, new_base: bytes) -> tuple[str, ...]:
        """Old ReplicaSets and revisions keep a pod template's values after git has stopped calling the field secret."""
        if not self.secret or self.base in (b"", new_base):
            return self.former_secrets
        base = loads(self.base)
        values = (text for path in self.secret for text in scalars(get(base, parse_path(path))))
        return tuple(dict.fromkeys((*map(digest, values), *self.former_secrets)))[:_MOST_FORMER_SECRETS]

    def to_json(self) -> Json:
        data = {name: value for name in _RECORD_FIELDS if (value := getattr(self, name))}
        for name in ("base", "replacement"):
            if name in data:
                data[name] = data[name].decode()
        if self.intent:
            data["intent"] = self.intent.to_json()
        if self.entry:
            data["entry"] = self.entry.to_json(internal=True)
        if self.known:
            data["known"] = {path: list(known) for path, known in self.known.items()}
        return data

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(**{name: _READERS[name](value) if name in _READERS else value for name, value in data.items()})

    def to_parts(self) -> list[Json]:
        """The first release takes a field that it does not know for damage, and never looks at a second part."""
        data = self.to_json()
        later = _take_later_fields(data)
        return [data, later] if later else [data]

    @classmethod
    def from_parts(cls, data: Json, later: Json | None = None) -> Self:
        return cls.from_json(_with_later_fields(data, later) if later else data)


def aim_at(live: Json | None) -> str:
    """What stays the same when someone edits an object, and changes when they replace it."""
    return f"{live['metadata'].get('uid')}/{marks.label(live, marks.WRITE_ID)}" if live else "nothing"


def _take_later_fields(data: Json) -> Json:
    later = {name: data.pop(name) for name in _LATER_FIELDS if name in data}
    if "intent" in data and (of_intent := _take_later_fields(data["intent"])):
        later["intent"] = of_intent
    return later


def _with_later_fields(data: Json, later: Json) -> Json:
    intent = {"intent": _with_later_fields(data["intent"], later["intent"])} if "intent" in later else {}
    return data | {name: later[name] for name in _LATER_FIELDS if name in later} | intent


# Those that the first release does not know.
_LATER_FIELDS = ("generation", "predecessors", "random", "notes", "changed_in", "aimed_at")
_RECORD_FIELDS = tuple(each.name for each in fields(Record))
_READERS: dict[str, Any] = {
    "base": str.encode,
    "replacement": str.encode,
    "source": Location.parse,
    "changed_in": sys.intern,  # thousands of records name the same few commits
    "inherited": tuple,
    "secret": tuple,
    "former_secrets": tuple,
    "frozen": tuple,
    "known": lambda edits: {path: Known(*known) for path, known in edits.items()},
    "intent": Record.from_json,
    "entry": Entry.from_json,
}

NO_RECORD = Record()


@dataclass(frozen=True, slots=True)
class Summary:
    """Saved with every shard, so that it is never older than the records."""

    commit: str = ""  # the last one that a pass began to apply
    origin: str = ""  # digest of the Sync's repo, path and target namespace at that time
    uid: str = ""  # of the Sync that applied it
    deleting: str = ""  # the uid of a Sync that `delete --prune` has not finished with
    policies: list[Json] = field(default_factory=list)  # that commit's, for when it cannot be had
    reaction_specs: list[Json] = field(default_factory=list)
    reactions: Mapping[str, Json] = field(default_factory=dict)  # each one's last value, and its firing
    charts: Mapping[str, Json] = field(default_factory=dict)  # each release's inputs, and what kind of run they are
    prune_allowed: str = ""  # the commit for which a mass deletion is
    prune_baseline: int = 0  # how many objects there were before many were dropped
    errors: list[list[str]] = field(default_factory=list)  # of the last pass: message and source
    warnings: list[list[str]] = field(default_factory=list)
    reason: str = ""
