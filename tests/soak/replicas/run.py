"""Many sequences at once under one pair of replicas."""

import threading
from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.soak.replicas.leaks import Traces, check_secrecy
from tests.soak.replicas.observer import Observer
from tests.soak.replicas.outages import Outages
from tests.soak.replicas.rig import Rig
from tests.soak.replicas.sequence import SECRET_MARK, Sequence
from tests.soak.summary import Summary
from tests.soak.tracked import Violation
from tests.support.reading import age_key

# Sequences. A pass that is under way at the first clearing writes its state, or its child Sync, once more.
_CLEARED_AGAIN_AFTER = 16


def soak_replicas(seeds: Collection[int], workers: int, say: Callable[[str], None]) -> Summary:
    summary, lock, under_way = Summary(), threading.Lock(), set()
    ended: deque[Sequence] = deque()
    with ExitStack() as stack:
        rig = Rig(stack)
        observer, traces = Observer(rig), Traces(rig.replicas)
        outages = Outages(rig, observer, traces, min(seeds))

        def play(seed: int) -> None:
            if outages.stopped.is_set():
                return
            with lock:
                under_way.add(sequence := Sequence(seed, rig, observer, outages, traces))
            try:
                sequence.play()
            except Violation as violation:
                summary.failures.append(str(violation))
                say(f"FAILED {violation}\n")
            with lock:
                traces.forget_before(min(each.began for each in under_way))
                under_way.remove(sequence)
                summary.counts.update(sequence.counts, sequences=1)
                if (done := summary.counts["sequences"]) % 50 == 0:
                    say(f"{done} of {len(seeds)} sequences, {len(summary.failures)} failed")
                ended.append(sequence)
                earlier = ended.popleft() if len(ended) > _CLEARED_AGAIN_AFTER else None
            if earlier:
                earlier.clear_away()

        with ThreadPoolExecutor(workers + 1) as pool:
            striking = pool.submit(outages.run)
            striking.add_done_callback(lambda _: outages.stopped.set())
            try:
                list(pool.map(play, seeds))
            finally:
                outages.stop()
        summary.counts["kills"] = outages.counts.pop("kills", 0)
        summary.faults = outages.counts
        try:
            striking.result()
            _stop(rig, traces)
        except AssertionError as violation:
            summary.failures.append(str(violation))
            say(f"FAILED {violation}\n")
    return summary


def _stop(rig: Rig, traces: Traces) -> None:
    for replica in rig.replicas:
        assert (status := replica.terminate()) == 0, f"{replica.name} has ended with the exit status {status}"
        for line in replica.log.read_text().splitlines():
            assert "Traceback" not in line and "a bug in gitsync" not in line, f"{replica.name} has met a bug: {line}"
    check_secrecy({SECRET_MARK: "a value from SOPS", age_key().secret: "the key of SOPS"}, traces.left_behind())
