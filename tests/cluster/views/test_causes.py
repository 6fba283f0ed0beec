"""The two questions of an incident: why is it broken, and what changed?"""

import shlex

import pytest
from playwright.sync_api import expect

from tests.support import pods
from tests.support.browsing import green_things, look, serve_ui
from tests.support.git_servers import GitHttp
from tests.support.kube_objects import config_map, deployment


@pytest.fixture
def here(ns):
    return "-n", ns, "--trusted-namespace", ns


@pytest.fixture
def shop(gitsync, repo, here):
    """Starts a controller with a dashboard for the Sync `shop`, and gives the URLs of the overview and of that Sync."""

    def start(url=repo):
        address = gitsync.free_address()
        gitsync.start("run", "shop", "--repo", url, "--interval", "500ms", "--ui", address, *here).wait_for(address)
        return f"http://{address}/", f"http://{address}/syncs/{here[1]}/shop"

    return start


def test_the_cause_of_ill_health_reaches_the_workload_the_overview_and_status(
    gitsync, kube, repo, ns, here, shop, page
):
    def workloads(image):
        kinds = {"web": "Deployment", "db": "StatefulSet"}
        return {f"{n}.yaml": deployment(ns, n, image=image, replicas=2) | {"kind": kind} for n, kind in kinds.items()}

    web, db = f"Deployment.apps/{ns}/web", f"StatefulSet.apps/{ns}/db"
    repo.commit(workloads("app:1"))
    overview_url, sync_url = shop()
    overview, workload = page, page.context.new_page()
    overview.goto(overview_url)
    expect(overview.locator("#verdict.good h1")).to_have_text("Git is live")

    [pod] = pods.crash_loop(kube, db, most=1)
    pods.warn(kube, f"Pod/{ns}/{pod}", count=14)
    for part in ("Unhealthy", pod, "app", "OOMKilled", "137", "14 restarts"):
        expect(overview.locator(f"[id='attention-{ns}/shop']")).to_contain_text(part)
    expect(overview.locator("#syncs [data-label=Objects]")).to_contain_text("1 unhealthy")
    expect(overview.locator("#filter-unhealthy")).to_have_text("unhealthy 1")
    listed = gitsync("status", *here, expect=0).stdout
    assert all(part in listed for part in ("Unhealthy", "1 unhealthy", pod, "OOMKilled"))
    look(overview, "overview-unhealthy")
    workload.goto(f"{sync_url}/objects/{db}")
    expect(workload.locator(f"#pod-{pod} td")).to_contain_text(
        [pod, "CrashLoopBackOff", "0/1", "14", "OOMKilled, exit 137"]
    )
    expect(workload.locator("#pod-warnings")).to_contain_text("Back-off restarting failed container")
    assert pods.LAST_WORDS not in workload.content()
    look(workload, "object-pods")
    workload.goto(sync_url)
    expect(workload.locator("#releases")).not_to_contain_text("rolled out and ready")
    look(workload, "sync-unhealthy")
    pods.recover(kube, db)
    expect(overview.locator("#verdict.good h1")).to_have_text("Git is live")

    # A new image fails while the old pods still run.
    repo.commit({"web.yaml": workloads("app:pending")["web.yaml"]})
    [new] = pods.be_unschedulable(kube, web, image="app:pending")
    workload.goto(sync_url)
    expect(workload.locator("#attention")).to_contain_text("Insufficient memory")
    pods.fail_pull(kube, web, image="app:pending")
    workload.goto(f"{sync_url}/objects/{web}")
    expect(workload.locator("#standing")).to_have_text("unhealthy")
    expect(workload.locator("#reason")).to_contain_text(new)
    expect(workload.locator("#pods tbody .tag")).to_have_text(["new", "old", "old"])
    expect(workload.locator("#pods tbody .state").first).to_have_text("ImagePullBackOff")


@pytest.mark.long
def test_git_is_not_called_live_past_a_paused_rollout_a_skip_or_a_broken_file(
    gitsync, plane, kube, repo, ns, here, shop, page
):
    web, settings = f"Deployment.apps/{ns}/web", f"ConfigMap/{ns}/settings"
    files = {"web.yaml": deployment(ns, "web", replicas=3), "settings.yaml": config_map(ns, "settings", A="1")}
    first = repo.commit({**files, "other.yaml": config_map(ns, "other")})
    with GitHttp(repo.path.parent) as git:
        overview_url, sync_url = shop(f"{git.url}/{repo.path.name}")
        detail, verdict = page.context.new_page(), page.locator("#verdict h1")
        page.goto(overview_url)
        expect(verdict).to_have_text("Git is live")

        plane.kubectl("-n", ns, "rollout", "pause", "deployment/web")
        repo.commit({"web.yaml": deployment(ns, "web", replicas=3, image="app:2")})
        expect(page.locator("#syncs .cause")).to_contain_text("paused, with 0 of 3 pods up to date")
        assert green_things(page) == []
        plane.kubectl("-n", ns, "rollout", "resume", "deployment/web")
        expect(verdict).to_have_text("Git is live")

        kube.label(settings, "gitsync.dev/skip", "true")
        repo.commit({"settings.yaml": config_map(ns, "settings", A="2")})
        expect(verdict).to_have_text("Git is live, except in 1 skipped object")
        assert green_things(page) == []
        assert gitsync("status", *here, expect=0).stdout.startswith("Git is live, except in 1 skipped object")
        detail.goto(f"{sync_url}/objects/{settings}")
        expect(detail.locator("#waiting pre")).to_have_text(["1", "2"])
        look(detail, "object-skipped")
        plane.kubectl(*shlex.split(detail.locator("#reason .command code").inner_text())[1:])
        expect(detail.locator("#standing .good")).to_have_text("in sync")

        detail.goto(f"{sync_url}/objects/ConfigMap/{ns}/other")
        expect(detail.locator("#changed-in dd")).to_have_text(first[:7])
        repo.commit({"other.yaml": "a: [b"})
        expect(detail.locator("#trouble")).to_contain_text("other.yaml:")
        expect(detail.locator("#standing")).to_have_text("was in sync")
        assert green_things(detail) == []
        look(detail, "object-trouble")
        repo.commit({"other.yaml": config_map(ns, "other")})
        expect(detail.locator("#standing .good")).to_have_text("in sync")
    expect(detail.locator("#trouble")).to_contain_text(git.url)
    assert green_things(detail) == [] and kube.get(web)


def test_a_release_shows_who_changed_what_and_the_journal_shows_what_followed(
    gitsync, kube, repo, ns, here, page, secret, marker
):
    def files(n):
        text = "".join(f"line {each}: {n if each == 20 else 0}\n" for each in range(40))
        many = {f"many-{each}.yaml": config_map(ns, f"many-{each:02}", N=str(n)) for each in range(60)}
        return {"web.yaml": config_map(ns, "a-web", POOL=str(n), **{"app.conf": text}), **many} | {
            "db.yaml": secret("db", password=f"{marker}-{n}")
        }

    first = repo.commit({**files(1), "old.yaml": config_map(ns, "old")})
    gitsync("sync", "shop", "--repo", repo, *here, expect=0)
    second = repo.commit({**files(2), "old.yaml": None}, "Raise the <b>pool</b>\n\nThe sale begins on Friday.")
    gitsync("sync", "shop", *here, expect=0)
    kube.set_data(f"ConfigMap/{ns}/a-web", {"POOL": "50"})
    gitsync("note", "shop", f"ConfigMap/{ns}/a-web", "Until the <i>sale</i> ends", *here, expect=0)

    page.goto(f"{serve_ui(gitsync, *here)}/syncs/{ns}/shop")
    expect(page.locator("#journal strong")).to_have_text(["note", "edit", "release", "release", "settings"])
    page.locator("#history").get_by_role("link", name=second[:7]).click()
    expect(page.locator("h1")).to_have_text("Raise the <b>pool</b>")
    expect(page.locator("#message")).to_have_text("The sale begins on Friday.")
    expect(page.locator("#facts")).to_contain_text(repo.git("log", "-1", "--format=%ae").strip())
    expect(page.locator("#facts").get_by_role("link")).to_have_text(first[:7])
    written = page.locator(f"[id='write-ConfigMap/{ns}/a-web']")
    expect(written.locator("del, ins")).to_have_text(["1", "2"])
    expect(written.locator(".changed")).to_have_text(["line 20: 1", "line 20: 2"])
    look(page, "release")
    page.locator("#next").click()
    expect(page.locator(f"[id='write-ConfigMap/{ns}/many-59'] ins")).to_have_text("2")
    expect(page.locator(f"[id='write-ConfigMap/{ns}/old'] .badge")).to_have_text("deleted")
    expect(page.locator(f"[id='write-Secret/{ns}/db']")).to_contain_text("data.password")
    assert not marker.is_in(page.content())

    page.locator("#previous").click()
    written.get_by_role("link").click()
    expect(page.locator("#journal strong")).to_have_text(["note", "edit", "release", "release"])
    for place in ("#edits", "#journal"):
        expect(page.locator(f"{place} .note")).to_contain_text("Until the <i>sale</i> ends")
    look(page, "object-edited")
    page.goto(page.url.partition("/objects/")[0] + "/journal")
    expect(page.locator("#journal strong")).to_have_count(5)
    look(page, "journal")
