"""password(), a chart's random fields, and `rotate` for both."""

from tests.support.chart_servers import chart_files
from tests.support.expanding import chart, template
from tests.support.kube_objects import deployment

RANDOM = """\
{{ $shared := randAlpha 20 }}
{{ if eq .Values.size "large" }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {one: {{ $shared }} } }
{{ end }}
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData:
  one: {{ $shared }}
  two: {{ randAlpha 20 }}
  size: {{ .Values.size }}
data:
  kept: {{ lookup "v1" "Secret" .Release.Namespace "keys" | dig "data" "kept" (randAlpha 20 | b64enc) }}
"""


def secret(name, ns, expression):
    return template("Secret", name, ns, stringData={"password": "${{ " + expression + " }}"})


def test_a_password_is_made_once_and_changes_only_when_rotated(sync, gitsync, kube, audit, ns):
    db, workload = f"Secret/{ns}/db", deployment(ns, "app")
    workload["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": "db"}}]
    short = secret("short", ns, 'password("other", {"length": 12})')
    sync({"all.yaml": [secret("db", ns, 'password("db")'), secret("copy", ns, 'password("db")'), short, workload]})
    first, other = kube.data(db), kube.data(f"Secret/{ns}/short")
    assert kube.data(f"Secret/{ns}/copy") == first and first["password"].isalnum()
    assert (len(first["password"]), len(other["password"])) == (32, 12)

    gitsync("delete", ns, "--prune", expect=0)
    assert not kube.get(db)
    sync()
    assert kube.data(db) == first
    kube.delete(db)
    sync()
    assert kube.data(db) == first and audit.written() == [f"patch secrets/{ns}/db"]

    audit.mark()
    rotated = gitsync("rotate", ns, "db", expect=0)
    assert sorted(each.name for each in audit.writes(ns)) == ["app", "copy", "db"]
    assert kube.data(db) == kube.data(f"Secret/{ns}/copy") != first
    assert kube.data(db)["password"] not in rotated.output
    assert "choose from db, other" in gitsync("rotate", ns, "nothing", expect=2).stderr


def test_a_new_password_never_overwrites_a_key_and_from_adopts_it(sync, kube, ns):
    db = f"Secret/{ns}/db"
    metadata = {"name": "db", "namespace": ns}
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": "in-use"}})
    for files in ({"db.yaml": secret("db", ns, 'password("db")')}, None):
        held = sync(files, expect=3).objects[db]
        assert held["action"] == "held" and "`from`" in held["reason"]
        assert kube.data(db) == {"password": "in-use"}

    adopting = secret("db", ns, f'password("db", {{"from": "{ns}/db/password"}})')
    sync({"db.yaml": [adopting, secret("copy", ns, 'password("db")')]})
    assert kube.data(db) == kube.data(f"Secret/{ns}/copy") == {"password": "in-use"}


def test_a_random_field_and_its_copies_are_frozen_until_rotated(sync, gitsync, kube, audit, ns):
    keys = f"Secret/{ns}/keys"

    def release(size):
        return {"web.yaml": chart("web", "web", ns, values={"size": size})}

    report = sync(chart_files("web", {"keys.yaml": RANDOM}) | release("small"))
    assert sorted(report.objects[keys]["frozen"]) == ["data.kept", "data.one", "data.two"]
    first = kube.data(keys)
    assert "lookup" in gitsync("rotate", ns, f"{keys}:data.kept", expect=2).stderr
    kube.delete(keys)
    sync(release("large"))
    assert kube.data(keys) == first | {"size": "large"}
    assert kube.data(f"ConfigMap/{ns}/copy") == {"one": first["one"]}

    gitsync("rotate", ns, f"secret/{ns}/keys:data.one", expect=0)
    assert [key for key, value in kube.data(keys).items() if value != first[key]] == ["one", "size"]
    assert kube.data(f"ConfigMap/{ns}/copy") == {"one": kube.data(keys)["one"]}
    sync()
    assert audit.written() == []


def test_a_random_value_of_a_kustomizations_helm_chart_is_kept_from_the_takeover_on(sync, gitsync, kube, ns):
    text = """{{ $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: {{ $password }}, url: "db://app:{{ $password }}@{{ .Values.host }}/shop"}
"""

    def files(host):
        entry = {"name": "db", "releaseName": "db", "valuesInline": {"host": host}}
        return chart_files("db", {"a.yaml": text}, "charts/db", "host: none") | {
            "kustomization.yaml": {"helmCharts": [entry]}
        }

    name, theirs = f"Secret/{ns}/db", "x7Kq2LmZ9pW4vB8nC3dR"
    live = {"password": theirs, "url": f"db://app:{theirs}@old/shop"}
    metadata = {"namespace": ns, "name": "db"}
    kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": live}, "argocd-controller")
    sync(files("old"))
    assert sync().objects[name]["action"] == "unchanged" and kube.data(name) == live
    sync(files("new"))
    assert kube.data(name) == {"password": theirs, "url": f"db://app:{theirs}@new/shop"}
    gitsync("rotate", ns, f"{name}:data.password", expect=0)
    rotated = kube.data(name)
    assert rotated["password"] != theirs and rotated["url"] == f"db://app:{rotated['password']}@new/shop"
