"""Objects that git moves from the Sync `left` to the Sync `right` while something else happens."""

import base64

import pytest

from tests.soak.kinds import ConfigMap, envelope
from tests.soak.story import immutable
from tests.soak.tracked import Resolution
from tests.support.kube_objects import deployment


class Move:
    def __init__(self, stories):
        self.left, self.right = stories("left"), stories("right")
        self.cluster, self.namespace, self.id = self.left.cluster, self.left.namespace, self.left.id
        self.left_sync = self.id("Sync.gitsync.dev", "left")

    def commit(self, side, *objects, note="", more=None):
        files = {f"{each}/own.yaml": ConfigMap().body(self.namespace, each, {}) for each in ("left", "right")}
        files |= {f"{side}/{each['metadata']['name']}.yaml": each for each in objects}
        files["chart/Chart.yaml"] = {"apiVersion": "v2", "name": "db", "version": "1.0.0"}
        files["chart/templates/db.yaml"] = (
            "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: "
            "{token: {{ randAlphaNum 20 | quote }}, password: {{ .Values.password | quote }}, v: {{ .Values.v }} }}"
        )
        self.left.remote.commit(files | {"note.txt": note} | (more or {}))

    def begin_with_a_chart(self):
        """Returns the Chart, whose values have an edit, and the data of its Secret."""
        spec = {"source": {"path": "chart"}, "values": {"v": "git", "password": '${{ password("db") }}'}}
        chart = envelope("Chart", self.namespace, "db") | {"spec": spec}
        self.commit("left", chart)
        self.left.sync()
        values = self.id("Secret", f"left.{self.namespace}.db.values")
        text = base64.b64decode(self.cluster.get(values)["data"]["values.yaml"]).decode()
        self.cluster.patch(values, {"stringData": {"values.yaml": text.replace("v: git", "v: hotfix")}})
        self.left.sync()
        assert base64.b64decode(self.secret()["v"]) == b"hotfix"
        return chart, self.secret()

    def secret(self):
        return self.cluster.get(self.id("Secret", "db"))["data"]


@pytest.fixture
def move(stories):
    return Move(stories)


@pytest.mark.parametrize("giver_first", [True, False])
def test_an_object_that_is_replaced_while_it_moves_keeps_its_edits(move, giver_first):
    app, id = ConfigMap().body(move.namespace, "app", {"a": "git"}), move.id("ConfigMap", "app")
    move.commit("left", app)
    move.left.sync()
    move.commit("right", app)
    move.cluster.delete(id)
    move.cluster.create(id, app | {"data": {"a": "hotfix"}})
    if giver_first:
        move.left.sync()
    assert [edit["live"] for edit in move.right.sync()["app"]["edits"]] == ["hotfix"]
    assert "app" not in move.left.sync() and move.cluster.get(id)["data"] == {"a": "hotfix"}


def test_an_object_that_moves_between_its_deletion_and_its_creation_keeps_its_edits(move):
    id = move.id("ConfigMap", "fixed")
    move.commit("left", immutable(move, "fixed", "1"))
    move.left.sync()
    move.cluster.patch(id, {"metadata": {"annotations": {"note": "hotfix"}}})
    move.commit("left", immutable(move, "fixed", "2"))
    move.left.die_after("DELETE configmaps/fixed")
    move.commit("right", immutable(move, "fixed", "2"))
    assert [each.sync()["fixed"]["action"] for each in (move.right, move.left)] == ["held", "orphaned"]
    assert [edit["live"] for edit in move.right.sync()["fixed"]["edits"]] == ["hotfix"]


@pytest.mark.parametrize("meanwhile", ["its Secret is deleted", "the old Sync is deleted", "a newer commit comes"])
def test_a_chart_that_moves_keeps_its_passwords_and_the_edits_to_its_values(move, meanwhile):
    chart, before = move.begin_with_a_chart()
    move.commit("right", chart)
    if meanwhile == "its Secret is deleted":
        move.cluster.delete(move.id("Secret", "db"))
        move.left.sync()
    elif meanwhile == "the old Sync is deleted":
        move.cluster.delete(move.left_sync)
    else:

        def commit_again(call):
            if str(call) == "GET syncs/left":
                move.commit("right", chart, note="newer")
            return call.forward()

        assert move.right.sync(commit_again)["db"]["action"] == "skipped"
    assert (move.right.sync()["phase"], move.secret()) == ("Synced", before)


def test_under_a_controller_a_dropped_child_stays_until_its_objects_are_taken_over(move):
    app = ConfigMap().body(move.namespace, "app", {"a": "git"})
    hook = ConfigMap().body(move.namespace, "farewell", {})
    hook["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PreDelete"}
    migrate = ConfigMap().body(move.namespace, "migrate", {})
    migrate["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PreSync"}
    move.commit("left", app, hook, migrate)
    move.left.sync()
    move.cluster.patch(own := move.id("ConfigMap", "left"), {"data": {"a": "hotfix"}})
    move.commit("right", app, migrate, more={"left/hook.yaml": hook})
    mark = {"gitsync.dev/dropped": move.cluster.get(move.left_sync)["metadata"]["uid"]}
    move.cluster.patch(move.left_sync, {"metadata": {"annotations": mark}, "spec": {"onDelete": "prune"}})
    move.left.restart(is_lasting=True)
    report = move.left.sync()
    assert (report["app"]["action"], report["migrate"]["action"]) == ("held", "orphaned")
    move.right.sync()
    assert "app" not in move.left.sync()
    # No delete hook runs, although nothing is left to hand over by the time that the rest may go.
    move.left.sync(resolution=Resolution(own, "git", "", frozenset()))
    assert [move.cluster.get(id) for id in (move.left_sync, own, move.id("ConfigMap", "farewell"))] == [None] * 3


def test_a_dropped_child_waits_to_delete_the_generated_config_that_a_moved_workload_still_uses(move):
    def app(side, level):
        generator = {"name": "env", "literals": [f"a={level}"]}
        kustomization = {"namespace": move.namespace, "resources": ["web.yaml"], "configMapGenerator": [generator]}
        web = deployment(move.namespace, "web", config="env")
        return {f"{side}/app/kustomization.yaml": kustomization, f"{side}/app/web.yaml": web}

    move.commit("left", more=app("left", "1"))
    (old,) = (name for name in move.left.sync() if name.startswith("env-"))
    move.cluster.patch(move.id("ConfigMap", old), {"data": {"a": "hotfix"}})
    move.commit("right", more=app("right", "2"))
    mark = {"gitsync.dev/dropped": move.cluster.get(move.left_sync)["metadata"]["uid"]}
    move.cluster.patch(move.left_sync, {"metadata": {"annotations": mark}, "spec": {"onDelete": "prune"}})
    move.left.restart(is_lasting=True)
    (new,) = (name for name in move.right.sync() if name.startswith("env-"))
    assert move.left.sync()[old]["action"] == "held" and move.cluster.get(move.left_sync)
    move.right.sync(resolution=Resolution(move.id("ConfigMap", new), "live", "", frozenset()))
    move.left.sync()
    assert move.cluster.get(move.id("ConfigMap", new))["data"] == {"a": "hotfix"}
    assert [move.cluster.get(id) for id in (move.left_sync, move.id("ConfigMap", old))] == [None] * 2


def test_edited_values_that_alone_are_left_of_a_chart_bring_their_password_along(move):
    made = ConfigMap().body(move.namespace, "made", {"a": "${{ 'computed' }}"})
    made["metadata"]["annotations"] = {"gitsync.dev/template": "true"}
    chart, before = move.begin_with_a_chart()
    move.commit("left", made)
    assert move.left.sync()["db"]["action"] == "deleted"
    move.commit("right", made, chart)
    assert move.right.sync()["phase"] == "Synced"
    assert [move.secret()[key] for key in ("password", "v")] == [before["password"], before["v"]]
