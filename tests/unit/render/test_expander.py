import pytest

from gitsync.model import limits
from tests.support.expanding import Expanding, template

INPUT = "{apiVersion: v1, kind: Secret, metadata: {name: input}, stringData: {id: Marker1, home: ops, port: '80'}}"


@pytest.fixture
def expand() -> Expanding:
    return Expanding()


def config(name: str, namespace: str = "", **data: str) -> dict:
    return template("ConfigMap", name, namespace, data=data)


def test_expressions_fill_string_values_once_and_a_whole_one_keeps_its_type(expand):
    spec = {
        "ports": "${{ [{'port': vars.port}] }}",
        "text": "${{ sync.name }}:${{ vars.port }} ${{ vars.port > 1 }} $${{ x }} ${HOME}",
        "again": "${{ vars.tricky }}",
        "${{ key }}": "${{ file('conf/a.txt') }}",
    }
    expand(
        {
            "gitsync.yaml": "vars: {port: 80, tricky: '${{ 1 }}'}",
            "app/web.yaml": template("Service", "web", spec=spec),
            "app/conf/a.txt": "${{ 2 }}\n",
            "plain.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {a: '${{ 3 }}'}}",
        }
    )
    assert expand["Service/web"].body["spec"] == {
        "ports": [{"port": 80}],
        "text": "app:80 true ${{ x }} ${HOME}",
        "again": "${{ 1 }}",
        "${{ key }}": "${{ 2 }}\n",
    }
    assert expand.data("ConfigMap/plain") == {"a": "${{ 3 }}"}


def test_derived_objects_follow_edits_in_dependency_order_and_secrecy_follows_them(expand):
    desired = expand(
        {
            "a.yaml": config("last", x="${{ configmap('shop/b', 'id') }}", y="${{ configmap('b', 'open') }}"),
            "b.yaml": config(
                "b", id="${{ secret('shop/input', 'id') }}", open="${{ 'o' }}", pw="${{ password('db') }}"
            ),
            "c.yaml": config("apart", x="${{ configmap('other/outside', 'k', 'default') }}"),
            "input.yaml": INPUT,
        }
    )
    assert expand.data("ConfigMap/last") == {"x": "Marker1", "y": "o"}
    assert expand["ConfigMap/last"].secret == (("data", "x"),)
    assert expand["ConfigMap/b"].secret == (("data", "id"), ("data", "pw"))
    assert len(expand.data("ConfigMap/b")["pw"]) == 32
    assert expand.data("ConfigMap/apart") == {"x": "default"}
    assert expand() is desired

    apart = expand["ConfigMap/apart"]
    expand.live.data["Secret/shop/input"] = {"id": "Edited"}
    expand()
    assert expand.data("ConfigMap/last")["x"] == "Edited"
    assert expand["ConfigMap/apart"] is apart


def test_an_object_that_an_expression_names_can_be_read_and_never_adopts(expand):
    home = "${{ secret('shop/input', 'home') }}"
    expand.live.data["ConfigMap/ops/stale"] = {}
    expand(
        {
            "a.yaml": config("reader", x="${{ configmap('ops/derived', 'k') }}"),
            "b.yaml": config("derived", home, k="v"),
            "c.yaml": config("${{ sync.name }}-own", k="v"),
            "input.yaml": INPUT,
        }
    )
    assert expand.data("ConfigMap/reader") == {"x": "v"}
    assert expand["ConfigMap/derived"].declared.namespace == "ops"
    assert (expand["ConfigMap/derived"].adopts, expand["ConfigMap/app-own"].adopts) == (False, True)


def test_a_missing_input_holds_what_needs_it_and_what_needs_that(expand):
    expand.live.data["ConfigMap/shop/first"] = {"k": "stale"}
    desired = expand(
        {
            "a.yaml": config("first", k="${{ secret('ops/token', 'k') }}"),
            "b.yaml": config("second", k="${{ configmap('shop/first', 'k', 'default') }}"),
            "c.yaml": config("free", k="${{ true ? 'x' : secret('ops/token', 'k') }}"),
        }
    )
    assert [(str(each.id), each.source, each.reason) for each in desired.waiting] == [
        ("ConfigMap/shop/first", "a.yaml:1", "waiting for an input: Secret/ops/token does not exist"),
        (
            "ConfigMap/shop/second",
            "b.yaml:1",
            "waiting for an input: ConfigMap/shop/first is itself waiting, in a.yaml:1",
        ),
    ]
    expand.live.data = {"Secret/ops/token": {"k": "v"}}
    assert not expand().waiting
    assert expand.data("ConfigMap/second") == {"k": "v"}


@pytest.mark.parametrize("offline", [False, True])
def test_a_cycle_is_refused_by_naming_its_members(expand, offline):
    expand.live = None if offline else expand.live
    ring = {f"{a}.yaml": config(a, k=f"${{{{ configmap('shop/{b}', 'k') }}}}") for a, b in ("ab", "bc", "cb")}
    assert (
        "b.yaml:1: the expressions form a cycle: ConfigMap/b (b.yaml:1) reads ConfigMap/c (c.yaml:1) reads ConfigMap/b"
    ) in expand.refusal(ring)


def test_a_long_chain_needs_no_deep_stack(expand):
    chain = {f"{n:04}.yaml": config(f"c{n}", k=f"${{{{ configmap('c{n + 1}', 'k', 'end') }}}}") for n in range(400)}
    expand(chain)
    assert expand.data("ConfigMap/c0") == {"k": "end"}


def test_every_error_is_given_with_its_line_and_no_secret(expand):
    broken = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: broken, annotations: {gitsync.dev/template: "true"}}
data:
  a: ${{ vars.domian }}
  b: ${{ file(secret('input', 'id')) }}
  c: ${{ file('../outside') }}
  d: ${{ 1 +
  e: ${{ password('db', {'size':3}) }}
  f: ${{ vars[secret('input', 'id')] }}
  g: a ${{ null }}
"""
    lines = expand.refusal({"input.yaml": INPUT, "broken.yaml": broken}).splitlines()
    assert [line.split(": ")[0] for line in lines] == [f"broken.yaml:{n}" for n in range(5, 12)]
    assert lines[0] == "broken.yaml:5: data.a: no such key: domian"
    assert "leaves the repository" in lines[2]
    assert "Marker" not in "".join(lines)


def test_without_a_cluster_live_values_are_stable_marked_placeholders(expand):
    expand.live = None
    data = {"raw": "${{ secret('a/b', 'k') }}", "encoded": "${{ b64enc(password('db')) }}", "fixed": "eA=="}
    files = {
        "s.yaml": template("Secret", "s", "${{ configmap('a/b', 'home') }}", data=data),
        "d.yaml": template("Service", "d", spec={"port": "${{ int(configmap('a/b', 'port')) }}"}),
    }
    expand(files)
    assert expand.data("Secret/s")["raw"].startswith("placeholder-secret-")
    assert expand.data("Secret/s")["encoded"].startswith("placeholder-password-")
    assert set(expand["Secret/s"].placeholders) == {("data", "raw"), ("data", "encoded"), ("metadata", "namespace")}
    assert expand["Service/d"].placeholders == (("spec", "port"),)
    other = Expanding()
    other.live = None
    assert [m.raw for m in other(files).manifests] == [m.raw for m in expand.desired.manifests]
    assert "no such key: typo" in expand.refusal({"e.yaml": config("e", k="${{ secret('a/b', 'k') + vars.typo }}")})


def test_binary_data_passes_through_b64enc_whole(expand):
    expand({"s.yaml": template("Secret", "s", data={"k": "${{ b64enc(file('key.bin')) }}"}), "key.bin": b"\0\xff\0"})
    assert expand["Secret/s"].body["data"] == {"k": "AP8A"}
    assert "binary" in expand.refusal({"s.yaml": template("Secret", "s", stringData={"k": "${{ file('key.bin') }}"})})


def test_duplicates_are_refused_with_both_sources_until_one_goes(expand):
    expand({"a.yaml": config("web", k="v")})
    twice = "b.yaml:1: ConfigMap/shop/web is declared twice: here and at a.yaml:1; remove one"
    assert expand.refusal({"b.yaml": config("web", "shop", k="v")}) == twice
    assert expand.refusal({"b.yaml": config("${{ 'web' }}", k="v")}) == twice
    assert len(expand({"a.yaml": None}).manifests) == 1


def test_too_many_objects_and_too_much_text_are_refused(expand, monkeypatch):
    big = {"big.txt": "x" * 2**22, "a.yaml": config("a", k="${{ file('big.txt') }}" * 5)}
    assert "larger than 16 MiB" in expand.refusal(big)
    monkeypatch.setattr(limits, "OBJECTS", 1)
    assert "more than" in expand.refusal({"a.yaml": config("a", k="${{ '' }}"), "b.yaml": config("b", k="v")})
