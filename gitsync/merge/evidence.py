"""Telling a person's edit from what the server defaults or normalises."""

import re
from typing import Any

from gitsync.merge.defaults import is_default
from gitsync.merge.equivalence import equivalent
from gitsync.merge.findings import Known, Situation
from gitsync.merge.inherited import Inherited
from gitsync.merge.ownership import Manager, Owners
from gitsync.merge.path_set import PathSet
from gitsync.model.caching import cached_property
from gitsync.model.fields import ABSENT, FieldPath, format_path, get, parse_path
from gitsync.model.jsondata import Json
from gitsync.model.marks import GITOPS_MANAGERS
from gitsync.model.secrecy import digest
from gitsync.model.shape import Shape
from gitsync.model.times import timestamp

UNKNOWN = object()

_IMAGE_DIGEST = re.compile(r"@sha(?:256|512):[0-9a-f]+$")


class Evidence:
    """Answers whether someone edited a field of one object, and who. It decides nothing about what to do then.

    What the server defaults or rewrites never counts as an edit. The cheap signs come first: equal values, then
    ownership. The server is asked how it would store the object only where they do not tell, and once for each side.
    """

    def __init__(self, situation: Situation, base: Json | None, git: Json, live: Json) -> None:
        self._situation, self._base, self._git, self._live = situation, base, git, live
        self.owners = Owners(live, situation.is_served)
        self._known = PathSet(map(parse_path, situation.known))
        self.inherited = Inherited(situation.inherited, situation.shape)
        may_take_over = situation.takes_over and situation.mode == "adopt"
        self.is_takeover = may_take_over and not GITOPS_MANAGERS.isdisjoint(self.owners.names)

    def is_data(self, path: FieldPath) -> bool:
        """Whether it is a key of a ConfigMap or Secret, or lies within one."""
        return len(path) >= 2 and path[0] in ("data", "binaryData") and self._situation.id.is_config

    def is_container_of_data(self, path: FieldPath) -> bool:
        return len(path) == 1 and self.is_data((*path, ""))

    def is_known(self, path: FieldPath) -> bool:
        return path in self._known

    def people(self, path: FieldPath) -> list[Manager]:
        """The people who own anything at or below `path`, the latest first."""
        return [other for other in self.owners.others(path) if self._situation.rules.is_person(other.name)]

    def is_default(self, path: FieldPath) -> bool:
        """Whether it has the value that the server is known to fill in, whoever owns it."""
        return is_default(self._live, self._situation.shape, path)

    def near_known(self, path: FieldPath) -> bool:
        return self._known.overlaps(path)

    def is_our_own(self, path: FieldPath) -> bool:
        """Whether the field is as gitsync's last write left it, with nothing in it but git's value."""
        return (
            self._situation.own_fields_are_base
            and not self.owners.retired
            and self.owners.mine(path)
            and not self.owners.others(path)
            and not self.near_known(path)
        )

    def is_server_default(self, path: FieldPath) -> bool:
        """Whether nobody set it. Meaningful only for a field that the base does not declare."""
        owned = self.owners.mine(path) or self.owners.others(path)
        return self.owners.recorded and not (owned or self.is_data(path) or self.near_known(path))

    def is_edited(self, path: FieldPath, base: Any, live: Any, shape: Shape) -> bool:
        if equivalent(base, live, shape):
            return False
        if base is ABSENT and self.is_server_default(path) and not self.owners.incomplete:
            return False
        if base is ABSENT and not self.is_known(path) and self.is_default(path):
            return False
        # Ownership of an empty field that the server dropped outlives the deletion of what held it.
        deleted_whole = live is ABSENT and isinstance(base, dict | list) and bool(base)
        if not deleted_whole and self.is_our_own(path):
            # So does that of a field which the server cleared along with an edit, like a ClusterIP's nodePort.
            return live is ABSENT and bool(base) and self.stored_base(path) not in (UNKNOWN, ABSENT)
        stored = self.stored_base(path)
        if stored is UNKNOWN:
            return not (live is ABSENT and base in ({}, [], "") and not self._keeps_empty(path))
        return not equivalent(stored, live, shape) and not self._is_earlier_rewrite(path, base, stored, live)

    def _is_earlier_rewrite(self, path: FieldPath, base: Any, stored: Any, live: Any) -> bool:
        """A webhook may rewrite git's value differently each time, and a restore loses the record that it was ours."""
        if self.near_known(path) or any(other.name not in self.owners.restorers for other in self.owners.others(path)):
            return False
        return _rewritten_alike(base, stored, live)

    def _keeps_empty(self, path: FieldPath) -> bool:
        return self.is_data(path) or (path[0] == "metadata" and len(path) == 3)

    def stored_base(self, path: FieldPath) -> Any:
        return UNKNOWN if self.is_verbatim(path) or self._stored_base is None else get(self._stored_base, path)

    def stored_git(self, path: FieldPath) -> Any:
        return UNKNOWN if self.is_verbatim(path) or self._stored_git is None else get(self._stored_git, path)

    def is_verbatim(self, path: FieldPath) -> bool:
        is_unknown = path[0] not in (*self._live, "data", "binaryData", "immutable")  # a chart may have such a field
        return path[0] == "metadata" or (self._situation.id.is_config and not is_unknown)

    @cached_property
    def _stored_base(self) -> Json | None:
        return self._base and self._situation.as_stored(self._base)

    @cached_property
    def _stored_git(self) -> Json | None:
        return self._stored_base if self._git == self._base else self._situation.as_stored(self._git)

    def author(self, path: FieldPath, live: Any, inside: bool) -> Known:
        """Who made the edit, and when. The server keeps one time per manager, so the first sighting is remembered."""
        known = self._situation.known.get(format_path(path))
        if known and known.digest == digest(live):
            return known
        others = self.owners.others(path[:2] if inside else path) if inside or live is not ABSENT else []
        if others and get(self._git, path) is ABSENT and not inside:
            others = self.people(path) or others
        by, since = (others[0].name, others[0].time) if others else ("", "")
        return Known(by, since or timestamp(self._situation.now), digest(live))


def _rewritten_alike(base: Any, stored: Any, live: Any) -> bool:
    """Whether `stored` and `live` differ only in what admission appends to a text of `base`, such as a digest."""
    if isinstance(base, dict) and isinstance(stored, dict) and isinstance(live, dict):
        return all(_rewritten_alike(base.get(key), stored.get(key), live.get(key)) for key in stored | live)
    if isinstance(base, list) and isinstance(stored, list) and isinstance(live, list):
        return len(base) == len(stored) == len(live) and all(map(_rewritten_alike, base, stored, live))
    if stored == base or not (isinstance(base, str) and isinstance(stored, str) and isinstance(live, str)):
        return bool(stored == live)
    before, found, after = stored.partition(base) if base else ("", "", "")
    if found and after and not after[0].isalnum() and live.startswith(before + found + after[0]):
        return True
    return _IMAGE_DIGEST.sub("@", stored) == _IMAGE_DIGEST.sub("@", live)
