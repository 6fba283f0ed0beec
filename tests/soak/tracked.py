"""One object under test: what git and people do to it, and whether a pass treated it as the model says.

After an interrupted pass nobody knows whether a base was saved, so the model keeps every state that could hold.
Each observation narrows them down, and a pass is wrong if none is left.
"""

import dataclasses
from dataclasses import dataclass, field
from typing import Literal

from tests.soak import model
from tests.soak.kinds import Json, Kind
from tests.soak.model import Expected, Fields, State

# exact: nothing disturbed the pass. finished: it got over a fault, so only its report's actions may differ.
# cut: it was killed, or failed. no-git: it could not fetch, and may have gone on with an earlier commit.
Ending = Literal["exact", "finished", "cut", "no-git"]


class Violation(AssertionError):
    """gitsync did something that the model rules out."""


@dataclass(frozen=True)
class Resolution:
    id: str
    take: str
    field: str  # as gitsync's report spelt it; empty for the whole object
    names: frozenset[str]


@dataclass
class Tracked:
    kind: Kind
    namespace: str
    name: str
    git: Fields | None = None
    states: list[State] = field(default_factory=lambda: [State()])
    # What git said at the last finished pass, and at each pass since.
    recent: list[Fields | None] = field(default_factory=lambda: [None])
    # The bases of the writes that interrupted passes may have been about to make.
    intended: list[Fields] = field(default_factory=list)
    # What an interrupted `resolve --take git` named. Its ownership may have moved, which is all that lost state leaves.
    given_up: frozenset[str] = frozenset()
    # gitsync has reason to write marks or ownership even though no value changes.
    may_touch: bool = False
    version: str = ""  # the resourceVersion last seen

    @property
    def id(self) -> str:
        return f"{self.kind.kind}/{self.namespace}/{self.name}"

    @property
    def live(self) -> Fields | None:
        return self.states[0].live

    def changed_by_person(self, body: Json | None, **changes: object) -> None:
        self.version = body["metadata"]["resourceVersion"] if body else ""
        self.states = [dataclasses.replace(state, **changes) for state in self.states]

    def replaced_by_person(self, body: Json, live: Fields) -> None:
        """That wipes all that a write could have left, so one that was under way counts as done before it."""
        self.states += [State(base, live) for base in self.intended]
        self.changed_by_person(body, live=live, skipped=False, replaced=True)
        self.may_touch = True

    def names_in(self, path: str) -> frozenset[str]:
        """The model's fields at or below a path from a report."""
        return frozenset(name for name in self.kind.names if self.kind.path(name).startswith(path))

    def judge(self, ending: Ending, body: Json | None, entry: Json | None, resolution: Resolution | None) -> None:
        live = body and self.kind.fields(body)
        version = body["metadata"]["resourceVersion"] if body else ""
        starts = self.states
        if resolution and resolution.id == self.id:
            resolved = [model.resolve(state, self.git, resolution.take, resolution.names) for state in starts]
            starts = resolved if ending in ("exact", "finished") else starts + resolved
            if ending not in ("exact", "finished") and resolution.take == "git":
                self.given_up |= resolution.names
            self.may_touch = True
        if ending in ("exact", "finished"):
            allowed = [(start, expected) for start in starts for expected in self.passes(start, self.git)]
            self.may_touch |= any(start.base != expected.after.base for start, expected in allowed)
            matching = [
                expected.after
                for _, expected in allowed
                if expected.after.live == live
                and (ending == "finished" or self._agrees(expected, entry, written=version != self.version))
            ]
            self.recent, self.intended = [self.git], []
            self.may_touch &= entry is not None and entry["action"] in ("held", "skipped")
        else:
            self.recent.append(self.git)
            gits = {"cut": lambda _: [self.git], "no-git": lambda start: [*self.recent, start.base]}[ending]
            allowed = [(start, each) for start in starts for git in gits(start) for each in self.passes(start, git)]
            matching = [
                state for state in (*starts, *(expected.after for _, expected in allowed)) if state.live == live
            ]
            unwritten = (each.after for start, each in allowed if start.live == live != each.after.live)
            self.intended += [after.base for after in unwritten if after.base is not None]
            self.may_touch = True
        if not matching:
            options = "".join(f"\n  from {start}\n    to {expected}" for start, expected in allowed)
            raise Violation(f"{self.id}: git is {self.git}, live is {live}, reported as {entry}; expected{options}")
        self.states = [state for number, state in enumerate(matching) if state not in matching[:number]]
        self.version = version

    def passes(self, state: State, git: Fields | None) -> list[Expected]:
        return [model.run_pass(state, git, adopted_holds=holds) for holds in self.kind.adopted_holds]

    def _agrees(self, expected: Expected, entry: Json | None, *, written: bool) -> bool:
        action = entry["action"] if entry else ""
        also = {
            "": ("deleted", "orphaned") if expected.after.live is None or self.may_touch else (),
            "adopted": ("updated", "unchanged"),
            "unchanged": ("updated",) if self.may_touch else (),
        }
        if action not in (expected.action, *also.get(expected.action, ())):
            return False
        if written and (action in ("held", "skipped") or (action in ("", "unchanged") and not self.may_touch)):
            return False
        if entry is None or self.git is None or action == "skipped":
            return True
        listed = self._lists(entry["edits"], expected.edits, expected.foreign)
        return listed and self._lists(entry["conflicts"], expected.conflicts, frozenset())

    def _lists(self, reported: list[Json], required: frozenset[str], optional: frozenset[str]) -> bool:
        covered = [self.names_in(each["field"]) for each in reported]
        return required <= frozenset().union(*covered) and all(names & (required | optional) for names in covered)
