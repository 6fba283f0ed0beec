"""Story 4: a chart that refuses to upgrade without its current passwords."""

import pytest

from tests.support.stories import Story

VALUES = "values/production.yaml"


@pytest.fixture
def story(gitsync, kube, repo, ns):
    return Story(gitsync, kube, repo, ns, "4-database-password", "orders-prod")


def secrets_in(kube, ns):
    return [each["metadata"]["name"] for each in kube.list("Secret", ns)]


def database(kube, ns):
    return kube.get(f"StatefulSet.apps/{ns}/orders-db")["spec"]["template"]["spec"]


def without_hook(written):
    return [each for each in written if "jobs/" not in each]


def test_passwords_last_through_upgrades_restarts_and_a_deleted_secret(story, kube, repo, audit, ns, eventually):
    credentials = f"Secret/{ns}/orders-db"
    restore, upgrade = f"patch secrets/{ns}/orders-db", f"patch statefulsets/{ns}/orders-db"

    def upgraded_to(version):
        assert database(kube, ns)["containers"][0]["image"].endswith(f":{version}")
        assert kube.data(credentials) == passwords
        written = without_hook(audit.written(ns))
        audit.mark()
        return written

    controller = story.run()
    passwords = kube.data(credentials)
    assert {key: len(value) for key, value in passwords.items()} == {"admin-password": 20, "password": 32}
    audit.mark()

    repo.replace(VALUES, "16.3", "16.4")
    story.sync("--wait")
    assert upgraded_to("16.4") == [upgrade]

    kube.delete(credentials)
    eventually(lambda: kube.get(credentials))
    story.sync()
    assert upgraded_to("16.4") == [restore]

    # The hardest case: with gitsync down, the Secret is deleted and an upgrade is committed.
    assert controller.stop().status == 0
    kube.delete(credentials)
    repo.replace(VALUES, "16.4", "16.5")
    story.run()
    assert upgraded_to("16.5") == [restore, upgrade]

    # Nothing loops, in that controller or across passes.
    assert not any(entry["edits"] for entry in story.sync().json["objects"])
    assert audit.written() == []
    assert secrets_in(kube, ns) == ["orders-db"]


def test_an_existing_secret_is_used_and_never_written(story, kube, repo, audit, ns):
    data = {"admin-password": "the-customers-admin", "password": "the-customers-user"}
    own = kube.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own", "namespace": ns}, "stringData": data}
    )
    repo.replace("orders.yaml", 'password: ${{ password("orders-db") }}', "existingSecret: own")
    story.sync("--wait")
    assert database(kube, ns)["volumes"][0]["secret"]["secretName"] == "own"

    audit.mark()
    repo.replace(VALUES, "16.3", "16.4")
    story.sync("--wait")
    assert without_hook(audit.written(ns)) == [f"patch statefulsets/{ns}/orders-db"]

    audit.mark()
    story.sync()
    assert audit.written() == []
    assert secrets_in(kube, ns) == ["own"]
    assert kube.get(f"Secret/{ns}/own") == own
