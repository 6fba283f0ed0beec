"""Secret values outside Secrets, in the places that edits move them to."""

from tests.support.kube_objects import annotated, config_map, container, deployment, secret


def test_a_secret_shows_neither_as_a_list_items_name_nor_once_its_item_has_moved(shop, kube, ns):
    def web(*aliases):
        body = annotated(deployment(ns, "web"), "gitsync.dev/template", "true")
        body["spec"]["template"]["spec"]["hostAliases"] = [{"ip": ip, "hostnames": ["db"]} for ip in aliases]
        return body

    id = f"Deployment.apps/{ns}/web"
    kube.apply(secret(ns, "db", address="not-an-address"))
    shop.push(web("10.0.0.1"))
    kube.patch(id, [{"op": "remove", "path": "/spec/template/spec/hostAliases/0"}])
    report = shop.push(web("10.0.0.1", f'${{{{ secret("{ns}/db", "address") }}}}'), expect=1)
    assert 'Invalid value: "***"' in report.objects[id]["reason"]
    assert "not-an-address" not in report.output


def test_a_secret_that_git_has_dropped_stays_hidden_when_a_rollout_is_undone(shop, kube, ns):
    def web(token, image="app:1"):
        body = annotated(deployment(ns, "web", image=image), "gitsync.dev/template", "true")
        container(body)["env"] = [{"name": "TOKEN", "value": token}]
        return body

    id = f"Deployment.apps/{ns}/web"
    kube.apply(secret(ns, "api", token="hunter2hunter2"))
    shop.push(web(f'${{{{ secret("{ns}/api", "token") }}}}'))
    first = kube.get(id)["spec"]["template"]
    shop.push(web("none"))
    shop.push(web("none", "app:2"))
    kube.patch(id, {"spec": {"template": first}})
    report = shop.sync()
    assert [edit.get("live", "hidden") for edit in report.objects[id]["edits"]] == ["hidden", "app:1"]
    conflict, dropped = shop.push(web("other"), expect=3), shop.push(config_map(ns, "other"), expect=3)
    assert "hunter2" not in report.output + conflict.output + dropped.output
