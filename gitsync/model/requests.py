"""What each command asks of a pass. A request holds only plain values, so that it can be handed to a controller."""

import dataclasses
from dataclasses import dataclass, field
from typing import Literal

from gitsync.model.fields import FieldPath
from gitsync.model.ids import ObjectId
from gitsync.model.journal import Deed


@dataclass(frozen=True, slots=True)
class _Asked:
    by: str = field(default="", kw_only=True, compare=False)  # the caller's user name; empty for a controller
    deeds: tuple[Deed, ...] = field(default=(), kw_only=True, compare=False)  # for the journal


@dataclass(frozen=True, slots=True)
class SyncRequest(_Asked):
    allow_prune: bool = False
    override: bool = False  # lets the wanted release past a freeze, a window or `after`
    in_tree: bool = field(default=False, compare=False)  # its children are run next, so it may create observers


@dataclass(frozen=True, slots=True)
class ResolveRequest(_Asked):
    id: ObjectId
    take: Literal["git", "live"]
    field: FieldPath = ()  # empty for the whole object
    # The object's `edition` when the person decided. If it has another by now, nothing is done.
    seen: str = dataclasses.field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class NoteRequest(_Asked):
    id: ObjectId
    text: str


@dataclass(frozen=True, slots=True)
class RotateRequest(_Asked):
    name: str  # a password's id, OBJECT:FIELD, or OBJECT for all of its frozen fields


@dataclass(frozen=True, slots=True)
class RollbackRequest(_Asked):
    commit: str = ""  # empty for the last good release before the applied one


@dataclass(frozen=True, slots=True)
class ResumeRequest(_Asked):
    pass


@dataclass(frozen=True, slots=True)
class DeleteRequest(_Asked):
    prune: bool = False  # whether the Sync's objects are deleted too


Request = SyncRequest | ResolveRequest | NoteRequest | RotateRequest | RollbackRequest | ResumeRequest | DeleteRequest
