"""Which pods are a workload's own, and which of them are of its current revision."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from gitsync.model import marks
from gitsync.model.ids import JOB, ObjectId, group_of
from gitsync.model.jsondata import Json, dig

POD = ("", "Pod")
DEPLOYMENT = ("apps", "Deployment")
STATEFUL_SET = ("apps", "StatefulSet")
DAEMON_SET = ("apps", "DaemonSet")
REPLICA_SET = ("apps", "ReplicaSet")
CRON_JOB = ("batch", "CronJob")
WITH_PODS = frozenset({DEPLOYMENT, STATEFUL_SET, DAEMON_SET, REPLICA_SET, JOB, CRON_JOB, POD})

_BETWEEN = {DEPLOYMENT: REPLICA_SET, CRON_JOB: JOB}
_REVISION = "deployment.kubernetes.io/revision"
_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}

Owners = Callable[[tuple[str, str]], list[Json] | None]  # the metadata of a kind's objects; None if that is refused


class OwnPod(NamedTuple):
    body: Json
    is_new: bool | None


def selector_of(workload: Json) -> str:
    """As a list request takes it."""
    selector = dig(workload, "spec", "selector") or {}
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for each in selector.get("matchExpressions") or ():
        terms.append(_OPERATORS[each["operator"]].format(each["key"], ",".join(each.get("values") or ())))
    return ",".join(terms)


def workload_named_by(pod: Json) -> ObjectId | None:
    """The one that it probably belongs to. `own_pods` is sure."""
    if not (owner := _controller_of(pod)):
        return None
    id = ObjectId(group_of(owner["apiVersion"]), owner["kind"], pod["metadata"]["namespace"], owner["name"])
    suffix = f"-{marks.label(pod, 'pod-template-hash')}"
    is_a_deployments = id.type == REPLICA_SET and id.name.endswith(suffix)
    return ObjectId(*DEPLOYMENT, id.namespace, id.name.removesuffix(suffix)) if is_a_deployments else id


def own_pods(workload: Json, pods: Iterable[Json], owners: Owners) -> list[OwnPod]:
    """Two workloads can have the same selector, so that is not enough. `owners` is asked only if there is a pod."""
    id, pods = ObjectId.of(workload), list(pods)
    if id.type not in _BETWEEN:
        return [OwnPod(pod, _is_current(workload, pod)) for pod in pods if is_controlled_by(pod, workload)]
    between = owners(_BETWEEN[id.type]) if pods else None
    if between is None:
        is_settled = id.type == DEPLOYMENT and _has_only_new_pods(workload, "replicas", "updatedReplicas")
        named = (pod for pod in pods if _controller_of(pod).get("name", "").rpartition("-")[0] == id.name)
        return [OwnPod(pod, True if is_settled else None) for pod in named]
    own = {each["metadata"]["uid"]: each for each in between if is_controlled_by(each, workload)}
    return [OwnPod(pod, _is_current(workload, owner)) for pod in pods if (owner := own.get(_owner_uid(pod)))]


def _controller_of(body: Json) -> Json:
    return next((each for each in body["metadata"].get("ownerReferences") or () if each.get("controller")), {})


def is_controlled_by(body: Json, owner: Json) -> bool:
    return bool(_owner_uid(body) == owner["metadata"]["uid"])


def _owner_uid(body: Json) -> str:
    return str(_controller_of(body).get("uid", ""))


def _is_current(workload: Json, owned: Json) -> bool | None:
    type, status = ObjectId.of(workload).type, workload.get("status") or {}
    if type == DEPLOYMENT:  # it keeps the old number while it is paused, and while `Recreate` stops the old pods
        is_latest = marks.annotation(owned, _REVISION) == marks.annotation(workload, _REVISION)
        return is_latest and bool(status.get("updatedReplicas"))
    if type == STATEFUL_SET:
        return bool(marks.label(owned, "controller-revision-hash") == status.get("updateRevision"))
    if type == DAEMON_SET:
        generation = marks.annotation(workload, "deprecated.daemonset.template.generation")
        is_latest = marks.label(owned, "pod-template-generation") == generation
        return is_latest or _has_only_new_pods(workload, "currentNumberScheduled", "updatedNumberScheduled")
    return None


def _has_only_new_pods(workload: Json, every: str, updated: str) -> bool:
    status = workload.get("status") or {}
    return bool(status.get(updated, 0) >= max(status.get(every, 0), 1))
