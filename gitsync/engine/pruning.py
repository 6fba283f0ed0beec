"""What the rest of a pass means for its deletions, and what they mean for it."""

from collections.abc import Collection
from contextlib import suppress

from gitsync.engine.cluster import LiveCluster
from gitsync.engine.memory import Memory
from gitsync.engine.recorder import Recorder
from gitsync.kube.errors import ApiError
from gitsync.model import marks
from gitsync.model.dropping import is_told_to_go
from gitsync.model.ids import ObjectId
from gitsync.model.report import Cause
from gitsync.plan.dropped_children import recall
from gitsync.plan.room import lacks_room, pods_refused
from gitsync.plan.steps import Plan


def refusals_for_room(memory: Memory, cluster: LiveCluster, recorder: Recorder) -> dict[ObjectId, str]:
    """The refusals that a deletion could end: of a write, or of the pods that a later wave waits for."""
    entries = memory.entries.values() if memory.targets.ordered else ()
    unready = (entry.id for entry in entries if entry.health in ("progressing", "failed") and entry.id.group == "apps")
    refusals = {id: pods_refused(cluster.get(id)) for id in unready} | recorder.refusals
    return {id: text for id, text in refusals.items() if lacks_room(text)}


def recalls(memory: Memory, cluster: LiveCluster, recorder: Recorder) -> Plan:
    """For the children that were told to go, and that git declares again."""
    steps = []
    for target in memory.targets.children:
        id = target.id
        if entry := recorder.news.get(id) or memory.entries.get(id):
            with suppress(ApiError):  # its entry says so
                live = cluster.get(id, target.version)
                if live and is_told_to_go(live) and marks.manager_of(live) == memory.sync:
                    steps.append(recall(entry, memory.state.get(id), live))
    return Plan(tuple(steps))


def any_with(memory: Memory, ids: Collection[ObjectId], cause: Cause) -> bool:
    return any(entry.cause is cause for id in ids if (entry := memory.entries.get(id)))


def awaits_finalizer(memory: Memory, recorder: Recorder, dropped: Collection[ObjectId]) -> bool:
    """Whether a command should wait for one: it has only just begun, or more is to follow it."""
    more_follows = any_with(memory, dropped, Cause.LATER) or bool(memory.state.summary.deleting)
    return any_with(memory, dropped if more_follows else recorder.written, Cause.FINALIZER)
