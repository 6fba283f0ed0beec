"""Which frozen chart fields `rotate` and `resolve` replace, and why one did not change."""

import re
from collections.abc import Iterator
from typing import Any

from gitsync.kube.discovery import Discovery
from gitsync.model.errors import UsageError
from gitsync.model.fields import get, may_overlap, parse_path
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import loads
from gitsync.model.report import Cause, Entry
from gitsync.model.requests import ResolveRequest
from gitsync.model.secrecy import decoded
from gitsync.plan.charts import is_copy, part_name, parts_of
from gitsync.state.store import State

_MOST_NAMED = 20

_Fields = dict[ObjectId, tuple[str, ...]]


def frozen_fields(state: State, discovery: Discovery, name: str) -> _Fields:
    """`name` is OBJECT for all of its frozen fields, OBJECT:FIELD, or a FIELD that only one object has frozen."""
    kind, slash, rest = name.partition("/")
    if slash and (resource := discovery.by_name(kind)):  # one of kubectl's spellings
        name = f"{resource.kind}.{resource.group}".rstrip(".") + f"/{rest}"
    frozen = {id: record.frozen for id, record in state.records.items() if record.frozen and not record.dropped}
    found = {
        id: chosen
        for id, fields in frozen.items()
        if (chosen := tuple(field for field in fields if name in (str(id), f"{id}:{field}", field)))
    }
    if len(found) == 1:
        chosen_fields = _with_copies(state, frozen, found)
        for id, field, number in _parts_like(state, frozen, found):
            chosen_fields[id] = (*chosen_fields.get(id, ()), part_name(field, number))
        return chosen_fields
    known = [] if found else state.passwords.ids
    known += [f"{id}:{field}" for id, fields in (found or frozen).items() for field in fields]
    choices = f"choose from {', '.join(known[:_MOST_NAMED])}" if known else "this Sync has neither"
    problem = "is frozen in several objects" if found else "is no generated password and no frozen chart field"
    raise UsageError(f"{name} {problem}; {choices}")


def to_generate_anew(state: State, decision: ResolveRequest) -> _Fields:
    """The frozen fields that `resolve --take git` gives up, with those that have to change along with them."""
    chosen = tuple(field for field in _held(state, decision.id) if may_overlap(decision.field, parse_path(field)))
    if decision.take != "git" or not chosen:
        return {}
    frozen = {id: each.frozen for id, each in state.records.items() if each.frozen and not each.dropped}
    found = _with_copies(state, frozen, {decision.id: chosen})
    for id, field, _ in _parts_like(state, frozen, {decision.id: chosen}):
        if field in _held(state, id):  # decided apart, the two would get different values
            found[id] = (*found.get(id, ()), field)
    if set(chosen) & set(_certificates(state, decision.id)):  # a new one has a new signer, which others must trust
        for id in (id for id in frozen if _is_same_release(state, id, decision.id)):
            if fields := (*found.get(id, ()), *_certificates(state, id)):
                found[id] = fields
    return found


def _held(state: State, id: ObjectId) -> list[str]:
    record = state.get(id)
    conflicts = record.entry.conflicts if record.entry and record.entry.cause is Cause.FROZEN else ()
    return [each.field for each in conflicts if each.field in record.frozen]


def _parts_like(state: State, frozen: _Fields, chosen: _Fields) -> Iterator[tuple[ObjectId, str, int]]:
    """Where a random part of the chosen fields stands within a value, as a password does in an address."""
    ((id, fields),) = chosen.items()
    old = [part for field in fields for part in parts_of(id, state.get(id), field)]
    for other in (other for other in frozen if _is_same_release(state, other, id)):
        for field in frozen[other]:
            for number, part in enumerate(parts_of(other, state.get(other), field)):
                if any(is_copy(part, each) for each in old):
                    yield other, field, number


def _certificates(state: State, id: ObjectId) -> list[str]:
    """The frozen fields that hold a certificate, or the key that is named after one."""
    record = state.get(id)
    base = loads(record.base or b"{}")
    values = {field: str(get(base, parse_path(field))) for field in record.frozen}
    texts = {field: decoded(value) or value for field, value in values.items()}
    stems = {field: re.sub(r"(?i)certificate|cert|crt|key|pem|[\W_]", "", field) for field in texts}
    certified = {stems[field] for field, text in texts.items() if "BEGIN CERTIFICATE" in text}
    return [field for field, text in texts.items() if "-----BEGIN" in text and stems[field] in certified]


def _is_same_release(state: State, one: ObjectId, other: ObjectId) -> bool:
    """A held object keeps the digest of the render before."""
    first, second = state.get(one), state.get(other)
    return first.chart == second.chart != "" or first.source == second.source


def _with_copies(state: State, frozen: _Fields, chosen: _Fields) -> _Fields:
    """A random value that stands in several fields is replaced in all of them."""

    def values(id: ObjectId, fields: tuple[str, ...]) -> dict[str, Any]:
        base = loads(state.get(id).base or b"{}")
        return {field: get(base, parse_path(field)) for field in fields}

    ((id, fields),) = chosen.items()
    old = values(id, fields).values()
    copies = {
        other: tuple(field for field, value in values(other, theirs).items() if any(is_copy(value, o) for o in old))
        for other, theirs in frozen.items()
        if _is_same_release(state, other, id)
    }
    return {other: theirs for other, theirs in copies.items() if theirs} | {id: (*fields, *copies[id])}


def not_rotated(id: ObjectId, entry: Entry | None) -> UsageError:
    if entry and entry.action != "unchanged":
        return UsageError(f"{id} was not rotated, because it is {entry.action}: {entry.reason}")
    return UsageError(
        f"{id} was not rotated: the chart renders the same value again, as one does that reads it back with lookup; "
        "give the chart a new value through its values, for example from password()"
    )
