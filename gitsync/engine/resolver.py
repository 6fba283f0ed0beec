"""The cluster as expressions and charts see it."""

import re
import threading
from collections.abc import Callable
from urllib.parse import unquote

from gitsync.engine.cluster import LiveCluster
from gitsync.engine.memory import Memory
from gitsync.kube.errors import ApiError
from gitsync.model import marks
from gitsync.model.desired import Capabilities, Manifest, RenderSlot, StoredRender
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.jsondata import Json, dig, dumps, loads
from gitsync.model.secrecy import decoded
from gitsync.plan.planner import Planner
from gitsync.plan.targets import Target, target_of

_ONE_SECRET = re.compile(r"/api/v1/namespaces/([^/?]+)/secrets/([^/?]+)(?:\?.*)?")
_JSON = "application/json"


class LiveResolver:
    """Answers the questions of one render, with the Sync's own rights.

    An object that git declares is given as it will be after this pass, kept edits included. Everything that was asked
    for is noted, so that a change to it starts another pass.
    """

    def __init__(
        self, memory: Memory, cluster: LiveCluster, planner: Callable[[], Planner], namespace: str, rotate: str = ""
    ) -> None:
        self._memory, self._cluster, self._planner, self._target_namespace = memory, cluster, planner, namespace
        self._lock = threading.RLock()
        self._rotate = rotate
        self._helm_releases: dict[str, int] = {}  # the revision at which Helm has each one, or 0
        self._storage: dict[str, str] = {}
        self.asked: set[ObjectId] = set()
        self.capabilities_given: Capabilities | None = None
        self.passwords: set[str] = set()  # the ids that this render uses

    def settled(self, manifest: Manifest) -> Json | None:
        return self._predicted(target_of(manifest, True, self._target_namespace))

    def predicted(self, id: ObjectId) -> Json | None:
        target = self._memory.targets.by_id.get(id)
        return (
            self._predicted(target) if target and not self._cluster.is_assumed(id) else self._cluster.after_writes(id)
        )

    def _predicted(self, target: Target) -> Json | None:
        memory = self._memory
        with self._lock:
            self.asked.add(target.id)
            known, entry = memory.targets.by_id.get(target.id), memory.entries.get(target.id)
            is_settled = known and known.manifest is target.manifest and target.id not in memory.pending
            if is_settled and entry and entry.action == "unchanged":
                return self._cluster.after_writes(target.id)
            return self._planner().step(target).result

    def existing(self, id: ObjectId) -> Json | None:
        with self._lock:
            self.asked.add(id)
            return self._memory.foreseen.get(id) or self._memory.live.get(id)

    def serves(self, type: tuple[str, str]) -> bool:
        return self._memory.live.client.discovery.find(*type) is not None

    def listed(self, type: tuple[str, str], namespace: str, label: str) -> list[Json]:
        client = self._memory.live.client
        resource = client.discovery.find(*type)
        try:
            found = list(client.list(resource, namespace, labels=label, metadata_only=True)) if resource else []
        except ApiError as error:
            if error.code != 403:
                raise
            return []
        ids = [ObjectId(*type, namespace, each["metadata"]["name"]) for each in found]
        return [body for id in ids if (body := self.existing(id))]

    def password(self, id: str, length: int, adopt: tuple[ObjectId, str] | None) -> str:
        def existing() -> str | None:
            return decoded(dig(self.existing(adopt[0]), "data", adopt[1]) or "") if adopt else None

        with self._lock:
            passwords = self._memory.state.passwords
            if id == self._rotate and id not in self.passwords:
                passwords.rotate(id, length)
            self.passwords.add(id)
            return passwords.get(id, length, existing)

    def note_storage(self, release: str, namespace: str) -> None:
        self._storage[release] = namespace

    def is_upgrade(self, release: str, inputs: str) -> bool:
        noted = self._memory.state.summary.charts.get(release)
        if noted:
            return bool(noted["upgrade"] or (noted["installed"] and noted["inputs"] != inputs))
        return self._helms_revision(release) > 0

    def revision(self, release: str, inputs: str) -> int:
        noted = self._memory.state.summary.charts.get(release)
        if not (noted and noted["installed"]):  # while a Sync only observes, Helm may go on upgrading
            return self._helms_revision(release) or 1
        if noted["inputs"] == inputs:
            return int(noted.get("revision", 1))  # a gitsync that did not count rendered every release as the first
        return int(noted.get("revision") or self._helms_revision(release) or 1) + 1

    def _helms_revision(self, release: str) -> int:
        with self._lock:
            if release not in self._helm_releases:
                self._helm_releases[release] = self._last_stored_by_helm(release)
            return self._helm_releases[release]

    def stored_render(self, slot: RenderSlot, key: str) -> StoredRender | None:
        return self._memory.state.renders.get(slot, key)

    def keep_render(self, slot: RenderSlot, render: StoredRender | None) -> None:
        self._memory.state.renders.keep(slot, render)

    def capabilities(self) -> Capabilities:
        self.capabilities_given = found = self._memory.live.client.discovery.capabilities()
        return found

    def lookup(self, path: str, accept: str) -> tuple[int, str, bytes]:
        found = _ONE_SECRET.fullmatch(path)
        if not found:
            code, content_type, content = self._memory.live.client.raw_get(path, accept)
            if code == 403:
                return _forbidden(self._memory.live.client.refusal(code, content))
            return code, content_type, content
        id = ObjectId(*SECRET, unquote(found[1]), unquote(found[2]))
        try:
            body = self.existing(id)
        except ApiError as error:
            if error.code != 403:
                raise
            return _forbidden(error)
        record = self._memory.state.get(id)
        if body is None and record.base and not record.dropped:
            body = loads(record.base)
            body["metadata"]["namespace"] = id.namespace
        if body is None:
            status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}
            return 404, _JSON, dumps({**status, "message": f'secrets "{id.name}" not found'})
        return 200, _JSON, dumps(body)

    def _last_stored_by_helm(self, release: str) -> int:
        client = self._memory.live.client
        namespace, _, name = release.partition("/")
        namespace = self._storage.get(release, namespace)
        secrets = client.discovery.require(*SECRET)
        try:
            stored = list(client.list(secrets, namespace, labels=f"owner=helm,name={name}", metadata_only=True))
        except ApiError as error:
            if error.code != 403:
                raise
            return 0
        versions = (marks.label(each, "version") for each in stored)
        return max((int(version) if version.isdecimal() else 1 for version in versions), default=0)


def _forbidden(error: ApiError) -> tuple[int, str, bytes]:
    """Helm quotes the message, so the remedy goes into it."""
    return error.code, _JSON, dumps({**error.status, "message": str(error)})
