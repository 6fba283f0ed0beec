"""Each row of the merge table, for a ConfigMap's key, a Secret's key and a container's image."""

from dataclasses import dataclass

import pytest

from tests.support.kube_objects import config_map, container, deployment, secret


@dataclass
class Key:
    kube: object
    ns: str
    kind: str
    field = "data.K"

    @property
    def id(self):
        return f"{self.kind}/{self.ns}/web"

    def declared(self, value, beside="1"):
        make = secret if self.kind == "Secret" else config_map
        return make(self.ns, "web", OTHER=beside, **({"K": value} if value else {}))

    def edit(self, value):
        self.kube.set_data(self.id, {"K": value})

    def live(self):
        return self.kube.data(self.id).get("K")


class Image(Key):
    field = "spec.template.spec.containers[name=app].image"

    def declared(self, value, beside="1"):
        body = deployment(self.ns, "web", image=value)
        container(body)["env"] = [{"name": "OTHER", "value": beside}]
        return body

    def edit(self, value):
        patch = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": value}]}}}}
        self.kube.patch(self.id, patch, strategic=True)

    def live(self):
        return container(self.kube.get(self.id))["image"]


@pytest.fixture(params=["ConfigMap", "Secret", "Deployment.apps"])
def it(request, kube, ns, shop):
    subject = (Image if request.param == "Deployment.apps" else Key)(kube, ns, request.param)
    assert shop.push(subject.declared("base")).objects[subject.id]["action"] == "created"
    return subject


def fields(entry, kind):
    return [each["field"] for each in entry[kind]]


def test_with_no_change_and_no_edit_nothing_is_written(shop, it, audit):
    audit.mark()
    entry = shop.sync().objects[it.id]
    assert (entry["action"], entry["edits"], entry["conflicts"]) == ("unchanged", [], [])
    assert audit.written() == []


def test_gits_change_is_written_once(shop, it, audit, ns):
    audit.mark()
    assert shop.push(it.declared("git")).objects[it.id]["action"] == "updated"
    assert it.live() == "git"
    assert len(audit.written(ns)) == 1


def test_an_edit_is_kept_and_listed_through_other_commits(shop, it, audit):
    it.edit("hotfix")
    audit.mark()
    first = shop.sync().objects[it.id]
    assert audit.written() == []
    assert (first["action"], fields(first, "edits")) == ("unchanged", [it.field])
    edit = first["edits"][0]
    assert edit["by"] == "kubectl-edit"
    if it.kind == "Secret":
        assert edit["redacted"] is True and not {"git", "live"} & edit.keys()
    else:
        assert (edit["git"], edit["live"]) == ("base", "hotfix")
    for beside in "23":
        later = shop.push(it.declared("base", beside)).objects[it.id]
        assert (later["action"], later["edits"]) == ("updated", [edit])
        assert it.live() == "hotfix"


def test_an_edit_that_git_agrees_with_is_cleared_and_the_next_change_applies(shop, it):
    it.edit("hotfix")
    shop.sync()
    assert shop.push(it.declared("hotfix")).objects[it.id]["edits"] == []
    shop.push(it.declared("next"))
    assert it.live() == "next"


def test_a_conflict_holds_that_object_alone_until_git_is_taken(shop, it, kube, ns):
    it.edit("hotfix")
    before = kube.get(it.id)
    done = shop.push(it.declared("git", "2"), config_map(ns, "bystander", A="1"), expect=3)
    entry = done.objects[it.id]
    assert (done.json["phase"], entry["action"], fields(entry, "conflicts")) == ("Conflict", "held", [it.field])
    if it.kind != "Secret":
        assert [entry["conflicts"][0][side] for side in ("base", "git", "live")] == ["base", "git", "hotfix"]
    assert all(kube.get(it.id).get(part) == before.get(part) for part in ("data", "spec"))
    assert kube.data(f"ConfigMap/{ns}/bystander") == {"A": "1"}
    assert shop("status", expect=3).objects[it.id]["conflicts"] == entry["conflicts"]
    assert shop("resolve", it.id, "--take", "git").objects[it.id]["edits"] == []
    assert it.live() == "git"


def test_taking_live_keeps_the_edit_against_the_new_value(shop, it):
    it.edit("hotfix")
    shop.push(it.declared("git", "2"), expect=3)
    entry = shop("resolve", it.id, "--take", "live").objects[it.id]
    assert (entry["action"], fields(entry, "edits"), it.live()) == ("updated", [it.field], "hotfix")
    shop.push(it.declared("again", "2"), expect=3)


def test_an_edit_that_is_undone_by_hand_is_no_edit(shop, it):
    it.edit("hotfix")
    shop.sync()
    it.edit("base")
    assert shop.sync().objects[it.id]["edits"] == []
    shop.push(it.declared("git"))
    assert it.live() == "git"


@pytest.mark.parametrize("it", ["ConfigMap", "Secret"], indirect=True)
def test_a_key_that_git_drops_goes_even_if_a_person_once_owned_it(shop, it):
    it.edit("hotfix")
    it.edit("base")
    shop.push(it.declared(None))
    assert it.live() is None


@pytest.mark.parametrize("it", ["ConfigMap", "Secret"], indirect=True)
def test_a_deleted_key_stays_deleted_until_the_edit_is_dropped(shop, it):
    it.edit(None)
    assert fields(shop.push(it.declared("base", "2")).objects[it.id], "edits") == [it.field]
    assert it.live() is None
    shop("resolve", it.id, "--field", it.field, "--take", "git")
    assert it.live() == "base"
