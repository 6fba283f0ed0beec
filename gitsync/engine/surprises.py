"""Warnings about writes that whoever comes from Flux does not expect. Each lasts until its object is written."""

from collections.abc import Iterator
from contextlib import suppress

from gitsync.engine.memory import Memory
from gitsync.kube.errors import ApiError, UnknownKind
from gitsync.model.errors import Problem
from gitsync.model.fields import differing, get
from gitsync.model.ids import SECRET
from gitsync.model.secrecy import decoded
from gitsync.model.spec import SyncSpec
from gitsync.model.sync_object import SYNC
from gitsync.plan.targets import Target, Targets
from gitsync.render.variables.leftovers import REFERENCE, REMEDY, keeps_its_text, texts_of
from gitsync.state.records import NO_RECORD

_MOST_NAMED = 10


def surprises(targets: Targets, memory: Memory, spec: SyncSpec, *, has_variables: bool) -> tuple[Problem, ...]:
    """A Sync that has variables is warned of every `${NAME}` as it renders, and needs no look at the cluster."""
    if spec.dialect == "argocd":  # its targetNamespace is as ours, and it fills in nothing
        return ()
    records = memory.state.records
    due = [
        target
        for id, target in targets.by_id.items()
        if records.get(id, NO_RECORD).base != target.manifest.raw and target.manifest.origin not in ("chart", "values")
    ]
    served = (each for each in due if each.id.type not in targets.unserved)
    return (*_elsewhere(due, memory, spec), *(() if has_variables else _unfilled(list(served), memory)))


def _elsewhere(due: list[Target], memory: Memory, spec: SyncSpec) -> Iterator[Problem]:
    """Flux's targetNamespace moves every object. Ours is only for those that name no namespace."""
    if "target_namespace" not in spec.model_fields_set or (spec.overlay and spec.overlay.namespace):
        return
    outside = [each for each in due if each.id.namespace not in ("", spec.target_namespace or "default")]
    if new := [each for each in outside if each.id.type != SYNC and not memory.state.get(each.id).base]:
        yield Problem(
            f"targetNamespace is only for objects that name no namespace, so it does not move "
            f"{_listed([str(each.id) for each in new])}; to move every object, set the Sync's overlay.namespace",
            new[0].manifest.source,
        )


def _unfilled(due: list[Target], memory: Memory) -> Iterator[Problem]:
    suspects, found = list(filter(_holds_a_reference, due)), {}
    groups = {(each.id.type, each.id.namespace) for each in suspects}
    # With their neighbours, which the planner would read in the same requests.
    memory.live.load({each.id: each.version for each in due if (each.id.type, each.id.namespace) in groups})
    for target in suspects:
        with suppress(ApiError, UnknownKind):  # the planner meets it again
            if names := sorted(set(_filled_in_live(target, memory))):
                found[target] = f"{', '.join(f'${{{name}}}' for name in names)} in {target.id}"
    if found:
        message = f"nothing fills in {_listed(list(found.values()))}, where the cluster has a value; {REMEDY}"
        yield Problem(message, next(iter(found)).manifest.source)


def _holds_a_reference(target: Target) -> bool:
    if b"${" not in target.manifest.raw and target.id.type != SECRET:
        return False
    body = target.manifest.body
    return not keeps_its_text(body) and any(REFERENCE.search(text) for _, text in texts_of(body))


def _filled_in_live(target: Target, memory: Memory) -> Iterator[str]:
    """The variables of the fields whose live value lacks them. In a secret field, not even a name is shown."""
    body, is_secret = target.manifest.body, target.id.type == SECRET
    is_ours = bool(memory.state.get(target.id).base)

    def text_of(value: object) -> str:
        return (is_secret and isinstance(value, str) and decoded(value)) or str(value)

    if live := memory.live.get(target.id, target.version):
        for path in differing(body, live):
            ours, theirs = get(body, path), get(live, path)
            is_new_script = is_ours and "\n" in text_of(ours)
            if isinstance(ours, str) and isinstance(theirs, str | int | float) and not is_new_script:
                names = set(REFERENCE.findall(text_of(ours))) - set(REFERENCE.findall(text_of(theirs)))
                yield from ("..." for _ in names) if is_secret or target.manifest.secret else names


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more
