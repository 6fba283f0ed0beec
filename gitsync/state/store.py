"""A Sync's records, in shards. A record never moves between shards, so no write can lose or double one."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gitsync.kube.client import Client
from gitsync.kube.live import is_newer
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import SECRET, ObjectId, SyncId
from gitsync.model.jsondata import Json
from gitsync.state.journal import Journal
from gitsync.state.passwords import Passwords
from gitsync.state.records import NO_RECORD, Record, Summary
from gitsync.state.renders import Renders
from gitsync.state.secrets import Documents
from gitsync.tools.parallel import for_each

SHARD_BYTES = 192_000  # before compression: one commit rewrites little, and a first sync needs few requests
_RECORD_OVERHEAD = 200
_PASSWORDS = "passwords"
_RENDERS = "renders"
_JOURNAL = "journal"  # the first release looks neither at this document, nor at this key of a shard
_OFTEN_SAVED = re.compile(rf"gitsync\.(?P<sync>.+)\.(?:state\.\d+|{_JOURNAL})")


def whose_state(id: ObjectId) -> SyncId | None:
    """The Sync whose shard or journal this is, if it is one."""
    found = _OFTEN_SAVED.fullmatch(id.name) if id.type == SECRET else None
    return SyncId(id.namespace, found["sync"]) if found else None


@dataclass(eq=False)
class _Shard:
    name: str
    ids: dict[ObjectId, int] = field(default_factory=dict)  # with each record's rough size
    size: int = 0
    dirty: bool = False
    has_new_intent: bool = False


class State:
    """Everything that is stored of one Sync: each object's record, the summary, the passwords and the journal.

    It is the one door to the state Secrets, and nothing reaches them before `save`. A real pass saves before each
    write and at its end, and a dry run never does. One thread changes it at a time.
    """

    def __init__(self, client: Client, sync: SyncId, before_write: Callable[[], None] = lambda: None) -> None:
        self._documents = Documents(client, sync)
        self._namespace, self.before_write = sync.namespace, before_write
        self.records: dict[ObjectId, Record] = {}
        self.summary = self._saved_summary = Summary()
        self.passwords = Passwords()
        self.journal = Journal()
        self.renders = Renders(self.records)
        self.damaged = False  # some of it could not be read
        self.loaded = False
        self.keeps_passwords = True  # false while the Sync only observes
        self._noticed: dict[str, str] = {}
        self._shards: dict[str, _Shard] = {}
        self._homes: dict[ObjectId, _Shard] = {}
        self._sequence = self._shard_count = 0
        self._stored_commit = ""

    def load(self) -> bool:
        """Read what others changed; True if they did. What is gone or damaged is written again from memory."""
        changed, self._noticed = False, {}
        for name, document in self._documents.read_changed().items():
            if name == _PASSWORDS:
                self.damaged |= not self.passwords.load(document)
            elif name == _JOURNAL:
                self.journal.load(document)
            elif name == _RENDERS:
                self.renders.load(document)
            elif name.startswith("state."):
                shard = self._shards.setdefault(name, _Shard(name))
                if document is not None and self._load_shard(shard, document):
                    changed = True
                else:
                    shard.dirty = True
                    self.damaged |= not self.loaded
        self.damaged |= len(self._shards) < self._shard_count and not self.loaded
        self.loaded = True
        return changed

    def notice(self, id: ObjectId, resource_version: str, deleted: bool) -> bool:
        """Safe from any thread. Whether it is news is judged by `stale`: our own write's reply may be under way."""
        name = self._documents.name_of(id)
        if name:
            self._noticed[name] = resource_version
        return bool(name)

    def relisted(self, type: tuple[str, str], namespace: str | None, versions: Mapping[ObjectId, str]) -> bool:
        if type == SECRET and namespace in (None, self._namespace):
            listed = {name: version for id, version in versions.items() if (name := self._documents.name_of(id))}
            known = dict(self._documents.versions)
            self._noticed.update({name: listed.get(name, "") for name in known if listed.get(name) != known[name]})
        return self.stale

    @property
    def stale(self) -> bool:
        """Whether someone else has changed or deleted one of its Secrets."""
        known = self._documents.versions
        return any(name in known and is_newer(seen, known[name]) for name, seen in dict(self._noticed).items())

    def get(self, id: ObjectId) -> Record:
        return self.records.get(id, NO_RECORD)

    def put(self, id: ObjectId, record: Record) -> None:
        before = self.get(id)
        if record == before:
            return
        if record == NO_RECORD:
            shard = self._homes[id]
            del self.records[id]
        else:
            size = _RECORD_OVERHEAD + len(record.base or (record.intent or record).base)
            shard = self._homes.get(id) or self._shard_with_room(size)
            self._place(id, shard, size)
            self.records[id] = record
        shard.dirty = True
        shard.has_new_intent |= record.intent is not None and record.intent != before.intent

    def change(self, **fields: Any) -> None:
        self.summary = replace(self.summary, **fields)

    def change_unsaved(self, summary: Summary) -> None:
        """A change that is no reason to save. The next save takes it along."""
        if self._saved_summary == self.summary:
            self._saved_summary = summary
        self.summary = summary

    @property
    def is_ahead(self) -> bool:
        """Whether its commit is not the one in the Secrets."""
        return self.summary.commit != self._stored_commit

    @property
    def mark(self) -> str:
        """Names what the Secrets hold. Each save gives another one."""
        return f"{self._stored_commit[:19]}/{self._sequence}"

    def save_commit(self) -> None:
        """Saves after all what `change_unsaved` has changed."""
        self._saved_summary = replace(self._saved_summary, commit=self._stored_commit)
        self.save()

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        """For a render. If it is refused, the passwords that it has made, adopted or rotated are discarded."""
        before = self.passwords.copy()
        try:
            yield
        except Exception:
            self.passwords = before
            raise

    def save(self, *, intents_only: bool = False) -> None:
        """`intents_only` leaves for later what a kill could not make untrue."""
        if self.passwords.unsaved and self.keeps_passwords:
            self.before_write()
            self._documents.write(_PASSWORDS, self.passwords.to_json())
            self.passwords.unsaved = False
        shards = [shard for shard in self._shards.values() if (shard.has_new_intent if intents_only else shard.dirty)]
        if not shards and self.summary != self._saved_summary:
            smallest = min(self._shards.values(), key=lambda shard: shard.size, default=None)
            shards = [smallest or self._shard_with_room(0)]
        if shards:
            self._sequence += 1
            existing = sum(name in self._documents.versions for name in self._shards)
            header = {"sequence": self._sequence, "shards": existing, "summary": asdict(self.summary)}
            header |= {_JOURNAL: pending} if (pending := self.journal.pending_to_json()) else {}
            for_each(lambda shard: self._write(shard, header), shards)
            self._saved_summary, self._stored_commit = self.summary, self.summary.commit

    def save_journal(self) -> None:
        """After `save`. It costs one request, and none if nothing has happened."""

        def write(document: Json, owner: str) -> None:
            self.before_write()
            self._documents.write(_JOURNAL, document, owner)

        self.journal.save(write)

    def save_renders(self, owner: str) -> None:
        """After `save`, with the Sync's uid. It costs a request if a chart has rendered anew, and may fail."""

        def write(document: Json) -> None:
            self.before_write()
            self._documents.write(_RENDERS, document, owner)

        with suppress(GitsyncError):
            self.renders.save(self.summary.charts, write)

    def _write(self, shard: _Shard, header: Json) -> None:
        self.before_write()
        present = [id for id in shard.ids if id in self.records]
        rows = [[*id, *self.records[id].to_parts()] for id in present]
        self._documents.write(shard.name, {**header, "records": rows})
        for id in shard.ids.keys() - present:  # only now may it be put into another shard
            shard.size -= shard.ids.pop(id)
            del self._homes[id]
        shard.dirty = shard.has_new_intent = False

    def _load_shard(self, shard: _Shard, document: Json) -> bool:
        try:
            records = {ObjectId.lean(*row[:4]): Record.from_parts(*row[4:6]) for row in document["records"]}
            summary = Summary(**document["summary"])
            sequence, count = int(document["sequence"]), int(document["shards"])
        except (LookupError, TypeError, ValueError, AttributeError, GitsyncError):
            return False
        for id in shard.ids:
            self.records.pop(id, None)
            del self._homes[id]
        shard.ids, shard.size, shard.dirty = {}, 0, False
        for id, record in records.items():
            if id in self._homes:  # a shard that was thought lost has come back; the other copy is newer
                shard.dirty = True
            else:
                self.records[id] = record
                self._place(id, shard, _RECORD_OVERHEAD + len(record.base))
        if sequence >= self._sequence:
            self._sequence, self._shard_count, self._stored_commit = sequence, count, summary.commit
            self.summary = self._saved_summary = summary
            self.journal.load_pending(document.get(_JOURNAL))
        return True

    def _place(self, id: ObjectId, shard: _Shard, size: int) -> None:
        shard.size += size - shard.ids.get(id, 0)
        shard.ids[id], self._homes[id] = size, shard

    def _shard_with_room(self, size: int) -> _Shard:
        for shard in reversed(self._shards.values()):
            if shard.size + size <= SHARD_BYTES or not shard.ids:
                return shard
        name = next(name for index in range(len(self._shards) + 1) if (name := f"state.{index}") not in self._shards)
        return self._shards.setdefault(name, _Shard(name))
