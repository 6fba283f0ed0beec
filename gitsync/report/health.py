"""Whether an object works, by the rules of kstatus, as a function of that object alone.

A custom resource whose controller has not yet written a status cannot be told from one that has no controller, so it
is `unknown`, which holds nothing up. What a workload's pods add to this is in `diagnosis.py`.
"""

import re
import time
from collections.abc import Callable, Sequence

from gitsync.model.errors import GitsyncError
from gitsync.model.fields import get
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dig
from gitsync.model.kinds import HealthRule
from gitsync.model.matching import matches
from gitsync.model.readiness import is_ready
from gitsync.model.sync_object import SYNC
from gitsync.model.times import parse_timestamp
from gitsync.report.conditions import condition_in, says, why_of
from gitsync.report.rollouts import BY_WORKLOAD, HEALTHY, Verdict, brake_on, under_brake

_SECONDS_TO_RECONSIDER = 10

_OF_A_CHILD = re.compile(
    r"(HealthFailed|Progressing): (\S+: )?(?P<all>Sync\.gitsync\.dev/\S+: ((?P<further>below it, .*)|.*))"
)


def health_of(
    id: ObjectId, live: Json, rules: Sequence[HealthRule] = (), git: Callable[[], Json] | None = None
) -> Verdict:
    """`git` gives its manifest. Of an object that has none, every setting is taken to be intended."""
    if live["metadata"].get("deletionTimestamp"):
        return "progressing", "it is being deleted"
    status = live["status"] if isinstance(live.get("status"), dict) else {}
    observed, generation = status.get("observedGeneration"), live["metadata"].get("generation")
    is_at_rest = id.type == SYNC and (dig(live, "spec", "suspend") or dig(live, "spec", "ready") == "declared")
    if isinstance(observed, int) and generation is not None and observed < generation and not is_at_rest:
        return "progressing", "its controller has not seen the latest change"
    if rule := rule_for(id, live, rules):
        return _by_policy(rule, live)
    if doubted_until(id, live):
        return "progressing", "its controller has not yet judged the latest change"
    if id.type not in _BY_KIND:
        return _by_conditions(id, status)
    spec = live.get("spec") or {}
    verdict = _BY_KIND[id.type](spec, status)
    if brake := brake_on(id, spec, status):
        is_intended = git is None or get(git(), ("spec", *brake.field)) == get(spec, brake.field)
        return under_brake(verdict, brake, is_intended=is_intended)
    return verdict


def rule_for(id: ObjectId, live: Json, rules: Sequence[HealthRule]) -> HealthRule | None:
    return next((rule for rule in reversed(rules) if matches(rule.match, id, live)), None)


def is_retrying(sync: Json) -> bool:
    """Whether all that has failed in a Sync may yet recover."""
    status = sync.get("status") or {}
    is_unhealthy = condition_in(status, "Ready").get("reason") == "HealthFailed"
    return is_unhealthy and dig(status, "counts", "retrying") == (dig(status, "counts", "unhealthy") or -1)


def doubted_until(id: ObjectId, live: Json | None) -> float | None:
    """When to believe a failure that is older than the last change of a Deployment's pods. None once it is believed.

    One that returns to an earlier ReplicaSet, as in a rollback, keeps the failed one's condition under the new
    `observedGeneration` until it makes progress.
    """
    if id.type != ("apps", "Deployment") or not live:
        return None
    condition = condition_in(live.get("status") or {}, "Progressing")
    if condition.get("reason") != "ProgressDeadlineExceeded":
        return None
    entries = live["metadata"].get("managedFields") or ()
    writers = (each for each in entries if dig(each, "fieldsV1", "f:spec", "f:template"))
    written = max((each.get("time", "") for each in writers), default="")
    if not written or written < (condition.get("lastUpdateTime") or ""):
        return None
    until = parse_timestamp(written) + _SECONDS_TO_RECONSIDER
    return until if time.time() < until else None


def _by_policy(rule: HealthRule, live: Json) -> Verdict:
    from gitsync.render.cel import evaluate

    def holds(expression: str) -> bool:
        try:
            return bool(expression) and evaluate(expression, {"object": live}) is True
        except GitsyncError:  # most often a status that is not there yet
            return False

    if holds(rule.failed):
        return "failed", f"the Policy's health rule says so: {rule.failed}"
    return HEALTHY if holds(rule.healthy) else ("progressing", f"waiting for {rule.healthy}")


def _by_conditions(id: ObjectId, status: Json) -> Verdict:
    if says(status, "Stalled"):
        return "failed", why_of(status, "Stalled")
    if says(status, "Reconciling"):
        return "progressing", why_of(status, "Reconciling")
    if condition_in(status, "Ready"):
        return HEALTHY if says(status, "Ready") else ("progressing", why_of(status, "Ready"))
    built_in = "." not in id.group or id.group.endswith(".k8s.io")
    return HEALTHY if built_in else ("unknown", "it has no Ready condition; a Policy's `health` can say how to tell")


def _claim(spec: Json, status: Json) -> Verdict:
    return HEALTHY if status.get("phase") == "Bound" else ("progressing", "the claim is not bound")


def _crd(spec: Json, status: Json) -> Verdict:
    if says(status, "NamesAccepted", "False"):
        return "failed", why_of(status, "NamesAccepted")
    return HEALTHY if says(status, "Established") else ("progressing", "it is not established yet")


def _sync(spec: Json, status: Json) -> Verdict:
    if spec.get("suspend"):
        return "unknown", "it is suspended"
    if spec.get("ready") == "declared":
        return "unknown", "nothing waits for it"
    if not status.get("phase"):
        return "progressing", "it has not run yet; a controller runs it, or `gitsync sync --recursive`"
    if is_ready(spec, status):
        return HEALTHY
    why = why_of(status, "Ready")
    if passed_up := _OF_A_CHILD.match(why):  # the Syncs in between would crowd out the cause
        why = passed_up["further"] or f"below it, {passed_up['all']}"
    return "failed" if status["phase"] == "Failed" else "progressing", why


_BY_KIND: dict[tuple[str, str], Callable[[Json, Json], Verdict]] = {
    **BY_WORKLOAD,
    ("", "PersistentVolumeClaim"): _claim,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _crd,
    SYNC: _sync,
}
