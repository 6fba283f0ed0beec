"""`gitsync capture` in a tree of Syncs: into variables, overlays, inline charts and the items of SyncSets."""

import re
import shlex

import pytest

from gitsync.tools import process, programs
from tests.support.environments import CHILDREN, HOTFIXES, NEW_SECRET_VALUE, files_for, make
from tests.support.kube_objects import config_map, secret


def gained(repo, file):
    return "\n".join(line[1:] for line in repo.git("diff", "-U0", "--", file).splitlines()[4:] if line[:1] == "+")


def contents(kube, ns):
    objects = (*kube.list("ConfigMap", ns), *kube.list("Deployment.apps", ns))
    return {each["metadata"]["uid"]: each.get("data") or each["spec"] for each in objects}


def edits_after_sync(gitsync, ns, children, env=None):
    reports = [gitsync("sync", ns, "-o", "json", env=env, expect=0)]
    reports += [gitsync("sync", f"{ns}-{child}", "-o", "json", expect=0) for child in children]
    return {
        (name, edit["field"]) for each in reports for name, entry in each.objects.items() for edit in entry["edits"]
    }


@pytest.mark.long
def test_each_hotfix_goes_to_what_produced_its_field_and_reaches_no_other_sync(gitsync, repo, kube, ns):
    key = process.run([programs.find("age-keygen")], timeout=60).stdout.decode()
    env = {"SOPS_AGE_KEY": key}
    repo.write(files_for(ns, repo))
    encrypt = ["-e", "-i", "--age", re.search(r"age1\w+", key)[0], "--encrypted-regex", "^stringData$"]
    process.run([programs.find("sops"), *encrypt, "clusters/prod/secret.yaml"], timeout=60, cwd=repo.path)
    repo.commit()
    gitsync("sync", ns, "--repo", repo, "--path", "clusters/prod", "--substitute", env=env, expect=0)
    assert not edits_after_sync(gitsync, ns, CHILDREN, env)
    made = [make(hotfix, kube, ns) for hotfix in HOTFIXES]
    gitsync("sync", f"{ns}-db", expect=0)  # its objects follow its live values
    live = contents(kube, ns)

    names = dict.fromkeys(hotfix.sync for hotfix in HOTFIXES)
    outputs = [gitsync("capture", f"{ns}-{name}", "-o", "json", env=env, cwd=repo.path, expect=0) for name in names]
    results, left = [edit for output in outputs for edit in output.json["edits"]], set()
    for hotfix, (name, field) in zip(HOTFIXES, made, strict=True):
        [result] = (each for each in results if each["object"] == name and field in each["field"][-len(field) - 10 :])
        assert result["files"] == ([hotfix.file] if hotfix.file else []), (hotfix, result)
        assert hotfix.text in (gained(repo, hotfix.file) if hotfix.file else result["reason"]), hotfix
        left |= set() if hotfix.file else {(name, result["field"])}
    assert repo.git("diff", "--name-only").split() == sorted({each.file for each in HOTFIXES} - {""})
    assert not any(output.json["warnings"] for output in outputs)
    assert NEW_SECRET_VALUE not in repo.git("diff") + "".join(output.output for output in outputs)
    assert "cd $${HOME}\n    echo ${USER:=me}\n" in (repo.path / "apps/solo/solo.yaml").read_text()
    assert not re.search(rb"(?<!\r)\n", (repo.path / "clusters/prod/mail.yaml").read_bytes())
    again = gitsync("capture", f"{ns}-shop", "-o", "json", env=env, cwd=repo.path, expect=0).json
    assert {each["result"] for each in again["edits"]} == {"present"}

    repo.commit()
    assert edits_after_sync(gitsync, ns, CHILDREN, env) == left
    assert contents(kube, ns) == live


def test_what_no_file_declares_is_left_with_a_command_and_no_secret_is_written(gitsync, repo, kube, ns):
    web, child = f"ConfigMap/{ns}/web", f"ConfigMap/{ns}/child"
    kube.namespace("gitsync-system")
    kube.apply(secret("gitsync-system", ns, PASSWORD="first-hunter2", OTHER="zeroth-hunter2"))
    spec = {"repo": str(repo), "path": "child", "manual": True, "ready": "applied", "substitute": True}
    spec |= {"vars": {"HANDED": "${OTHER}"}, "overlay": {"labels": {"tier": "gold"}}}
    sync = {"apiVersion": "gitsync.dev/v1", "kind": "Sync", "metadata": {"name": f"{ns}-child"}, "spec": spec}
    data = {"host": "www.${DOMAIN}", "dsn": "db/${PASSWORD}", "copy": "a", "url": "${URL}"}
    repo.write({"root/all.yaml": [config_map(kube.namespace(ns), "web", **data), sync]})
    repo.commit({"child/all.yaml": config_map(ns, "child", dsn="db/${HANDED}", other="${HANDED}!", apiToken="none")})
    spec = {"repo": str(repo), "path": "root", "substitute": True, "manual": True, "varsFrom": [{"secret": ns}]}
    gitsync("sync", ns, "--repo", repo, "--path", "child", "--mode", "observe")  # which installs the CRD
    spec |= {"mode": "apply", "vars": {"DOMAIN": "a.example", "URL": "none"}}
    kube.apply(sync | {"metadata": {"name": ns, "namespace": "gitsync-system"}, "spec": spec})
    assert not edits_after_sync(gitsync, ns, ["child"])
    url = f"https://ann:{NEW_SECRET_VALUE}@db"
    kube.set_data(web, {"host": "www.b.example", "dsn": f"db/{NEW_SECRET_VALUE}", "copy": "first-hunter2", "url": url})
    kube.set_data(child, {"dsn": f"db/{NEW_SECRET_VALUE}", "other": "third-hunter2?", "apiToken": "fourth-hunter2"})

    outputs = [gitsync("capture", name, "-o", "json", cwd=repo.path, expect=1) for name in (ns, f"{ns}-child")]
    assert not repo.git("status", "--porcelain") and not any("hunter2" in each.output for each in outputs)
    commands = {each["field"]: each["command"] for each in outputs[0].json["edits"]}
    assert f"edit secret {ns}" in commands["data.dsn"]
    pasted = gitsync(*shlex.split(commands["data.host"])[1:], "-o", "json", expect=0)
    assert "data.host" not in [edit["field"] for edit in pasted.objects[web]["edits"]]
    assert kube.data(web)["host"] == "www.b.example"
