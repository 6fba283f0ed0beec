"""What a Sync's journal says. Its JSON is both the stored form and what `log -o json` prints."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json
from gitsync.model.report import Action, Difference
from gitsync.model.times import timestamp

LONGEST_NOTE = 500

Kind = Literal[
    "release",  # a commit that changes something here
    "write",  # any later write: the rest of a release, a repair or a restart
    "failure",
    "edit",
    "conflict",
    "settled",  # an edit or a conflict is gone
    "decision",
    "note",
    "rotate",
    "settings",
    "suspend",
    "resume",
    "delete",
    "freeze",
    "thaw",
    "wait",  # a release is held back
    "override",
    "rollback",
    "capture",  # `autoCapture` or the dashboard has opened, updated or closed a pull request
    "sync",  # a person has asked for a pass on the dashboard
]


class Deed(NamedTuple):
    """What a command or the controller has done outside a pass, such as changing the Sync's spec."""

    kind: Kind
    text: str = ""
    key: str = ""  # this and `version` are those of its Event, and are filled in as the request is made
    version: str = ""


@dataclass(frozen=True, slots=True)
class Touched:
    """One object of an event, with the fields that it is about."""

    id: ObjectId
    action: Action | None = None  # if gitsync wrote it, or a release wanted to
    fields: tuple[Difference, ...] = ()
    reason: str = ""
    more_fields: int = 0  # for which the journal had no room

    def with_fields(self, kept: tuple[Difference, ...]) -> Self:
        """Those that are left out are counted."""
        more = self.more_fields + len(self.fields) - len(kept)
        return replace(self, fields=kept, more_fields=more) if self.fields else self

    def to_json(self) -> Json:
        fields = [each.to_json("git", "live") for each in self.fields]
        optional = {"action": self.action, "reason": self.reason, "fields": fields, "moreFields": self.more_fields}
        return {"id": str(self.id), **{key: value for key, value in optional.items() if value}}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        fields = tuple(Difference(**each) for each in data.get("fields", ()))
        return cls(
            ObjectId.parse(data["id"]), data.get("action"), fields, data.get("reason", ""), data.get("moreFields", 0)
        )


@dataclass(frozen=True, slots=True)
class Event:
    kind: Kind
    text: str = ""  # for people; of a release, its commit's subject
    by: str = ""  # a command's Kubernetes user, or an edit's field manager; empty for a controller's own doing
    commit: str = ""
    author: str = ""  # of that commit
    objects: tuple[Touched, ...] = ()
    more: int = 0  # how many further objects it is about
    key: str = ""  # if it is set, the journal takes no second event with this key
    version: str = ""  # the resourceVersion of the Sync that it followed
    time: str = field(default_factory=timestamp)
    body: str = ""  # of a release, what its commit's message says after the subject

    def about(self, id: ObjectId) -> "Event | None":
        """Narrowed to one object."""
        objects = tuple(each for each in self.objects if each.id == id)
        return replace(self, objects=objects, more=0) if objects else None

    def to_json(self) -> Json:
        texts = {name: getattr(self, name) for name in _TEXTS} | ({"body": self.body} if self.body else {})
        return {**texts, "objects": [each.to_json() for each in self.objects], "more": self.more}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        texts = {name: data[name] for name in (*_TEXTS, "key", "version", "body") if name in data}
        return cls(**texts, objects=tuple(map(Touched.from_json, data["objects"])), more=data["more"])


_TEXTS = ("time", "kind", "by", "text", "commit", "author")
