"""A Sync outside the trusted namespace has the rights of its ServiceAccount, and no others."""

from gitsync.model.jsondata import Json
from tests.support.kube_objects import config_map, deployment
from tests.support.waiting import eventually

VALUE = "the-neighbours-value"


def template(body: Json) -> Json:
    return {**body, "metadata": {**body["metadata"], "annotations": {"gitsync.dev/template": "true"}}}


def own_kind(kind: str, namespace: str, **spec: object) -> Json:
    metadata = {"name": kind.lower(), "namespace": namespace}
    return {"apiVersion": "gitsync.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}


def chart_that_looks_up(namespace: str, kind: str, other: str) -> dict[str, object]:
    found = f'{{{{ lookup "v1" "{kind}" "{other}" "private" | toJson | quote }}}}'
    return {
        "chart.yaml": own_kind("Chart", namespace, source={"path": "chart"}),
        "chart/Chart.yaml": "apiVersion: v2\nname: chart\nversion: 1.0.0\n",
        "chart/templates/found.yaml": (
            f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: found}}\ndata:\n  found: {found}\n"
        ),
    }


def may_read(kube, user: str, namespace: str) -> bool:
    spec = {"user": user, "resourceAttributes": {"namespace": namespace, "verb": "get", "resource": "configmaps"}}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
    return kube.api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


def test_a_tenant_can_neither_read_nor_write_another_namespace(gitsync, plane, kube, repo, git, ns, audit, ask):
    other, account = f"{ns}-other", f"system:serviceaccount:{ns}:default"
    for namespace in (ns, other):
        metadata = {"namespace": namespace, "name": "private"}
        kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": VALUE}})
    kube.apply(config_map(other, "private", key=VALUE))
    kube.apply(deployment(other, "app"))
    repo.commit({"own.yaml": config_map(ns, "own", step="0")})
    reports = []

    def grant(namespace: str) -> None:
        plane.kubectl("-n", namespace, "create", "rolebinding", "tenant", "--clusterrole=edit", f"--user={account}")
        eventually(lambda: may_read(kube, account, namespace))

    def errors_after(files: dict[str, object]) -> str:
        repo.commit(files)
        reports.append(ask(namespace=ns))
        return "\n".join(map(str, reports[-1].errors))

    def refuses(files: dict[str, object]) -> None:
        errors = errors_after(files)
        assert all(text in errors for text in (account, other, "--service-account-name")), errors
        assert errors_after(dict.fromkeys(files)) == ""

    def copy_of(expression: str) -> dict[str, object]:
        return {"copy.yaml": template(config_map(ns, "copy", key=f"${{{{ {expression} }}}}"))}

    grant(ns)
    assert "may name a local path" in gitsync("sync", ns, "-n", ns, "--repo", repo, expect=1).output
    controller = gitsync.start("run", ns, "-n", ns, "--repo", f"{git.url}/repo", "--interval", "1h")
    eventually(lambda: kube.get(f"ConfigMap/{ns}/own"))

    refuses({"new.yaml": config_map(other, "new")})
    refuses(copy_of(f'secret("{other}/private", "key")'))
    refuses(copy_of(f'configmap("{other}/private", "key", "a default")'))
    refuses(chart_that_looks_up(ns, "Secret", other))
    refuses(chart_that_looks_up(ns, "ConfigMap", other))
    when = {"object": f"ConfigMap/{ns}/own", "field": "data.step"}
    for name, step in (("delete", f"Secret/{other}/private"), ("restart", f"Deployment.apps/{other}/app")):
        assert errors_after({"reaction.yaml": own_kind("Reaction", ns, when=when, steps=[{name: step}])}) == ""
        repo.write({"own.yaml": config_map(ns, "own", step=name)})
        refuses({"reaction.yaml": own_kind("Reaction", ns, when=when, steps=[{name: step}])})

    # In its own namespace the same works.
    assert errors_after(copy_of(f'secret("{ns}/private", "key")') | chart_that_looks_up(ns, "Secret", ns)) == ""
    assert kube.data(f"ConfigMap/{ns}/copy") == {"key": VALUE}
    assert '"name":"private"' in kube.data(f"ConfigMap/{ns}/found")["found"]
    assert {(each.impersonated, each.code) for each in audit.requests() if each.namespace == other} == {(account, 403)}

    # It cannot prune what it made while it still had the right.
    grant(other)
    assert errors_after({"lent.yaml": config_map(other, "lent")}) == ""
    kube.delete(f"RoleBinding.rbac.authorization.k8s.io/{other}/tenant")
    eventually(lambda: not may_read(kube, account, other))
    assert account in errors_after({"lent.yaml": None})
    assert kube.get(f"ConfigMap/{other}/lent")

    assert controller.stop().status == 0
    assert {each.impersonated for each in audit.writes()} == {account}
    assert VALUE not in f"{reports} {controller.output} {kube.get(f'Sync.gitsync.dev/{ns}/{ns}')}"
