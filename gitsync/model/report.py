"""The report of a pass, from which every view is drawn. It never holds a secret value."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Self

from gitsync.model.errors import GitsyncError, Problem
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json
from gitsync.model.translation import Verdict

Action = Literal["created", "updated", "unchanged", "deleted", "skipped", "held", "orphaned", "failed"]
Phase = Literal["Synced", "Progressing", "Conflict", "Failed", "Suspended"]
Health = Literal["healthy", "progressing", "failed", "unknown"]

WRITES: frozenset[Action] = frozenset({"created", "updated", "deleted"})


class Cause(StrEnum):
    """Why an object stands as it does, wherever code has to know. An entry's `reason` is only for people."""

    LOST_BASE = "LostBase"
    EARLIER_STAGE = "EarlierStage"  # it waits for a wave or a hook
    HOOK_FAILED = "HookFailed"
    REACTION = "Reaction"  # it waits for a Reaction to restart it
    SUCCESSOR = "Successor"  # it waits for a successor to take over
    FROZEN = "Frozen"  # git changes a value whose random part cannot be kept
    NO_DEFINITION = "NoDefinition"  # it names a source or a project that no Sync has declared yet
    MASS_DELETION = "MassDeletion"
    # The rest are about an object that git has dropped, too.
    IN_USE = "InUse"
    IN_THE_WAY = "InTheWay"  # a write needs its name, port or quota
    LATER = "Later"  # it waits for the writes, or for the deletions before it
    FINALIZER = "Finalizer"  # it is being deleted
    HAND_OVER = "HandOver"  # another Sync declares it, or may
    CHILD_LEAVES = "ChildLeaves"  # it is a Sync, and deletes its own objects first
    UNTRANSLATED = "Untranslated"  # it is a Sync, and its dialect refuses or skips the resource that it stands for


_CAUSES = {cause.value: cause for cause in Cause}  # a later release may have stored others


@dataclass(frozen=True, slots=True)
class Difference:
    """One field's three values. None stands for absent, and for all three when redacted."""

    field: str
    base: Any = None
    git: Any = None
    live: Any = None
    by: str = ""
    since: str = ""
    redacted: bool = False
    note: str = ""  # why the edit was made

    def to_json(self, *sides: str) -> Json:
        values = {"redacted": True} if self.redacted else {side: getattr(self, side) for side in sides}
        return {"field": self.field, "by": self.by, "since": self.since, **values} | (
            {"note": self.note} if self.note else {}
        )


class SkipMark(NamedTuple):
    """A label or an annotation that has to go before an object is written again."""

    kind: str  # "label" or "annotation"
    key: str
    in_git: bool = False


@dataclass(frozen=True, slots=True)
class Entry:
    """What a report says of one object."""

    id: ObjectId
    action: Action
    source: str = ""
    reason: str = ""
    edits: tuple[Difference, ...] = ()
    conflicts: tuple[Difference, ...] = ()
    changes: tuple[Difference, ...] = ()  # what an update writes; `by` is set where it overwrites someone's value
    decision: bool = False  # held until a person decides, rather than until something happens
    health: Health = "healthy"
    health_reason: str = ""
    inputs: tuple[ObjectId, ...] = ()  # the Secrets and ConfigMaps that a workload uses
    restarted_by: tuple[ObjectId, ...] = ()
    frozen: tuple[str, ...] = ()
    uid: str = ""  # of what this pass wrote, for its Event
    cause: Cause | None = None
    waiting: tuple[Difference, ...] = ()  # the changes that a conflict holds back, or how a skipped object differs
    succeeds: ObjectId | None = None  # `changes` and `conflicts` then compare it with that object
    skipped_by: tuple[SkipMark, ...] = ()  # on the live object, on the one that it succeeds, or in git
    outstays: bool = False  # git has dropped it, and only a skip mark keeps it
    may_recover: bool = False  # its health has failed, but too lately for anything to give up on it
    changed_in: str = ""  # the commit that last changed it; only a stored report has it, and its JSON does not

    @property
    def is_withheld(self) -> bool:
        """Whether it is skipped, and differs from git."""
        return self.action == "skipped" and (bool(self.waiting) or self.outstays)

    @property
    def is_lagging(self) -> bool:
        """Whether git's template does not run everywhere, and nothing is to wait for that."""
        return self.health == "healthy" and bool(self.health_reason)

    @property
    def has_failed_for_good(self) -> bool:
        return self.health == "failed" and not self.may_recover

    @property
    def is_awaited(self) -> bool:
        """Whether it is not healthy, and waiting may change that."""
        return self.health == "progressing" or (self.health == "failed" and self.may_recover)

    @property
    def shown_as(self) -> Action:
        """A successor is a new object to the server, and a change to people."""
        return "updated" if self.succeeds and self.action == "created" else self.action

    @property
    def is_bare(self) -> bool:
        """Whether it holds only ids and codes, and so nothing that could be secret."""
        return not any(_TEXTS_OF(self))

    def to_json(self, *, internal: bool = False) -> Json:
        """With `internal`, it is for gitsync to read back, and has what is no part of the interface too."""
        # The first release takes a field's key that it does not know for damage, but not an entry's.
        notes = {each.field: each.note for each in (*self.edits, *self.conflicts) if each.note} if internal else {}
        edits, conflicts = (_noted(each, {}) if notes else each for each in (self.edits, self.conflicts))
        optional = {
            "notes": notes,
            "cause": internal and self.cause,
            "changes": [change.to_json("git", "live") for change in self.changes],
            "waiting": [change.to_json("git", "live") for change in self.waiting],
            "needsDecision": self.decision,
            "healthReason": self.health_reason,
            "inputs": [str(id) for id in self.inputs],
            "restartedBy": [str(id) for id in self.restarted_by],
            "frozen": list(self.frozen),
            "succeeds": self.succeeds and str(self.succeeds),
            "skippedBy": internal and [list(mark) for mark in self.skipped_by],
            "outstays": internal and self.outstays,
            "mayRecover": internal and self.may_recover,
        }
        return {
            "id": str(self.id),
            "source": self.source,
            "action": self.action,
            "reason": self.reason,
            "health": self.health,
            "edits": [edit.to_json("git", "live") for edit in edits],
            "conflicts": [conflict.to_json("base", "git", "live") for conflict in conflicts],
            **{key: value for key, value in optional.items() if value},
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            ObjectId.parse(data["id"]),
            data["action"],
            data["source"],
            data["reason"],
            _noted((Difference(**edit) for edit in data["edits"]), data.get("notes")),
            _noted((Difference(**conflict) for conflict in data["conflicts"]), data.get("notes")),
            tuple(Difference(**change) for change in data.get("changes", ())),
            data.get("needsDecision", False),
            data["health"],
            data.get("healthReason", ""),
            tuple(map(ObjectId.parse, data.get("inputs", ()))),
            tuple(map(ObjectId.parse, data.get("restartedBy", ()))),
            tuple(data.get("frozen", ())),
            waiting=tuple(Difference(**change) for change in data.get("waiting", ())),
            cause=_CAUSES.get(data.get("cause", "")),
            succeeds=ObjectId.parse(data["succeeds"]) if "succeeds" in data else None,
            skipped_by=tuple(SkipMark(*mark[:3]) for mark in data.get("skippedBy", ())),
            outstays=data.get("outstays", False),
            may_recover=data.get("mayRecover", False),
        )


def _noted(differences: Iterable[Difference], notes: Json | None) -> tuple[Difference, ...]:
    return tuple(each if notes is None else replace(each, note=notes.get(each.field, "")) for each in differences)


_IDS_AND_CODES = (
    *("id", "action", "source", "decision", "health", "inputs", "restarted_by", "uid", "cause"),
    *("skipped_by", "outstays", "may_recover", "changed_in"),
)
_TEXTS_OF = attrgetter(*(each.name for each in fields(Entry) if each.name not in _IDS_AND_CODES))


@dataclass(frozen=True, slots=True)
class Report:
    """How a Sync stands after a pass. Every view is drawn from it, and it never holds a secret value."""

    sync: SyncId
    commit: str
    phase: Phase
    objects: tuple[Entry, ...] = ()
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    reactions: tuple[str, ...] = ()  # those that fire or are firing, as "namespace/name"
    reason: str = ""  # of the errors, as in the Sync's conditions
    children: tuple["Report", ...] | None = None  # of the Syncs that it declares; None unless they were followed
    units: tuple[Verdict, ...] = ()  # the resources of its dialect, as `check` lists them

    @classmethod
    def failure(cls, sync: SyncId, error: GitsyncError) -> Self:
        """Of a Sync whose pass did not get as far as its objects."""
        return cls(sync, "", "Failed", errors=error.problems, reason=error.reason)

    @property
    def exit_status(self) -> int:
        """Of the whole tree, in which a failure counts before a conflict."""
        phases = {report.phase for _, report in self.walk()}
        return 1 if "Failed" in phases else 3 if "Conflict" in phases else 0

    @property
    def phase_for_waiting(self) -> Phase:
        """The phase, if the workloads that may yet recover count as progressing."""
        if self.reason != "HealthFailed" or any(entry.has_failed_for_good for entry in self.objects):
            return self.phase
        return "Conflict" if any(entry.decision for entry in self.objects) else "Progressing"

    @property
    def has_changes(self) -> bool:
        """Anywhere in the tree."""
        return any(entry.action in WRITES for _, report in self.walk() for entry in report.objects)

    @property
    def alone(self) -> Self:
        """Without its children."""
        return replace(self, children=None)

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Report"]]:
        """This report and all below it, each with its depth. A parent comes before its children."""
        yield depth, self
        for child in self.children or ():
            yield from child.walk(depth + 1)

    @staticmethod
    def nested(reports: Sequence[tuple[tuple[SyncId, ...], "Report"]]) -> "Report":
        """The root's report with all others below it. Each comes with its ancestors, and after its parent."""
        below: dict[tuple[SyncId, ...], list[Report]] = {}
        for ancestors, report in reversed(reports):
            children = tuple(reversed(below.pop((*ancestors, report.sync), [])))
            below.setdefault(ancestors, []).append(replace(report, children=children))
        return below[()][0]

    @property
    def other_errors(self) -> list[Problem]:
        """Without those that only repeat why an object failed."""
        said: set[Problem] = set()
        for entry in self.objects:
            if entry.action == "failed" or entry.health == "failed":
                why = entry.reason if entry.action == "failed" else entry.health_reason
                said |= {Problem(why, entry.source), Problem(f"{entry.id}: {why}", entry.source)}
        return [error for error in self.errors if error not in said]

    def counts(self) -> Counter[str]:
        """Objects by action, and how many are `edited`, in `conflict`, `progressing`, `unhealthy` and so on."""
        counts: Counter[str] = Counter(entry.action for entry in self.objects)
        counts["edited"] = sum(1 for entry in self.objects if entry.edits)
        counts["conflict"] = sum(1 for entry in self.objects if entry.decision)
        counts["progressing"] = sum(1 for entry in self.objects if entry.health == "progressing")
        for entry in self.objects:
            if entry.health_reason or entry.action == "skipped":
                counts["unhealthy"] += entry.health == "failed"
                counts["retrying"] += entry.health == "failed" and entry.may_recover
                counts["lagging"] += entry.is_lagging
                counts["withheld"] += entry.is_withheld
        return counts

    def to_json(self, *, internal: bool = False) -> Json:
        return {
            "apiVersion": "gitsync.dev/v1",
            "name": self.sync.name,
            "namespace": self.sync.namespace,
            "commit": self.commit,
            "phase": self.phase,
            "reason": self.reason,
            "objects": [entry.to_json(internal=internal) for entry in self.objects],
            "reactions": list(self.reactions),
            "errors": [{"source": p.source, "message": p.message} for p in self.errors],
            "warnings": [{"source": p.source, "message": p.message} for p in self.warnings],
            **({} if self.children is None else {"children": [c.to_json(internal=internal) for c in self.children]}),
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            SyncId(data["namespace"], data["name"]),
            data["commit"],
            data["phase"],
            tuple(map(Entry.from_json, data["objects"])),
            tuple(Problem(**problem) for problem in data["errors"]),
            tuple(Problem(**problem) for problem in data["warnings"]),
            tuple(data["reactions"]),
            data["reason"],
            tuple(map(cls.from_json, data["children"])) if "children" in data else None,
        )
