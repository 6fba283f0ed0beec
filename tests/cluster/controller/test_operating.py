"""Steering a running controller, and what it does with a revision that it cannot take."""

import shutil

import pytest

from gitsync.model.marks import DEFAULT_NAMESPACE
from tests.support.controllers import Syncs
from tests.support.git_servers import public, ssh_key
from tests.support.kube_objects import config_map, deployment
from tests.support.waiting import eventually


@pytest.fixture
def syncs(kube) -> Syncs:
    return Syncs(kube)


@pytest.fixture
def command(gitsync, plane, ns):
    """As another user than the controller, so that the audit log tells who wrote."""

    def run(name: str, *options: object, expect: int = 0):
        return gitsync(
            name, ns, *options, "-o", "json", "--kubeconfig", plane.kubeconfig_for("gitsync-2"), expect=expect
        ).json

    return run


def test_observe_resolve_rotate_suspend_and_resume(gitsync, kube, repo, ns, audit, syncs, command, ask):
    web, password = f"ConfigMap/{ns}/web", f"Secret/{ns}/db"
    metadata = {"namespace": ns, "name": "db", "annotations": {"gitsync.dev/template": "true"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"p": '${{ password("db") }}'}}
    repo.commit({"web.yaml": config_map(ns, "web", level="info"), "db.yaml": secret})
    controller = gitsync.start("run", ns, "--repo", repo, "--interval", "1h", "--mode", "observe")
    status = eventually(lambda: syncs.status(ns))
    assert status["counts"]["held"] == 2 and "applied" not in status
    assert "only observes" in str(command("rollback", expect=2))
    assert audit.written() == []

    assert command("sync", "--mode", "apply")["phase"] == "Synced"
    first = kube.data(password)["p"]
    audit.mark()
    command("rotate", "db")
    assert kube.data(password)["p"] != first
    assert audit.written() == [f"patch secrets/{ns}/db"]

    kube.set_data(web, {"level": "debug"})
    eventually(lambda: syncs.status(ns)["edited"] == [web])
    repo.commit({"web.yaml": config_map(ns, "web", level="warn")})
    command("sync", expect=3)
    assert syncs.condition(ns, "Stalled")["message"].startswith(f"{web} needs a decision")
    assert command("resolve", f"cm/{ns}/web", "--take", "git")["phase"] == "Synced"
    assert kube.data(web) == {"level": "warn"}

    assert command("suspend")["phase"] == "Suspended"
    audit.mark()
    kube.delete(web)
    commit = repo.commit({"web.yaml": config_map(ns, "web", level="error")})
    assert ask().phase == "Suspended"
    assert audit.written() == []
    assert command("resume")["commit"] == commit
    assert audit.written() == [f"patch configmaps/{ns}/web"]
    kube.delete(web)
    eventually(lambda: kube.data(web) == {"level": "error"})

    command("delete")
    assert kube.get(syncs.name(ns)) is None and kube.get(web)
    assert audit.written(user="gitsync-2") == []
    assert first not in controller.output


def test_a_rollback_holds_until_the_ref_moves_also_while_git_is_down(gitsync, kube, repo, ns, git, syncs, command, ask):
    web = f"ConfigMap/{ns}/web"

    def release(level: str) -> str:
        return repo.commit({"web.yaml": config_map(ns, "web", level=level)})

    one = release("one")
    gitsync.start("run", ns, "--repo", f"{git.url}/repo", "--interval", "1h")
    syncs.reach(ns)
    two = release("two")
    ask()
    three = release("three")
    ask()

    assert command("rollback")["commit"] == two
    assert ask().commit == two
    status = syncs.status(ns)
    assert (status["desired"]["commit"], status["applied"]["commit"]) == (three, two)
    assert command("resume")["commit"] == three
    assert kube.data(web) == {"level": "three"}

    repo.path.rename(away := repo.path.with_name("away"))
    assert (ask().reason, syncs.status(ns)["applied"]["commit"]) == ("GitUnreachable", three)
    assert command("rollback", "--to", one[:8])["commit"] == one
    assert ask().commit == one
    kube.delete(web)
    eventually(lambda: kube.data(web) == {"level": "one"})
    assert [each["commit"] for each in command("history")["history"]] == [one, three, two, three, two, one]
    assert command("suspend")["phase"] == "Suspended"
    kube.patch(syncs.name(ns), {"spec": {"suspend": False}})
    syncs.reach(ns, "Failed")

    away.rename(repo.path)
    assert ask().commit == one
    four = release("four")
    assert ask().commit == four
    assert "rollback" not in syncs.status(ns)


def test_a_refused_revision_leaves_the_last_one_reconciled_even_when_its_commit_is_gone(
    gitsync, kube, repo, ns, git, syncs, audit, ask
):
    web, other = f"ConfigMap/{ns}/web", f"ConfigMap/{ns}/other"
    repo.write({"app.yaml": deployment(ns, "app", config="other")})
    good = repo.commit({"web.yaml": config_map(ns, "web", level="info"), "other.yaml": config_map(ns, "other")})
    controller = gitsync.start("run", ns, "--repo", f"{git.url}/repo", "--interval", "1h")
    syncs.reach(ns)
    repo.write({"web.yaml": config_map(ns, "web", level="debug"), "other.yaml": "{ broken"})
    repo.git("commit", "--all", "--amend", "--message", "Broken")
    assert ask().commit == good
    assert "other.yaml" in syncs.condition(ns, "Stalled")["message"]
    kube.delete(web)
    eventually(lambda: kube.data(web) == {"level": "info"})

    # A new pod has no mirror, and the server no longer has the commit.
    controller.kill()
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    shutil.rmtree(gitsync.cache / "gitsync" / "git")
    kube.delete(web)
    kube.set_data(other, {"added": "by hand"})
    audit.mark()
    gitsync.start("run", ns)
    eventually(lambda: kube.data(web) == {"level": "info"})
    assert "stored bases" in str(ask().warnings)
    eventually(lambda: syncs.status(ns)["edited"] == [other])
    git.answering.clear()  # and no event waits for git
    kube.delete(web)
    eventually(lambda: kube.data(web) == {"level": "info"}, timeout=30)
    git.answering.set()
    restore = f"patch configmaps/{ns}/web"
    assert audit.written() == [restore, f"patch deployments/{ns}/app", restore]

    fixed = repo.commit({"other.yaml": config_map(ns, "other")})
    assert ask().commit == fixed
    assert (kube.data(web), kube.data(other)) == ({"level": "debug"}, {"added": "by hand"})
    assert [each["state"] for each in syncs.status(ns)["history"]] == ["Completed", "Failed", "Completed"]


def test_it_follows_signed_tags_within_a_range(gitsync, kube, repo, ns, syncs, command, ask, tmp_path):
    web, key = f"ConfigMap/{ns}/web", ssh_key(tmp_path / "signer")
    signing = ("-c", "gpg.format=ssh", "-c", f"user.signingkey={key}")

    def release(version: str, *, signed: bool = True) -> str:
        files = {"web.yaml": config_map(ns, "web", version=version), "gitsync.yaml": f"version: {version}\n"}
        commit = repo.commit(files)
        repo.git(*signing, "tag", *(["--sign"] if signed else []), "--message", version, f"v{version}")
        return commit

    first = release("1.0.0")
    gitsync.start("run", ns, "--repo", repo, "--interval", "1h", "--ref", "semver:1.x", "--verify-secret", ns)
    syncs.reach(ns, "Failed")
    assert syncs.condition(ns, "Ready")["reason"] == "MissingCredentials"
    metadata = {"namespace": DEFAULT_NAMESPACE, "name": ns}
    kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"k": public(key).decode()}})
    syncs.reach(ns, commit=first)

    second = release("1.1.0")
    release("2.0.0")
    assert ask().commit == second
    assert syncs.status(ns)["availableUpdates"] == ["v2.0.0"]

    # A second tag on the applied commit is refused, and that commit is still what is reconciled.
    repo.git(*signing, "tag", "--sign", "--message", "False", "v1.2.0", second)
    refused = ask()
    assert (refused.reason, refused.commit, refused.warnings) == ("VersionMismatch", second, ())

    release("1.3.0", signed=False)
    assert ask().reason == "Unverified"
    kube.delete(web)
    eventually(lambda: kube.data(web) == {"version": "1.1.0"})
    assert [(each["version"], each["state"], each["verified"]) for each in syncs.status(ns)["history"]] == [
        ("1.3.0", "Failed", False),
        ("1.1.0", "Completed", True),
        ("1.0.0", "Completed", True),
    ]

    # Only its tag was signed, and a rollback names it by its commit.
    assert command("rollback")["commit"] == first
    assert syncs.status(ns)["applied"] == {"commit": first, "version": "1.0.0"}
