"""A field's values as panes that stand side by side, with the lines that differ marked."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from gitsync.model.report import Difference
from gitsync.views.values import ABSENT, LINES_COMPARED, Comparison, shared_start
from gitsync.views.words import clipped, counted

_CONTEXT = 3
_MOST_LINES = 60
_LONGEST_LINE = 400


class Line(NamedTuple):
    text: str
    kind: Literal["same", "changed", "remark"]


def panes(difference: Difference, sides: Sequence[str]) -> dict[str, list[Line]]:
    """The other sides are compared with the first."""
    values = Comparison.of(difference, *sides)
    if not values.is_multiline:
        excerpts = values.excerpts(_LONGEST_LINE).items()
        return {side: [Line(text, "remark" if text == ABSENT else "same")] for side, text in excerpts}

    lines = {side: [] if text == ABSENT else text.removesuffix("\n").split("\n") for side, text in values.texts.items()}
    start = shared_start(*lines.values())
    compared = {side: lines[side][start : start + LINES_COMPARED] for side in sides}
    changed: dict[str, set[int]] = {side: set() for side in sides}
    places: dict[str, set[int]] = {side: {start} for side in sides}  # also where the other side has more lines
    first = sides[0]
    for side in sides[1:]:
        for step, low_a, high_a, low_b, high_b in SequenceMatcher(None, compared[first], compared[side]).get_opcodes():
            for name, low, high in ((first, low_a, high_a), (side, low_b, high_b)) if step != "equal" else ():
                changed[name].update(range(start + low, start + high))
                places[name].add(start + low)
    return {side: _folded(lines[side], changed[side], places[side]) or [Line(ABSENT, "remark")] for side in sides}


def _folded(lines: list[str], changed: set[int], places: set[int]) -> list[Line]:
    shown = list(range(len(lines)))
    if len(lines) > _MOST_LINES // 3:
        near = {number + offset for number in changed | places for offset in range(-_CONTEXT, _CONTEXT + 1)}
        shown = sorted(number for number in near if 0 <= number < len(lines))[:_MOST_LINES]
    folded: list[Line] = []
    previous = -1
    for number in (*shown, len(lines)):
        if left_out := number - previous - 1:
            folded.append(Line(f"… {counted(left_out, 'line')}", "remark"))
        if number < len(lines):
            folded.append(Line(clipped(lines[number], _LONGEST_LINE), "changed" if number in changed else "same"))
        previous = number
    return folded
