"""The merge across two objects: what a successor takes over from its predecessor."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from gitsync.merge.equivalence import equivalent
from gitsync.merge.findings import Finding, Kind, Mode
from gitsync.merge.three_way import Merged, written
from gitsync.model.caching import cached_property
from gitsync.model.fields import ABSENT, FieldPath, covers, get, may_overlap, parse_path, put
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, clone, dumps, same
from gitsync.model.secrecy import digest
from gitsync.model.shape import DEDUCED
from gitsync.plan.context import Context
from gitsync.plan.merger import Merger
from gitsync.state.records import Record

# These belong to one object. A copy would collide with the original, or tie the successor to something that is not its.
_NEVER_INHERITED = {
    kind: tuple(map(parse_path, fields))
    for kind, fields in {
        "": (
            "metadata.ownerReferences",
            "metadata.finalizers",
            'metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]',
        ),
        "Service": ("spec.clusterIP", "spec.clusterIPs", "spec.healthCheckNodePort", "spec.ports.*.nodePort"),
        "PersistentVolumeClaim": ("spec.volumeName",),
        "PersistentVolume": ("spec.claimRef",),
    }.items()
}
_TOKEN = "kubernetes.io/service-account-token"


@dataclass(frozen=True)
class Predecessor:
    id: ObjectId
    record: Record
    live: Json


def follows(record: Record, former: ObjectId, theirs: Record) -> bool:
    """Whether `record` is that of an object which has taken over from `former`, and not the other way round."""
    return str(former) in record.predecessors and record.generation > theirs.generation


class Inheritance:
    """Merges a predecessor's base and live object with what git says of its successor.

    An edit of the predecessor is *settled* once the successor has it, or once git, a policy or a person has ended it.
    The successor's record lists the settled edits by digest, and only those may be deleted with the predecessor. Every
    edit that is not carried over therefore stays out of that list.
    """

    def __init__(self, context: Context, merger: Merger, id: ObjectId, git: Json, former: Predecessor, own: Record):
        """`own` is the successor's record, which is empty unless it has been applied before."""
        self._context, self._merger, self._id, self._git = context, merger, id, git
        self.former = former
        self.is_late = follows(own, former.id, former.record)
        self._settled = own.predecessors[str(former.id)] if self.is_late else {}

    @cached_property
    def merged(self) -> Merged:
        # Once the successor has taken over, a `resolve` that names it is about its own edits.
        return self._undecided() if self.is_late else self._merge(self._merger)

    def _undecided(self) -> Merged:
        return self._merge(Merger(replace(self._context, decision=None)))

    def _merge(self, merger: Merger) -> Merged:
        former = self.former
        record = self._without_edits(former.id, former.record, former.live, self._settled)
        return merger.merge(self._id, record, self._git, former.live, "merge")

    def has_conflicts_to_resolve(self) -> bool:
        """Whether `resolve` names the successor, and finds a conflict with the predecessor."""
        decision = self._context.decision
        return bool(decision and decision.id == self._id and self._undecided().of_kind(Kind.CONFLICT))

    def was_passed_on(self, found: Finding) -> bool:
        """Whether the predecessor once inherited this edit from the successor, and so has the last word on it."""
        return self._passed_on.get(found.field) == digest(found.live)

    @property
    def _passed_on(self) -> Mapping[str, str]:
        return self.former.record.predecessors.get(str(self._id), {})

    def is_held(self, *, exists: bool) -> bool:
        """A late edit that conflicts holds only the predecessor, since the workloads may have moved already."""
        return not self.is_late and any(found.holds or exists for found in self.conflicts)

    @property
    def is_needed(self) -> bool:
        return not self.is_late or any(self._settled.get(e.field) != digest(e.live) for e in self._settleable)

    def settles_more(self, record: Record, own: Merged, after: Record) -> bool:
        """Whether an `update` would get any further than the last one did."""
        _, updated = self.update(record, own.live, own.situation.mode, after)
        return updated.predecessors[str(self.former.id)] != self._settled

    def creation(self, after: Record) -> tuple[Merged, Record]:
        """For a successor that does not exist yet. The merge's `body` is git's, with the edits in it."""
        # Under `conflicts: field` a conflict passes on as it stands: with the live value, and a base that lags.
        carried = [*self._carried(()), *self.conflicts]
        findings = [*self.merged.of_kind(Kind.CHANGE), *carried]
        paths = list(map(_whole_path, carried))
        situation = replace(self.merged.situation, inherited=_foreign_fields(carried))
        merged = replace(self.merged, situation=situation, findings=findings, body=self._with(carried), carried=paths)
        after = replace(after, base=dumps(self.merged.base_around_conflicts())) if self.conflicts else after
        return merged, self._record(after, ())

    def update(self, record: Record, live: Json, mode: Mode, after: Record) -> tuple[Merged, Record]:
        """For a successor that exists. An edit that collides with one of its own stays behind, unsettled."""
        # It may hold copies of edits that the predecessor has changed or ended since.
        copies = self._passed_on
        if self.is_late:
            renewed = {found.field for found in self._carried(self.conflicts)}
            copies = {field: seen for field, seen in self._settled.items() if field in renewed}
        cleared = self._without_edits(self._id, record, live, copies)
        own = self._merger.merge(self._id, cleared, self._git, live, mode)
        theirs = self._carried(self.conflicts)
        # Git has returned to it, and someone has since changed the very edit that the other object has a copy of.
        edited = set() if self.is_late else {edit.path for edit in own.of_kind(Kind.KEPT)}
        stale = [f for f in theirs if f.path in edited and not f.inside and copies.get(f.field) == digest(f.live)]
        theirs = [found for found in theirs if found not in stale]
        blocked = self.conflicts + [
            found
            for found in theirs
            for edit in own.of_kind(Kind.KEPT)
            if may_overlap(found.path, edit.path) and not (found.path == edit.path and same(found.live, edit.live))
        ]
        carried = self._carried(blocked + stale)
        merged = self._merger.merge(self._id, cleared, self._with(carried), live, mode)
        if merged.of_kind(Kind.CONFLICT) or (self.is_late and len(carried) < len(theirs)):
            merged, carried, blocked = self._merger.merge(self._id, record, self._git, live, mode), [], blocked + theirs
        taken = {found.path for found in carried}
        findings = [found for found in merged.findings if found.path not in taken or found.kind is Kind.CHANGE]
        paths = [*merged.carried, *map(_whole_path, carried)]
        situation = replace(merged.situation, inherited=(*merged.situation.inherited, *_foreign_fields(carried)))
        merged = replace(merged, situation=situation, git=self._git, findings=findings + carried, carried=paths)
        return merged, self._record(after, blocked)

    @property
    def conflicts(self) -> list[Finding]:
        return self.merged.of_kind(Kind.CONFLICT)

    @cached_property
    def _settleable(self) -> list[Finding]:
        """The predecessor's edits, as the guard against deleting it sees them."""
        former = self.former
        findings = self._merger.merge_unchanged(former.id, former.record, former.live).findings
        edits = (found for found in findings if found.kind in (Kind.KEPT, Kind.CONFLICT) or self._is_left_alone(found))
        ended = {found.path for found in self.merged.findings if found.kind in (Kind.AGREED, Kind.CHANGE)}
        return [found for found in edits if self._may_inherit(found.path) or found.path in ended]

    def _is_left_alone(self, found: Finding) -> bool:
        """Whether it is no edit and yet content: someone else's key, or a value that policy leaves to the cluster."""
        is_data = self._id.is_config and found.path[0] in ("data", "binaryData")
        if found.kind not in (Kind.IGNORED, Kind.FOREIGN) or self.former.live.get("type") == _TOKEN:
            return False
        return (is_data or found.base is not ABSENT) and not equivalent(found.base, found.live, DEDUCED)

    def _may_inherit(self, path: FieldPath) -> bool:
        own = (*_NEVER_INHERITED[""], *_NEVER_INHERITED.get(self._id.kind, ()))
        return not any(covers(field, path) for field in own)

    def _carried(self, blocked: Iterable[Finding]) -> list[Finding]:
        """Each with the value that the successor gets."""
        edited = {found.path for found in self._settleable}

        def stands(found: Finding) -> bool:
            is_ignored_now = found.kind in (Kind.IGNORED, Kind.FOREIGN) and found.path in edited
            return found.kind is Kind.KEPT or is_ignored_now or self._is_left_alone(found)

        return [
            found if found.inside or found.git is ABSENT else replace(found, live=get(self.merged.result, found.path))
            for found in _apart_from(self.merged.findings, blocked)
            if stands(found) and self._may_inherit(found.path)
        ]

    def _with(self, carried: Iterable[Finding]) -> Json:
        result = self.merged.result
        values = [(_whole_path(each), get(result, each.path[:2]) if each.inside else each.live) for each in carried]
        body = written(self._git, values)
        if self._id.type == ("", "Service"):  # a port that someone added has been given a nodePort
            ports = get(self._git, ("spec", "ports")) or []
            declared = [port.get("nodePort") for port in ports] if isinstance(ports, list) else []
            for port in body.get("spec", {}).get("ports") or ():
                if port.get("nodePort") not in declared:
                    put(port, ("nodePort",), ABSENT)
        return body

    def _record(self, after: Record, blocked: Iterable[Finding]) -> Record:
        former = self.former
        settled = {found.field: digest(found.live) for found in _apart_from(self._settleable, blocked)}
        older, newer = (former.record, after) if self.is_late else (after, former.record)
        earlier = {**older.predecessors, **newer.predecessors, str(former.id): {**self._settled, **settled}}
        earlier.pop(str(self._id), None)
        return replace(
            after,
            generation=max(after.generation, former.record.generation + 1),
            predecessors={text: clone(edits) for text, edits in earlier.items() if self._is_in_inventory(text)},
        )

    def _is_in_inventory(self, id: str) -> bool:
        """The predecessor may be in a sibling's."""
        return id == str(self.former.id) or ObjectId.parse(id) in self._context.records

    def _without_edits(self, id: ObjectId, record: Record, live: Json, digests: Mapping[str, str]) -> Record:
        """The record as if git had written these values, so that a merge does not keep them as edits."""
        if not (digests and record.base):
            return record
        merged = self._merger.merge_unchanged(id, record, live)
        ended = [found for found in merged.findings if digests.get(found.field) == digest(found.live)]
        given_up = [replace(found, kind=Kind.CHANGE, chosen=True) for found in ended]
        fields = {found.field for found in ended}
        return replace(
            record,
            base=dumps(replace(merged, findings=given_up).base_while_held()),
            known={field: known for field, known in record.known.items() if field not in fields},
        )


def _foreign_fields(findings: Iterable[Finding]) -> tuple[str, ...]:
    """gitsync comes to own what it copies, so the record has to say that these are someone else's."""
    return tuple(found.field for found in findings if found.kind is Kind.FOREIGN)


def _whole_path(found: Finding) -> FieldPath:
    return found.path[:2] if found.inside else found.path


def _apart_from(findings: Iterable[Finding], blocked: Iterable[Finding]) -> list[Finding]:
    """An embedded file is carried whole or not at all."""
    paths = list(map(_whole_path, blocked))
    return [found for found in findings if not any(may_overlap(found.path, path) for path in paths)]
