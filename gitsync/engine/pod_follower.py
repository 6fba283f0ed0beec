"""Following the pods of the workloads that are not healthy, since a pod can change while its workload does not."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from gitsync.kube.client import Client
from gitsync.kube.errors import ApiError
from gitsync.kube.live import Type, is_newer
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json
from gitsync.report.own_pods import POD, OwnPod, own_pods, selector_of, workload_named_by
from gitsync.report.pods import trouble_of

_HEAD_START = 3.0  # most rollouts are over by then, and no pod has had the time to fail
_BETWEEN_LISTS = 2.0
_AFTER_AN_ERROR = 30.0
_KEPT_OF_A_NAME = 50  # the server shortens a long name to make a pod's name from it


@dataclass
class _Listing:
    """What one request has shown of a namespace's pods."""

    selector: str
    time: float
    round: int
    version: str = ""
    troubled: dict[ObjectId, list[Json]] = field(default_factory=dict)  # by workload
    error: str = ""
    owners: dict[Type, list[Json] | None] = field(default_factory=dict)


@dataclass
class _Followed:
    selector: str
    not_before: float = 0.0
    is_unseen: bool = False  # by its controller, whose first status will start a pass
    due: float | None = None  # when to look again, whatever the watch says
    version: str = ""  # of the last list; empty if there is none, and so nothing to watch for
    noticed: str = ""  # the latest version that the watch has told of
    causes: dict[str, str] = field(default_factory=dict)  # by pod, or an error under ""


class PodFollower:
    """Lists pods with the Sync's rights, and says which workloads need another look because of theirs.

    A namespace is listed once for all its workloads, and while a watch brings the news, at most every two seconds.
    Only `notice`, `relisted` and `stale` are for other threads.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._followed: dict[ObjectId, _Followed] = {}
        self._by_prefix: dict[tuple[str, str], set[ObjectId]] = {}
        self._listings: dict[str, _Listing] = {}
        self._round = 0

    def give_head_start(self, workload: Json) -> None:
        """A rollout is about to begin. Until the workload's controller has seen it, no pod has anything to tell."""
        followed = self._follow(workload)
        followed.not_before, followed.is_unseen = time.time() + _HEAD_START, True
        followed.version, followed.causes, followed.due = "", {}, None

    def troubled_pods(self, workload: Json) -> tuple[list[OwnPod], str]:
        """Those that have something to tell, and why they cannot be read if that is so."""
        id = ObjectId.of(workload)
        followed = self._follow(workload)
        followed.is_unseen = False
        listing = self._look(id, followed)
        if listing is None:
            return [], ""
        return own_pods(workload, listing.troubled.get(id, ()), self._owners(id.namespace, listing)), listing.error

    def take_changes(self, *, everything: bool) -> set[ObjectId]:
        """Ahead of each pass: the workloads whose pods have another story to tell by now."""
        now, changed = time.time(), set[ObjectId]()
        self._round += 1
        self._listings = {
            namespace: listing
            for namespace, listing in self._listings.items()
            if now < listing.time + _BETWEEN_LISTS and not everything
        }
        for id, followed in list(self._followed.items()):
            if everything or _has_news(followed) or (followed.due or now + 1) <= now:
                before = followed.causes
                self._look(id, followed)
                changed.update([id] if followed.causes != before else ())
        return changed

    def retain(self, is_wanted: Callable[[ObjectId], bool]) -> None:
        with self._lock:
            for id in [id for id in self._followed if not is_wanted(id)]:
                del self._followed[id]
                self._by_prefix[key := _prefix_of(id)].discard(id)
                if not self._by_prefix[key]:
                    del self._by_prefix[key]
        self._listings = self._listings if self._followed else {}

    @property
    def due(self) -> float | None:
        return min((each.due for each in self._followed.values() if each.due), default=None)

    def interests(self) -> dict[Type, frozenset[str]]:
        namespaces = frozenset(id.namespace for id, each in self._followed.items() if each.version)
        return {POD: namespaces} if namespaces else {}

    def notice(self, id: ObjectId, resource_version: str, deleted: bool) -> bool:
        if id.type != POD:
            return False
        with self._lock:
            concerned = list(self._concerned_by(id))
            for followed in concerned:
                if not followed.noticed or is_newer(resource_version, followed.noticed):
                    followed.noticed = resource_version
            return any(map(_has_news, concerned))

    def relisted(self, type: Type, namespace: str | None, versions: Mapping[ObjectId, str]) -> bool:
        if type != POD:
            return False
        for id, version in versions.items():
            self.notice(id, version, False)
        with self._lock:
            for id, followed in self._followed.items():
                pods = (ObjectId(*POD, id.namespace, name) for name in followed.causes if name)
                if namespace in (None, id.namespace) and not all(pod in versions for pod in pods):
                    followed.noticed = "gone"  # which is newer than any version
        return self.stale

    @property
    def stale(self) -> bool:
        with self._lock:
            return any(map(_has_news, self._followed.values()))

    def _concerned_by(self, pod: ObjectId) -> Iterator[_Followed]:
        """A watch brings only names, and a pod's begins with its workload's."""
        ends = {place for place, letter in enumerate(pod.name[:_KEPT_OF_A_NAME]) if letter == "-"}
        for end in (*ends, _KEPT_OF_A_NAME):
            yield from (self._followed[id] for id in self._by_prefix.get((pod.namespace, pod.name[:end]), ()))

    def _follow(self, workload: Json) -> _Followed:
        """Before the list, so that no event between that and its reply is missed."""
        id = ObjectId.of(workload)
        with self._lock:
            self._by_prefix.setdefault(_prefix_of(id), set()).add(id)
            followed = self._followed.setdefault(id, _Followed(""))
        followed.selector = selector_of(workload)
        return followed

    def _look(self, id: ObjectId, followed: _Followed) -> _Listing | None:
        now = time.time()
        if followed.is_unseen:
            return None
        if now < followed.not_before:
            followed.due = followed.not_before
            return None
        with self._lock:
            noticed, followed.noticed = followed.noticed, ""
        listing = self._listings.get(id.namespace)
        has_missed_news = not followed.version  # no watch has told it of what came after an earlier list
        if listing is None or listing.selector not in ("", followed.selector):
            has_missed_news = False
            # The first workload to ask pays for its own pods alone, and the second for all the others too.
            listing = self._listings[id.namespace] = self._list(id.namespace, "" if listing else followed.selector)
        has_missed_news |= listing.round != self._round or (noticed.isdecimal() and is_newer(noticed, listing.version))
        followed.due = listing.time + _BETWEEN_LISTS if has_missed_news else None
        followed.version = listing.version
        if listing.error:
            followed.due, followed.causes = now + _AFTER_AN_ERROR, {"": listing.error}
        else:
            troubles = ((pod["metadata"]["name"], trouble_of(pod, now)) for pod in listing.troubled.get(id, ()))
            followed.causes = {name: trouble.cause for name, trouble in troubles if trouble}
        return listing

    def _list(self, namespace: str, selector: str) -> _Listing:
        listing = _Listing(selector, time.time(), self._round)
        try:
            for page in self._client.pages(self._client.discovery.require(*POD), namespace, selector, "", False):
                listing.version = page["metadata"].get("resourceVersion", "")
                for pod in page["items"]:
                    if trouble_of(pod, listing.time) and (workload := workload_named_by(pod)):
                        listing.troubled.setdefault(workload, []).append(pod)
        except GitsyncError as error:  # the cause is only a help, and a pass that has written must get to its end
            listing.version, listing.troubled = "", {}
            listing.error = f"the cause is not known, as its pods cannot be listed ({error.reason})"
            if isinstance(error, ApiError) and error.code == 403:
                who = self._client.user or "gitsync's account"
                listing.error = f"the cause is not known, as {who} may not list pods in {namespace}"
        return listing

    def _owners(self, namespace: str, listing: _Listing) -> Callable[[Type], list[Json] | None]:
        def owners(type: Type) -> list[Json] | None:
            if type not in listing.owners:
                try:
                    resource = self._client.discovery.require(*type)
                    found = self._client.list(resource, namespace, labels=listing.selector, metadata_only=True)
                    listing.owners[type] = list(found)
                except GitsyncError:
                    listing.owners[type] = None
            return listing.owners[type]

        return owners


def _prefix_of(workload: ObjectId) -> tuple[str, str]:
    return workload.namespace, workload.name[:_KEPT_OF_A_NAME]


def _has_news(followed: _Followed) -> bool:
    return bool(followed.version and followed.noticed) and is_newer(followed.noticed, followed.version)
