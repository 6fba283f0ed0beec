"""Many sequences at once, through the real command line, with faults."""

import json
import queue
import shutil
import signal
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from gitsync.sandbox.control_plane import ControlPlane
from tests.soak import effects, faults, state_loss
from tests.soak.fork_server import Exit, ForkServer, fork_server
from tests.soak.kinds import SECRET_MARK, Json
from tests.soak.proxy import Proxy, proxy_for
from tests.soak.sequence import Ran, Sequence
from tests.soak.tracked import Ending, Resolution, Violation
from tests.soak.world import Cluster
from tests.support.cli import private_cache

ROUNDS = 3
FAULT_CHANCE = 0.85
# By seed, so that a short run has each and a replay has the same.
RESTART_EVERY = 200
STATE_LOSS_EVERY = 10


@dataclass
class Summary:
    counts: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = self.counts
        seen = ", ".join(f"{counts[name]} {name}" for name in ("kept edits", "held", "resolves", "skipped", "deleted"))
        struck = ", ".join(f"{count} {name}" for name, count in self.faults.most_common())
        totals = f"{counts['sequences']} sequences, {len(self.failures)} failed, {counts['passes']} passes"
        return f"{totals}, {counts['kills']} kills; faults: {struck}; seen: {seen}"


class Disturbed:
    """Runs one sequence's commands, most of them with a fault."""

    def __init__(self, sequence: Sequence, server: ForkServer, proxy: Proxy, kubeconfig: Path) -> None:
        self.faults: Counter[str] = Counter()
        self._sequence, self._server, self._proxy = sequence, server, proxy
        self._restart_due = sequence.seed % RESTART_EVERY == 3
        self._runs = 0
        self._env = {
            "HOME": str(sequence.folder),
            "TMPDIR": str(sequence.folder),
            "XDG_CACHE_HOME": str(private_cache(sequence.folder / "cache")),
            "KUBECONFIG": str(kubeconfig),
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def changed(self, id: str, body: Json | None) -> None:
        pass

    def run(self, resolution: Resolution | None, *, calm: bool) -> Ran:
        sequence, cluster = self._sequence, self._sequence.cluster
        fault = self._choose(resolution, calm)(sequence, self._server.kill)
        cluster.up.wait()
        restarts = cluster.restarts
        fault.before()
        with self._proxy.serving(fault.tamper):
            arguments, env = self._arguments(resolution), self._env | fault.env
            ended = self._server.run(arguments, env, largest_file=fault.largest_file, meanwhile=fault.meanwhile)
        fault.after()
        killed = ended.status == -signal.SIGKILL
        if fault.struck and (killed or not fault.name.startswith("kill")):
            self.faults[fault.name] += 1
            sequence.say(f"  ({fault.name} at {fault.struck})")
        sequence.counts["kills"] += killed
        worst: Ending = fault.worst if fault.struck else "exact"
        if worst == "exact" and (restarts != cluster.restarts or not cluster.up.is_set()):
            worst = "cut"
        if killed:
            return Ran(worst, None)
        report = _report_of(ended)
        return Ran("finished" if worst == "cut" and ended.status != 1 else worst, report)

    def _choose(self, resolution: Resolution | None, calm: bool) -> type[faults.Fault]:
        chance = self._sequence.chance
        self._runs += 1
        if calm or chance.random() > FAULT_CHANCE:
            return faults.Fault
        if self._restart_due and self._runs > 1:
            self._restart_due = False
            return faults.ApiServerRestart
        [fault] = chance.choices(list(faults.WEIGHTS), list(faults.WEIGHTS.values()))
        # A person resolves what they saw, so the model has nothing to say if that changes under them.
        return faults.Fault if resolution and fault is faults.RacingPerson else fault

    def _arguments(self, resolution: Resolution | None) -> list[str]:
        namespace = self._sequence.namespace
        common = ["soak", "-n", namespace, "--trusted-namespace", namespace, "-o", "json"]
        if resolution is None:
            return ["sync", *common, "--repo", str(self._sequence.remote.path)]
        field = ["--field", resolution.field] if resolution.field else []
        return ["resolve", *common, resolution.id, "--take", resolution.take, *field]


def _report_of(ended: Exit) -> Json:
    output = ended.stdout + ended.stderr
    if ended.status not in (0, 1, 3) or any(sign in output for sign in ("Traceback", "a bug in gitsync", SECRET_MARK)):
        raise Violation(f"exit status {ended.status}, having printed:\n{output}")
    return json.loads(ended.stdout)


def _play(sequence: Sequence, driver: Disturbed) -> None:
    cluster, chance = sequence.cluster, sequence.chance
    if chance.random() < 0.6:
        sequence.effects.append(effects.Rollout(cluster, sequence.tracked[0]))
    sequence.effects += [
        kind(cluster, sequence.namespace) for kind in (effects.Reaction, effects.Password) if chance.random() < 0.35
    ]

    def epilogue() -> None:
        if sequence.seed % STATE_LOSS_EVERY == 0:
            how = state_loss.DAMAGED if sequence.seed // STATE_LOSS_EVERY % 2 else state_loss.DELETED
            driver.faults[how] += 1
            state_loss.lose_state(sequence, how, lambda: driver.run(None, calm=True).report)

    sequence.play(driver, ROUNDS, epilogue)


def soak(plane: ControlPlane, seeds: range, workers: int, say: Callable[[str], None]) -> Summary:
    """`plane` must have no controllers, and nobody else may use it: it is restarted."""
    cluster, summary, lock = Cluster(plane), Summary(), threading.Lock()
    waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    for seed in [*seeds, *[None] * workers]:
        waiting.put(seed)
    stopped = threading.Event()

    def work() -> None:
        with fork_server() as server, proxy_for(cluster) as proxy:
            kubeconfig = plane.kubeconfig_for("gitsync", url=proxy.url)
            while (seed := waiting.get()) is not None and not stopped.is_set():
                sequence = Sequence(seed, cluster, plane.folder / f"soak-{seed}", objects=3)
                driver = Disturbed(sequence, server, proxy, kubeconfig)
                try:
                    _play(sequence, driver)
                except Violation as violation:
                    summary.failures.append(str(violation))
                    say(f"FAILED {violation}\n")
                shutil.rmtree(sequence.folder, ignore_errors=True)
                with lock:
                    summary.counts += sequence.counts + Counter(sequences=1)
                    summary.faults += driver.faults
                    if summary.counts["sequences"] % 50 == 0:
                        say(f"{summary.counts['sequences']} of {len(seeds)} sequences, {summary.counts['kills']} kills")

    with ThreadPoolExecutor(workers) as pool:
        try:
            for worker in [pool.submit(work) for _ in range(workers)]:
                worker.result()
        finally:
            stopped.set()
    return summary
