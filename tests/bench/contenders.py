"""gitsync and Argo CD behind one interface, so that the same code times both."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from gitsync.model.jsondata import Json, dig, dumps
from gitsync.model.marks import DEFAULT_NAMESPACE
from gitsync.state.crd import definition
from tests.bench.passes import APPLY
from tests.bench.rig import PATIENCE, Rig
from tests.support.controllers import Syncs, http_status, push
from tests.support.waiting import eventually
from tests.takeover import argocd, repository


class Contender(Protocol):
    name: str
    user: str  # in the audit log
    collection: str  # the path of its apps in the API

    def __init__(self, rig: Rig, url: str) -> None: ...

    @contextmanager
    def running(self) -> Iterator[list[int]]:
        """Gives its process ids once it is ready."""

    def create(self, app: str) -> None:
        """An app that deploys the folder of that name."""

    def tell(self, apps: list[str]) -> None:
        """Tells it of a push to the repository of these apps."""

    def has_applied(self, body: Json, commit: str) -> bool:
        """Judges an app by its status, and fails if the app has failed."""


class Gitsync:
    name = user = "gitsync"
    collection = f"/apis/gitsync.dev/v1/namespaces/{DEFAULT_NAMESPACE}/syncs"

    def __init__(self, rig: Rig, url: str) -> None:
        self._rig, self._url, self._key = rig, url, secrets.token_hex(16)
        rig.kube.apply(definition())
        rig.namespace(DEFAULT_NAMESPACE)
        self._secret = Syncs(rig.kube).webhook_secret("git", self._key)

    @contextmanager
    def running(self) -> Iterator[list[int]]:
        self._controller = self._rig.gitsync.start("run")
        eventually(lambda: http_status(self._controller, "/readyz") == 200, PATIENCE)
        yield [self._controller.pid]

    def create(self, app: str) -> None:
        spec = {"repo": self._url, "path": app, "gitSecret": self._secret}
        _apply(self._rig, self.collection, app, {"apiVersion": "gitsync.dev/v1", "kind": "Sync", "spec": spec})

    def tell(self, apps: list[str]) -> None:
        assert push(self._controller, apps[0], self._key) == 202

    def has_applied(self, body: Json, commit: str) -> bool:
        assert dig(body, "status", "phase") != "Failed", body["status"]
        return dig(body, "status", "applied", "commit") == commit


class ArgoCD:
    name, user = "Argo CD", argocd.USER
    collection = f"/apis/argoproj.io/v1alpha1/namespaces/{argocd.NAMESPACE}/applications"

    def __init__(self, rig: Rig, url: str) -> None:
        rig.namespace(argocd.NAMESPACE)
        self._rig, self._url, self._argo = rig, url, argocd.ArgoCD(rig.plane, None)
        rig.kube.apply(repository.default_project())

    @contextmanager
    def running(self) -> Iterator[list[int]]:
        with self._argo.running(application_sets=False) as pids:
            eventually(self._argo.is_ready, PATIENCE)
            yield pids

    def create(self, app: str) -> None:
        spec = {
            "project": "default",
            "source": {"repoURL": self._url, "path": app, "targetRevision": "main", "directory": {"recurse": True}},
            "destination": {"server": "https://kubernetes.default.svc"},
            "syncPolicy": {"automated": {"prune": True}},
        }
        body = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "spec": spec}
        _apply(self._rig, self.collection, app, body)

    def tell(self, apps: list[str]) -> None:
        """As its API server does for a webhook."""
        refresh = dumps({"metadata": {"annotations": {argocd.REFRESH: "normal"}}})
        for app in apps:
            self._rig.kube.api.send("PATCH", f"{self.collection}/{app}", refresh, "application/merge-patch+json")

    def has_applied(self, body: Json, commit: str) -> bool:
        """The end of a sync counts, although it compares again before it calls the app Synced."""
        operation, sync = (dig(body, "status", part) or {} for part in ("operationState", "sync"))
        assert operation.get("phase") not in ("Failed", "Error"), operation["message"]
        has_synced = operation.get("phase") == "Succeeded" and dig(operation, "syncResult", "revision") == commit
        return has_synced or (sync.get("status"), sync.get("revision")) == ("Synced", commit)


def _apply(rig: Rig, collection: str, name: str, body: Json) -> None:
    rig.kube.api.send(
        "PATCH", f"{collection}/{name}?fieldManager=bench", dumps({**body, "metadata": {"name": name}}), APPLY
    )
