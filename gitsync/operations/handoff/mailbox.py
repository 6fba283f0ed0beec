"""How a command talks to the controller that holds a Sync's Lease.

A ticket is an annotation on the Sync, with a name of its own, so commands cannot overwrite each other. It is
addressed to one holder, so no later holder runs it. That holder takes it off before it starts, and answers in Secrets.
"""

import base64
import os
import time
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Literal, Self

import orjson

from gitsync.kube.client import Client
from gitsync.kube.errors import ApiError
from gitsync.model import requests
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import format_path, parse_path
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.journal import Deed
from gitsync.model.jsondata import Json, dig
from gitsync.model.marks import annotation
from gitsync.model.report import Report
from gitsync.model.requests import Request
from gitsync.model.sync_object import API_VERSION, SyncObject
from gitsync.model.times import parse_timestamp

_TICKET = "request.gitsync.dev/"
_REPLY_OF = "gitsync.dev/reply-of"
_REPLY = {"apiVersion": "v1", "kind": "Secret", "type": "gitsync.dev/reply"}
_PARTS = "gitsync.dev/parts"
_PART_BYTES = 900_000
_LITTER_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Ticket:
    id: str
    holder: str
    request: Request | None  # None if another release of gitsync wrote it, and this one cannot read it
    wait: float | None = None
    new_generation: int = 0  # set if the command has changed the spec, which starts a pass by itself
    posted: float = 0.0
    age: float = 0.0  # seconds since the command began; a poll made since then is recent enough

    @classmethod
    def new(cls, holder: str, request: Request, wait: float | None, new_generation: int) -> Self:
        return cls(os.urandom(6).hex(), holder, request, wait, new_generation, time.time())

    @property
    def is_litter(self) -> bool:
        return time.time() - self.posted > _LITTER_SECONDS


@dataclass(frozen=True)
class _WireRequest:
    """A request as every release writes it into a ticket. A controller refuses one with a key that it does not know."""

    command: str = "sync"
    allow_prune: bool = False
    target: str = ""
    field: str = ""
    take: Literal["", "git", "live"] = ""
    prune: bool = False

    @classmethod
    def of(cls, request: Request) -> Self:
        match request:
            case requests.SyncRequest(allow_prune, override, in_tree):
                return cls("override" if override else "sync --recursive" if in_tree else "sync", allow_prune)
            case requests.ResolveRequest(id, take, field):
                return cls("resolve", target=str(id), field=format_path(field), take=take)
            case requests.NoteRequest(id, text):
                return cls("note", target=str(id), field=text)
            case requests.RotateRequest(name):
                return cls("rotate", target=name)
            case requests.RollbackRequest(commit):
                return cls("rollback", target=commit)
            case requests.ResumeRequest():
                return cls("resume")
            case requests.DeleteRequest(prune):
                return cls("delete", prune=prune)

    def typed(self) -> Request:
        if self.command == "resolve" and self.take in ("git", "live"):
            field = parse_path(self.field) if self.field else ()
            return requests.ResolveRequest(ObjectId.parse(self.target), self.take, field)
        if self.command == "note":
            return requests.NoteRequest(ObjectId.parse(self.target), str(self.field))
        others: dict[str, Request] = {
            "sync": requests.SyncRequest(self.allow_prune),
            "sync --recursive": requests.SyncRequest(self.allow_prune, in_tree=True),
            "override": requests.SyncRequest(self.allow_prune, override=True),
            "rotate": requests.RotateRequest(self.target),
            "rollback": requests.RollbackRequest(self.target),
            "resume": requests.ResumeRequest(),
            "delete": requests.DeleteRequest(self.prune),
        }
        return others[self.command]


def tickets_on(sync: SyncObject) -> list[Ticket]:
    """The tickets that wait on the Sync, oldest first."""
    annotations = dig(sync.body, "metadata", "annotations") or {}
    found = [_read(key.removeprefix(_TICKET), text) for key, text in annotations.items() if key.startswith(_TICKET)]
    return sorted(found, key=lambda ticket: ticket.posted)


def _read(id: str, text: str) -> Ticket:
    ticket = Ticket(id, "", None)
    with suppress(ValueError, TypeError, KeyError, AttributeError, GitsyncError):
        data = orjson.loads(text)
        ticket = Ticket(id, str(data["holder"]), None, posted=float(data["posted"]))
        request = replace(_WireRequest(**data["request"]).typed(), by=str(data.get("by", "")))
        request = replace(request, deeds=tuple(Deed(kind, *map(str, rest)) for kind, *rest in data.get("deeds", ())))
        if isinstance(request, requests.ResolveRequest):
            request = replace(request, seen=str(data.get("seen", "")))
        wait = None if data["wait"] is None else float(data["wait"])
        generation, age = int(data["new_generation"]), max(0.0, float(data.get("age", 0)))
        return replace(ticket, request=request, wait=wait, new_generation=generation, age=age)
    return ticket


def as_annotation(ticket: Ticket) -> Json:
    assert ticket.request
    data = asdict(ticket) | {"request": _WireRequest.of(ticket.request), "by": ticket.request.by}
    data["deeds"] = [list(deed) for deed in ticket.request.deeds]
    data |= {"seen": ticket.request.seen} if isinstance(ticket.request, requests.ResolveRequest) else {}
    return {_TICKET + ticket.id: orjson.dumps(data).decode()}


def command_of(request: Request) -> str:
    return _WireRequest.of(request).command


def post(client: Client, sync: SyncObject, ticket: Ticket) -> None:
    client.patch(sync.object_id, {"metadata": {"annotations": as_annotation(ticket)}})


def take_off(client: Client, sync: SyncObject, tickets: list[Ticket]) -> SyncObject:
    removals = {_TICKET + ticket.id: None for ticket in tickets}
    return SyncObject(client.patch(sync.object_id, {"metadata": {"annotations": removals}}))


def send_reply(client: Client, sync: SyncObject, ticket: Ticket, report: Report) -> None:
    """Part 0 is written last, so that it stands for the whole. Safe to repeat."""
    data = zlib.compress(orjson.dumps(report.to_json(internal=True)), 3)
    parts = [data[start : start + _PART_BYTES] for start in range(0, len(data), _PART_BYTES)]
    owner = {"apiVersion": API_VERSION, "kind": "Sync", "name": sync.id.name, "uid": sync.body["metadata"]["uid"]}
    outlives_sync = isinstance(ticket.request, requests.DeleteRequest)
    for number in reversed(range(len(parts))):
        metadata = {
            "namespace": sync.id.namespace,
            "name": _part(sync, ticket, number).name,
            "labels": {_REPLY_OF: sync.id.name},
            "annotations": {_PARTS: str(len(parts))},
            "ownerReferences": [] if outlives_sync else [owner],
        }
        content = {"report": base64.b64encode(parts[number]).decode()}
        try:
            client.create({**_REPLY, "metadata": metadata, "data": content})
        except ApiError as error:
            if error.status_reason != "AlreadyExists":
                raise


def take_reply(client: Client, sync: SyncObject, ticket: Ticket) -> Report | None:
    first = client.get(_part(sync, ticket, 0))
    if first is None:
        return None
    try:
        ids = [_part(sync, ticket, number) for number in range(int(annotation(first, _PARTS)))]
        parts = [first, *map(client.get, ids[1:])]
        data = b"".join(base64.b64decode(dig(part, "data", "report")) for part in parts)
        report = Report.from_json(orjson.loads(zlib.decompress(data)))
    except (ValueError, TypeError, KeyError, zlib.error):
        raise GitsyncError(
            f"the controller has done the work, but its answer cannot be read; see `gitsync status {sync.id.name}`"
        ) from None
    with suppress(GitsyncError):
        for id in ids:
            client.delete(id)
    return report


def sweep_replies(client: Client, namespace: str) -> None:
    """Delete the answers that no command came back for."""
    secrets = client.discovery.require(*SECRET)
    for reply in list(client.list(secrets, namespace, labels=_REPLY_OF, metadata_only=True)):
        metadata = reply["metadata"]
        is_ours = metadata["name"].startswith(f"gitsync.{metadata['labels'][_REPLY_OF]}.reply.")
        if is_ours and time.time() - parse_timestamp(metadata["creationTimestamp"]) > _LITTER_SECONDS:
            client.delete(ObjectId.of(reply), uid=metadata["uid"])


def _part(sync: SyncObject, ticket: Ticket, number: int) -> ObjectId:
    return ObjectId(*SECRET, sync.id.namespace, f"gitsync.{sync.id.name}.reply.{ticket.id}.{number}")
