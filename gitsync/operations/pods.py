"""A workload's pods and recent Warning Events, read for someone who is looking at it."""

import time
from collections.abc import Iterable

from gitsync.kube.client import Client
from gitsync.kube.errors import ApiError
from gitsync.masking.kubelet import harmless_part
from gitsync.model.ids import JOB, ObjectId
from gitsync.model.jsondata import Json, dig
from gitsync.model.pods import Pod, Pods, WarningEvent
from gitsync.report.own_pods import (
    CRON_JOB,
    DEPLOYMENT,
    POD,
    REPLICA_SET,
    WITH_PODS,
    OwnPod,
    is_controlled_by,
    own_pods,
    selector_of,
)
from gitsync.report.pods import described

_MOST_PODS = 30
_MOST_WARNINGS = 20
_MOST_JOBS = 20
_EVENT = ("", "Event")
_NOT_SHOWN = "Its message may hold a secret value, so only `kubectl events` shows it."


def has_pods(id: ObjectId) -> bool:
    return id.type in WITH_PODS


def pods_of(client: Client, id: ObjectId) -> Pods:
    """With the rights of `client`. It is empty if the workload does not exist, and raises if the server fails."""
    return _Reading(client, id).pods() if has_pods(id) else Pods()


class _Reading:
    def __init__(self, client: Client, id: ObjectId) -> None:
        self._client, self._id = client, id
        self._refused: list[str] = []
        self._between: list[Json] | None = None  # its ReplicaSets or Jobs, once they have been read

    def pods(self) -> Pods:
        try:
            workload = self._client.get(self._id)
        except ApiError as error:
            self._note_refusal(error, f"read {self._id}", "its pods are not shown")
            workload = None
        if workload is None:
            return Pods(refused=tuple(self._refused))
        own, now = self._own_pods(workload), time.time()
        pods = _in_order(described(body, is_new, now) for body, is_new in own)
        warnings = self._warnings([workload, *(self._between or ()), *(each.body for each in own)])
        return Pods(tuple(pods[:_MOST_PODS]), len(pods[_MOST_PODS:]), warnings, tuple(self._refused))

    def _own_pods(self, workload: Json) -> list[OwnPod]:
        if self._id.type == POD:
            return [OwnPod(workload, None)]
        selector = selector_of(workload)
        if self._id.type == CRON_JOB:
            jobs = self._read_between(workload, JOB, "", "its pods are told by their names alone")
            if jobs == []:
                return []
            by_age = sorted((each["metadata"] for each in jobs or ()), key=lambda each: each["creationTimestamp"])
            names = [each["name"] for each in by_age[-_MOST_JOBS:]]
            selector = f"job-name in ({','.join(names)})" if names else "job-name"
        elif self._id.type == DEPLOYMENT:  # even with no pod, since it is the ReplicaSet that is refused one
            self._read_between(workload, REPLICA_SET, selector, "old pods are not told from new ones")
        pods = self._list(POD, "its pods are not shown", labels=selector)
        return own_pods(workload, pods or (), lambda _: self._between)

    def _read_between(self, workload: Json, type: tuple[str, str], labels: str, otherwise: str) -> list[Json] | None:
        found = self._list(type, otherwise, labels=labels, metadata_only=True)
        self._between = found and [each for each in found if is_controlled_by(each, workload)]
        return self._between

    def _warnings(self, objects: Iterable[Json]) -> tuple[WarningEvent, ...]:
        uids = {each["metadata"]["uid"] for each in objects}
        events = self._list(_EVENT, "its warnings are not shown", fields="type=Warning") or ()
        theirs = (each for each in events if dig(each, "source", "component") != "gitsync")  # ours repeat the report
        found = (_warning(each) for each in theirs if dig(each, "involvedObject", "uid") in uids)
        return tuple(sorted(found, key=lambda each: each.time, reverse=True)[:_MOST_WARNINGS])

    def _list(
        self, type: tuple[str, str], otherwise: str, *, labels: str = "", fields: str = "", metadata_only: bool = False
    ) -> list[Json] | None:
        resource, namespace = self._client.discovery.require(*type), self._id.namespace
        try:
            pages = self._client.pages(resource, namespace, labels, fields, metadata_only)
            return [item for page in pages for item in page["items"]]
        except ApiError as error:
            self._note_refusal(error, f"list {resource.plural} in the namespace {namespace}", otherwise)
            return None

    def _note_refusal(self, error: ApiError, action: str, consequence: str) -> None:
        if error.code != 403:
            raise error
        self._refused.append(f"{self._client.user or 'This account'} may not {action}, so {consequence}.")


def _in_order(pods: Iterable[Pod]) -> list[Pod]:
    """The current revision first, then the worst, then the youngest."""

    def rank(pod: Pod) -> tuple[bool, ...]:
        ready, _, wanted = pod.ready.partition("/")
        is_fine = ready == wanted or pod.state == "Completed"
        return pod.is_new is False, not pod.is_failing, not pod.cause, is_fine, not pod.restarts

    ranked = sorted(sorted(pods, key=lambda pod: (pod.created, pod.name), reverse=True), key=rank)
    # An old pod that fails must not be cut off behind many new ones that work.
    kept = {pod.name for pod in sorted(ranked, key=lambda pod: not pod.cause)[:_MOST_PODS]}
    return sorted(ranked, key=lambda pod: pod.name not in kept)


def _warning(event: Json) -> WarningEvent:
    about, reason, message = event["involvedObject"], event.get("reason") or "", event.get("message") or ""
    times = (dig(event, "series", "lastObservedTime"), event.get("lastTimestamp"), event.get("eventTime"))
    time = next(filter(None, times), event["metadata"]["creationTimestamp"])
    return WarningEvent(
        f"{about.get('kind')}/{about.get('name')}",
        reason,
        harmless_part(reason, message) or (message and _NOT_SHOWN),
        dig(event, "series", "count") or event.get("count") or 1,
        f"{time[:19]}Z",  # some have microseconds
    )
