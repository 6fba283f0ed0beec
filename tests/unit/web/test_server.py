import ssl

import httpx
import pytest
from starlette.responses import PlainTextResponse

from gitsync.model.errors import GitsyncError, UsageError
from gitsync.tools import process
from gitsync.web.address import parse_address
from gitsync.web.guard import Guard
from gitsync.web.server import serve

APP = PlainTextResponse("ok")


def issue(folder, name):
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
    files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
    assert process.run(["openssl", "req", *options.split(), *files], timeout=60, cwd=folder).returncode == 0
    return (folder / f"{name}.crt").read_text(), (folder / f"{name}.key").read_text()


def test_a_changed_certificate_is_served_once_its_key_has_come_too(tmp_path):
    (old, _), (new, new_key) = issue(tmp_path, "tls"), issue(tmp_path, "next")
    with serve(APP, "127.0.0.1:0", tls_cert=str(tmp_path / "tls.crt"), tls_key=str(tmp_path / "tls.key")) as url:
        address = parse_address(url.removeprefix("https://"))
        assert ssl.get_server_certificate(address) == old
        (tmp_path / "tls.crt").write_text(new)
        assert ssl.get_server_certificate(address) == old
        (tmp_path / "tls.key").write_text(new_key)
        assert ssl.get_server_certificate(address) == new


def test_what_cannot_be_served_is_explained(tmp_path):
    with serve(APP, "127.0.0.1:0") as url, pytest.raises(GitsyncError, match="already in use; choose another port"):
        serve(APP, url.removeprefix("http://")).__enter__()
    with pytest.raises(GitsyncError, match=r"cannot serve TLS with .*No such file"):
        serve(APP, "127.0.0.1:0", tls_cert=str(tmp_path / "a"), tls_key=str(tmp_path / "b")).__enter__()
    for address in ("", "localhost", "127.0.0.1:70000", "http://localhost:80"):
        with pytest.raises(UsageError, match="not an address"):
            parse_address(address)
    assert [parse_address(text) for text in ("81", ":81", "[::1]:81")] == [
        ("127.0.0.1", 81),
        ("0.0.0.0", 81),
        ("::1", 81),
    ]


def test_the_dashboard_answers_only_to_its_own_names(monkeypatch):
    monkeypatch.setenv("GITSYNC_UI_HOSTS", "Sync.example.com, other.example.com")
    ours = ["localhost:9", "127.0.0.1", "[::1]:8081", "sync.example.com"]
    foreign = ["example.com", "localhost.example.com", "example.com@localhost", "localhost/x", "[", "127.0.0.1.test"]
    with serve(Guard(APP, "127.0.0.1:0"), "127.0.0.1:0") as url, httpx.Client(trust_env=False) as http:
        replies = {host: http.get(url, headers={"Host": host}) for host in ours + foreign}
    assert [host for host, reply in replies.items() if reply.is_success] == ours
    assert replies[ours[0]].headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
