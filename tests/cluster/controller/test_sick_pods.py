"""A controller follows the pods of a workload that is not healthy, with the Sync's rights."""

from gitsync.model.ids import ObjectId
from gitsync.operations.pods import pods_of
from tests.support import pods
from tests.support.controllers import Syncs
from tests.support.kube_objects import deployment
from tests.support.waiting import eventually


def test_a_pod_is_news_although_its_workload_stays_the_same(gitsync, kube, repo, ns, audit):
    syncs, name = Syncs(kube), f"Deployment.apps/{ns}/web"
    repo.commit({"web.yaml": deployment(ns, "web", image="app:pending", replicas=1)})
    gitsync.start("run", ns, "--repo", repo, "--interval", "1h")

    def says(text):
        eventually(lambda: text in syncs.condition(ns, "Ready")["message"])

    says("0 of 1 pods are available")
    eventually(lambda: [each for each in audit.requests() if (each.verb, each.resource) == ("watch", "pods")])
    version = kube.get(name)["metadata"]["resourceVersion"]
    pods.fail_pull(kube, name)
    says("ImagePullBackOff")
    assert kube.get(name)["metadata"]["resourceVersion"] == version and syncs.status(ns)["phase"] == "Failed"
    pods.recover(kube, name)
    syncs.reach(ns)
    of_pods = [each for each in audit.requests() if each.resource == "pods"]
    assert {each.namespace for each in of_pods} == {ns}
    eventually(lambda: all(each.code for each in audit.requests() if each.resource == "pods"))  # the watch has ended


def test_rights_that_do_not_suffice_are_named(gitsync, plane, kube, repo, git, ns, client):
    account, name = f"system:serviceaccount:{ns}:default", f"Deployment.apps/{ns}/web"
    kube.namespace(ns)
    plane.kubectl("-n", ns, "create", "role", "apps", "--verb=*", "--resource=deployments.apps")
    plane.kubectl("-n", ns, "create", "rolebinding", "apps", "--role=apps", f"--user={account}")
    repo.commit({"web.yaml": deployment(ns, "web", image="app:pending", replicas=1)})

    def reason():
        result = gitsync("sync", ns, "-n", ns, "--repo", f"{git.url}/repo", "-o", "json")
        return result.objects[name]["healthReason"]

    eventually(reason)
    pods.crash_loop(kube, name)
    refusal = f"the cause is not known, as {account} may not list pods in {ns}"
    eventually(lambda: reason() == f"0 of 1 pods are available; {refusal}", 20)
    found = pods_of(client.impersonating(account), ObjectId.parse(name))
    assert not found.pods and len(found.refused) == 3
    assert f"{account} may not list pods in the namespace {ns}, so its pods are not shown." in found.refused
