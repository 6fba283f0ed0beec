"""`dependsOn`: the Syncs that must be Ready before a new revision is applied."""

from collections.abc import Callable, Iterator

from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json, dig
from gitsync.model.sync_object import SYNC, SyncObject


def unmet_dependency(sync: SyncObject, trusted_namespace: str, read: Callable[[ObjectId], Json | None]) -> str:
    """Why a new revision must wait; empty if it need not. Raises if it would wait for ever."""
    for id in _named(sync.body):
        if trusted_namespace not in (id.namespace, sync.id.namespace) and id.namespace != sync.id.namespace:
            raise GitsyncError(
                f"dependsOn names {id}, but this Sync may depend only on those beside it or in {trusted_namespace}",
                reason="InvalidSpec",
            )
        other = read(ObjectId(*SYNC, *id))
        if other is None:
            return f"waits for the Sync {id}, which does not exist"
        if not _is_ready(other):
            _refuse_cycle([sync.id, id], read, set())
            return f"waits for the Sync {id} to be Ready"
    return ""


def _named(body: Json | None) -> Iterator[SyncId]:
    for text in dig(body, "spec", "dependsOn") or ():
        namespace, _, name = text.rpartition("/")
        yield SyncId(namespace or dig(body, "metadata", "namespace"), name)


def _is_ready(body: Json) -> bool:
    is_current = dig(body, "status", "observedGeneration") == body["metadata"].get("generation")
    conditions = dig(body, "status", "conditions") or ()
    return is_current and any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def _refuse_cycle(way: list[SyncId], read: Callable[[ObjectId], Json | None], seen: set[SyncId]) -> None:
    if way[-1] == way[0]:
        raise GitsyncError(
            f"dependsOn forms a cycle: {' waits for '.join(each.name for each in way)}; drop one of these",
            reason="DependencyCycle",
        )
    if way[-1] not in seen:
        seen.add(way[-1])
        for id in _named(read(ObjectId(*SYNC, *way[-1]))):
            _refuse_cycle([*way, id], read, seen)
