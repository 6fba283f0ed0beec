"""Many clusters and many Syncs on one page."""

import json
import math

import pytest
from playwright.sync_api import expect
from ruamel.yaml import YAML

from tests.support.browsing import look, serve_ui
from tests.support.faulty_proxy import FaultyProxy
from tests.support.kube_objects import annotated, config_map, deployment


def merged_kubeconfig(file, sources):
    """One context for each source, under the name that it is given."""
    merged = {"contexts": [{"name": "typo", "context": {"cluster": "missing"}}], "clusters": [], "users": []}
    for name, source in sources.items():
        config = YAML(typ="safe").load(source)
        merged["clusters"].append({"name": name, "cluster": config["clusters"][0]["cluster"]})
        merged["users"].append({"name": name, "user": config["users"][0]["user"]})
        merged["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    file.write_text(json.dumps(merged))
    return file


def test_a_cluster_that_is_slow_or_down_is_marked_and_holds_up_no_other(gitsync, plane, kube, repo, ns, page, tmp_path):
    here, eu = ("-n", ns, "--trusted-namespace", ns), "arn:aws:eks:eu/prod"
    repo.commit({"web.yaml": config_map(ns, "web", A="1")})
    gitsync("sync", "shop", "--repo", repo, *here, expect=0)
    kube.set_data(f"ConfigMap/{ns}/web", {"A": "hotfix"})
    repo.commit({"web.yaml": config_map(ns, "web", A="2")})
    gitsync("sync", "shop", *here, expect=3)
    with FaultyProxy(plane) as slow:
        slow.fail(".", "stall", times=math.inf)
        down = plane.kubeconfig_for("gitsync", url=f"http://{gitsync.free_address()}")
        sources = {eu: plane.kubeconfig, "us": plane.kubeconfig, "slow": slow.kubeconfig, "down": down}
        here += ("--kubeconfig", merged_kubeconfig(tmp_path / "kubeconfig", sources))
        everything = gitsync.start("status", "--all-contexts", "-o", "json", *here)
        watching = gitsync.start("status", "--contexts", "us,down", "--watch", *here)

        text = gitsync("status", "--contexts", f"us, {eu},down", *here, expect=1).stdout
        assert text.startswith("2 Syncs need a person") and "down: not answering" in text
        assert "CONTEXT" in text and f"--context {eu}" in text
        one = gitsync("status", "shop", "--contexts", f"us,{eu}", "-o", "json", *here, expect=3).json
        assert [(each["context"], each["phase"]) for each in one["syncs"]] == [("us", "Conflict"), (eu, "Conflict")]
        assert "--context us" in gitsync("status", "shop", "--contexts", "us", *here, expect=3).stdout
        assert gitsync("status", "--context", "us", "-o", "json", *here).json["syncs"][0]["context"] == "us"
        assert "has no context 'usa'" in gitsync("status", "--contexts", "usa", *here, expect=2).stderr
        assert "only one of" in gitsync("ui", "--contexts", "us", "--context", "us", *here, expect=2).stderr

        page.goto(serve_ui(gitsync, "--all-contexts", *here))
        cards = page.locator("#clusters .badge")
        expect(cards).to_have_text(["Not answering", *["1 Sync needs a person"] * 2, *["Not answering"] * 2])
        expect(page.locator("#syncs tbody .tag")).to_have_text([eu, "us"])
        look(page, "overview-clusters")
        page.locator(f"[id='attention-{eu}/{ns}/shop']").get_by_role("link", name=f"ConfigMap/{ns}/web").click()
        expect(page.locator("#conflicts .command code").first).to_contain_text(f"--context {eu}")
        page.locator("#back-to-sync").click()
        expect(page.locator("#checked .tag")).to_have_text(eu)

        listed = everything.wait()
        assert listed.status == 1 and [each["context"] for each in listed.json["syncs"]] == [eu, "us"]
        assert [each["context"] for each in listed.json["clusters"] if each["error"]] == ["typo", "slow", "down"]
        watching.wait_for("shop in us")
        watching.wait_for("down: not answering")
        slow.heal()
        page.get_by_role("link", name="gitsync", exact=True).click()
        page.locator("#cluster-slow").get_by_role("link").click()
        expect(page.locator("#syncs tbody .tag")).to_have_text(["slow"])


@pytest.mark.long
def test_the_tree_has_the_worst_first_and_says_what_waits_for_what(gitsync, kube, repo, ns, page):
    def child(name):
        spec = {"repo": str(repo), "path": name}
        metadata = {"name": name, "namespace": ns}
        return {"apiVersion": "gitsync.dev/v1", "kind": "Sync", "metadata": metadata, "spec": spec}

    def wave(body, number):
        return annotated(body, "gitsync.dev/wave", str(number))

    def leaf(*literals):
        generator = {"name": "leaf", "literals": list(literals)}
        return {
            "leaf/kustomization.yaml": {"namespace": ns, "resources": ["user.yaml"], "configMapGenerator": [generator]}
        }

    here = ("-n", ns, "--trusted-namespace", ns)
    files = {f"root/{name}.yaml": child(name) for name in ("a-fine", "b-rolling", "c-team")}
    files |= {"a-fine/map.yaml": config_map(ns, "fine", A="1"), "c-team/leaf.yaml": child("leaf")}
    files |= {
        "b-rolling/db.yaml": deployment(ns, "db", replicas=1),
        "b-rolling/app.yaml": wave(config_map(ns, "app"), 1),
    }
    repo.commit(files | leaf("A=1") | {"leaf/user.yaml": deployment(ns, "user", config="leaf")})
    gitsync("sync", "root", "--repo", repo, "--path", "root", "--recursive", "--wait", *here, expect=0)
    gitsync("freeze", "a-fine", "--reason", "The sale", *here, expect=0)
    [generated] = [
        each["metadata"]["name"] for each in kube.list("ConfigMap", ns) if "leaf" in each["metadata"]["name"]
    ]
    kube.set_data(f"ConfigMap/{ns}/{generated}", {"A": "hotfix"})
    files = {"a-fine/map.yaml": config_map(ns, "fine", A="2")}
    files |= {"b-rolling/db.yaml": deployment(ns, "db", replicas=1, image="app:pending")}
    files |= {"b-rolling/app.yaml": wave(config_map(ns, "app", A="2"), 1)}
    repo.commit(files | leaf("A=2", "B=new"))
    for name in ("a-fine", "b-rolling", "leaf"):
        gitsync.start("run", name, *here)

    url = serve_ui(gitsync, *here)
    page.goto(url)
    expect(page.locator("#syncs .name > a")).to_have_text(["root", "c-team", "leaf", "a-fine", "b-rolling"])
    expect(page.locator(f"[id='sync-{ns}/leaf'] .depth-2")).to_contain_text("below c-team")
    look(page, "overview-tree")
    page.goto(f"{url}/?below={ns}/c-team")
    expect(page.locator("#syncs .name > a")).to_have_text(["leaf"])

    page.goto(f"{url}/syncs/{ns}/root")
    expect(page.locator("#children .name > a")).to_have_text(["c-team", "leaf", "a-fine", "b-rolling"])
    look(page, "sync-children")
    page.locator("#children").get_by_role("link", name="leaf").click()
    expect(page.locator("#attention")).to_contain_text("It holds back data.B")
    expect(page.locator("#held")).to_contain_text(f"Deployment.apps/{ns}/user")
    look(page, "sync-conflict")
    page.goto(f"{url}/syncs/{ns}/b-rolling")
    expect(page.locator("#attention")).to_contain_text(f"waits for Deployment.apps/{ns}/db")
    expect(page.locator("#held")).to_contain_text(f"ConfigMap/{ns}/app")
    look(page, "sync-waiting")
    page.goto(f"{url}/syncs/{ns}/a-fine")
    expect(page.locator("#attention")).to_contain_text("waits for a thaw")
    expect(page.locator("#object-table .state")).to_have_text("was in sync")
