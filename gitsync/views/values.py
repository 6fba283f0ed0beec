"""A field's values as text of bounded size, in a form that shows how they differ."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import unified_diff
from itertools import islice, takewhile
from typing import Any

from gitsync.model.report import Difference
from gitsync.views.words import clipped, counted

ABSENT = "(absent)"
_ONE_LINE_JSON = 60
_LONGEST_LINE = 400
LINES_COMPARED = 2000  # difflib is quadratic at worst


@dataclass(frozen=True)
class Comparison:
    texts: dict[str, str]  # by side: base, git or live

    @classmethod
    def of(cls, difference: Difference, *sides: str) -> "Comparison":
        values = {side: getattr(difference, side) for side in sides}
        # Quotes tell "1" from 1.
        mixed = len({isinstance(value, str) for value in values.values() if value is not None}) > 1
        spread = any(isinstance(v, dict | list) and len(_json(v)) > _ONE_LINE_JSON for v in values.values())
        return cls({side: _text(value, quoted=mixed, spread=spread) for side, value in values.items()})

    @property
    def is_multiline(self) -> bool:
        return any("\n" in text for text in self.texts.values())

    def excerpts(self, length: int) -> dict[str, str]:
        """One-line values cut to `length`. Long ones start shortly before the place where they differ."""
        present = [text for text in self.texts.values() if text != ABSENT]
        start = 0
        if len(present) > 1 and max(map(len, present)) > length:
            start = max(shared_start(*present) - length // 4, 0)
        return {
            side: clipped("…" + text[start:] if start and text != ABSENT else text, length)
            for side, text in self.texts.items()
        }

    def diff(self, old: str, new: str, most: int) -> list[str]:
        """At most `most` lines that start with `+`, `-`, a space, or `…` where some are left out."""
        before, after = ([] if self.texts[side] == ABSENT else self.texts[side].split("\n") for side in (old, new))
        if not (before and after) or before[-1] == after[-1]:
            before, after = _without_final_blank(before), _without_final_blank(after)
        shared = max(shared_start(before, after) - 2, 0)
        compared = slice(shared, shared + LINES_COMPARED)
        hunks = islice(unified_diff(before[compared], after[compared], n=2, lineterm=""), 3, None)
        lines = ["…" if line.startswith("@@") else clipped(line, _LONGEST_LINE) for line in hunks]
        if len(lines) > most:
            return [*lines[:most], f"… {counted(len(lines) - most, 'more line')}"]
        if max(len(before), len(after)) > compared.stop:
            lines.append("… the rest is not compared")
        return lines


def shared_start(*sequences: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*sequences, strict=False)))


def _without_final_blank(lines: list[str]) -> list[str]:
    return lines[:-1] if lines[-1:] == [""] else lines


def _json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, sort_keys=True)


def _text(value: Any, *, quoted: bool, spread: bool) -> str:
    if value is None:
        return ABSENT
    if not isinstance(value, str):
        return _json(value, 2 if spread else None)
    if "\n" in value.strip():
        return value
    return _json(value) if quoted or value in ("", ABSENT) or value != value.strip() else value
