"""kustomize's helmCharts, with the real kustomize and helm."""

import pytest

from tests.support.chart_servers import ChartServer, archive, chart_files, path_with
from tests.support.expanding import Expanding
from tests.support.git_servers import GitHttp
from tests.support.reading import age_key, by_name, read, refusal
from tests.support.repo import Repo

CONFIG = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }} }
data: {{ .Values | toJson }}
"""
TEST = "{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}"


def app(folder="charts/app", values="{a: chart, b: chart, c: chart, d: chart}"):
    return chart_files("app", {"a.yaml": CONFIG, "test.yaml": TEST}, folder, values)


def listing(*entries, **more):
    return {"kustomization.yaml": {"helmCharts": list(entries), **more}}


@pytest.mark.parametrize("helm", ["helm3", "helm4"])
def test_a_base_inflates_a_chart_with_its_layers_of_values(helm, monkeypatch):
    monkeypatch.setenv("PATH", path_with(helm))
    entry = {"name": "app", "releaseName": "web", "namespace": "shop", "valuesFile": "v.yaml"}
    entry |= {"valuesInline": {"c": "inline"}, "additionalValuesFiles": ["secret.yaml"]}
    files = app("vendor/app") | {
        "base/kustomization.yaml": {"helmGlobals": {"chartHome": "../vendor"}, "helmCharts": [entry]},
        "base/v.yaml": {"b": "file", "c": "file"},
        "base/secret.yaml": age_key().encrypt({"d": "Marker"}),
        "prod/kustomization.yaml": {"resources": ["../base"], "namePrefix": "prod-"},
    }
    repository = read(files, age_keys=(age_key().secret,), trusted=False)
    [made] = repository.manifests
    assert (str(made.declared), made.secret) == ("ConfigMap/shop/prod-web", (("data", "d"),))
    assert made.body["data"] == {"a": "chart", "b": "file", "c": "inline", "d": "Marker"}
    assert not repository.warnings


def test_a_change_to_the_chart_alone_builds_the_overlay_again():
    expand = Expanding()
    expand(app() | listing({"name": "app", "releaseName": "web"}))
    assert expand(app(values="a: new")) and expand.data("ConfigMap/web") == {"a": "new"}
    assert "declare it as a Chart" in str(
        expand({"charts/app/templates/b.yaml": '# {{ lookup "v1" "Secret" "" "" }}'}).warnings
    )


def test_a_remote_chart_is_fetched_as_a_charts_is(monkeypatch):
    with ChartServer("a:b") as server:
        server.publish("app", "1.0.0", archive(app("app")))
        files = listing({"name": "app", "repo": server.url, "version": "1.0.0", "releaseName": "web"})
        assert "reviewHosts" in refusal(files, hosts=frozenset())
        with monkeypatch.context() as patch:
            patch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            assert "loopback or link-local" in refusal(files, trusted=False)
        assert not server.requests
        assert list(by_name(read(files, chart_logins=server.docker_config, trusted=False))) == ["web"]


def test_no_field_reaches_beyond_the_repository_or_becomes_a_flag():
    for files, cause in [
        (listing({"name": "app", "releaseName": "--post-renderer=x"}), "releasename may hold only"),
        (listing({"name": "app", "releaseName": "a", "RELEASENAME": "b"}), "letter case"),
        (listing({"name": "app", "valuesFile": "/etc/hostname"}), "leaves the repository"),
        (listing({"name": "app", "additionalValuesFiles": ["../v.yaml"]}), "leaves the repository"),
        (listing({"name": "app"}, helmGlobals={"chartHome": "/tmp"}), "leaves the repository"),
        (listing({"name": "ap"}), "did you mean charts/app/Chart.yaml?"),
        (listing("app"), "needs a name"),
        (
            listing({"name": "app"}) | {"charts/app/templates/b.yaml": '{{ fail "broken" }}'},
            "templates/b.yaml:1:3): broken",
        ),
    ]:
        assert cause in refusal(app() | files)


def test_a_remote_base_does_not_get_to_run_helm(tmp_path):
    with GitHttp(tmp_path) as server, ChartServer() as charts:
        Repo(tmp_path / "base.git").commit(listing({"name": "app", "repo": charts.url}))
        files = app() | listing({"name": "app", "releaseName": "web"}, resources=[f"{server.url}/base.git"])
        assert "the helmCharts of a remote base are not built" in refusal(files)
        assert not charts.requests
