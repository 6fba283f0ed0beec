"""Which parts of a chart's value are random, and the text in which those parts are counted."""

import base64
from typing import Any, NamedTuple

from gitsync.model.fields import FieldPath
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.jsondata import dumps, loads


class Part(NamedTuple):
    start: int
    end: int
    recipe: str = ""  # a digest of how the chart makes it, such as a certificate's names; empty if that is not known


class RandomValue(NamedTuple):
    recipe: str  # of the whole value, so it changes exactly when git changes the value
    parts: tuple[Part, ...] = ()
    reordered: bool = False  # nothing in it is random but its order


def _is_base64(id: ObjectId, path: FieldPath) -> bool:
    return len(path) == 2 and path[0] == ("data" if id.type == SECRET else "binaryData")


RandomFields = tuple[tuple[FieldPath, RandomValue | None], ...]  # None where nothing is known of the parts


def text_of(id: ObjectId, path: FieldPath, value: Any) -> str:
    if not isinstance(value, str):
        return dumps(value).decode()
    try:
        return base64.b64decode(value).decode(errors="surrogateescape") if _is_base64(id, path) else value
    except ValueError:
        return value


def value_of(id: ObjectId, path: FieldPath, text: str, like: Any) -> Any:
    """The reverse of `text_of`, for a value of the same type as `like`. Raises ValueError if there is none."""
    if not isinstance(like, str):
        return loads(text)
    return base64.b64encode(text.encode(errors="surrogateescape")).decode() if _is_base64(id, path) else text
