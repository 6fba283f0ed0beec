"""The states by which objects are counted and filtered. An object may be in several."""

from collections.abc import Iterable

from gitsync.model.report import Entry
from gitsync.views.standing import Tone

# The most urgent first.
STATES: dict[str, Tone] = {
    "failed": "bad",
    "unhealthy": "bad",
    "conflict": "warn",
    "held": "warn",
    "progressing": "busy",
    "edited": "busy",
    "skipped": "quiet",
    "orphaned": "quiet",
}


def states_of(entry: Entry) -> list[str]:
    states: list[str] = []
    if entry.action == "failed":
        states.append("failed")
    elif entry.health == "failed":
        states.append("unhealthy")
    if entry.decision:
        states.append("conflict")
    elif entry.action == "held":
        states.append("held")
    if entry.health == "progressing":
        states.append("progressing")
    if entry.edits:
        states.append("edited")
    if entry.action in ("skipped", "orphaned"):
        states.append(entry.action)
    return states


def by_state(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {state: [] for state in STATES}
    for entry in entries:
        for state in states_of(entry):
            found[state].append(entry)
    return found
