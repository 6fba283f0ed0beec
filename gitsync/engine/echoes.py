"""Sparing a parent the news that a healthy child has moved on to another commit."""

import hashlib
import threading
from collections.abc import Collection

from gitsync.engine.memory import Memory
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dig, dumps
from gitsync.model.kinds import HealthRule
from gitsync.model.matching import matches

_OF_THE_COMMIT = ("desired", "applied", "healthy", "history", "availableUpdates", "lastProgressTime", "storedAs")


def gist_of(sync: Json) -> bytes:
    """A digest of all but which commit the Sync is at. A change that leaves it the same is an echo of a commit."""
    status = sync.get("status") or {}
    rest = {key: value for key, value in status.items() if key not in _OF_THE_COMMIT}
    if status.get("phase") == "Synced":  # the message then only names the commit and repeats the counts
        rest["conditions"] = [{**each, "message": ""} for each in status.get("conditions") or ()]
    reached = [dig(status, key, "commit") == dig(status, "desired", "commit") for key in ("applied", "healthy")]
    return hashlib.sha256(dumps([_without_status(sync), rest, reached])).digest()


def _without_status(sync: Json) -> Json:
    metadata = {
        key: value for key, value in sync["metadata"].items() if key not in ("resourceVersion", "managedFields")
    }
    return {"metadata": metadata, "spec": sync.get("spec")}


class Echoes:
    """Tells a Sync's cache of the changes to other Syncs, but holds back the echoes that could not alter its report.

    An echo is only put off, and never lost: it is handed on as soon as it could matter. `notice` is for any thread.
    """

    def __init__(self, memory: Memory, *, takes_bodies: bool) -> None:
        """Without `takes_bodies`, the Sync has other rights than the watch, and reads each object itself."""
        self._memory, self._takes_bodies = memory, takes_bodies
        self._lock = threading.Lock()
        self._held_back: dict[ObjectId, Json] = {}
        self._at_rest: Collection[ObjectId] = ()
        self._rules: list[HealthRule] = []

    def notice(self, id: ObjectId, body: Json, *, is_echo: bool) -> bool:
        """Whether it may be worth a pass."""
        with self._lock:
            self._held_back.pop(id, None)
            if is_echo and self._can_wait(id, body):
                self._held_back[id] = body
                return False
            return self._hand_on(id, body)

    def hand_on_all(self) -> bool:
        """Before a pass that may write to the children. It says whether there were any."""
        with self._lock:
            held_back, self._held_back = self._held_back, {}
            return any([self._hand_on(id, body) for id, body in held_back.items()])  # noqa: C419 - each must be told

    def after_pass(self, watched: Collection[ObjectId]) -> None:
        """`watched` are those that a Reaction or a hand-over looks at."""
        memory = self._memory
        children = (child.id for child in memory.targets.children if child.id not in watched)
        entries = filter(None, map(memory.entries.get, children))
        at_rest = {entry.id for entry in entries if entry.health == "healthy"} - memory.pending
        with self._lock:
            self._at_rest, self._rules = at_rest, [rule for policy in memory.policies for rule in policy.health]
            for id in [id for id, body in self._held_back.items() if not self._can_wait(id, body)]:
                self._hand_on(id, self._held_back.pop(id))

    def _can_wait(self, id: ObjectId, body: Json) -> bool:
        return id in self._at_rest and not any(matches(rule.match, id, body) for rule in self._rules)

    def _hand_on(self, id: ObjectId, body: Json) -> bool:
        version = body["metadata"]["resourceVersion"]
        return self._memory.live.notice(id, version, False, body if self._takes_bodies else None)
