"""The hotfixes that people really make, with the real kubectl, from the cluster into git. Each has its own object."""

import json
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from gitsync.kube.client import Client
from gitsync.model.fields import ABSENT, get, parse_path
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.jsondata import clone
from gitsync.model.marks import DEFAULT_NAMESPACE
from gitsync.operations import writing
from gitsync.operations.caller import Caller
from gitsync.tools import process, programs
from gitsync.yaml.writer import to_yaml
from tests.support.kube_objects import widget_crd

POD = "spec.template.spec"
APP = f"{POD}.containers[name=app]"


class Hotfix(NamedTuple):
    kind: str
    command: str  # for kubectl. OBJECT is the object, and a pair in `replacing` turns its text into the new one
    field: str  # it gives this field
    value: object  # this value
    replacing: tuple[str, str] = ("", "")


def in_pod(**spec):
    return shlex.quote(json.dumps({"spec": {"template": {"spec": spec}}}))


def operation(op, path, **value):
    return shlex.quote(json.dumps([{"op": op, "path": path, **value}]))


HOTFIXES = {
    "env-changed": Hotfix("Deployment", "set env OBJECT B=hot", f"{APP}.env[name=B].value", "hot"),
    "env-added": Hotfix("Deployment", "set env OBJECT KILL_SWITCH=on", f"{APP}.env[name=KILL_SWITCH].value", "on"),
    "env-removed": Hotfix("Deployment", "set env OBJECT A-", f"{APP}.env[name=A]", ABSENT),
    "env-swapped": Hotfix("Deployment", "set env OBJECT POD=fixed", f"{APP}.env[name=POD].value", "fixed"),
    "image": Hotfix("Deployment", "set image OBJECT app=app:2", f"{APP}.image", "app:2"),
    "limit": Hotfix("Deployment", "set resources OBJECT --limits=memory=1Gi", f"{APP}.resources.limits.memory", "1Gi"),
    "request": Hotfix(
        "StatefulSet", "set resources OBJECT --requests=cpu=0.5", f"{APP}.resources.requests.cpu", "500m"
    ),
    "scale": Hotfix("Deployment", "scale OBJECT --replicas=1", "spec.replicas", 1),
    "label": Hotfix("Service", "label OBJECT tier=gold", "metadata.labels.tier", "gold"),
    "annotate": Hotfix("Deployment", "annotate OBJECT a.io/why=fire", 'metadata.annotations["a.io/why"]', "fire"),
    "edit": Hotfix("ConfigMap", "edit OBJECT", "data.LEVEL", "debug", ("LEVEL: info", "LEVEL: debug")),
    "renamed-key": Hotfix("ConfigMap", "edit OBJECT", "data.LOG", "info", ("LEVEL: info", "LOG: info")),
    "embedded": Hotfix("ConfigMap", "edit OBJECT", 'data["app.yaml"]', "size: 8\n", ("size: 4", "size: 8")),
    "properties": Hotfix("ConfigMap", "edit OBJECT", 'data["a.properties"]', "pool=8\n", ("pool=4", "pool=8")),
    "sidecar": Hotfix(
        "Deployment",
        "patch OBJECT --type=json -p "
        + operation("add", "/spec/template/spec/containers/-", value={"name": "side", "image": "side:1"}),
        f"{POD}.containers[1].image",
        "side:1",
    ),
    "volume": Hotfix(
        "Deployment",
        "patch OBJECT -p " + in_pod(volumes=[{"name": "data", "emptyDir": None, "configMap": {"name": "edit"}}]),
        f"{POD}.volumes[name=data].configMap.name",
        "edit",
    ),
    "probe": Hotfix(
        "Deployment",
        "patch OBJECT -p "
        + in_pod(containers=[{"name": "app", "livenessProbe": {"httpGet": None, "tcpSocket": {"port": 80}}}]),
        f"{APP}.livenessProbe.tcpSocket.port",
        80,
    ),
    "recreate": Hotfix(
        "Deployment",
        """patch OBJECT -p '{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}'""",
        "spec.strategy.type",
        "Recreate",
    ),
    "suspend": Hotfix(
        "CronJob", """patch OBJECT --type=merge -p '{"spec": {"suspend": true}}'""", "spec.suspend", True
    ),
    "node-port": Hotfix("Service", """patch OBJECT -p '{"spec": {"type": "NodePort"}}'""", "spec.type", "NodePort"),
    "apply": Hotfix("Deployment", "apply -f -", f"{APP}.args", ["--slow"], ("--fast", "--slow")),
    "replace": Hotfix("ConfigMap", "replace -f -", "data.LEVEL", "warn", ("info", "warn")),
    "undo": Hotfix("Deployment", "rollout undo OBJECT", f"{APP}.image", "app:0"),
    "widget-size": Hotfix("Widget", """patch OBJECT --type=merge -p '{"spec": {"size": 2}}'""", "spec.size", 2),
    "widget-part": Hotfix(
        "Widget",
        "patch OBJECT --type=json -p " + operation("add", "/spec/parts/-", value="c"),
        "spec.parts",
        ["a", "b", "c"],
    ),
    "widget-added": Hotfix("Widget", "edit OBJECT", "spec.paused", True, ("  size: 1", "  size: 1\n  paused: true")),
}
CONTAINER = {
    "name": "app",
    "image": "app:1",
    "args": ["--fast"],
    "env": [
        {"name": "A", "value": "a"},
        {"name": "B", "value": "b"},
        {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
    ],
    "resources": {"requests": {"cpu": "100m"}},
    "livenessProbe": {"httpGet": {"path": "/", "port": 80}},
}


def declared(name, kind, group, image="app:1"):
    pod = {"containers": [clone(CONTAINER) | {"image": image}], "volumes": [{"name": "data", "emptyDir": {}}]}
    labels = {"app": name}
    workload = {"replicas": 0, "selector": {"matchLabels": labels}}
    workload["template"] = {"metadata": {"labels": labels}, "spec": pod}
    job = {"spec": {"template": {"spec": pod | {"restartPolicy": "Never"}}}}
    version, content = {
        "Deployment": ("apps/v1", {"spec": workload}),
        "StatefulSet": ("apps/v1", {"spec": workload}),
        "CronJob": ("batch/v1", {"spec": {"schedule": "0 3 29 2 *", "jobTemplate": job}}),
        "Service": ("v1", {"spec": {"ports": [{"port": 80}]}}),
        "ConfigMap": ("v1", {"data": {"LEVEL": "info", "app.yaml": "size: 4\n", "a.properties": "pool=4\n"}}),
        "Widget": (f"{group}/v1", {"spec": {"size": 1, "parts": ["a", "b"]}}),
    }[kind]
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **content}


CHART = "apiVersion: gitsync.dev/v1\nkind: Chart\nmetadata: {name: shop}\nspec:\n  source: {path: ../chart}\n"
# For each layout: the file that holds the objects, and the other files.
LAYOUTS = {
    "plain": ("prod/all.yaml", {"test/all.yaml": to_yaml(declared("image", "Deployment", ""))}),
    "overlay": (
        "base/all.yaml",
        {
            "base/kustomization.yaml": "resources: [all.yaml]\n",
            **dict.fromkeys(("prod/kustomization.yaml", "test/kustomization.yaml"), "resources: [../base]\n"),
        },
    ),
    "chart": (
        "chart/templates/all.yaml",
        {
            "chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
            **dict.fromkeys(("prod/shop.yaml", "test/shop.yaml"), CHART),
        },
    ),
}


class Shop:
    """One object for each hotfix, in one namespace."""

    def __init__(self, plane, kube, ns):
        self._plane, self._kube, self._ns = plane, kube, ns
        self.objects = {name: declared(name, fix.kind, f"{ns}.example.com") for name, fix in HOTFIXES.items()}
        self.ids = {name: ObjectId.of(body)._replace(namespace=ns) for name, body in self.objects.items()}

    def text(self, **changed):
        return "---\n".join(map(to_yaml, (self.objects | changed).values()))

    def make_hotfixes(self):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._make, HOTFIXES))
        assert self.with_hotfix() == set(HOTFIXES)

    def _make(self, name):
        fix, id = HOTFIXES[name], self.ids[name]
        words = [f"{id.kind}.{id.group}/{name}" if word == "OBJECT" else word for word in shlex.split(fix.command)]
        script = (
            "import sys, pathlib; f = pathlib.Path(sys.argv[3]); f.write_text(f.read_text().replace(*sys.argv[1:3]))"
        )
        env = {"KUBECONFIG": str(self._plane.kubeconfig), "HOME": str(self._plane.folder)}
        env["KUBE_EDITOR"] = shlex.join([sys.executable, "-S", "-c", script, *fix.replacing])
        stdin = to_yaml(self.objects[name]).replace(*fix.replacing).encode()
        done = process.run([programs.pinned("kubectl"), "-n", self._ns, *words], timeout=120, stdin=stdin, env=env)
        assert done.returncode == 0, done.stderr

    def with_hotfix(self):
        values = {name: get(self._kube.get(self.ids[name]), parse_path(fix.field)) for name, fix in HOTFIXES.items()}
        return {name for name, fix in HOTFIXES.items() if values[name] == fix.value}

    def generations(self):
        return {name: self._kube.get(id)["metadata"].get("generation") for name, id in self.ids.items()}


@pytest.mark.parametrize(
    "layout", [pytest.param(each, marks=[pytest.mark.long] * (each != "plain")) for each in LAYOUTS]
)
def test_every_hotfix_is_listed_kept_dropped_and_captured(layout, gitsync, plane, repo, kube, ns, eventually):
    def edited():
        report = writing.sync(caller, sync, {})
        assert report.exit_status == 0
        return {entry.id.name: entry.edits for entry in report.objects if entry.edits}

    def revisions():
        return [each for each in kube.list("ReplicaSet.apps", ns) if each["metadata"]["name"].startswith("undo-")]

    def is_observed():
        undo = kube.get(shop.ids["undo"])
        return undo["status"].get("observedGeneration") == undo["metadata"]["generation"]

    # This process hands its requests to a controller. A command and a cold pass for each would take minutes.
    caller = Caller(Client.load(str(plane.kubeconfig_for("gitsync"))), DEFAULT_NAMESPACE)
    sync = SyncId(DEFAULT_NAMESPACE, ns)
    kube.apply(widget_crd(ns))
    shop, (file, others) = Shop(plane, kube, ns), LAYOUTS[layout]
    repo.commit({**others, file: shop.text(undo=declared("undo", "Deployment", "", "app:0"))})
    gitsync.start("run", ns, "--repo", repo, "--path", "prod", "--target-namespace", ns, "--interval", "1h")
    eventually(revisions)
    repo.commit({file: shop.text()})
    assert edited() == {}
    eventually(lambda: len(revisions()) == 2 and is_observed())

    shop.make_hotfixes()
    listed = edited()
    assert set(listed) == set(HOTFIXES)

    for body in shop.objects.values():
        body["metadata"]["labels"] = {"release": "2"}
    repo.commit({file: shop.text()})
    assert edited() == listed and shop.with_hotfix() == set(HOTFIXES)
    assert all(kube.get(id)["metadata"]["labels"]["release"] == "2" for id in shop.ids.values())

    for id in shop.ids.values():
        report = writing.resolve(caller, sync, id, "git")
    assert shop.with_hotfix() == set() and not any(entry.edits for entry in report.objects)

    eventually(is_observed)
    shop.make_hotfixes()
    generations = shop.generations()
    captured = gitsync("capture", ns, "--dir", repo, "-o", "json", expect=0).json
    assert {each["object"]: each["reason"] for each in captured["edits"] if each["result"] != "captured"} == {}
    assert captured["warnings"] == []
    (changed,) = repo.git("status", "--porcelain").splitlines()
    assert changed.startswith("M prod/")  # and `test` reads nothing there
    repo.commit()
    assert edited() == {} and shop.with_hotfix() == set(HOTFIXES)
    assert shop.generations() == generations
