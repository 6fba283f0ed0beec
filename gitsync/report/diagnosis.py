"""A workload's health once its pods are known, and whether it is time to give up on it."""

from collections.abc import Sequence
from typing import NamedTuple

from gitsync.model.ids import JOB, ObjectId
from gitsync.model.jsondata import Json, dig
from gitsync.model.marks import FIELD_MANAGER
from gitsync.model.report import Health
from gitsync.report.own_pods import DEPLOYMENT, POD, STATEFUL_SET, OwnPod
from gitsync.report.pods import Trouble, seconds_in_trouble, trouble_of
from gitsync.report.rollouts import Verdict, brake_on
from gitsync.views.words import counted

_PATIENCE = 600  # what a Deployment has by default
_BLOCKS_ITS_SUCCESSOR = "a StatefulSet replaces such a pod only once it is deleted"


class Diagnosis(NamedTuple):
    health: Health
    reason: str
    may_recover: bool = False
    wake: float | None = None  # when it changes by itself


class _Sick(NamedTuple):
    pod: OwnPod
    trouble: Trouble
    fails_it: bool


def diagnosed(live: Json, verdict: Verdict, pods: Sequence[OwnPod], now: float, *, is_on_trial: bool) -> Diagnosis:
    """`verdict` goes by the workload's own status. It `is_on_trial` if the release being applied has changed it."""
    health, why = verdict
    sick = _sick_ones(live, pods, now)
    if not sick or (health == "healthy" and not sick[0].fails_it):
        return Diagnosis(health, why)
    worst, reason = sick[0], _explained(live, sick, why)
    if health == "failed" or not worst.fails_it:
        return Diagnosis(health, reason, wake=worst.trouble.ends)
    left = _patience_left(live, worst, now) if is_on_trial and _is_from_last_write(live, worst.pod) else None
    if left is not None and left <= 0:
        return Diagnosis("failed", reason)
    return Diagnosis("failed", reason, may_recover=True, wake=worst.trouble.ends or (left and now + left))


def with_cause(live: Json, verdict: Verdict, pods: Sequence[OwnPod], now: float) -> Diagnosis:
    """For a verdict that the pods must not change: that of a hook, or of a Policy's rule."""
    sick = _sick_ones(live, pods, now)
    return Diagnosis(verdict[0], _explained(live, sick, verdict[1]) if sick else verdict[1])


def with_earlier_cause(verdict: Verdict, earlier: str) -> Diagnosis:
    """For a Job, which deletes its crashing pod as it gives up. `earlier` is the reason that it had until now."""
    cause = earlier.partition("; ")[0] if earlier.startswith("pod ") else ""
    return Diagnosis(verdict[0], "; ".join(filter(None, (cause, verdict[1]))))


def _sick_ones(live: Json, pods: Sequence[OwnPod], now: float) -> list[_Sick]:
    """The most telling first. Among equals it is the youngest, so that the choice stays the same from pass to pass."""
    type, found = ObjectId.of(live).type, []
    for pod in pods:
        has_ended = dig(pod.body, "status", "phase") == "Failed"
        if has_ended and type not in (JOB, POD):  # it was evicted, and has been replaced
            continue
        if trouble := trouble_of(pod.body, now):
            counts = not has_ended and (pod.is_new is not False or _keeps_old_pods(live))
            found.append(_Sick(pod, trouble, trouble.is_failure and counts))

    def rank(each: _Sick) -> tuple[object, ...]:
        metadata = each.pod.body["metadata"]
        weight = each.fails_it, each.pod.is_new is not False, each.trouble.is_failure, not each.trouble.ends
        return *weight, metadata.get("creationTimestamp", ""), metadata["name"]

    return sorted(found, key=rank, reverse=True)


def _keeps_old_pods(live: Json) -> bool:
    """Otherwise an old pod that fails is about to be replaced, perhaps by its fix."""
    return _is_braked(live) or _waits_for_each_pod(live)


def _is_braked(live: Json) -> bool:
    return brake_on(ObjectId.of(live), live["spec"], live.get("status") or {}) is not None


def _waits_for_each_pod(live: Json) -> bool:
    return ObjectId.of(live).type == STATEFUL_SET and dig(live, "spec", "podManagementPolicy") != "Parallel"


def _explained(live: Json, sick: Sequence[_Sick], why: str) -> str:
    (pod, trouble, _), others = sick[0], len(sick) - 1
    if ObjectId.of(live).type == POD:
        return trouble.cause if why.startswith("the pod ") or not why else f"{trouble.cause}; {why}"
    age = "old " if pod.is_new is False else "new " if pod.is_new and _has_old_pods(live) else ""
    parts = [f"{age}pod {pod.body['metadata']['name']}: {trouble.cause}"]
    parts += [f"{counted(others, 'more pod')} {'is' if others == 1 else 'are'} in trouble"] if others else []
    is_in_the_way = pod.is_new is False and _waits_for_each_pod(live) and not _is_braked(live)
    return "; ".join(filter(None, (*parts, _BLOCKS_ITS_SUCCESSOR if is_in_the_way else "", why)))


def _has_old_pods(live: Json) -> bool:
    status = live.get("status") or {}
    every = status.get("replicas", status.get("currentNumberScheduled", 0))
    return bool(every > status.get("updatedReplicas", status.get("updatedNumberScheduled", 0)))


def _is_from_last_write(live: Json, pod: OwnPod) -> bool:
    """A release that has only changed a label is not to blame for a pod that was there before it."""
    writes = (each for each in live["metadata"].get("managedFields") or () if each.get("manager") == FIELD_MANAGER)
    written = max((each.get("time", "") for each in writes), default="")
    return bool(pod.body["metadata"].get("creationTimestamp", "") >= written)


def _patience_left(live: Json, worst: _Sick, now: float) -> float | None:
    """In seconds; None if this pod is no reason to ever give up."""
    (pod, trouble, _), type = worst, ObjectId.of(live).type
    may_be_old = pod.is_new is False or (pod.is_new is None and type == DEPLOYMENT)
    if may_be_old or trouble.ends or (type == JOB and trouble.crashes):  # a Job has its backoffLimit
        return None
    if trouble.is_hopeless:
        return 0
    patience: int = dig(live, "spec", "progressDeadlineSeconds") or _PATIENCE
    return patience - seconds_in_trouble(pod.body, trouble, now)
