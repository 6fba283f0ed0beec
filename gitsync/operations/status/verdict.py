"""One sentence that says whether git is live, for a list of Syncs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from gitsync.operations.status.rows import Row
from gitsync.views.standing import Tone
from gitsync.views.words import clipped, counted

_UNKNOWN = "Unknown whether git is live"
_AS_IN_GIT = ("Synced", "Frozen")  # a frozen Sync whose release waits is Progressing
_EXCEPTIONS = {"withheld": "skipped object", "lagging": "workload with older pods", "edited": "edited object"}


class Headline(NamedTuple):
    label: str
    tone: Tone
    explanation: str = ""


def verdict_of(rows: Sequence[Row], silent: Collection[str] = ()) -> Headline:
    """`silent` has the contexts of the clusters that do not answer. That of a cluster which is shown alone is empty."""
    if "" in silent:
        return Headline(_UNKNOWN, "quiet")
    where = clipped(", ".join(silent), 80)
    known = [row for row in rows if row.context not in silent]
    live = [row for row in known if row.standing.label in _AS_IN_GIT and not row.freshness.cause]
    surely = "known to be " if any(row.freshness.cause for row in rows) else ""
    explanation = f"{len(live):,} of {counted(len(rows), 'Sync')} {surely}up to date." if rows else ""
    if unhealthy := _total(known, "unhealthy"):
        explanation += f" {counted(unhealthy, 'object')} unhealthy."
    if urgent := [row for row in known if row.standing.needs_a_person]:
        label = f"{counted(len(urgent), 'Sync')} {'needs' if len(urgent) == 1 else 'need'} a person"
        return Headline(label, min(urgent, key=lambda row: row.urgency).standing.tone, explanation)
    if silent:
        return Headline(f"{_UNKNOWN} in {where}", "quiet", explanation)
    if not rows:
        return Headline("No Syncs yet", "quiet")
    if doubted := sum(bool(row.freshness.cause) for row in rows):
        some = f" for {counted(doubted, 'Sync')}" if doubted < len(rows) else ""
        return Headline(_UNKNOWN + some, "quiet", explanation)
    if any(row.standing.label in ("Pending", "Progressing") for row in rows):
        return Headline("Git is not fully live yet", "busy", explanation)
    if len(live) < len(rows):
        return Headline(f"{counted(len(rows) - len(live), 'Sync')} not following git", "quiet", explanation)
    exceptions = [_plural(number, noun) for key, noun in _EXCEPTIONS.items() if (number := _total(rows, key))]
    tone: Tone = "good" if all(row.standing.tone == "good" for row in rows) else "busy"
    return Headline(
        "Git is live" + (f", except in {' and '.join(exceptions)}" if exceptions else ""), tone, explanation
    )


def _total(rows: Sequence[Row], key: str) -> int:
    return sum(row.status.counts.get(key, 0) for row in rows)


def _plural(number: int, words: str) -> str:
    noun, space, rest = words.partition(" with")
    return counted(number, noun) + space + rest
