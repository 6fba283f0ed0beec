"""What a pod's status is taken to say, and when a workload is given up on."""

import pytest

from gitsync.masking.kubelet import harmless_part
from gitsync.model.ids import ObjectId
from gitsync.model.times import timestamp
from gitsync.report.diagnosis import diagnosed
from gitsync.report.health import health_of, is_retrying
from gitsync.report.own_pods import OwnPod, selector_of
from gitsync.report.pods import described
from tests.support.kube_objects import deployment

NOW = 1_800_000_000
CRASHED = {"terminated": {"exitCode": 1, "reason": "Error", "message": "hunter2"}}
RUNNING = {"running": {"startedAt": timestamp(NOW - 100)}}


def waiting(reason):
    return {"waiting": {"reason": reason}}


def pod(state, restarts=0, *, age=5, init=None, phase="Running", ready=False):
    def status(name, state):
        return {"name": name, "state": state, "restartCount": restarts, "ready": ready}

    return {
        "metadata": {"name": "web-1", "creationTimestamp": timestamp(NOW - age)},
        "spec": {"containers": [{"name": "app"}], "initContainers": [{"name": "setup"}] if init else []},
        "status": {
            "phase": phase,
            "containerStatuses": [status("app", state)],
            "initContainerStatuses": [status("setup", init)] if init else [],
        },
    }


@pytest.mark.parametrize(
    ("body", "state", "is_failing"),
    [
        (pod(waiting("ContainerCreating"), phase="Pending"), "ContainerCreating", False),
        (pod(waiting("ErrImagePull"), phase="Pending"), "ErrImagePull", True),
        (pod(waiting("PodInitializing"), init=RUNNING), "Init:0/1", False),
        (pod(waiting("PodInitializing"), init=waiting("ImagePullBackOff")), "Init:ImagePullBackOff", True),
        (pod(RUNNING, 3, init={"terminated": {"exitCode": 0}}, ready=True), "Running", False),
        (pod(CRASHED), "Error", False),  # once, during start-up
        (pod(CRASHED, 5), "Error", True),  # between two pauses of a crash loop
        (pod({"terminated": {"exitCode": 0, "reason": "Completed"}}, phase="Succeeded"), "Completed", False),
        (pod({"terminated": {"exitCode": 2}}, phase="Failed"), "ExitCode:2", True),
    ],
)
def test_a_pod_reads_as_in_kubectl(body, state, is_failing):
    shown = described(body, None, NOW)
    assert (shown.state, shown.is_failing) == (state, is_failing) and "hunter2" not in str(shown)


LOOP = waiting("CrashLoopBackOff")


@pytest.mark.parametrize(
    ("kind", "spec", "body", "is_new", "outcome"),
    [
        ("Deployment", {}, pod(LOOP, 6), True, "may recover"),
        ("Deployment", {}, pod(LOOP, 7), True, "failed"),
        ("Deployment", {"progressDeadlineSeconds": 3600}, pod(LOOP, 7), True, "may recover"),
        ("Deployment", {}, pod(LOOP, 14), False, "progressing"),
        ("Deployment", {}, pod(LOOP, 14), None, "may recover"),
        ("Deployment", {"paused": True}, pod(LOOP, 14), False, "may recover"),
        ("Deployment", {}, pod(LOOP, 14, age=2000), True, "may recover"),  # it is older than the release
        ("Deployment", {}, pod(waiting("InvalidImageName")), True, "failed"),
        ("Deployment", {}, pod(CRASHED, phase="Failed"), True, "progressing"),  # evicted
        ("DaemonSet", {}, pod(waiting("ImagePullBackOff"), age=599), True, "may recover"),
        ("DaemonSet", {}, pod(waiting("ImagePullBackOff"), age=600), True, "failed"),
        ("StatefulSet", {}, pod(LOOP, 14), False, "may recover"),
        ("StatefulSet", {"podManagementPolicy": "Parallel"}, pod(LOOP, 14), False, "progressing"),
        ("Job", {}, pod(LOOP, 14), None, "may recover"),
        ("Job", {}, pod(CRASHED, phase="Failed"), None, "progressing"),
    ],
)
def test_a_workload_fails_at_once_and_is_given_up_on_later(kind, spec, body, is_new, outcome):
    metadata = {"name": "web", "managedFields": [{"manager": "gitsync", "time": timestamp(NOW - 1000)}]}
    live = {"apiVersion": "batch/v1" if kind == "Job" else "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}
    found = diagnosed(live, ("progressing", "short"), [OwnPod(body, is_new)], NOW, is_on_trial=True)
    assert ("may recover" if found.may_recover else found.health) == outcome


@pytest.mark.parametrize(("in_git", "health"), [({"paused": True}, "healthy"), ({}, "progressing")])
def test_only_a_pause_that_git_declares_holds_nothing_up(in_git, health):
    live = deployment("shop", "web", replicas=3)
    live["spec"]["paused"], live["status"] = True, {"observedGeneration": 2, "replicas": 3, "availableReplicas": 3}
    verdict = health_of(ObjectId.of(live), live, (), lambda: {"spec": in_git})
    assert verdict == (health, "paused, with 0 of 3 pods up to date")


@pytest.mark.parametrize(("counts", "expected"), [((2, 2), True), ((1, 2), False), ((None, None), False)])
def test_a_parent_waits_for_a_child_all_of_whose_failures_may_recover(counts, expected):
    ready = {"type": "Ready", "reason": "HealthFailed"}
    status = {"conditions": [ready], "counts": dict(zip(("retrying", "unhealthy"), counts, strict=True))}
    assert is_retrying({"status": status}) is expected


@pytest.mark.parametrize(
    ("reason", "message", "shown"),
    [
        ("Unhealthy", "Readiness probe failed: mysql -phunter2", "Readiness probe failed"),
        ("RunContainerError", 'exec: "run --key hunter2": executable file not found', "executable file not found"),
        (
            "Failed",
            'Failed to pull image "shop/web:2": GET https://blobs/1?sig=hunter2: 403 Forbidden',
            'Failed to pull image "shop/web:2": 403 Forbidden',
        ),
        ("FailedPostStartHook", "hunter2", ""),
    ],
)
def test_only_known_phrases_of_a_message_are_shown(reason, message, shown):
    assert harmless_part(reason, message) == shown


def test_a_selector_keeps_its_expressions():
    terms = [{"key": "b", "operator": "NotIn", "values": ["1", "2"]}, {"key": "c", "operator": "DoesNotExist"}]
    selector = {"matchLabels": {"a": "1"}, "matchExpressions": terms}
    assert selector_of({"spec": {"selector": selector}}) == "a=1,b notin (1,2),!c"
