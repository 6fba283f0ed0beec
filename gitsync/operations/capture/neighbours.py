"""The other Syncs that a captured change would reach."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from gitsync.engine.access import Access
from gitsync.kube.errors import ApiError
from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import Json, dig
from gitsync.model.repo_urls import same_repository
from gitsync.model.sync_object import SyncObject
from gitsync.operations.capture.declared_syncs import DeclaredSync
from gitsync.sources.git.remote import Remote
from gitsync.sources.places import fetched_from
from gitsync.state.syncs import list_syncs

_RENDERED_FROM = ("targetNamespace", "vars", "varsFrom", "overlay", "chart")


class Neighbours:
    """Those that the same branch feeds as the Sync of `access`. The default branch feeds a tag."""

    def __init__(self, access: Access) -> None:
        self._access, self._spec = access, access.sync.spec.to_json()

    @cached_property
    def in_cluster(self) -> list[SyncObject]:
        """Every Sync that the caller may list, whatever feeds it."""
        for namespace in ("", self._access.sync.id.namespace):
            try:
                return list_syncs(self._access.own_client, namespace)
            except ApiError as error:
                if error.code != 403:
                    raise
        return []

    def has_same_repository(self, spec: Json) -> bool:
        ours, theirs = ((str(each.get("repo") or ""), fetched_from(each)) for each in (self._spec, spec))
        return any(same_repository(one, other) for one in ours for other in theirs)

    def has_same_ref(self, spec: Json) -> bool:
        return self._ref(spec) == self._ref(self._spec)

    def of(self, own: SyncObject, declared: Iterable[DeclaredSync]) -> Iterator[tuple[str, Json]]:
        """The name and spec of each but `own`: first the cluster's, then the `declared` ones."""
        for other in self.in_cluster:
            with suppress(GitsyncError):  # a Sync whose spec is invalid reads nothing
                if other.id != own.id and self.has_same_repository(spec := other.spec.to_json()) and self._is_fed(spec):
                    yield f"the Sync {other.id}", spec
        for each in declared:
            # A SyncSet's child has its parent's repository, and a variable may name any.
            repo = str(each.spec.get("repo") or "")
            is_open = "${" in repo or (not repo and each.item is not None)
            if (is_open or self.has_same_repository(each.spec)) and self._is_fed(each.spec):
                yield f"the Sync {each.name} at {each.source}", each.spec

    def _is_fed(self, spec: Json) -> bool:
        feeds = (
            self._ref(each) if self._ref(each) in self._branches[1] else self._branches[0]
            for each in (spec, self._spec)
        )
        return len(set(feeds)) == 1

    def _ref(self, spec: Json) -> str:
        return str(spec.get("ref") or self._branches[0]).removeprefix("refs/heads/")

    @cached_property
    def _branches(self) -> tuple[str, Collection[str]]:
        """The default one, and all."""
        if not isinstance(source := self._access.remote(), Remote):
            return "", ()
        refs = source.refs()
        return refs.head_branch, {ref.removeprefix("refs/heads/") for ref in refs.ids if ref.startswith("refs/heads/")}


def without_own(sync: SyncObject, declared: list[DeclaredSync]) -> list[DeclaredSync]:
    """For a Sync with no parent here. One file may declare it all the same, for `kubectl apply`."""
    alike = [
        each
        for each in declared
        if each.name == sync.id.name
        if all(each.spec.get(key) in (dig(sync.body, "spec", key), None) for key in _RENDERED_FROM)
    ]
    return [each for each in declared if [each] != alike]
