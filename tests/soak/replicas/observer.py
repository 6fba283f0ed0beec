"""Watches everything that the sequences own, and ends rollouts and Jobs as a cluster's controllers would."""

import base64
import gzip
import json
import random
import re
import threading
import time
from contextlib import suppress

from tests.soak.kinds import Json
from tests.soak.replicas.history import Fact, History, Seen
from tests.soak.replicas.rig import Rig, url_of
from tests.support.api import RequestFailed

_KINDS = ("ConfigMap", "Secret", "Deployment", "Job", "Sync", "Event")
_OWNER = re.compile(r"\br\d+x\b")


class Feed:
    """What has been seen of one sequence."""

    def __init__(self, observer: "Observer", seed: int) -> None:
        self.name = f"r{seed}x"  # part of each of its objects' name or namespace
        self.history = History()
        self.live: dict[str, Json] = {}
        self.published: list[tuple[str, bytes]] = []  # by place: each version of a status, an Event and a journal
        self._observer = observer

    def add(self, fact: Fact) -> None:
        self.history.add(fact, self._observer.newest)

    def see(self, seen: Seen) -> None:
        kind, name = seen.id.split("/")
        if kind in ("Sync", "Event"):
            self.published.append((seen.id, json.dumps(seen.body).encode()))
        if kind == "Secret" and name.endswith(".journal"):
            self.published.append((seen.id, gzip.decompress(base64.b64decode(seen.body["data"]["state.json.gz"]))))
        if kind != "Event" and not name.startswith("gitsync."):
            self.history.add(seen)
            others = {id: body for id, body in self.live.items() if id != seen.id}
            self.live = others if seen.is_deletion else others | {seen.id: seen.body}  # readers hold no lock


class Observer:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.feeds: dict[str, Feed] = {}
        self.newest = 0  # the highest resourceVersion so far
        self.writes = 0  # to objects and to state
        self.changed = threading.Condition()
        self.broken = ""  # why versions may have been missed
        for kind in _KINDS:
            threading.Thread(target=self._watch, args=(kind,), daemon=True).start()

    def open(self, seed: int) -> Feed:
        feed = Feed(self, seed)
        self.feeds[feed.name] = feed
        return feed

    def _watch(self, kind: str) -> None:
        try:
            for type, body in self._rig.api.watch(url_of(kind, ""), seconds=7 * 24 * 3600):
                self._see(Seen(body, type == "DELETED"))
        except Exception as error:
            self.broken = f"the watch of each {kind} failed: {error!r}"
        else:
            self.broken = f"the watch of each {kind} ended"

    def _see(self, seen: Seen) -> None:
        metadata = seen.body["metadata"]
        metadata.pop("managedFields", None)
        about = seen.body.get("involvedObject", metadata)
        owner = _OWNER.search(f"{about.get('namespace')} {about['name']}")
        with self.changed:
            self.newest = max(self.newest, seen.version)
            if feed := owner and self.feeds.get(owner[0]):
                feed.see(seen)
                self.writes += seen.body["kind"] not in ("Sync", "Event")
                self.changed.notify_all()
        if feed and not seen.is_deletion and (status := _next_status(seen.body)):
            threading.Timer(random.uniform(0, 0.5), self._mark, (seen.body, status)).start()

    def _mark(self, body: Json, status: Json) -> None:
        metadata = body["metadata"]
        url = url_of(body["kind"], metadata["namespace"], metadata["name"])
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        with suppress(RequestFailed):  # it has changed, and the watch brings that version too
            self._rig.attempt("PATCH", f"{url}/status?fieldManager=kube-controller-manager", patch, "merge")


def _next_status(body: Json) -> Json | None:
    status, now = body.get("status") or {}, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    if body["kind"] == "Deployment" and status.get("observedGeneration") != body["metadata"]["generation"]:
        return {"observedGeneration": body["metadata"]["generation"]}
    if body["kind"] == "Job" and not status.get("succeeded"):
        conditions = [{"type": type, "status": "True"} for type in ("SuccessCriteriaMet", "Complete")]
        return {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
    return None
