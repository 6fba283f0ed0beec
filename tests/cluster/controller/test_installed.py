"""`gitsync run` for every Sync, as `gitsync install` sets it up. That needs a cluster that no other test uses."""

from collections.abc import Iterator

import pytest

from gitsync.kube.client import Client
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId
from gitsync.model.marks import CONFIG_HASH, DEFAULT_NAMESPACE
from tests.support.cli import Gitsync
from tests.support.control_plane import ControlPlane
from tests.support.controllers import Syncs, http_status, log_of, push
from tests.support.faulty_proxy import FaultyProxy
from tests.support.git_servers import GitHttp
from tests.support.kube import Kube
from tests.support.kube_objects import config_map, deployment, secret
from tests.support.receiver import Receiver
from tests.support.stories import Story
from tests.support.trees import child
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def plane(tmp_path_factory) -> Iterator[ControlPlane]:
    with ControlPlane(audit=True) as started, Gitsync(tmp_path_factory.mktemp("install") / "cli", None) as gitsync:
        manifests = gitsync("install", "--replicas", "2", expect=0).stdout
        started.kubectl("apply", "--server-side", "--warnings-as-errors", "-f", "-", stdin=manifests)
        started.kubectl("wait", "--for=condition=Established", "crd/syncs.gitsync.dev")
        yield started


@pytest.fixture
def kube(plane) -> Kube:
    return Kube(plane)


@pytest.fixture
def syncs(kube) -> Iterator[Syncs]:
    yield Syncs(kube)
    for sync in kube.list("Sync.gitsync.dev"):
        kube.delete(ObjectId.of(sync))


def fetches(git: GitHttp) -> int:
    return sum("info/refs" in asked.path for asked in git.requests)


def test_its_pods_are_admitted_as_restricted(kube):
    labels = kube.get(f"Namespace/{DEFAULT_NAMESPACE}")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    eventually(lambda: len(kube.list("Pod", DEFAULT_NAMESPACE)) == 2)


def test_with_its_own_account_it_serves_many_syncs_and_no_bad_one_delays_another(
    gitsync, plane, kube, syncs, repo, git, ns, tmp_path
):
    url, secret = f"{git.url}/repo", syncs.webhook_secret(ns, "key")
    files = {
        "app/all.yaml": [config_map(ns, "app", level="info"), deployment(ns, "app", config="app", replicas=1)],
        "base/all.yaml": "{ broken",
        "top/all.yaml": config_map(ns, "top"),
    }
    repo.commit(files)
    with GitHttp(tmp_path) as hanging:
        hanging.answering.clear()
        for number in range(12):
            syncs.create(f"hangs-{number}", f"{hanging.url}/repo-{number}")
        syncs.create("invalid", "ftp://example.com/repo")
        syncs.create("no-secret", url, gitSecret="missing")
        syncs.create("far-secret", url, gitSecret="elsewhere/secret")
        syncs.create("odd-secret", url, gitSecret="else/where/secret")
        syncs.create("circle", url, dependsOn=["circle"])
        syncs.create("by-hand", url, path="top", manual=True)
        syncs.create("local", str(repo), path="top")
        for name, needs in (("app", []), ("base", []), ("top", ["base"])):
            syncs.create(name, url, path=name, gitSecret=secret, dependsOn=needs)
        [container] = kube.get(f"Deployment.apps/{DEFAULT_NAMESPACE}/gitsync")["spec"]["template"]["spec"]["containers"]
        arguments = [argument for argument in container["args"] if not argument.startswith(("--listen", "--ui"))]
        account = plane.service_account_kubeconfig(DEFAULT_NAMESPACE, "gitsync")
        controller = gitsync.start(*arguments, env={"KUBECONFIG": str(account)}, fork=False)

        plane.kubectl("-n", DEFAULT_NAMESPACE, "wait", "--for=condition=Ready", "sync/app", "--timeout=90s")
        reasons = {"invalid": "InvalidSpec", "no-secret": "MissingCredentials", "base": "RenderFailed"}
        reasons |= {"far-secret": "MissingCredentials", "odd-secret": "InvalidSpec", "circle": "DependencyCycle"}
        for name, reason in reasons.items():
            assert reason in {condition["reason"] for condition in syncs.reach(name, "Failed")["conditions"]}
        eventually(lambda: "base" in str(syncs.status("top")["conditions"]))
        assert kube.get(f"ConfigMap/{ns}/top") is None
        table = {
            line.split()[0]: line for line in plane.kubectl("get", "syncs", "-n", DEFAULT_NAMESPACE).stdout.splitlines()
        }
        assert "Synced" in table["app"] and "Failed" in table["base"]

        # One hook wakes every Sync of the repository with one fetch, and the one that waited follows.
        fixed = {"base/all.yaml": config_map(ns, "base")}
        commit = repo.commit(fixed | {"app/all.yaml": [config_map(ns, "app", level="debug"), files["app/all.yaml"][1]]})
        before = fetches(git)
        assert push(controller, "app", "key") == 202
        for name in ("app", "base", "top"):
            syncs.reach(name, commit=commit)
        assert fetches(git) == before + 2  # it lists the refs, and then fetches the commit
        assert kube.get(f"Deployment.apps/{ns}/app")["metadata"]["generation"] == 2

        # A dependency that is still Ready with the commit before does not let the next one through.
        kube.patch(syncs.name("base"), {"spec": {"manual": True}})
        eventually(lambda: not syncs.holder("base"))
        gitsync("sync", "base", expect=0)
        commit = repo.commit({"top/all.yaml": config_map(ns, "top", level="debug")})
        assert push(controller, "app", "key") == 202
        eventually(lambda: "base to reach the same commit" in syncs.condition("top", "Ready")["message"])
        assert kube.data(f"ConfigMap/{ns}/top") == {}
        gitsync("sync", "base", expect=0)
        syncs.reach("top", commit=commit)

        assert [syncs.status(name) for name in ("by-hand", "local", "hangs-0")] == [{}, {}, {}]
        kube.patch(syncs.name("app"), {"spec": {"manual": True}})
        eventually(lambda: not syncs.holder("app"))
        assert controller.stop().status == 0
    assert kube.list("Lease.coordination.k8s.io", DEFAULT_NAMESPACE) == []


def test_a_story_passes_with_its_own_account(gitsync, plane, kube, syncs, repo, git, ns, audit):
    def issue(serial: int) -> None:
        metadata = {"name": "gateway-tls", "namespace": ns}
        kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"tls.crt": str(serial)}})

    Story(gitsync, kube, repo, ns, "2-serving-certificate", "edge-gateway")
    issue(1)
    syncs.create(ns, f"{git.url}/repo")
    controller = gitsync.start("run", "--kubeconfig", plane.service_account_kubeconfig(DEFAULT_NAMESPACE, "gitsync"))
    syncs.reach(ns)
    issue(2)
    eventually(lambda: len(kube.list("ReplicaSet.apps", ns)) == 2)
    syncs.reach(ns)
    assert controller.stop().status == 0
    account = f"system:serviceaccount:{DEFAULT_NAMESPACE}:gitsync"
    assert audit.written(user=account) == [f"patch deployments/{ns}/gateway"] * 2
    assert [str(request) for request in audit.requests(account) if request.code == 403] == []


def test_replicas_share_the_syncs_and_finish_a_killed_ones_pass(gitsync, plane, kube, syncs, repo, git, ns):
    names = [f"s{number}" for number in range(20)]
    workloads = [deployment(ns, f"app-{number}", config="shared") for number in range(6)]
    repo.commit({"all.yaml": [config_map(ns, "shared", level="info"), *workloads]})
    with FaultyProxy(plane) as proxy:
        started = [gitsync.start("run", "--kubeconfig", proxy.kubeconfig) for _ in range(2)]
        replicas = {replica.pid: replica for replica in started}
        for name in names:
            syncs.create(name, f"{git.url}/other", suspend=True)
        eventually(lambda: set(map(syncs.holder, names)) == set(replicas))
        syncs.create(ns, f"{git.url}/repo", gitSecret=syncs.webhook_secret(ns, "key"))
        syncs.reach(ns)
        holder = replicas.pop(syncs.holder(ns))
        [survivor] = replicas.values()

        # The hook reaches the other replica, and the holder dies while its third rollout is on the way.
        commit = repo.commit({"all.yaml": [config_map(ns, "shared", level="debug"), *workloads]})
        proxy.fail("PATCH .*/deployments/", lambda: None, times=2)
        proxy.fail("PATCH .*/deployments/", holder.kill)
        assert push(survivor, ns, "key") == 202
        eventually(lambda: not holder.running)
        eventually(lambda: set(map(syncs.holder, [ns, *names])) == {survivor.pid})
        syncs.reach(ns, commit=commit)
        gitsync("sync", ns, "--wait", expect=0)
        for workload in kube.list("Deployment.apps", ns):
            assert CONFIG_HASH in workload["spec"]["template"]["metadata"]["annotations"]
            assert workload["metadata"]["generation"] == 2
        assert survivor.stop().status == 0
    assert kube.list("Lease.coordination.k8s.io", DEFAULT_NAMESPACE) == []


def test_a_commit_costs_each_sync_that_it_does_not_concern_one_request(gitsync, kube, syncs, repo, git, ns, audit):
    def child(name: str, **spec: object) -> dict:
        spec = {"repo": f"{git.url}/repo", "path": name, "interval": "1h", "gitSecret": ns, **spec}
        return {"apiVersion": "gitsync.dev/v1", "kind": "Sync", "metadata": {"name": name}, "spec": spec}

    def cost_of(files: dict) -> list[str]:
        audit.mark()
        commit = repo.commit(files)
        assert push(controller, "root", "key") == 202
        for name in names:
            syncs.reach(name, commit=commit)
        eventually(lambda: commit in [each.json["commit"] for each in receiver.received["/"]])
        return requests()

    def requests() -> list[str]:
        is_renewal = {("update", "leases")}
        return sorted(str(r) for r in audit.requests() if r.verb != "watch" and (r.verb, r.resource) not in is_renewal)

    def passes_of_root() -> int:
        return sum(line["message"] == "pass" and line["sync"].endswith("/root") for line in log_of(controller))

    def at_rest() -> bool:
        """The watches have started, and the Events of the first passes are out."""
        audit.mark()
        return http_status(controller, "/readyz") == 200 and cost_of({}) == statuses

    children = [child("web"), child("db", notify=[{"secret": "chat"}]), child("top", dependsOn=["db"]), child("shop")]
    names = ["root", *(each["metadata"]["name"] for each in children)]
    statuses = sorted(f"patch syncs/{DEFAULT_NAMESPACE}/{name}/status" for name in names)
    files = {f"{name}/all.yaml": config_map(kube.namespace(ns), name, level="info") for name in names[1:]}
    files |= {"shop/gitsync.yaml": "include: [../base]", "base/all.yaml": config_map(ns, "base", level="info")}
    repo.commit(files | {"root/all.yaml": children})
    with Receiver() as receiver:
        kube.apply(secret(DEFAULT_NAMESPACE, "chat", url=f"{receiver.url}/"))
        syncs.create("root", f"{git.url}/repo", path="root", gitSecret=syncs.webhook_secret(ns, "key"))
        controller = gitsync.start("run")
        for name in names:
            syncs.reach(name)
        eventually(at_rest)

        passes = passes_of_root()
        asked = cost_of({"base/all.yaml": config_map(ns, "base", level="debug")})
        assert kube.data(f"ConfigMap/{ns}/base") == {"level": "debug"}
        # The one child that is concerned makes sure that its parent has not just changed it.
        assert [each for each in asked if "syncs" in each] == [f"get syncs/{DEFAULT_NAMESPACE}/shop", *statuses]
        stored = {each.rpartition("/")[2] for each in asked if "secrets" in each}
        assert stored == {"gitsync.shop.state.0", "gitsync.shop.journal"}
        assert passes_of_root() == passes + 1

        # The root still hears of a child that fails, and what waits for that child stays at the commit before.
        good, broken = repo.head, repo.commit({"db/all.yaml": "kind: ["})
        assert push(controller, "root", "key") == 202
        syncs.reach("root", "Failed", commit=broken)
        assert syncs.status("top")["applied"]["commit"] == good
        controller.stop()  # or the root would restore a child while the Syncs are cleared away


def test_a_dropped_tree_goes_as_each_child_says_across_a_kill(gitsync, kube, syncs, repo, git, ns):
    def left():
        return {each["metadata"]["name"] for each in kube.list("ConfigMap", ns)} - {"kube-root-ca.crt"}

    def children():
        return [child(ns, name, url, **{"onDelete": "prune", **spec}) for name, spec in specs.items()]

    url, specs = f"{git.url}/repo", {"goes": {}, "keeps": {"onDelete": "keep"}, "paused": {}, "watches": {}}
    files = {f"{name}/all.yaml": config_map(ns, name) for name in ("root", "env", *specs)}
    repo.commit({**files, "root/env.yaml": child(ns, "env", url, onDelete="prune"), "env/syncs.yaml": children()})
    syncs.create(ns, url, path="root", interval="0.3s")
    controller = gitsync.start("run")
    eventually(lambda: left() == {"root", "env", *specs})
    specs |= {"paused": {"suspend": True}, "watches": {"mode": "observe"}}
    repo.commit({"env/syncs.yaml": children()})
    gitsync("sync", f"{ns}-env")

    repo.commit({"root/env.yaml": None, **{f"{name}/all.yaml": None for name in specs}})
    eventually(lambda: f"`gitsync resume {ns}-paused`" in syncs.condition(ns, "Ready")["message"])
    eventually(lambda: left() == {"root", "env", "keeps", "paused", "watches"})
    controller.kill()
    gitsync.start("run")
    gitsync("resume", f"{ns}-paused", expect=0)
    assert syncs.reach(ns)["counts"]["objects"] == 1
    assert left() == {"root", "keeps", "watches"} and len(kube.list("Sync.gitsync.dev")) == 1


def test_it_outlives_a_restart_of_the_api_server(gitsync, plane, kube, syncs, repo, git, ns):
    web = f"ConfigMap/{ns}/web"
    repo.commit({"web.yaml": config_map(ns, "web")})
    syncs.create(ns, f"{git.url}/repo")
    controller = gitsync.start("run")
    syncs.reach(ns)
    plane.stop_api_server()
    eventually(lambda: http_status(controller, "/readyz") == 503)
    assert http_status(controller, "/healthz") == 200
    plane.restart_api_server()
    kube.delete(web)
    eventually(lambda: kube.get(web) and http_status(controller, "/readyz") == 200)
    assert controller.stop().status == 0


def test_a_broken_aggregated_api_breaks_only_its_own_kinds(plane, kube, syncs):
    spec = {"group": "broken.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1}
    spec["service"] = {"namespace": "default", "name": "no-such-service"}
    metadata = {"name": "v1.broken.example.com"}
    api = kube.apply(
        {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata, "spec": spec}
    )
    client = Client.load(str(plane.kubeconfig), None)
    eventually(lambda: client.discovery.refresh() or "broken.example.com/v1" in client.discovery.capabilities()[1])
    assert client.get(ObjectId("", "Namespace", "", "default"))
    with pytest.raises(GitsyncError, match="does not answer"):
        client.get(ObjectId("broken.example.com", "Thing", "a", "b"))
    kube.delete(ObjectId.of(api))


def test_a_parent_sees_each_commit_before_its_children(gitsync, kube, syncs, git, repo, ns):
    url = f"{git.url}/repo"

    def declared(name, **spec):
        body = child(ns, name, url, interval="200ms", onDelete="prune", substitute=True, **spec)
        return body | {"metadata": {"name": f"{ns}-{name}"}}

    def names():
        return {each["metadata"]["name"] for each in kube.list("ConfigMap", ns)} - {"kube-root-ca.crt"}

    apps = {f"{name}/all.yaml": config_map(ns, name) for name in ("a", "b", "c")}
    repo.commit(apps | {"root/all.yaml": [declared(name) for name in "abc"]})
    gitsync("sync", ns, "--repo", url, "--path", "root", "--interval", "1h", "--recursive", expect=0)
    controller = gitsync.start("run")
    eventually(lambda: all(syncs.holder(name) for name in (ns, f"{ns}-a", f"{ns}-b", f"{ns}-c")))

    now = [declared("b", vars={"NEW": "x"}), declared("d", path="c")]
    commit = repo.commit({"root/all.yaml": now, "a/all.yaml": None, "b/all.yaml": config_map(ns, "b", a="${NEW}")})
    for name in (f"{ns}-b", f"{ns}-d", ns):
        syncs.reach(name, commit=commit)
    controller.stop()
    assert names() == {"b", "c"} and kube.data(f"ConfigMap/{ns}/b") == {"a": "x"}
    ours = [line for line in log_of(controller) if line.get("sync", "").startswith(f"{DEFAULT_NAMESPACE}/{ns}")]
    assert ours and not [line for line in ours if line["level"] != "info"]
