"""Objects that exist already: made by kubectl, by a peer, or by another Sync."""

import json

import pytest

from tests.support.kube_objects import annotated, config_map, container, deployment


def app(ns, *, extra):
    web = deployment(ns, "web", config="web")
    if extra:
        container(web)["env"] = [{"name": "EXTRA", "value": "1"}]
    return config_map(ns, "web", A="1", **({"EXTRA": "1"} if extra else {})), web


@pytest.mark.parametrize("manager", ["kubectl", "helm", "kustomize-controller", "argocd-controller"])
def test_adoption_restarts_nothing_and_a_field_dropped_later_goes(shop, plane, kube, ns, audit, tmp_path, manager):
    kube.namespace(ns)
    config, web = f"ConfigMap/{ns}/web", f"Deployment.apps/{ns}/web"
    for body in app(ns, extra=True):
        if body["kind"] == "ConfigMap":
            body["data"]["UNDECLARED"] = "1"
        if manager == "kubectl":
            (tmp_path / "object.json").write_text(json.dumps(body))
            plane.kubectl("apply", "-f", str(tmp_path / "object.json"))
        else:
            (kube.create if manager == "helm" else kube.apply)(body, manager)
    template = kube.get(web)["spec"]["template"]
    shop.repo.commit({"all.yaml": list(app(ns, extra=True))})

    assert shop("plan", "--repo", shop.repo).objects[web]["reason"] == "adopted"
    shop.sync("--mode", "observe")
    assert audit.written(ns) == []
    shop.sync("--mode", "apply")
    assert kube.get(web)["spec"]["template"] == template
    audit.mark()
    shop.sync()
    assert audit.written() == []

    shop.push(*app(ns, extra=False))
    assert kube.data(config) == {"A": "1", "UNDECLARED": "1"}
    assert "env" not in container(kube.get(web))


def test_plan_shows_what_adoption_overwrites(shop, kube, ns):
    id = f"ConfigMap/{ns}/web"
    kube.create(config_map(ns, "web", A="theirs"))
    shop.repo.commit({"all.yaml": config_map(ns, "web", A="git")})
    change = shop("plan", "--repo", shop.repo, "--exit-code", expect=4).objects[id]["changes"][0]
    assert (change["field"], change["live"], change["git"]) == ("data.A", "theirs", "git")
    shop.sync()
    assert kube.data(id) == {"A": "git"}


def test_another_syncs_object_is_refused_until_it_is_handed_over_with_its_edits(shop, other, kube, ns):
    id, web = f"ConfigMap/{ns}/web", config_map(ns, "web", A="1", B="1")
    shop.push(web, config_map(ns, "rest"))
    uid = kube.set_data(id, {"A": "hotfix"})["metadata"]["uid"]
    assert f"gitsync-system/{ns} " in other.push(web, expect=1).objects[id]["reason"]

    taken = annotated(config_map(ns, "web", A="1", B="2"), "gitsync.dev/take-from", f"gitsync-system/{ns}")
    assert [each["field"] for each in other.push(taken).objects[id]["edits"]] == ["data.A"]
    assert shop.sync().objects[id]["action"] == "skipped"
    assert id not in shop.push(config_map(ns, "rest")).objects
    assert (kube.get(id)["metadata"]["uid"], kube.data(id)) == (uid, {"A": "hotfix", "B": "2"})


def test_the_objects_of_a_deleted_sync_are_handed_over(shop, other, kube, ns):
    id = f"ConfigMap/{ns}/web"
    shop.push(config_map(ns, "web", A="1", B="1"))
    kube.set_data(id, {"A": "hotfix"})
    shop("delete")
    other.push(config_map(ns, "web", A="1", B="2"))
    assert kube.data(id) == {"A": "hotfix", "B": "2"}


@pytest.mark.parametrize("api_version", ["kustomize.toolkit.fluxcd.io/v1", "argoproj.io/v1alpha1"])
def test_a_peers_resource_with_no_crd_points_to_the_migration_page(shop, ns, api_version):
    kind = "Application" if "argo" in api_version else "Kustomization"
    body = {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": ns, "name": "apps"}, "spec": {}}
    assert "docs/migrating.md" in shop.push(body, expect=1).json["errors"][0]["message"]
