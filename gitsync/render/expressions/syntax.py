"""Finding `${{ }}` in a string. Only CEL's strings, comments and braces matter here; CEL parses the rest."""

import re
from typing import NamedTuple

from gitsync.model.errors import GitsyncError

OPEN = "${{"

_OPENING = re.compile(r"\$?\$\{\{")
# A string that is never closed runs to the end of the text, so no input is scanned twice.
_RAW_STRING = r"""[rR][bB]?(?:'''.*?(?:'''|\Z)|\"\"\".*?(?:\"\"\"|\Z)|'[^']*+'?|"[^"]*+"?)"""
_STRING = (
    r"'''(?>(?:[^'\\]++|\\.?|'(?!''))*)(?:''')?" + r'|"""(?>(?:[^"\\]++|\\.?|"(?!""))*)(?:""")?'
    r"""|'(?>(?:[^'\\]++|\\.?)*)'?|"(?>(?:[^"\\]++|\\.?)*)"?"""
)
_LITERAL = re.compile(rf"{_RAW_STRING}|{_STRING}|//[^\n]*", re.DOTALL)
_TOKEN = re.compile(rf"{_RAW_STRING}|{_STRING}|//(?>(?:[^}}\n]++|\}}(?!\}}))*)|[{{}}]", re.DOTALL)


class Expression(NamedTuple):
    text: str


def split(text: str) -> list[str | Expression]:
    """The literal parts and the expressions of a string, in order. No literal part is empty."""
    parts: list[str | Expression] = []
    position = 0
    while opening := _OPENING.search(text, position):
        parts.append(text[position : opening.start()])
        position = opening.end()
        if opening[0] != OPEN:
            parts.append(OPEN)
            continue
        end = _closing(text, position)
        if not (expression := text[position:end].strip()):
            raise GitsyncError("${{ }} is empty; write $${{ for a literal ${{")
        parts.append(Expression(expression))
        position = end + 2
    return [part for part in (*parts, text[position:]) if part != ""]


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] == "{":
            depth += 1
        elif token[0] == "}" and depth:
            depth -= 1
        elif text.startswith("}}", token.start()):
            return token.start()
    raise GitsyncError("${{ is never closed by }}; check its quotes and braces, or write $${{ for a literal ${{")


def code_only(expression: str) -> str:
    """The expression with its strings and comments blanked, each character staying in its place."""
    return _LITERAL.sub(lambda literal: " " * len(literal[0]), expression)
