"""What is said and what is remembered when git's change does not reach the object."""

from tests.support.kube_objects import annotated, config_map, deployment


def test_an_object_that_does_not_exist_is_not_called_healthy(shop, ns):
    def health(report):
        return [entry["health"] for id, entry in report.objects.items() if not id.startswith("Namespace")]

    unknown_kind = {"apiVersion": "example.com/v1", "kind": "Nothing", "metadata": {"namespace": ns, "name": "n"}}
    later = annotated(config_map(ns, "later"), "gitsync.dev/wave", "1")
    report = shop.push(config_map(ns, "bad", **{"a b": ""}), config_map(ns, "good"), later, unknown_kind, expect=1)
    assert health(report) == health(shop("status", expect=1)) == ["unknown", "healthy", "unknown", "unknown"]


def test_a_keep_mark_counts_although_it_was_never_written(shop, kube, ns):
    stays, skipped = config_map(ns, "stays"), f"ConfigMap/{ns}/skipped"
    shop.push(stays, config_map(ns, "skipped"), config_map(ns, "failing"))
    kube.label(skipped, "gitsync.dev/skip", "true")
    kept = [config_map(ns, "skipped"), config_map(ns, "failing", **{"a b": ""})]
    shop.push(stays, *(annotated(each, "gitsync.dev/prune", "false") for each in kept), expect=1)
    kube.label(skipped, "gitsync.dev/skip", None)
    assert [each["action"] for each in shop.push(stays).objects.values()] == ["orphaned", "orphaned", "unchanged"]


def test_nothing_is_deleted_for_a_successor_that_the_server_would_refuse(shop, kube, ns):
    def db(mode):
        body = annotated(deployment(ns, "db"), "gitsync.dev/recreate", "true")
        claim = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        body["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
        return {**body, "kind": "StatefulSet"}

    id = f"StatefulSet.apps/{ns}/db"
    shop.push(db("ReadWriteOnce"))
    uid = kube.get(id)["metadata"]["uid"]
    assert "Unsupported value" in shop.push(db("Misspelt"), expect=1).objects[id]["reason"]
    assert kube.get(id)["metadata"]["uid"] == uid
    shop.push(db("ReadWriteMany"))
    assert kube.get(id)["metadata"]["uid"] != uid
