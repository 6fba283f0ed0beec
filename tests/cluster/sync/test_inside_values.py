"""Merging within one value of a ConfigMap or a Secret."""

import json

from tests.support.kube_objects import config_map, secret


def pull_secret(ns, **tokens):
    return secret(ns, "pull", **{".dockerconfigjson": auths(**tokens)}) | {"type": "kubernetes.io/dockerconfigjson"}


def auths(**tokens):
    return json.dumps({"auths": {host: {"auth": token} for host, token in tokens.items()}})


def live_auths(kube, ns):
    found = json.loads(kube.data(f"Secret/{ns}/pull")[".dockerconfigjson"])["auths"]
    return {host: entry["auth"] for host, entry in found.items()}


def test_a_pull_secret_merges_per_registry(shop, kube, ns):
    id = f"Secret/{ns}/pull"
    kube.create(pull_secret(ns, ours="old", before="theirs"))
    shop.push(pull_secret(ns, ours="one"))
    assert live_auths(kube, ns) == {"ours": "one", "before": "theirs"}
    kube.set_data(id, {".dockerconfigjson": auths(ours="one", before="theirs", added="later")})
    entry = shop.push(pull_secret(ns, ours="two")).objects[id]
    assert live_auths(kube, ns) == {"ours": "two", "before": "theirs", "added": "later"}
    assert 'data[".dockerconfigjson"].auths.added' in [each["field"] for each in entry["edits"]]
    assert shop.push(config_map(ns, "rest"), expect=3).objects[id]["action"] == "held"


def test_yaml_merges_by_structure_and_keeps_comments(shop, kube, ns):
    id, text = f"ConfigMap/{ns}/web", "# tuned\nlog: info  # why\npool:\n  size: 1\n"
    shop.push(config_map(ns, "web", **{"app.yaml": text}))
    kube.set_data(id, {"app.yaml": text.replace("info", "debug")})
    entry = shop.push(config_map(ns, "web", **{"app.yaml": text.replace("1", "2")})).objects[id]
    assert kube.data(id)["app.yaml"] == text.replace("info", "debug").replace("1", "2")
    assert [each["field"] for each in entry["edits"]] == ['data["app.yaml"].log']
    shop.push(config_map(ns, "web", **{"app.yaml": text.replace("info", "warn").replace("1", "3")}), expect=3)
    shop("resolve", id, "--field", 'data["app.yaml"].log', "--take", "live")
    assert kube.data(id)["app.yaml"] == text.replace("info", "debug").replace("1", "3")


def test_the_bytes_of_the_only_side_that_changed_are_used(shop, kube, ns):
    id = f"ConfigMap/{ns}/web"
    shop.push(config_map(ns, "web", **{"a.json": '{"n": 1}', "b.json": '{"n": 1}'}))
    kube.set_data(id, {"a.json": '{ "n" :   9 }\r\n'})
    shop.push(config_map(ns, "web", **{"a.json": '{"n": 1}', "b.json": '{\n\t"n":2}'}))
    assert kube.data(id) == {"a.json": '{ "n" :   9 }\r\n', "b.json": '{\n\t"n":2}'}


def test_a_side_that_does_not_parse_is_kept_until_git_changes_too(shop, kube, ns):
    id = f"ConfigMap/{ns}/web"
    shop.push(config_map(ns, "web", **{"a.json": '{"n": 1}'}))
    kube.set_data(id, {"a.json": '{"n": '})
    assert shop.sync().objects[id]["edits"]
    shop.push(config_map(ns, "web", **{"a.json": '{"n": 2}'}), expect=3)
    assert kube.data(id) == {"a.json": '{"n": '}


def test_other_text_is_one_value_unless_policy_asks_for_lines(shop, kube, ns):
    id, text = f"ConfigMap/{ns}/web", "a=1\nb=1\nc=1\nd=1\n"
    changed = config_map(ns, "web", conf=text.replace("d=1", "d=2"))
    shop.push(config_map(ns, "web", conf=text))
    kube.set_data(id, {"conf": text.replace("a=1", "a=9")})
    shop.push(changed, expect=3)
    spec = {"merge": [{"fields": ["data.conf"], "format": "lines"}]}
    shop.push(changed, {"apiVersion": "gitsync.dev/v1", "kind": "Policy", "metadata": {"name": "p"}, "spec": spec})
    assert kube.data(id) == {"conf": "a=9\nb=1\nc=1\nd=2\n"}
    assert shop.sync().objects[id]["edits"]
