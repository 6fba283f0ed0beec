"""A Report for a tired person: only what changed or needs them, the most urgent nearest to the closing summary."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from gitsync.cli.difference_text import add_change, add_conflict, add_edit
from gitsync.cli.options import cluster_flags
from gitsync.cli.terminal import Page, Span
from gitsync.model.errors import Problem
from gitsync.model.report import Entry, Report
from gitsync.views.commands import Commands, is_postponed_deletion, waits_for_allow_prune
from gitsync.views.standing import PHASE_TONES
from gitsync.views.words import counted, name_beside, short_commit

_Item = TypeVar("_Item")

_LISTED = 20
_LISTED_ALIKE = 5  # of those that share one reason
_WRITES = {"created": ("create", "good"), "updated": ("update", "busy"), "deleted": ("delete", "bad")}


def print_report(report: Report, *, planned: bool = False) -> None:
    page = Page()
    tree = [(depth, each.alone) for depth, each in report.walk()]
    for _, each in tree:
        part = Page()
        ReportText(part, each, planned=planned).add_details()
        if part.lines and report.children:
            page.heading(f"== {name_beside(each.sync, report.sync)} ==")
        page.lines += part.lines
    page.gap()
    for depth, each in tree:
        ReportText(page, each, planned=planned).add_summary(name_beside(each.sync, report.sync), indent=2 * depth)
    page.print()


class ReportText:
    def __init__(self, page: Page, report: Report, *, planned: bool = False, context: str = "") -> None:
        self._page = page
        self._report = report
        self._planned = planned
        self._commands = Commands(report.sync, cluster_flags(context))

    def add_details(self) -> None:
        self.add_writes()
        self.add_remarks()
        self.add_decisions()
        self.add_failures()

    def add_summary(self, name: str = "", indent: int = 0) -> None:
        report, name = self._report, name or self._report.sync.name
        phase = report.phase + (f" ({report.reason})" if report.reason and report.phase == "Failed" else "")
        if self._planned:
            settled = "has changes" if report.has_changes else "has no changes"
            phase = {"Failed": "would fail", "Conflict": "would need a decision"}.get(report.phase, settled)
        subject = f"Plan for {name}" if self._planned else f"{name}:"
        commit = f" at {short_commit(report.commit)}" if report.commit else ""
        tally = self.tally()
        head: list[Span] = [(subject, "strong"), " ", (phase, f"strong {PHASE_TONES[report.phase]}"), commit]
        self._page.line(*head, f": {tally}" if tally else "", indent=indent)
        if report.phase == "Suspended":
            self._page.line(("To go on: ", "quiet"), (self._commands.line("resume"), "busy"), indent=indent)

    def tally(self) -> str:
        counts = self._report.counts()
        words = {action: f"to {verb}" if self._planned else action for action, (verb, _) in _WRITES.items()}
        words |= {action: action for action in ("failed", "held", "skipped", "orphaned", "unchanged")}
        parts = [f"{counts[action]:,} {word}" for action, word in words.items() if counts[action]]
        if edits := sum(len(entry.edits) for entry in self._report.objects):
            parts.append(f"{counted(edits, 'edit')} kept")
        if unhealthy := sum(entry.health == "failed" and entry.action != "failed" for entry in self._report.objects):
            parts.append(f"{unhealthy:,} unhealthy")
        if errors := self._report.other_errors:
            parts.append(counted(len(errors), "error"))
        return ", ".join(parts)

    def add_writes(self) -> None:
        for action in _WRITES:
            entries = [entry for entry in self._report.objects if entry.shown_as == action]
            # A plan is read in order to catch a wrong update or deletion, so it leaves none out.
            if len(entries) > _LISTED and (action == "created" or (action == "updated" and not self._planned)):
                self._page.line(self._label(action), f" {counted(len(entries), 'object')}")
                kinds = Counter(entry.id.kind for entry in entries).most_common()
                self._page.prose(", ".join(f"{number:,} {kind}" for kind, number in kinds), "quiet", 2)
                continue
            for entry in entries if self._planned else self._first(entries, _LISTED * 5):
                self._add_write(self._label(entry.action), entry)
        for reaction in self._report.reactions:
            self._page.line(("would run" if self._planned else "reaction", "busy"), f" {reaction}")

    def _label(self, action: str) -> Span:
        verb, style = _WRITES[action]
        return f"would {verb}" if self._planned else action, style

    def _add_write(self, label: Span, entry: Entry) -> None:
        remarks = [entry.reason] if entry.reason else []
        if entry.restarted_by and "restart" not in entry.reason:
            remarks.append("restarts for " + ", ".join(map(str, entry.restarted_by)))
        self._page.line(label, f" {entry.id}", (f"  ({'; '.join(remarks)})" if remarks else "", "quiet"))
        for change in entry.changes:
            if self._planned or change.by:
                add_change(self._page, change)

    def add_remarks(self) -> None:
        """What is as it should be, or will be, and still worth knowing."""
        self._add_problems("Warnings", "warn", self._report.warnings)
        self._add_by_reason("Skipped", "warn", self._where(lambda e: e.action == "skipped" and not e.is_withheld))
        self._add_withheld()
        self._add_by_reason("Orphaned", "warn", self._where(lambda entry: entry.action == "orphaned"))
        self._add_by_reason("Held", "warn", self._where(lambda entry: entry.action == "held" and not entry.decision))
        self._add_frozen()
        self._add_edits()
        if not self._planned:
            waiting = self._where(lambda entry: entry.health == "progressing" and not is_postponed_deletion(entry))
            self._add_by_reason("Not ready yet", "busy", waiting, lambda entry: entry.health_reason)
            lagging = self._where(lambda entry: entry.is_lagging)
            self._add_by_reason("Not running git's template", "warn", lagging, lambda entry: entry.health_reason)

    def _add_withheld(self) -> None:
        withheld = self._where(lambda entry: entry.is_withheld)
        if withheld:
            self._page.heading("Skipped, and different from git", "warn")
        for entry in self._first(withheld, _LISTED):
            self._add_object(entry)
            self._page.prose(entry.reason, indent=4)
            for difference in self._first(entry.waiting, _LISTED, indent=4):
                (add_edit if difference.by else add_change)(self._page, difference)
            if not self._planned and (ways_out := self._commands.end_skip(entry)):
                self._page.choices(ways_out, 4)

    def _add_frozen(self) -> None:
        frozen = self._where(lambda entry: bool(entry.frozen) and entry.action != "unchanged")
        reason = "different at every render, so kept as applied: "
        self._add_by_reason("Frozen fields", "", frozen, lambda entry: reason + ", ".join(entry.frozen))

    def _add_edits(self) -> None:
        edited = self._where(lambda entry: bool(entry.edits))
        if not edited:
            return
        self._page.heading("Kept edits", "warn")
        for entry in self._first(edited, _LISTED):
            self._add_object(entry)
            for edit in self._first(entry.edits, _LISTED, indent=4):
                add_edit(self._page, edit)
        if self._planned:
            return
        # `resolve` would decide the conflicts or the deletion of an object that waits for a decision.
        example = next((entry for entry in edited if not entry.decision and entry.action != "skipped"), None)
        if example and len(edited) > 1:
            self._page.line((f"For example, for {example.id}:", "quiet"), indent=2)
        if example:
            self._page.choices(self._commands.for_edit(example), 4)

    def add_decisions(self) -> None:
        conflicting = self._where(lambda entry: bool(entry.conflicts))
        if conflicting:
            self._page.heading("Conflicts", "bad")
        for entry in self._first(conflicting, _LISTED):
            self._add_object(entry)
            self._page.prose(entry.reason, "quiet", 4)
            for conflict in self._first(entry.conflicts, _LISTED, indent=4):
                add_conflict(self._page, conflict)
                if not self._planned:
                    self._page.choices(self._commands.for_conflict(entry, conflict), 6)
            if entry.waiting:
                self._page.line(("These changes wait for the decision:", "warn"), indent=4)
            for change in self._first(entry.waiting, _LISTED, indent=4):
                add_change(self._page, change)

        deletions = self._where(lambda entry: entry.decision and not entry.conflicts)
        if deletions:
            self._page.heading("Deletions that wait for a decision", "bad")
        for entry in self._first([entry for entry in deletions if not waits_for_allow_prune(entry)], _LISTED):
            self._add_object(entry)
            self._page.prose(entry.reason, indent=4)
            if not self._planned:
                self._page.choices(self._commands.for_deletion(entry), 4)
        if mass := [entry for entry in deletions if waits_for_allow_prune(entry)]:
            self._add_groups(mass, lambda entry: entry.reason)
            self._page.choices(self._commands.for_deletion(mass[0]), 4)

    def add_failures(self) -> None:
        unhealthy = self._where(lambda entry: entry.health == "failed" and entry.action != "failed")
        self._add_by_reason("Unhealthy", "bad", unhealthy, lambda entry: entry.health_reason)
        failed = self._where(lambda entry: entry.action == "failed")
        self._add_by_reason("Would fail" if self._planned else "Failed", "bad", failed)
        self._add_problems("Errors", "bad", self._report.other_errors, every=True)

    def _add_problems(self, title: str, style: str, problems: Sequence[Problem], *, every: bool = False) -> None:
        if not problems:
            return
        self._page.heading(title, style)
        groups = _grouped(problems, lambda problem: str(problem) if every else _pattern(problem.message))
        for alike in groups if every else self._first(groups, _LISTED):
            shown = alike if every or len(alike) <= 3 else alike[:1]
            for problem in shown:
                self._page.prose(str(problem), indent=2)
            if len(shown) < len(alike):
                self._add_more(len(alike) - len(shown), 4, "more like it")

    def _add_by_reason(
        self, title: str, style: str, entries: list[Entry], reason: Callable[[Entry], str] = lambda entry: entry.reason
    ) -> None:
        if entries:
            self._page.heading(title, style)
            self._add_groups(entries, reason)

    def _add_groups(self, entries: list[Entry], reason: Callable[[Entry], str]) -> None:
        for alike in self._first(_grouped(entries, reason), _LISTED):
            has_changes = any(entry.changes or entry.waiting for entry in alike)
            for entry in self._first(alike, _LISTED if has_changes or len(entries) <= _LISTED else _LISTED_ALIKE):
                self._add_object(entry)
                is_about_its_hold = entry.action == "held" and reason(entry) == entry.reason
                for change in (*entry.changes, *entry.waiting) if is_about_its_hold else ():
                    add_change(self._page, change)
            self._page.prose(reason(alike[0]), indent=4)
            if not self._planned and (ways_out := self._commands.for_hold(alike[0])):
                self._page.choices(ways_out, 4)

    def _add_object(self, entry: Entry) -> None:
        self._page.line((str(entry.id), "strong"), "  ", (entry.source, "quiet"), indent=2)

    def _where(self, wanted: Callable[[Entry], bool]) -> list[Entry]:
        return list(filter(wanted, self._report.objects))

    def _first(self, items: Sequence[_Item], most: int, indent: int = 2) -> Iterator[_Item]:
        """Yields the first few, then says how many it left out."""
        yield from items[:most]
        if len(items) > most:
            self._add_more(len(items) - most, indent, "more")

    def _add_more(self, number: int, indent: int, words: str) -> None:
        self._page.line((f"… and {number:,} {words} (-o json lists all)", "quiet"), indent=indent)


def _grouped(items: Iterable[_Item], key: Callable[[_Item], str]) -> list[list[_Item]]:
    groups: dict[str, list[_Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _pattern(message: str) -> str:
    """The message without the objects and files that it names."""
    return " ".join(word for word in message.split() if "/" not in word)
