"""Objects that `git mv` takes from one Sync's folder to another's."""

import json

import pytest

from gitsync.model.marks import SYNC_NAME, label
from tests.support.chart_servers import chart_files
from tests.support.kube_objects import annotated, config_map, container, deployment, secret
from tests.support.waiting import eventually


@pytest.fixture
def pair(shop, other, ns):
    other.repo = shop.repo
    shop.repo.commit({"a/own.yaml": config_map(ns, "a"), "b/own.yaml": config_map(ns, "b")})
    shop.sync("--path", "a")
    other.sync("--path", "b")
    return shop, other


def login(ns, name, password="db"):
    return annotated(secret(ns, name, password=f'${{{{ password("{password}") }}}}'), "gitsync.dev/template", "true")


@pytest.mark.parametrize("giver_first", [True, False])
def test_they_keep_their_uid_edits_and_passwords_whichever_sync_runs_first(pair, kube, ns, giver_first):
    a, b = pair
    web, db = f"ConfigMap/{ns}/web", f"Secret/{ns}/db"
    a.repo.commit(
        {"a/web.yaml": [config_map(ns, "web", A="1", B="1"), login(ns, "db")], "a/k.yaml": login(ns, "k", "key")}
    )
    a("sync")
    kube.set_data(web, {"A": "hotfix"})
    uids, password = [kube.get(id)["metadata"]["uid"] for id in (web, db)], kube.data(db)
    moved = [config_map(ns, "web", A="1", B="2"), login(ns, "db")]
    a.repo.commit({"a/web.yaml": None, "b/web.yaml": moved, "b/k.yaml": login(ns, "unrelated", "key")})
    for sync in (a, b, a) if giver_first else (b, a):
        planned, done = sync("plan"), sync("sync")
        assert done.json["phase"] == "Synced"
        assert [each["action"] for each in planned.objects.values()] == [
            each["action"] for each in done.objects.values()
        ]
    assert web not in done.objects and label(kube.get(web), SYNC_NAME) == b.name
    assert [kube.get(id)["metadata"]["uid"] for id in (web, db)] == uids
    assert (kube.data(web), kube.data(db)) == ({"A": "hotfix", "B": "2"}, password)
    assert kube.data(f"Secret/{ns}/unrelated") != kube.data(f"Secret/{ns}/k")
    assert b("sync").objects[db]["edits"] == []

    # A rollback declares them again, and must not start a tug of war.
    assert a("rollback").objects[web]["action"] == "skipped"


def test_a_rollback_hands_back_what_it_took_from_a_sync_that_has_not_run_since(pair, kube, ns):
    a, b = pair
    own = f"ConfigMap/{ns}/a"
    kube.set_data(own, {"A": "hotfix"})
    a.repo.commit({"a/own.yaml": config_map(ns, "rest"), "b/moved.yaml": config_map(ns, "a")})
    b("sync")
    assert a.name in b("rollback").objects[own]["reason"]
    assert a.name in b("sync").objects[own]["reason"]
    assert kube.data(own) == {"A": "hotfix"}


@pytest.mark.parametrize("giver_first", [True, False])
def test_a_chart_moves_with_the_edits_to_its_values_and_with_all_that_it_has_made(pair, kube, ns, giver_first):
    def secrets():
        return {each["metadata"]["uid"]: each.get("data") for each in kube.list("Secret", ns)}

    def template(condition, name):
        return f"{{{{ if {condition} }}}}\nkind: Secret\napiVersion: v1\nmetadata:\n  name: {name}\n{{{{ end }}}}\n"

    a, b = pair
    once = template('not (lookup "v1" "Secret" .Release.Namespace "once")', "once")
    files = chart_files("web", {"once.yaml": once, "extra.yaml": template(".Values.extra", "extra")})
    spec = {"source": {"path": "../web"}, "values": {"extra": False}}
    chart = {
        "apiVersion": "gitsync.dev/v1",
        "kind": "Chart",
        "metadata": {"namespace": ns, "name": "web"},
        "spec": spec,
    }
    old, new = (f"Secret/gitsync-system/{sync.name}.{ns}.web.values" for sync in pair)
    a.repo.commit(files | {"a/web.yaml": chart})
    a("sync")
    kube.set_data(old, {"values.yaml": "extra: true\n"})
    a("sync")
    before = secrets()
    a.repo.commit({"a/web.yaml": None, "b/web.yaml": chart})
    for sync in (a, b, a) if giver_first else (b, a):
        sync("sync")
    assert secrets() == before and len(before) == 2 and kube.get(old) is None
    assert {label(each, SYNC_NAME) for each in kube.list("Secret", ns)} == {b.name}
    assert len(b("sync").objects[new]["edits"]) == 1


def test_conflicts_that_come_with_a_move_can_be_decided_one_by_one(pair, kube, ns):
    a, b = pair
    web = f"ConfigMap/{ns}/web"
    a.repo.commit({"a/web.yaml": config_map(ns, "web", A="1", B="1")})
    a("sync")
    kube.set_data(web, {"A": "hotfix", "B": "hotfix"})
    a.repo.commit({"a/web.yaml": None, "b/web.yaml": config_map(ns, "web", A="2", B="2")})
    b("sync", expect=3)
    b("resolve", web, "--field", "data.A", "--take", "git", expect=3)
    assert b("resolve", web, "--field", "data.B", "--take", "live").json["phase"] == "Synced"
    assert kube.data(web) == {"A": "2", "B": "hotfix"}


def test_generated_config_stays_while_a_siblings_workload_names_it_even_with_no_pod(pair, kube, ns):
    a, b = pair
    generator = {"name": "env", "namespace": ns, "literals": ["A=1"]}
    a.repo.commit({"a/env/kustomization.yaml": {"configMapGenerator": [generator]}})
    [env] = (id for id in a("sync").objects if "/env-" in id)
    idle = deployment(ns, "idle", config=env.rpartition("/")[2])
    idle["spec"]["replicas"] = 0
    a.repo.commit({"a/env/kustomization.yaml": None, "b/idle.yaml": idle})
    b("sync")
    assert a("sync").objects[env]["action"] == "held"
    a.repo.commit({"b/idle.yaml": None})
    b("sync")
    assert a("sync").objects[env]["action"] == "deleted"


@pytest.mark.parametrize("collides", [False, True])
def test_generated_config_keeps_its_edits_if_it_changes_as_it_moves(pair, kube, ns, collides):
    def app(folder, *literals):
        generator = {"name": "env", "literals": literals}
        kustomization = json.dumps({"namespace": ns, "resources": ["web.yaml"], "configMapGenerator": [generator]})
        return {
            f"{folder}/kustomization.yaml": kustomization,
            f"{folder}/web.yaml": deployment(ns, "web", config="env"),
        }

    def used():
        return (
            f"ConfigMap/{ns}/{container(kube.get(f'Deployment.apps/{ns}/web'))['envFrom'][0]['configMapRef']['name']}"
        )

    a, b = pair
    a.repo.commit(app("a/app", "LOG=info", "POOL=1"))
    a("sync")
    kube.set_data(old := used(), {"LOG": "debug"})
    a.repo.commit(dict.fromkeys(app("a/app")) | app("b/app", f"LOG={'warn' if collides else 'info'}", "POOL=2"))
    if collides:
        a("sync")
        (held,) = (id for id, each in b("sync", expect=3).objects.items() if each["conflicts"])
        assert used() == old
        b("resolve", held, "--take", "live")
    else:
        assert [each["action"] for each in b("plan").objects.values()].count("held") == 0
        b("sync")
    assert kube.data(used()) == {"LOG": "debug", "POOL": "2"}
    eventually(lambda: a("sync") and kube.get(old) is None)


def test_the_search_for_a_successor_reads_no_sync_of_another_repository(shop, other, kube, ns, audit):
    kustomization = json.dumps({"namespace": ns, "configMapGenerator": [{"name": "env", "literals": ["LOG=info"]}]})
    shop.repo.commit({"app/kustomization.yaml": kustomization, "own.yaml": config_map(ns, "a")})
    (generated,) = (id for id in shop.sync().objects if "/env-" in id)
    other.push(config_map(ns, "b"))
    kube.set_data(generated, {"LOG": "debug"})
    shop.repo.commit({"app/kustomization.yaml": None})
    audit.mark()
    assert shop("sync", expect=3).objects[generated]["action"] == "held"
    assert [each for each in audit.requests() if other.name in str(each)] == []


def test_nothing_is_taken_that_the_other_still_declares_or_would_change_its_password(pair, kube, ns):
    a, b = pair
    a.repo.commit({"a/db.yaml": login(ns, "db"), "b/db.yaml": login(ns, "own"), "b/copy.yaml": config_map(ns, "a")})
    a("sync")
    assert "take-from" in b("sync", expect=1).objects[f"ConfigMap/{ns}/a"]["reason"]
    password = kube.data(f"Secret/{ns}/db")
    a.repo.commit({"a/db.yaml": None, "b/moved.yaml": login(ns, "db"), "b/copy.yaml": None})
    assert "another password of that id" in b("sync", expect=1).json["errors"][0]["message"]
    assert kube.data(f"Secret/{ns}/db") == password


def test_a_folder_that_does_not_render_holds_only_what_it_may_declare(pair, kube, ns):
    a, _ = pair
    a.repo.commit({"a/more.yaml": [config_map(ns, "moves"), config_map(ns, "goes")]})
    a("sync")
    a.repo.commit({"a/more.yaml": None, "b/more.yaml": config_map(ns, "moves"), "b/typo.yaml": "a: [\n"})
    done = a("sync")
    assert [done.objects[f"ConfigMap/{ns}/{name}"]["action"] for name in ("moves", "goes")] == ["held", "deleted"]
    assert a("resolve", f"cm/{ns}/moves", "--take", "git").objects[f"ConfigMap/{ns}/moves"]["action"] == "deleted"


def test_a_child_sync_can_take_over_from_its_parent_and_is_dropped_with_a_list_of_what_it_leaves(shop, other, kube, ns):
    metadata = {"namespace": "gitsync-system", "name": other.name}
    child = {
        "apiVersion": "gitsync.dev/v1",
        "kind": "Sync",
        "metadata": metadata,
        "spec": {"repo": str(shop.repo), "path": "b"},
    }
    web = f"ConfigMap/{ns}/web"
    shop.repo.commit({"a/own.yaml": config_map(ns, "a"), "a/web.yaml": config_map(ns, "web")})
    shop.sync("--path", "a")
    shop.repo.commit({"a/web.yaml": None, "a/child.yaml": child, "b/web.yaml": config_map(ns, "web")})
    for command in ("plan", "sync"):
        assert other.name in shop(command).objects[web]["reason"]
    other("sync")
    shop.repo.commit({"a/child.yaml": None})
    assert web in shop("sync").objects[f"Sync.gitsync.dev/gitsync-system/{other.name}"]["reason"]
    assert kube.get(web)
