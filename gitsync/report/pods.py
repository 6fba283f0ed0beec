"""What one pod's status says: how it stands, and why it does not work."""

from collections.abc import Iterator
from typing import NamedTuple

from gitsync.masking.kubelet import harmless_part
from gitsync.model.jsondata import Json, dig
from gitsync.model.pods import Container, Pod
from gitsync.model.times import parse_timestamp
from gitsync.report.conditions import condition_in
from gitsync.views.words import counted

CRASH_LOOP = "CrashLoopBackOff"

_STARTING = ("", "ContainerCreating", "PodInitializing")
_NEVER_HEALS = "InvalidImageName"
_RESTARTS_OF_A_LOOP = 2
_STEADY_AFTER = 20.0  # a container with no readiness probe is ready between two crashes
_LONGEST_BACK_OFF = 300


class Trouble(NamedTuple):
    """Why a pod does not work."""

    cause: str
    is_failure: bool = False  # otherwise it only waits, as for a node
    crashes: int = 0
    is_hopeless: bool = False
    ends: float | None = None  # when it is over, unless the container crashes again


def described(body: Json, is_new: bool | None, now: float) -> Pod:
    trouble = trouble_of(body, now)
    sidecars = _sidecars(body)
    lasting = [each for each, is_init in _statuses(body) if not is_init or each["name"] in sidecars]
    containers = tuple(
        Container(each["name"], _container_state(each), each.get("restartCount", 0), _last_exit(each))
        for each, _ in _statuses(body)
    )
    return Pod(
        body["metadata"]["name"],
        _state(body),
        f"{sum(bool(each.get('ready')) for each in lasting)}/{len(body['spec']['containers']) + len(sidecars)}",
        sum(each.restarts for each in containers),
        body["metadata"].get("creationTimestamp", ""),
        is_new,
        bool(trouble and trouble.is_failure),
        trouble.cause if trouble else "",
        containers,
    )


def trouble_of(body: Json, now: float) -> Trouble | None:
    status = body.get("status") or {}
    if body["metadata"].get("deletionTimestamp") or status.get("phase") == "Succeeded":
        return None
    if status.get("phase") == "Failed":
        return Trouble(_why_it_ended(body), is_failure=True, is_hopeless=True)
    found = (_container_trouble(each, is_init, now) for each, is_init in _statuses(body))
    if worst := max(filter(None, found), key=lambda each: (each.is_failure, not each.ends), default=None):
        return worst
    scheduled = _condition(body, "PodScheduled")
    if scheduled.get("status") == "False":
        return Trouble(f"it has no node: {_explained(scheduled) or 'Unschedulable'}")
    return None


def seconds_in_trouble(body: Json, trouble: Trouble, now: float) -> float:
    """At the least. A crashing pod may be ready for moments, but the kubelet's pauses between restarts add up."""
    since = _condition(body, "Ready").get("lastTransitionTime") or body["metadata"].get("creationTimestamp")
    pauses = sum(min(10 << min(count, 5), _LONGEST_BACK_OFF) for count in range(min(trouble.crashes - 1, 1000)))
    return max(now - parse_timestamp(since) if since else 0.0, pauses)


def _condition(body: Json, type: str) -> Json:
    return condition_in(body.get("status") or {}, type)


def _statuses(body: Json) -> Iterator[tuple[Json, bool]]:
    """Each container's, with whether it is an init container."""
    for key, is_init in (("initContainerStatuses", True), ("containerStatuses", False)):
        yield from ((each, is_init) for each in dig(body, "status", key) or ())


def _sidecars(body: Json) -> set[str]:
    return {each["name"] for each in dig(body, "spec", "initContainers") or () if each.get("restartPolicy") == "Always"}


def _container_trouble(status: Json, is_init: bool, now: float) -> Trouble | None:
    name = f"{'init ' * is_init}container {status['name']}"
    restarts, waiting = status.get("restartCount", 0), dig(status, "state", "waiting") or {}
    past = ", ".join(filter(None, (_last_exit(status), restarts and counted(restarts, "restart"))))
    past = past and f" ({past})"
    reason = waiting.get("reason") or ""
    if reason == CRASH_LOOP:
        return Trouble(f"{name} is in {CRASH_LOOP}{past}", is_failure=True, crashes=restarts)
    if reason not in _STARTING:
        cause = f"{name} cannot start: {_explained(waiting)}{past}"
        return Trouble(cause, is_failure=True, is_hopeless=reason == _NEVER_HEALS)
    # A crash loop shows as such only while the kubelet pauses, and not while the container runs or has just ended.
    is_loop = restarts >= _RESTARTS_OF_A_LOOP
    if ended := dig(status, "state", "terminated"):
        if not ended.get("exitCode") and (is_init or not is_loop):
            return None
        return Trouble(f"{name} has crashed{past}", is_failure=is_loop, crashes=restarts)
    if not restarts:
        return None
    started = dig(status, "state", "running", "startedAt")
    steady = parse_timestamp(started) + _STEADY_AFTER if started else now
    if is_loop and now < steady and dig(status, "lastState", "terminated"):
        return Trouble(f"{name} has only just restarted{past}", is_failure=True, ends=steady)
    return None if status.get("ready") else Trouble(f"{name} is not ready{past}")


def _why_it_ended(body: Json) -> str:
    if dig(body, "status", "reason"):
        return f"it has failed: {_explained(body['status'])}"
    for each, is_init in _statuses(body):
        if dig(each, "state", "terminated", "exitCode"):
            return f"{'init ' * is_init}container {each['name']} has failed ({_last_exit(each)})"
    return "it has failed"


def _explained(state: Json) -> str:
    reason = state.get("reason") or ""
    return ": ".join(filter(None, (reason, harmless_part(reason, state.get("message") or ""))))


def _last_exit(status: Json) -> str:
    """Never its message, which is the container's own output."""
    ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
    return ", ".join(filter(None, (ended.get("reason"), f"exit {ended.get('exitCode', 0)}"))) if ended else ""


def _container_state(status: Json) -> str:
    state = status.get("state") or {}
    if (ended := state.get("terminated")) is not None:
        code = f"Signal:{ended['signal']}" if ended.get("signal") else f"ExitCode:{ended.get('exitCode', 0)}"
        return str(ended.get("reason") or code)
    return "Running" if "running" in state else str(dig(state, "waiting", "reason") or "Waiting")


def _state(body: Json) -> str:
    status = body.get("status") or {}
    if body["metadata"].get("deletionTimestamp") and status.get("phase") not in ("Succeeded", "Failed"):
        return "Unknown" if status.get("reason") == "NodeLost" else "Terminating"
    if _condition(body, "PodScheduled").get("reason") == "SchedulingGated":
        return "SchedulingGated"
    if initializing := _init_state(body):
        return f"Init:{initializing}"
    states = [_container_state(each) for each in status.get("containerStatuses") or ()]
    telling = [state for state in states if state not in ("Running", "Waiting")]
    if telling[:1] == ["Completed"] and "Running" in states:
        return "Running" if _condition(body, "Ready").get("status") == "True" else "NotReady"
    return telling[0] if telling else str(status.get("reason") or status.get("phase") or "Pending")


def _init_state(body: Json) -> str:
    if _condition(body, "Initialized").get("status") == "True":
        return ""
    for place, each in enumerate(dig(body, "status", "initContainerStatuses") or ()):
        is_done = dig(each, "state", "terminated", "exitCode") == 0
        if not (is_done or (each["name"] in _sidecars(body) and each.get("started"))):
            state = _container_state(each)
            is_normal = state in ("Running", "Waiting", "PodInitializing")
            return f"{place}/{len(body['spec'].get('initContainers', ()))}" if is_normal else state
    return ""
