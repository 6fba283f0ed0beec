"""`reviews` and `autoCapture`, with real controllers on a real Gitea."""

import hmac

import pytest

from tests.support.controllers import Syncs, complaints_of, http_status
from tests.support.kube_objects import config_map, secret
from tests.support.trees import child

PASSWORD = "m4rker-of-the-controller"


@pytest.mark.long
def test_two_replicas_keep_one_comment_for_all_syncs_and_follow_the_branch_and_live_edits(
    gitsync, gitea, project, kube, eventually, ns
):
    def sync(name, **spec):
        spec = {"repo": project.url, "gitSecret": "git", "path": name, "interval": "1h", **spec}
        metadata = {"namespace": ns, "name": name}
        return {"apiVersion": "gitsync.dev/v1", "kind": "Sync", "metadata": metadata, "spec": spec}

    def statuses(commit):
        prefix = f"gitsync/review/{ns}/"
        return sorted((context.removeprefix(prefix), state) for context, state in project.statuses(commit))

    def comment_with(text):
        [comment] = eventually(lambda: (found := project.comments(number)) and text in found[0]["body"] and found)
        return comment["body"]

    def announce():
        signature = hmac.digest(b"key", b"{}", "sha256").hex()
        headers = {"X-Gitea-Event": "pull_request", "X-Gitea-Signature": signature}
        eventually(lambda: http_status(replicas[0], f"/hooks/{ns}/root", b"{}", **headers) == 202)

    def push(files):
        head = project.push(files, "topic")
        eventually(lambda: project.call("GET", f"/pulls/{number}")["head"]["sha"] == head)
        announce()
        return head

    files = {f"{name}/all.yaml": config_map(ns, name, a="1") for name in ("api", "idle", "web")}
    project.push(files | {"root/web.yaml": sync("web")})
    kube.namespace(ns)
    kube.apply(secret(ns, "git", token=gitea.token, webhook="key"))
    flags = ("--namespace", ns, "--trusted-namespace", ns)
    first = ("--repo", project.url, "--git-secret", "git", "--path", "api", "--interval", "1h", "--reviews")
    gitsync("sync", "api", *first, *flags, expect=0)
    for name in ("idle", "root"):
        kube.apply(sync(name, reviews=True))
    changed = {f"{name}/all.yaml": config_map(ns, name, a="2") for name in ("api", "web")}
    head = project.push(changed, "topic", start="main")
    number = project.open("topic")
    replicas = [gitsync.start("run", *flags) for _ in range(2)]

    body = comment_with("#### `web`")
    assert "Plan for 2 Syncs" in body and "#### `api`" in body and "idle" not in body
    eventually(lambda: set(statuses(head)) == {(name, "success") for name in ("api", "idle", "root", "web")})

    eventually(lambda: kube.data(f"ConfigMap/{ns}/web"))
    kube.set_data(f"ConfigMap/{ns}/web", {"a": "hotfix"})
    comment_with("! live: hotfix")
    eventually(lambda: ("web", "failure") in statuses(head))
    kube.set_data(f"ConfigMap/{ns}/web", {"a": "second"})  # the Sync's status stays as it is
    comment_with("! live: second")

    head = push(files | {"README.md": "Only this is left."})
    comment_with("**No changes** for")
    eventually(lambda: statuses(head) == [(name, "success") for name in ("api", "idle", "root", "web")])

    for replica in replicas:
        replica.stop()
    for name in ("api", "idle", "root", "web"):
        kube.delete(f"Sync.gitsync.dev/{ns}/{name}")


def test_one_pull_request_follows_the_edits_and_respects_what_people_do_to_it(
    gitsync, gitea, project, kube, eventually, ns
):
    name, branch = f"ConfigMap/{ns}/web", f"gitsync/capture/gitsync-system/{ns}-web"

    def states():
        return [pull["state"] for pull in reversed(project.call("GET", "/pulls?state=all"))]

    def proposed():
        return project.call("GET", f"/raw/web/all.yaml?ref={branch}")

    def start():
        return gitsync.start("run", f"{ns}-web")

    project.push(
        {
            "root/web.yaml": child(ns, "web", project.url, gitSecret=ns),
            "web/all.yaml": [config_map(ns, "web", a="1", b="1"), secret(ns, "db", password="old-password")],
        }
    )
    kube.apply(secret("gitsync-system", ns, token=gitea.token))
    root = ("--repo", project.url, "--git-secret", ns, "--path", "root", "--auto-capture")
    gitsync("sync", ns, *root, "--recursive", expect=0)
    assert kube.get(Syncs(kube).name(f"{ns}-web"))["spec"]["autoCapture"] is True
    controller = start()

    kube.set_data(name, {"a": "first"})
    eventually(lambda: states() == ["open"] and "first" in proposed())
    kube.set_data(name, {"a": "1"})
    eventually(lambda: states() == ["closed"])

    kube.set_data(f"Secret/{ns}/db", {"password": PASSWORD})
    kube.set_data(name, {"a": "first"})
    eventually(lambda: states() == ["closed", "open"])
    text = project.call("GET", "/pulls/2")["body"]
    assert "could not be written" in text and PASSWORD not in text + proposed() and "old-password" in proposed()

    # A person turns it down, and a later controller knows.
    project.call("PATCH", "/pulls/2", {"state": "closed"})
    project.call("DELETE", f"/branches/{branch}")
    controller.stop()
    controller = start()
    controller.wait_for("are not proposed again")
    kube.set_data(name, {"b": "second"})
    eventually(lambda: states() == ["closed", "closed", "open"] and "second" in proposed())

    project.repo.git("fetch", "--quiet", project.remote(), branch)
    theirs = project.push({"NOTES.md": "Why."}, branch, start="FETCH_HEAD")
    kube.set_data(name, {"b": "third"})
    [comment] = eventually(lambda: project.comments(3))
    assert "left as it is" in comment["body"] and project.call("GET", f"/branches/{branch}")["commit"]["id"] == theirs
    assert PASSWORD not in controller.output
    assert not complaints_of(controller, ns)
    controller.stop()
    kube.delete(Syncs(kube).name(ns))
    kube.delete(Syncs(kube).name(f"{ns}-web"))
