"""Writing what a kubelet and a scheduler would write of a pod in trouble, as Kubernetes documents it.

Each function takes a workload's name, such as "Deployment.apps/shop/web", or a Pod's. It waits until there is a pod,
changes the pods (with `image`, only those that run it; with `most`, only that many), and returns their names.
A pod whose image is tagged `:pending` has never been ready before, since the sandbox leaves it alone.
"""

import secrets
import time

from gitsync.model.ids import ObjectId
from gitsync.model.times import timestamp
from gitsync.sandbox.pods import FATE
from tests.support.waiting import eventually

LAST_WORDS = "panic: cannot log in with hunter2-last-words"  # a termination message, which must never be shown
NO_ROOM = "0/3 nodes are available: 3 Insufficient memory."


def pods_of(kube, workload, image=""):
    id = ObjectId.parse(str(workload))
    if id.kind == "Pod":
        return [kube.get(id)]
    labels = ",".join(map("=".join, kube.get(id)["spec"]["selector"]["matchLabels"].items()))
    return [
        pod
        for pod in kube.list("Pod", id.namespace, labels)
        if not pod["metadata"].get("deletionTimestamp") and image in ("", pod["spec"]["containers"][0]["image"])
    ]


def crash_loop(kube, workload, *, restarts=14, reason="OOMKilled", exit_code=137, init=False, **which):
    ended = {"reason": reason, "exitCode": exit_code, "message": LAST_WORDS, "finishedAt": timestamp()}
    waiting = {"reason": "CrashLoopBackOff", "message": "back-off 5m0s restarting failed container"}
    first = {"state": {"waiting": waiting}, "lastState": {"terminated": ended}, "restartCount": restarts}
    return _write(kube, workload, lambda pod: _status(pod, "Pending" if init else "Running", first, init), **which)


def fail_pull(kube, workload, *, reason="ImagePullBackOff", **which):
    def status(pod):
        message = f'Back-off pulling image "{pod["spec"]["containers"][0]["image"]}"'
        return _status(pod, "Pending", {"state": {"waiting": {"reason": reason, "message": message}}})

    return _write(kube, workload, status, **which)


def lack_secret(kube, workload, secret="db", **which):
    waiting = {"reason": "CreateContainerConfigError", "message": f'secret "{secret}" not found'}
    return _write(kube, workload, lambda pod: _status(pod, "Pending", {"state": {"waiting": waiting}}), **which)


def be_unschedulable(kube, workload, message=NO_ROOM, **which):
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
    status = {"phase": "Pending", "conditions": [condition], "containerStatuses": None}
    return _write(kube, workload, lambda pod: status, **which)


def recover(kube, workload, *, seconds_ago=60, **which):
    """The containers have been running, and ready, for that long. They keep their restarts and their last exit."""

    def status(pod):
        before = (pod["status"].get("containerStatuses") or [{}])[0]
        past = {key: before[key] for key in ("restartCount", "lastState") if key in before}
        running = {"running": {"startedAt": timestamp(time.time() - seconds_ago)}}
        return _status(pod, "Running", {**past, "state": running, "ready": True})

    return _write(kube, workload, status, **which)


def warn(kube, name, reason="BackOff", message="Back-off restarting failed container app", count=1):
    """A Warning Event about any object, such as "Pod/shop/web-0"."""
    body = kube.get(name)
    metadata = body["metadata"]
    about = {key: metadata[key] for key in ("name", "namespace", "uid")}
    event = {"reason": reason, "message": message, "count": count, "type": "Warning", "lastTimestamp": timestamp()}
    event["involvedObject"] = {"apiVersion": body["apiVersion"], "kind": body["kind"], **about}
    event["metadata"] = {"namespace": metadata["namespace"], "name": f"{metadata['name']}.{secrets.token_hex(4)}"}
    return kube.create({"apiVersion": "v1", "kind": "Event", **event})


def _status(pod, phase, first, init=False):
    """`first` is how the first container stands, or the first init container."""
    now, is_ready = timestamp(), first.get("ready", False)
    running = {"state": {"running": {"startedAt": now}}, "ready": True}
    done = {"state": {"terminated": {"exitCode": 0, "reason": "Completed"}}, "ready": True}
    unborn = {"state": {"waiting": {"reason": "PodInitializing"}}}

    def statuses(key, head, rest):
        return [
            {"name": each["name"], "image": each["image"], "imageID": "", "ready": False, "restartCount": 0}
            | (rest if place else head)
            for place, each in enumerate(pod["spec"].get(key, ()))
        ]

    conditions = {"PodScheduled": True, "Initialized": not init, "ContainersReady": is_ready, "Ready": is_ready}
    return {
        "phase": phase,
        "conditions": [{"type": k, "status": str(v), "lastTransitionTime": now} for k, v in conditions.items()],
        "initContainerStatuses": statuses("initContainers", *((first, unborn) if init else (done, done))),
        "containerStatuses": statuses("containers", *((unborn, unborn) if init else (first, running))),
    }


def _write(kube, workload, status, image="", most=None):
    names = []
    for pod in eventually(lambda: pods_of(kube, workload, image))[:most]:
        id = ObjectId("", "Pod", pod["metadata"]["namespace"], pod["metadata"]["name"])
        pod = kube.annotate(id, FATE, "pending")  # or the sandbox would start a Pending pod
        kube.patch(id, {"status": status(pod)}, "kubelet", subresource="status")
        names.append(id.name)
    return names
