"""The time of the last look at git is neither lost nor made up."""

from tests.support.git_servers import GitHttp
from tests.support.kube_objects import config_map
from tests.support.waiting import eventually


def test_a_poll_counts_although_its_pass_has_waited_for_the_parent(gitsync, kube, repo, ns):
    here = ("-n", ns, "--trusted-namespace", ns)
    with GitHttp(repo.path.parent) as git:
        url = f"{git.url}/{repo.path.name}"
        child = {"apiVersion": "gitsync.dev/v1", "kind": "Sync", "metadata": {"namespace": ns, "name": "child"}}
        spec = {"repo": url, "path": "child", "interval": "1h"}
        repo.commit({"root/child.yaml": child | {"spec": spec}, "child/a.yaml": config_map(ns, "a", A="1")})
        gitsync("sync", "root", "--repo", url, "--path", "root", "--interval", "1h", "--recursive", *here, expect=0)
        slow = [config_map(ns, f"slow-{each}") for each in range(30)]
        repo.commit({"child/a.yaml": config_map(ns, "a", A="2"), "root/slow.yaml": slow})
        gitsync.start("run", *here)
        lease = f"Lease.coordination.k8s.io/{ns}/gitsync.child"
        eventually(lambda: kube.get(lease)["metadata"]["annotations"]["gitsync.dev/polled"])


def test_a_rollback_from_the_mirror_is_no_look_at_git(gitsync, repo, ns):
    here = ("-n", ns, "--trusted-namespace", ns)
    with GitHttp(repo.path.parent) as git:
        for value in "12":
            repo.commit({"a.yaml": config_map(ns, "a", A=value)})
            gitsync("sync", "shop", "--repo", f"{git.url}/{repo.path.name}", "--manual", *here, expect=0)
    gitsync("rollback", "shop", "--to", repo.git("rev-parse", "HEAD~").strip(), *here, expect=0)
    [listed] = gitsync("status", "-o", "json", "-n", ns, expect=0).json["syncs"]
    assert (listed["state"], listed["gitCheckedTime"]) == ("Rolled back", "")
