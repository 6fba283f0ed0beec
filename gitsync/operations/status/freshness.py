"""Whether a Sync's status can be taken for the present, and if not, why.

A status tells of the last pass. It is still true only while a controller is alive and git answers it, and the Sync's
Lease tells of both.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from gitsync.kube.lease import DURATION, POLLED, POLLING, ROLE, VALID_SHARE
from gitsync.model.ids import SyncId
from gitsync.model.jsondata import Json, dig
from gitsync.model.sync_object import SyncObject
from gitsync.model.times import parse_duration, parse_timestamp, timestamp
from gitsync.state.syncs import is_manual
from gitsync.views.standing import Standing, readable_status
from gitsync.views.words import ago

CONTROLLER_LEASES = f"{ROLE}=controller"
_SLOW_POLL = 8.0
_LATE_POLL = 30.0  # beyond the interval; a poll is told of only at the next renewal
_AS_OF = "so this is as of its last pass."


class Heartbeat(NamedTuple):
    """What a controller's Lease says. Times are in seconds, and 0 where it names none."""

    host: str
    renewed: float
    runs_out: float
    polled: float
    polling_since: float
    tells_of_polls: bool  # the controller of an earlier release does not


class Heartbeats(NamedTuple):
    by_sync: Mapping[SyncId, Heartbeat]
    now: float  # when they were known to be current, by the API server's clock


class Freshness(NamedTuple):
    git_checked: str = ""  # a timestamp
    unattended: bool = False  # no living controller holds the Lease
    cause: str = ""  # why the status may be out of date, in a few words; empty if it is current
    doubt: str = ""  # the same as a sentence


MANUAL, CLUSTER_SILENT = "manual", "cluster not answering"


def heartbeat_of(lease: Json) -> tuple[SyncId, Heartbeat]:
    metadata, spec = lease["metadata"], lease.get("spec") or {}
    news = dig(metadata, "annotations") or {}
    renewed = _seconds(spec.get("renewTime"))
    runs_out = renewed + (spec.get("leaseDurationSeconds") or DURATION) * VALID_SHARE
    host = str(spec.get("holderIdentity") or "").rsplit("_", 2)[0]
    beat = Heartbeat(host, renewed, runs_out, _seconds(news.get(POLLED)), _seconds(news.get(POLLING)), POLLED in news)
    return SyncId(metadata["namespace"], metadata["name"].removeprefix("gitsync.")), beat


def _seconds(text: str | None) -> float:
    with suppress(ValueError):
        return parse_timestamp(text or "")
    return 0.0


def freshness_of(sync: SyncObject, standing: Standing, beats: Heartbeats | None) -> Freshness:
    """`beats` is None if the Leases cannot be read."""
    beat = beats.by_sync.get(sync.id) if beats else None
    looked = max(_seconds(readable_status(sync).last_look_at_git), beat.polled if beat else 0.0)
    checked = timestamp(looked) if looked else ""
    if standing.label in ("Invalid", "Suspended"):
        return Freshness(checked)
    if beats and beat and beat.runs_out >= beats.now:
        return Freshness(checked, False, *_doubt_about_polls(sync, standing, beat, looked))
    return Freshness(checked, beats is not None, *_doubt_about_controller(sync, beats, beat))


def _doubt_about_controller(sync: SyncObject, beats: Heartbeats | None, beat: Heartbeat | None) -> tuple[str, str]:
    manual, as_of = "", f", {_AS_OF}" if readable_status(sync).phase else "."
    if is_manual(sync):
        why = "is manual" if sync.spec.manual else "is manual, as its repo is a local path"
        manual = f"This Sync {why}: only `gitsync sync {sync.id.name}` or `gitsync run {sync.id.name}` looks at git. "
    if beat:
        gone = f"The controller on {beat.host} was last heard from {ago(timestamp(beat.renewed))}. "
        cause = "manual, controller stopped" if manual else "controller stopped"
        return cause, f"{manual}{gone}It has stopped or cannot reach the cluster{as_of}"
    if manual:
        return MANUAL, f"{manual}Git may have moved on since its last pass."
    if beats is None:
        return "controller unknown", f"Leases cannot be read, and only they show that a controller runs{as_of}"
    return "no controller", f"No controller is running it{as_of}"


def _doubt_about_polls(sync: SyncObject, standing: Standing, beat: Heartbeat, looked: float) -> tuple[str, str]:
    if beat.polling_since and beat.renewed - beat.polling_since > _SLOW_POLL:
        asked = ago(timestamp(beat.polling_since))
        if not beat.polled:  # a clone may take long
            return "first fetch", f"The controller began its first fetch {asked}. Git is slow, or does not answer."
        return "git not answering", f"The controller asked git for news {asked} and has had no answer, {_AS_OF}"
    is_late = beat.tells_of_polls and beat.renewed - looked > parse_duration(sync.spec.interval) + _LATE_POLL
    if is_late and standing.label not in ("Failed", "Pending"):  # those say why themselves
        return "controller behind", f"The controller has only just started, or is still busy with a pass, {_AS_OF}"
    return "", ""
