"""The commands of the first-sync and migration pages, read from those pages and run in their order."""

import re
import shlex

import httpx
import pytest

from gitsync import __version__
from tests.support import flux
from tests.support.control_plane import ControlPlane
from tests.support.git_servers import GitHttp
from tests.support.kube import Kube
from tests.support.kube_objects import config_map, deployment, secret
from tests.support.other_tools import vital_signs
from tests.unit.promises.surface import ROOT

EXAMPLE_URL = "https://git.example.com/acme/config.git"


@pytest.fixture(scope="module")
def plane():
    """One of the commands deletes every Sync."""
    with ControlPlane() as started:
        yield started


@pytest.fixture
def kube(plane):
    return Kube(plane)


@pytest.fixture
def url(tmp_path):
    with GitHttp(tmp_path) as server:
        yield f"{server.url}/repo"


class Page:
    """The lines of its `sh` blocks, with the test's own names in place of the examples'."""

    def __init__(self, name, names, gitsync, plane, checkout):
        text = "".join(re.findall(r"^ *```sh\n(.*?)^ *```", (ROOT / "docs" / name).read_text(), re.M | re.S))
        text = re.sub("|".join(rf"\b{re.escape(old)}\b" for old in names), lambda found: names[found[0]], text)
        self.left = [shlex.split(line, comments=True) for line in text.splitlines()]
        self._gitsync, self._plane, self._checkout = gitsync, plane, checkout

    def take(self, part):
        words = self.left.pop(0)
        assert part in " ".join(words), f"the page's next command is now {shlex.join(words)}"
        return words

    def run(self, part):
        """The output of the next command, which must hold `part` and succeed."""
        program, *arguments = self.take(part)
        if program == "kubectl":
            return self._plane.kubectl(*arguments).stdout
        assert program == "gitsync"
        return self._gitsync(*arguments, cwd=self._checkout, expect=0).stdout


def web(ns):
    return [config_map(ns, "web", LOG_LEVEL="info"), deployment(ns, "web", config="web", replicas=1)]


def test_a_first_sync(gitsync, plane, kube, repo, url, ns, eventually):
    config, workload, dashboard = f"ConfigMap/{ns}/web", f"Deployment.apps/{ns}/web", gitsync.free_address()
    repo.commit({"clusters/prod/web.yaml": web(ns)})
    page = Page("first-sync.md", {EXAMPLE_URL: url, "shop": ns, "127.0.0.1:8081": dashboard}, gitsync, plane, repo.path)

    page.take("pipx install")  # the tests run on an installation already
    assert __version__ in page.run("--version")
    assert "Passed: 2 objects" in page.run("check")
    assert config in page.run("plan") and kube.get(config) is None
    page.run("sync")
    assert kube.get(workload)["status"]["readyReplicas"] == 1

    page.run("patch")
    assert "kubectl-patch" in page.run("sync")
    assert (kube.data(config), kube.get(workload)["metadata"]["generation"]) == ({"LOG_LEVEL": "debug"}, 2)
    page.run("capture")
    assert '+    "LOG_LEVEL": "debug"' in repo.git("diff")
    page.run("resolve")
    assert kube.data(config) == {"LOG_LEVEL": "info"}

    controller = gitsync.start(*page.take("gitsync run")[1:])
    kube.delete(config)
    eventually(lambda: kube.get(config))
    assert eventually(lambda: ns in httpx.get(f"http://{dashboard}/", trust_env=False).text)
    assert controller.stop().status == 0

    page.run("gitsync delete")
    assert "deleted" in page.run("delete secret")
    assert kube.get(config) and not page.left


def test_a_migration(gitsync, plane, kube, repo, url, ns):
    config, by_hand = f"ConfigMap/{ns}/web", f"{ns}-by-hand"
    units = [flux.resource("GitRepository", flux.SYSTEM, url=url, ref={"branch": "main"}), flux.kustomization("apps")]
    repo.commit({"clusters/prod/flux.yaml": units, "apps/web.yaml": web(ns)})
    repo.git("remote", "add", "origin", url)
    owner = {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": flux.SYSTEM}
    for body in web(ns):
        kube.apply(body | {"metadata": body["metadata"] | {"labels": owner}}, "kustomize-controller")
    kube.set_data(config, {"LOG_LEVEL": "debug"})
    controllers = [
        deployment(flux.SYSTEM, "kustomize-controller", replicas=1),
        deployment("argocd", "server", replicas=1),
    ]
    record = secret(ns, "sh.helm.release.v1.db.v1")
    for body in (*controllers, record | {"metadata": record["metadata"] | {"labels": {"owner": "helm", "name": "db"}}}):
        kube.apply(body)
    names = {EXAMPLE_URL: url, "URL": url, "shop": by_hand, "NAMESPACE": ns, "RELEASE": "db"}
    page = Page("migrating.md", names, gitsync, plane, repo.path)

    observed = page.run("--mode observe")
    assert "would adopt it as it is" in observed and "data.LOG_LEVEL" in observed
    assert "1 supported" in page.run("check")
    assert "scaled" in page.run("-n flux-system scale") and "scaled" in page.run("-n argocd scale")
    plane.kubectl("-n", ns, "rollout", "status", "deployment/web")
    before = vital_signs(kube, ns)
    page.run("--mode apply")
    assert kube.get(config)["metadata"]["labels"]["gitsync.dev/sync-name"] == "flux-system--apps"
    page.run("delete syncs")
    assert (vital_signs(kube, ns), kube.data(config)) == (before, {"LOG_LEVEL": "debug"})
    assert record["metadata"]["name"] in page.run("owner=helm")

    repo.commit({"clusters/prod/flux.yaml": None, "clusters/prod/web.yaml": config_map(by_hand, "web", A="git")})
    kube.create(config_map(by_hand, "web", A="live", B="live"))
    assert "data.A" in page.run("plan")
    page.run("sync")
    assert kube.data(f"ConfigMap/{by_hand}/web") == {"A": "git", "B": "live"} and not page.left
