import os
import shlex
import threading
from pathlib import Path

import pytest

from gitsync.model.errors import GitsyncError
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.remote import Remote
from tests.support.git_servers import GitHttp, basic, public, self_signed, ssh_key, sshd
from tests.support.processes import alive, descendants
from tests.support.waiting import eventually

PASSWORD = "s3cret $(pass) 'w%s\\n"


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def server(repo, tls):
    repo.commit({"a": "1"})
    with GitHttp(repo.path.parent, tls) as started:
        started.accepted = {basic("bot", PASSWORD), basic("bot", "in-the-url"), basic("x-access-token", "t0ken")}
        yield started


def opened(url, ambient=False, **secret):
    data = {key.replace("_crt", ".crt"): v.encode() if isinstance(v, str) else v for key, v in secret.items()}
    remote = Remote(url, GitAuth.from_secret(data, ambient=ambient))
    remote.follow("")
    return remote


def outcome(url, **options):
    try:
        remote = opened(url, **options)
        remote.fetch()
    except GitsyncError as error:
        return f"{error.reason}: {error}"
    return remote.resolve("").tree.read(["a"])["a"].decode()


def test_https_takes_a_password_a_token_or_credentials_in_the_url(server):
    url, ca = f"{server.url}/repo", server.ca
    assert outcome(url, ca_crt=ca, username="bot\n", password=PASSWORD + "\n") == "1"
    assert outcome(url, ca_crt=ca, token="t0ken") == "1"
    assert outcome(url.replace("://", "://bot:in-the-url@"), ca_crt=ca) == "1"
    assert outcome(url, token="t0ken").startswith("GitUnreachable") and "ca.crt" in outcome(url)
    assert outcome(url, ca_crt=ca).startswith("GitAuthFailed")
    assert "check that repo names" in outcome(url + "-missing", ca_crt=ca, token="t0ken")
    wrong = outcome(url.replace("://", "://bot:mistaken@"), ca_crt=ca)
    assert wrong.startswith("GitAuthFailed") and "mistaken" not in wrong


def test_a_mirror_is_not_shared_with_other_credentials(server):
    assert outcome(f"{server.url}/repo", ca_crt=server.ca, token="t0ken") == "1"
    with pytest.raises(GitsyncError, match="Authentication failed"):
        opened(f"{server.url}/repo", ca_crt=server.ca, token="guess").resolve("")


def test_credentials_reach_no_command_line_file_or_helper_and_a_hanging_git_is_ended(server, tmp_path, monkeypatch):
    (tmp_path / "home/.gitconfig").write_text("[credential]\nhelper = store\n")
    remote = opened(server.url.replace("://", "://bot:in-the-url@") + "/repo", ambient=True, ca_crt=server.ca)
    remote.fetch()
    files = [path for folder in (remote.mirror.path, tmp_path / "home") for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"in-the-url" in path.read_bytes()]

    monkeypatch.setenv("GITSYNC_GIT_TIMEOUT", "2")
    server.answering.clear()
    server.requests.clear()
    others, command_lines = set(descendants(os.getpid())), {}

    def look():
        eventually(lambda: server.requests)
        for pid in set(descendants(os.getpid())) - others:
            command_lines[pid] = Path(f"/proc/{pid}/cmdline").read_text()

    looker = threading.Thread(target=look)
    looker.start()
    with pytest.raises(GitsyncError, match="timed out after 2s") as raised:
        remote.fetch()
    looker.join()
    assert len(command_lines) >= 2 and "in-the-url" not in f"{command_lines}{raised.value}"
    eventually(lambda: not any(map(alive, command_lines)))
    assert remote.resolve("main").tree.read(["a"])


def test_credentials_do_not_follow_a_redirect_to_another_server(server, repo, tls):
    with GitHttp(repo.path.parent, tls) as elsewhere:
        elsewhere.accepted, server.redirect_to = server.accepted, elsewhere.url
        assert outcome(f"{server.url}/repo", ca_crt=server.ca, token="t0ken").startswith("GitAuthFailed")
        assert {asked.headers["Authorization"] for asked in elsewhere.requests} == {None}


@pytest.mark.parametrize("source", ["netrc", "helper", "variable"])
def test_only_a_trusted_sync_uses_this_machines_logins(server, tmp_path, monkeypatch, source):
    if source == "netrc":
        (tmp_path / "home/.netrc").write_text("machine 127.0.0.1 login bot password in-the-url\n")
    elif source == "helper":
        (tmp_path / "home/.gitconfig").write_text("[credential]\nhelper = store\n")
        (tmp_path / "home/.git-credentials").write_text(server.url.replace("://", "://bot:in-the-url@") + "\n")
    else:
        header = "Authorization: " + basic("bot", "in-the-url")
        for name, value in {"COUNT": "1", "KEY_0": "http.extraHeader", "VALUE_0": header}.items():
            monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "as-in-a-git-hook"))
    assert outcome(f"{server.url}/repo", ca_crt=server.ca).startswith("GitAuthFailed")
    assert outcome(f"{server.url}/repo", ca_crt=server.ca, ambient=True) == "1"


def test_only_a_trusted_sync_reads_local_paths(repo):
    repo.commit({"a": "1"})
    for url in (str(repo), f"file://{repo}"):
        assert "trusted namespace" in outcome(url) and outcome(url, ambient=True) == "1"


def test_ssh_needs_the_right_identity_and_host_key(repo, tmp_path_factory, monkeypatch):
    repo.commit({"a": "1"})
    folder = tmp_path_factory.mktemp("ssh")
    stranger = ssh_key(folder / "stranger")
    with sshd(folder) as server:
        url, identity, known = f"{server.url}{repo}", server.identity.read_bytes(), server.known_hosts
        assert outcome(url, identity=identity.strip(), known_hosts=known) == "1"
        wrong_host = outcome(url, identity=identity, known_hosts=known.split()[0] + b" " + public(stranger))
        assert wrong_host.startswith("GitAuthFailed") and "known_hosts" in wrong_host

        (folder / "known").write_bytes(known)
        own = ["ssh", "-F", os.devnull, "-i", str(server.identity), f"-oUserKnownHostsFile={folder}/known"]
        monkeypatch.setenv("GIT_SSH_COMMAND", shlex.join(own))
        assert outcome(url, ambient=True) == "1"
        assert "needs a gitSecret" in outcome(url) and "needs a gitSecret" in outcome(url, identity=identity)
        wrong_key = outcome(url, identity=stranger.read_bytes(), known_hosts=known)
        assert wrong_key.startswith("GitAuthFailed") and "identity" in wrong_key
    assert outcome(url, identity=identity, known_hosts=known).startswith("GitUnreachable")
