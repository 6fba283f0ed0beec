"""Lines for a terminal or a pipe. Every piece of text is made harmless here, before it gets its colour."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import click
from rich.cells import cell_len

from gitsync.cli.output import printable
from gitsync.views.commands import Suggestion

Span = str | tuple[str, str]  # text, or text and the name of its style

_STYLES: dict[str, dict[str, Any]] = {
    "good": {"fg": "green"},
    "busy": {"fg": "cyan"},
    "warn": {"fg": "yellow"},
    "bad": {"fg": "red"},
    "quiet": {"dim": True},
    "strong": {"bold": True},
}
_PIPE_SIZE = (120, 24)
_GAP = "   "


class Page:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.width, self._height = shutil.get_terminal_size(_PIPE_SIZE)
        self.is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self.has_colour = self.is_terminal and not os.environ.get("NO_COLOR")

    def line(self, *spans: Span, indent: int = 0) -> None:
        self.lines.append((" " * indent + "".join(map(self._paint, spans))).rstrip(" "))

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def heading(self, text: str, style: str = "") -> None:
        self.gap()
        self.line((text, f"strong {style}"))

    def prose(self, text: str, style: str = "", indent: int = 0) -> None:
        """In a pipe it is not wrapped, so that grep finds a message whole."""
        for paragraph in map(_harmless, text.split("\n") if text else ()):
            room = max(self.width - indent, 20)
            wrapped = textwrap.wrap(paragraph, room, break_long_words=False, break_on_hyphens=False)
            for line in wrapped if self.is_terminal else [paragraph]:
                self.line((line, style), indent=indent)

    def choices(self, choices: Sequence[Suggestion], indent: int = 0) -> None:
        """A command is never wrapped, so that it can be copied."""
        rows: list[list[Span]] = [[(f"{each.label}:", "quiet"), (each.command, "busy")] for each in choices]
        if not self.is_terminal or self.fits(rows, indent):
            self.table(rows, indent)
            return
        for label, command in rows:
            self.line(label, indent=indent)
            self.line(command, indent=indent + 2)

    def fits(self, rows: Sequence[Sequence[Span]], indent: int = 0) -> bool:
        widths = _column_widths(rows)
        return indent + sum(widths) + len(_GAP) * (len(widths) - 1) <= self.width

    def table(self, rows: Sequence[Sequence[Span]], indent: int = 0) -> None:
        widths = _column_widths(rows)
        for row in rows:
            padding = [" " * (width - _width(cell)) + _GAP for cell, width in zip(row, widths, strict=True)]
            self.line(*(span for pair in zip(row, padding, strict=True) for span in pair), indent=indent)

    def cropped(self) -> str:
        """As much as fits on a screen, where long lines take several rows."""
        rows = accumulate(max(-(-_width(click.unstyle(line)) // self.width), 1) for line in self.lines)
        fitting = sum(1 for row in rows if row < self._height - 1)
        more = [self._paint(("… more without --watch", "quiet"))] if fitting < len(self.lines) else []
        return "\n".join([*self.lines[:fitting], *more])

    def without_ages(self) -> str:
        return re.sub(r"[0-9]+[smhd] ago| +", "", "\n".join(self.lines))

    def print(self) -> None:
        encoding = sys.stdout.encoding or "utf-8"
        click.echo("\n".join(self.lines).encode(encoding, "replace").decode(encoding))

    def _paint(self, span: Span) -> str:
        text, style = (span, "") if isinstance(span, str) else span
        if not (self.has_colour and text and style):
            return _harmless(text)
        return click.style(_harmless(text), **{k: v for name in style.split() for k, v in _STYLES[name].items()})


def _harmless(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", "    ")


def _width(span: Span) -> int:
    return cell_len(_harmless(span if isinstance(span, str) else span[0]))


def _column_widths(rows: Iterable[Sequence[Span]]) -> list[int]:
    return [max(map(_width, column)) for column in zip(*rows, strict=True)]
