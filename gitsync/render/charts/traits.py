"""What a chart's text gives away before it is rendered. Each guess errs toward one more render."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from gitsync.model.jsondata import leaves, loads, map_leaves

STRING = r""""(?>(?:[^"\\\n]++|\\.)*)"|`[^`]*+`"""
_CODE = rf"""(?>(?:[^"`}}]++|{STRING}|(?!\}}\}}).)*)"""
ACTION = re.compile(rf"\{{\{{-?\s*+/\*.*?(?:\*/|\Z)|\{{\{{(?P<code>{_CODE})", re.DOTALL)
NAME = r"(?<![\w.$])"
_LOOKUP = re.compile(rf"{NAME}lookup\b")
# `keys` and `values` return their items in a random order.
_RANDOM = re.compile(
    rf"{NAME}(?:rand[A-Z]\w*|gen[A-Z]\w*|uuidv[47]|shuffle|htpasswd|bcrypt|encryptAES|now|ago|keys|values)\b"
)
_NOW = re.compile(rf"{STRING}|{NAME}(?P<now>now)\b")
_LATER = "(dateModify `9697h1m1.001s` now)"  # differs in every part, from the year down


class Traits(NamedTuple):
    lookup: bool = False
    random: bool = False
    capabilities: bool = False

    def __or__(self, other: "Traits") -> "Traits":
        return Traits(*(mine or theirs for mine, theirs in zip(self, other, strict=True)))


def traits_of(texts: Iterable[str]) -> Traits:
    """Any file or value can be a template, through `tpl`."""
    code = "\n".join(action["code"] or "" for text in texts for action in ACTION.finditer(text))
    return Traits(bool(_LOOKUP.search(code)), bool(_RANDOM.search(code)), "Capabilities" in code)


def later(value: Any) -> Any:
    """Templates with their clock put forward, because two renders within a second would show the same time."""

    def in_action(action: re.Match[str]) -> str:
        return _NOW.sub(lambda word: _LATER if word["now"] else word[0], action[0]) if action["code"] else action[0]

    return map_leaves(value, lambda leaf: ACTION.sub(in_action, leaf) if isinstance(leaf, str) else leaf)


def schema_reaches_out(schema: bytes) -> bool:
    """Whether validating against it could make Helm read a URL or a local file."""
    try:
        return any(_leads_out(path[-1], leaf) for path, leaf in leaves(loads(schema)) if path and isinstance(leaf, str))
    except (ValueError, RecursionError):
        return True


def _leads_out(key: str | int, text: str) -> bool:
    if key == "$schema":
        return not re.match(r"https?://json-schema\.org/", text)
    return key in ("$ref", "$dynamicRef", "$recursiveRef") and not text.startswith("#")
