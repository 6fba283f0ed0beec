"""The trial of docs/migrating.md, on objects planted as Flux or Argo CD leaves them. See also `make takeover`."""

import base64
import json

import pytest

from gitsync.model.ids import ObjectId
from tests.support.chart_servers import chart_files
from tests.support.control_plane import ControlPlane
from tests.support.git_servers import GitHttp
from tests.support.kube import Kube
from tests.support.kube_objects import annotated, config_map, container, deployment
from tests.support.other_tools import argo_crds, edits, open_crd, vital_signs
from tests.support.trees import phases, reports

_PASSWORD = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\ndata: {password: {{ randAlphaNum 12 | b64enc }} }\n"


def labelled(body, labels):
    return {**body, "metadata": {**body["metadata"], "labels": labels}}


class Tool:
    """`web` needs a definition that only the unit `shared` declares, and `db` is a chart."""

    def __init__(self, ns, url):
        self.ns, self.url = ns, url

    def resource(self, api_version, kind, name, **spec):
        return {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": self.ns, "name": name}, "spec": spec}


class ArgoCD(Tool):
    dialect, children, bad_field = "argocd", ("shared", "web", "db"), "spec.source.plugin"
    crds = argo_crds()

    def unit(self, name, project="default", **source):
        spec = {
            "project": project,
            "source": {"repoURL": self.url, "path": name, **source},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": self.ns},
            "syncPolicy": {"automated": {"prune": True, "selfHeal": True}},
        }
        body = self.resource("argoproj.io/v1alpha1", "Application", name, **spec)
        body["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io"]
        return body

    def web(self, *, refused=False):
        return self.unit("web", "shop", **({"plugin": {"name": "cue"}} if refused else {}))

    def others(self):
        return [self.unit("shared"), self.unit("db")]

    def definition(self):
        anywhere = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": self.ns}]}
        return self.resource("argoproj.io/v1alpha1", "AppProject", "shop", **anywhere)

    def installation(self):
        return labelled(config_map(self.ns, "settings"), {"app.kubernetes.io/part-of": "argocd"})

    def plant(self, kube, body, unit):
        id = ObjectId.of(body)
        body = annotated(body, "argocd.argoproj.io/tracking-id", f"{unit}:{id.group}/{id.kind}:{self.ns}/{id.name}")
        body = annotated(body, "kubectl.kubernetes.io/last-applied-configuration", json.dumps(body))
        kube.create(body, "argocd-controller")


class Flux(Tool):
    dialect, children, bad_field = "flux", ("shared", "web"), "spec.unheardOf"
    _KINDS = (
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
        ("source.toolkit.fluxcd.io/v1", "GitRepository"),
    )
    crds = tuple(open_crd(*each) for each in _KINDS)

    def source(self, name):
        return self.resource(*self._KINDS[2], name, url=self.url, ref={"branch": "main"}, interval="1h")

    def unit(self, name, source, **spec):
        ref = {"kind": "GitRepository", "name": source}
        return self.resource(*self._KINDS[0], name, path=name, prune=True, interval="1h", sourceRef=ref, **spec)

    def web(self, *, refused=False):
        return self.unit("web", "shop", **({"unheardOf": True} if refused else {}))

    def others(self):
        chart = {"spec": {"chart": "db", "sourceRef": {"kind": "GitRepository", "name": "config"}}}
        release = self.resource(*self._KINDS[1], "db", chart=chart, interval="1h")
        return [self.source("config"), self.unit("shared", "config"), release]

    def definition(self):
        return self.source("shop")

    def installation(self):
        marks = {"part-of": "flux", "instance": "flux-system", "version": "v2.8.8"}
        return labelled(config_map(self.ns, "settings"), {f"app.kubernetes.io/{k}": v for k, v in marks.items()})

    def plant(self, kube, body, unit):
        part = "helm" if unit == "db" else "kustomize"
        marks = {f"{part}.toolkit.fluxcd.io/name": unit, f"{part}.toolkit.fluxcd.io/namespace": self.ns}
        kube.apply(labelled(body, marks | body["metadata"].get("labels", {})), f"{part}-controller")


@pytest.fixture(scope="module")
def plane():
    """A controller runs every Sync that it finds, and other tests expect none of these CRDs."""
    with ControlPlane(audit=True) as started:
        yield started


@pytest.fixture
def kube(plane):
    return Kube(plane)


@pytest.fixture(params=[ArgoCD, Flux])
def tool(request, kube, ns, tmp_path):
    for crd in request.param.crds:
        kube.apply(crd)
    with GitHttp(tmp_path) as git:
        yield request.param(ns, f"{git.url}/repo")


@pytest.mark.long
def test_a_tree_is_observed_taken_over_run_and_handed_back(tool, gitsync, kube, repo, ns, audit, eventually):
    config, workload = f"ConfigMap/{ns}/web", f"Deployment.apps/{ns}/web"
    web = [config_map(ns, "web", LOG="info", OLD="1", SIZE="1"), deployment(ns, "web", config="web", replicas=1)]
    password = {"password": base64.b64encode(b"drawn1before").decode()}
    repo.commit(
        {
            "root/web.yaml": tool.web(),
            "root/others.yaml": tool.others(),
            "root/installation.yaml": tool.installation(),
            "shared/definition.yaml": tool.definition(),
            "web/all.yaml": web,
            "web/extra.yaml": config_map(ns, "extra"),
            **chart_files("db", {"secret.yaml": _PASSWORD}),
        }
    )
    for body in (*web, config_map(ns, "extra")):
        tool.plant(kube, body, "web")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": ns, "name": "db"}, "data": password}
    tool.plant(kube, secret, "db")
    theirs = [tool.web(), *tool.others(), tool.installation()]
    for body in theirs:
        tool.plant(kube, body, "root")

    kube.set_data(config, {"LOG": "debug"})
    repo.replace("web/all.yaml", '"SIZE": "1"', '"SIZE": "2"')  # the other tool has not got to this yet
    kube.patch(workload, [{"op": "replace", "path": "/spec/replicas", "value": 2}], "kubectl-scale")
    hotfixes = {f"{config} data.LOG", f"{workload} spec.replicas"}
    eventually(lambda: kube.get(workload)["status"].get("readyReplicas") == 2)
    if tool.dialect == "flux":
        kube.patch(ObjectId.of(tool.web()), {"spec": {"suspend": True}}, "flux")
        kube.patch(ObjectId.of(theirs[3]), {"spec": {"values": {"token": "set-by-hand"}}}, "kubectl-edit")
    syncs = ["root", *(f"{ns}--{name}" for name in tool.children)]

    def sync(*args, expect=0):
        return gitsync("sync", "root", "--recursive", "-o", "json", *args, expect=expect).json

    tree = sync("--repo", tool.url, "--path", "root", "--dialect", tool.dialect, "--mode", "observe")
    assert (sorted(reports(tree)), edits(tree)) == (sorted(syncs), hotfixes)
    observed = {entry["id"]: entry for entry in reports(tree)[f"{ns}--web"]["objects"]}
    assert [each["field"] for each in observed[config]["changes"]] == ["data.SIZE"]
    assert observed[workload]["reason"].endswith("would adopt it as it is")
    if tool.dialect == "flux":
        warnings = json.dumps(tree["warnings"])
        assert "is suspended in the cluster" in warnings and "at spec.values.token," in warnings
        assert "set-by-hand" not in warnings
    assert "Observing" in gitsync("status", f"{ns}--web").stdout
    assert audit.written() == []

    repo.replace("web/all.yaml", '"SIZE": "2"', '"SIZE": "1"')
    before = vital_signs(kube, ns)
    tree = sync("--mode", "apply", "--wait")
    assert (phases(tree), edits(tree)) == (dict.fromkeys(syncs, "Synced"), hotfixes)
    assert vital_signs(kube, ns) == before
    assert kube.data(config) == {"LOG": "debug", "OLD": "1", "SIZE": "1"}

    # A refused unit fails alone, and neither its Sync nor what git has dropped of the other tool is deleted.
    repo.commit({"root/web.yaml": tool.web(refused=True), "root/installation.yaml": None})
    tree = sync(expect=1)
    assert tool.bad_field in json.dumps(tree["errors"])
    assert phases(tree)[f"{ns}--shared"] == "Synced"
    assert kube.get(f"Sync.gitsync.dev/gitsync-system/{ns}--web")
    assert vital_signs(kube, ns) == before
    assert all(kube.get(ObjectId.of(body)) for body in theirs)
    assert not [
        each for each in audit.requests() if each.is_write and each.group.endswith(("argoproj.io", "fluxcd.io"))
    ]

    # With the other tool's CRDs gone, the controller runs the tree.
    for body in theirs:
        kube.patch(ObjectId.of(body), {"metadata": {"finalizers": None}})
    for crd in tool.crds:
        kube.delete(ObjectId.of(crd))
    eventually(lambda: not any(kube.get(ObjectId.of(crd)) for crd in tool.crds))
    del web[0]["data"]["OLD"]
    container(web[1])["image"] = "app:2"
    commit = repo.commit({"root/web.yaml": tool.web(), "web/all.yaml": web, "web/extra.yaml": None})
    controller = gitsync.start("run")

    def is_at_the_commit():
        statuses = [each["status"] for each in kube.list("Sync.gitsync.dev")]
        assert [(each["phase"], each["applied"]["commit"]) for each in statuses] == [("Synced", commit)] * len(syncs)
        return True

    eventually(is_at_the_commit)
    assert kube.data(config) == {"LOG": "debug", "SIZE": "1"}
    assert (container(kube.get(workload))["image"], kube.get(workload)["spec"]["replicas"]) == ("app:2", 2)
    assert kube.data(f"Secret/{ns}/db") == {"password": "drawn1before"}
    assert kube.get(f"ConfigMap/{ns}/extra") is None
    assert kube.get(f"ConfigMap/{ns}/settings")

    # Handing back deletes nothing, although the children would prune if git dropped them.
    controller.stop()
    audit.mark()
    for name in syncs:
        gitsync("delete", name, expect=0)
    assert (kube.list("Sync.gitsync.dev"), audit.written()) == ([], [])
