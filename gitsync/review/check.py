"""What can be found wrong in a rendered revision with no cluster."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from gitsync.model.desired import Desired, Manifest
from gitsync.model.errors import Problem
from gitsync.model.fields import FieldPath, format_path, may_overlap
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import dig
from gitsync.render.checks import Checker
from gitsync.render.identities import identity
from gitsync.render.manifests import not_text

_KEY_REFERENCES = {"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"}
_VOLUMES = {"secret": "Secret", "configMap": "ConfigMap"}
_TOKEN = "kubernetes.io/service-account-token"

_Reference = tuple[FieldPath, str, Any, Any]  # where it stands, and the kind, name and key that it names


def check(desired: Desired, target_namespace: str = "default") -> tuple[list[Problem], list[Problem]]:
    """Errors and warnings, the render's own warnings included."""
    denied, warned = Checker().judge(desired, target_namespace)
    configs = {identity(m, target_namespace): m for m in desired.manifests if m.declared.is_config}
    errors = [Problem(f"{waiting.id} would be held: {waiting.reason}", waiting.source) for waiting in desired.waiting]
    for id, manifest in configs.items():
        if id.kind == "ConfigMap":
            errors += _values_that_are_not_text(id, manifest)
    for manifest in desired.manifests:
        if b'KeyRef":' in manifest.raw or b'"items":' in manifest.raw:
            errors += _missing_keys(identity(manifest, target_namespace), manifest, configs)
    return errors + denied, [*desired.warnings, *warned]


def _values_that_are_not_text(id: ObjectId, manifest: Manifest) -> Iterator[Problem]:
    data = manifest.body.get("data")
    for key, value in data.items() if isinstance(data, dict) else ():
        if not isinstance(value, str | None):
            yield Problem(f"{id}: {format_path(('data', key))} {not_text(value)}", manifest.source)


def _missing_keys(id: ObjectId, manifest: Manifest, configs: dict[ObjectId, Manifest]) -> Iterator[Problem]:
    for path, kind, name, key in _references(manifest.body, ()):
        unknown = any(may_overlap(path, other) for other in (*manifest.secret, *manifest.placeholders))
        if unknown or not isinstance(name, str) or not isinstance(key, str):
            continue
        target = ObjectId("", kind, id.namespace, name)
        if target in configs and (keys := _final_keys(configs[target])) and key not in keys:
            close = get_close_matches(key, keys, n=1) or [other for other in keys if other.lower() == key.lower()]
            lack = f"{id} uses the key {key} of {target} ({configs[target].source}), which has no such key"
            yield Problem(lack + (f"; did you mean {close[0]}?" if close else ""), manifest.source)


def _final_keys(config: Manifest) -> list[str]:
    """Empty if they cannot be known: a controller fills it in, or its very keys need a cluster."""
    body = config.body
    if body.get("type") == _TOKEN or any(path in (("data",), ("binaryData",)) for path in config.placeholders):
        return []
    return [key for part in ("data", "binaryData") if isinstance(body.get(part), dict) for key in body[part]]


def _references(value: Any, path: FieldPath) -> Iterator[_Reference]:
    """The keys that a pod cannot start without, wherever in an object its spec lies."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _references(item, (*path, index))
    elif isinstance(value, dict):
        for field, child in value.items():
            if not isinstance(child, dict) or child.get("optional") is not True:
                yield from _references(child, (*path, field))
                yield from _references_at(child, (*path, field))


def _references_at(value: Any, path: FieldPath) -> Iterator[_Reference]:
    field = str(path[-1])
    if field in _KEY_REFERENCES and path[-2:-1] == ("valueFrom",) and not dig(value, "namespace"):
        yield path, _KEY_REFERENCES[field], dig(value, "name"), dig(value, "key")
    elif field in _VOLUMES and "volumes" in path and isinstance(items := dig(value, "items"), list):
        for item in items:
            yield path, _VOLUMES[field], value.get("secretName") or value.get("name"), dig(item, "key")
