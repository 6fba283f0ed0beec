"""Small phrases that every view spells the same way."""

import re
import time

from gitsync.model.ids import SyncId
from gitsync.model.report import Difference
from gitsync.model.revision import short_id
from gitsync.model.status import HistoryEntry, Release
from gitsync.model.times import parse_timestamp

_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def name_beside(sync: SyncId, root: SyncId) -> str:
    """A Sync's name in a tree, with its namespace if that is not the root's."""
    return sync.name if sync.namespace == root.namespace else str(sync)


def short_commit(commit: str) -> str:
    return short_id(commit)


def release_name(release: Release | None) -> str:
    if release is None:
        return "-"
    commit = short_commit(release.commit)
    return f"{clipped(release.version, 40)} ({commit})" if release.version else commit


def release_state(entry: HistoryEntry) -> str:
    remarks = {
        "signed": entry.verified,
        "no change": entry.no_release,
        "overridden": entry.overridden,
        "rolled back": entry.rolled_back,
    }
    return ", ".join([entry.state, *(remark for remark, holds in remarks.items() if holds)])


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def one_line(text: str) -> str:
    """The text with line breaks, terminal controls and direction overrides spelled out."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def duration(seconds: float) -> str:
    """In the largest unit of which there are at least two, as kubectl shows an age."""
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds // size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def ago(timestamp: str) -> str:
    """`5m ago`; empty if there is no such time."""
    try:
        return f"{duration(time.time() - parse_timestamp(timestamp))} ago"
    except ValueError:
        return ""


def who_and_when(difference: Difference) -> str:
    return " ".join(filter(None, [difference.by and f"by {difference.by}", ago(difference.since)]))
