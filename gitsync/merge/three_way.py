"""Merge one object: base is what git said when last applied, git what it says now, live what the cluster has."""

from dataclasses import dataclass, replace

from gitsync.merge import settings
from gitsync.merge.additions import Additions
from gitsync.merge.comparison import Comparison
from gitsync.merge.embedded import EmbeddedMerge, format_of
from gitsync.merge.evidence import Evidence
from gitsync.merge.findings import Finding, Kind, Known, Situation
from gitsync.merge.inherited import Inherited
from gitsync.merge.judge import Judge
from gitsync.merge.ownership import Owners
from gitsync.merge.path_set import PathSet
from gitsync.merge.takeover import Takeover
from gitsync.model import marks
from gitsync.model.caching import cached_property
from gitsync.model.fields import ABSENT, FieldPath, get, put
from gitsync.model.ids import WORKLOADS
from gitsync.model.jsondata import Json, clone, dig
from gitsync.model.secrecy import digest
from gitsync.model.times import timestamp

CONFIG_HASH_PATH: FieldPath = ("spec", "template", "metadata", "annotations", marks.CONFIG_HASH)

_OUTSIDE_THE_MERGE = ("apiVersion", "kind", "metadata", "status")
_MERGED_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_OUR_LABELS = (marks.SYNC_NAMESPACE, marks.SYNC_NAME, marks.WRITE_ID)


@dataclass(frozen=True)
class Merged:
    """The outcome of merging one object: a finding for each field that differs, and what to send.

    Nothing has been written yet, and `body` must not be while any finding `holds` the object.
    """

    situation: Situation
    base: Json | None
    git: Json
    live: Json
    findings: list[Finding]
    body: Json  # to apply; without gitsync's own marks
    writes: list[tuple[FieldPath, object]]
    carried: list[FieldPath]
    owners: Owners

    def of_kind(self, kind: Kind) -> list[Finding]:
        return [found for found in self.findings if found.kind is kind]

    @cached_property
    def result(self) -> Json:
        """The object as it will be once written, short of new defaults."""
        return written(self.live, self.writes) if self.writes else self.live

    @property
    def removals(self) -> list[FieldPath]:
        return [path for path, value in self.writes if value is ABSENT]

    def known(self) -> dict[str, Known]:
        """What the next merge must not mistake for gitsync's own value."""
        carried = PathSet(self.carried)
        return {
            found.field: Known(found.by, found.since or timestamp(self.situation.now), digest(found.live))
            for found in self.findings
            if found.kind in (Kind.KEPT, Kind.CONFLICT) or (found.kind is Kind.IGNORED and carried.covers(found.path))
        }

    def inherited(self) -> tuple[str, ...]:
        """What the object held before gitsync had a base for it."""
        entries = self.situation.inherited
        if self.situation.mode != "merge":
            theirs = (each for each in self.findings if each.kind in (Kind.FOREIGN, Kind.KEPT) and each.git is ABSENT)
            entries = [found.field for found in theirs]
        return Inherited(entries, self.situation.shape).entries(self.live)

    def base_while_held(self) -> Json | None:
        """An object that is held still settles what both sides agree on, and what `resolve` chose."""
        if self.base is None:
            return None
        settled = (found for found in self.findings if found.kind is Kind.AGREED or found.chosen)
        return self._with(self.base, [(each, each.live if each.kind is Kind.CHANGE else each.git) for each in settled])

    def base_around_conflicts(self) -> Json:
        """The base once all else is written. It stays behind in the conflicting fields, which keeps them open."""
        return self._with(self.git, [(found, found.base) for found in self.of_kind(Kind.CONFLICT)])

    def _with(self, body: Json, values: list[tuple[Finding, object]]) -> Json:
        result: Json = clone(body)
        inside: dict[FieldPath, list[tuple[FieldPath, object]]] = {}
        whole: list[tuple[FieldPath, object]] = []
        for found, value in values:
            (inside.setdefault(found.path[:2], []) if found.inside else whole).append((found.path, value))
        for key, changes in inside.items():
            put(result, key, EmbeddedMerge(self.situation).rebased(key, get(result, key), changes))
        for path, value in whole:
            put(result, path, value)
        return result

    def to_capture(self) -> list[tuple[Finding, list[Finding]]]:
        """The edits and conflicts. A .properties or .env file comes as one with the merged text, and with its keys'."""
        edits: dict[FieldPath, tuple[Finding, list[Finding]]] = {}
        for found in (*self.of_kind(Kind.KEPT), *self.of_kind(Kind.CONFLICT)):
            parts = []
            if found.inside and format_of(self.situation, key := found.path[:2]) in settings.FORMATS:
                parts = [*edits[key][1], found] if key in edits else [found]
                base, git, live = (get(side, key) for side in (self.base, self.git, self.result))
                found = replace(found, path=key, base=base, git=git, live=live, inside=False)
            edits[found.path] = found, parts
        return list(edits.values())


def merge(situation: Situation, base: Json | None, git: Json, live: Json) -> Merged:
    evidence = Evidence(situation, base, git, live)
    comparison = Comparison(
        evidence,
        Judge(situation, evidence, Takeover(situation, evidence, live)),
        additions=Additions(situation, evidence),
        merge_value=EmbeddedMerge(situation).merge,
        send_everything=situation.send_everything,
    )
    sides = [_content(side, situation) for side in (base or {}, git, live)]
    sent = comparison.field((), sides[0], sides[1], sides[2], situation.shape)
    metadata = {key: value for key, value in git["metadata"].items() if key not in _MERGED_METADATA}
    body = {**sent, "apiVersion": git["apiVersion"], "kind": git["kind"], "metadata": metadata | sent["metadata"]}
    writes = (
        comparison.writes + _outdated_defaults(comparison.writes, git) + _outdated_aliases(comparison.writes, git, live)
    )
    writes += _emptied(writes, git, live) if "." in situation.id.group else []
    return Merged(
        situation, base, git, live, comparison.findings, clone(body), writes, comparison.carried, evidence.owners
    )


def written(live: Json, writes: list[tuple[FieldPath, object]]) -> Json:
    result: Json = clone(live)
    for path, value in writes:
        put(result, path, value if value is ABSENT else clone(value))
    return result


def _content(body: Json, situation: Situation) -> Json:
    """The part of an object that is merged: not the server's bookkeeping, and not gitsync's."""
    content = {key: value for key, value in body.items() if key not in _OUTSIDE_THE_MERGE}
    metadata = content["metadata"] = {k: v for k, v in body.get("metadata", {}).items() if k in _MERGED_METADATA}
    if isinstance(metadata.get("labels"), dict):
        metadata["labels"] = {key: value for key, value in metadata["labels"].items() if key not in _OUR_LABELS}
        if not metadata["labels"]:
            del metadata["labels"]
    if situation.id.is_config and isinstance(content.get("data"), dict):
        content["data"] = {key: "" if value is None else value for key, value in content["data"].items()}
    if situation.id.is_config and isinstance(content.get("binaryData"), dict):
        content["binaryData"] = {key: _unwrapped(value) for key, value in content["binaryData"].items()}
    if situation.id.type in WORKLOADS and get(content, CONFIG_HASH_PATH) is not ABSENT:
        content = written(content, [(CONFIG_HASH_PATH, ABSENT)])
        if not get(content, CONFIG_HASH_PATH[:-1]):
            put(content, CONFIG_HASH_PATH[:-1], ABSENT)
    return content


def _emptied(writes: list[tuple[FieldPath, object]], git: Json, live: Json) -> list[tuple[FieldPath, object]]:
    """A list or map that git drops goes with its last member; in a custom resource it would be left as null."""
    removed = [path for path, value in writes if value is ABSENT and path[0] != "metadata"]
    parents = dict.fromkeys(path[:depth] for path in removed for depth in range(1, len(path)))
    dropped = sorted((path for path in parents if get(git, path) is ABSENT), key=len, reverse=True)
    result = written(live, writes) if dropped else live
    emptied: list[tuple[FieldPath, object]] = []
    for path in dropped:
        if get(result, path) in ({}, []):
            put(result, path, ABSENT)
            emptied.append((path, ABSENT))
    return emptied


def _unwrapped(base64: object) -> object:
    return base64.replace("\n", "").replace("\r", "") if isinstance(base64, str) else base64 or ""


def _outdated_aliases(writes: list[tuple[FieldPath, object]], git: Json, live: Json) -> list[tuple[FieldPath, object]]:
    """The server fills in a pod's account under two names, and restores either from the one that is left."""
    twins = [
        (*path[:-1], "serviceAccountName" if path[-1] == "serviceAccount" else "serviceAccount")
        for path, value in writes
        if path[-2:] == ("spec", "serviceAccount") or (path[-2:] == ("spec", "serviceAccountName") and value is ABSENT)
        if "." not in git["apiVersion"]
    ]
    return [(twin, ABSENT) for twin in twins if get(git, twin) is ABSENT and get(live, twin) is not ABSENT]


def _outdated_defaults(writes: list[tuple[FieldPath, object]], git: Json) -> list[tuple[FieldPath, object]]:
    """The server defaults `rollingUpdate`, and then refuses another strategy for as long as it is there."""
    return [
        (("spec", key, "rollingUpdate"), ABSENT)
        for key in ("strategy", "updateStrategy")
        if dig(git, "spec", key, "type") in ("Recreate", "OnDelete")
        and not dig(git, "spec", key, "rollingUpdate")
        and any(path == ("spec", key, "type") for path, _ in writes)
    ]
