"""The health of an object in a pass: by its own status, and by its pods if that leaves a question."""

import time
from collections.abc import Sequence
from contextlib import suppress

from gitsync.engine.cluster import LiveCluster
from gitsync.engine.memory import Memory
from gitsync.kube.errors import ApiError
from gitsync.model.ids import JOB, ObjectId
from gitsync.model.jsondata import Json
from gitsync.model.kinds import HealthRule
from gitsync.model.report import Entry
from gitsync.model.sync_object import SYNC
from gitsync.plan.steps import Step
from gitsync.report.conditions import says
from gitsync.report.diagnosis import Diagnosis, diagnosed, with_cause, with_earlier_cause
from gitsync.report.health import doubted_until, health_of, is_retrying, rule_for
from gitsync.report.own_pods import CRON_JOB, POD, WITH_PODS, OwnPod
from gitsync.report.rollouts import Verdict, is_unseen


class Checkups:
    """A dry run reads no pods, since how they fare says nothing about a change."""

    def __init__(self, memory: Memory, cluster: LiveCluster, *, reads_pods: bool) -> None:
        self._memory, self._cluster, self._reads_pods = memory, cluster, reads_pods
        self.rules: Sequence[HealthRule] = ()

    def of(self, step: Step, live: Json | None, *, is_written: bool) -> Diagnosis | None:
        """None if the Step's own entry says it all. `live` is the object, if its health is to be shown."""
        id, target = step.id, self._memory.targets.by_id.get(step.id)
        is_hook = bool(target and target.runs)
        if not live:
            return self._of_hook(step.entry) if is_hook else None
        if id == ObjectId(*SYNC, *self._memory.sync):  # whose health is what this pass is to find out
            return Diagnosis("healthy", "")
        wake = doubted_until(id, live)  # ahead of the verdict
        verdict = health_of(id, live, self.rules, target.body if target else None)
        if id.type == SYNC:
            return Diagnosis(*verdict, may_recover=verdict[0] == "failed" and is_retrying(live))
        if id.type not in WITH_PODS or id.type == CRON_JOB or live["metadata"].get("deletionTimestamp"):
            return Diagnosis(*verdict)
        is_final = is_hook or rule_for(id, live, self.rules) is not None
        found = self._of_workload(live, verdict, is_written=is_written, is_final=is_final)
        return found._replace(wake=min(filter(None, (wake, found.wake)), default=None))

    def _of_hook(self, entry: Entry) -> Diagnosis | None:
        if entry.health in ("progressing", "failed") and entry.id.type in (JOB, POD):
            with suppress(ApiError):
                if live := self._cluster.get(entry.id):
                    return self._of_workload(live, (entry.health, entry.health_reason), is_written=False, is_final=True)
        return None

    def _of_workload(self, live: Json, verdict: Verdict, *, is_written: bool, is_final: bool) -> Diagnosis:
        """If the verdict `is_final`, the pods only add a cause to it."""
        id, memory = ObjectId.of(live), self._memory
        before = memory.state.get(id).entry
        has_failed = before is not None and before.health == "failed" and not is_final
        # A crashing pod is ready now and then, so the end of a failure is checked too.
        if verdict[0] == "healthy" and not (has_failed and id.type != JOB):
            return Diagnosis(*verdict)
        pods, error = [OwnPod(live, None)], ""
        if id.type != POD:
            if not self._reads_pods:
                return Diagnosis(*verdict)
            if is_unseen(live) and before and has_failed and not is_written:  # being scaled is no recovery
                return Diagnosis(before.health, before.health_reason, before.may_recover)
            if is_unseen(live):
                memory.pods.give_head_start(live)
                pods = []
            else:
                pods, error = memory.pods.troubled_pods(live)
        if error and verdict[0] != "healthy":
            return Diagnosis(verdict[0], f"{verdict[1]}; {error}")
        if id.type == JOB and before and not pods and (verdict[0] == "failed" or says(live["status"], "FailureTarget")):
            return with_earlier_cause(verdict, before.health_reason)
        if is_final:
            return with_cause(live, verdict, pods, time.time())
        is_on_trial = memory.state.summary.commit in memory.commits_behind(id)
        return diagnosed(live, verdict, pods, time.time(), is_on_trial=is_on_trial)
