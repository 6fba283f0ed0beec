"""What a skip mark keeps from an object, and which commit last changed each object."""

import shlex

from gitsync.kube.client import Client
from gitsync.model.ids import SyncId
from gitsync.model.marks import DEFAULT_NAMESPACE
from gitsync.report.stored import last_report
from gitsync.state.syncs import get_sync
from tests.support.controllers import Syncs
from tests.support.kube_objects import annotated, config_map, secret

SKIP = "gitsync.dev/skip"


def waiting(entry):
    return {each["field"]: (each.get("live"), each.get("git")) for each in entry.get("waiting", ())}


def test_a_skipped_object_shows_how_it_differs_and_how_to_end_the_skip(shop, plane, kube, ns):
    web, same, gone, in_git = (f"ConfigMap/{ns}/{name}" for name in ("web", "same", "gone", "in-git"))
    login = f"Secret/{ns}/login"
    maps = (config_map(ns, name, a="1", b="1") for name in ("web", "same", "gone", "in-git"))
    shop.push(*maps, secret(ns, "login", password="first-password"))
    for name in (web, same, login):
        kube.label(name, SKIP, "true")
    kube.annotate(gone, SKIP, "true")
    kube.set_data(web, {"b": "first-password", "added": "by hand"})
    kube.apply(config_map(ns, "foreign", a="typed-password"))
    shop.push(
        annotated(config_map(ns, "foreign", a="placeholder"), SKIP, "true"),
        config_map(ns, "web", a="2", b="1"),
        config_map(ns, "same", a="1", b="1"),
        annotated(config_map(ns, "in-git", a="2", b="1"), SKIP, "true"),
        secret(ns, "login", password="second-password"),
    )
    stored = shop("status")
    assert waiting(stored.objects[web]) == {"data.a": ("1", "2"), "data.b": ("***", "1")}
    assert waiting(stored.objects[in_git]) == {"data.a": ("1", "2")} and waiting(stored.objects[same]) == {}
    assert all(stored.objects[name]["waiting"][0]["redacted"] for name in (login, f"ConfigMap/{ns}/foreign"))
    counts = Syncs(kube).status(ns)["counts"]
    assert (counts["skipped"], counts["withheld"]) == (6, 5)

    text = shop("status", output="text").stdout
    assert "data.a: 1 -> 2" in text.replace('"', "") and f"Remove the annotation {SKIP} in git" in text
    assert "-password" not in text + stored.stdout
    commands = [line.partition("kubectl ")[2] for line in text.splitlines() if "End the skip" in line]
    assert len(commands) == 3
    for command in commands:
        plane.kubectl(*shlex.split(command))
    shop.sync()
    assert kube.data(web)["a"] == "2" and kube.data(login) == {"password": "second-password"} and not kube.get(gone)
    assert "first-password" not in shop("status").stdout
    assert Syncs(kube).status(ns)["counts"]["withheld"] == 2


def test_each_object_names_the_commit_that_last_changed_it(plane, shop, kube, ns):
    def changed_in():
        client = Client.load(str(plane.kubeconfig))
        report = last_report(client, get_sync(client, SyncId(DEFAULT_NAMESPACE, ns)))
        return {entry.id.name: entry.changed_in for entry in report.objects if entry.id.kind == "ConfigMap"}

    def push(expect=0, **values):
        return shop.push(*(config_map(ns, k, key=v) for k, v in values.items()), expect=expect).json["commit"]

    first = push(a="1", b="1", c="1")
    second = push(a="1", b="2", c="1")
    kube.delete(f"ConfigMap/{ns}/a")
    kube.set_data(f"ConfigMap/{ns}/c", {"key": "by hand"})
    third = push(a="1", b="2", c="3", expect=3)
    assert changed_in() == {"a": first, "b": second, "c": first}  # neither a repair nor a conflict is a change
    shop("resolve", f"ConfigMap/{ns}/c", "--take", "git")
    assert changed_in() == {"a": first, "b": second, "c": third}
