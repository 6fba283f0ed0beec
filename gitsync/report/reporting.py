"""From the end of a pass to its Report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gitsync.model.errors import GitsyncError, Problem
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json
from gitsync.model.kinds import RepoConfig
from gitsync.model.release import Hold, Wanted
from gitsync.model.report import Entry, Phase, Report
from gitsync.report.stored import in_order

_MOST_FAILURES = 100  # among the errors; each object's entry has its own


@dataclass(frozen=True)
class PassResult:
    """Everything that one pass came to. The Report and the Sync's status are both made from this alone."""

    entries: Mapping[ObjectId, Entry] = field(default_factory=dict)
    reaction_errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    reactions: tuple[str, ...] = ()  # those that fired, or are about to
    firing: bool = False  # one of them has not finished
    unmet_waits: tuple[str, ...] = ()  # one sentence for each object of `waitFor` that is not healthy

    wanted: Wanted = field(default_factory=Wanted)
    commit: str = ""  # the one that was reconciled; empty if there is none
    config: RepoConfig | None = None  # the wanted revision's, if that is the one
    refusal: GitsyncError | None = None  # why it is not
    hold: Hold | None = None  # or why not yet
    overridden: bool = False  # a command has let it past a hold
    no_release: bool = False  # the commit is new, and has changed nothing here
    stored_as: str = ""  # the state's mark, if the Secrets hold an earlier commit than `commit`
    origin: str = ""  # stands for the spec that was reconciled, which may be an earlier one
    suspects: frozenset[str] = frozenset()  # the commits that last changed the unhealthy workloads or their inputs
    unmet_request: GitsyncError | None = None  # why the command's own request was not carried out

    awaiting: str = ""  # "hook", "wave" or nothing; a Reaction counts as a hook
    wake: float | None = None  # when a timer needs another pass
    watched: frozenset[ObjectId] = frozenset()  # objects outside the inventory whose change needs another pass
    outdated: bool = False  # an input of the render changed while it was being written
    definitions: tuple[Json, ...] | None = None  # for the units of other Syncs; None if git's are not known


def report_on(sync: SyncId, result: PassResult) -> Report:
    refusal, head = result.refusal, result.wanted.head
    objects = in_order(result.entries.values())
    notable = [each for each in objects if each.action in ("failed", "held") or each.health != "healthy"]
    failures = list(_failures(notable))[:_MOST_FAILURES]
    phase, reason = _phase(notable, result)
    return Report(
        sync,
        result.commit or (head.commit if head else ""),
        phase,
        objects,
        (*(refusal.problems if refusal else ()), *result.reaction_errors, *failures),
        (*result.warnings, *map(Problem, result.unmet_waits), *([Problem(result.hold.message)] if result.hold else [])),
        result.reactions,
        reason,
    )


def _failures(entries: Sequence[Entry]) -> Iterator[Problem]:
    for entry in entries:
        if "failed" in (entry.action, entry.health):
            yield Problem(
                f"{entry.id}: {entry.reason if entry.action == 'failed' else entry.health_reason}", entry.source
            )


def _phase(entries: Sequence[Entry], result: PassResult) -> tuple[Phase, str]:
    if result.refusal:
        return "Failed", result.refusal.reason
    if any(entry.action == "failed" for entry in entries):
        return "Failed", "ApplyFailed"
    if result.reaction_errors:
        return "Failed", "ReactionFailed"
    if any(entry.health == "failed" for entry in entries):
        return "Failed", "HealthFailed"
    if any(entry.decision for entry in entries):
        return "Conflict", ""
    if result.hold:
        return "Progressing", result.hold.reason
    unfinished = any(entry.action == "held" or entry.health == "progressing" for entry in entries)
    return "Progressing" if unfinished or result.firing or result.unmet_waits else "Synced", ""
