"""A new process takes a chart's render from the state, but only if helm would give the same."""

import os

import pytest

from gitsync.tools import programs
from tests.support.chart_servers import chart_files
from tests.support.expanding import chart
from tests.support.kube_objects import config_map, secret

COPY = """\
{{- $found := lookup "v1" .Values.kind .Release.Namespace "input" | dig "data" "k" "" -}}
{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {k: "{{ $found }}", open: "{{ .Values.open }}"}}
"""


@pytest.fixture
def helm_has_run(gitsync, tmp_path):
    """Says whether helm has rendered anything since it was last asked."""
    folder, log = tmp_path / "noting", tmp_path / "helm.log"
    folder.mkdir()
    (folder / "helm").write_text(f'#!/bin/sh\necho "$1" >> {log}\nexec {programs.find("helm4")} "$@"\n')
    (folder / "helm").chmod(0o755)
    gitsync.env["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"

    def has_run() -> bool:
        commands = log.read_text().split()
        log.write_text("")
        return "template" in commands

    return has_run


def files(ns: str, kind: str, open: str = "a") -> dict:
    release = chart("web", "web", ns, values={"kind": kind, "open": open})
    return chart_files("web", {"a.yaml": COPY}) | {"web.yaml": release}


def test_helm_runs_again_only_for_new_values_a_changed_secret_or_a_damaged_state(sync, helm_has_run, kube, audit, ns):
    copy = f"ConfigMap/{ns}/copy"
    kube.apply(secret(ns, "input", k="first"))
    sync(files(ns, "Secret"))
    assert helm_has_run()
    sync()
    assert not helm_has_run() and not [each for each in audit.writes() if each.resource in ("secrets", "configmaps")]

    kube.set_data(copy, {"k": "typed", "open": "typed"})
    edits = {edit["field"]: edit.get("live") for edit in sync().objects[copy]["edits"]}
    assert edits == {"data.k": None, "data.open": "typed"} and not helm_has_run()
    kube.set_data(copy, {"k": "Zmlyc3Q=", "open": "a"})

    kube.set_data(f"Secret/{ns}/input", {"k": "second"})
    sync()
    assert helm_has_run() and kube.data(copy) == {"k": "c2Vjb25k", "open": "a"}
    sync(files(ns, "Secret", "b"))
    assert helm_has_run() and kube.data(copy)["open"] == "b"

    kube.set_data(f"Secret/gitsync-system/gitsync.{ns}.renders", {"state.json.gz": "damaged"})
    assert not sync().json.get("warnings") and helm_has_run()


def test_a_chart_that_looks_up_anything_but_secrets_is_rendered_by_each_process(sync, kube, ns):
    kube.apply(config_map(ns, "input", k="first"))
    sync(files(ns, "ConfigMap"))
    kube.set_data(f"ConfigMap/{ns}/input", {"k": "second"})
    sync()
    assert kube.data(f"ConfigMap/{ns}/copy")["k"] == "second"
