"""Restarts, waves and health."""

from tests.support.kube_objects import annotated, config_map, container, deployment, secret

HASH = "gitsync.dev/config-hash"


def config_hash(kube, ns):
    return kube.get(f"Deployment.apps/{ns}/web")["spec"]["template"]["metadata"].get("annotations", {}).get(HASH)


def generation(kube, ns):
    return kube.get(f"Deployment.apps/{ns}/web")["metadata"]["generation"]


def test_a_workload_rolls_once_for_a_change_of_its_config_in_git_or_not(shop, kube, ns, audit):
    shop.push(config_map(ns, "web", A="1"), deployment(ns, "web", config="web"))
    assert config_hash(kube, ns) is None
    audit.mark()
    shop.push(config_map(ns, "web", A="2"), deployment(ns, "web", config="web", image="app:2"))
    assert audit.written() == [f"patch configmaps/{ns}/web", f"patch deployments/{ns}/web"]
    first = config_hash(kube, ns)
    kube.set_data(f"ConfigMap/{ns}/web", {"A": "hotfix"})
    shop.sync()
    shop.sync()
    assert config_hash(kube, ns) not in (None, first)
    assert generation(kube, ns) == 3


def test_only_the_keys_it_uses_count_and_a_deleted_input_rolls_nothing(shop, kube, ns):
    id, web = f"Secret/{ns}/theirs", deployment(ns, "web")
    container(web)["env"] = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "theirs", "key": "used"}}}]
    kube.create(secret(ns, "theirs", used="1", unused="1"))
    shop.push(web)
    kube.set_data(id, {"unused": "2"})
    shop.sync()
    kube.delete(id)
    shop.sync()
    kube.create(secret(ns, "theirs", used="1"))
    shop.sync()
    assert generation(kube, ns) == 1
    kube.set_data(id, {"used": "2"})
    shop.sync()
    assert generation(kube, ns) == 2


def test_a_held_workload_rolls_and_one_that_opts_out_does_not(shop, kube, ns):
    def objects(value, image):
        calm = annotated(deployment(ns, "calm", config="web"), "gitsync.dev/restart", "false")
        return config_map(ns, "web", A=value), deployment(ns, "web", config="web", image=image), calm

    id = f"Deployment.apps/{ns}/web"
    shop.push(*objects("1", "app:1"))
    kube.patch(id, [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:hotfix"}])
    shop.push(*objects("2", "app:2"), expect=3)
    rolled = config_hash(kube, ns)
    assert rolled and container(kube.get(id))["image"] == "app:hotfix"
    assert HASH not in str(kube.get(f"Deployment.apps/{ns}/calm")["spec"])
    shop("resolve", id, "--take", "git")
    assert config_hash(kube, ns) == rolled


def test_a_wave_waits_for_the_health_of_lower_ones(shop, kube, ns):
    late = annotated(config_map(ns, "late"), "argocd.argoproj.io/sync-wave", "1")
    stuck = deployment(ns, "web", image="app:pending", replicas=1)
    done = shop.push(stuck, late, flags=["--wait", "--timeout", "1s"], expect=1)
    assert f"Deployment.apps/{ns}/web" in done.objects[f"ConfigMap/{ns}/late"]["reason"]
    assert kube.get(f"ConfigMap/{ns}/late") is None
    assert shop.push(deployment(ns, "web", replicas=1), late, flags=["--wait"]).json["phase"] == "Synced"
    assert kube.get(f"ConfigMap/{ns}/late")


def test_a_failed_rollout_says_which_object_and_why(shop, ns):
    web = deployment(ns, "web", image="app:pending", replicas=1)
    web["spec"]["progressDeadlineSeconds"] = 1
    message = shop.push(web, flags=["--wait"], expect=1).json["errors"][0]["message"]
    assert f"Deployment.apps/{ns}/web" in message and "progress" in message.lower()


def test_policy_can_define_health(shop, kube, ns):
    health = [{"match": {"kind": "ConfigMap"}, "healthy": "has(object.data.DONE)", "failed": "has(object.data.BAD)"}]
    policy = {"apiVersion": "gitsync.dev/v1", "kind": "Policy", "metadata": {"name": "p"}, "spec": {"health": health}}
    assert shop.push(config_map(ns, "web", A="1"), policy).json["phase"] == "Progressing"
    kube.set_data(f"ConfigMap/{ns}/web", {"BAD": "1"})
    assert shop.sync(expect=1).json["phase"] == "Failed"
    kube.set_data(f"ConfigMap/{ns}/web", {"BAD": None, "DONE": "1"})
    assert shop.sync().json["phase"] == "Synced"


def test_a_finished_job_comes_back_only_when_git_changes_it(shop, kube, ns):
    def job(image):
        pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": image}]}}
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"namespace": ns, "name": "once"},
            "spec": {"template": pod},
        }

    id = f"Job.batch/{ns}/once"
    shop.push(job("app:1"), flags=["--wait"])
    kube.delete(id)
    assert (shop.sync().json["phase"], kube.get(id)) == ("Synced", None)
    assert shop.push(job("app:2")).objects[id]["action"] == "created"
