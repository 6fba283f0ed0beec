"""What a front end gives to every operation that needs a cluster."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

from gitsync.kube.client import Client
from gitsync.kube.identity import user_name
from gitsync.model.caching import cached_property
from gitsync.model.errors import UsageError
from gitsync.model.ids import ObjectId
from gitsync.model.progress import Progress, no_progress
from gitsync.model.requests import Request
from gitsync.model.sync_object import SyncObject


@dataclass(frozen=True)
class Caller:
    """Whoever runs an operation: their connection to the cluster, and how to keep them informed.

    An operation reaches the cluster only through `client`, so it can do no more than its caller may.
    """

    client: Client
    trusted_namespace: str
    progress: Progress = no_progress
    say: Callable[[str], None] = lambda text: None  # hears of side effects, such as a CRD that was installed
    signed_in: str = ""  # the person for whom a dashboard acts, once it has checked their right to that

    @cached_property
    def name(self) -> str:
        """Their Kubernetes user name, which goes into each request. Empty if the server will not say."""
        return self.signed_in or user_name(self.client)

    def signed(self, request: Request, sync: SyncObject, otherwise: str) -> Request:
        """With their name, or else `otherwise`. Each deed gets a key, as a request may have to be made again."""
        version = sync.body["metadata"].get("resourceVersion", "")
        deeds = tuple(deed._replace(key=os.urandom(6).hex(), version=version) for deed in request.deeds)
        return replace(request, by=self.name or otherwise, deeds=deeds)

    def find_object(self, typed: ObjectId) -> ObjectId:
        """The object's real id, if its kind was typed in one of kubectl's spellings, like `deploy/shop/web`."""
        kind = str(typed).partition("/")[0]
        resource = self.client.discovery.by_name(kind)
        if resource is None:
            raise UsageError(f"the cluster has no kind {kind}")
        if resource.namespaced != bool(typed.namespace):
            raise UsageError(f"write the object as {kind}/{'NAMESPACE/' if resource.namespaced else ''}{typed.name}")
        return typed._replace(group=resource.group, kind=resource.kind)
