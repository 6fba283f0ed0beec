"""The tree in sample-repo/environments, on a control plane that has nothing of gitsync's."""

import pytest

from gitsync.model.paths import bundled
from tests.support.cli import Gitsync
from tests.support.control_plane import ControlPlane
from tests.support.git_servers import GitHttp
from tests.support.kube import Kube
from tests.support.trees import actions, child, phases

ROOT = "environments/root"


def sample(**names):
    """Its files, with the environments renamed."""

    def renamed(text):
        for old, new in names.items():
            text = text.replace(old, new)
        return text

    top = bundled("sample-repo")
    files = [top / ".gitsyncignore", *(top / "environments").rglob("*.yaml")]
    return {renamed(str(file.relative_to(top))): renamed(file.read_text()) for file in files}


def stored_phases(kube):
    return [each.get("status", {}).get("phase") for each in kube.list("Sync.gitsync.dev", "gitsync-system")]


def assert_is_up(kube, staging, production):
    for app in ("search", "storefront"):
        assert kube.data(f"ConfigMap/{staging}/{app}") == {"HOST": f"{app}.{staging}.example.com", "LOG_LEVEL": "debug"}
        assert kube.data(f"ConfigMap/{production}/{app}") == {"HOST": f"{app}.example.com", "LOG_LEVEL": "info"}
        statuses = [kube.get(f"Deployment.apps/{each}/{app}")["status"] for each in (staging, production)]
        assert [status["availableReplicas"] for status in statuses] == [1, 2]


@pytest.mark.long
def test_one_command_brings_up_the_sample_tree_and_so_does_a_controller_from_the_root_alone(
    repo, tmp_path, forks, eventually
):
    with (
        ControlPlane() as plane,
        Gitsync(tmp_path / "cli", plane.kubeconfig_for("gitsync"), forks=forks) as gitsync,
        GitHttp(tmp_path) as git,
    ):
        kube = Kube(plane)
        repo.commit(sample())
        command = ("root", "--repo", repo, "--path", ROOT, "--recursive", "-o", "json")
        planned = gitsync("plan", *command, expect=0).json
        synced = gitsync("sync", *command, "--wait", expect=0).json
        assert actions(synced) == actions(planned)
        names = [each + app for each in ("staging", "production") for app in ("", "-search", "-storefront")]
        assert list(phases(synced).items()) == [(name, "Synced") for name in ("root", *names)]
        assert stored_phases(kube) == ["Synced"] * 7
        assert_is_up(kube, "staging", "production")

        repo.git("switch", "--quiet", "--orphan", "second")
        repo.commit(sample(staging="trial", production="live"))
        # A controller passes over Syncs of a local path, and so over the first tree.
        kube.apply(child("second", "root", f"{git.url}/repo", ref="second", path=ROOT))
        gitsync.start("run")
        eventually(lambda: stored_phases(kube) == ["Synced"] * 14)
        assert_is_up(kube, "trial", "live")
