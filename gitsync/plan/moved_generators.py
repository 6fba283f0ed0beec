"""A generated ConfigMap or Secret that moves to a sibling Sync and gets a new hash on the way.

No Sync has both names, so the workloads that move with it tell which object it succeeds.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress

from gitsync.kube.errors import ApiError
from gitsync.model import marks
from gitsync.model.ids import WORKLOADS, ObjectId
from gitsync.model.succession import HASH_SUFFIX, family_of, refers_to
from gitsync.plan.context import Context
from gitsync.plan.givers import lets_go, record_of
from gitsync.plan.inheritance import Predecessor
from gitsync.plan.references import references

_USERS = {*WORKLOADS, ("batch", "CronJob")}


def predecessors_at_siblings(context: Context, paired: Collection[ObjectId]) -> dict[ObjectId, Predecessor]:
    """By successor, among the objects that this Sync has never applied. Those `paired` have a predecessor in it."""
    targets = context.targets.by_id
    new = (each for id, each in targets.items() if not context.record(id).base and id not in paired)
    families = {each.id: family for each in new if (family := family_of(each.id, each.manifest.source))}
    found = {}
    for user in (each for id, each in targets.items() if id.type in _USERS) if families else ():
        with suppress(ApiError):
            live = context.cluster.get(user.id, user.version)
            for id in families if live else ():
                if live and refers_to(user.id, user.manifest.raw, id):
                    formers = (_given_up(context, old, families[id]) for old in references(user.id, live))
                    if former := next(filter(None, formers), None):
                        found[id] = former
    return found


def _given_up(context: Context, id: ObjectId, family: ObjectId) -> Predecessor | None:
    if id._replace(name=HASH_SUFFIX.sub("", id.name)) != family or id in context.targets.by_id:
        return None
    live = context.cluster.follow(id)
    other = marks.manager_of(live)
    if live is None or other is None or other == context.sync:
        return None
    record = record_of(context, other, id, live)
    is_given = family_of(id, record.source) and lets_go(context, other, id, record)
    return Predecessor(id, record, live) if record.base and is_given else None


def settled_at_siblings(context: Context, id: ObjectId) -> Mapping[str, str]:
    """For the Sync that has dropped the old object: the digests of the edits that its successor has."""
    others = map(context.cluster.other_sync, context.siblings.ids())
    records = (record for other in others for record in other.records.values())
    return next((each.predecessors[str(id)] for each in records if str(id) in each.predecessors), {})
