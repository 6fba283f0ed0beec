"""All that is known of one release, from the Sync's history and its journal."""

from collections.abc import Sequence
from dataclasses import dataclass

from gitsync.model.journal import Event, Touched
from gitsync.model.report import WRITES
from gitsync.model.status import HistoryEntry, SyncStatus

_SHORTEST_ID = 7


@dataclass(frozen=True)
class ReleaseRecord:
    commit: str
    entry: HistoryEntry | None  # None once it has left the history, or while it waits
    event: Event | None  # None if it has written nothing, or has left the journal
    objects: tuple[Touched, ...]  # those with fields first
    more: int  # for which the journal had no room
    other_events: tuple[Event, ...]  # of the same commit, oldest first
    previous: str  # the commit of the release before it, if that is known


def release_of(name: str, status: SyncStatus, events: Sequence[Event]) -> ReleaseRecord | None:
    """`name` may be the start of a commit's id. After a rollback to it, it is the latest time that counts."""
    known = [each.commit for each in (*status.history, status.desired, status.applied, *events) if each]
    matches = {each for each in known if each == name or (len(name) >= _SHORTEST_ID and each.startswith(name))}
    if len(matches) != 1:
        return None
    (commit,) = matches
    entry = next((each for each in status.history if each.commit == commit), None)
    own = [event for event in events if event.commit == commit]
    start = max((place for place, event in enumerate(own) if event.kind == "release"), default=None)
    parts = [] if start is None else _with_later_waves(own[start:], entry)
    objects = {each.id: each for part in parts for each in part.objects if each.action not in WRITES}
    for each in (each for part in parts for each in part.objects if each.action in WRITES):
        if each.id not in objects or objects[each.id].action not in WRITES:
            objects[each.id] = each
    is_coming = status.desired is not None and status.desired.commit == commit  # else it has left the history
    older = status.history[status.history.index(entry) + 1 :] if entry else status.history if is_coming else ()
    return ReleaseRecord(
        commit,
        entry,
        parts[0] if parts else None,
        tuple(sorted(objects.values(), key=lambda each: (not each.fields, each.id[1:]))),
        sum(part.more for part in parts),
        tuple(event for event in own if not any(event is part for part in parts)),
        next((each.commit for each in older if each.commit != commit and not each.no_release), ""),
    )


def _with_later_waves(events: Sequence[Event], entry: HistoryEntry | None) -> list[Event]:
    """A release writes what it had to hold in later passes. Any other write is a repair, or follows a decision."""
    parts, waiting = [events[0]], {each.id for each in events[0].objects if each.action not in WRITES}
    for event in (each for each in events[1:] if each.kind == "write"):
        written = {each.id for each in event.objects}
        is_in_time = entry is not None and entry.completion_time != "" and event.time < entry.completion_time
        if written & waiting or (is_in_time and not event.by):
            parts.append(event)
            waiting -= written
    return parts
