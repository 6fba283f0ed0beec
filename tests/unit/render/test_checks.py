import subprocess
import sys

import pytest

from gitsync.model.errors import Refused
from gitsync.render import cel
from gitsync.render.checks import Checker
from gitsync.render.packs import pack, pack_names
from tests.support.reading import age_key, deployment, manifest, rendered

TEMPLATE = {"annotations": {"gitsync.dev/template": "true"}}


def policy(**check):
    return manifest("Policy", "p", "gitsync.dev/v1", spec={"checks": [{"name": "mine", **check}]})


def denied(packs, *objects, **options):
    desired = rendered({"gitsync.yaml": {"policies": packs}, "all.yaml": list(objects)}, **options)
    return [error.message.split(": ")[0] for error in Checker().judge(desired)[0]]


def test_only_a_secret_that_stands_in_git_in_plain_text_is_warned_of():
    files = {
        "plain.yaml": manifest("Secret", "plain", stringData={"a": "b"}),
        "marked.yaml": manifest("Secret", "marked", metadata=TEMPLATE, stringData={"a": "b"}),
        "missed.yaml": age_key().encrypt(manifest("Secret", "missed", stringData={"a": "b"}), only="^data$"),
        "sealed.yaml": age_key().encrypt(manifest("Secret", "sealed", stringData={"a": "b"}), only="Data$"),
        "made.yaml": manifest("Secret", "made", metadata=TEMPLATE, stringData={"a": '${{ password("a") }}'}),
        "empty.yaml": manifest("Secret", "empty"),
        "chart.yaml": manifest("Chart", "values", "gitsync.dev/v1", spec={"values": {"a": "b"}}),
    }
    warned = ["marked.yaml:1", "missed.yaml:1", "plain.yaml:1"]
    assert [warning.source for warning in Checker().run(rendered(files, decrypt=False))] == warned
    errors, warnings = Checker().judge(
        rendered(files | {"gitsync.yaml": "policies: [no-plaintext-secrets]"}, decrypt=False)
    )
    assert ([error.source for error in errors], warnings) == (warned, [])
    assert not Checker().run(rendered(files | {"p.yaml": policy(name="plaintext-secret", rule="true")}, decrypt=False))


def test_a_warning_for_many_objects_is_given_once():
    (warning,) = Checker().run(rendered({"a.yaml": [manifest("Secret", f"s{n}", data={"a": ""}) for n in range(300)]}))
    assert "Secret/default/s0" in warning.message and "299 more" in warning.message


def test_the_default_pack_loads_neither_cel_nor_other_programs():
    script = (
        "import sys; from tests.support.reading import *; from gitsync.render.checks import Checker\n"
        "assert Checker().run(rendered({'a.yaml': manifest('Secret', 's', data={'a': ''})}))\n"
        "assert not {'cel_expr_python', 'pathspec', 'gitsync.render.kustomize'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_denial_refuses_the_revision_and_a_broken_rule_denies():
    rule = policy(match={"kind": "ConfigMap", "namespace": "shop"}, rule="object.data.tier == 'web'", message="no tier")
    objects = [
        manifest("ConfigMap", name, data=data) for name, data in (("a", {"tier": "web"}), ("b", {"x": "MARKER"}))
    ]
    desired, checker = rendered({"p.yaml": rule, "all.yaml": objects}), Checker()
    assert checker.run(desired) == []
    for _ in range(2):
        with pytest.raises(Refused) as caught:
            checker.run(desired, "shop")
        assert caught.value.reason == "CheckFailed"
        assert str(caught.value) == "all.yaml:8: ConfigMap/shop/b fails the check mine: no tier (no such key: tier)"


def test_a_placeholder_fails_no_check_and_excuses_no_other_field():
    unknown = deployment("unknown", image='${{ configmap("a/b", "image") }}')
    wrong = deployment("wrong", image="app", env=[{"name": "A", "value": '${{ password("a") }}'}])
    for each in (unknown, wrong):
        each["metadata"] |= TEMPLATE
    assert denied(["pinned-images"], unknown, wrong) == ["Deployment.apps/default/wrong fails the check pinned-image"]


def test_every_pack_compiles():
    rules = [check.rule for name in pack_names() for check in pack(name).checks]
    assert [cel.compile_error(rule, ("object", "encrypted")) for rule in rules] == [""] * len(rules)


def test_the_packs_deny_what_they_are_named_for():
    def names(pack_name, *objects):
        return [error.split()[0].split("/")[-1] for error in denied([pack_name], *objects)]

    images = {"tag": "host:5000/a:1", "digest": "a:latest@sha256:0", "bare": "host:5000/a", "latest": "a:latest"}
    job = deployment("job", {"initContainers": [{"name": "i", "image": "a"}]})["spec"]
    cron = manifest("CronJob", "cron", "batch/v1", spec={"jobTemplate": {"spec": job}})
    workloads = [deployment(name, {"initContainers": None}, image=image) for name, image in images.items()]
    assert names("pinned-images", *workloads, cron) == ["bare", "latest", "cron"]
    assert names(
        "unprivileged",
        deployment("fine", {"hostPID": False, "volumes": [{"emptyDir": {}}]}, securityContext={"runAsUser": 1}),
        deployment("root", securityContext={"privileged": True}),
        deployment("net", {"hostNetwork": True}),
        deployment("disk", {"volumes": [{"hostPath": {}}]}),
    ) == ["root", "net", "disk"]
    assert names(
        "resource-requests",
        deployment("fine", resources={"requests": {"cpu": 1}, "limits": {"memory": "1Gi"}}),
        deployment("half", resources={"requests": {"cpu": 1}}),
        deployment("none"),
    ) == ["half", "none"]
