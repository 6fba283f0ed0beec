"""Which manifest declares which object. No two may declare the same."""

from collections.abc import Sequence

from gitsync.model import limits
from gitsync.model.desired import Manifest
from gitsync.model.errors import Problem, Refused
from gitsync.model.ids import CRD, NAMESPACE, ObjectId

# Only the cluster knows every kind's scope. These are the ones that two charts are likely to share.
_CLUSTER_SCOPED = frozenset(
    {
        CRD,
        NAMESPACE,
        ("rbac.authorization.k8s.io", "ClusterRole"),
        ("rbac.authorization.k8s.io", "ClusterRoleBinding"),
    }
)


def identity(manifest: Manifest, target_namespace: str) -> ObjectId:
    id = manifest.declared
    namespace = "" if id.type in _CLUSTER_SCOPED else manifest.default_namespace(target_namespace)
    return id if namespace == id.namespace else ObjectId(id.group, id.kind, namespace, id.name)


def refuse_too_many(count: int) -> None:
    if count > limits.OBJECTS:
        raise Refused([Problem(f"{count:,} objects are more than the {limits.OBJECTS:,} of one Sync; split it")])


def duplicate(id: ObjectId, first: Manifest, second: Manifest) -> Problem:
    where = f"by the Chart at {first.source}" if first.chart else f"at {first.source}"
    return Problem(f"{id} is declared twice: here and {where}; remove one", second.source)


def duplicates(manifests: Sequence[Manifest], target_namespace: str) -> list[Problem]:
    seen: dict[ObjectId, Manifest] = {}
    problems = []
    for manifest in manifests:
        if (id := identity(manifest, target_namespace)) in seen:
            problems.append(duplicate(id, seen[id], manifest))
        seen.setdefault(id, manifest)
    return problems


class Identities:
    """An index of the plain manifests, kept up to date at the cost of what changed."""

    def __init__(self, target_namespace: str) -> None:
        self._target = target_namespace
        self._manifests: Sequence[Manifest] = ()
        self._members: set[Manifest] = set()
        self.by_id: dict[ObjectId, Manifest] = {}

    def update(self, manifests: Sequence[Manifest]) -> None:
        if manifests is self._manifests:
            return
        refuse_too_many(len(manifests))
        members = set(manifests)
        for manifest in self._members - members:
            del self.by_id[identity(manifest, self._target)]
        for manifest in members - self._members:
            self.by_id[identity(manifest, self._target)] = manifest
        if len(self.by_id) != len(manifests):
            self._manifests, self._members, self.by_id = (), set(), {}
            raise Refused(duplicates(manifests, self._target))
        self._manifests, self._members = manifests, members
