"""A Sync's journal: one bounded document beside its state, which only the holder of its Lease writes.

New events wait as `pending` until the pass ends. Each save of the state takes them along, so those of a pass that is
killed are found again. They name the revision of the journal that they follow, and so are never added twice.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import orjson

from gitsync.model.errors import GitsyncError
from gitsync.model.journal import Event, Touched
from gitsync.model.jsondata import Json, dumps_in_order
from gitsync.model.report import Difference
from gitsync.model.times import timestamp

MOST_EVENTS = 500
MOST_BYTES = 256_000  # before compression
_LONGEST_TEXT = 1000
_MOST_PENDING = 200
_FEW_OBJECTS = 100
_BRIEF_BYTES = 16_000
_CONSEQUENCES = ("release", "write", "failure", "wait", "rollback")  # of a change to the Sync
_ROUTINE_KINDS = ("edit", "conflict", "settled", "failure", "write", "capture")
_ROUTINE = tuple(b'"kind":"%s"' % kind.encode() for kind in _ROUTINE_KINDS)
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, GitsyncError)


class Found(NamedTuple):
    """What a pass has found by comparing with `seen`. If it is not stored, the next pass finds it again."""

    before: list[Event]  # what happened ahead of the pass
    after: list[Event]
    seen: Json


class Journal:
    """To record an event, call `add`. The Session stores it on every way out of the pass."""

    def __init__(self) -> None:
        self.pending: list[Event] = []
        self.seen: Json = {}  # what the events have already told of how things stand
        self.found = Found([], [], {})
        self._unsaved = False
        self._rows: list[bytes] = []  # a controller keeps a thousand journals, so they stay as text
        self._uid, self._version, self._revision = "", "", 0
        self._left_behind: Json | None = None

    def add(self, event: Event) -> None:
        """The event must hold no secret value."""
        if event.key and any(each.key == event.key for each in (*self.pending, *self.events())):
            return
        self.pending = [*self.pending, self._stamped(event)][-_MOST_PENDING:]

    def withdraw(self, event: Event) -> None:
        """The state may have been saved with it, and only a new revision makes that copy void."""
        if (event := self._stamped(event)) in self.pending:
            self.pending.remove(event)
            self._unsaved = True

    def everything(self) -> list[Event]:
        """With what a pass that is under way, or was killed, has done so far."""
        begun = [each for each in self.pending if each.objects or each.kind != "release"]
        return list(filter(None, map(_read, _in_order(self._rows, begun))))

    def events(self) -> Iterator[Event]:
        """The stored ones, oldest first."""
        return filter(None, map(_read, self._rows))

    def rewrite(self, change: Callable[[Event], Event]) -> None:
        for index, row in enumerate(self._rows):
            if (event := _read(row)) and (changed := change(event)) != event:
                self._rows[index], self._unsaved = _row(changed), True

    def belong_to(self, uid: str, version: str = "") -> None:
        """After each load. What an earlier Sync of the same name has left is discarded."""
        self._version = version
        if self._uid != uid:
            self.pending = [] if self._uid else self.pending
            self._uid, self._revision, self._rows, self.seen = uid, 0, [], {}
        left, self._left_behind = self._left_behind, None
        with suppress(*_DAMAGE):
            if left and not self.pending and (left["uid"], left["follows"]) == (uid, self._revision):
                self.pending = [Event.from_json(each) for each in left["events"]]

    def load(self, document: Json | None) -> None:
        """None stands for deleted or damaged; what is in memory is then written again with the next event."""
        with suppress(*_DAMAGE):
            if document is not None:
                uid, revision, seen = str(document["uid"]), int(document["revision"]), dict(document["seen"])
                self._rows = [dumps_in_order(each) for each in document["events"]]
                if revision != self._revision:  # another holder has stored them, or a write whose reply was lost
                    self.pending = []
                self._uid, self._revision, self.seen, self._unsaved = uid, revision, seen, False

    def load_pending(self, data: Json | None) -> None:
        self._left_behind = data

    def pending_to_json(self) -> Json | None:
        """Without values, since this copy is not masked again if one of them becomes secret."""
        events = [_to_json(_without_values(each)) for each in self.pending]
        return {"uid": self._uid, "follows": self._revision, "events": events} if events else None

    def save(self, write: Callable[[Json, str], None]) -> None:
        """`write` takes the document, and the uid of the Sync that owns it."""
        found, self.found = self.found, Found([], [], {})
        seen = {key: value for key, value in (self.seen | found.seen).items() if value}
        if not (self._uid and (self.pending or self._unsaved or seen != self.seen)):
            return
        before, after = ([self._stamped(each) for each in events] for events in (found.before, found.after))
        # An edit's time is the API server's, and the edit came before this pass whatever the clocks say.
        began = self.pending[0].time if self.pending else timestamp()
        before = [replace(each, time=min(each.time, began)) for each in before]
        rows = _bounded(_in_order(self._rows, [*before, *self.pending, *after]))
        events = list(map(orjson.Fragment, rows))
        write({"uid": self._uid, "revision": self._revision + 1, "seen": seen, "events": events}, self._uid)
        self._rows, self._revision, self.seen = rows, self._revision + 1, seen
        self.pending, self._unsaved = [], False

    def _stamped(self, event: Event) -> Event:
        text, body = (
            each if len(each) <= _LONGEST_TEXT else f"{each[:_LONGEST_TEXT]}…" for each in (event.text, event.body)
        )
        return replace(event, text=text, body=body, version=event.version or self._version)


def _in_order(rows: list[bytes], events: list[Event]) -> list[bytes]:
    """No time is earlier than the one before it.

    A controller may act on a command's change to the Sync before it hears who made it. That deed goes ahead of them.
    """
    rows = list(rows)
    for event in events:
        at, time = len(rows), event.time
        while (last := _read(rows[at - 1]) if at else None) and _follows(last, event):
            at, time = at - 1, min(time, last.time)
        rows.insert(at, _row(replace(event, time=max(time, last.time if last else ""))))
    return rows


def _follows(stored: Event, deed: Event) -> bool:
    is_deed = deed.key and deed.kind not in _CONSEQUENCES
    is_controllers = stored.kind in _CONSEQUENCES and not stored.by
    is_comparable = deed.version.isdecimal() and stored.version.isdecimal()
    return bool(is_deed and is_controllers and is_comparable and int(stored.version) >= int(deed.version))


def _to_json(event: Event) -> Json:
    return event.to_json() | {name: value for name in ("key", "version") if (value := getattr(event, name))}


def _row(event: Event) -> bytes:
    return dumps_in_order(_to_json(event))  # `_bounded` looks for the kind near the start


def _read(row: bytes) -> Event | None:
    try:
        return Event.from_json(orjson.loads(row))
    except _DAMAGE:
        return None


def _without_values(event: Event) -> Event:
    def bare(each: Touched) -> Touched:
        names = tuple(Difference(found.field, redacted=True) for found in each.fields[:8])
        return replace(each.with_fields(names), reason="")

    event = _with_few_objects(event)
    return replace(event, objects=tuple(map(bare, event.objects)), body="")


def _with_few_objects(event: Event) -> Event:
    return replace(event, objects=event.objects[:_FEW_OBJECTS], more=event.more + len(event.objects[_FEW_OBJECTS:]))


def _in_brief(row: bytes) -> bytes:
    """Without its fields."""
    if len(row) <= _BRIEF_BYTES or not (event := _read(row)):
        return row
    event = _with_few_objects(event)
    return _row(replace(event, objects=tuple(each.with_fields(()) for each in event.objects)))


def _bounded(rows: list[bytes]) -> list[bytes]:
    """The oldest go first. But a field that never rests must not push out the releases and what people did."""
    size = sum(map(len, rows))
    for index, row in enumerate(rows[:-1]):  # the details of a large release go before any event does
        if size > MOST_BYTES:
            rows[index] = _in_brief(row)
            size -= len(row) - len(rows[index])
    while len(rows) > MOST_EVENTS or size > MOST_BYTES:
        routine = [index for index, row in enumerate(rows) if any(kind in row[:64] for kind in _ROUTINE)]
        is_crowding = 2 * len(routine) > len(rows) or 2 * sum(len(rows[index]) for index in routine) > size
        size -= len(rows.pop(routine[0] if is_crowding else 0))
    return rows
