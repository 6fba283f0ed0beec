"""The places where a Sync's secret values may lie, and which of them are new."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import filterfalse

from gitsync.model.desired import Manifest
from gitsync.model.ids import ObjectId
from gitsync.state.records import Record


@dataclass(frozen=True, slots=True)
class Holdings:
    """Git's side, the stored side and the live side at one moment. An unchanged part stays the same instance."""

    manifests: tuple[tuple[Manifest, ...], ...] = field(default=(), repr=False)  # of each revision
    records: Mapping[ObjectId, Record] = field(default_factory=dict, repr=False)
    live_secrets: Mapping[ObjectId, bytes] = field(default_factory=dict, repr=False)

    def since(self, before: "Holdings") -> "Holdings":
        """A live Secret is read in the light of its record, so it also counts as new if that has changed."""
        records = {id: each for id, each in self.records.items() if before.records.get(id) is not each}
        live = {id: raw for id, raw in self.live_secrets.items() if before.live_secrets.get(id) is not raw}
        gone = filterfalse(self.records.__contains__, before.records)
        live |= {id: self.live_secrets[id] for id in (*records, *gone) if id in self.live_secrets}
        revisions = (each for each in self.manifests if not any(each is known for known in before.manifests))
        return Holdings(tuple(tuple(set(each).difference(*before.manifests)) for each in revisions), records, live)
