import math
import subprocess
import sys

from gitsync.kube import holder
from gitsync.kube.lease import Lease
from gitsync.model.ids import SyncId
from gitsync.tools.parallel import for_each
from tests.support.waiting import eventually

HOLD = """
import sys
from gitsync.kube.client import Client
from gitsync.kube.lease import Lease
from gitsync.model.ids import SyncId
print(Lease(Client.load(sys.argv[1], None), SyncId(sys.argv[2], "shop"), duration=3600).try_acquire(), flush=True)
sys.stdin.read()
"""


def test_a_lease_admits_one_holder_and_leaves_nothing_behind(client, kube, ns, audit):
    id = SyncId(kube.namespace(ns), "shop")
    first, second = Lease(client, id, role="controller"), Lease(client, id)
    assert first.try_acquire() and first.valid()
    assert [request.verb for request in audit.requests()] == ["create"]
    assert not second.try_acquire() and not second.valid()
    assert (second.holder, second.held_by_controller) == (first.identity, True)
    first.release()
    assert not first.valid()
    assert second.try_acquire()
    second.release()
    assert kube.list("Lease.coordination.k8s.io", ns) == []


def test_a_dead_holder_on_this_host_is_taken_over_at_once(client, plane, kube, ns):
    lease = Lease(client, SyncId(kube.namespace(ns), "shop"))
    argv = [sys.executable, "-c", HOLD, plane.kubeconfig, ns]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"True\n"
        assert not lease.try_acquire()
        assert f"_{child.pid}_" in lease.holder
        child.kill()
        eventually(lease.try_acquire)  # while it is a zombie, and an hour before it expires
    lease.release()


def test_a_reused_pid_is_dead_and_a_pid_of_another_namespace_is_unknown():
    space, pid, started = holder.fingerprint().split()
    assert not holder.is_dead(f"{space} {pid} {started}")
    assert holder.is_dead(f"{space} {pid} {started}1") == (started != "-")
    assert not any(map(holder.is_dead, [f"{space}9 {pid} 1", f"{space} 0 1", f"{space} -1 1", "", "a b"]))


def test_a_holder_that_is_cut_off_stops_before_its_rival_starts(client, proxied, proxy, kube, ns):
    id = SyncId(kube.namespace(ns), "shop")
    first, second = Lease(proxied, id, duration=4), Lease(client, id)
    proxy.fail("PUT", "drop")
    assert first.try_acquire()
    eventually(lambda: proxy.count("PUT") >= 4)
    assert first.valid() and not second.try_acquire()

    proxy.fail("", 503, times=math.inf)
    eventually(second.try_acquire)
    assert not first.valid()
    proxy.heal()
    first.release()
    assert kube.get(f"Lease.coordination.k8s.io/{ns}/gitsync.shop")["spec"]["holderIdentity"] == second.identity
    second.release()


def test_a_process_with_many_leases_renews_each_less_often_and_never_shortens_one(client, kube, ns):
    def stored_duration():
        assert first.renew()
        return kube.get(f"Lease.coordination.k8s.io/{ns}/gitsync.shop-0")["spec"]["leaseDurationSeconds"]

    kube.namespace(ns)
    first, *others = leases = [Lease(client, SyncId(ns, f"shop-{number}")) for number in range(240)]
    assert first.try_acquire() and stored_duration() == 30
    for_each(Lease.try_acquire, leases)
    assert (longer := stored_duration()) >= 36
    for_each(Lease.release, others)
    assert stored_duration() == longer
    first.release()
