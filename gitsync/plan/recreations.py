"""Objects that were deleted to be created anew, and that git dropped before a pass got that far.

The saved intent has the only copy of their edits. They are created first, so that the prune guards, a successor or
another Sync finds them as an undisturbed pass would have left them.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from gitsync.kube.errors import ApiError, UnknownKind
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import loads
from gitsync.model.report import Entry
from gitsync.plan.context import Context
from gitsync.plan.steps import Plan, Step
from gitsync.state.records import Record


def unfinished_recreations(context: Context, dropped: Iterable[ObjectId]) -> Plan:
    steps = []
    for id in dropped:
        decision = context.decision
        intent = _only_copy(context, id)
        if intent is None or (decision and (decision.id, decision.take) == (id, "git")):
            continue
        with suppress(ApiError, UnknownKind):  # the Step of its deletion says why
            if context.cluster.get(id, context.record(id).version) is None:
                body = loads(intent.replacement)
                entry = Entry(id, "created", intent.source, "an earlier pass had deleted it to create it anew")
                steps.append(Step(entry, intent, "apply", body, result=body, secret=intent.secret_fields()))
    return Plan(tuple(steps))


def held_for_saved_edits(context: Context, id: ObjectId) -> Step | None:
    """For one that is still missing: in a dry run, or because the server has refused it."""
    intent = _only_copy(context, id)
    if intent is None or not (intent.known or intent.inherited) or (context.decision and context.decision.id == id):
        return None
    reason = "git dropped it while it was being created anew, but its saved copy holds what someone else has set"
    entry = Entry(id, "held", intent.source, reason, decision=True)
    return Step(entry, replace(context.record(id), dropped=True), secret=intent.secret_fields(), settled=False)


def _only_copy(context: Context, id: ObjectId) -> Record | None:
    """A successor's intent has a copy too, which is the only one once its predecessor has gone to make room."""
    stored = context.record(id)
    if not (stored.intent and stored.intent.replacement) or stored.released:
        return None
    formers = [context.record(ObjectId.parse(each)) for each in stored.intent.predecessors]
    return stored.intent if stored.base or (formers and not any(each.base for each in formers)) else None
