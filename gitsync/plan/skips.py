"""What a skip mark keeps from an object, and where that mark is."""

from collections.abc import Iterator
from dataclasses import replace

from gitsync.kube.errors import ApiError, UnknownKind
from gitsync.merge.findings import Finding, Kind
from gitsync.merge.three_way import Merged
from gitsync.model import marks
from gitsync.model.fields import ABSENT
from gitsync.model.ids import WORKLOADS
from gitsync.model.jsondata import Json, dig, dumps, loads
from gitsync.model.report import SkipMark
from gitsync.plan import charts
from gitsync.plan.context import Context
from gitsync.plan.merger import Merger
from gitsync.plan.steps import Step
from gitsync.plan.targets import Target

_SECTIONS = {"labels": "label", "annotations": "annotation"}


def skip_marks_on(body: Json | None, known: marks.Marks, *, in_git: bool = False) -> tuple[SkipMark, ...]:
    return tuple(SkipMark(_SECTIONS[section], key, in_git) for section, key in _places(body, known))


def explained(step: Step, context: Context, merger: Merger, target: Target) -> Step:
    """The Step of an object that a mark skips, with the marks, and with the fields in which it differs from git."""
    known = context.policies.skip_marks
    try:
        live = context.cluster.get(target.id, target.version)
        waiting = withheld(_merged(context, merger, target, live)) if live else ()
    except (ApiError, UnknownKind):  # git may skip it for the very reason that this Sync cannot read it
        live, waiting = None, ()
    found = (*skip_marks_on(target.body(), known, in_git=True), *skip_marks_on(live, known))
    is_by_policy = found and found[0].key not in dict((*marks.SKIP, *marks.DO_NOT_APPLY))
    reason = step.entry.reason + (", which a Policy's skipLabels names" if is_by_policy else "")
    entry = replace(step.entry, reason=reason, skipped_by=found)
    entry = replace(entry, health="unknown") if target.id.type in WORKLOADS else entry  # nothing judges its pods
    is_ours = marks.manager_of(live) == context.sync and context.record(target.id).base
    # Nothing tells which fields are secret in an object that another Sync, or nobody, has written.
    secret = step.secret if is_ours else step.secret._replace(paths=((),))
    return replace(step, entry=entry, waiting=waiting, secret=secret)


def withheld(merged: Merged) -> tuple[Finding, ...]:
    """What someone has only added to the object, as the mark itself, is no difference from git."""
    differing = (found for found in merged.findings if found.kind in (Kind.CHANGE, Kind.CONFLICT, Kind.KEPT))
    return tuple(found for found in differing if found.git is not ABSENT or found.base is not ABSENT)


def _merged(context: Context, merger: Merger, target: Target, live: Json) -> Merged:
    known, record = context.policies.skip_marks, context.record(target.id).recovered(live)
    git = _unmarked(target.body(), known)
    charts.freeze(context, target, git, record, live)
    if record.base:
        record = replace(record, base=dumps(_unmarked(loads(record.base), known)))
    if context.decision:  # `resolve` decides nothing in a skipped object
        merger = Merger(replace(context, decision=None))
    return merger.merge(target.id, record, git, live, "merge" if record.base else "adopt")


def _unmarked(body: Json, known: marks.Marks) -> Json:
    for section, key in list(_places(body, known)):
        del body["metadata"][section][key]
        if not body["metadata"][section]:
            del body["metadata"][section]
    return body


def _places(body: Json | None, known: marks.Marks) -> Iterator[tuple[str, str]]:
    for section in _SECTIONS:
        present = dig(body, "metadata", section)
        for key, value in present.items() if isinstance(present, dict) else ():
            if marks.find_mark({"metadata": {section: {key: value}}}, known):
                yield section, key
