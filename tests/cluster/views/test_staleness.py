"""Nothing is green unless it is known to be true now, and each doubt names its own cause."""

import math
import signal

from playwright.sync_api import expect

from tests.support.browsing import green_things, look, serve_ui
from tests.support.faulty_proxy import FaultyProxy
from tests.support.git_servers import GitHttp
from tests.support.kube_objects import config_map


def test_a_frozen_git_server_a_frozen_api_server_and_a_dead_controller_are_told_apart(
    gitsync, plane, kube, repo, ns, page
):
    here = ("-n", ns, "--trusted-namespace", ns)
    names = ("polls", "killed", "local", "manual")
    repo.commit({f"{name}/web.yaml": config_map(ns, name) for name in names})
    with GitHttp(repo.path.parent) as git, FaultyProxy(plane) as proxy:
        urls = dict.fromkeys(names, f"{git.url}/{repo.path.name}") | {"local": repo}
        gitsync("sync", "manual", "--repo", urls["manual"], "--path", "manual", "--manual", *here, expect=0)
        controllers = {
            name: gitsync.start("run", name, "--repo", urls[name], "--path", name, "--interval", "1s", *here)
            for name in names[:3]
        }
        direct, proxied = serve_ui(gitsync, *here), serve_ui(gitsync, *here, "--kubeconfig", proxy.kubeconfig)
        cut_off = page.context.new_page()
        page.goto(direct)
        expect(page.locator("#syncs .badge.good")).to_have_count(3)
        cut_off.goto(f"{proxied}/syncs/{ns}/killed/objects/ConfigMap/{ns}/killed")
        expect(cut_off.locator("#standing .good")).to_have_text("in sync")

        proxy.fail(".", "stall", times=math.inf)
        proxy.mute()
        controllers["killed"].kill()
        controllers["local"].process.send_signal(signal.SIGSTOP)
        git.answering.clear()
        repo.commit({"local/web.yaml": config_map(ns, "local", A="unseen")})

        causes = {"polls": "git not answering", "killed": "controller stopped", "local": "manual, controller stopped"}
        for name, cause in (causes | {"manual": "manual"}).items():
            expect(page.locator(f"[id='sync-{ns}/{name}'] .state small")).to_have_text(cause)
        expect(page.locator("#verdict h1")).to_have_text("Unknown whether git is live")
        assert green_things(page) == []
        look(page, "overview-stale")
        expect(cut_off.locator("#stale")).to_contain_text("cannot reach the API server")
        expect(cut_off.locator("#checked")).to_contain_text("Cluster checked")
        assert green_things(cut_off) == [] and "controller" not in cut_off.locator("main").inner_text()
        look(cut_off, "object-stale")

        page.goto(f"{direct}/syncs/{ns}/local")
        expect(page.locator("#doubt")).to_contain_text("This Sync is manual, as its repo is a local path")
        expect(page.locator("#git-checked")).to_contain_text("Git last looked at")
        assert green_things(page) == []
        look(page, "sync-stale")
        listed = {each["name"]: each for each in gitsync("status", "-o", "json", *here, expect=0).json["syncs"]}
        words = {"polls": "asked git", "killed": "last heard from", "local": "is manual", "manual": "is manual"}
        assert all(word in listed[name]["stale"] and listed[name]["gitCheckedTime"] for name, word in words.items())
        assert gitsync("status", *here, expect=0).stdout.startswith("Unknown whether git is live")

        # The watches stay mute, as behind a firewall that has forgotten them.
        proxy.heal()
        git.answering.set()
        kube.delete(f"Sync.gitsync.dev/{ns}/killed")
        expect(cut_off.locator("h1")).to_have_text("No such Sync")


def test_a_dashboard_that_nobody_looks_at_asks_nothing_and_one_that_hangs_is_stale(gitsync, plane, repo, ns, page):
    here = ("-n", ns, "--trusted-namespace", ns)
    repo.commit({"web.yaml": config_map(ns, "web")})
    with FaultyProxy(plane) as proxy:
        ui = gitsync.start("ui", "--listen", gitsync.free_address(), "--kubeconfig", proxy.kubeconfig, *here)
        gitsync.start("run", "shop", "--repo", repo, *here)
        ui.wait_for(ui.address)
        page.goto(f"{ui.url}/syncs/{ns}/shop")
        expect(page.locator("#standing .good")).to_have_text("Synced")

        ui.process.send_signal(signal.SIGSTOP)
        expect(page.locator("#offline")).to_contain_text("has not answered since")
        expect(page.locator("#offline")).to_be_visible()
        assert green_things(page) == []
        ui.process.send_signal(signal.SIGCONT)
        expect(page.locator("#offline")).to_be_hidden()
        expect(page.locator("#standing .good")).to_have_text("Synced")

        page.goto("about:blank")
        page.wait_for_timeout(1000)
        asked = len(proxy.seen)
        page.wait_for_timeout(5000)  # longer than between two checks
        assert proxy.seen[asked:] == []
