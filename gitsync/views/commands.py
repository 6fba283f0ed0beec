"""The command that a person types next, quoted for a POSIX shell."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gitsync.masking.text import HIDDEN
from gitsync.model.ids import SyncId
from gitsync.model.marks import DEFAULT_NAMESPACE
from gitsync.model.report import Cause, Difference, Entry


class Suggestion(NamedTuple):
    label: str
    command: str
    action: Mapping[str, str] = {}  # the parameters of the same on the dashboard, if it is offered there


def waits_for_allow_prune(entry: Entry) -> bool:
    return entry.cause is Cause.MASS_DELETION


def is_postponed_deletion(entry: Entry) -> bool:
    """It follows by itself, and a person can cut that short."""
    causes = (Cause.IN_USE, Cause.LATER, Cause.FINALIZER, Cause.HAND_OVER)
    return entry.action == "held" and not entry.decision and entry.cause in causes


def _is_named_alone(entry: Entry, difference: Difference) -> bool:
    """List items whose names are secret all show as `[name=***]`, and `--field` cannot tell those apart."""
    return (
        HIDDEN not in difference.field
        or [each.field for each in (*entry.conflicts, *entry.edits)].count(difference.field) == 1
    )


@dataclass(frozen=True)
class Commands:
    sync: SyncId
    flags: tuple[str, ...] = ()  # without them a pasted command could act on another cluster

    @classmethod
    def first_sync(cls, namespace: str, flags: tuple[str, ...]) -> str:
        return cls(SyncId(namespace or DEFAULT_NAMESPACE, "NAME"), flags).line("sync", "--repo", "URL")

    def line(self, verb: str, *arguments: str) -> str:
        namespace = () if self.sync.namespace == DEFAULT_NAMESPACE else ("-n", self.sync.namespace)
        return shlex.join(["gitsync", verb, self.sync.name, *arguments, *namespace, *self.flags])

    def for_conflict(self, entry: Entry, conflict: Difference) -> list[Suggestion]:
        scope = "" if len(entry.conflicts) == 1 or _is_named_alone(entry, conflict) else " in all its conflicts"
        return [
            self._resolve(f"Take git's{scope}", entry, "git", conflict),
            self._resolve(f"Keep live{scope}", entry, "live", conflict),
        ]

    def for_edit(self, entry: Entry, edit: Difference | None = None) -> list[Suggestion]:
        if entry.action == "skipped" or is_postponed_deletion(entry) or (entry.decision and not entry.conflicts):
            return []  # git has nowhere to take it, and `resolve` would decide the deletion
        save = Suggestion(
            "Save to git", self.line("capture", str(entry.id)), {"verb": "capture", "object": str(entry.id)}
        )
        if edit and not _is_named_alone(entry, edit):
            return [save]
        return [save, self._resolve("Drop the edit", entry, "git", edit)]

    def for_deletion(self, entry: Entry) -> list[Suggestion]:
        if entry.cause is Cause.HOOK_FAILED:
            return self.for_hold(entry)
        if waits_for_allow_prune(entry):
            return [Suggestion("Allow the deletions", self.line("sync", "--allow-prune"))]
        if entry.cause is Cause.FINALIZER:
            return [self._resolve("Stop waiting", entry, "live")]
        delete = "Delete it anyway" if entry.cause in (Cause.IN_USE, Cause.LATER, Cause.HAND_OVER) else "Delete it"
        return [
            self._resolve(delete, entry, "git"),
            self._resolve("Let it stay", entry, "live"),
        ]

    def for_hold(self, entry: Entry) -> list[Suggestion]:
        if entry.cause is Cause.HOOK_FAILED:
            return [self._resolve("Run it again", entry, "git")]
        return self.for_deletion(entry) if is_postponed_deletion(entry) or entry.cause is Cause.FINALIZER else []

    def end_skip(self, entry: Entry) -> list[Suggestion]:
        """One for each mark, all of which have to go. It is empty if no mark skips the object."""
        id, found = entry.succeeds or entry.id, []
        kind = ".".join(filter(None, (id.kind.lower(), id.group)))
        pairs = zip(self.flags[::2], self.flags[1::2], strict=False)
        flags = (word for pair in pairs if pair[0] in ("--kubeconfig", "--context") for word in pair)
        place = (f"{kind}/{id.name}", *(("-n", id.namespace) if id.namespace else ()), *flags)
        for mark in entry.skipped_by:
            if mark.in_git:
                found.append(Suggestion(f"Remove the {mark.kind} {mark.key} in git, then", self.line("sync")))
            else:
                verb = "label" if mark.kind == "label" else "annotate"
                found.append(Suggestion("End the skip", shlex.join(["kubectl", verb, *place, f"{mark.key}-"])))
        return found

    def _resolve(self, label: str, entry: Entry, take: str, difference: Difference | None = None) -> Suggestion:
        # Naming the field keeps the command from touching the object's other edits and conflicts.
        has_others = len(entry.conflicts) + len(entry.edits) > 1
        named = difference.field if difference and has_others and _is_named_alone(entry, difference) else ""
        field = ("--field", named) if named else ()
        action = {"verb": "resolve", "object": str(entry.id), "field": named, "take": take}
        return Suggestion(label, self.line("resolve", str(entry.id), *field, "--take", take), action)
