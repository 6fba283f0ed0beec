"""What a person asks for on the dashboard."""

from dataclasses import dataclass
from typing import Literal

from gitsync.model.errors import UsageError
from gitsync.model.fields import FieldPath
from gitsync.model.ids import ObjectId

Verb = Literal["sync", "resolve", "capture", "rollback", "freeze", "thaw", "suspend", "resume", "note"]


@dataclass(frozen=True)
class Action:
    verb: Verb
    object: ObjectId | None = None  # `resolve` and `note` need one, and `capture` may have one
    take: Literal["git", "live"] = "git"
    field: FieldPath = ()
    commit: str = ""  # to roll back to
    text: str = ""  # a note, or the reason for a freeze
    seconds: float | None = None  # of a freeze

    @property
    def needed_object(self) -> ObjectId:
        if self.object is None:
            raise UsageError(f"{self.verb} needs an object")
        return self.object
