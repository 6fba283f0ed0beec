"""Passes in the test's own process."""

import time

from gitsync.engine.dry_run import DryRun
from gitsync.engine.session import Session
from gitsync.kube.client import Client
from gitsync.model.fields import parse_path
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.report import Report
from gitsync.model.requests import (
    ResolveRequest,
    SyncRequest,
)
from gitsync.state.syncs import get_sync, save_sync
from tests.soak.kinds import Json
from tests.soak.sequence import Stage
from tests.soak.tracked import Resolution, Violation

_WATCHED = (("", "ConfigMap"), ("", "Secret"), ("apps", "Deployment"))


class InProcess:
    """`watched` keeps one Session and tells it of changes, as the controller does. Otherwise each pass has its own.

    `client` does the passes. The Sync itself is read with `direct`, as a watch would deliver it.
    """

    def __init__(self, sequence: Stage, client: Client, direct: Client, *, watched: bool, side: str = "") -> None:
        """`side` is the name and the folder of one of two Syncs."""
        self._sequence, self._client, self._direct, self._watched = sequence, client, direct, watched
        self._id = SyncId(sequence.namespace, side or "soak")
        self.restart()
        self._versions: dict[tuple[str, str], dict[ObjectId, str]] = {}
        save_sync(
            direct, self._id, {"repo": str(sequence.remote.path)} | ({"path": side} if side else {}), lambda _: None
        )

    def plan(self) -> Report:
        return DryRun(get_sync(self._direct, self._id), self._direct, self._id.namespace).plan()

    def watch(self) -> None:
        """Deliver what has changed: as events, or now and then as the list that follows a watch's 410."""
        for group, kind in _WATCHED if self._watched else ():
            listed = self._sequence.cluster.get(f"{kind}.{group}".rstrip(".") + f"/{self._id.namespace}/")
            ids = [ObjectId(group, kind, self._id.namespace, item["metadata"]["name"]) for item in listed["items"]]
            versions = {id: item["metadata"]["resourceVersion"] for id, item in zip(ids, listed["items"], strict=True)}
            before, self._versions[group, kind] = self._versions.get((group, kind), {}), versions
            if self._sequence.chance.random() < 0.1:
                self._session.relisted((group, kind), self._id.namespace, versions)
                continue
            # An object may have come and gone between two looks, so every one that is missing is told as deleted.
            known = {*before, *(ObjectId.parse(id) for id in self._sequence.cluster.deleted(self._id.namespace))}
            for id in (id for id in known - versions.keys() if id.type == (group, kind)):
                self._session.notice(id, listed["metadata"]["resourceVersion"], deleted=True)
            for id, version in versions.items() - before.items():
                self._session.notice(id, version)

    def run(self, resolution: Resolution | None) -> Json:
        if not self._watched:
            self.restart()
        request = SyncRequest()
        if resolution:
            field = parse_path(resolution.field) if resolution.field else ()
            request = ResolveRequest(ObjectId.parse(resolution.id), resolution.take, field)
        sync = get_sync(self._direct, self._id)
        outcome = self._session.run(sync, request, fetch=time.monotonic(), watched=self._watched)
        report = outcome.report.to_json()
        if "a bug in gitsync" in str(report["errors"]) or outcome.misuse:
            raise Violation(f"{outcome.misuse or ''} {report['errors']}")
        if not outcome.ran:  # the report is the last pass's, whose writes are not this one's
            report["objects"] = [
                entry | {"action": "unchanged"} if entry["action"] in ("created", "updated") else entry
                for entry in report["objects"]
                if entry["action"] not in ("deleted", "orphaned")
            ]
        return report

    def restart(self, *, is_lasting: bool = False) -> None:
        self._session = Session(self._id, self._client, trusted_namespace=self._id.namespace, is_lasting=is_lasting)
