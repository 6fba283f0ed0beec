"""Following one kind for as long as it is wanted, through every fault."""

import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Self

import orjson

from gitsync.kube.client import JSON, METADATA, Client
from gitsync.kube.discovery import Resource
from gitsync.kube.errors import ApiError, UnknownKind
from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import Json

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

# Annotations are left out: kubectl's last-applied-configuration holds a Secret's values.
_KEPT_METADATA = ("name", "namespace", "uid", "resourceVersion", "generation")
_SILENCE = 90.0  # the server sends a bookmark every minute
_LIFETIME = (900, 1500)
_SHORTEST_LIFE = 1.0
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0
_LONGEST_PAUSE_IF_REFUSED = 60.0


class Watch:
    """Tells its callbacks of every change to the objects of one kind, until it is stopped.

    It lists, then watches, and lists again whenever an event may have been missed, so no fault hides a change.
    The callbacks run on the watch's own thread. `on_list` gets every object: what is not in it is gone.
    With `metadata_only`, a body has only its name, namespace, uid, resourceVersion and generation.
    """

    def __init__(
        self,
        client: Client,
        type: tuple[str, str],
        namespace: str,
        on_list: Callable[[list[Json]], object],
        on_event: Callable[[Json, bool], object],
        on_error: Callable[[GitsyncError], object] = lambda _: None,
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = True,
        silence: float = _SILENCE,
    ) -> None:
        self.healthy = False  # listed, and following since
        self._heard = 0.0
        self._resuming = False
        self._client, self._type, self._namespace = client, type, namespace
        self._labels, self._fields, self._metadata_only = labels, fields, metadata_only
        self._on_list, self._on_event, self._on_error = on_list, on_event, on_error
        self._silence = silence
        self._version = ""
        self._stopped = False
        self._wake = threading.Event()
        self._lock = threading.Lock()
        self._response: BaseHTTPResponse | None = None

    def start(self) -> Self:
        threading.Thread(target=self._run, name=f"watch-{self._type[1]}", daemon=True).start()
        return self

    def stop(self) -> None:
        """Returns at once. A callback that has begun may still finish."""
        with self._lock:
            self._stopped, self.healthy = True, False
            self._hang_up()
        self._wake.set()

    def reconnect_if_silent(self, seconds: float) -> None:
        """A connection can die without a sign. The new one takes up where it left off, so nothing is listed again."""
        with self._lock:
            if self._response and time.monotonic() - self._heard > seconds:
                self._resuming = True
                self._hang_up()

    def _hang_up(self) -> None:
        with suppress(OSError, RuntimeError, ValueError):
            if self._response:
                self._response.shutdown()  # wakes the reader; behind an https proxy only the next event can

    def retry_now(self) -> None:
        """End the pause after an error, because its cause may be gone."""
        self._wake.set()

    def _run(self) -> None:
        pause, was_woken = _FIRST_PAUSE, False
        while not self._stopped:
            began = time.monotonic()
            try:
                self._list_and_follow(was_woken=was_woken)
                return
            except Exception as raised:
                error = raised if isinstance(raised, GitsyncError) else GitsyncError.unexpected(raised)
            if self.healthy and time.monotonic() - began > _LONGEST_PAUSE:
                pause = _FIRST_PAUSE
            self.healthy = False
            code = error.code if isinstance(error, ApiError) else 0
            if code != 410 and not self._stopped:
                self._on_error(error)
            was_woken = self._wake.wait(pause * random.uniform(0.8, 1.2))
            self._wake.clear()
            if not was_woken:
                refused = code in (401, 403, 405) or isinstance(error, UnknownKind)
                pause = min(pause * 2, _LONGEST_PAUSE_IF_REFUSED if refused else _LONGEST_PAUSE)

    def _list_and_follow(self, *, was_woken: bool) -> None:
        """Whoever has woken it may know of a CRD that is newer than the catalogue of kinds."""
        require = self._client.discovery.require
        try:
            resource = require(*self._type, max_age=0.0) if was_woken else require(*self._type)
        except UnknownKind:
            self._on_list([])
            raise
        try:
            self._list(resource)
            while not self._stopped:
                began = time.monotonic()
                self._follow(resource)
                if time.monotonic() - began < _SHORTEST_LIFE:
                    self._wake.wait(_FIRST_PAUSE * 2)
                    self._wake.clear()
        except ApiError as error:
            if error.code == 404:  # its CRD, or that version of it, has gone
                self._client.discovery.refresh()
            raise

    def _list(self, resource: Resource) -> None:
        items: list[Json] = []
        for page in self._client.pages(resource, self._namespace, self._labels, self._fields, self._metadata_only):
            items.extend(self._trimmed(resource, item) for item in page["items"])
            self._version = page["metadata"].get("resourceVersion", "")
            if self._stopped:
                return
        self._on_list(items)

    def _follow(self, resource: Resource) -> None:
        """Until the server ends the watch or falls silent; both resume where they left off."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": random.randint(*_LIFETIME),
            "labelSelector": self._labels,
            "fieldSelector": self._fields,
        }
        accept = METADATA if self._metadata_only else JSON
        call = self._client.call("GET", resource.listing(self._namespace, query), accept)
        try:
            with self._client.transport.open(call, self._silence) as response:
                if response.status != 200:
                    raise self._client.refusal(response.status, response.read())
                with self._lock:
                    if self._stopped:
                        return
                    self._response, self.healthy = response, True
                    self._heard, self._resuming = time.monotonic(), False
                for line in filter(bytes.strip, response):
                    if self._stopped or self._resuming:
                        return
                    self._heard = time.monotonic()
                    self._handle(resource, orjson.loads(line))
        except OSError as error:
            if not (self._response and (self._resuming or isinstance(error, TimeoutError))):
                raise self._client.transport.unreachable(error) from None
        finally:
            with self._lock:
                self._response = None

    def _handle(self, resource: Resource, event: Json) -> None:
        body = event["object"]
        if event["type"] == "ERROR":  # inside HTTP 200
            raise ApiError(body.get("code", 500), body)
        self._version = body["metadata"]["resourceVersion"]
        if event["type"] != "BOOKMARK":
            self._on_event(self._trimmed(resource, body), event["type"] == "DELETED")

    def _trimmed(self, resource: Resource, body: Json) -> Json:
        if not self._metadata_only:
            return body
        metadata = body["metadata"]
        kept = {key: metadata[key] for key in _KEPT_METADATA if key in metadata}
        return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": kept}
