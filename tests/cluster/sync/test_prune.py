"""Each reason not to delete."""

import pytest

from tests.support.kube_objects import annotated, config_map, widget, widget_crd


def many(ns, count):
    return [config_map(ns, f"c{number}") for number in range(count)]


def names(kube, ns):
    return {each["metadata"]["name"] for each in kube.list("ConfigMap", ns)}


def test_only_what_git_dropped_is_deleted_and_last(shop, kube, ns, audit):
    kube.create(config_map(ns, "stranger"))
    shop.push(config_map(ns, "stays", A="1"), config_map(ns, "moves"), config_map(ns, "goes"))
    shop.repo.write({"elsewhere/MOVED.YML": config_map(ns, "moves")})
    audit.mark()
    assert shop.push(config_map(ns, "stays", A="2")).objects[f"ConfigMap/{ns}/goes"]["action"] == "deleted"
    assert audit.written() == [f"patch configmaps/{ns}/stays", f"delete configmaps/{ns}/goes"]
    assert f"ConfigMap/{ns}/goes" not in shop.sync().objects


def test_identity_leaves_out_the_api_version(shop, kube, ns):
    def scaler(version):
        spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 2}
        metadata = {"namespace": ns, "name": "web"}
        return {
            "apiVersion": f"autoscaling/{version}",
            "kind": "HorizontalPodAutoscaler",
            "metadata": metadata,
            "spec": spec,
        }

    id = f"HorizontalPodAutoscaler.autoscaling/{ns}/web"
    shop.push(scaler("v1"))
    uid = kube.get(id)["metadata"]["uid"]
    assert shop.push(scaler("v2")).objects[id]["edits"] == []
    assert kube.get(id)["metadata"]["uid"] == uid


def test_what_holds_data_or_bears_a_keep_mark_is_orphaned(shop, kube, ns):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"namespace": ns, "name": "db"},
        "spec": spec,
    }
    marks = {
        "gitsync.dev/prune": "false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
        "argocd.argoproj.io/sync-options": "Validate=false,Prune=false",
        "helm.sh/resource-policy": "keep",
        "client.lifecycle.config.k8s.io/deletion": "detach",
    }
    kept = [annotated(each, *mark) for each, mark in zip(many(ns, 5), marks.items(), strict=True)]
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{ns}-kept"}}
    doomed = annotated({**namespace, "metadata": {"name": f"{ns}-doomed"}}, "gitsync.dev/prune", "true")
    shop.push(claim, namespace, doomed, widget_crd(ns), *kept, config_map(ns, "rest"))
    actions = {id: each["action"] for id, each in shop.push(config_map(ns, "rest")).objects.items()}
    assert (actions.pop(f"ConfigMap/{ns}/rest"), actions.pop(f"Namespace/{ns}-doomed")) == ("unchanged", "deleted")
    assert list(actions.values()) == ["orphaned"] * 8
    assert not any(kube.get(id)["metadata"].get("deletionTimestamp") for id in actions)


def test_a_skip_mark_live_or_in_git_stops_the_deletion(shop, kube, ns):
    rest = config_map(ns, "rest")
    shop.push(*many(ns, 2), rest)
    kube.label(f"ConfigMap/{ns}/c0", "gitsync.dev/skip", "true")
    shop.push(annotated(config_map(ns, "c1"), "gitsync.dev/skip", "true"), rest)
    shop.push(rest)
    assert names(kube, ns) == {"c0", "c1", "rest"}
    kube.label(f"ConfigMap/{ns}/c0", "gitsync.dev/skip", None)
    shop.sync()
    assert names(kube, ns) == {"c1", "rest"}


@pytest.mark.parametrize(("side", "left"), [("git", {"rest"}), ("live", {"web", "rest"})])
@pytest.mark.parametrize("edit", [{"A": "hotfix"}, {"THEIRS": "1"}])
def test_an_edited_object_is_held_until_a_person_decides(shop, kube, ns, edit, side, left):
    id = f"ConfigMap/{ns}/web"
    shop.push(config_map(ns, "web", A="1"), config_map(ns, "rest"))
    kube.set_data(id, edit)
    assert shop.push(config_map(ns, "rest"), flags=["--allow-prune"], expect=3).objects[id]["action"] == "held"
    shop("resolve", id, "--take", side)
    assert id not in shop.sync().objects
    assert names(kube, ns) == left


def test_a_mass_deletion_needs_consent_for_that_revision(shop, kube, ns):
    shop.push(*many(ns, 30))
    held = shop.push(*many(ns, 14), expect=3)
    assert "16 of 30" in held.objects[f"ConfigMap/{ns}/c20"]["reason"]
    shop.sync(expect=3)
    assert len(names(kube, ns)) == 30
    shop.sync("--allow-prune")
    assert len(names(kube, ns)) == 14
    shop.push(*many(ns, 1), expect=3)
    shop.push(*many(ns, 2), message="Drop most\n\nGitsync-Allow-Prune: true")
    shop.repo.commit({"all.yaml": None})
    assert "empty" in shop.sync(expect=3).objects[f"ConfigMap/{ns}/c0"]["reason"]
    assert len(names(kube, ns)) == 2


def test_a_failed_write_puts_deletions_off_and_a_conflict_does_not(shop, kube, ns):
    shop.push(config_map(ns, "web", A="1"), config_map(ns, "goes"))
    done = shop.push(config_map(ns, "web", A="2"), widget(ns, "unknown"), expect=1)
    assert "Widget" in done.json["errors"][0]["message"] and done.json["errors"][0]["source"].startswith("all.yaml:")
    assert (names(kube, ns), kube.data(f"ConfigMap/{ns}/web")) == ({"web", "goes"}, {"A": "2"})
    kube.set_data(f"ConfigMap/{ns}/web", {"A": "hotfix"})
    shop.push(config_map(ns, "web", A="3"), expect=3)
    assert names(kube, ns) == {"web"}


def test_a_revision_that_does_not_render_changes_nothing_and_lists_every_error(shop, kube, ns, audit):
    shop.repo.write({"damaged.yaml": config_map(ns, "damaged")})
    shop.push(config_map(ns, "web", A="1"), config_map(ns, "goes"))
    shop.repo.write({"a.yaml": "kind: ConfigMap\n\tapiVersion: v1\n", "twice.yaml": config_map(ns, "web")})
    audit.mark()
    errors = shop.push(config_map(ns, "web", A="2"), expect=1).json["errors"]
    assert {each["source"].partition(":")[0] for each in errors} >= {"a.yaml", "twice.yaml"}
    shop.repo.write({"a.yaml": None, "twice.yaml": None, "damaged.yaml": "data: {}\n"})
    assert shop.push(config_map(ns, "web", A="2"), expect=1).json["errors"][0]["source"] == "damaged.yaml"
    assert audit.written() == []
    kube.delete(f"ConfigMap/{ns}/web")
    shop.sync(expect=1)
    assert kube.data(f"ConfigMap/{ns}/web") == {"A": "1"}


def test_delete_leaves_the_objects_and_with_prune_obeys_the_guards(shop, kube, ns):
    sync = f"Sync.gitsync.dev/gitsync-system/{ns}"
    shop.push(*many(ns, 2))
    shop("delete")
    assert (kube.get(sync), names(kube, ns)) == (None, {"c0", "c1"})
    shop.sync()
    kube.set_data(f"ConfigMap/{ns}/c1", {"THEIRS": "1"})
    shop("delete", "--prune", expect=3)
    assert names(kube, ns) == {"c1"}
    shop("resolve", f"cm/{ns}/c1", "--take", "live")
    assert (kube.get(sync), names(kube, ns)) == (None, {"c1"})


def test_a_sync_that_does_not_prune_lists_what_it_leaves(shop, kube, ns):
    shop.push(*many(ns, 2), flags=["--no-prune"])
    assert shop.push(*many(ns, 1)).objects[f"ConfigMap/{ns}/c1"]["action"] == "orphaned"
    assert names(kube, ns) == {"c0", "c1"}
