"""`make image-test`: the controller runs from its image, with what `gitsync install` prints and nothing else."""

import json
import os
import subprocess
from pathlib import Path

import httpx
import pytest

from gitsync.tools import programs
from gitsync.tools.process import private_folder
from gitsync.yaml.writer import to_yaml
from tests.image.pod import container_of
from tests.support.chart_servers import archive, chart_files
from tests.support.database_chart import umbrella_chart
from tests.support.git_servers import GitHttp, basic, public, self_signed, ssh_key, sshd, succeed
from tests.support.kube_objects import config_map, deployment, secret
from tests.support.waiting import eventually

SYSTEM = "gitsync-system"
PASSWORD, AGE_VALUE, PGP_VALUE = "Marker-for-git", "Marker-by-age", "Marker-by-pgp"
USER = 65532

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def container():
    up = subprocess.check_output(["ip", "-oneline", "link", "show", "up"], text=True).splitlines()
    assert len(up) == 1, "the controller listens on every address, so run this through `make image-test`"
    with container_of(os.environ["IMAGE"]) as made:
        yield made


@pytest.fixture(scope="module")
def installed(container, plane):
    """The controller's Deployment, once the manifests that the image prints are applied."""
    manifests = container.output("install", "--image", os.environ["IMAGE"], "-o", "json")
    assert plane.kubectl("apply", "--server-side", "-f", "-", stdin=manifests).stderr == ""
    plane.kubectl("wait", "--for=condition=Established", "crd/syncs.gitsync.dev")
    return next(each for each in json.loads(manifests)["items"] if each["kind"] == "Deployment")


@pytest.fixture
def pod(container, installed, plane, tmp_path):
    with container.as_pod(installed, plane, tmp_path / "pod") as running:
        [spec] = installed["spec"]["template"]["spec"]["containers"]
        for path in (spec[probe]["httpGet"]["path"] for probe in ("livenessProbe", "readinessProbe")):
            eventually(lambda path=path: running.has_ended or status_of(8080, path) == 200, 300)
        assert not running.has_ended
        yield running
        assert f"Uid:\t{USER}\t{USER}" in Path(f"/proc/{running.first_process}/status").read_text()
        assert running.terminate() == 0
        assert "Marker" not in running.log
        assert {json.loads(line)["level"] for line in running.log.splitlines()} == {"info"}
    # buildah cannot make the root filesystem read-only, as the Deployment does.
    assert succeed("find", container.root, "-type", "f", "-uid", str(USER)) == b""
    assert not list((tmp_path / "pod/cache").glob("gitsync/tools/*")), "the image lacks a program"
    for file in (each for volume in ("cache", "tmp") for each in (tmp_path / "pod" / volume).rglob("*")):
        assert not file.is_file() or b"Marker" not in file.read_bytes(), file


def status_of(port, path):
    try:
        return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False).status_code
    except httpx.TransportError:
        return None


def ours(kind, namespace, name, **spec):
    return {
        "apiVersion": "gitsync.dev/v1",
        "kind": kind,
        "metadata": {"namespace": namespace, "name": name},
        "spec": spec,
    }


def encrypt(repo, name, body, *recipient, env=None):
    repo.write({name: to_yaml(body)})
    argv = [programs.find("sops"), "--encrypt", "--in-place", "--encrypted-regex=^stringData$", *recipient, name]
    succeed(*argv, cwd=repo.path, env=env)


def wait_until_synced(kube, name, commit):
    def is_synced():
        status = kube.get(f"Sync.gitsync.dev/{SYSTEM}/{name}")["status"]
        assert (status["phase"], status["applied"]["commit"]) == ("Synced", commit), status
        return True

    eventually(is_synced, 300)


def test_the_image_has_its_own_user_and_programs(container, installed):
    security = installed["spec"]["template"]["spec"]["securityContext"]
    assert container.config["User"] == f"{security['runAsUser']}:{security['runAsGroup']}" == f"{USER}:{USER}"
    found = json.loads(container.output("tools", "-o", "json"))["tools"]
    assert found == {name: f"/opt/gitsync/bin/{name}" for name in ("helm", "kustomize", "sops")}


def test_it_syncs_charts_kustomize_and_a_sops_secret_over_https_and_keeps_a_hotfix(
    pod, kube, repo, registry, ns, tmp_path
):
    key = succeed(programs.find("age-keygen")).decode()
    recipient = succeed(programs.find("age-keygen"), "-y", stdin=key.encode()).decode().strip()
    encrypt(repo, "prod/payments.yaml", secret(ns, "payments", token=AGE_VALUE), f"--age={recipient}")
    cache = chart_files("cache", {"config.yaml": to_yaml(config_map(ns, "cache", release="{{ .Release.Name }}"))})
    registry.publish(ns, archive(cache))
    repo.commit(
        umbrella_chart()
        | {
            "prod/db.yaml": ours("Chart", ns, "db", source={"path": "umbrella"}),
            "prod/cache.yaml": ours(
                "Chart", ns, "c", source={"repo": registry.url(ns), "name": "cache", "version": "1.x"}
            ),
            "prod/web/kustomization.yaml": "resources: [web.yaml]\nimages: [{name: app, newTag: '2'}]\n",
            "prod/web/web.yaml": [config_map(ns, "web", LEVEL="info"), deployment(ns, "web", replicas=1, config="web")],
        }
    )
    with GitHttp(repo.path.parent, self_signed(tmp_path)) as server:
        server.accepted = {basic("bot", PASSWORD)}
        kube.apply(secret(SYSTEM, "git", username="bot", password=PASSWORD, **{"ca.crt": server.ca.decode()}))
        kube.apply(secret(SYSTEM, "sops", **{"keys.txt": key}))
        kube.apply(secret(SYSTEM, "charts", **{".dockerconfigjson": registry.docker_config.decode()}))
        logins = {"gitSecret": "git", "decryptionSecret": "sops", "chartSecret": "charts"}
        kube.apply(ours("Sync", SYSTEM, ns, repo=f"{server.url}/repo", path="prod", interval="2s", **logins))
        wait_until_synced(kube, ns, repo.head)
        assert kube.data(f"Secret/{ns}/payments") == {"token": AGE_VALUE}
        assert kube.data(f"ConfigMap/{ns}/cache") == {"release": "c"}
        assert kube.get(f"Deployment.apps/{ns}/web")["spec"]["template"]["spec"]["containers"][0]["image"] == "app:2"
        passwords = kube.data(f"Secret/{ns}/db-credentials")

        kube.set_data(f"ConfigMap/{ns}/web", {"LEVEL": "debug"})
        larger = ours("Chart", ns, "db", source={"path": "umbrella"}, values={"db": {"size": "large"}})
        wait_until_synced(kube, ns, repo.commit({"prod/db.yaml": larger}))
        assert kube.data(f"ConfigMap/{ns}/db-config")["size"] == "large"
        assert (kube.data(f"ConfigMap/{ns}/web"), kube.data(f"Secret/{ns}/db-credentials")) == (
            {"LEVEL": "debug"},
            passwords,
        )
        assert (status_of(8080, "/metrics"), status_of(8081, "/")) == (200, 200)
        kube.delete(f"Sync.gitsync.dev/{SYSTEM}/{ns}")


def test_it_fetches_over_ssh_checks_both_kinds_of_signature_and_decrypts_with_pgp(
    pod, kube, repo, ns, tmp_path_factory
):
    folder = tmp_path_factory.mktemp("ssh")
    signer = ssh_key(folder / "signer")
    with private_folder() as keyring, sshd(folder) as server:
        gnupg = {"GNUPGHOME": str(keyring)}
        try:
            succeed(
                "gpg",
                "--batch",
                "--passphrase=",
                "--quick-generate-key",
                "ada@example.com",
                "default",
                "default",
                env=gnupg,
            )
            listing = succeed("gpg", "--with-colons", "--fingerprint", env=gnupg).decode().splitlines()
            fingerprint = next(line.split(":")[9] for line in listing if line.startswith("fpr"))
            encrypt(repo, "payments.yaml", secret(ns, "payments", token=PGP_VALUE), f"--pgp={fingerprint}", env=gnupg)
            repo.commit()
            git = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
            succeed(*git, "commit", "--amend", "--no-edit", f"--gpg-sign={fingerprint}", env=gnupg, cwd=repo.path)
            private, signers = (
                succeed("gpg", "--armor", what, env=gnupg).decode() for what in ("--export-secret-keys", "--export")
            )
        finally:
            succeed("gpgconf", "--kill", "all", env=gnupg)
        kube.apply(secret(SYSTEM, "ssh", identity=server.identity.read_text(), known_hosts=server.known_hosts.decode()))
        kube.apply(secret(SYSTEM, "pgp", **{"sops.asc": private}))
        kube.apply(secret(SYSTEM, "signers", **{"ada.asc": signers, "ada.pub": public(signer).decode()}))
        keys = {"gitSecret": "ssh", "decryptionSecret": "pgp", "verifySecret": "signers"}
        kube.apply(ours("Sync", SYSTEM, ns, repo=f"{server.url}{repo}", interval="2s", **keys))
        wait_until_synced(kube, ns, repo.head)
        assert kube.data(f"Secret/{ns}/payments") == {"token": PGP_VALUE}

        by_ssh = ["-c", "gpg.format=ssh", "-c", f"user.signingKey={signer}"]
        repo.git(*by_ssh, "commit", "--allow-empty", "--gpg-sign", "--message", "Signed with SSH")
        wait_until_synced(kube, ns, repo.head)
        kube.delete(f"Sync.gitsync.dev/{SYSTEM}/{ns}")
