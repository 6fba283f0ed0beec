"""Story 3: a customer takes over an operator's credentials, and what is derived from them follows in order."""

import re
import threading
from contextlib import closing
from pathlib import Path

import pytest
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.support.faulty_proxy import FaultyProxy
from tests.support.kube import Kube
from tests.support.stories import Story

SKIP = "kyma-project.io/skip-reconciliation"
GRAFANA_DASHBOARD = Path(__file__).parents[3] / "monitoring" / "grafana-dashboard.json"


class Operator:
    """Does at the start of each of its pods what the real one does.

    It records its cluster id in a Secret if there is none, and crashes if the Secret holds another.
    While `may_record` is clear, it is slow to write that Secret.
    """

    def __init__(self, plane, ns):
        self.starts, self.crashes = [], []
        self.may_record = threading.Event()
        self.may_record.set()
        self._kube, self._ns = Kube(plane, "operator"), ns
        self._thread = threading.Thread(target=self._follow_pods, daemon=True)
        self._thread.start()

    def stop(self):
        self.may_record.set()
        spec = {"containers": [{"name": "stop", "image": "stop"}]}
        self._kube.create(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "stop", "namespace": self._ns}, "spec": spec}
        )
        self._thread.join(60)

    def _follow_pods(self):
        with closing(self._kube.api.watch(f"/api/v1/namespaces/{self._ns}/pods")) as events:
            for change, pod in events:
                if pod["metadata"]["name"] == "stop":
                    return
                if change == "ADDED":
                    self._start()

    def _start(self):
        recorded = self._kube.data(f"Secret/{self._ns}/operator-clusterid")
        cluster_id = self._kube.data(f"ConfigMap/{self._ns}/operator-config")["CLUSTER_ID"]
        self.starts.append(cluster_id)
        if recorded is None:
            self.may_record.wait()
            metadata = {"name": "operator-clusterid", "namespace": self._ns}
            data = {"INITIAL_CLUSTER_ID": cluster_id}
            self._kube.create(
                {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}, "operator"
            )
        elif recorded["INITIAL_CLUSTER_ID"] != cluster_id:
            self.crashes.append(cluster_id)


@pytest.fixture
def story(gitsync, kube, repo, ns):
    return Story(gitsync, kube, repo, ns, "3-operator-credentials", "broker-system")


@pytest.fixture
def operator(plane, ns):
    started = Operator(plane, ns)
    yield started
    started.stop()


def skipped_in_metrics(controller, ns):
    """How many and which, from the series that the Grafana dashboard draws."""
    text = urllib3.request("GET", f"{controller.url}/metrics", timeout=60).data.decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    ours = [each for each in samples if each.labels.get("sync") == ns and each.labels.get("state") == "skipped"]
    assert {each.name for each in ours} <= set(re.findall(r"gitsync_\w+", GRAFANA_DASHBOARD.read_text()))
    count = sum(each.value for each in ours if each.name == "gitsync_objects")
    return count, [each.labels["object"] for each in ours if each.name == "gitsync_object_info"]


def test_derived_objects_follow_the_customers_input_in_order(story, operator, kube, repo, audit, ns, eventually):
    given, config = f"Secret/{ns}/input", f"ConfigMap/{ns}/operator-config"
    derived, recorded = f"Secret/{ns}/operator-credentials", f"Secret/{ns}/operator-clusterid"
    write_config, restart = f"patch configmaps/{ns}/operator-config", f"patch deployments/{ns}/operator"
    forget_id = f"delete secrets/{ns}/operator-clusterid"

    def settled():
        story.sync("--wait")
        written = audit.written()
        audit.mark()
        return written

    controller = story.run()
    from_git = kube.data(given)
    assert kube.data(derived) == {key: from_git[key] for key in ("clientid", "clientsecret", "sm_url", "tokenurl")}
    assert kube.data(config) == {"CLUSTER_ID": "cluster-one", "MANAGEMENT_NAMESPACE": ns, "RELEASE_NAMESPACE": ns}
    eventually(lambda: kube.data(recorded) == {"INITIAL_CLUSTER_ID": "cluster-one"})
    audit.mark()

    # The customer labels the input and edits it.
    kube.label(given, SKIP, "true")
    kube.set_data(given, {"clientsecret": "the-customers-own"})
    eventually(lambda: kube.data(derived)["clientsecret"] == "the-customers-own")
    assert settled() == [f"patch secrets/{ns}/operator-credentials"]
    assert story.status["skipped"] == [given]
    eventually(lambda: skipped_in_metrics(controller, ns) == (1, [given]))

    # A new cluster id. gitsync waits for as long as the operator takes.
    operator.may_record.clear()
    kube.set_data(given, {"cluster_id": "cluster-two"})
    eventually(lambda: len(operator.starts) == 2)
    waiting = story.sync().json
    assert (waiting["phase"], waiting["reactions"]) == ("Progressing", [f"{ns}/new-cluster-id"])
    operator.may_record.set()
    eventually(lambda: story.status["phase"] == "Synced")
    assert kube.data(recorded) == {"INITIAL_CLUSTER_ID": "cluster-two"}
    assert settled() == [write_config, forget_id, restart]

    # A new management namespace.
    other = f"{ns}-managed"
    moved = f"Secret/{other}/operator-credentials"
    kube.set_data(given, {"management_namespace": other})
    eventually(lambda: kube.get(derived) is None)
    assert kube.data(moved)["clientsecret"] == "the-customers-own"
    assert kube.data(config) == {"CLUSTER_ID": "cluster-two", "MANAGEMENT_NAMESPACE": other, "RELEASE_NAMESPACE": other}
    namespace, *both, restarted, pruned = settled()
    assert namespace.endswith(f" namespaces/{other}")
    assert sorted(both) == [write_config, f"patch secrets/{other}/operator-credentials"]
    assert [restarted, pruned] == [restart, f"delete secrets/{ns}/operator-credentials"]

    # The input is deleted, and git's is back in force.
    kube.delete(given)
    eventually(lambda: kube.data(recorded) == {"INITIAL_CLUSTER_ID": "cluster-one"})
    eventually(lambda: kube.get(moved) is None)
    assert kube.data(given) == from_git
    assert SKIP not in kube.get(given)["metadata"]["labels"]
    written = settled()
    assert sorted(written[:3]) == [
        write_config,
        f"patch secrets/{ns}/input",
        f"patch secrets/{ns}/operator-credentials",
    ]
    assert written[3:] == [forget_id, restart, f"delete secrets/{other}/operator-credentials"]
    eventually(lambda: skipped_in_metrics(controller, ns) == (0, []))

    repo.replace("input.secret.yaml", "made-up-client-secret", "rotated-in-git")
    assert sorted(settled()) == [f"patch secrets/{ns}/input", f"patch secrets/{ns}/operator-credentials"]
    assert kube.data(derived)["clientsecret"] == "rotated-in-git"

    assert operator.starts == ["cluster-one", "cluster-two", "cluster-two", "cluster-one"]
    assert operator.crashes == []


def test_a_reaction_goes_on_after_a_crash_at_each_step_and_repeats_none(
    story, operator, gitsync, plane, kube, audit, ns, eventually
):
    recorded = f"Secret/{ns}/operator-clusterid"
    writes = [
        f"patch configmaps/{ns}/operator-config",
        f"delete secrets/{ns}/operator-clusterid",
        f"patch deployments/{ns}/operator",
    ]
    story.sync()
    eventually(lambda: kube.get(recorded))
    operator.may_record.clear()
    kube.label(f"Secret/{ns}/input", SKIP, "true")
    kube.set_data(f"Secret/{ns}/input", {"cluster_id": "cluster-two"})
    audit.mark()

    # Each write lands, and the process that sent it never hears so.
    with FaultyProxy(plane) as proxy:
        for done, write in enumerate(writes, 1):
            verb, resource, _, name = re.split("[ /]", write)
            proxy.fail(f"{verb.upper()} .*/{resource}/{name}(?!.*dryRun)", lambda: controller.kill())  # noqa: B023
            controller = gitsync.start("run", ns, "--interval", "1h", "--kubeconfig", proxy.kubeconfig)
            controller.wait()
            eventually(lambda done=done: audit.written(ns) == writes[:done])

    controller = gitsync.start("run", ns, "--interval", "1h")
    eventually(lambda: "Reaction" in story.condition("Reconciling")["message"])
    controller.kill()
    operator.may_record.set()
    eventually(lambda: kube.data(recorded) == {"INITIAL_CLUSTER_ID": "cluster-two"})
    story.sync("--wait")
    assert audit.written(ns) == writes
    assert (operator.starts, operator.crashes) == (["cluster-one", "cluster-two"], [])


def test_without_the_reaction_the_operator_crashes(story, operator, kube, repo, ns, eventually):
    deployment, _ = (repo.path / "operator.yaml").read_text().split("---\n")
    repo.commit({"operator.yaml": deployment})
    story.sync()
    eventually(lambda: kube.get(f"Secret/{ns}/operator-clusterid"))
    kube.set_data(f"Secret/{ns}/input", {"cluster_id": "cluster-two"})
    story.sync()
    eventually(lambda: operator.crashes == ["cluster-two"])
