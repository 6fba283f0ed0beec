"""Field paths, such as `spec.containers[name=app].image`: their text, and reading and writing along them."""

import json
import re
from dataclasses import dataclass
from enum import Enum
from typing import Any, Final

from gitsync.model.errors import UsageError
from gitsync.model.jsondata import same


class _Absent(Enum):
    ABSENT = "absent"


ABSENT: Final = _Absent.ABSENT


@dataclass(frozen=True, slots=True)
class Item:
    """A list item named by its keys, sorted, with values as text. In a set of scalars the key is empty."""

    keys: tuple[tuple[str, str], ...]

    def selects(self, item: Any) -> bool:
        if self.keys[0][0] == "":
            return key_text(item) == self.keys[0][1]
        return isinstance(item, dict) and all(k in item and key_text(item[k]) == v for k, v in self.keys)


Step = str | int | Item
FieldPath = tuple[Step, ...]

_BARE = r"[A-Za-z0-9_*-]+"
_BARE_VALUE = r"[A-Za-z0-9_./:*-]+"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PAIR = re.compile(rf"([A-Za-z0-9_-]*)=({_QUOTED}|{_BARE_VALUE})")
_STEP = re.compile(
    rf"\.(?P<bare>{_BARE})|\[(?:(?P<quoted>{_QUOTED})|(?P<index>[0-9]{{1,9}})|(?P<any>\*)"
    rf"|(?P<pairs>{_PAIR.pattern}(?:,{_PAIR.pattern})*))\]"
)


def key_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def format_path(path: FieldPath) -> str:
    return "".join(map(_format_step, path)).removeprefix(".")


def _format_step(step: Step) -> str:
    if isinstance(step, Item):
        return "[" + ",".join(f"{k}={v if re.fullmatch(_BARE_VALUE, v) else _quote(v)}" for k, v in step.keys) + "]"
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if re.fullmatch(_BARE, step) else f"[{_quote(step)}]"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def parse_path(text: str) -> FieldPath:
    rest = text if text.startswith("[") else f".{text}"
    steps: list[Step] = []
    position = 0
    try:
        while found := _STEP.match(rest, position):
            steps.append(_parse_step(found))
            position = found.end()
    except ValueError:
        position = -1
    if position != len(rest):
        raise UsageError(
            f'{text!r} is not a field path; write it like data.LOG_LEVEL, data["app.conf"] '
            "or spec.containers[name=app].image"
        )
    return tuple(steps)


def _parse_step(found: re.Match[str]) -> Step:
    if found["pairs"]:
        pairs = _PAIR.findall(found["pairs"])
        return Item(tuple(sorted((k, json.loads(v) if v.startswith('"') else v) for k, v in pairs)))
    if found["index"]:
        return int(found["index"])
    return str(json.loads(found["quoted"]) if found["quoted"] else found["bare"] or found["any"])


def covers(pattern: FieldPath, path: FieldPath) -> bool:
    """Whether `path` is at or below `pattern`, in which `*` matches one step."""
    return len(pattern) <= len(path) and all(map(_step_matches, pattern, path))


def _step_matches(wanted: Step, step: Step) -> bool:
    if isinstance(wanted, Item) and isinstance(step, Item):
        return set(wanted.keys) <= set(step.keys)
    return wanted in ("*", step)


def may_overlap(left: FieldPath, right: FieldPath) -> bool:
    """Whether one path may lie within the other. List items named in different ways count as the same."""
    return all(map(_may_be_same, left, right))


def _may_be_same(left: Step, right: Step) -> bool:
    if isinstance(left, str) or isinstance(right, str):
        return left == right
    if isinstance(left, Item) and isinstance(right, Item) and dict(left.keys).keys() == dict(right.keys).keys():
        return left == right
    return True


def _index(items: list[Any], step: int | Item) -> int | None:
    if isinstance(step, int):
        return step if step < len(items) else None
    exact = next((i for i, item in enumerate(items) if step.selects(item)), None)
    if exact is None and ("protocol", "TCP") in step.keys and len(step.keys) > 1:
        # A port that names no protocol is TCP.
        bare = Item(tuple(pair for pair in step.keys if pair[0] != "protocol"))
        return next((i for i, item in enumerate(items) if bare.selects(item) and "protocol" not in item), None)
    return exact


def get(value: Any, path: FieldPath) -> Any:
    """The value at `path`, or ABSENT."""
    for step in path:
        if isinstance(step, str):
            value = value.get(step, ABSENT) if isinstance(value, dict) else ABSENT
        else:
            index = _index(value, step) if isinstance(value, list) else None
            value = ABSENT if index is None else value[index]
    return value


def put(root: Any, path: FieldPath, value: Any) -> None:
    """Set `path` in place, making the maps and keyed items on the way. ABSENT removes it."""
    *above, last = path
    parent = get(root, tuple(above))
    if not isinstance(parent, dict if isinstance(last, str) else list):
        if value is ABSENT:
            return
        holder = above[-1]
        parent = _new_item(holder) if isinstance(holder, Item) else {} if isinstance(last, str) else []
        put(root, tuple(above), parent)
    slot = last if isinstance(last, str) else _index(parent, last)
    if value is not ABSENT:
        if slot is None:
            parent.append(value)
        else:
            parent[slot] = value
    elif isinstance(slot, int) or (slot is not None and slot in parent):
        del parent[slot]


def _new_item(step: Item) -> dict[str, Any]:
    return {key: int(text) if key.lower().endswith("port") and text.isdigit() else text for key, text in step.keys}


def differing(left: Any, right: Any, path: FieldPath = ()) -> list[FieldPath]:
    """The deepest paths at which two values differ, with no schema: list items go by name, else by position."""
    if same(left, right):
        return []
    if isinstance(left, dict) and isinstance(right, dict):
        steps: list[Step] = list(left | right)
    elif isinstance(left, list) and isinstance(right, list):
        steps = _list_steps(left, right)
    else:
        steps = []
    found = [p for step in steps for p in differing(get(left, (step,)), get(right, (step,)), (*path, step))]
    return found or [path]


def _list_steps(left: list[Any], right: list[Any]) -> list[Step]:
    names = [
        [i["name"] for i in side if isinstance(i, dict) and isinstance(i.get("name"), str)] for side in (left, right)
    ]
    if len(set(names[0])) == len(left) and len(set(names[1])) == len(right):
        return [Item((("name", name),)) for name in dict.fromkeys(names[0] + names[1])]
    return list(range(len(left))) if len(left) == len(right) else []
