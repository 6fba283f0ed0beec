"""The line with which a soak ends."""

from collections import Counter
from dataclasses import dataclass, field

_SEEN = ("passes", "kills in a Reaction", "commits", "hotfixes", "kept edits", "held", "resolves", "skipped", "deleted")
_SEEN += ("new names", "moves", "hooks")


@dataclass
class Summary:
    counts: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = self.counts
        seen = ", ".join(f"{counts[name]} {name}" for name in _SEEN if counts[name])
        struck = ", ".join(f"{count} {name}" for name, count in self.faults.most_common()) or "none"
        totals = f"{counts['sequences']} sequences, {len(self.failures)} failed, {counts['kills']} kills"
        return f"{totals}; faults: {struck}; seen: {seen}"
