"""Many sequences at once, with faults."""

import queue
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from gitsync.kube.client import Client
from gitsync.model.ids import SyncId
from gitsync.state import crd, store
from gitsync.state.syncs import save_sync
from tests.soak import effects, faults, state_loss
from tests.soak.drivers import FIRST_FAULTS, LONG_LIVED, Commands, Disturbed, LongLived, Planned
from tests.soak.fork_server import TINY_SHARD, fork_server
from tests.soak.kinds import Json
from tests.soak.moves import Moves
from tests.soak.proxy import proxy_for
from tests.soak.repository import SIDES
from tests.soak.sequence import Sequence, Stage
from tests.soak.summary import Summary
from tests.soak.tracked import Violation
from tests.soak.world import Cluster
from tests.support.control_plane import ControlPlane

ROUNDS = 3
CALM_ROUNDS = 10
MOVES_ROUNDS = 6
STATE_LOSS = {0: state_loss.DELETED, 5: state_loss.DAMAGED}  # by the seed's last digit, so that a short run has each


def _play(sequence: Sequence, driver: Disturbed) -> None:
    cluster, chance = sequence.cluster, sequence.chance
    if chance.random() < 0.6:
        sequence.effects.append(effects.Rollout(cluster, sequence.tracked[0]))
    sequence.effects += [
        kind(cluster, sequence.namespace)
        for kind in (effects.Reaction, effects.Recreation, effects.Password)
        if chance.random() < 0.4
    ]

    def sync(killed: bool) -> Json | None:
        driver.next_fault = faults.KillAfterWrite if killed else None
        return driver.run(None, calm=True).report

    def epilogue() -> None:
        if how := STATE_LOSS.get(sequence.seed % 10):
            driver.faults[how] += 1
            state_loss.lose_state(sequence, how, sync)

    sequence.play(driver, ROUNDS * (3 if isinstance(driver, LongLived) else 1), epilogue)


def _is_of_moves(seed: int) -> bool:
    """When both kinds run. The lowest seeds are left to `fields`, where they begin with each fault in turn."""
    return seed % 3 == 2 and seed > max(FIRST_FAULTS)


def soak(
    plane: ControlPlane,
    seeds: Collection[int],
    workers: int,
    say: Callable[[str], None],
    *,
    kind: str = "both",
    calm: bool = False,
) -> Summary:
    """`plane` must have no controllers, and nobody else may use it: it is restarted.

    `calm` runs longer sequences with no faults, and compares `plan` with `sync`. They are all of the kind `fields`.
    """
    cluster, summary, lock = Cluster(plane), Summary(), threading.Lock()
    direct = Client.load(str(plane.kubeconfig_for("gitsync")))
    crd.install(direct)
    waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    for seed in [*seeds, *[None] * workers]:
        waiting.put(seed)
    stopped = threading.Event()

    def work() -> None:
        with fork_server() as server, proxy_for(cluster) as proxy:
            kubeconfig = plane.kubeconfig_for("gitsync", url=proxy.url)

            def driver_for(sequence: Stage, side: str = "") -> Disturbed:
                if sequence.seed % 10 in LONG_LIVED:
                    return LongLived(sequence, proxy, Client.load(str(kubeconfig)), direct, side)
                if side:  # a Sync has to exist before anything is moved to it
                    with cluster.undisturbed():
                        spec = {"repo": str(sequence.remote.path), "path": side}
                        save_sync(direct, SyncId(sequence.namespace, side), spec, lambda _: None)
                return Commands(sequence, proxy, server, kubeconfig, side)

            while (seed := waiting.get()) is not None and not stopped.is_set():
                folder, drivers = plane.folder / f"soak-{seed}", {}
                moves = not calm and (kind == "moves" or (kind == "both" and _is_of_moves(seed)))
                sequence = (
                    Moves(seed, cluster, folder) if moves else Sequence(seed, cluster, folder, objects=4 if calm else 3)
                )
                try:
                    if calm:
                        sequence.play(Planned(sequence, direct, watched=seed % 2 == 1), CALM_ROUNDS)
                    elif moves:
                        drivers = {side: driver_for(sequence, side) for side in SIDES}
                        sequence.play(drivers, MOVES_ROUNDS * (2 if seed % 10 in LONG_LIVED else 1))
                    else:
                        drivers = {"": driver_for(sequence)}
                        _play(sequence, drivers[""])
                except Violation as violation:
                    summary.failures.append(str(violation))
                    say(f"FAILED {violation}\n")
                shutil.rmtree(sequence.folder, ignore_errors=True)
                with lock:
                    summary.counts += sequence.counts + Counter(sequences=1)
                    summary.faults += sum((each.faults for each in drivers.values()), Counter())
                    if summary.counts["sequences"] % 50 == 0:
                        say(f"{summary.counts['sequences']} of {len(seeds)} sequences, {summary.counts['kills']} kills")

    with mock.patch.object(store, "SHARD_BYTES", TINY_SHARD), ThreadPoolExecutor(workers) as pool:
        try:
            for worker in [pool.submit(work) for _ in range(workers)]:
                worker.result()
        finally:
            stopped.set()
    return summary
