"""The weaker promise: with its state deleted or damaged, a Sync deletes nothing, keeps what others set, and says so."""

import base64
from collections.abc import Callable

from tests.soak import effects
from tests.soak.kinds import Json
from tests.soak.model import differences
from tests.soak.sequence import Sequence
from tests.soak.tracked import Violation

DELETED, DAMAGED = "deleted state", "damaged state"


def spoil_state(sequence: Sequence, how: str) -> None:
    cluster = sequence.cluster
    for secret in cluster.get(f"Secret/{sequence.namespace}/")["items"]:
        id = f"Secret/{sequence.namespace}/{secret['metadata']['name']}"
        if "gitsync.dev/state-of" not in secret["metadata"].get("labels", {}):
            continue
        if how == DELETED:
            cluster.delete(id)
        else:
            data = {key: base64.b64decode(value) for key, value in secret["data"].items()}
            cut = {key: base64.b64encode(value[: len(value) // 2]).decode() for key, value in data.items()}
            cluster.patch(id, {"data": cut})


def lose_state(sequence: Sequence, how: str, sync: Callable[[], Json]) -> None:
    """Ends a sequence, because the model knows no bases afterwards."""
    cluster, chance = sequence.cluster, sequence.chance
    for tracked in sequence.tracked:
        sequence.git_step(tracked, chance.choice(tracked.kind.names))
    sequence.commit()
    sequence.say(how)
    spoil_state(sequence, how)

    # An object that a person made anew, and gitsync has not written since, has no mark: that is adoption.
    bodies = {each.id: cluster.get(each.id) for each in sequence.tracked if each.live is not None}
    marked = {id for id, body in bodies.items() if "gitsync.dev/sync-name" in body["metadata"].get("labels", {})}
    for number in range(2):
        sequence.say("sync")
        report = sync()
        told = any("state" in warning["message"] for warning in report["warnings"])
        if number == 0 and not told and sequence.tracked[0].id in marked:
            raise Violation(f"the report does not say that state was lost: {report}")
        for tracked in (each for each in sequence.tracked if each.live is not None):
            body = cluster.get(tracked.id)
            if body is None:
                raise Violation(f"{tracked.id} was deleted")
            theirs = set(tracked.live)
            for state in tracked.states:
                theirs &= differences(state.base or {}, tracked.live)
            lost = theirs & differences(tracked.live, tracked.kind.fields(body))
            if lost and tracked.id in marked:
                raise Violation(f"{tracked.id} lost the edits of {sorted(lost)}: {tracked.kind.fields(body)}")
        for effect in sequence.effects:
            if isinstance(effect, effects.Password):
                effect.judge(True)
