"""The faults. Each begins just after a write, and strikes every sequence that is under way."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from random import Random

from tests.soak.replicas.leaks import Traces
from tests.soak.replicas.observer import Observer
from tests.soak.replicas.repository import HOME
from tests.soak.replicas.rig import Replica, Rig, frozen, url_of

_PAST_EXPIRY = 34  # seconds; a Lease lasts 30
_WRITES_BETWEEN = (2, 20)  # for each sequence that is under way, of the thirty or so that it makes


class Outages:
    """One after another, until `stopped` is set. None begins while a sequence `wants_calm`, since a restart could
    hide that a Sync was stuck.
    """

    def __init__(self, rig: Rig, observer: Observer, traces: Traces, seed: int) -> None:
        self._rig, self._observer, self._traces, self._chance = rig, observer, traces, Random(seed)
        self.counts: Counter[str] = Counter()
        self.wants_calm: set[str] = set()
        self.calm_since = time.monotonic()  # infinite during a fault
        self.stopped = threading.Event()
        self._faults: dict[str, tuple[int, Callable[[Replica], None]]] = {
            "kill": (8, self._kill),
            "kill of both": (2, self._kill_both),
            "SIGTERM": (1, self._terminate),
            "freeze past the Leases' expiry": (1, self._freeze),
            "Leases taken by an outsider": (2, self._usurp),
            "Leases deleted under a frozen replica": (2, self._depose),
            "API server stall": (2, self._stall_api),
            "API server restart": (2, self._restart_api),
            "git stall": (2, self._stall_git),
            "git restart": (2, self._restart_git),
        }

    def run(self) -> None:
        while not self.stopped.is_set():
            deck = [name for name, (times, _) in self._faults.items() for _ in range(times)]
            for name in self._chance.sample(deck, len(deck)):
                self._await_writes()
                if self.stopped.is_set():
                    return
                self._strike(name, self._chance.choice(self._rig.replicas))

    def stop(self) -> None:
        self.stopped.set()
        with self._observer.changed:
            self._observer.changed.notify_all()

    def _await_writes(self) -> None:
        observer = self._observer
        while not self.stopped.is_set():
            with observer.changed:
                due = observer.writes + self._chance.randint(*_WRITES_BETWEEN) * max(len(observer.feeds), 1)
                observer.changed.wait_for(lambda at=due: observer.writes >= at or self.stopped.is_set())
            if not self.wants_calm:
                return

    def _strike(self, name: str, replica: Replica) -> None:
        for each in self._rig.replicas:
            assert each.process.poll() is None, f"{each.name} has ended by itself:\n{each.log.read_text()[-3000:]}"
        self.calm_since = math.inf
        self._tell(f"({name} begins; its replica, if any, is {replica.name})")
        self._faults[name][1](replica)
        self._tell(f"({name} is over)")
        self.counts[name] += 1
        self.calm_since = time.monotonic()

    def _tell(self, text: str) -> None:
        for feed in list(self._observer.feeds.values()):
            feed.add(text)

    def _pause(self, least: float, most: float) -> None:
        self.stopped.wait(self._chance.uniform(least, most))

    def _kill(self, *replicas: Replica) -> None:
        for replica in replicas:
            replica.kill()
        self.counts["kills"] += len(replicas)
        self._pause(0, 3)
        self._traces.collect()
        for replica in replicas:
            if self._chance.random() < 0.5:
                replica.empty_cache()
            replica.start()

    def _kill_both(self, _: Replica) -> None:
        self._kill(*self._rig.replicas)

    def _terminate(self, replica: Replica) -> None:
        assert (status := replica.terminate()) == 0, f"{replica.name} answered SIGTERM with the exit status {status}"
        replica.start()

    def _freeze(self, replica: Replica) -> None:
        with frozen(replica.process):
            self._pause(_PAST_EXPIRY, _PAST_EXPIRY + 4)

    def _leases_of(self, replica: Replica) -> list[str]:
        leases = self._rig.api.request("GET", url_of("Lease", HOME))["items"]
        held = (each for each in leases if f"_{replica.process.pid}_" in each["spec"].get("holderIdentity", ""))
        return [url_of("Lease", HOME, each["metadata"]["name"]) for each in held]

    def _usurp(self, replica: Replica) -> None:
        for url in self._leases_of(replica):
            self._rig.attempt("PATCH", url, {"spec": {"holderIdentity": "an outsider", "leaseDurationSeconds": 2}})

    def _depose(self, replica: Replica) -> None:
        """It wakes in mid-pass, and believes for a moment that it holds what the other replica has taken."""
        with frozen(replica.process):
            for url in self._leases_of(replica):
                self._rig.attempt("DELETE", url)
            self._pause(3, 8)

    def _stall_api(self, _: Replica) -> None:
        with frozen(self._rig.plane.first):
            self._pause(*((_PAST_EXPIRY, _PAST_EXPIRY + 4) if self._chance.random() < 0.15 else (2, 8)))

    def _restart_api(self, _: Replica) -> None:
        self._rig.plane.restart_api_server()

    def _stall_git(self, replica: Replica) -> None:
        with frozen(self._rig.git.process):
            self._without_git(replica, 14)

    def _restart_git(self, replica: Replica) -> None:
        self._rig.git.kill()
        self._without_git(replica, 5)
        self._rig.git.start()

    def _without_git(self, replica: Replica, longest: float) -> None:
        if self._chance.random() < 0.4:  # so that a new process finds no git, and perhaps no cache
            self._kill(replica)
        self._pause(1, longest)
