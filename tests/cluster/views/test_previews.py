"""An action does what its page has shown, or nothing."""

import html
import re

import httpx
import pytest

from tests.support.browsing import serve_ui
from tests.support.chart_servers import chart_files
from tests.support.hooks import argo, pod
from tests.support.kube_objects import config_map, secret
from tests.support.waiting import eventually


class Shown:
    """A page, and the form on it."""

    def __init__(self, http, reply):
        self._http, self.url, self.code, self.source = http, reply.url, reply.status_code, reply.text
        self.text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", reply.text.partition("<main")[2])).split())

    def __repr__(self):
        return f"{self.code} {self.text}"

    def __contains__(self, words):
        return words in self.text

    def agree(self, **typed):
        form = dict(re.findall(r'name="(token|fingerprint)" value="(\w+)"', self.source))
        assert "fingerprint" in form, self
        return Shown(self._http, self._http.post(self.url, data=form | typed))


@pytest.fixture
def here(ns):
    return "-n", ns, "--trusted-namespace", ns


@pytest.fixture
def show(gitsync, ns, here):
    """`show("shop/actions/sync")` opens that page of a Sync. No page may fail."""
    url = serve_ui(gitsync, "--allow-actions", *here)
    with httpx.Client(trust_env=False, timeout=120) as http:

        def get(path, **parameters):
            shown = Shown(http, http.get(f"{url}/syncs/{ns}/{path}", params=parameters))
            assert shown.code not in (500, 503) and "No such Sync" not in shown and "a bug in" not in shown, shown
            return shown

        yield lambda path, **parameters: eventually(lambda: get(path, **parameters), 20)


def test_other_values_are_refused_and_random_ones_are_not(gitsync, kube, repo, ns, here, show, marker):
    def page(text):
        return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: page}}\ndata: {{{text}}}\n"

    made = config_map(ns, "made", A=f'${{{{ configmap("{ns}/input", "A") }}}}')
    made["metadata"]["annotations"] = {"gitsync.dev/template": "true"}
    chart = {"apiVersion": "gitsync.dev/v1", "kind": "Chart", "metadata": {"name": "c", "namespace": ns}}
    kube.apply(config_map(ns, "input", A="first"))
    files = {"made.yaml": made, "db.yaml": secret(ns, "db", key=f"{marker}-1")}
    repo.commit(files | {"c.yaml": chart | {"spec": {"source": {"path": "c"}}}} | chart_files("c", {"a": page("A: a")}))
    gitsync("sync", "shop", "--repo", repo, *here, expect=0)

    kube.set_data(f"ConfigMap/{ns}/input", {"A": "second"})
    asked = show("shop/actions/sync")
    assert "first → second" in asked
    kube.set_data(f"ConfigMap/{ns}/input", {"A": "third"})
    refused = asked.agree()
    assert refused.code == 409 and "first → third" in refused and kube.data(f"ConfigMap/{ns}/made") == {"A": "first"}

    changes = {"c/templates/a": page("A: a, B: x{{ randAlpha 20 }}"), "db.yaml": secret(ns, "db", key=f"{marker}-2")}
    commit = repo.commit(changes, f"Rotate\n\nIt was {marker}-1")
    asked = show("shop/actions/sync")
    done = asked.agree()
    assert "The pass has run" in done and "B" in kube.data(f"ConfigMap/{ns}/page")
    pages = [asked, done, show(f"shop/releases/{commit}"), show("shop/journal"), show("shop/actions/rollback")]
    assert all(f"Secret/{ns}/db" in each for each in pages)
    assert [each for each in pages if marker.is_in(each.source)] == []


def test_a_preview_follows_a_freeze_a_broken_source_and_observe_mode(gitsync, kube, repo, ns, here, show):
    web = f"ConfigMap/{ns}/web"
    for value in "12":
        commit = repo.commit({"web.yaml": config_map(ns, "web", A=value)})
        gitsync("sync", "shop", "--repo", repo, *here, expect=0)
    assert "It is rolled back" in show("shop/actions/rollback").agree() and kube.data(web) == {"A": "1"}
    assert "It is frozen" in show("shop/actions/freeze").agree()

    forth = show("shop/actions/rollback", commit=commit)
    assert "1 → 2" in forth and forth.agree().code == 200 and kube.data(web) == {"A": "2"}
    new = repo.commit({"web.yaml": config_map(ns, "web", A="3")})
    assert "is no earlier release but a new one" in show("shop/actions/rollback", commit=new)
    held = show("shop/actions/sync")
    assert "It would write no object" in held and "waits for a thaw" in held

    repo.commit({"web.yaml": "{"})
    broken = show("shop/actions/thaw")
    assert "What it would write cannot be shown" in broken and "web.yaml" in broken
    assert "It is thawed" in broken.agree()

    repo.commit({"web.yaml": config_map(ns, "web", A="4")})
    gitsync("sync", "shop", "--mode", "observe", *here)
    observed = show("shop/actions/sync")
    assert "It would write no object" in observed and "only observes" in observed


@pytest.mark.parametrize("asked_of", ["root", "child"])
def test_deleting_a_child_that_leaves_shows_the_objects_and_edits_that_go(
    gitsync, kube, repo, ns, here, show, asked_of
):
    web, child = f"ConfigMap/{ns}/web", f"Sync.gitsync.dev/{ns}/child"
    spec = {"repo": str(repo), "path": "child", "onDelete": "prune"}
    declared = {"apiVersion": "gitsync.dev/v1", "kind": "Sync", "metadata": {"namespace": ns, "name": "child"}}
    objects = [config_map(ns, "web", A="git"), config_map(ns, "plain")]
    repo.commit({"root/c.yaml": declared | {"spec": spec}, "root/a.yaml": config_map(ns, "a"), "child/a.yaml": objects})
    gitsync("sync", "root", "--repo", repo, "--path", "root", "--recursive", *here, expect=0)
    kube.set_data(web, {"A": "hotfix"})
    repo.commit({"root/c.yaml": None})
    gitsync("sync", "root", *here, expect=3)

    assert "It would write no object" in show("child/actions/sync")  # and does not bring `plain` back
    asked = show(f"{asked_of}/actions/resolve", object=child if asked_of == "root" else web, take="git")
    assert f"delete {web}" in asked and "These edits go with it: data.A git → hotfix" in asked
    kube.set_data(web, {"A": "newer"})
    refused = asked.agree()
    assert refused.code == 409 and kube.data(web) == {"A": "newer"}
    assert refused.agree().code == 200 and kube.get(web) is None


def test_what_waits_for_a_failed_hook_is_not_promised(gitsync, repo, ns, here, show):
    repo.commit({"all.yaml": [pod("migrate", argo("PreSync"), "job:fail"), config_map(ns, "web")]})
    gitsync("sync", "shop", "--repo", repo, "--target-namespace", ns, *here, expect=1)
    assert f"Not at once, since it waits for the hook Pod/{ns}/migrate" in show("shop/actions/sync")
    assert f"Run Pod/{ns}/migrate again?" in show("shop/actions/resolve", object=f"Pod/{ns}/migrate", take="git")


def test_odd_addresses_and_unusual_syncs_get_a_page(gitsync, kube, repo, ns, here, show):
    web = f"ConfigMap/{ns}/web"
    repo.commit({"web.yaml": config_map(ns, "web", A="1")})
    gitsync("sync", "shop", "--repo", repo, *here, expect=0)
    specs = {
        "pending": {"repo": "/none"},
        "invalid": {"repo": "https://me:hunter2@[/a", "interval": "0s", "path": ".."},
    }
    for name, spec in specs.items():
        metadata, spec = {"namespace": ns, "name": name}, spec | {"manual": True}
        kube.apply({"apiVersion": "gitsync.dev/v1", "kind": "Sync", "metadata": metadata, "spec": spec})
    verbs = ("sync", "rollback", "capture", "freeze", "thaw", "resume", "note", "resolve", "nothing")
    paths = ("", "/journal", f"/objects/{web}", "/releases/0000000", *(f"/actions/{verb}" for verb in verbs))
    for name in specs:
        assert [path for path in paths if "hunter2" in show(name + path, take="git").source] == []
    for odd in ("--help", "a\0b", "é \n", "[", "a/..", f"{web}?x", f"ConfigMap/{ns}/..", "./a/b", "x" * 5000):
        show("shop", page=odd, q=odd, state=odd, syncs=odd, objects=odd)
        assert show("shop/actions/rollback", commit=odd).code in (400, 409)
        assert show("shop/actions/resolve", object=odd, take="git").code >= 400
        assert show("shop/actions/resolve", object=web, field=odd, take="git").code in (400, 409)
    freeze = show("shop/actions/freeze")
    forms = ({"for": "soon"}, {"for": "0s"}, {"text": "x" * 1000}, {"text": "x" * 20_000})
    assert [freeze.agree(**typed).code for typed in forms] == [400, 409, 409, 413]
