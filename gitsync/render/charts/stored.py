"""A render in the form that the state keeps, so that a new process need not run helm to learn the same again."""

import hashlib
from dataclasses import fields
from typing import Any

from gitsync import __version__
from gitsync.model.desired import ChartRun, Manifest, Resolver, StoredRender, Withheld
from gitsync.model.errors import Problem
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, loads
from gitsync.model.location import Location
from gitsync.render.charts.helm import version_of
from gitsync.render.charts.lookup import Lookups, SecretsRead
from gitsync.render.charts.patches import Patches
from gitsync.render.charts.rendering import Rendered


def key_of(inputs: object, patches: Patches) -> str:
    """A digest of the inputs, which must hold no set, and of the programs that work on them."""
    programs = (__version__, version_of("helm"), bool(patches) and version_of("kustomize"))
    return hashlib.sha256(repr((inputs, programs)).encode(errors="backslashreplace")).hexdigest()


def to_store(key: str, rendered: Rendered, lookups: Lookups | None, run: ChartRun) -> StoredRender | None:
    """None unless the same inputs and the same Secrets are sure to give the same render."""
    if rendered.is_random or (lookups and not lookups.asked_only_for_secrets()):
        return None
    manifests = (*rendered.manifests, *rendered.crds)
    outlines = [[list(map(list, m.secret)), list(map(list, m.volatile)), m.adopts, m.crds] for m in manifests]
    for manifest, outline in zip(manifests, outlines, strict=True):
        if _fields(_manifest(manifest.raw, outline, run, manifest.source)) != _fields(manifest):
            return None  # it has something that an outline does not hold
    findings = {
        "manifests": outlines,
        "warnings": [warning.message for warning in rendered.warnings],
        "withheld": [list(each.id) for each in rendered.withheld],
        "lookups": lookups.secret_digests() if lookups else [],
    }
    return StoredRender(key, findings, tuple(manifest.raw for manifest in manifests))


def restored(
    stored: StoredRender, run: ChartRun, source: Location, resolver: Resolver
) -> tuple[Rendered, SecretsRead] | None:
    """None if a Secret that the chart looked up has changed since."""
    findings = stored.findings
    lookups = Lookups(resolver, resolver.capabilities())
    for path, accept, _ in findings["lookups"]:
        lookups.answer(path, accept)
    if lookups.failure or lookups.secret_digests() != findings["lookups"]:
        return None
    manifests = [_manifest(*each, run, source) for each in zip(stored.raws, findings["manifests"], strict=True)]
    rendered = Rendered(
        tuple(each for each in manifests if not each.crds),
        tuple(each for each in manifests if each.crds),
        warnings=tuple(Problem(message, source) for message in findings["warnings"]),
        withheld=tuple(Withheld(ObjectId(*id), run, source) for id in findings["withheld"]),
    )
    return rendered, lookups.secrets_read()


def _manifest(raw: bytes, outline: list[Any], run: ChartRun, source: Location) -> Manifest:
    body: Json = loads(raw)
    secret, volatile, adopts, crds = outline
    return Manifest(
        ObjectId.of(body),
        body["apiVersion"],
        raw,
        source,
        "chart",
        secret=tuple(map(tuple, secret)),
        volatile=tuple(map(tuple, volatile)),
        adopts=adopts,
        chart=run,
        crds=crds,
    )


def _fields(manifest: Manifest) -> list[object]:
    return [getattr(manifest, each.name) for each in fields(manifest)]
