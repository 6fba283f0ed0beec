"""The Sync's status after a pass. It names objects, and never holds their values."""

from collections.abc import Iterable

from gitsync.model.jsondata import Json
from gitsync.model.kinds import RepoConfig
from gitsync.model.report import Cause, Entry, Report
from gitsync.model.revision import Revision
from gitsync.model.semver import parse_version
from gitsync.model.status import Release
from gitsync.model.sync_object import SyncObject
from gitsync.model.times import parse_timestamp, timestamp
from gitsync.report.reporting import PassResult
from gitsync.views.words import clipped, counted, one_line, short_commit

_MOST_LISTED = 50
_HISTORY = 20
_PROBATION = 120  # seconds; a pod with no readiness probe is ready before its first crash
_LONGEST_MESSAGE = 1000
_LONGEST_REASON = 300
_COUNTED = (
    *("edited", "skipped", "conflict", "held", "orphaned", "failed", "progressing"),
    *("unhealthy", "retrying", "lagging", "withheld"),
)
_REMARKED = ("edited", "skipped", "withheld", "lagging", "orphaned")
_RELEASES = ("desired", "applied", "healthy")


def status_after(sync: SyncObject, report: Report, result: PassResult | None) -> Json:
    """With no `result`, the pass did not get as far as the objects, and what the status says of them stands."""
    before: Json = sync.body.get("status") or {}
    now = timestamp()
    status = {**before, "phase": report.phase, "observedGeneration": sync.generation}
    if result:
        status |= _objects(report) | _releases(sync, before, report, result, now)
        if result.definitions is not None:
            status["definitions"] = list(result.definitions)
        if any((status.get(key) or {}).get("commit") != (before.get(key) or {}).get("commit") for key in _RELEASES):
            status["lastProgressTime"] = now
    status["conditions"] = _conditions(sync, before, report, _message(report, status, result), now)
    return {key: value for key, value in status.items() if value not in (None, [])}


def _objects(report: Report) -> Json:
    counts = report.counts()

    def first(entries: Iterable[Entry]) -> list[str]:
        return [str(entry.id) for entry, _ in zip(entries, range(_MOST_LISTED), strict=False)]

    held = (each for each in report.objects if each.cause is Cause.UNTRANSLATED)
    return {
        "heldChildren": {each.id.name: clipped(one_line(each.reason), _LONGEST_REASON) for each in held} or None,
        "counts": {"objects": len(report.objects) - counts["deleted"], **{key: counts[key] for key in _COUNTED}},
        "skipped": first(each for each in report.objects if each.action == "skipped") if counts["skipped"] else [],
        "edited": first(each for each in report.objects if each.edits) if counts["edited"] else [],
        "conflicting": first(each for each in report.objects if each.decision) if counts["conflict"] else [],
        "unhealthy": first(each for each in report.objects if each.health == "failed") if counts["unhealthy"] else [],
    }


def _releases(sync: SyncObject, before: Json, report: Report, result: PassResult, now: str) -> Json:
    wanted, history = result.wanted, list(before.get("history", ()))
    rollback = wanted.rollback or (None if result.config else wanted.ends)
    changed: Json = {"rollback": rollback and rollback.to_json(), "storedAs": result.stored_as or None}
    if head := wanted.head:
        config = result.config if head.commit == result.commit else None
        known = before.get("desired") or {}
        changed["desired"] = known if not config and known.get("commit") == head.commit else _release(head, config)
        changed["availableUpdates"] = list(head.newer_tags[:_MOST_LISTED])
    if sync.spec.mode == "observe":
        return changed
    applied = before.get("applied")
    if wanted.revision and result.config:
        applied = changed["applied"] = _release(wanted.revision, result.config)
        if wanted.rollback:  # named by its commit, it would lose the version that its tag gave it
            earlier: Json = next((each for each in history if each["commit"] == applied["commit"]), {})
            applied |= {"version": earlier["version"]} if "version" in earlier.keys() - applied.keys() else {}
            if wanted.rollback.reason and not before.get("rollback"):
                failed = wanted.rollback.ref_commit
                history = [each | {"rolledBack": True} if each["commit"] == failed else each for each in history]
        _begin(history, applied, wanted.revision, "Partial", now)
        flags = {"overridden": result.overridden, "noRelease": result.no_release}
        history[0] = history[0] | {name: True for name, is_set in flags.items() if is_set}
    elif head and result.refusal and not wanted.rollback and head.commit != result.commit:
        _begin(history, changed["desired"], wanted.revision or head, "Failed", now)
    if applied and applied["commit"] == result.commit:
        state = _state(report, result)
        if state == "Completed":
            changed["healthy"] = applied
            changed["healthySpec"] = result.origin if sync.spec.on_failure == "rollback" else None
        for place, each in enumerate(history):
            if each["commit"] == applied["commit"]:
                if each["state"] != "Completed":
                    history[place] = {**each, "state": state} | (
                        {"completionTime": now} if state == "Completed" else {}
                    )
                if spec := changed.get("healthySpec"):
                    history[place] = {**history[place], "spec": spec}
                break
        if disproved := _disproved(history, result.suspects, now):
            history[:disproved] = [_as_failed(each) for each in history[:disproved]]
            changed |= _healthy_among(history, before)
    return changed | {"history": _bounded(history)}


def _disproved(history: list[Json], suspects: frozenset[str], now: str) -> int:
    """How many of the newest releases only looked healthy: a workload that they brought has failed right after."""
    count = next((place + 1 for place, each in enumerate(history) if each["commit"] in suspects), 0)
    times = [each.get("completionTime", "") for each in history[:count] if each["state"] == "Completed"]
    is_recent = times and all(times) and parse_timestamp(now) - parse_timestamp(min(times)) <= _PROBATION
    return count if is_recent else 0


def _as_failed(entry: Json) -> Json:
    if entry["state"] != "Completed":
        return entry
    return {key: value for key, value in entry.items() if key not in ("completionTime", "spec")} | {"state": "Failed"}


def _healthy_among(history: list[Json], before: Json) -> Json:
    entry = next((each for each in history if each["state"] == "Completed"), None)
    if entry is None:
        return {"healthy": None, "healthySpec": None}
    release = {key: entry[key] for key in Release.model_fields if key in entry}
    # A spec that is not known matches none, and so allows no rollback.
    return {"healthy": release, "healthySpec": entry.get("spec", "unknown") if before.get("healthySpec") else None}


def _bounded(history: list[Json]) -> list[Json]:
    """In a shared repository, other people's commits must not push out the releases that a rollback needs."""

    def is_spare(place: int) -> bool:
        entry, older = history[place], history[place + 1]
        is_repeat = entry["state"] == older["state"] == "Failed" and not entry.get("rolledBack")
        return bool(entry.get("noRelease")) or is_repeat

    while len(history) > _HISTORY:
        place = next(filter(is_spare, range(len(history) - 2, 0, -1)), len(history) - 1)
        gone = history.pop(place)
        if gone["state"] == "Completed" and place < len(history) and history[place]["state"] == "Partial":
            # It is the same release, which became healthy only under the later commit.
            history[place] = history[place] | {key: gone[key] for key in ("state", "completionTime") if key in gone}
    return history


def _release(revision: Revision, config: RepoConfig | None) -> Json:
    tagged = revision.tag.removeprefix("v") if parse_version(revision.tag) else revision.tag
    declared = {"version": config.version, "url": config.url, "channels": config.channels} if config else {}
    release = {"commit": revision.commit, **declared, "version": declared.get("version") or tagged}
    return {key: value for key, value in release.items() if value}


def _begin(history: list[Json], release: Json, revision: Revision, state: str, now: str) -> None:
    if history and history[0]["commit"] == release["commit"]:
        history[0] = {**history[0], **release, "verified": history[0].get("verified") or revision.verified}
    else:
        subject = clipped(one_line(revision.message.partition("\n")[0]), 200)
        entry = {**release, "state": state, "startedTime": now, "verified": revision.verified, "message": subject}
        history.insert(0, entry)


def _state(report: Report, result: PassResult) -> str:
    """Of the reconciled commit, whatever became of a newer one."""
    if report.phase == "Synced":
        return "Completed"
    if result.reaction_errors or any("failed" in (entry.action, entry.health) for entry in report.objects):
        return "Failed"
    unfinished = any(entry.action == "held" or entry.health == "progressing" for entry in report.objects)
    return "Partial" if unfinished or result.firing or result.unmet_waits else "Completed"


def _message(report: Report, status: Json, result: PassResult | None) -> str:
    name = report.sync.name
    if report.phase == "Suspended":
        return f"no passes run until `gitsync resume {name}`"
    if report.errors:
        return str(report.errors[0]) + _more(len(report.errors))
    if report.phase == "Conflict":
        first = status["conflicting"][0] + _more(status["counts"]["conflict"])
        return f"{first} needs a decision; see `gitsync status {name}`"
    if result and result.hold:
        return result.hold.message
    if report.phase == "Progressing":
        waiting = [f"{e.id}: {e.health_reason}" for e in report.objects if e.health == "progressing"]
        waiting += [f"the Reaction {reaction} is running" for reaction in report.reactions]
        waiting += [f"{e.id}: {e.reason}" for e in report.objects if e.action == "held"]
        waiting += result.unmet_waits if result else ()
        return waiting[0] + _more(len(waiting)) if waiting else ""
    counts = status.get("counts", {})
    remarks = "".join(f", {counts[key]} {key}" for key in _REMARKED if counts.get(key))
    return f"{counted(counts.get('objects', 0), 'object')} at {short_commit(report.commit)}{remarks}"


def _more(count: int) -> str:
    return f" (and {count - 1:,} more)" if count > 1 else ""


def _conditions(sync: SyncObject, before: Json, report: Report, message: str, now: str) -> list[Json]:
    earlier = {each["type"]: each for each in before.get("conditions", ())}
    holds = {
        "Ready": report.phase == "Synced",
        "Reconciling": report.phase == "Progressing",
        "Stalled": report.phase in ("Failed", "Conflict"),
    }
    return [
        {
            "type": type,
            "status": str(true),
            "reason": report.reason or report.phase,
            "message": clipped(one_line(message), _LONGEST_MESSAGE) if true or type == "Ready" else "",
            "lastTransitionTime": earlier[type]["lastTransitionTime"]
            if earlier.get(type, {}).get("status") == str(true)
            else now,
            "observedGeneration": sync.generation,
        }
        for type, true in holds.items()
    ]
