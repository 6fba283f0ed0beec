"""Which objects a Policy's `match` selects."""

from fnmatch import fnmatchcase

from gitsync.model.fields import ABSENT, get, parse_path
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dig
from gitsync.model.kinds import Match


def matches_type(match: Match, group: str, kind: str) -> bool:
    patterns = [match.kind or "*"] if isinstance(match.kind, str) else match.kind
    return any(fnmatchcase(f"{kind}.{group}" if "." in pattern else kind, pattern) for pattern in patterns)


def matches(match: Match, id: ObjectId, body: Json) -> bool:
    labels = dig(body, "metadata", "labels") or {}
    return (
        matches_type(match, id.group, id.kind)
        and fnmatchcase(id.namespace, match.namespace or "*")
        and fnmatchcase(id.name, match.name or "*")
        and all(key in labels and fnmatchcase(str(labels[key]), value) for key, value in match.labels.items())
        and (match.has is None or get(body, parse_path(match.has)) is not ABSENT)
    )
