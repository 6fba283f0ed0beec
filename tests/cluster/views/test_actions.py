"""Acting from the dashboard, on loopback with one's own credentials, and beyond it after signing in at a real Gitea."""

import re
import time

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect

from tests.support import pods
from tests.support.browsing import look, serve_ui
from tests.support.kube_objects import config_map, deployment, secret
from tests.support.waiting import eventually


@pytest.fixture
def here(ns):
    return "-n", ns, "--trusted-namespace", ns


def press(page, link, button=None, within="main"):
    """Asks for an action, and with `button` agrees to it."""
    page.locator(within).get_by_role("link", name=f"{link}…").first.press("Enter")
    expect(page.locator("#confirm")).to_be_visible()
    if button:
        agree(page, button)


def agree(page, button):
    page.get_by_role("button", name=button, exact=True).press("Enter")
    expect(page.locator("#done")).to_be_visible()
    page.get_by_role("link", name="Back to").press("Enter")
    expect(page.locator("#standing")).to_be_visible()


def form_of(page_text):
    return dict(re.findall(r'name="(token|fingerprint)" value="(\w+)"', page_text))


@pytest.mark.long
def test_each_action_shows_what_it_will_do_and_does_just_that(gitsync, gitea, project, kube, ns, here, page):
    def commit(**data):
        return project.push({"web.yaml": config_map(ns, "web", **data)})

    web = f"ConfigMap/{ns}/web"
    first = commit(A="1", B="1")
    kube.apply(secret(ns, "git", token=gitea.token))
    gitsync("sync", "shop", "--repo", project.url, "--git-secret", "git", "--manual", *here, expect=0)
    sync_url = f"{serve_ui(gitsync, '--allow-actions', *here)}/syncs/{ns}/shop"

    commit(A="2", B="1")
    page.goto(sync_url)
    look(page, "sync-actions")
    press(page, "Sync now")
    expect(page.locator("#preview :is(del, ins)")).to_have_text(["1", "2"])
    second = commit(A="3", B="1")
    page.get_by_role("button", name="Sync now").click()
    expect(page.locator("#changed")).to_contain_text("has changed since the page was drawn, so nothing was done")
    assert kube.data(web)["A"] == "1"
    look(page, "action-changed")
    agree(page, "Sync now")
    assert kube.data(web)["A"] == "3"

    press(page, "Roll back")
    expect(page.locator("h1")).to_have_text(f"Roll shop back to {first[:7]}?")
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#done")).to_have_text("It is rolled back")
    look(page, "action-done")
    page.goto(f"{sync_url}/releases/{second}")
    expect(page.locator("#forge")).to_have_attribute("href", f"{project.url.removesuffix('.git')}/commit/{second}")
    assert kube.data(web)["A"] == "1"
    page.goto(sync_url)
    press(page, "Suspend", "Suspend")
    expect(page.locator("#standing")).to_have_text("Suspended")
    press(page, "Resume")
    expect(page.locator("#preview :is(del, ins)")).to_have_text(["1", "3"])
    agree(page, "Resume")

    # From here on a controller carries the requests out.
    gitsync.start("run", "shop", "--interval", "500ms", *here).wait_for("took the Lease")
    press(page, "Freeze")
    page.get_by_label("Reason").fill("The <b>sale</b>")
    page.get_by_label("For how long?").fill("2h")
    look(page, "action-freeze")
    agree(page, "Freeze")
    kube.set_data(web, {"A": "hotfix", "B": "hotfix"})
    commit(A="4", B="1")
    expect(page.locator("#attention")).to_contain_text(re.compile(r"waits for a thaw.*\(The <b>sale</b>\)"))
    press(page, "Thaw", "Thaw")

    page.goto(f"{sync_url}/objects/{web}")
    press(page, "Add a note")
    page.keyboard.type("For the sale")
    agree(page, "Save the note")
    expect(page.locator("#edits .note")).to_contain_text("For the sale")
    look(page, "object-actions")
    press(page, "Take git's")
    expect(page.locator("#preview :is(del, ins)")).to_have_text(["hotfix", "4"])
    kube.set_data(web, {"A": "a newer hotfix"})
    page.get_by_role("button", name="Take git's").click()
    expect(page.locator("#preview :is(del, ins)")).to_have_text(["a newer hotfix", "4"])
    assert kube.data(web)["A"] == "a newer hotfix"
    agree(page, "Take git's")
    assert kube.data(web) == {"A": "4", "B": "hotfix"}

    press(page, "Save to git")
    expect(page.locator("#captured")).to_contain_text("data.B web.yaml")
    assert project.call("GET", "/pulls") == []
    look(page, "action-capture")
    page.get_by_role("button", name="Open the pull request").click()
    expect(page.locator("#pull-request")).to_be_visible()
    [pull] = project.call("GET", "/pulls")
    assert page.locator("#pull-request").get_attribute("href") == pull["html_url"] and "For the sale" in pull["body"]

    events = gitsync("log", "shop", "-o", "json", *here, expect=0).json["events"]
    deeds = {"sync", "rollback", "suspend", "resume", "freeze", "thaw", "note", "decision", "capture"}
    assert {(each["kind"], each["by"]) for each in events if each["kind"] in deeds} == {(d, "gitsync") for d in deeds}


def test_an_action_is_refused_from_another_site_without_the_flag_and_beyond_loopback(gitsync, kube, repo, ns, here):
    repo.commit({"web.yaml": config_map(ns, "web")})
    gitsync("sync", "shop", "--repo", repo, *here, expect=0)
    for command in (("ui", "--listen", "0.0.0.0:0"), ("run", "--listen", "127.0.0.1:0", "--ui", "0.0.0.0:0")):
        assert "--allow-actions needs sign-in" in gitsync(*command, "--allow-actions", expect=2).stderr
    assert "--oidc-client-id and" in gitsync("ui", "--oidc-issuer", "https://example.com", expect=2).stderr

    gitsync.env["GITSYNC_UI_HOSTS"] = "sync.example.com"
    path = f"/syncs/{ns}/shop/actions/suspend"
    url, read_only = serve_ui(gitsync, "--allow-actions", *here) + path, serve_ui(gitsync, *here) + path
    with httpx.Client(trust_env=False, timeout=60) as http:
        form = eventually(lambda: form_of(http.get(url).text))
        refused = {
            "another site": http.post(url, data=form, headers={"Origin": "http://127.0.0.1:1"}),
            "from another site": http.post(url, data=form, headers={"Sec-Fetch-Site": "same-site"}),
            "not drawn by this dashboard": http.post(url, data=form | {"token": "0" * 64}),
            "only at a loopback address": http.post(url, data=form, headers={"Host": "sync.example.com"}),
            "--allow-actions": http.get(read_only),
        }
        assert [why for why, reply in refused.items() if reply.status_code != 403 or why not in reply.text] == []
        assert http.post(read_only, data=form).status_code == 403
        assert http.get(url.replace("suspend", "resolve?object=x&take=git")).status_code == 400
        assert not kube.get(f"Sync.gitsync.dev/{ns}/shop")["spec"].get("suspend")
        assert http.post(url, data=form).status_code == 200
        assert kube.get(f"Sync.gitsync.dev/{ns}/shop")["spec"]["suspend"]


def test_rbac_decides_what_each_person_who_signs_in_sees_and_does(gitsync, gitea, kube, repo, ns, here, page, tmp_path):
    def grant(name, subject, verbs, group, *resources, namespace=ns):
        metadata, api = {"namespace": namespace, "name": name}, {"apiVersion": "rbac.authorization.k8s.io/v1"}
        rule = {"apiGroups": [group], "resources": list(resources), "verbs": verbs}
        kube.apply({**api, "kind": "Role", "metadata": metadata, "rules": [rule]})
        binding = {"roleRef": {"kind": "Role", "name": name}, "subjects": [subject]}
        kube.apply({**api, "kind": "RoleBinding", "metadata": metadata, **binding})

    other, eve = f"{ns}-other", {"kind": "User", "name": "eve@example.com"}
    repo.commit({"web.yaml": config_map(ns, "web", A="1"), "app.yaml": deployment(ns, "app", replicas=1)})
    gitsync("sync", "shop", "--repo", repo, "--wait", *here, expect=0)
    kube.set_data(f"ConfigMap/{ns}/web", {"A": "for-few-eyes"})
    gitsync("sync", "shop", *here, expect=0)
    hidden = {"metadata": {"namespace": other, "name": "not-hers"}, "spec": {"repo": "/none", "manual": True}}
    kube.apply({"apiVersion": "gitsync.dev/v1", "kind": "Sync", **hidden})
    gitea.call("POST", "/orgs", {"username": f"{ns}-oncall"}, "eve")

    address = gitsync.free_address()
    url, sync_url = f"http://{address}", f"http://{address}/syncs/{ns}/shop"
    client = gitea.call(
        "POST",
        "/user/applications/oauth2",
        {"name": ns, "redirect_uris": [f"{url}/auth/callback"], "confidential_client": True},
    )
    (tmp_path / "secret").write_text(f"{client['client_secret']}\r\n")
    oidc = (
        "--oidc-issuer",
        gitea.url,
        "--oidc-client-id",
        client["client_id"],
        "--oidc-client-secret-file",
        tmp_path / "secret",
    )
    ui = gitsync.start("ui", "-A", "--listen", address, "--allow-actions", *oidc, "--trusted-namespace", ns)
    ui.wait_for(address)

    page.goto(sync_url)
    page.locator("#user_name").fill("eve")
    page.locator("#password").fill(gitea.password)
    page.locator("#password").press("Enter")
    page.get_by_role("button", name="Authorize Application").click()
    expect(page.locator("#refusal")).to_contain_text(f"does not let eve@example.com get Sync.gitsync.dev/{ns}/shop")
    look(page, "refusal")

    grant("see", {"kind": "Group", "name": f"{ns}-oncall"}, ["get", "list"], "gitsync.dev", "syncs")
    expect(page.locator("#object-table tbody tr")).to_have_count(2)
    assert "for-few-eyes" not in page.content() and "Sync now" not in page.content()
    seen = {
        path: page.request.get(url + path) for path in ("/", f"/syncs/{other}/not-hers", f"/syncs/{ns}/shop/journal")
    }
    assert [each.status for each in seen.values()] == [200, 403, 200] and "shop" in seen["/"].text()
    assert "not-hers" not in seen["/"].text() and not any("for-few-eyes" in each.text() for each in seen.values())
    assert "let eve@example.com get ConfigMap" in page.request.get(f"{sync_url}/objects/ConfigMap/{ns}/web").text()
    assert "let eve@example.com patch Sync" in page.request.get(f"{sync_url}/actions/freeze").text()

    grant("act", eve, ["patch"], "gitsync.dev", "syncs")
    grant("maps", eve, ["get"], "", "configmaps")
    grant("apps", eve, ["get"], "apps", "deployments")
    expect(page.locator("#journal")).to_contain_text("for-few-eyes")
    look(page, "sync-signed-in")
    press(page, "Freeze", "Freeze")
    expect(page.locator("#journal li").first).to_contain_text("freeze by eve@example.com")
    page.goto(f"{sync_url}/objects/Deployment.apps/{ns}/app")
    expect(page.locator("#pods")).to_contain_text("eve@example.com may not list pods")
    grant("pods", eve, ["list"], "", "pods")
    expect(page.locator("#pods tbody .name")).to_have_text(
        pods.pods_of(kube, f"Deployment.apps/{ns}/app")[0]["metadata"]["name"]
    )
    kube.delete(f"RoleBinding.rbac.authorization.k8s.io/{ns}/see")
    expect(page.locator("h1")).to_have_text("You lack a right")

    cookies = page.context.cookies(url)
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("You have signed out")
    page.context.add_cookies(cookies)
    assert page.request.get(url, headers={"X-Refresh": "1"}).status == 401

    # Tokens with the provider's own key and keys of others. Only a real sign-in would need an hour to expire.
    key = (gitea.folder / "data" / "jwt" / "private.pem").read_bytes()
    [published] = httpx.get(f"{gitea.url}/login/oauth/keys", trust_env=False).json()["keys"]

    def bearer(key=key, **changes):
        claims = {"iss": gitea.url, "aud": client["client_id"], "sub": "3", "email": "eve@example.com"}
        claims |= {"iat": int(time.time()) - 600, "exp": int(time.time()) + 600, **changes}
        return {"Authorization": f"Bearer {jwt.encode(claims, key, 'ES256', {'kid': published['kid']})}"}

    foreign = "is not one that"
    refusals = [
        (401, "has expired", bearer(exp=int(time.time()) - 300)),
        (401, foreign, bearer(aud="another-client")),
        (401, foreign, bearer(iss="https://elsewhere.example.com")),
        (401, foreign, bearer(ec.generate_private_key(ec.SECP256R1()))),
        (401, foreign, {"Authorization": "Bearer nonsense"}),
        (401, "has not verified", bearer(email_verified=False)),
        (401, "keeps the user name", bearer(email="system:admin")),
        (403, "You lack a right", bearer(groups=["system:masters"])),
    ]
    for code, why, headers in refusals:
        reply = httpx.get(sync_url, headers=headers, trust_env=False, timeout=60)
        assert (reply.status_code, why in reply.text) == (code, True), reply.text
    assert "did not begin in this browser" in httpx.get(f"{url}/auth/callback?code=a&state=b", trust_env=False).text

    grant("see", eve, ["get"], "gitsync.dev", "syncs")
    page.set_extra_http_headers(bearer())
    page.goto(sync_url)
    expect(page.locator("h1")).to_have_text("shop")
    page.set_extra_http_headers(bearer(exp=int(time.time()) - 1))
    expect(page.locator("h1")).to_have_text("Your sign-in has expired")
    assert client["client_secret"] not in ui.output and "Traceback" not in ui.output
