"""Single stories, most of a pass that is cut short or overtaken, in this process."""

import base64

import pytest

from tests.soak.effects import Password, user_of
from tests.soak.kinds import ConfigMap, Deployment, Secret, envelope
from tests.soak.proxy import refusal
from tests.soak.story import immutable
from tests.soak.tracked import Resolution


def test_an_edit_that_overtakes_a_write_rolls_its_workload_in_the_same_pass(story):
    worker = user_of(story.namespace, "worker", "app")
    story.commit(ConfigMap().body(story.namespace, "app", {"a": "1"}), worker)
    story.sync()
    story.commit(ConfigMap().body(story.namespace, "app", {"a": "2"}), worker)

    def overtake(call):
        if str(call) == "PATCH configmaps/app":
            story.cluster.patch(story.id("ConfigMap", "app"), {"data": {"a": "hotfix"}})
        return call.forward()

    report = story.sync(overtake)
    assert (report["app"]["action"], report["worker"]["action"]) == ("held", "updated")


@pytest.mark.parametrize(
    ("value", "note", "ends_as"), [("2", "git", "2"), ("3", "git", "3"), ("1", "git", "1"), ("3", "other", "2")]
)
def test_edits_outlive_a_kill_between_deleting_and_recreating_whatever_git_says_next(story, value, note, ends_as):
    def commit(value, note):
        body = ConfigMap().body(story.namespace, "fixed", {"a": value}) | {"immutable": True}
        body["metadata"]["annotations"] = {"gitsync.dev/recreate": "true", "note": note}
        story.commit(body)

    commit("1", "git")
    story.sync()
    story.cluster.patch(story.id("ConfigMap", "fixed"), {"metadata": {"annotations": {"note": "hotfix", "by": "me"}}})
    commit("2", "git")
    story.die_after("DELETE configmaps/fixed")
    commit(value, note)
    for _ in range(2):
        report = story.sync()
        live = story.cluster.get(story.id("ConfigMap", "fixed"))
        assert live["data"] == {"a": ends_as}
        assert live["metadata"]["annotations"] == {"gitsync.dev/recreate": "true", "note": "hotfix", "by": "me"}
        assert report["phase"] == ("Synced" if note == "git" else "Conflict")
        assert sorted(each["field"] for each in report["fixed"]["edits"] + report["fixed"]["conflicts"]) == [
            "metadata.annotations.by",
            "metadata.annotations.note",
        ]


@pytest.mark.parametrize("fate", ["held", "deleted", "succeeded", "refused"])
def test_an_object_that_git_drops_between_its_deletion_and_its_creation_is_judged_with_its_edits(story, fate):
    app, fixed = ConfigMap().body(story.namespace, "app", {}), story.id("ConfigMap", "fixed")
    story.commit(app, immutable(story, "fixed", "1"))
    story.sync()
    if fate != "deleted":
        story.cluster.patch(fixed, {"metadata": {"annotations": {"note": "hotfix"}}})
    story.commit(app, immutable(story, "fixed", "2"))
    story.die_after("DELETE configmaps/fixed")
    successor = immutable(story, "next", "2", **{"gitsync.dev/was": "ConfigMap/fixed"})
    story.commit(app, *[successor] * (fate == "succeeded"))
    if fate == "refused":
        report = story.sync(lambda call: refusal(403, "Forbidden", "no") if is_write_to(call) else call.forward())
        assert (report["phase"], report["fixed"]["action"], story.cluster.get(fixed)) == ("Conflict", "held", None)
    report = story.sync()
    if fate in ("held", "refused"):
        assert (report["phase"], [edit["live"] for edit in report["fixed"]["edits"]]) == ("Conflict", ["hotfix"])
        assert story.cluster.get(fixed)["metadata"]["annotations"]["note"] == "hotfix"
        report = story.sync(resolution=Resolution(fixed, "git", "", frozenset()))
    assert (report["phase"], report["fixed"]["action"], story.cluster.get(fixed)) == ("Synced", "deleted", None)
    if fate == "succeeded":
        assert story.cluster.get(story.id("ConfigMap", "next"))["metadata"]["annotations"]["note"] == "hotfix"


def is_write_to(call, name="fixed"):
    return call.is_write and str(call).endswith(f"configmaps/{name}")


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize("last_request", ["PATCH configmaps/app", "the intent"])
def test_an_object_that_is_replaced_after_a_kill_differs_only_by_edits(story, is_first, last_request):
    app = story.id("ConfigMap", "app")
    first = ConfigMap().body(story.namespace, "other" if is_first else "app", {"a": "1", "b": "1", "c": "1"})
    story.commit(first)
    story.sync()
    story.commit(*[first] * is_first, ConfigMap().body(story.namespace, "app", {"a": "2", "b": "2", "c": "2"}))
    story.die_after(last_request.replace("the intent", "PUT secrets/gitsync.soak.state.0"))
    theirs = {"a": "2", "b": "1", "c": "hotfix"}  # git's new value, its old one, and a third
    story.cluster.delete(app)
    story.cluster.create(app, ConfigMap().body(story.namespace, "app", theirs))
    for _ in range(2):
        report = story.sync()
        assert (report["phase"], story.cluster.get(app)["data"]) == ("Synced", theirs)
        assert [edit["field"] for edit in report["app"]["edits"]] == ["data.b", "data.c"]
        story.restart()


def test_a_write_that_the_server_has_refused_does_not_count_once_the_object_is_replaced(story):
    app, old = story.id("ConfigMap", "app"), ConfigMap().body(story.namespace, "app", {"a": "1"})
    story.commit(old)
    story.sync()
    story.commit(ConfigMap().body(story.namespace, "app", {"a": "2"}))
    story.sync(lambda call: refusal(403, "Forbidden", "no") if is_write_to(call, "app") else call.forward())
    story.restart()
    story.cluster.delete(app)
    story.cluster.create(app, old)
    assert (story.sync()["app"]["edits"], story.cluster.get(app)["data"]) == ([], {"a": "2"})


def test_what_a_controller_creates_after_a_kill_is_adopted(story):
    app, other = story.id("ConfigMap", "app"), ConfigMap().body(story.namespace, "other", {})
    story.commit(other)
    story.sync()
    story.commit(other, ConfigMap().body(story.namespace, "app", {"a": "git"}))
    story.die_after("PUT secrets/gitsync.soak.state.0")
    story.cluster.create(app, ConfigMap().body(story.namespace, "app", {"b": "theirs"}), "an-operator")
    assert (story.sync()["app"]["edits"], story.cluster.get(app)["data"]) == ([], {"a": "git", "b": "theirs"})


def test_a_charts_random_value_comes_back_if_its_secret_is_deleted_after_a_kill(story):
    template = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: {{ randAlphaNum 20 | quote }} }}"
    chart = envelope("Chart", story.namespace, "db") | {"spec": {"source": {"path": "chart"}}}
    about = {"apiVersion": "v2", "name": "db", "version": "1.0.0"}
    story.remote.commit({"db.yaml": chart, "chart/Chart.yaml": about, "chart/templates/db.yaml": template})
    story.die_after("PATCH secrets/db")
    in_use = story.cluster.get(db := story.id("Secret", "db"))["data"]
    story.cluster.delete(db)
    assert (story.sync()["phase"], story.cluster.get(db)["data"]) == ("Synced", in_use)


@pytest.mark.parametrize("obstacle", ["a refused revision", "a skip mark"])
def test_a_password_that_was_never_applied_overwrites_no_key_later(story, obstacle):
    app, id = ConfigMap().body(story.namespace, "app", {"a": "1"}), story.id("Secret", "db")
    [db] = Password(story.cluster, story.namespace).files().values()
    story.commit(app)
    story.sync()
    story.cluster.create(id, Secret().body(story.namespace, "db", {"password": "in use"}))
    if obstacle == "a skip mark":
        story.cluster.patch(id, {"metadata": {"labels": {"gitsync.dev/skip": "true"}}})
        story.commit(app, db)
        assert story.sync()["db"]["action"] == "skipped"
        story.cluster.patch(id, {"metadata": {"labels": None}})
    else:
        check = {"name": "never", "match": {"kind": "Secret"}, "rule": "false", "message": "no"}
        story.commit(app, db, envelope("Policy", story.namespace, "deny") | {"spec": {"checks": [check]}})
        assert story.sync()["phase"] == "Failed"
        story.commit(app, db)
    assert story.sync()["db"]["action"] == "held"
    assert base64.b64decode(story.cluster.get(id)["data"]["password"]).endswith(b"in use")


def test_state_restored_from_an_older_backup_takes_no_later_write_for_an_edit(story):
    def commit(value):
        story.commit(ConfigMap().body(story.namespace, "app", {"a": value, "b": "git"}))

    state, app = story.id("Secret", "gitsync.soak.state.0"), story.id("ConfigMap", "app")
    commit("1")
    story.sync()
    backup = story.cluster.get(state)["data"]
    story.cluster.patch(app, {"data": {"b": "hotfix"}})
    commit("2")
    story.sync()
    story.cluster.patch(state, {"data": backup})
    story.restart()
    commit("3")
    report = story.sync()
    assert story.cluster.get(app)["data"] == {"a": "3", "b": "hotfix"}
    assert [edit["field"] for edit in report["app"]["edits"]] == ["data.b"]


def test_lost_state_keeps_an_edit_inside_a_list_item_that_git_has_dropped(story):
    web = story.id("Deployment.apps", "web")
    story.commit(Deployment().body(story.namespace, "web", {"image": "1", "A": "git", "B": "git"}))
    story.sync()
    story.cluster.patch(web, Deployment().edit({"B": "hotfix"}, "B"))
    story.cluster.delete(story.id("Secret", "gitsync.soak.state.0"))
    story.restart()
    for image in "23":
        story.commit(Deployment().body(story.namespace, "web", {"image": image}))
        assert len(story.sync()["web"]["edits"]) == 1
        assert Deployment().fields(story.cluster.get(web)) == {"image": image, "B": "hotfix"}


def test_an_object_that_cannot_be_read_fails_the_pass_and_is_no_misuse_of_resolve(story):
    app = story.id("ConfigMap", "app")
    story.commit(ConfigMap().body(story.namespace, "app", {"a": "git"}))
    story.sync()
    story.cluster.patch(app, {"data": {"a": "hotfix"}})

    def unreadable(call):
        return refusal(500, "InternalError", "broken") if str(call) == "GET configmaps/app" else call.forward()

    for resolution in (None, Resolution(app, "git", "", frozenset())):
        report = story.sync(unreadable, resolution)
        assert (report["phase"], report["app"]["action"]) == ("Failed", "failed")
    assert [edit["live"] for edit in story.sync()["app"]["edits"]] == ["hotfix"]


def test_resolve_gives_up_an_edited_list_item_that_git_has_dropped_while_another_conflict_stands(story):
    web = story.id("Deployment.apps", "web")
    story.commit(Deployment().body(story.namespace, "web", {"image": "1", "A": "git"}))
    story.sync()
    for name in ("image", "A"):
        story.cluster.patch(web, Deployment().edit({name: "hotfix"}, name))
    story.commit(Deployment().body(story.namespace, "web", {"image": "2"}))
    for name in ("A", "image"):
        path = Deployment().path(name).removesuffix(".value")
        assert path in [conflict["field"] for conflict in story.sync()["web"]["conflicts"]]
        story.sync(resolution=Resolution(web, "git", path, frozenset()))
    assert Deployment().fields(story.cluster.get(web)) == {"image": "2"}


@pytest.mark.parametrize("other_edit", ["1", "2"])
def test_a_key_that_both_sides_add_to_a_file_in_different_places_is_written_once(story, other_edit):
    app, lines = story.id("ConfigMap", "app"), "a: 1\nb: 1\nc: {}\nd: 1\n"
    story.commit(ConfigMap().body(story.namespace, "app", {"c.yaml": lines.format(1)}))
    story.sync()
    story.cluster.patch(app, {"data": {"c.yaml": lines.format(other_edit) + "new: 1\n"}})
    story.commit(ConfigMap().body(story.namespace, "app", {"c.yaml": "new: 1\n" + lines.format(1)}))
    assert len(story.sync()["app"]["edits"]) == (other_edit != "1")
    assert story.cluster.get(app)["data"]["c.yaml"] == "new: 1\n" + lines.format(other_edit)
