"""`review --recursive` on a real Gitea and a real API server."""

import pytest

from tests.support.kube_objects import annotated, config_map, secret, widget, widget_crd
from tests.support.trees import actions, child, reports

PASSWORD = "m4rker-of-the-tree"


@pytest.mark.long
def test_one_comment_covers_the_syncs_that_a_pull_request_touches_and_each_gets_its_status(
    gitsync, gitea, project, kube, audit, ns
):
    def declared(name, **spec):
        return child(ns, name, project.url, gitSecret=ns, **spec)

    def template(name, **data):
        return annotated(config_map(ns, name, **data), "gitsync.dev/template", "true")

    def statuses(commit):
        prefix = f"gitsync/review/gitsync-system/{ns}"
        found = ((context, state) for context, state in project.statuses(commit) if context.startswith(prefix))
        return {context.removeprefix(prefix).lstrip("-") or "root": state for context, state in found}

    project.push(
        {
            "root/web.yaml": declared("web"),
            "root/db.yaml": declared("db"),
            "root/sized.yaml": declared("sized", vars={"size": "s"}),
            "root/old.yaml": declared("old", onDelete="prune"),
            "root/kept.yaml": declared("kept"),
            "web/all.yaml": config_map(ns, "web", a="1", note="none"),
            "db/all.yaml": secret(ns, "db", password=PASSWORD),
            "sized/all.yaml": template("sized", size="${{ vars.size }}"),
            **{f"{name}/all.yaml": config_map(ns, name) for name in ("old", "kept")},
        }
    )
    kube.apply(secret("gitsync-system", ns, token=gitea.token))
    gitsync("sync", ns, "--repo", project.url, "--git-secret", ns, "--path", "root", "--recursive", expect=0)
    kube.set_data(f"ConfigMap/{ns}/web", {"note": f"the password is {PASSWORD}"})
    kube.apply(child(ns, "stranger", project.url, suspend=True))

    head = project.push(
        {
            "web/all.yaml": config_map(ns, "web", a="2", note="none"),
            "root/sized.yaml": declared("sized", vars={"size": "xl"}),
            "root/old.yaml": None,
            "root/kept.yaml": None,
            "root/new.yaml": [declared("crds"), declared("new", dependsOn=[f"{ns}-crds"])],
            "crds/all.yaml": widget_crd(ns),
            "new/all.yaml": widget(ns, "w"),
        },
        "topic",
        start="main",
    )
    number = project.open("topic")
    audit.mark()
    result = gitsync("review", ns, "--pr", number, "--recursive", "-o", "json", expect=0)
    assert {key: action for key, action in actions(result.json).items() if key[0] != "root"} == {
        ("web", f"ConfigMap/{ns}/web"): "updated",
        ("sized", f"ConfigMap/{ns}/sized"): "updated",
        ("old", f"ConfigMap/{ns}/old"): "deleted",
        ("kept", f"ConfigMap/{ns}/kept"): "orphaned",
        ("crds", f"CustomResourceDefinition.apiextensions.k8s.io/widgets.{ns}.example.com"): "created",
        ("new", f"Widget.{ns}.example.com/{ns}/w"): "created",
    }
    [comment] = project.comments(number)
    assert f"#### `{ns}-web`" in comment["body"] and "+ xl" in comment["body"] and f"{ns}-db" not in comment["body"]
    assert "data.note (edited by" in comment["body"] and PASSWORD not in comment["body"] + result.output
    assert statuses(head) == dict.fromkeys(("root", "web", "db", "sized", "old", "kept", "crds", "new"), "success")
    assert not audit.writes()

    # Nothing that the branch says of a child's Secrets, hosts or name is believed.
    chart = {"source": {"repo": "http://127.0.0.1:1/charts", "name": "x", "version": "1.0.0"}}
    head = project.push(
        {
            "root/web.yaml": declared("web", chartSecret=f"{ns}-unread", varsFrom=[{"secret": f"{ns}-unread"}]),
            "root/new.yaml": [declared("new", path="", chart=chart), declared("stranger", path="web")],
        },
        "topic",
    )
    audit.mark()
    found = reports(gitsync("review", ns, "--pr", number, "--recursive", "-o", "json", expect=1).json)
    assert "reviewHosts" in found["new"]["errors"][0]["message"]
    assert not [request for request in audit.requests() if request.name == f"{ns}-unread"]
    assert (statuses(head)["new"], statuses(head)["web"]) == ("failure", "success") and "stranger" not in statuses(head)
    assert len(project.comments(number)) == 1

    # The root follows another branch now, and its children are still fed by main.
    project.push({}, "stable", start="main")
    gitsync("sync", ns, "--ref", "stable", expect=0)
    found = reports(gitsync("review", ns, "--pr", number, "--recursive", "--no-post", "-o", "json", expect=0).json)
    assert list(found) == ["root", "web"] and not found["root"]["objects"]
