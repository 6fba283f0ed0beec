"""A Chart's values: merging their layers, and the Secret that holds the result."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

from gitsync.model.errors import GitsyncError
from gitsync.model.fields import ABSENT, FieldPath, differing, format_path, get, put
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json, clone, dig, dumps, loads

VALUES_KEY = "values.yaml"

_LONGEST_NAME = 253
_CREDENTIAL = re.compile(r"pass|secret|token|key|credential|cert|auth|dsn|url|uri", re.IGNORECASE)
_OPTIONS = {
    "objectMerge": (),
    "overwrite": (),
    "discard": ("keepIfUndef",),
    "append": ("sortByRef", "sortReverse"),
    "arrayMergeById": ("idRef", "ignoreId", "sortByRef", "sortReverse"),
    "arrayMergeByIndex": (),
}


def values_id(sync: SyncId, namespace: str, chart_name: str) -> ObjectId:
    """The Secret with a Chart's live values. It is beside the Sync: editing it is as powerful as editing the Sync."""
    name = f"{sync.name}.{namespace}.{chart_name}.values"
    if len(name) > _LONGEST_NAME:
        name = f"{name[:200].rstrip('.-')}-{hashlib.sha256(name.encode()).hexdigest()[:16]}.values"
    return ObjectId("", "Secret", sync.namespace, name)


def merge_layers(layers: Iterable[Json], rules: Json) -> Json:
    """Helm's meaning, unless `rules` names a strategy. Keys are sorted, and nothing is shared with the layers.

    A null stays in the result, so that Helm removes the chart's own default too.
    """
    _check(rules, ())
    merged: Json = {}
    for layer in layers:
        merged = _merge(merged, layer, {"properties": rules}, ())
    result: Json = loads(dumps(merged))
    return result


def secret_edits(in_git: Json, live: Json, marked: Sequence[FieldPath]) -> list[FieldPath]:
    """The edits that may be a secret. Nothing marks what a person types, so its name has to tell."""
    return [
        edit
        for edit in differing(in_git, live)
        # An edit to a list moves its items, so a marked position no longer says where the secret is.
        if any(path[: len(edit)] == edit for path in marked)
        or _CREDENTIAL.search(f"{format_path(edit)} {_names(get(live, edit))}")
    ]


def _names(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key} {child if key == 'name' else _names(child)}" for key, child in value.items())
    return " ".join(map(_names, value)) if isinstance(value, list) else ""


def masked(values: Json, paths: Iterable[FieldPath], texts: Iterable[str] = ()) -> Json:
    """A copy with stand-ins at `paths`, and for every string that holds one of `texts`.

    Switches and empty values stay, so that a chart takes the same branches with the copy as with the original.
    """
    wanted = [text for text in texts if len(text) >= 4]
    copy = {"": _mask(values, lambda value: isinstance(value, str) and any(text in value for text in wanted))}
    for path in paths:
        if (value := get(values, path)) is not ABSENT:
            put(copy, ("", *path), _mask(value, lambda _: True))
    result: Json = copy[""]
    return result


def _mask(value: Any, wanted: Any) -> Any:
    if isinstance(value, dict):
        return {key: _mask(child, wanted) for key, child in value.items()}
    if isinstance(value, list):
        return [_mask(child, wanted) for child in value]
    if not value or isinstance(value, bool) or not wanted(value):
        return value
    # The text is also base64, for the charts that decode what they are given.
    first, second = ("c3RhbmRpbmdpbnRvZGF5", "YW5vdGhlcnN0YW5kaW5z") if isinstance(value, str) else (1, 2)
    return second if value == first else first


def _children(rule: Json) -> Json:
    """A rule's rules by value name: under `properties`, as jsonmerge has them, or written directly."""
    direct = {key: child for key, child in rule.items() if key not in ("mergeStrategy", "mergeOptions", "properties")}
    if "mergeStrategy" in rule:
        direct.pop("items", None)
    properties = rule.get("properties")
    return direct | properties if isinstance(properties, dict) else direct


def _check(rules: Json, path: FieldPath) -> None:
    for name, rule in rules.items():
        here = (*path, name)
        if not isinstance(rule, dict):
            raise GitsyncError(f"valuesMerge: {format_path(here)} must be a map, like {{mergeStrategy: append}}")
        strategy, options = rule.get("mergeStrategy", "objectMerge"), rule.get("mergeOptions", {})
        if not isinstance(strategy, str) or strategy not in _OPTIONS:
            raise GitsyncError(
                f"valuesMerge: the mergeStrategy of {format_path(here)} is none of {', '.join(_OPTIONS)}"
            )
        if not isinstance(options, dict) or not set(options) <= set(_OPTIONS[strategy]):
            known = ", ".join(_OPTIONS[strategy]) or "none"
            raise GitsyncError(f"valuesMerge: {format_path(here)} has unknown mergeOptions; {strategy} takes {known}")
        _check(_children(rule) | ({"items": rule["items"]} if "items" in rule else {}), here)


def _merge(base: Any, head: Any, rule: Json, path: FieldPath) -> Any:
    strategy, options = rule.get("mergeStrategy", "objectMerge"), rule.get("mergeOptions", {})
    if strategy == "objectMerge":
        if not isinstance(head, dict):
            return head
        merged, rules = dict(base) if isinstance(base, dict) else {}, _children(rule)
        for key, value in head.items():
            result = _merge(merged.get(key, ABSENT), value, rules.get(key, {}), (*path, key))
            if result is not ABSENT:
                merged[key] = result
        return merged
    if head is None and strategy != "discard":
        return None
    if strategy.startswith(("append", "array")):
        base = [] if base is ABSENT or base is None else base
        if not (isinstance(base, list) and isinstance(head, list)):
            raise GitsyncError(
                f"valuesMerge: {strategy} needs lists, but {format_path(path)} is not one in every layer"
            )
    if strategy == "arrayMergeById":
        items = _merge_by_id(base, head, rule, path)
        ordering = {key: value for key, value in options.items() if key.startswith("sort")}
        return _with_jsonmerge([], items, "append", ordering, path) if ordering else items
    if strategy == "arrayMergeByIndex":
        pairs = enumerate(zip(base, head, strict=False))
        both = [_merge(old, new, rule.get("items", {}), (*path, index)) for index, (old, new) in pairs]
        return both + base[len(both) :] + head[len(both) :]
    if base is ABSENT:
        return ABSENT if strategy == "discard" and not options.get("keepIfUndef") else head
    return base if strategy == "discard" and base is None else _with_jsonmerge(base, head, strategy, options, path)


def _merge_by_id(base: list[Any], head: list[Any], rule: Json, path: FieldPath) -> list[Any]:
    """jsonmerge's own drops the items that lack the id, and takes quadratic time."""
    options = rule.get("mergeOptions", {})
    reference = options.get("idRef", "id")
    pointers = [str(pointer).strip("/") for pointer in (reference if isinstance(reference, list) else [reference])]
    steps = [[s.replace("~1", "/").replace("~0", "~") for s in pointer.split("/") if s] for pointer in pointers]
    merged: dict[bytes | int, Any] = {}
    for item in (*base, *head):
        id = [dig(item, *way) for way in steps]
        if any(part is None for part in id):
            merged[len(merged)] = item
        elif options.get("ignoreId", ABSENT) not in (id, id[0]):
            key = dumps(id)
            merged[key] = _merge(merged.get(key, ABSENT), item, rule.get("items", {}), path)
    return list(merged.values())


def _with_jsonmerge(base: Any, head: Any, strategy: str, options: Json, path: FieldPath) -> Any:
    import jsonmerge

    try:
        return jsonmerge.merge(clone(base), clone(head), {"mergeStrategy": strategy, "mergeOptions": options})
    except (jsonmerge.exceptions.JSONMergeError, TypeError, AttributeError):  # its messages quote values
        raise GitsyncError(
            f"valuesMerge: {strategy} cannot merge {format_path(path)}; check its mergeOptions"
        ) from None
