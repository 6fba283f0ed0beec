"""What a reference gives. The operators look like bash's, and where Flux's differ from those, these follow Flux."""

import re
from collections.abc import Callable

from gitsync.model import limits
from gitsync.model.errors import GitsyncError
from gitsync.render.variables.syntax import DEFAULTS, Parts, Reference

Lookup = Callable[[str], str | None]

_NUMBER = re.compile(r"[-+]?[0-9]{1,18}")
_MEMBER = r"(?:\\.|[^\\\]-])"
_RANGE = re.compile(rf"({_MEMBER})(?:-({_MEMBER}))?", re.DOTALL)
_GLOB_STEP = re.compile(rf"\[(\^?+)((?>(?:{_MEMBER}(?:-{_MEMBER})?)+))\]|\\.|.", re.DOTALL)


class Unset(GitsyncError):
    def __init__(self, name: str) -> None:
        super().__init__(f"the variable {name} is not set")
        self.name = name


def expand(parts: Parts, lookup: Lookup) -> str:
    """`lookup` gives None for a variable that is not set."""
    texts, size = [], 0
    for part in parts:
        texts.append(part if isinstance(part, str) else _value_of(part, lookup))
        check_size(size := size + len(texts[-1]))
    return "".join(texts)


def check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise GitsyncError(f"the variables make it larger than {limits.FILE_BYTES >> 20} MiB", fault="over-limit")


def _value_of(reference: Reference, lookup: Lookup) -> str:
    arguments = [expand(argument, lookup) for argument in reference.arguments]
    value, operator = lookup(reference.name), reference.operator
    if operator in DEFAULTS:
        return value or arguments[0]
    if value is None:
        raise Unset(reference.name)
    match operator:
        case "length":
            return str(len(value.encode()))
        case "^" | "^^" | "," | ",,":
            count = len(value) if len(operator) == 2 else 1
            return _recased(value[:count], str.upper if "^" in operator else str.lower) + value[count:]
        case ":":
            return _substring(value, *arguments)
        case "#" | "##":
            return value[_matched(value, arguments[0], longest=operator == "##") :]
        case "%" | "%%":
            return value[: len(value) - _matched(value[::-1], arguments[0][::-1], longest=operator == "%%")]
        case "/" | "//" | "/#" | "/%":
            return _replaced(value, operator, *arguments)
    return value


def _recased(text: str, change: Callable[[str], str]) -> str:
    """Letter by letter, so that ß stays one letter."""
    return "".join(new if len(new := change(letter)) == 1 else letter for letter in text)


def _substring(value: str, *numbers: str) -> str:
    """It counts bytes. An argument that is no number leaves the value whole."""
    if not all(map(_NUMBER.fullmatch, numbers)):
        return value
    data = value.encode()
    offset, length = (*map(int, numbers), len(data))[:2]
    if length < 0:
        raise GitsyncError("the length in ${NAME:offset:length} cannot be negative")
    return data[offset:][:length].decode(errors="replace")


def _replaced(value: str, operator: str, old: str, new: str | None = None) -> str:
    """`old` is plain text, and no pattern."""
    if operator in ("/", "//"):
        count = value.count(old) if operator == "//" else 1
        check_size(count * len(new or ""))
        return value.replace(old, new or "", count)
    if new is not None and operator == "/#" and value.startswith(old):
        return new + value.removeprefix(old)
    if new is not None and operator == "/%" and value.endswith(old):
        return value.removesuffix(old) + new
    return value


def _matched(value: str, glob: str, *, longest: bool) -> int:
    """The length of the start of `value` that fits. Each run between stars has one width, so nothing backtracks."""
    runs = _runs_of(glob)
    if not (runs and (found := re.match(runs[0], value, re.DOTALL))):
        return 0
    for number, run in enumerate(runs[1:], 2):
        star = ".*" if longest and number == len(runs) else ".*?"
        if not (found := re.compile(star + run, re.DOTALL).match(value, found.end())):
            return 0
    return found.end() or min(len(value), len(runs) - 1, 1)  # a lone star takes one letter, and never none


def _runs_of(glob: str) -> list[str]:
    """The parts between its stars, as regular expressions. A malformed glob has none, and matches nothing."""
    runs = [""]
    for step in _GLOB_STEP.finditer(glob):
        if step[0] in ("[", "\\"):
            return []
        if step[0] == "*":
            runs += [""] if runs[-1] or len(runs) == 1 else []
        elif step[2]:
            ends = ((low[-1], (high or low)[-1]) for low, high in _RANGE.findall(step[2]))
            members = "|".join(f"[{re.escape(low)}-{re.escape(high)}]" for low, high in ends if low <= high) or "(?!)"
            runs[-1] += f"(?{'!' if step[1] else '='}{members})."
        else:
            runs[-1] += "." if step[0] == "?" else re.escape(step[0][-1])
    return runs
