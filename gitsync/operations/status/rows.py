"""The list of Syncs, as the terminal and the dashboard show it."""

from collections.abc import Iterable
from dataclasses import dataclass

from gitsync.masking.text import without_credentials
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import SyncId
from gitsync.model.status import Release, SyncStatus
from gitsync.model.sync_object import SyncObject
from gitsync.operations.status.freshness import CLUSTER_SILENT, MANUAL, Freshness, Heartbeats, freshness_of
from gitsync.sources.places import chart_origin
from gitsync.state.syncs import is_manual
from gitsync.views.commands import Commands
from gitsync.views.standing import Standing, readable_status, standing_of
from gitsync.views.words import name_beside

_URGENCY = ("bad", "warn", "busy", "quiet", "good")
_COUNTED = ("failed", "unhealthy", "conflict", "held", "progressing", "edited", "skipped", "orphaned")


@dataclass(frozen=True)
class Row:
    """One Sync in a list."""

    sync: SyncObject
    standing: Standing
    freshness: Freshness
    context: str = ""  # of its cluster, if several are shown together

    @property
    def title(self) -> str:
        """Its state in a word or two."""
        is_stale = self.freshness.cause not in ("", MANUAL) and self.standing.label != "Pending"
        return f"Stale, was {self.standing.title}" if is_stale else self.standing.title

    @property
    def urgency(self) -> int:
        """The lowest is the most urgent."""
        return _URGENCY.index(self.standing.tone)

    @property
    def id(self) -> SyncId:
        return self.sync.id

    @property
    def status(self) -> SyncStatus:
        return readable_status(self.sync)

    @property
    def is_current(self) -> bool:
        """Whether its last pass can be taken for the present."""
        return not self.freshness.cause and self.standing.label not in ("Pending", "Invalid", "Suspended")

    def is_behind(self, release: Release | None) -> bool:
        desired = self.status.desired
        return desired is not None and (release is None or release.commit != desired.commit)

    @property
    def total(self) -> int:
        return self.status.counts.get("objects", 0)

    @property
    def notable_counts(self) -> str:
        counts = dict(self.status.counts)
        counts["held"] = counts.get("held", 0) - counts.get("conflict", 0)  # those in conflict are held too
        words = {"conflict": "in conflict"}
        return ", ".join(f"{counts[s]:,} {words.get(s, s)}" for s in _COUNTED if counts.get(s, 0) > 0)

    def next_command(self, commands: Commands) -> str:
        """What moves it on; empty if that takes a look at its report."""
        if self.standing.label == "Rolled back" and self.status.rollback and self.status.rollback.reason:
            return commands.line("log")  # `resume` would bring the failed release back
        if self.standing.label in ("Suspended", "Rolled back"):
            return commands.line("resume")
        if self.standing.label == "Frozen":
            return commands.line("thaw")
        if self.freshness.unattended and not self.standing.needs_a_person:
            return commands.line("sync")
        return ""

    def facts(self) -> dict[str, str]:
        try:
            spec = self.sync.spec
        except GitsyncError:
            return {"Namespace": self.id.namespace}
        facts = {
            "Repository": without_credentials(spec.repo),
            "Ref": spec.repo and (spec.ref or "HEAD"),
            "Path": spec.path,
            "Chart": chart_origin(spec.chart) if spec.chart else "",
            "Overlay": ", ".join(key for key, value in spec.overlay.to_json().items() if value) if spec.overlay else "",
            "Mode": ", ".join(["observe"] * (spec.mode == "observe") + ["manual"] * is_manual(self.sync)),
            "Parent": name_beside(self.sync.parent, self.id) if self.sync.parent else "",
            "Ready when": "" if spec.ready == "healthy" else spec.ready,
            "Depends on": ", ".join(spec.depends_on),
            "Namespace": self.id.namespace,
        }
        return {name: value for name, value in facts.items() if value}


def row_of(sync: SyncObject, beats: Heartbeats | None, context: str = "", *, cluster_is_silent: bool = False) -> Row:
    """`beats` is None if the Leases cannot be read."""
    standing = standing_of(sync)
    freshness = freshness_of(sync, standing, beats)
    if cluster_is_silent:  # which is said once for the whole cluster
        freshness = freshness._replace(unattended=False, cause=CLUSTER_SILENT, doubt="")
    if cluster_is_silent or (freshness.cause and standing.label == "Synced"):
        standing = standing._replace(tone="quiet")
    return Row(sync, standing, freshness, context)


def in_order_of_urgency(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.urgency, row.context, row.id))


def rows_of(syncs: Iterable[SyncObject], beats: Heartbeats | None, context: str = "") -> list[Row]:
    """The most urgent first."""
    return in_order_of_urgency(row_of(sync, beats, context) for sync in syncs)


def by_doubt(rows: Iterable[Row]) -> list[list[Row]]:
    """Those that may be out of date, in one group for each cause."""
    found: dict[str, list[Row]] = {}
    for row in rows:
        if row.freshness.doubt:
            found.setdefault(row.freshness.cause, []).append(row)
    return list(found.values())
