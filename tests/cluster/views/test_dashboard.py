import shlex

from playwright.sync_api import expect

from tests.support.browsing import PHONE, look, serve_ui
from tests.support.kube_objects import config_map

HOSTILE = "<img src=x onerror=alert(1)>\"'{{7*7}}"
TYPE_AND_CLICK_AT_ONCE = """() => {
  const field = document.getElementById("q");
  field.value = "web";
  field.dispatchEvent(new Event("input", { bubbles: true }));
  document.getElementById("filter-edited").click();
}"""


def test_an_edit_a_conflict_and_its_resolution_appear_with_no_reload(
    gitsync, kube, repo, ns, page, secret, marker, eventually
):
    odd_name = "<img src=x onerror=alert(1)>?#&\"'"
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"namespace": ns, "name": odd_name},
    }
    files = {"web.yaml": config_map(ns, "web", LEVEL="info"), "db.yaml": secret("db", password=f"{marker}-1")}
    repo.commit(
        {**files, "role.yaml": role, "gitsync.yaml": {"version": "1.0.0", "url": "https://example.com/1"}}, HOSTILE
    )
    address = gitsync.free_address()
    gitsync.start("run", ns, "--repo", repo, "--interval", "1s", "--ui", address).wait_for(address)
    eventually(lambda: kube.get(f"Sync.gitsync.dev/gitsync-system/{ns}")["status"]["phase"] == "Synced")

    complaints, requested, loads = [], [], []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.context.on("request", lambda request: requested.append(request.url))
    page.goto(f"http://{address}/?q={ns}")  # other tests leave more Syncs than fit on a page
    page.locator("#syncs").get_by_role("link", name=ns).press("Enter")
    expect(page.locator("#standing")).to_have_text("Synced")
    expect(page.locator("#history")).to_contain_text(HOSTILE)
    detail = page.context.new_page()
    detail.goto(f"http://{address}/syncs/gitsync-system/{ns}/objects/ConfigMap/{ns}/web")
    for each in (page, detail):
        each.on("load", loads.append)

    page.keyboard.press("/")
    page.keyboard.type("configmap we")
    rows = page.locator("#object-table tbody tr")
    expect(rows).to_have_count(1)

    kube.set_data(f"ConfigMap/{ns}/web", {"LEVEL": HOSTILE})
    kube.set_data(f"Secret/{ns}/db", {"password": f"{marker}-2"})
    expect(rows.locator(".state")).to_have_text("edited")
    expect(detail.locator("#edits pre")).to_have_text(["info", HOSTILE])
    expect(detail.locator("#edits")).to_contain_text("kubectl-edit")

    repo.commit(
        {
            "web.yaml": config_map(ns, "web", LEVEL="warn", NEW="held back"),
            "db.yaml": secret("db", password=f"{marker}-3"),
        }
    )
    expect(page.locator("#standing")).to_have_text("Conflict")
    expect(page.locator("#filter-conflict")).to_have_text("conflict 1")
    expect(detail.locator("#conflicts pre")).to_have_text(["info", "warn", HOSTILE])
    expect(detail.locator("#waiting")).to_contain_text("held back")
    look(detail, "object-conflict")

    pages = ["/", f"/syncs/gitsync-system/{ns}", f"/syncs/gitsync-system/{ns}/objects/Secret/{ns}/db"]
    texts = [page.request.get(f"http://{address}{path}").text() for path in pages]
    assert "data.password" in texts[-1]
    assert not any(marker.is_in(text) or "<img src=x" in text for text in texts)

    detail.get_by_role("button", name="Copy: Take git's").click()
    expect(detail.get_by_role("button", name="Copy: Take git's")).to_be_focused()
    copied = eventually(lambda: detail.evaluate("navigator.clipboard.readText()"))
    gitsync(*shlex.split(copied)[1:], expect=3)
    gitsync("resolve", ns, f"Secret/{ns}/db", "--take", "live", expect=0)
    expect(page.locator("#standing")).to_have_text("Synced")
    expect(detail.locator("#conflicts")).to_have_count(0)

    expect(page.locator("#q")).to_be_focused()
    expect(page.locator("#q")).to_have_value("configmap we")
    assert loads == []

    page.locator("#q").fill("role")
    rows.get_by_role("link", name="Role").click()
    expect(page.locator("h1")).to_have_text(f"Role {odd_name}")
    assert complaints == []
    assert all(url.startswith(f"http://{address}/") for url in requested)


def test_the_search_and_the_filter_agree_and_survive_the_breadcrumb(gitsync, kube, repo, ns, page):
    here = ("-n", ns, "--trusted-namespace", ns)
    repo.commit({f"{name}.yaml": config_map(ns, name, A="1") for name in ("web-a", "web-b", "db")})
    gitsync("sync", "shop", "--repo", repo, *here, expect=0)
    for name in ("web-a", "db"):
        kube.set_data(f"ConfigMap/{ns}/{name}", {"A": "2"})
    gitsync("sync", "shop", *here, expect=0)
    page.goto(serve_ui(gitsync, *here))
    page.locator("#q").fill("sho")
    page.locator("#filter-edited").click()
    expect(page.locator("#filter-edited")).to_have_attribute("aria-current", "true")
    page.locator("#syncs").get_by_role("link", name="shop").click()

    expect(page.locator("#filter-all")).to_have_text("all 3")
    page.evaluate(TYPE_AND_CLICK_AT_ONCE)
    rows = page.locator("#object-table tbody tr")
    expect(rows).to_have_count(1)
    expect(page.locator("#filters a")).to_have_text(["all 2", "edited 1"])
    rows.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("ConfigMap web-a")
    expect(page.get_by_role("link", name="Drop the edit")).to_have_count(0)

    page.set_viewport_size(PHONE)
    for button in page.locator("button").all():
        assert min(button.bounding_box()[side] for side in ("width", "height")) >= 44, button.inner_text()

    page.locator("#back-to-sync").click()
    expect(page.locator("#q")).to_have_value("web")
    expect(rows).to_have_count(1)
    page.get_by_role("link", name="gitsync", exact=True).click()
    expect(page.locator("#q")).to_have_value("sho")
    expect(page.locator("#filter-edited")).to_have_attribute("aria-current", "true")
