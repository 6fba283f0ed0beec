"""A marker in every kind of secret value shows in no output, status or event, plain or in base64."""

import base64
import hashlib
import json

from tests.support.chart_servers import chart_files
from tests.support.kube_objects import annotated, config_map, deployment, secret
from tests.support.reading import age_key

MARKER = "Xq7MarkerZk4"
_TEMPLATES = {
    "all.yaml": """\
apiVersion: v1
kind: ConfigMap
metadata: {name: from-chart}
data:
  url: "postgres://app:{{ .Values.token }}@db"
  mixed: {{ .Values.generated | b64enc | quote }}
{{- if .Values.broken }}{{ fail (printf "bad token %s" .Values.token) }}{{ end }}
"""
}


def forms(text):
    """As it is, as base64 at each alignment, and as its plain digest."""
    shifted = (base64.b64encode(b"x" * shift + text.encode()).decode()[4:-4] for shift in range(3))
    return [text, *shifted, hashlib.sha256(text.encode()).hexdigest()[:16]]


def files(ns, version, **more_values):
    def template(body):
        return annotated(body, "gitsync.dev/template", "true")

    def sealed(body):
        return age_key().encrypt(body, only="^(stringData|token)$")

    values = {"generated": '${{ password("db") }}', **more_values}
    spec = {"source": {"path": "chart"}, "valuesFiles": ["values.enc.yaml"], "values": values}
    embedded = json.dumps({"token": f"{MARKER}-inner-{version}"})
    return chart_files("chart", _TEMPLATES) | {
        "plain.yaml": secret(ns, "plain", key=f"{MARKER}-plain-{version}", **{"app.json": embedded}),
        "sealed.yaml": sealed(secret(ns, "sealed", key=f"{MARKER}-sealed-{version}")),
        "values.enc.yaml": sealed({"token": f"{MARKER}-values-{version}"}),
        "derived.yaml": [
            template(config_map(ns, "derived", key=f'a ${{{{ secret("{ns}/sealed", "key") }}}} b')),
            template(config_map(ns, "generated", key='${{ password("db") }}')),
            deployment(ns, "web", config="derived"),
        ],
        "db.yaml": {
            "apiVersion": "gitsync.dev/v1",
            "kind": "Chart",
            "metadata": {"name": "db", "namespace": ns},
            "spec": spec,
        },
    }


def test_no_command_prints_a_secret_in_success_conflict_or_error(gitsync, repo, kube, ns):
    gitsync.env["SOPS_AGE_KEY"] = age_key().secret
    seen = []

    def run(*args, expect=None, formats=("text", "json")):
        for format in formats:
            done = gitsync(*args, *(["-o", format] if format else []), expect=expect)
            assert "a bug in gitsync" not in done.output and "Traceback" not in done.output, done
            seen.append((done.args, done.output))
        seen.append(("the Sync", json.dumps(kube.get(f"Sync.gitsync.dev/gitsync-system/{ns}"))))

    repo.commit(files(ns, 1))
    run("plan", ns, "--repo", repo, expect=0, formats=("text", "markdown"))
    run("sync", ns, "--repo", repo, expect=0, formats=("text",))
    assert kube.data(f"ConfigMap/{ns}/derived") == {"key": f"a {MARKER}-sealed-1 b"}
    assert MARKER in kube.data(f"ConfigMap/{ns}/from-chart")["url"]
    password = kube.data(f"ConfigMap/{ns}/generated")["key"]

    kube.set_data(f"Secret/{ns}/plain", {"key": f"{MARKER}-edit", "app.json": f'{{"token": "{MARKER}-edit"}}'})
    kube.set_data(f"Secret/{ns}/sealed", {"added": f"{MARKER}-added"})
    kube.set_data(f"ConfigMap/{ns}/derived", {"key": f"{MARKER}-edit"})
    kube.set_data(f"ConfigMap/{ns}/from-chart", {"url": f"{MARKER}-edit"})
    run("values", ns, "db", "--set", f"token={MARKER}-set", expect=3, formats=("text",))
    run("values", ns, "db", expect=0)
    run("capture", ns, "--dir", repo, formats=("text",))
    assert MARKER not in repo.git("diff").replace(f"{MARKER}-plain", "").replace(f"{MARKER}-inner", "")
    repo.git("checkout", ".")

    repo.commit(files(ns, 2))
    run("plan", ns, expect=3, formats=("text", "json", "markdown"))
    run("sync", ns, expect=3)
    run("status", ns, expect=3)
    run("status", formats=("text",))
    run("history", ns, expect=0, formats=("text",))
    run("render", repo, expect=0, formats=("",))
    run("check", repo, expect=0, formats=("text",))
    seen.append(("diff", gitsync("diff", "HEAD~1", "HEAD", cwd=repo.path, expect=0).output))
    run("resolve", ns, f"Secret/{ns}/plain", "--take", "git", formats=("text",))
    run("resolve", ns, f"Secret/gitsync-system/{ns}.{ns}.db.values", "--take", "git", formats=("json",))
    run("rotate", ns, "db", formats=("text",))
    rotated = kube.data(f"ConfigMap/{ns}/generated")["key"]
    run("rollback", ns, formats=("text",))

    wrong_type = deployment(ns, "typed")
    wrong_type["spec"]["replicas"] = f'${{{{ secret("{ns}/sealed", "key") }}}}'
    not_base64 = {**secret(ns, "bad"), "data": {"key": f"{MARKER}!"}}
    expression = config_map(ns, "bad", key=f'${{{{ int(secret("{ns}/sealed", "key")) }}}}')
    for broken in (
        {"bad.yaml": annotated(wrong_type, "gitsync.dev/template", "true")},
        {"bad.yaml": not_base64},
        {"bad.yaml": f"apiVersion: v1\nkind: Secret\nstringData: {{key: [{MARKER}\n"},
        {"bad.yaml": annotated(expression, "gitsync.dev/template", "true")},
        {"bad.yaml": None, **files(ns, 2, broken=True)},
    ):
        repo.commit(broken)
        run("sync", ns, expect=1, formats=("text",))
    run("delete", ns, "--prune", formats=("text",))

    seen += [("events", json.dumps(kube.list("Event", each))) for each in (ns, "gitsync-system")]
    seen += [("metadata", json.dumps(each["metadata"])) for each in kube.list("Secret", "gitsync-system")]
    hidden = [form for text in (MARKER, password, rotated) for form in forms(text)]
    assert password != rotated
    assert [(where, text) for where, text in seen if any(form in text for form in hidden)] == []
