"""A provider that is down or is none, and a bug, each get a page that says so."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import jwt
import pytest

from gitsync.web import dashboard
from gitsync.web.server import serve
from gitsync.web.settings import Admission, Provider, Settings

ADDRESS = "127.0.0.1:0"
TOKEN = jwt.encode({"email": "eve@example.com"}, "k" * 32)


@contextmanager
def visiting(admission):
    with (
        dashboard.dashboard({}, {}, Settings(ADDRESS, "", "", {"": ()}, admission)) as app,
        serve(app, ADDRESS) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as http,
    ):
        yield http


@pytest.fixture
def file_server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "answer",
    [None, "<html>", "[]", '{"issuer": "URL/other"}', '{"issuer": "URL", "jwks_uri": 1, "scopes_supported": 1}'],
)
def test_a_server_that_is_no_provider_lets_nobody_in(file_server, tmp_path, answer):
    if answer:
        (tmp_path / ".well-known").mkdir()
        (tmp_path / ".well-known" / "openid-configuration").write_text(answer.replace("URL", file_server))
    with visiting(Admission(provider=Provider(file_server, "gitsync", "hunter2"))) as http:
        for reply in (http.get("/auth/sign-in"), http.get("/", headers={"Authorization": f"Bearer {TOKEN}"})):
            assert reply.status_code in (401, 502) and file_server in reply.text, reply.text
            assert "hunter2" not in reply.text and TOKEN not in reply.text


def test_a_bug_is_named_without_its_text(monkeypatch, caplog):
    monkeypatch.setitem(dashboard.PAGES, "/", lambda visit: int("hunter2"))
    with visiting(Admission()) as http:
        reply = http.get("/")
    assert (reply.status_code, "ETag" in reply.headers) == (500, True) and "a bug in gitsync: ValueError" in reply.text
    assert "hunter2" not in reply.text + caplog.text
