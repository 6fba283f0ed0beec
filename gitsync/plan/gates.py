"""What a change must wait for: the health of lower waves, and the hooks before it."""

from collections.abc import Callable, Mapping, Sequence

from gitsync.kube.errors import ApiError
from gitsync.model.caching import cached_property
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import dig
from gitsync.model.report import Cause, Entry
from gitsync.model.sync_object import SYNC
from gitsync.plan.context import Cluster
from gitsync.plan.references import CLAIM
from gitsync.plan.targets import POST_HOOK, POST_SYNC, Stage, Target, Targets


class Gate:
    """Says whether the objects of one stage may be written, given how those of the earlier stages stand.

    It holds back only what is new in git. A repair or a restart of what was applied before never waits.
    """

    def __init__(
        self,
        stage: Stage,
        targets: Targets,
        entries: Mapping[ObjectId, Entry],
        cluster: Cluster | None = None,
        open_hooks: Sequence[Target] = (),
        dependencies: Callable[[Target], str] = lambda _: "",
        why_child_lags: Callable[[ObjectId], str] = lambda _: "",
    ) -> None:
        """`dependencies` says why an object's Chart waits for another one."""
        self._stage, self._dependencies = stage, dependencies
        self._targets, self._why_child_lags = targets, why_child_lags
        self._hooks = sorted((hook for hook in open_hooks if hook.stage < stage), key=lambda hook: hook.stage)
        self._unwritten: list[Target] = []
        self._unhealthy: list[Target] = []
        self._behind: list[Target] = []  # a hook that follows the other objects must not run beside their old version
        for id, entry in entries.items() if targets.ordered else ():
            if entry.action == "unchanged" and entry.health in ("healthy", "unknown"):
                continue
            target = targets.by_id.get(id)
            if target and not target.hook and target.stage < stage:
                if entry.action == "held" and (entry.conflicts or entry.cause is Cause.REACTION):
                    self._behind.append(target)
                if is_unwritten(entry):
                    self._unwritten.append(target)
                elif entry.health in ("progressing", "failed") and not (cluster and awaits_consumer(cluster, id)):
                    self._unhealthy.append(target)

    def why_closed(self, target: Target) -> str:
        """Empty if the object may be written."""
        if why := self._dependencies(target):
            return why
        for hook in self._hooks:
            # Within a wave, Argo CD's hooks hold back nothing, and Helm's only their own release.
            if self._is_earlier(hook) or (hook.hook and hook.hook.by_helm and hook.release == target.release):
                return f"waits for the hook {hook.id}"
        if other := next(filter(self._is_earlier, (*self._unhealthy, *self._unwritten)), None):
            if other.stage.phase < self._stage.phase:
                return f"waits until {other.id} is healthy"
            return f"waits for wave {other.stage.wave}, where {other.id} is not healthy yet"
        if self._lag:
            return self._lag
        # Helm runs a hook once the objects are written, healthy or not.
        own = (other for other in (*self._unwritten, *self._behind) if other.release == target.release)
        other = next(own, None) if self._stage.rank == POST_HOOK else None
        other = next(iter(self._behind), None) if self._stage.phase == POST_SYNC else other
        return f"waits for {other.id}" if other else ""

    @cached_property
    def _lag(self) -> str:
        """A child's health may still be that of the commit before."""
        targets = self._targets.by_id.values() if self._targets.ordered else ()
        for child in (each for each in targets if each.id.type == SYNC and self._is_earlier(each)):
            if why := self._why_child_lags(child.id):
                return f"waits for wave {child.stage.wave}, where {why}"
        return ""

    def _is_earlier(self, other: Target) -> bool:
        return (other.stage.phase, other.stage.wave) < (self._stage.phase, self._stage.wave)


def is_unwritten(entry: Entry) -> bool:
    return entry.action == "failed" or entry.cause in (Cause.EARLIER_STAGE, Cause.SUCCESSOR)


def awaits_consumer(cluster: Cluster, id: ObjectId) -> bool:
    """Whether it is a claim that is bound only once a pod uses it, so that waiting for it would never end."""
    if id.type != CLAIM:
        return False
    try:
        claim = cluster.get(id)
        name = dig(claim, "spec", "storageClassName")
        if not name or dig(claim, "spec", "volumeName"):
            return False
        storage = cluster.follow(ObjectId("storage.k8s.io", "StorageClass", "", name))
    except ApiError:
        return True  # a Sync that is confined to its namespace cannot tell, and the claim's consumer waits in any case
    return bool(dig(storage, "volumeBindingMode") == "WaitForFirstConsumer")
