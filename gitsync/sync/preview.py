"""The plan for a pull request. Its author chooses the input, so nothing secret may show, not even by being equal.

Both sides were rendered with placeholders. Where that matters, the pull request's change is laid over the stored base,
with noise in place of each secret value that it changes. Objects outside the inventory are never read.
"""

import secrets
from dataclasses import replace
from typing import Any

from gitsync.kube.errors import ApiError, UnknownKind
from gitsync.model.desired import Desired, Manifest
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import ABSENT, FieldPath, differing, get, may_overlap, put
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.jsondata import Json, dumps
from gitsync.model.report import Entry, Report
from gitsync.model.secrecy import decoded, encoded
from gitsync.render.values import VALUES_KEY
from gitsync.render.yaml_reader import read_documents
from gitsync.render.yaml_writer import to_yaml
from gitsync.sync import bases
from gitsync.sync.course import Ending
from gitsync.sync.passes import Pass
from gitsync.sync.prune import Terms
from gitsync.sync.redaction import Redactor
from gitsync.sync.reporting import report_on
from gitsync.sync.source import Wanted
from gitsync.sync.targets import Target

_VALUES: FieldPath = ("data", VALUES_KEY)


def preview(work: Pass, base: Desired, head: Desired, commit: str) -> Report:
    memory = work.memory
    old, new = (work.take(side).targets.by_id for side in (base, head))
    stored = bases.stored_manifests(memory)
    manifests = {id: manifest for id, manifest in stored.items() if id in new or id not in old}
    outside: dict[ObjectId, Entry] = {}
    for id, target in new.items():
        before = old[id].manifest if id in old else None
        if id not in stored:
            is_new = before is None or _changes(before, target.manifest)
            if not target.never_applied and (is_new or not (target.hooks or target.manifest.placeholders)):
                outside[id] = _addition(work, target)
        elif _is_plain(target.manifest) and not stored[id].secret:
            manifests[id] = target.manifest
        else:
            manifests[id] = _laid_over(stored[id], before, target.manifest)
            memory.unchecked.add(id)
    prepared = work.take(replace(head, manifests=tuple(manifests.values()), waiting=()))
    result = work.reconcile(prepared, Terms(work.access.sync.spec.prune), lambda id: id in old and id not in new)
    result.entries |= outside
    result.warnings += head.warnings
    return report_on(memory, Ending(Wanted(), result, commit))


def _is_plain(manifest: Manifest) -> bool:
    return not (manifest.declared.type == SECRET or manifest.secret or manifest.placeholders or manifest.chart)


def _changes(before: Manifest, after: Manifest) -> list[FieldPath]:
    random = set(before.volatile) & set(after.volatile)
    paths = differing(before.body, after.body) if before.raw != after.raw else []
    return [path for path in paths if not any(len(each) <= len(path) and may_overlap(each, path) for each in random)]


def _laid_over(stored: Manifest, before: Manifest | None, after: Manifest) -> Manifest:
    body, wanted = stored.body, after.body
    secret = (*stored.secret, *after.secret)
    redactor = Redactor(stored.declared, secret)
    for path in _changes(before, after) if before else ():
        value = get(wanted, path)
        if before and path == _VALUES and stored.origin == "values":
            value = _values_laid_over(body, before.body, wanted)
        elif redactor.is_secret(path):
            value = _noise(value)
        put(body, path, value)
    return replace(stored, api_version=body["apiVersion"], raw=dumps(body), source=after.source, secret=secret)


def _values_laid_over(stored: Json, before: Json, after: Json) -> str:
    values, old, new = map(_values, (stored, before, after))
    for path in differing(old, new):
        put(values, path, _noise(get(new, path)))
    return encoded(to_yaml(values))


def _values(secret: Json) -> Any:
    documents = read_documents((decoded(get(secret, _VALUES)) or "").encode(), VALUES_KEY)
    return documents[0].value if documents else {}


def _noise(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _noise(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_noise(child) for child in value]
    return value if value is ABSENT else encoded(secrets.token_hex(9))


def _addition(work: Pass, target: Target) -> Entry:
    """A dry run of creating it tells whether it is valid, and whether it exists, but not what it then holds."""
    entry, body = Entry(target.id, "created", target.manifest.source), target.body()
    if target.manifest.placeholders or target.id.type in work.memory.targets.unserved:
        return entry
    try:
        work.memory.live.client.create(body, dry_run=True)
    except UnknownKind:
        return entry  # its CRD may come with it
    except ApiError as error:
        if error.code == 409:
            return replace(entry, action="updated", reason="it exists outside this Sync, so its values are not shown")
        if error.code != 404:
            return _failed(entry, target, error, body)
    return entry


def _failed(entry: Entry, target: Target, error: GitsyncError, body: Json) -> Entry:
    return replace(entry, action="failed", reason=Redactor(target.id, target.manifest.secret).message(str(error), body))
