"""What the policies say about one object and each of its fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from gitsync.model import marks
from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import ABSENT, FieldPath, covers, get, parse_path
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json
from gitsync.model.kinds import MergeRule, PolicySpec
from gitsync.model.matching import as_stored, matches, matches_type
from gitsync.model.times import parse_duration

_ANNOTATIONS = {"edits": ("keep", "revert", "ignore"), "conflicts": ("hold", "field", "git", "live")}


class _Rule(NamedTuple):
    spec: MergeRule
    fields: tuple[FieldPath, ...]
    from_default_pack: bool = False


@dataclass(slots=True)
class FieldRule:
    edits: str = "keep"
    conflicts: str = "hold"
    keep_for: float | None = None
    format: str = "auto"


class Policies:
    """All merge rules of a revision, in the order in which they apply. It hands out the Rules for each object."""

    def __init__(self, specs: Sequence[PolicySpec]) -> None:
        """`specs` begins with the default pack."""
        self._rules = [
            _Rule(rule, tuple(map(parse_path, rule.fields)), position == 0)
            for position, spec in enumerate(specs)
            for rule in spec.merge
        ]
        self.people = (*marks.PEOPLE, *(glob for spec in specs for glob in spec.people))
        self._by_type: dict[tuple[str, str], list[_Rule]] = {}
        extra = (text.partition("=") for spec in specs for text in spec.skip_labels)
        own = ((key, value or "true") for key, _, value in extra)
        self.skip_marks: marks.Marks = (*marks.SKIP, *own, *marks.DO_NOT_APPLY)

    def for_object(self, id: ObjectId, git: Json, autoscaled: Callable[[], bool] = lambda: False) -> "Rules":
        if id.type not in self._by_type:
            self._by_type[id.type] = [
                rule._replace(fields=tuple(as_stored(id.type, field) for field in rule.fields))
                for rule in self._rules
                if matches_type(rule.spec.match, *id.type)
            ]
        return Rules(self._by_type[id.type], id, git, self, autoscaled)


class Rules:
    """Says for each field of one object whether edits are kept, and who wins a conflict.

    Only git's copy of the object is matched, so that an edit cannot choose its own policy.
    """

    def __init__(
        self, candidates: list[_Rule], id: ObjectId, git: Json, policies: Policies, autoscaled: Callable[[], bool]
    ) -> None:
        self._candidates, self._id, self._git, self._autoscaled = candidates, id, git, autoscaled
        self.skip_marks, self._people = policies.skip_marks, policies.people
        self._annotated = _annotated(git)

    @cached_property
    def create_once(self) -> bool:
        return bool(marks.find_mark(self._git, marks.CREATE_ONCE))

    def is_person(self, manager: str) -> bool:
        return any(fnmatchcase(manager, glob) for glob in self._people)

    def live_skip(self, live: Json) -> str:
        """The skip mark that stops writes to the live object, if it bears one that counts."""
        mark = marks.find_mark(live, self.skip_marks)
        if not mark:
            return ""
        said = [rule.spec.skip for rule in self._candidates if rule.spec.skip and self._matches(rule)]
        return "" if said[-1:] == ["ignore"] else mark

    def at(self, path: FieldPath, managers: Sequence[str] = ()) -> FieldRule:
        """Later rules win, except that what the default pack leaves to controllers yields only to a named field."""
        result = FieldRule()
        left_to_controllers = False
        injected = not all(map(self.is_person, managers))
        for rule in (*self._candidates, *self._annotated):
            spec = rule.spec
            if (rule.fields and not any(self._covers(field, path) for field in rule.fields)) or not self._matches(rule):
                continue
            if spec.when and not (injected if spec.when == "injected" else self._autoscaled()):
                continue
            if spec.managers and not any(fnmatchcase(name, glob) for name in managers for glob in spec.managers):
                continue
            if (spec.edits or spec.keep_for) and (rule.fields or not left_to_controllers):
                result.edits = spec.edits or "keep"
                result.keep_for = parse_duration(spec.keep_for) if spec.keep_for else None
                left_to_controllers = rule.from_default_pack and spec.edits == "ignore"
            result.conflicts = spec.conflicts or result.conflicts
            result.format = spec.format or result.format
        if self.create_once:
            result.edits = "ignore"
        return result

    def _covers(self, field: FieldPath, path: FieldPath) -> bool:
        """A rule may name a list's item by its position in git, or by other keys than the list's own."""
        if (covered := covers(field, path)) or len(field) > len(path):
            return covered
        for depth, (wanted, step) in enumerate(zip(field, path, strict=False)):
            if not covers((wanted,), (step,)):
                if isinstance(wanted, str) or isinstance(step, str):
                    return False
                item = get(self._git, path[: depth + 1])
                if item is ABSENT or item is not get(self._git, (*path[:depth], wanted)):
                    return False
        return True

    def _matches(self, rule: _Rule) -> bool:
        return matches(rule.spec.match, self._id, self._git)


def _annotated(git: Json) -> list[_Rule]:
    rules = []
    for setting, allowed in _ANNOTATIONS.items():
        if value := marks.annotation(git, f"gitsync.dev/{setting}"):
            if value not in allowed:
                raise GitsyncError(f"the annotation gitsync.dev/{setting} must be one of {', '.join(allowed)}")
            rules.append(_Rule(MergeRule.read({setting: value}), ()))
    return rules
