"""How far a workload's rollout is, by its own status, and what keeps git's template from its pods."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gitsync.model.fields import FieldPath
from gitsync.model.ids import JOB, ObjectId
from gitsync.model.jsondata import Json, dig
from gitsync.model.report import Health
from gitsync.report.conditions import condition_in, says, why_of
from gitsync.report.own_pods import CRON_JOB, DAEMON_SET, DEPLOYMENT, POD, REPLICA_SET, STATEFUL_SET
from gitsync.views.words import counted

Verdict = tuple[Health, str]

HEALTHY: Verdict = ("healthy", "")
_UNSEEN: Verdict = ("progressing", "its controller has not seen it yet")
_STRATEGY = ("updateStrategy", "type")
_PARTITION = ("updateStrategy", "rollingUpdate", "partition")


class Brake(NamedTuple):
    """A setting under which the workload's controller does not run the template everywhere."""

    field: FieldPath  # below `spec`
    effect: str
    delays: bool = True  # nothing ever waits for a CronJob


def is_unseen(live: Json) -> bool:
    """Whether a workload's status is about an earlier spec, or about none."""
    status = live.get("status") or {}
    if live["kind"] == JOB[1]:
        return not (status.get("startTime") or status.get("conditions"))
    return bool(status.get("observedGeneration", 0) < live["metadata"].get("generation", 0))


def brake_on(id: ObjectId, spec: Json, status: Json) -> Brake | None:
    if id.type == CRON_JOB and spec.get("suspend"):
        return Brake(("suspend",), "suspended, so it starts no Jobs", delays=False)
    if id.type == JOB and spec.get("suspend") and not says(status, "Complete"):
        return Brake(("suspend",), "suspended, so it does not run")
    if id.type == DAEMON_SET:
        updated, wanted = status.get("updatedNumberScheduled", 0), status.get("desiredNumberScheduled", 0)
    elif id.type in (DEPLOYMENT, STATEFUL_SET):
        updated, wanted = status.get("updatedReplicas", 0), spec.get("replicas", 1)
    else:
        return None
    progress = f"with {min(updated, wanted)} of {wanted} pods up to date"
    if spec.get("paused") and (surplus := status.get("replicas", 0) - updated) > 0 and updated >= wanted:
        return Brake(("paused",), f"paused, {progress} and {counted(surplus, 'old pod')} left")
    if updated >= wanted:
        return None
    if spec.get("paused"):
        return Brake(("paused",), f"paused, {progress}")
    if dig(spec, *_STRATEGY) == "OnDelete":
        return Brake(_STRATEGY, f"updated only as its pods are deleted (OnDelete), {progress}")
    partition = dig(spec, *_PARTITION)
    return Brake(_PARTITION, f"stopped at partition {partition}, {progress}") if partition else None


def under_brake(verdict: Verdict, brake: Brake, *, is_intended: bool) -> Verdict:
    """Nothing waits for what git itself holds back. Anyone else's brake keeps the release from being complete."""
    health, why = verdict
    if health != "healthy":
        return health, f"{brake.effect}; {why}"
    return "progressing" if brake.delays and not is_intended else "healthy", brake.effect


def _counts(wanted: Any, status: Json, *fields: tuple[str, str]) -> Verdict | None:
    for field, word in fields:
        if status.get(field, 0) < wanted:
            return "progressing", f"{status.get(field, 0)} of {wanted} pods are {word}"
    return None


def _deployment(spec: Json, status: Json) -> Verdict:
    wanted, available = spec.get("replicas", 1), ("availableReplicas", "available")
    short = _counts(wanted, status, ("updatedReplicas", "up to date"), available)
    if not short and (surplus := status.get("replicas", 0) - wanted) > 0:
        short = "progressing", f"{counted(surplus, 'old pod')} {'is' if surplus == 1 else 'are'} still to stop"
    if condition_in(status, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        cause = f"; {why_of(status, 'ReplicaFailure')}" if says(status, "ReplicaFailure") else ""
        return "failed", why_of(status, "Progressing") + (f" ({short[1]})" if short else "") + cause
    if "observedGeneration" not in status:
        return _UNSEEN
    if says(status, "ReplicaFailure"):
        return "progressing", why_of(status, "ReplicaFailure")
    if spec.get("paused"):  # one that was created so has no pod, and none is on its way
        return _counts(min(wanted, status.get("replicas", 0)), status, available) or HEALTHY
    return short or HEALTHY


def _stateful_set(spec: Json, status: Json) -> Verdict:
    wanted = spec.get("replicas", 1)
    if not status.get("observedGeneration"):
        return _UNSEEN
    to_update = 0 if dig(spec, *_STRATEGY) == "OnDelete" else wanted - (dig(spec, *_PARTITION) or 0)
    short = _counts(wanted, status, ("readyReplicas", "ready"))
    return short or _counts(to_update, status, ("updatedReplicas", "up to date")) or HEALTHY


def _daemon_set(spec: Json, status: Json) -> Verdict:
    if not status.get("observedGeneration"):
        return _UNSEEN
    fields = [("numberAvailable", "available")]
    fields += [] if dig(spec, *_STRATEGY) == "OnDelete" else [("updatedNumberScheduled", "up to date")]
    return _counts(status.get("desiredNumberScheduled", 0), status, *fields) or HEALTHY


def _replica_set(spec: Json, status: Json) -> Verdict:
    return _counts(spec.get("replicas", 1), status, ("availableReplicas", "available")) or HEALTHY


def _job(spec: Json, status: Json) -> Verdict:
    if says(status, "Failed"):
        return "failed", why_of(status, "Failed")
    return HEALTHY if says(status, "Complete") or spec.get("suspend") else ("progressing", "it has not finished")


def _pod(spec: Json, status: Json) -> Verdict:
    if status.get("phase") == "Failed":
        return "failed", "the pod has failed"
    ready = status.get("phase") == "Succeeded" or says(status, "Ready")
    return HEALTHY if ready else ("progressing", f"the pod is {status.get('phase', 'Pending')}, and not ready")


BY_WORKLOAD: dict[tuple[str, str], Callable[[Json, Json], Verdict]] = {
    DEPLOYMENT: _deployment,
    STATEFUL_SET: _stateful_set,
    DAEMON_SET: _daemon_set,
    REPLICA_SET: _replica_set,
    JOB: _job,
    CRON_JOB: lambda spec, status: HEALTHY,
    POD: _pod,
}
