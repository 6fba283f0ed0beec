"""Which fields of a Manifest may not be shown, and its body with those hidden."""

from gitsync.model.desired import Manifest
from gitsync.model.fields import ABSENT, FieldPath, get, may_overlap, put
from gitsync.model.ids import SECRET
from gitsync.model.jsondata import Json
from gitsync.model.secrecy import HIDDEN

_NEVER_SECRET = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))
# Their keys are shown even when all their values are secret.
_OPEN_MAPS = ((), ("metadata",), ("data",), ("binaryData",))


def hidden_paths(manifest: Manifest, body: Json) -> list[FieldPath]:
    pending = [*manifest.secret, *([("data",)] if manifest.declared.type == SECRET else [])]
    found: dict[FieldPath, None] = {}
    while pending:
        path = pending.pop()
        value = get(body, path)
        if path in _OPEN_MAPS and isinstance(value, dict):
            pending += [(*path, key) for key in value]
        elif value is not ABSENT:
            found[path] = None
        elif text := next((path[:n] for n in range(len(path)) if isinstance(get(body, path[:n]), str)), None):
            found[text] = None  # the path leads into an embedded file
    return [path for path in found if path not in _NEVER_SECRET]


def masked_body(manifest: Manifest) -> Json:
    body = manifest.body
    for path in sorted(hidden_paths(manifest, body), key=len, reverse=True):
        stands_in = any(may_overlap(path, other) for other in manifest.placeholders)
        put(body, path, f"{HIDDEN} (placeholder)" if stands_in else HIDDEN)
    return body
