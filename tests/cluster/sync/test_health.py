"""Why a workload is not healthy, from pod statuses that are written as a kubelet and a scheduler write them."""

import pytest

from gitsync.kube.client import Client
from gitsync.model.ids import ObjectId
from gitsync.model.pods import Container
from gitsync.operations.pods import pods_of
from tests.support import hooks, pods
from tests.support.controllers import Syncs
from tests.support.kube_objects import annotated, config_map, deployment
from tests.support.waiting import eventually

CRASH = "container app is in CrashLoopBackOff (OOMKilled, exit 137, 14 restarts)"


def workload(kind, ns, name, image="app:pending", replicas=1, **spec):
    body = deployment(ns, name, image=image, replicas=replicas) | {"kind": kind}
    if kind in ("DaemonSet", "Job"):
        del body["spec"]["replicas"]
    if kind == "Job":
        del body["spec"]["selector"]
        body["apiVersion"], body["spec"]["template"]["spec"]["restartPolicy"] = "batch/v1", "OnFailure"
        body["spec"]["backoffLimit"] = 20
    body["spec"] |= spec
    return body


def name_of(body):
    return str(ObjectId.of(body))


def reaches(shop, expected, *flags):
    """Syncs until each object's health and reason are as expected, since the controllers lag behind the pods."""

    def reached():
        result = shop.sync(*flags, expect=None)
        for name, (health, text) in expected.items():
            entry = result.objects[name]
            assert entry["health"] == health and text in entry.get("healthReason", ""), entry
        return result

    return eventually(reached, 30)


@pytest.fixture
def status(kube, ns):
    return lambda: Syncs(kube).status(ns)


def test_every_kind_of_workload_names_the_pod_and_its_cause(shop, kube, ns, audit, status):
    kube.namespace(ns)
    crashing = [workload(kind, ns, kind.lower()) for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job")]
    crashing.append({**crashing[0]["spec"]["template"], "apiVersion": "v1", "kind": "Pod"})
    crashing[-1]["metadata"] = {"namespace": ns, "name": "bare"}
    init, pull, config, big = (workload("Deployment", ns, name) for name in ("init", "pull", "config", "big"))
    init["spec"]["template"]["spec"]["initContainers"] = [{"name": "migrate", "image": "app:1"}]
    shop.push(*crashing, init, pull, config, big)
    assert not [each for each in audit.requests() if (each.verb, each.resource) == ("list", "pods")]

    [pod], *_ = [pods.crash_loop(kube, name_of(each)) for each in crashing]
    pods.crash_loop(kube, name_of(init), init=True, reason="Error", exit_code=1, restarts=3)
    pods.fail_pull(kube, name_of(pull))
    pods.lack_secret(kube, name_of(config))
    pods.be_unschedulable(kube, name_of(big))
    expected = {name_of(each): ("failed", CRASH) for each in crashing} | {
        name_of(crashing[0]): ("failed", f"pod {pod}: {CRASH}; 0 of 1 pods are available"),
        name_of(init): ("failed", "init container migrate is in CrashLoopBackOff (Error, exit 1, 3 restarts)"),
        name_of(pull): ("failed", 'cannot start: ImagePullBackOff: Back-off pulling image "app:pending"'),
        name_of(config): ("failed", 'cannot start: CreateContainerConfigError: secret "db" not found'),
        name_of(big): ("progressing", "it has no node: Unschedulable: 0/3 nodes are available: 3 Insufficient memory"),
    }
    result = reaches(shop, expected)
    assert (result.status, result.json["reason"], status()["counts"]["unhealthy"]) == (1, "HealthFailed", 8)
    assert set(status()["unhealthy"]) == expected.keys() - {name_of(big)}
    assert "healthy" not in status() and CRASH in status()["conditions"][0]["message"]

    audit.mark()
    texts = [shop(command, output="text", expect=None).stdout for command in ("sync", "status")]
    assert len([each for each in audit.requests() if (each.verb, each.resource) == ("list", "pods")]) == 2
    assert all(CRASH in " ".join(text.split()) and "hunter2" not in text + result.stdout for text in texts)

    job = name_of(crashing[3])
    for name in expected.keys() - {job}:
        pods.recover(kube, name)
    pods.crash_loop(kube, job, restarts=20)
    eventually(lambda: kube.get(job)["status"]["conditions"])  # the cause outlasts the pod that the Job deletes
    reaches(shop, dict.fromkeys(expected, ("healthy", "")) | {job: ("failed", "14 restarts); BackoffLimitExceeded")})
    shop.push(*crashing[:3], crashing[4], init, pull, config, big)
    audit.mark()
    assert shop.sync().json["phase"] == "Synced" and "unhealthy" not in status()
    assert not [each for each in audit.requests() if each.verb == "list" and each.resource in ("pods", "replicasets")]


def test_a_new_image_that_keeps_crashing_is_rolled_back_but_a_hiccup_is_not(shop, plane, kube, ns, status):
    name = f"Deployment.apps/{ns}/web"
    shop.push(workload("Deployment", ns, "web", "app:1", 3), flags=["--wait", "--on-failure", "rollback"])
    good = status()["healthy"]["commit"]
    shop.push(workload("Deployment", ns, "web", "app:pending", 3))
    bad, [pod] = status()["applied"]["commit"], pods.crash_loop(kube, name, image="app:pending", restarts=1)
    reaches(shop, {name: ("failed", f"new pod {pod}: container app is in CrashLoopBackOff")})
    assert (status()["applied"]["commit"], status()["healthy"]["commit"]) == (bad, good)
    assert status()["counts"]["retrying"] == 1 and "rollback" not in status()

    twin = workload("Deployment", ns, "web", "app:2")  # its selector is the same
    kube.apply(twin | {"metadata": {"namespace": ns, "name": "web-twin"}})
    eventually(lambda: pods.pods_of(kube, name, "app:2"))
    pods.warn(kube, f"Pod/{ns}/{pod}", "Unhealthy", "Liveness probe failed: password hunter2 refused", count=4)
    pods.warn(kube, f"Deployment.apps/{ns}/web-twin")
    found = pods_of(Client.load(str(plane.kubeconfig), None), ObjectId.parse(name))
    assert [(each.state, each.ready, each.is_new, each.is_failing) for each in found.pods] == [
        ("CrashLoopBackOff", "0/1", True, True),
        *[("Running", "1/1", False, False)] * 3,
    ]
    assert found.pods[0].containers == (Container("app", "CrashLoopBackOff", 1, "OOMKilled, exit 137"),)
    warnings = [(each.object, each.message, each.count) for each in found.warnings]
    assert warnings == [(f"Pod/{pod}", "Liveness probe failed", 4)]
    assert "hunter2" not in str(found) and "web-twin" not in str(found)

    pods.crash_loop(kube, name, image="app:pending")
    result = shop.sync("--wait", expect=1)
    assert result.json["reason"] == "RolledBack" and CRASH in result.json["errors"][0]["message"]
    assert status()["applied"]["commit"] == status()["healthy"]["commit"] == good


def test_a_release_that_crashes_right_after_it_was_ready_was_not_healthy(shop, kube, ns, status):
    name = f"Deployment.apps/{ns}/web"
    shop.push(config_map(ns, "first"), flags=["--on-failure", "rollback"])
    first = status()
    shop.push(config_map(ns, "first"), workload("Deployment", ns, "web", "app:1"), flags=["--wait"])
    second = status()["healthy"]["commit"]
    pods.crash_loop(kube, name, restarts=2)
    reaches(shop, {name: ("failed", "CrashLoopBackOff")})
    assert (status()["healthy"], status()["healthySpec"]) == (first["healthy"], first["healthySpec"])
    assert [each["state"] for each in status()["history"]] == ["Failed", "Completed"]

    pods.recover(kube, name, seconds_ago=-60)  # a start in the future stays recent however slow the test is
    eventually(lambda: kube.get(name)["status"].get("availableReplicas"))
    reaches(shop, {name: ("failed", "has only just restarted")})
    pods.recover(kube, name)
    reaches(shop, {name: ("healthy", "")})
    assert status()["healthy"]["commit"] == second and status()["history"][0]["state"] == "Completed"

    history = [each | {"completionTime": "2020-01-01T00:00:00Z"} for each in status()["history"]]
    kube.patch(Syncs(kube).name(ns), {"status": {"history": history}}, subresource="status")
    pods.crash_loop(kube, name)
    reaches(shop, {name: ("failed", CRASH)})
    assert status()["healthy"]["commit"] == second and status()["history"][0]["state"] == "Completed"

    # A commit that has nothing to do with the crash stays, and its fix is not failed for the old pod.
    shop.push(config_map(ns, "first", a="b"), workload("Deployment", ns, "web", "app:1"), expect=1)
    assert "rollback" not in status()
    shop.push(config_map(ns, "first", a="b"), workload("Deployment", ns, "web", "app:pending"))
    reaches(shop, {name: ("progressing", "old pod web-")})


def test_wait_sees_a_release_through_a_failed_pull_and_a_hook_that_retries(gitsync, kube, repo, ns, status):
    kube.namespace(ns)
    hook = workload("Job", ns, "migrate")
    hook["metadata"]["annotations"] = hooks.argo("Sync")
    web, later = workload("Deployment", ns, "web"), annotated(config_map(ns, "later"), "gitsync.dev/wave", "1")
    on_failure = hooks.pod("alarm", hooks.argo("SyncFail"))
    repo.commit({"all.yaml": [hook, web, later, on_failure]})
    command = gitsync.start("sync", ns, "--repo", repo, "--target-namespace", ns, "--wait")
    eventually(lambda: kube.get(name_of(web)) and kube.get(name_of(hook)))
    [pod] = pods.crash_loop(kube, name_of(hook))
    pods.fail_pull(kube, name_of(web))
    eventually(lambda: status()["unhealthy"] == [name_of(web)])
    eventually(lambda: CRASH in gitsync("status", ns, "-o", "json").objects[name_of(hook)]["healthReason"])
    assert status()["counts"]["progressing"] == 1 and kube.get(name_of(later)) is None

    pods.recover(kube, name_of(web))
    kube.patch(f"Pod/{ns}/{pod}", {"status": {"phase": "Succeeded"}}, subresource="status")
    assert command.wait().status == 0
    assert kube.get(name_of(later)) and kube.get(f"Pod/{ns}/alarm") is None


def test_a_cron_job_shows_the_pods_of_its_jobs(plane, kube, ns):
    kube.namespace(ns)
    plane.kubectl("-n", ns, "create", "cronjob", "report", "--image=app:fail", "--schedule=0 0 30 2 *")
    plane.kubectl("-n", ns, "create", "job", "by-hand", "--from=cronjob/report")
    client, id = Client.load(str(plane.kubeconfig), None), ObjectId("batch", "CronJob", ns, "report")
    eventually(lambda: pods_of(client, id).pods[0].cause == "container report has failed (Error, exit 1)")


def test_what_keeps_gits_template_from_the_pods_is_said(shop, kube, ns, status):
    def release(image):
        return [
            workload("Deployment", ns, "web", image, 3),
            workload("StatefulSet", ns, "manual", image, updateStrategy={"type": "OnDelete"}),
            workload("StatefulSet", ns, "canary", image, 2, updateStrategy={"rollingUpdate": {"partition": 1}}),
            workload("DaemonSet", ns, "agent", image, updateStrategy={"type": "OnDelete"}),
            workload("Job", ns, "later", suspend=True),
        ]

    web, manual, canary, agent, job = map(name_of, release(""))
    shop.push(*release("app:1"), flags=["--wait"])
    kube.patch(web, {"spec": {"paused": True}}, "kubectl-rollout")
    reaches(shop, {web: ("healthy", "")})
    shop.push(*release("app:2"))
    expected = {
        web: ("progressing", "paused, with 0 of 3 pods up to date"),
        manual: ("healthy", "(OnDelete), with 0 of 1 pods up to date"),
        canary: ("healthy", "stopped at partition 1, with 1 of 2 pods up to date"),
        agent: ("healthy", "(OnDelete), with 0 of 1 pods up to date"),
        job: ("healthy", "suspended, so it does not run"),
    }
    assert reaches(shop, expected).json["phase"] == "Progressing"
    assert status()["counts"]["lagging"] == 4 and status()["healthy"] != status()["applied"]
    assert "stopped at partition 1" in shop("status", output="text").stdout
    kube.patch(web, {"spec": {"paused": None}}, "kubectl-rollout")
    assert shop.sync("--wait").json["phase"] == "Synced"
