"""The pages of `status` and `history`."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress

from gitsync.cli.options import cluster_flags
from gitsync.cli.report_text import ReportText
from gitsync.cli.terminal import Page, Span
from gitsync.model.ids import SyncId
from gitsync.model.report import Report
from gitsync.model.status import HistoryEntry, Release, SyncStatus
from gitsync.model.times import parse_timestamp
from gitsync.operations.status.rows import Row, by_doubt
from gitsync.operations.status.tree import Branch, as_tree
from gitsync.operations.status.verdict import verdict_of
from gitsync.views.commands import Commands, Suggestion
from gitsync.views.standing import RELEASE_TONES
from gitsync.views.words import ago, clipped, duration, release_name, release_state

_OBJECTS_NAMED = 5


def add_overview(page: Page, rows: Sequence[Row], namespace: str, silent: Mapping[str, str] = {}) -> None:
    """`namespace` is empty for all. `silent` says by context why a cluster does not answer."""
    if not (rows or silent):
        _add_first_steps(page, namespace)
        return
    verdict = verdict_of(rows, silent)
    page.line((verdict.label, f"strong {verdict.tone}"))
    add_silent_clusters(page, {context: why for context, why in silent.items() if context})
    if rows:
        page.gap()
        _add_syncs(page, as_tree(rows), namespace)
    for row in rows:
        if row.standing.explanation:
            _add_attention(page, row)
    _add_doubts(page, rows)


def add_silent_clusters(page: Page, silent: Mapping[str, str]) -> None:
    for context, why in silent.items():
        page.heading(f"{context}: not answering", "bad")
        page.prose(why, indent=2)


def _add_doubts(page: Page, rows: Sequence[Row]) -> None:
    """Once for each cause, in the words of the first Sync that has it."""
    for first, *others in by_doubt(rows):
        page.gap()
        names = clipped(", ".join(map(_name, others)), 200)
        also = f" The same goes for {names}." if others else ""
        page.prose(f"{_name(first)}: {first.freshness.doubt}{also}", "quiet")


def _name(row: Row) -> str:
    return f"{row.id.name} in {row.context}" if row.context else row.id.name


def _commands(row: Row) -> Commands:
    return Commands(row.id, cluster_flags(row.context))


def _add_first_steps(page: Page, namespace: str) -> None:
    page.line(f"No Syncs in namespace {namespace}." if namespace else "No Syncs in this cluster.")
    choices = [
        Suggestion("Make the first", Commands.first_sync(namespace, cluster_flags())),
        Suggestion("Or try it locally", "gitsync demo"),
    ]
    if namespace:
        choices.append(Suggestion("Look everywhere", shlex.join(["gitsync", "status", "-A", *cluster_flags()])))
    page.choices(choices, 2)


def _twig(is_last: Sequence[bool]) -> str:
    """In ASCII, as a pipe or a log may take nothing else."""
    above = "".join("   " if each else "|  " for each in is_last[:-1])
    return above + ("`- " if is_last[-1] else "|- ") if is_last else ""


def _add_syncs(page: Page, branches: Sequence[Branch], namespace: str) -> None:
    """The Syncs of `namespace` are named without it."""
    titles: tuple[str, ...] = ("NAME", "STATE", "DESIRED", "APPLIED", "HEALTHY", "CHANGED", "GIT CHECKED", "OBJECTS")
    table: list[list[Span]] = [
        [
            (_twig(is_last) + (row.id.name if row.id.namespace == namespace else str(row.id)), "strong"),
            (row.title, row.standing.tone),
            *(_release(release, row) for release in _releases(row.status).values()),
            ago(row.status.last_progress_time) or "-",
            ago(row.freshness.git_checked) or "-",
            f"{row.total:,}" + (f" ({row.notable_counts})" if row.notable_counts else ""),
        ]
        for row, is_last in branches
    ]
    spare = 2  # how many of the last columns a narrow terminal may drop
    if any(row.context for row, _ in branches):
        spare = 4
        titles = (*titles[:2], "CONTEXT", *titles[2:])
        table = [[*cells[:2], row.context, *cells[2:]] for cells, (row, _) in zip(table, branches, strict=True)]
    header: list[Span] = [(title, "quiet") for title in titles]
    cut_tables = ([cells[:-cut] for cells in (header, *table)] for cut in range(1, spare + 1))
    if page.fits([header, *table]) or not page.is_terminal:
        page.table([header, *table])
    elif narrower := next(filter(page.fits, cut_tables), None):
        page.table(narrower)
    else:
        for cells in table:
            page.gap()
            page.table([cells[:2]])
            page.table([[(title.lower(), "quiet"), cells[at]] for at, title in enumerate(titles) if at > 1], 2)


def _add_attention(page: Page, row: Row) -> None:
    commands = _commands(row)
    page.heading(f"{_name(row)}: {row.title}", row.standing.tone)
    page.prose(clipped(row.standing.explanation, 600), indent=2)
    for name in row.status.conflicting[:_OBJECTS_NAMED]:
        page.line(name, indent=4)
    page.choices([Suggestion("Next", row.next_command(commands) or commands.line("status"))], 2)


def add_sync(page: Page, row: Row, report: Report | None, report_error: str = "", others: Sequence[Row] = ()) -> None:
    """Those of `others` that lie below it are shown as a tree."""
    standing, status = row.standing, row.status
    age = ago(status.last_progress_time)
    title: list[Span] = [(f"{_name(row)}: ", "strong"), (row.title, f"strong {standing.tone}")]
    page.line(*title, (f"  (release changed {age})" if age else "", "quiet"))
    text = ReportText(page, report, context=row.context) if report else None
    if not (text and standing.needs_a_person and standing.label != "Invalid"):  # else the report says more
        page.prose(standing.explanation, indent=2)
    page.prose(row.freshness.doubt, "quiet", 2)
    page.gap()

    facts = {name.lower(): value for name, value in row.facts().items() if name != "Namespace"}
    for name, value in facts.items():
        page.line((f"{name:<12}", "quiet"), value, indent=2)
    for name, release in _releases(status).items():
        extras = " ".join([*(f"[{c}]" for c in release.channels), release.url]) if release else ""
        shown = extras if name == "desired" or release != status.desired else ""
        page.line((f"{name:<12}", "quiet"), _release(release, row), "  ", (shown, "quiet"), indent=2)
    if checked := ago(row.freshness.git_checked):
        page.line((f"{'git checked':<12}", "quiet"), checked, indent=2)
    if status.available_updates:
        page.line((f"{'newer tags':<12}", "quiet"), ", ".join(status.available_updates[:5]), indent=2)
    if text and report and report.objects:
        page.line((f"{'objects':<12}", "quiet"), text.tally(), indent=2)

    # The most urgent comes first here: `--watch` cuts off what does not fit the screen.
    if text:
        text.add_failures()
        text.add_decisions()
        text.add_remarks()
    if below := as_tree(others, row.id):
        page.gap()
        _add_syncs(page, below, row.id.namespace)
    if report_error:
        page.gap()
        page.prose(report_error, "bad")
    command = row.next_command(_commands(row))
    if command and standing.explanation:
        page.gap()
        page.choices([Suggestion("Next", command)])


def add_history(page: Page, id: SyncId, status: SyncStatus) -> None:
    if not status.history:
        page.line(f"{id.name} has no releases yet.")
        page.choices([Suggestion("Run a pass", Commands(id, cluster_flags()).line("sync"))], 2)
        return
    table: list[list[Span]] = [
        [(title, "quiet") for title in ("RELEASE", "STATE", "STARTED", "TOOK", "NOW", "MESSAGE")]
    ]
    marked: set[str] = set()  # a commit is listed again after a rollback
    for entry in status.history:
        roles = [name for name, release in _releases(status).items() if release and release.commit == entry.commit]
        table.append(
            [
                (release_name(entry), "strong"),
                (release_state(entry), RELEASE_TONES[entry.state]),
                ago(entry.started_time) or "-",
                _took(entry),
                "" if entry.commit in marked else ",".join(roles),
                clipped(entry.message, 72),
            ]
        )
        marked.add(entry.commit)
    if page.fits(table) or not page.is_terminal:
        page.table(table)
        return
    for release, state, started, _, now, message in table[1:]:
        page.table([[release, state, started]])
        page.prose(f"{message} ({now})" if now else str(message), "quiet", 2)


def _took(entry: HistoryEntry) -> str:
    with suppress(ValueError):
        return duration(parse_timestamp(entry.completion_time) - parse_timestamp(entry.started_time))
    return "-"


def _releases(status: SyncStatus) -> dict[str, Release | None]:
    return {"desired": status.desired, "applied": status.applied, "healthy": status.healthy}


def _release(release: Release | None, row: Row) -> Span:
    return release_name(release), "warn" if row.is_behind(release) else ""
