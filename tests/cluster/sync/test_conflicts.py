"""What a conflict holds back, and the commands that a report offers for each kind of conflict and hold."""

import re
import shlex

import pytest

from tests.support.api import MERGE_PATCH
from tests.support.kube_objects import annotated, config_map, container, deployment, secret

APP = "spec.template.spec.containers[name=app]"


def web(ns, name="web", **fields):
    body = deployment(ns, name)
    container(body).update(fields)
    return body


def edit_container(kube, id, **fields):
    kube.patch(id, {"spec": {"template": {"spec": {"containers": [{"name": "app", **fields}]}}}}, strategic=True)


def memory(amount):
    return {"limits": {"memory": amount}}


def fields(entry, section):
    return [each["field"] for each in entry.get(section, ())]


def paste(shop, label, statuses=(0, 3), most=None):
    """Runs each command that `status` prints under that label, and returns how many there were."""
    commands = re.findall(rf"{label}[\w ]*: +(gitsync .*)", shop("status", output="text", expect=None).stdout)
    for command in commands[:most]:
        _, verb, _, *arguments = shlex.split(command)
        done = shop(verb, *arguments, expect=None)
        assert done.status in statuses, done
    return len(commands)


def test_a_held_object_shows_what_waits(shop, kube, ns):
    id = f"Deployment.apps/{ns}/web"
    shop.push(web(ns, resources=memory("256Mi")))
    edit_container(kube, id, resources=memory("1Gi"))
    held = shop.push(web(ns, image="app:fix", resources=memory("512Mi")), expect=3).objects[id]
    assert held["waiting"] == [{"field": f"{APP}.image", "by": "", "since": "", "git": "app:fix", "live": "app:1"}]
    for command in ("status", "plan"):
        assert shop(command, expect=None).objects[id]["waiting"] == held["waiting"]
        assert "app:fix" in shop(command, output="text", expect=None).stdout
    assert "+ app:fix" in shop("plan", output="markdown", expect=None).stdout
    assert "waiting" not in shop("resolve", id, "--take", "live").objects[id]


@pytest.mark.parametrize(("side", "limit", "log"), [("git", "512Mi", "warn"), ("live", "1Gi", "debug")])
def test_conflicts_by_field_let_the_other_changes_through_and_stay_open(shop, kube, ns, audit, side, limit, log):
    def objects(number, limit, log):
        files = {"a.env": f"LOG={log}\nN={number}\n", "a.yaml": f"log: {log}\nnumber: {number}\n"}
        bodies = web(ns, image=f"app:{number}", resources=memory(limit)), config_map(ns, "web", **files)
        return [annotated(body, "gitsync.dev/conflicts", "field") for body in bodies]

    def live():
        return container(kube.get(ids[0]))["image"], container(kube.get(ids[0]))["resources"], kube.data(ids[1])

    def wanted(number, limit, log):
        return f"app:{number}", memory(limit), objects(number, limit, log)[1]["data"]

    ids = f"Deployment.apps/{ns}/web", f"ConfigMap/{ns}/web"
    shop.push(*objects(1, "256Mi", "info"))
    edit_container(kube, ids[0], resources=memory("1Gi"))
    kube.set_data(ids[1], objects(1, "", "debug")[1]["data"])
    for number in (2, 3):
        done = shop.push(*objects(number, "512Mi", "warn"), expect=3)
        assert live() == wanted(number, "1Gi", "debug")
        assert [(done.objects[id]["action"], len(done.objects[id]["conflicts"])) for id in ids] == [
            ("updated", 1),
            ("updated", 2),
        ]
    audit.mark()
    for report in (shop("status", expect=None), shop.sync(expect=3)):
        entry = report.objects[ids[0]]
        assert (entry["action"], entry["conflicts"][0]["base"], fields(entry, "waiting")) == ("held", "256Mi", [])
    assert audit.written() == []
    shop("resolve", ids[0], "--take", side, expect=3)
    shop("resolve", ids[1], "--take", side)
    assert live() == wanted(3, limit, log)


def test_conflicts_by_field_hold_the_object_if_the_server_refuses_the_rest_alone(shop, kube, ns):
    def sized(request, limit):
        body = web(ns, resources={"requests": {"cpu": request}, "limits": {"cpu": limit}})
        return annotated(body, "gitsync.dev/conflicts", "field")

    id = f"Deployment.apps/{ns}/web"
    shop.push(sized("1", "4"))
    edit_container(kube, id, resources={"limits": {"cpu": "2"}})
    held = shop.push(sized("3", "5"), expect=3).objects[id]
    assert (held["action"], fields(held, "waiting")) == ("held", [f"{APP}.resources.requests.cpu"])


def troubled(ns, version):
    """One object for each kind of conflict, before git's change and after it."""
    new = version == 2
    metadata = {"namespace": ns, "name": "web"}
    port = {"name": "http", "port": 82 if new else 80, "targetPort": 80}
    scaler = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}, "maxReplicas": 3}
    cpu = {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}}
    scaler |= {"metrics": [cpu]} if new else {"targetCPUUtilizationPercentage": 50}
    hidden = annotated(web(ns, "hidden", image=f"app:{version}"), "gitsync.dev/template", "true")
    container(hidden)["env"] = [{"name": f'${{{{ secret("{ns}/names", "variable") }}}}', "value": str(version)}]
    files = {"a.env": f"A={version}\nB={version}\n", "a.conf": f"{version}\n", "a.json": f'{{"a": {version}}}'}
    password = annotated(secret(ns, "db", password='${{ password("db") }}'), "gitsync.dev/template", "true")
    return [
        config_map(ns, "files", **files, PLAIN=str(version), DELETED=str(version)),
        web(ns, "dropped", env=[] if new else [{"name": "A", "value": "1"}]),
        web(ns, "added", env=[{"name": "A", "value": "2"}] if new else []),
        web(
            ns,
            "refused",
            image=f"app:{version}",
            resources={"requests": {"cpu": 3 if new else 1}, "limits": {"cpu": 4}},
        ),
        hidden,
        annotated(config_map(ns, "renamed", A="2"), "gitsync.dev/was", f"ConfigMap/{ns}/former")
        if new
        else config_map(ns, "former", A="1"),
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [port]}},
        {
            "apiVersion": f"autoscaling/v{version}",
            "kind": "HorizontalPodAutoscaler",
            "metadata": metadata,
            "spec": scaler,
        },
        *([password] if new else [config_map(ns, "edited", A="1"), config_map(ns, "unlabelled", A="1")]),
    ]


@pytest.mark.parametrize(
    ("conflict", "deletion"),
    [("Take git's", "Delete it"), pytest.param("Keep live", "Let it stay", marks=pytest.mark.long)],
)
def test_every_offered_command_works_when_pasted(shop, kube, ns, conflict, deletion):
    def app(name):
        return f"Deployment.apps/{ns}/{name}"

    kube.apply(secret(ns, "names", variable="SECRET_NAME"))
    kube.apply(secret(ns, "db", password="theirs"))
    shop.push(*troubled(ns, 1))
    files = {"a.env": "A=9\nB=9\n", "a.conf": "9\n", "a.json": "{broken", "PLAIN": "9", "DELETED": None}
    kube.set_data(f"ConfigMap/{ns}/files", files)
    kube.set_data(f"ConfigMap/{ns}/former", {"A": "9"})
    for name in ("dropped", "added"):
        edit_container(kube, app(name), env=[{"name": "A", "value": "9"}])
    edit_container(kube, app("refused"), resources={"limits": {"cpu": "2"}})
    edit_container(kube, app("hidden"), image="app:9", env=[{"name": "SECRET_NAME", "value": "9"}])
    kube.patch(f"Service/{ns}/web", {"spec": {"ports": [{"name": "http", "port": 81, "targetPort": 80}]}})
    scaler = f"/apis/autoscaling/v1/namespaces/{ns}/horizontalpodautoscalers/web?fieldManager=kubectl-edit"
    kube.api.request("PATCH", scaler, {"spec": {"targetCPUUtilizationPercentage": 70}}, MERGE_PATCH)
    kube.label(f"ConfigMap/{ns}/edited", "mine", "yes")
    kube.replace(config_map(ns, "unlabelled", A="1"))
    assert {each["action"] for each in shop.push(*troubled(ns, 2), expect=3).objects.values()} == {"held"}

    assert (paste(shop, conflict) >= 15, paste(shop, deletion)) == (True, 2)
    done, keeps = shop.sync(), conflict == "Keep live"
    assert {each["action"] for each in done.objects.values()} == {"unchanged"}
    assert all(bool(each["edits"]) == keeps for each in done.objects.values()), done
    assert [each["port"] for each in kube.get(f"Service/{ns}/web")["spec"]["ports"]] == [81 if keeps else 82]
    refused = container(kube.get(app("refused")))
    assert (refused["image"], refused["resources"]["limits"]["cpu"]) == ("app:2", "2" if keeps else "4")
    assert bool(kube.get(f"ConfigMap/{ns}/edited")) == keeps

    for _ in done.objects if keeps else ():
        assert paste(shop, "Drop the edit") == 1
    assert not any(each["edits"] for each in shop.sync().objects.values())


def test_the_offered_command_allows_a_mass_deletion(shop, kube, ns):
    shop.push(*(config_map(ns, f"c{n}") for n in range(12)))
    shop.push(config_map(ns, "c0"), expect=3)
    assert paste(shop, "Allow the deletions") == 1
    assert kube.get(f"ConfigMap/{ns}/c1") is None


@pytest.mark.parametrize(("label", "stays"), [("Delete it", False), ("Let it stay", True)])
def test_the_offered_commands_end_each_hold_on_a_deletion(shop, kube, ns, label, stays):
    def service(name, port=None):
        spec = {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": ns, "name": name}, "spec": spec}

    user, old = deployment(ns, "web", config="used"), f"Service/{ns}/old"
    confirmed = annotated(config_map(ns, "confirmed"), "argocd.argoproj.io/sync-options", "Prune=confirm")
    shop.push(user, config_map(ns, "used"), confirmed, config_map(ns, "later"), service("old"))
    shop.push(user, service("new", kube.get(old)["spec"]["ports"][0]["nodePort"]), expect=1)
    for _ in range(4):  # one deletion lets others follow, so the report is read again each time
        paste(shop, label, statuses=(0, 1, 3), most=1)
    ids = [old, *(f"ConfigMap/{ns}/{name}" for name in ("used", "confirmed", "later"))]
    assert [bool(kube.get(id)) for id in ids] == [stays] * 4
    assert not any(each["action"] == "held" for each in shop.push(user).objects.values())


def test_the_offered_command_stops_waiting_for_a_finalizer(shop, kube, ns):
    id = f"ConfigMap/{ns}/stuck"
    shop.push(config_map(ns, "rest"), config_map(ns, "stuck"))
    kube.patch(id, {"metadata": {"finalizers": ["example.com/cleanup"]}}, "operator")
    kube.delete(id)
    shop.push(config_map(ns, "rest"))
    assert paste(shop, "Stop waiting") == 1
    assert shop.sync().json["phase"] == "Synced"
