"""Merging .properties and .env files by key. Values stay as they are spelled, with their quotes and escapes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gitsync.merge.lines import groups, merged_layout, plain
from gitsync.model.fields import ABSENT

FORMATS = ("properties", "env")

# A backslash at the end of a line continues it, except in a comment.
_PROPERTY_LINE = re.compile(
    r"[ \t\f]*+(?:(?:[#!][^\n]*+|\r?)\n|(?P<setting>(?>(?:[^\\\n]++|\\\r\n|\\.)+))\n)", re.DOTALL
)
_CONTINUATION = re.compile(r"(\\\\)|\\\r?\n[ \t\f]*")
_PROPERTY = re.compile(r"((?>(?:[^\\=: \t\f]++|\\.)*))[ \t\f]*+[=:]?[ \t\f]*+(.*)", re.DOTALL)
_ENV_LINE = re.compile(
    r"""[ \t]*+(?:(?:\#[^\n]*+|\r?)\n
      | (?:export[ \t]++)?(?P<key>[\w.-]++)
        (?:[ \t]*+=(?:[ \t]++(?!\#))?
          (?P<value>(?:"(?>(?:[^"\\]++|\\.)*)"|'[^']*+'|(?!["']))
                    (?>(?:[^\\\s]++|\\\r\n|\\.|[ \t]++(?![#\r\n]))*)))?
        (?P<remark>[ \t]*+(?:\#[^\n]*+|\r)?\n))""",
    re.DOTALL | re.VERBOSE,
)
_LONE_RETURN = re.compile(r"\r(?!\n)")
_KEY = "\0"  # begins the stand-in for a setting's line, which no comment does


class _Line(NamedTuple):
    """A setting, which may run over several lines; or with no key, a comment or a blank line."""

    text: str
    key: str | None = None
    value: str | None = None
    remark: str = ""  # what follows the value, up to the end of the line


def read(form: str, text: str) -> dict[str, Any] | None:
    """Each key's value, of which the last one counts. None if the text is no such file."""
    lines = _lines(form, plain(text)[0])
    return None if lines is None else {line.key: line.value for line in lines if line.key is not None}


def collide_unseen(form: str, texts: Sequence[str]) -> bool:
    """Whether both sides changed a key that the base repeats, and one of them changed a line that `read` passes over.

    Such a line may well count: a Spring file repeats a key for each profile, and a shell extends a variable.
    """
    base, git, live = (_by_key(_lines(form, plain(text)[0]) or []) for text in texts)
    for key in (key for key, lines in base.items() if len(lines) > 1):
        old, new, theirs = ([line.value for line in side.get(key, [])] for side in (base, git, live))
        if old != new != theirs != old and not old[:-1] == new[:-1] == theirs[:-1]:
            return True
    return False


def compose(form: str, texts: Sequence[str], from_git: Collection[str], from_live: Collection[str]) -> str:
    """Base, git and live as one text. A key that is named for neither side is spelled as whoever changed it has it."""
    bare, layouts = zip(*map(plain, texts), strict=True)
    sides = [_lines(form, text) or [] for text in bare]
    base, git, live = map(_by_key, sides)
    chosen: dict[str, list[str]] = {}
    for key in git | live:
        is_lives = key in from_live or (key not in from_git and git.get(key) == base.get(key))
        lines = (live if is_lives else git).get(key, [])
        chosen[key] = [line.text + line.remark for line in lines]
        if lines and key in base and key in git and key in live:
            old, new, theirs = (side[key][-1].remark for side in (base, git, live))
            chosen[key][-1] = lines[-1].text + (new if theirs == old else theirs)
    return merged_layout(*layouts).applied_to("".join(_filled(_merged_outline(sides), chosen)))


def with_values(form: str, text: str, values: Mapping[str, Any]) -> str:
    """The text with some keys set, or removed by ABSENT."""
    bare, layout = plain(text)
    lines = _lines(form, bare) or []
    chosen = {key: [line.text + line.remark for line in each] for key, each in _by_key(lines).items()}
    for key, value in values.items():
        chosen[key] = [] if value is ABSENT else [f"{key}\n" if value is None else f"{key}={value}\n"]
    return layout.applied_to("".join(_filled(_outline(lines), chosen)))


def with_line_of(form: str, text: str, other: str, key: str) -> str:
    """The text with one key as `other` spells it, or lacks it. No comment comes along, and a new key goes last."""
    bare, layout = plain(text)
    lines = _lines(form, bare) or []
    ours, theirs = _by_key(lines), _by_key(_lines(form, plain(other)[0]) or [])
    chosen = {name: [line.text + line.remark for line in each] for name, each in ours.items()}
    remark = ours[key][-1].remark if key in ours else "\n"
    chosen[key] = [line.text + (line.remark and remark) for line in theirs.get(key, [])[-1:]]
    return layout.applied_to("".join(_filled(_outline(lines), chosen)))


def _lines(form: str, text: str) -> list[_Line] | None:
    if _LONE_RETURN.search(text):  # Java ends a line there, and a shell does not
        return None
    pattern, make = (_ENV_LINE, _env_line) if form == "env" else (_PROPERTY_LINE, _property_line)
    lines, position = [], 0
    while position < len(text):
        if not (found := pattern.match(text, position)):
            return None
        lines.append(make(found))
        position = found.end()
    return lines


def _env_line(found: re.Match[str]) -> _Line:
    remark = found["remark"] or ""
    return _Line(found[0].removesuffix(remark), found["key"], found["value"], remark)


def _property_line(found: re.Match[str]) -> _Line:
    setting = found["setting"] and _PROPERTY.match(_CONTINUATION.sub(r"\1", found["setting"]).removesuffix("\r"))
    return _Line(found[0], setting[1], setting[2]) if setting else _Line(found[0])


def _by_key(lines: list[_Line]) -> dict[str, list[_Line]]:
    found = defaultdict(list)
    for line in lines:
        if line.key is not None:
            found[line.key].append(line)
    return dict(found)


def _outline(lines: list[_Line]) -> list[str]:
    """The comments, and where each key stands. A changed value leaves it as it was."""
    return [line.text if line.key is None else _KEY + line.key for line in lines]


def _merged_outline(sides: list[list[_Line]]) -> list[str]:
    """Where both sides changed the same stretch, it has what either added, and lacks what either removed."""
    merged: list[str] = []
    for name, *parts in groups(*map(_outline, sides)):
        if name != "conflict":
            merged += parts[0]
            continue
        in_base, in_git, in_live = map(set, parts)
        merged += [each for each in parts[1] if each in in_live or each not in in_base or each.startswith(_KEY)]
        merged += [each for each in parts[2] if each not in in_git and (each not in in_base or each.startswith(_KEY))]
    return merged


def _filled(outline: list[str], chosen: Mapping[str, list[str]]) -> Iterator[str]:
    """A key's lines keep their order, so that the same one counts. Those without a place go to the last one."""
    places = Counter(outline)
    remaining = {_KEY + key: lines[::-1] for key, lines in chosen.items()}
    for each in outline:
        places[each] -= 1
        if not each.startswith(_KEY):
            yield each
        elif lines := remaining.get(each):
            yield from (lines.pop() for _ in range(1 if places[each] else len(lines)))
    for lines in remaining.values():
        yield from reversed(lines)
