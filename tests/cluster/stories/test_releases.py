"""Story 5: know which release is running."""

from gitsync.sandbox.pods import FATE
from tests.support.stories import Story


def release(version, commit):
    url = f"https://git.example.com/acme/catalog/releases/{version}"
    return {"commit": commit, "version": version, "url": url, "channels": ["stable"]}


def test_status_follows_releases_and_a_false_tag_is_refused(gitsync, kube, repo, audit, ns, eventually):
    story = Story(gitsync, kube, repo, ns, "5-releases", "catalog-prod")
    catalog, one_write = f"Deployment.apps/{ns}/catalog", [f"patch deployments/{ns}/catalog"]
    files = {name: (repo.path / name).read_text() for name in ("gitsync.yaml", "catalog.yaml")}

    def publish(tag, version, image):
        config, manifest = (
            files["gitsync.yaml"].replace("1.0.0", version),
            files["catalog.yaml"].replace("1.0.0", image),
        )
        commit = repo.commit({"gitsync.yaml": config, "catalog.yaml": manifest})
        repo.tag(tag)
        return release(version, commit)

    def releases():
        status = story.status
        return [status[which] for which in ("desired", "applied", "healthy")]

    first = publish("v1.0.0", "1.0.0", "1.0.0")
    story.run("--ref", "semver:>=1.0.0")
    assert releases() == [first, first, first]

    # While the new pods do not start, the release is applied, and the old one is still the last healthy one.
    audit.mark()
    second = publish("v1.1.0", "1.1.0", "pending")
    assert story.sync().json["phase"] == "Progressing"
    assert releases() == [second, second, first]
    assert [(each["version"], each["state"]) for each in story.status["history"]] == [
        ("1.1.0", "Partial"),
        ("1.0.0", "Completed"),
    ]
    shown = gitsync("status", ns, expect=0).stdout
    assert all(text in shown for text in ("1.1.0", "1.0.0", second["url"], "stable")), shown

    [held] = eventually(lambda: [pod for pod in kube.list("Pod", ns) if pod["status"]["phase"] == "Pending"])
    kube.annotate(f"Pod/{ns}/{held['metadata']['name']}", FATE, "ready")
    eventually(lambda: releases() == [second, second, second])
    assert audit.written(ns) == one_write

    # A tag that claims 4.0.1, while its content says 1.0.0.
    audit.mark()
    false = publish("v4.0.1", "1.0.0", "4.0.1")
    refused = story.sync(expect=1).json
    assert refused["reason"] == "VersionMismatch"
    assert all(version in refused["errors"][0]["message"] for version in ("4.0.1", "1.0.0"))
    assert story.condition("Ready")["reason"] == "VersionMismatch"
    assert [each["commit"] for each in releases()] == [false["commit"], second["commit"], second["commit"]]
    assert audit.written(ns) == []

    # The previous release goes on being reconciled.
    kube.delete(catalog)
    restored = eventually(lambda: kube.get(catalog))
    assert restored["spec"]["template"]["spec"]["containers"][0]["image"].endswith(":pending")
    assert audit.written(ns) == one_write
    history = gitsync("history", ns, expect=0).stdout
    assert history.index("1.1.0") < history.rindex("1.0.0")
    assert "Completed" in history
