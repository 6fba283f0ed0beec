"""Keeping the random parts of a chart's fields at the values that were first applied."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from gitsync.merge.findings import Finding, Kind, Note
from gitsync.model.fields import ABSENT, FieldPath, format_path, get, may_overlap, parse_path, put
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, loads
from gitsync.model.random_values import Part, RandomValue, text_of, value_of
from gitsync.model.secrecy import decoded, encoded
from gitsync.plan.context import Context
from gitsync.plan.random_parts import Text, by_labels, carried, fitted
from gitsync.plan.targets import Target
from gitsync.state.records import Record

_TOO_SHORT_TO_TELL = 7  # two shorter random values may be equal by chance


@dataclass
class Frozen:
    """What freezing has made of one object."""

    fields: tuple[str, ...] = ()
    random: dict[str, Any] = field(default_factory=dict)  # for the record
    undecided: list[Finding] = field(default_factory=list)  # these fields keep their applied values meanwhile
    decided: bool = False  # by `resolve`

    def while_held(self, record: Record, base: Json, git: Json) -> dict[str, Any]:
        """The notes have to fit the values in the base, which takes git's new ones only once they are written."""
        is_new = {name for name in self.random if get(base, parse_path(name)) == get(git, parse_path(name))}
        return {**record.random, **{name: self.random[name] for name in is_new}}


def freeze(context: Context, target: Target, git: Json, record: Record, live: Json | None) -> Frozen:
    """Put the applied random parts of each field into `git`.

    A field stays frozen until the chart or its values change, even if a `lookup` has made it steady in the meantime:
    a checksum over a generated Secret would otherwise change once more, and roll the pods.
    """
    chart = target.manifest.chart
    if chart is None and not target.manifest.volatile:
        return Frozen(record.frozen, dict(record.random)) if target.manifest.raw == record.base else Frozen()
    if live is None and record.intent and record.intent.aimed_at:  # its values may be in use, and then deleted
        record = record.intent
    paths: list[FieldPath] = list(target.manifest.volatile)
    changed = chart is None or record.chart != chart.inputs  # nothing tells the inputs of kustomize's helmCharts
    paths += map(parse_path, () if changed else record.frozen)
    applied = loads(record.base) if record.base and paths else None
    present = {format_path(path): path for path in paths if get(git, path) is not ABSENT}
    frozen, random = Frozen(tuple(present)), dict(target.manifest.random)
    for name, path in present.items():
        rendered, value = get(git, path), get(applied, path)
        value = get(live, path) if value is ABSENT else value
        one = _Field(context, target, path, rendered, random.get(path), record.random.get(name))
        thawed = context.thawed.get(target.id, ())
        outcome = one.new() if value is ABSENT else one.after(value, changed=changed)
        if name in thawed:
            outcome = one.regenerated(value) if context.decision and outcome is None else one.as_rendered()
        elif outcome is None:
            outcome = one.undecided(value, frozen)
        elif thawed and (
            copies := [n for n in range(len(parts_of(target.id, record, name))) if part_name(name, n) in thawed]
        ):
            outcome = one.regenerated(value, copies)
        put(git, path, outcome[0])
        if outcome[1]:
            frozen.random[name] = outcome[1]
    frozen.decided |= bool(context.decision and context.decision.id == target.id and target.id in context.thawed)
    return frozen


_Outcome = tuple[Any, Any]  # the value to write, and what to note of it: its recipe and its parts, as JSON


@dataclass(frozen=True)
class _Field:
    """One random field. With no `random`, nothing is known of its parts, and it is frozen whole."""

    context: Context
    target: Target
    path: FieldPath
    rendered: Any
    random: RandomValue | None
    noted: Any

    def as_rendered(self) -> _Outcome:
        return self.rendered, self.random and self._note(self.random.parts)

    def new(self) -> _Outcome:
        """It may be or hold a copy of a value that was applied earlier."""
        if (whole := _applied_elsewhere(self.context, self.target, self.rendered)) is not ABSENT:
            return self.after(whole, changed=False) or (whole, None)
        new = self._new_text()
        return self._outcome(new.filled([self._new_part(part) for part in new.random()])) or self.as_rendered()

    def after(self, applied: Any, *, changed: bool) -> _Outcome | None:
        """None if git has changed the value in a way that cannot be told from its random parts."""
        kept, random = (applied, self.noted), self.random
        if random is None or (self.noted and random.reordered and not changed):
            return kept
        recipe, parts, *waived = self.noted or ("", ())
        is_same = not changed or recipe == random.recipe != ""
        if random.reordered:
            is_in_use = is_same or sorted(self._text(applied)) == sorted(self._text(self.rendered))
            return (applied, self._note(())) if is_in_use else self.as_rendered()
        old, new = Text(self._text(applied), tuple(Part(*part) for part in parts)), self._new_text()
        if parts and (changed or len(parts) == len(new.parts)):
            found = carried(old, new, self._new_part)
        elif parts or (self.noted and is_same) or waived not in ([], [self._recipes()]):
            found = None
        else:
            found = fitted(old.text, new) or (None if is_same else by_labels(old.text, new))
        if found and found.text == old.text:
            return kept if self.noted and not changed else (applied, self._note(found.parts))
        return (self._outcome(found) if found else None) or (kept if is_same else None)

    def regenerated(self, applied: Any, thawed: Collection[int] = ()) -> _Outcome:
        """With new values for the `thawed` parts, and for those that git has changed. The other parts stay."""
        text, parts = self._text(applied), [Part(*part) for part in (self.noted or ("", ()))[1]]
        if "-----BEGIN" in text and not thawed:  # certificates and keys belong together
            return self.as_rendered()
        old = Text(text, tuple(part._replace(recipe="thawed") if n in thawed else part for n, part in enumerate(parts)))
        found = carried(old, self._new_text(), str, anyway=True)
        return (self._outcome(found) if found else None) or self.as_rendered()

    def undecided(self, applied: Any, frozen: Frozen) -> _Outcome:
        if self.target.runs:
            return self.as_rendered()  # it is made anew for each run, so nothing depends on its old value
        decision = self.context.decision
        if decision and decision.id == self.target.id and may_overlap(decision.field, self.path):
            frozen.decided = True
            # A value that is kept has no known parts. Their recipes tell whether a later change is to them again.
            kept = applied, [*self._note(()), self._recipes()]
            return self.regenerated(applied) if decision.take == "git" else kept
        frozen.undecided.append(Finding(Kind.CONFLICT, self.path, applied, self.rendered, applied, note=Note.FROZEN))
        return applied, self.noted

    def _note(self, parts: tuple[Part, ...]) -> Any:
        return [self.random.recipe if self.random else "", [list(part) for part in parts]]

    def _recipes(self) -> list[str]:
        return [part.recipe for part in self._new_text().parts]

    def _text(self, value: Any) -> str:
        return text_of(self.target.id, self.path, value)

    def _new_text(self) -> Text:
        return Text(self._text(self.rendered), self.random.parts if self.random else ())

    def _new_part(self, rendered: str) -> str:
        applied = _applied_elsewhere(self.context, self.target, rendered) if rendered.isascii() else ABSENT
        return rendered if applied is ABSENT else str(applied)

    def _outcome(self, text: Text) -> _Outcome | None:
        with suppress(ValueError):
            return value_of(self.target.id, self.path, text.text, self.rendered), self._note(text.parts)
        return None


def parts_of(id: ObjectId, record: Record, name: str) -> list[str]:
    """The random parts of a frozen field, as they were applied."""
    if name not in record.random or not record.base:
        return []
    path = parse_path(name)
    value = get(loads(record.base), path)
    text = "" if value is ABSENT else text_of(id, path, value)
    return [text[start:end] for start, end, _ in record.random[name][1]]


def part_name(field: str, number: int) -> str:
    """Names one part among the thawed fields."""
    return f"{field}#{number}"


def is_copy(one: Any, other: Any) -> bool:
    """Whether two random fields hold one value, as a Secret and a webhook hold one CA."""
    if not (isinstance(one, str) and isinstance(other, str)) or min(len(one), len(other)) <= _TOO_SHORT_TO_TELL:
        return False
    return one == other or encoded(one) == other or one == encoded(other)


def _applied_elsewhere(context: Context, target: Target, rendered: Any) -> Any:
    """A field that is new must match its copy in an object that was applied from an earlier render."""
    for other in context.targets.by_id.values():
        if other.manifest.volatile and other.release == target.release and (base := context.record(other.id).base):
            body = other.manifest.body
            for path in other.manifest.volatile:
                theirs = get(body, path)
                if is_copy(rendered, theirs) and isinstance(applied := get(loads(base), path), str):
                    if theirs == rendered:
                        return applied
                    return encoded(applied) if encoded(theirs) == rendered else decoded(applied) or ABSENT
    return ABSENT
