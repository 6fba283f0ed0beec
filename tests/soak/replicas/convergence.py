"""How the cluster and the Syncs' status have to stand once gitsync has caught up."""

import base64
from collections.abc import Iterator

from tests.soak.kinds import Json
from tests.soak.replicas.oracle import PASSWORDS, sync_of
from tests.soak.replicas.repository import Repository
from tests.soak.replicas.things import Thing


def shortfalls(repository: Repository, head: str, live: dict[str, Json], commanded: set[str]) -> Iterator[str]:
    """A command that finds no controller ends a dropped child at once. So the `commanded` may leave objects behind."""
    wanted = repository.wanted()
    yield from (f"{id} is missing" for id in wanted if id not in live)
    for id, body in live.items():
        is_left_behind = sync_of(body) in commanded and f"Sync/{sync_of(body)}" not in live
        if id not in wanted and body["kind"] != "Job" and not is_left_behind:
            yield f"{id} is left over"
    syncs = [live[id] for name in repository.syncs if (id := f"Sync/{name}") in live]
    for sync in syncs:
        status = sync.get("status", {})
        stands = status.get("phase"), status.get("applied", {}).get("commit"), status.get("observedGeneration")
        if stands != ("Synced", head, sync["metadata"]["generation"]):
            yield f"{sync['metadata']['name']} stands at {stands}: {status.get('conditions', [{}])[0].get('message')}"
    listed = {id.rpartition("/")[2] for sync in syncs for id in sync.get("status", {}).get("edited", ())}
    for thing in repository.things:
        if body := live.get(repository.id_of(thing)):
            yield from _of_thing(thing, body, is_listed=body["metadata"]["name"] in listed)
    if (fixed := live.get(id := repository.id_of(repository.fixed))) and fixed["data"] != wanted[id]:
        yield f"{id} has not been created anew"
    if web := live.get(repository.id_of(repository.web)):
        used = [each["configMapRef"]["name"] for each in web["spec"]["template"]["spec"]["containers"][0]["envFrom"]]
        if used != [repository.generated.name, repository.renamed.name]:
            yield f"web uses {used}"
    if (values := live.get(repository.id_of(repository.values))) and (secret := live.get(PASSWORDS)):
        rendered = base64.b64decode(secret["data"]["v"]).decode()
        if rendered != repository.values.fields(values)["v"]:
            yield f"the chart is rendered with v={rendered}"


def _of_thing(thing: Thing, body: Json, *, is_listed: bool) -> Iterator[str]:
    fields, name = thing.fields(body), body["metadata"]["name"]
    for field in thing.editable:
        hotfix, in_git = thing.hotfixes.get(field), thing.git.get(field)
        allowed = [in_git] if hotfix is None else [hotfix.value, *[in_git] * (field in thing.doubtful)]
        if fields.get(field) not in allowed:
            yield f"{name}.{field} is {fields.get(field)}, and none of {allowed}"
    if is_listed != (fields != thing.git):
        yield f"{name} is {'' if is_listed else 'not '}listed as edited"
    if not sync_of(body):
        yield f"{name} lacks gitsync's labels"
