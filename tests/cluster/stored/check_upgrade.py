"""`make upgrade-test`: the first release's own code runs a Sync, and this one takes its place.

It is apart from `make test`, because it needs the repository's history and a control plane that has no newer CRD.
"""

import sys
from pathlib import Path

import pytest

from tests.cluster.stored.record import NAME, SYNC, files
from tests.support.audit import Audit
from tests.support.cli import Gitsync
from tests.support.control_plane import ControlPlane
from tests.support.database_chart import umbrella_chart
from tests.support.git_servers import GitHttp, succeed
from tests.support.kube import Kube
from tests.support.kube_objects import config_map, deployment
from tests.support.other_tools import vital_signs
from tests.support.waiting import eventually

FIRST_RELEASE = "1bbd7b253"
CRD = "CustomResourceDefinition.apiextensions.k8s.io/syncs.gitsync.dev"

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def old_code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-release")
    archive = succeed("git", "-c", "safe.directory=*", "archive", FIRST_RELEASE, cwd=Path(__file__).parents[3])
    succeed("tar", "-x", cwd=folder, stdin=archive)
    assert succeed(
        sys.executable, "-c", "import gitsync; print(gitsync.__file__)", cwd="/", env={"PYTHONPATH": str(folder)}
    ).startswith(bytes(folder))
    return folder


def shop(version):
    """Edits and a conflict go on top of this: passwords, two charts with random values, and workloads that run."""
    database = {"apiVersion": "gitsync.dev/v1", "kind": "Chart", "metadata": {"name": "pg", "namespace": NAME}}
    web = [
        config_map(NAME, "web", KEPT="git", DELETED="git", TRIGGER="1"),
        deployment(NAME, "web", replicas=1, config="web"),
    ]
    return (
        files(version)
        | umbrella_chart()
        | {
            "web.yaml": web,
            "worker.yaml": deployment(NAME, "worker", replicas=1, config="generated"),
            "pg.yaml": database | {"spec": {"source": {"path": "umbrella"}}},
        }
    )


def essence(report):
    def values(differences):
        return [{key: each.get(key) for key in ("field", "by", "base", "git", "live")} for each in differences]

    return {each["id"]: (values(each["edits"]), values(each["conflicts"])) for each in report["objects"]}


def settled(kube):
    for each in kube.list("Deployment.apps", NAME):
        assert each["status"]["observedGeneration"] == each["metadata"]["generation"]
        assert each["status"]["replicas"] == each["status"]["updatedReplicas"] == each["status"]["readyReplicas"]
    return not any(pod["metadata"].get("deletionTimestamp") for pod in kube.list("Pod", NAME))


@pytest.mark.parametrize("successor", ["controller", "command"])
def test_an_upgrade_writes_no_object_and_restarts_nothing(old_code, successor, repo, tmp_path):
    with (
        ControlPlane(audit=True) as plane,
        GitHttp(repo.path.parent) as server,
        Gitsync(tmp_path / "gitsync", plane.kubeconfig_for("gitsync")) as gitsync,
    ):
        kube, old, database = Kube(plane), {"PYTHONPATH": str(old_code)}, f"Deployment.apps/{NAME}/db"

        def wait_for_commit(commit):
            eventually(lambda: kube.get(SYNC)["status"]["desired"]["commit"] == commit)

        repo.commit(shop("1"))
        gitsync("sync", NAME, "--repo", f"{server.url}/repo", "--interval", "2s", "--wait", env=old, expect=0)
        kube.create(config_map(NAME, "cache"))
        old_controller = gitsync.start("run", env=old)
        kube.set_data(f"ConfigMap/{NAME}/web", {"KEPT": "hotfix", "DELETED": None})
        kube.set_data(f"ConfigMap/{NAME}/disputed", {"A": "hotfix"})
        kube.set_data(f"ConfigMap/{NAME}/db-config", {"size": "hotfix"})
        kube.patch(database, {"spec": {"replicas": 2}})
        gitsync("values", NAME, "pg", "--set", "db.level=debug", env=old, expect=0)
        wait_for_commit(repo.commit(shop("2")))
        gitsync("sync", NAME, env=old, expect=3)
        eventually(lambda: settled(kube))
        before = gitsync("sync", NAME, "-o", "json", env=old, expect=3).json
        assert old_controller.stop().status == 0
        assert sum(bool(edits) for edits, _ in essence(before).values()) >= 3
        signs, old_crd, audit = vital_signs(kube, NAME), kube.get(CRD), Audit(plane.audit)

        assert essence(gitsync("status", NAME, "-o", "json", expect=3).json) == essence(before)
        if successor == "controller":
            controller = gitsync.start("run")
            eventually(lambda: kube.get(CRD)["spec"] != old_crd["spec"])
            wait_for_commit(repo.commit({"README.md": "A commit that changes no object."}))
        # The first release kept what a person added, but did not list it as an edit.
        unlisted = {database: ([], [])}
        for _ in range(2):
            after = gitsync("sync", NAME, "-o", "json", expect=3).json
            assert (essence(after) | unlisted, after["warnings"]) == (essence(before), [])
            assert [edit["field"] for edit in essence(after)[database][0]] == ["spec.replicas"]
        assert audit.written() == [] and vital_signs(kube, NAME) == signs
        assert gitsync("history", NAME, "-o", "json", expect=0).json["history"]

        generated = [f"ConfigMap/{NAME}/generated", f"Secret/{NAME}/random", f"Secret/{NAME}/db-credentials"]
        passwords = [kube.data(id) for id in generated]
        for id in generated:
            kube.delete(id)
        gitsync("sync", NAME, expect=3)
        assert [kube.data(id) for id in generated] == passwords
        gitsync("resolve", NAME, f"ConfigMap/{NAME}/disputed", "--take", "git", expect=0)
        assert kube.data(f"ConfigMap/{NAME}/disputed") == {"A": "2"}
        assert kube.data(f"ConfigMap/{NAME}/web") == {"KEPT": "hotfix", "TRIGGER": "1"}

        # The way back: the first release reads what this one has stored.
        newest = gitsync("sync", NAME, "--wait", "-o", "json", expect=0).json
        if successor == "controller":
            assert controller.stop().status == 0
        audit.mark()
        assert essence(gitsync("sync", NAME, "-o", "json", env=old, expect=0).json) == essence(newest)
        assert audit.written() == []
