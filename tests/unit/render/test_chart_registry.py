"""Charts from a real OCI registry."""

import json
from contextlib import closing
from urllib.parse import unquote

import pytest

from gitsync.model.allowed_hosts import AllowedHosts
from gitsync.model.errors import GitsyncError
from gitsync.render.charts import store
from gitsync.render.repository import RenderOptions
from gitsync.tools.hosts import logins_in
from gitsync.tools.registry import Registry
from gitsync.tools.transport import Reach, Transport, Words
from tests.support.chart_servers import ChartServer, archive, chart_files
from tests.support.expanding import Expanding, chart
from tests.support.git_servers import GitHttp, self_signed
from tests.support.registry import LOGIN, docker_config

CONFIG = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Chart.Name }} }, data: {v: '{{ .Chart.Version }}'}}"
ARCHIVES = {v: archive(chart_files("web", {"a.yaml": CONFIG}, version=v)) for v in ("1.0.0", "1.2.0+b1", "2.0.0-rc.1")}


@pytest.fixture(scope="module")
def digests(registry):
    return {version: registry.publish("team", data) for version, data in ARCHIVES.items()}


@pytest.fixture
def fetch(registry, digests, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "cache_dir", lambda _: tmp_path)

    def fetched(version, repo=None, name="web", **options):
        options = {"chart_logins": registry.docker_config, **options}
        return store.fetch(repo or registry.url("team"), name, version, RenderOptions(**options)).archive

    return fetched


def test_a_version_a_range_or_a_digest_chooses_the_chart(fetch, digests):
    chosen = {"1.0.0": "1.0.0", "^1": "1.2.0+b1", "": "1.2.0+b1", digests["2.0.0-rc.1"]: "2.0.0-rc.1"}
    assert [fetch(wanted) for wanted in chosen] == [ARCHIVES[version] for version in chosen.values()]
    for version, cause in [("3.x", "has no version 3.x; the newest is 2.0.0-rc.1"), ("3.0.0", "does not exist")]:
        with pytest.raises(GitsyncError, match=cause):
            fetch(version)


def test_the_token_service_gets_the_registrys_login_and_the_cache_serves_only_its_holders(fetch, registry):
    assert fetch("1.0.0", hosts=frozenset({registry.host}), trusted=False) == ARCHIVES["1.0.0"]
    assert registry.tokens.requests[-1].headers["Authorization"] == LOGIN
    registry.tokens.requests.clear()
    assert fetch("1.0.0", trusted=False) and not registry.tokens.requests
    with pytest.raises(GitsyncError, match=f"add a login for {registry.host} to chartSecret"):
        fetch("1.0.0", trusted=False, chart_logins=b"")


def test_a_registry_that_a_branch_names_gets_no_token_on_another_hosts_login(fetch, registry, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_bytes(docker_config(registry.tokens.host))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with pytest.raises(GitsyncError, match="401"):
        fetch("1.0.0", chart_logins=b"", allowed=AllowedHosts(frozenset()))
    assert registry.tokens.requests[-1].headers["Authorization"] is None
    assert fetch("1.0.0", chart_logins=b"", allowed=AllowedHosts(frozenset({registry.host})))


def test_an_index_or_a_dependency_may_point_into_a_registry(fetch, registry):
    with ChartServer() as server:
        for number, url in enumerate([registry.url("team/web:1.0.0"), registry.url("team/web")]):
            index = f"entries: {{web: [{{name: web, version: 1.0.0, urls: ['{url}']}}]}}"
            server.content[f"/{number}/index.yaml"] = index.encode()
            assert fetch("", f"http://{server.host}/{number}") == ARCHIVES["1.0.0"]
    dependency = {"name": "web", "version": "2.0.0-rc.1", "repository": registry.url("team")}
    expand = Expanding(chart_logins=registry.docker_config)
    expand(chart_files("top", {}, dependencies=[dependency]) | {"top.yaml": chart("top", "top")})
    assert expand.data("ConfigMap/web") == {"v": "2.0.0-rc.1"}


def test_a_range_passes_over_tags_with_a_v_as_helm_does_unless_there_are_no_others(fetch, registry, ns):
    charts = {v: archive(chart_files("web", {"a.yaml": CONFIG}, version=v)) for v in ("v1.5.0", "1.0.0")}
    registry.publish(ns, charts["v1.5.0"])
    assert fetch("1.x", registry.url(ns)) == charts["v1.5.0"]
    registry.publish(ns, charts["1.0.0"])
    assert fetch("^1", registry.url(ns)) == charts["1.0.0"]


@pytest.mark.parametrize(
    ("challenge", "query"),
    [
        ('Bearer realm="REALM",service="public",scope="aws"', "service=public&scope=aws"),
        ('bearer Realm="REALM", scope="repository:a/b:pull,push"', "scope=repository:a/b:pull"),
        ("Bearer realm=REALM, service=s", "service=s&scope=repository:stable/web:pull"),
    ],
)
def test_a_token_is_asked_for_as_the_challenge_says_but_only_to_pull(tmp_path, challenge, query):
    def answer(asked):
        if asked.path == "/token":
            return 200, {}, b'{"token": "granted"}'
        if asked.headers["Authorization"] == "Bearer granted":
            return 404, {}, b"{}"
        return 401, {"WWW-Authenticate": challenge.replace("REALM", f"{server.url}/token")}, b"{}"

    with GitHttp(tmp_path, self_signed(tmp_path)) as server:
        server.answer = answer
        transport = Transport(server.url, {}, Reach(True, ca=server.ca), Words("", "", "Missing", "", ""))
        with closing(transport), pytest.raises(GitsyncError, match="does not exist"):
            Registry(server.url.replace("https", "oci") + "/stable/web").manifest(transport, "1.0.0")
    assert [unquote(asked.query) for asked in server.requests if asked.path == "/token"] == [query]


def test_auth_goes_before_username_and_password_as_it_does_for_the_kubelet():
    entry = {"auth": LOGIN.removeprefix("Basic ").rstrip("="), "username": "earlier", "password": "outdated"}
    assert logins_in(json.dumps({"auths": {"registry.example.com": entry}}).encode(), "") == {
        "registry.example.com": LOGIN
    }
