"""What a parent's pass knows and checks about the Syncs that it declares."""

from collections.abc import Iterator, Mapping

from gitsync.engine.access import Access
from gitsync.engine.lineage import excess_over
from gitsync.engine.memory import Memory
from gitsync.kube.errors import ApiError
from gitsync.model.errors import GitsyncError, Refused
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import Json, dig, loads
from gitsync.model.rights import BEYOND_PARENT, Rights, git_host
from gitsync.model.sync_object import SYNC, SyncObject
from gitsync.model.tree import check_lineage
from gitsync.plan.targets import Target, Targets
from gitsync.state.records import Record


def placed_children(records: Mapping[ObjectId, Record]) -> frozenset[ObjectId]:
    """The first release put a Sync that names no namespace into the target namespace, and its base shows that."""
    bases = (
        (id, record.base) for id, record in records.items() if id.kind == "Sync" and id.type == SYNC and record.base
    )
    return frozenset(id for id, base in bases if "namespace" not in loads(base)["metadata"])


def check_children(targets: Targets, access: Access, memory: Memory) -> None:
    """Refuses what only the cluster shows: a cycle, a tree that is too deep, and a Secret beyond the parent's reach."""
    lineage = [each.id for each in (*access.ancestors, access.sync)] if targets.children else []
    is_bound = Rights.of_sync(access.sync, access.trusted_namespace).account
    errors: list[tuple[GitsyncError, str]] = []
    for target in targets.children:
        id, source = SyncId(target.id.namespace, target.id.name), target.manifest.source
        try:
            check_lineage(lineage, id)
        except GitsyncError as error:
            errors.append((error, source))
        for spec in _specs_to_judge(target, memory) if is_bound else ():
            if excess := excess_over(access.sync, SyncObject.new(id, spec), access):
                refusal = GitsyncError(f"the Sync {id.name} is refused: {excess.why}", reason=BEYOND_PARENT)
                errors.append((refusal, source))
    if errors:
        raise Refused.of(errors)


def _specs_to_judge(target: Target, memory: Memory) -> Iterator[Json]:
    """A gitSecret that someone else has set outlasts the merge, so git must not lead it to another host either."""
    yield (declared := target.manifest.body["spec"])
    try:
        live = dig(memory.live.get(target.id), "spec") or {}
    except ApiError as error:
        if error.code != 403:
            raise
        return  # what the account cannot read is not written
    base = memory.state.get(target.id).base
    is_kept = live.get("gitSecret") not in (None, base and dig(loads(base), "spec", "gitSecret"))
    if is_kept and git_host(declared) != git_host(live):
        yield declared | {"gitSecret": live["gitSecret"]}
