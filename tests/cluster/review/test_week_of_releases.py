"""A team's week with staging and production: one controller, a real Gitea, and no CI."""

import pytest

from gitsync.sandbox.pods import FATE
from tests.support.controllers import complaints_of
from tests.support.kube_objects import config_map, container, deployment, secret


@pytest.mark.long
def test_a_change_is_reviewed_promoted_frozen_hotfixed_and_rolled_back(gitsync, gitea, project, kube, eventually, ns):
    staging, production = f"{ns}-staging", f"{ns}-production"
    settings, in_staging = f"ConfigMap/{production}/web", f"gitsync/{ns}/staging"
    flags = ("--namespace", ns, "--trusted-namespace", ns)

    def web(namespace, image, **spec):
        body = deployment(namespace, "web", image=image, replicas=1)
        return {f"{namespace}/web.yaml": body | {"spec": body["spec"] | spec}}

    def image(namespace):
        return container(kube.get(f"Deployment.apps/{namespace}/web"))["image"]

    def reach(name, reason, applied):
        def status():
            found = kube.get(f"Sync.gitsync.dev/{ns}/{name}")["status"]
            [ready] = [each for each in found["conditions"] if each["type"] == "Ready"]
            assert reason in f"{ready['reason']}: {ready['message']}" and found["applied"]["commit"] == applied, found
            return found

        return eventually(status)

    def states(commit):
        return dict(project.statuses(commit))

    def journal(name):
        return gitsync("log", name, "-o", "json", *flags, expect=0).json["events"]

    def merge(number):
        eventually(lambda: project.call("POST", f"/pulls/{number}/merge", {"Do": "squash"}) == "")
        project.repo.git("switch", "--quiet", "main")
        project.repo.git("pull", "--quiet", project.remote(), "main")
        return project.repo.head

    files = {f"{production}/settings.yaml": config_map(production, "web", pool="10")}
    first = project.push(files | web(staging, "app:1") | web(production, "app:1"))
    kube.namespace(ns)
    kube.apply(secret(ns, "git", token=gitea.token))
    common = ("--repo", project.url, "--git-secret", "git", "--interval", "500ms", "--reviews", *flags)
    gitsync("sync", "staging", "--path", staging, *common, expect=0)
    own = ("--path", production, "--auto-capture", "--on-failure", "rollback")
    gitsync("sync", "production", *own, *common, expect=0)
    kube.patch(f"Sync.gitsync.dev/{ns}/production", {"spec": {"after": {"statuses": [in_staging]}}})
    controller = gitsync.start("run", *flags)

    # The controller reviews a pull request, in one comment for both Syncs.
    head = project.push(web(staging, "app:pending") | web(production, "app:2"), "topic", start="main")
    number = project.open("topic")
    [comment] = eventually(lambda: project.comments(number))
    assert f"waits until the commit is green in {in_staging}" in comment["body"]
    assert "Plan for 2 Syncs" in comment["body"] and "app:2" in comment["body"]
    eventually(lambda: states(head) == {f"gitsync/review/{ns}/{name}": "success" for name in ("staging", "production")})
    reach("production", "Synced", first)

    # Staging takes the merge. Until its pod is up, production waits.
    second = merge(number)
    reach("staging", "Progressing", second)
    assert reach("production", "which is pending", first)["desired"]["commit"] == second
    plan = gitsync("plan", "production", *flags).output
    assert f"waits for the status {in_staging} of {second[:7]}, which is pending" in plan

    # Then it waits for a freeze, though staging is green.
    gitsync("freeze", "production", "--reason", "The sale", *flags, expect=0)
    [pod] = eventually(lambda: [each for each in kube.list("Pod", staging) if "pending" in str(each["spec"])])
    kube.annotate(f"Pod/{staging}/{pod['metadata']['name']}", FATE, "ready")
    eventually(lambda: states(second)[in_staging] == "success")

    # A hotfix during the freeze becomes a pull request, which says why and holds nothing else.
    kube.set_data(settings, {"pool": "50"})
    eventually(lambda: journal("production")[-1]["kind"] == "capture")
    gitsync("note", "production", settings, "More for the sale", *flags, expect=0)
    [hotfix] = eventually(lambda: [p for p in project.call("GET", "/pulls?state=open") if "the sale" in p["body"]])
    eventually(lambda: journal("production")[-1]["kind"] == "capture")
    changed = project.call("GET", f"/pulls/{hotfix['number']}.diff").splitlines()
    assert [line.split() for line in changed if line[:2] in ("- ", "+ ")] == [
        ["-", '"pool":', '"10"'],
        ["+", '"pool":', '"50"'],
    ]
    reach("production", "Frozen", first)
    eventually(lambda: "waits for a thaw" in project.comments(hotfix["number"])[0]["body"])  # it is reviewed too
    assert image(production) == "app:1"
    gitsync("thaw", "production", *flags, expect=0)
    eventually(lambda: states(second)[f"gitsync/{ns}/production"] == "success")
    assert image(production) == "app:2"

    # A release that is fine in staging fails in production, and is taken back. The hotfix stays.
    bad = project.push(web(staging, "app:3") | web(production, "app:pending", progressDeadlineSeconds=1))
    eventually(lambda: states(bad)[f"gitsync/{ns}/production"] == "failure")
    eventually(lambda: reach("production", "Synced", second)["rollback"]["refCommit"] == bad)
    assert (image(staging), image(production), kube.data(settings)) == ("app:3", "app:2", {"pool": "50"})
    assert [pull["number"] for pull in project.call("GET", "/pulls?state=open")] == [hotfix["number"]]

    # The journal tells it all. Whether the last release had to wait for staging is a matter of timing.
    events = [each for each in journal("production") if (each["kind"], each["commit"]) != ("wait", bad)]
    story = [
        ("settings", "", "created the Sync"),
        ("release", first, ""),
        ("wait", second, in_staging),
        ("freeze", "", "The sale"),
        ("wait", second, "waits for a thaw"),
        ("edit", "", ""),
        ("capture", "", f"opened {hotfix['html_url']}"),
        ("note", "", "More for the sale"),
        ("capture", "", f"updated {hotfix['html_url']}"),
        ("thaw", "", ""),
        ("release", second, f"(#{number})"),
        ("release", bad, ""),
        ("failure", bad, "ProgressDeadlineExceeded"),
        ("rollback", second, f"back from {bad[:7]}"),
        ("release", second, ""),
    ]
    assert [(each["kind"], each["commit"]) for each in events] == [(kind, commit) for kind, commit, _ in story]
    for event, (*_, words) in zip(events, story, strict=True):
        assert words in event["text"]
    assert [each["time"] for each in events] == sorted(each["time"] for each in events)
    by = {each["kind"]: each["by"] for each in events}
    assert [by[kind] for kind in ("freeze", "edit", "capture", "rollback")] == ["gitsync", "kubectl-edit", "", ""]
    releases = [each for each in journal("staging") if each["kind"] == "release"]
    assert [each["commit"] for each in releases] == [first, second, bad] and "ada" in releases[1]["author"]

    complaints = complaints_of(controller, ns)
    assert complaints, "the failed rollout is logged"
    assert all("ProgressDeadlineExceeded" in each or "HealthFailed" in each for each in complaints), complaints
    controller.stop()
    for name in ("staging", "production"):
        kube.delete(f"Sync.gitsync.dev/{ns}/{name}")
