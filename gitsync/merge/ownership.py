"""Who owns which field, by an object's managedFields, and how to take fields over."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from gitsync.model.caching import cached_property
from gitsync.model.fields import ABSENT, FieldPath, Item, Step, get, key_text
from gitsync.model.jsondata import Json, clone, dig, dumps, loads
from gitsync.model.marks import FIELD_MANAGER, PEER_MANAGERS, SYNC_NAME


class Manager(NamedTuple):
    time: str
    name: str
    applies: bool  # by server-side apply


def is_kubectl(manager: str) -> bool:
    return manager.startswith("kubectl")


class Owners:
    """Reads a live object's managedFields, to tell gitsync's fields from those of people and controllers.

    It never changes the object: `taking` returns new entries for the caller to send.
    """

    def __init__(self, live: Json, is_served: Callable[[str], bool] = lambda _: True) -> None:
        self._live = live
        self._entries: list[Json] = dig(live, "metadata", "managedFields") or []
        self._mine = next((entry.get("fieldsV1") for entry in self._entries if _is_ours(entry)), None)
        self._theirs = [entry for entry in self._entries if entry.get("manager") != FIELD_MANAGER]
        self._other_versions = {entry.get("apiVersion") for entry in self._entries} - {live.get("apiVersion"), None}
        # While an entry names a version that is gone, the server records no change of ownership and refuses applies.
        self.retired = {version for version in self._other_versions if version and not is_served(version)}

    @property
    def recorded(self) -> bool:
        return bool(self._entries)

    @cached_property
    def incomplete(self) -> bool:
        """Whether someone may have set a field that seems unowned: it can have another name in their API version."""
        return bool(self.retired) or any(
            entry.get("apiVersion") in self._other_versions and not _all_exist(fields, self._live.get(key[2:]))
            for entry in self._theirs
            for key, fields in (entry.get("fieldsV1") or {}).items()
            if key not in ("f:metadata", "f:status")
        )

    @cached_property
    def restorers(self) -> set[str]:
        """The managers that created the object from a copy, and so own even gitsync's labels."""
        return {other.name for other in self.others(("metadata", "labels", SYNC_NAME))}

    @property
    def names(self) -> set[str]:
        """Of the other managers."""
        return {entry.get("manager") or "" for entry in self._theirs}

    def mine(self, path: FieldPath) -> bool:
        """Whether gitsync owns anything at or below `path`."""
        return _node(self._mine, path) is not None

    def others(self, path: FieldPath) -> list[Manager]:
        """The other managers that own anything at or below `path`, the latest first."""
        # An apply of stringData changes data, yet leaves its ownership as it was.
        paths = [path, ("stringData", *path[1:])] if path[0] == "data" else [path]
        owning = [e for e in self._theirs if any(_node(e.get("fieldsV1"), p) is not None for p in paths)]
        return sorted(map(_manager, reversed(owning)), key=_age)[::-1]

    def taking(self, removals: Iterable[FieldPath], adopted: Json | None) -> list[Json] | None:
        """managedFields in which gitsync alone owns `removals`, so that an apply without them removes them.

        The fields of `adopted` leave the tools that gitsync takes over from. None if nothing has to move.
        """
        rest = [entry.get("fieldsV1") for entry in self._entries if not _is_ours(entry)]  # gitsync's whole writes too
        moving = [
            path
            for path in removals
            if self.others(path) or not self.mine(path) or any(_node(fields, path) is not None for fields in rest)
        ]
        if not (moving or self.retired) and adopted is None:
            return None
        entries: list[Json] = clone(self._entries)
        ours = next(filter(_is_ours, entries), None)
        if ours is None:
            ours = {"manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": self._live["apiVersion"]}
            entries.append(ours)
        ours.update(fieldsType="FieldsV1", fieldsV1=ours.get("fieldsV1") or {})
        moved = bool(moving or self.retired)
        for entry in entries:
            if entry.get("apiVersion") in self.retired:
                entry["apiVersion"] = self._live["apiVersion"]
            if entry is not ours and entry.get("fieldsV1"):
                for path in moving:
                    _remove(entry["fieldsV1"], path)
                if adopted is not None and entry.get("manager") in PEER_MANAGERS:
                    moved |= _move_declared(entry["fieldsV1"], ours["fieldsV1"], adopted)
        for path in moving:
            self._add(ours["fieldsV1"], path)
        return [entry for entry in entries if entry.get("fieldsV1")] if moved else None

    def _add(self, node: Json, path: FieldPath) -> None:
        for depth, step in enumerate(path, 1):
            key = _key_in(node, step) or _new_key(step, get(self._live, path[:depth]))
            if depth < len(path) and node.get(key) == {}:
                node[key]["."] = {}
            node = node.setdefault(key, {})
        if node:
            node["."] = {}


def _manager(entry: Json) -> Manager:
    return Manager(entry.get("time") or "", entry.get("manager") or "", entry.get("operation") == "Apply")


def _age(manager: Manager) -> str:
    return manager.time


def _is_ours(entry: Json) -> bool:
    return entry.get("manager") == FIELD_MANAGER and entry.get("operation") == "Apply" and not entry.get("subresource")


@lru_cache(maxsize=4096)
def _step_of(key: str) -> Step:
    if key.startswith("k:"):
        return Item(tuple(sorted((name, key_text(value)) for name, value in loads(key[2:]).items())))
    return Item((("", key_text(loads(key[2:]))),)) if key.startswith("v:") else key[2:]


def _key_in(node: Json, step: Step) -> str | None:
    if isinstance(step, str):
        return f"f:{step}" if f"f:{step}" in node else None
    return next((key for key in node if _step_of(key) == step), None)


def _new_key(step: Step, value: Any) -> str:
    if not isinstance(step, Item):
        return f"f:{step}"
    if step.keys[0][0] == "":
        return "v:" + dumps(value).decode()
    return "k:" + dumps({name: value.get(name, text) for name, text in step.keys}).decode()


def _node(node: Json | None, path: FieldPath) -> Json | None:
    for step in path:
        key = _key_in(node, step) if node else None
        if node is None or key is None:
            return None
        node = node[key]
    return node


def _all_exist(node: Json, value: Any) -> bool:
    children = ((below, get(value, (_step_of(key),))) for key, below in node.items() if key != ".")
    return all(child is not ABSENT and _all_exist(below, child) for below, child in children)


def _remove(node: Json, path: FieldPath) -> None:
    key = _key_in(node, path[0])
    if key is None:
        return
    if len(path) > 1:
        if not node[key]:
            return
        _remove(node[key], path[1:])
    if len(path) == 1 or not node[key]:  # an emptied node would read as owning the parent itself
        del node[key]


def _move_declared(theirs: Json, ours: Json, declared: Any) -> bool:
    moved = False
    for key, below in list(theirs.items()):
        value = ABSENT if key == "." else get(declared, (_step_of(key),))
        if value is ABSENT:
            continue
        taken = ours.get(key, {})
        if not below or _move_declared(below, taken, value):
            moved = True
            ours[key] = taken
            if below.keys() <= {"."}:
                del theirs[key]
    return moved
