"""Prometheus metrics. Their number grows with the Syncs and with the objects that need a look, up to a cap."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from gitsync import __version__
from gitsync.announce.notices import saw_no_objects
from gitsync.model.ids import SyncId
from gitsync.model.outcome import Outcome
from gitsync.model.report import WRITES, Report
from gitsync.model.status import SyncStatus
from gitsync.views.standing import PHASE_TONES, readable_status
from gitsync.views.states import by_state
from gitsync.views.words import clipped, one_line

OBJECTS_NAMED_PER_STATE = 100
_NAMED_STATES = ("skipped", "edited", "conflict", "orphaned")
_LABELS = ("sync_namespace", "sync")
_LONGEST_LABEL = 400
_PASS_BUCKETS = (0.05, 0.25, 1, 5, 15, 60, 300)
_DELAYS = (1, 5, 15, 30, 60, 300, 900, 3600)
_Metric = TypeVar("_Metric", Counter, Gauge, Histogram)

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    """Keeps each Sync's Prometheus series, from the outcomes of its passes. Any thread may call it."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._lock = threading.Lock()  # so that no scrape sees half an outcome
        self._counted: set[SyncId] = set()
        # The further labels of each Sync's series. The library's own search would walk those of every Sync.
        self._known: dict[SyncId, dict[Counter | Gauge | Histogram, set[tuple[str, ...]]]] = defaultdict(
            partial(defaultdict, set)
        )
        self._last_phase: dict[SyncId, str] = {}
        ProcessCollector(registry=self.registry)
        build = Gauge("gitsync_build_info", "The running version.", ["version"], registry=self.registry)
        build.labels(__version__).set(1)
        self._passes = self._add(Counter, "passes_total", "Passes that had something to look at, by result.", "phase")
        self._errors = self._add(Counter, "errors_total", "Failed passes, by reason.", "reason")
        self._writes = self._add(Counter, "object_writes_total", "Objects created, updated and deleted.", "action")
        self._durations = self._add(Histogram, "pass_duration_seconds", "How long a pass took.", buckets=_PASS_BUCKETS)
        self._delays = self._add(
            Histogram, "commit_to_applied_seconds", "From a commit's own time until it was applied.", buckets=_DELAYS
        )
        self._phases = self._add(Gauge, "sync_phase", "1 for the Sync's phase, 0 for the others.", "phase")
        self._success = self._add(
            Gauge, "last_success_timestamp_seconds", "When a poll or pass last ended without failing."
        )
        self._releases = self._add(
            Gauge, "release_info", "The desired, applied and healthy release.", "release", "commit", "version"
        )
        counting = "Objects in all (total), and in each state. States overlap."
        self._counts = self._add(Gauge, "objects", counting, "state")
        naming = f"Names the first {OBJECTS_NAMED_PER_STATE} objects of a Sync in each of: {', '.join(_NAMED_STATES)}."
        self._named = self._add(Gauge, "object_info", naming, "object", "state")

    def observe(self, outcome: Outcome) -> None:
        id, report, status = outcome.sync.id, outcome.report, readable_status(outcome.sync)
        done = report.counts() if outcome.ran else {}
        with self._lock:
            if self._last_phase.get(id) != report.phase:
                self._show_phase(id, report.phase)
            if report.phase not in ("Failed", "Suspended"):
                self._series(self._success, id).set_to_current_time()
            self._show_releases(id, status)
            if (outcome.ran or id not in self._counted) and not saw_no_objects(report):
                self._count_objects(id, report)
            if not outcome.ran:
                return
            self._series(self._passes, id, report.phase).inc()
            for action in WRITES & done.keys():
                self._series(self._writes, id, action).inc(done[action])
            self._series(self._durations, id).observe(outcome.seconds)
            if report.phase == "Failed":
                self._series(self._errors, id, report.reason or "Failed").inc()
            applied, before = status.applied, outcome.status_before.applied
            # A first sync and a rollback apply a commit of any age, which says nothing about speed.
            if applied and before and applied.commit != before.commit and outcome.committed and not status.rollback:
                self._series(self._delays, id).observe(max(time.time() - outcome.committed, 0.0))

    def forget(self, id: SyncId) -> None:
        """The Sync is gone, or another replica has it."""
        with self._lock:
            self._counted.discard(id)
            self._last_phase.pop(id, None)
            for metric, series in self._known.pop(id, {}).items():
                for labels in series:
                    metric.remove(*id, *labels)

    def text(self) -> bytes:
        with self._lock:
            return generate_latest(self.registry)

    def _add(self, kind: type[_Metric], name: str, help: str, *labels: str, **options: Any) -> _Metric:
        return kind(f"gitsync_{name}", help, [*_LABELS, *labels], registry=self.registry, **options)

    def _series(self, metric: _Metric, id: SyncId, *labels: str) -> _Metric:
        self._known[id][metric].add(labels)
        return metric.labels(*id, *labels)

    def _show_phase(self, id: SyncId, current: str) -> None:
        """It also starts the counters at zero, so that `increase` sees their first step."""
        self._last_phase[id] = current
        for phase in PHASE_TONES:
            self._series(self._phases, id, phase).set(phase == current)
            self._series(self._passes, id, phase)
        for action in sorted(WRITES):
            self._series(self._writes, id, action)
        for histogram in (self._durations, self._delays):
            self._series(histogram, id)

    def _show_releases(self, id: SyncId, status: SyncStatus) -> None:
        releases = {"desired": status.desired, "applied": status.applied, "healthy": status.healthy}
        series = [(role, _label(each.commit), _label(each.version)) for role, each in releases.items() if each]
        self._replace_info(self._releases, id, series)

    def _count_objects(self, id: SyncId, report: Report) -> None:
        self._counted.add(id)
        self._series(self._counts, id, "total").set(len(report.objects))
        named: list[tuple[str, str]] = []
        for state, entries in by_state(report.objects).items():
            self._series(self._counts, id, state).set(len(entries))
            if state in _NAMED_STATES:
                named += ((_label(str(entry.id)), state) for entry in entries[:OBJECTS_NAMED_PER_STATE])
        self._replace_info(self._named, id, named)

    def _replace_info(self, metric: Gauge, id: SyncId, series: Sequence[tuple[str, ...]]) -> None:
        before, self._known[id][metric] = self._known[id][metric], set(series)
        for labels in before.difference(series):
            metric.remove(*id, *labels)
        for labels in series:
            if labels not in before:
                metric.labels(*id, *labels).set(1)


def _label(text: str) -> str:
    return clipped(one_line(text), _LONGEST_LABEL)
