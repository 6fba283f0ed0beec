"""The one report that a command prints, although its work may have taken several passes."""

from collections.abc import Iterable
from dataclasses import replace

from gitsync.model.errors import Problem
from gitsync.model.ids import NAMESPACE
from gitsync.model.report import WRITES, Cause, Report

_MOST_NAMED = 10


def with_writes_of(earlier: Report, later: Report) -> Report:
    """The later report, in which what the earlier pass wrote still counts as written, and keeps its warnings."""
    written = {entry.id: entry for entry in earlier.objects if entry.action in WRITES}
    if not written:
        return later
    sources = {str(entry.source) for entry in written.values()} - {""}
    warnings = (*(each for each in earlier.warnings if each.source in sources), *later.warnings)
    objects = []
    for entry in later.objects:
        before = written.pop(entry.id, None)
        only_conflicts_remain = before and before.conflicts and entry.conflicts and not entry.waiting
        if before and (entry.action == "unchanged" or entry.cause is Cause.FINALIZER or only_conflicts_remain):
            entry = replace(
                entry,
                action=before.action,
                reason=before.reason,
                changes=before.changes,
                restarted_by=before.restarted_by,
            )
        objects.append(entry)
    # A Namespace that git does not declare is listed only by the pass that creates it.
    objects += [entry for entry in written.values() if entry.action == "deleted" or entry.id.type == NAMESPACE]
    reactions = tuple(dict.fromkeys(earlier.reactions + later.reactions))
    return replace(later, objects=tuple(objects), reactions=reactions, warnings=tuple(dict.fromkeys(warnings)))


def timed_out(report: Report, seconds: float) -> Report:
    """Fails a report that is still Progressing, and says what for. One that has failed says so already."""
    if report.phase == "Failed":
        return report
    waiting = [
        Problem(f"{entry.id} is not ready after {seconds:g}s: {entry.health_reason or entry.reason}", entry.source)
        for entry in report.objects
        if entry.health == "progressing"
    ]
    if len(waiting) > _MOST_NAMED:
        waiting[_MOST_NAMED:] = [Problem(f"and {len(waiting) - _MOST_NAMED} more")]
    if not waiting:
        causes = _distinct(entry.reason for entry in report.objects if entry.action == "held")
        causes += [f"Reaction {name} has not finished" for name in report.reactions]
        causes = causes or _distinct(warning.message for warning in report.warnings)
        waiting = [Problem("; ".join([f"still Progressing after {seconds:g}s", *causes[:_MOST_NAMED]]))]
    return replace(report, phase="Failed", reason="Timeout", errors=(*report.errors, *waiting))


def _distinct(texts: Iterable[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text]
