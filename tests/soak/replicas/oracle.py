"""What must never happen, judged over every version that any object has had. It shares no code with gitsync."""

import base64
from collections.abc import Callable, Iterable

from tests.soak.kinds import Json
from tests.soak.model import Fields
from tests.soak.replicas.history import Committed, Fact, GivenUp, Hotfix, Removed, Seen, Settled
from tests.soak.tracked import Violation

PASSWORDS = "Secret/db-auth"  # its `password` is from password(), and its `token` is the chart's own random value

Read = Callable[[Json], tuple[str, Fields]]  # an object's stem and its fields


def passwords_in(body: Json) -> Fields:
    return {key: base64.b64decode(body["data"][key]).decode() for key in ("password", "token")}


def sync_of(body: Json) -> str:
    return body["metadata"].get("labels", {}).get("gitsync.dev/sync-name", "")


def judge(facts: Iterable[Fact], read: Read, *, is_whole: bool) -> None:
    """Raises Violation. Unless the history `is_whole`, one kind's latest versions may be missing from it."""
    oracle = _Oracle(read, is_whole)
    for fact in facts:
        oracle.take(fact)


class _Oracle:
    def __init__(self, read: Read, is_whole: bool) -> None:
        self._read, self._is_whole = read, is_whole
        self._live: dict[str, Json] = {}
        self._commits: list[Committed] = []  # those that gitsync may still be going by
        self._hotfixes: list[Hotfix] = []
        self._given_up: set[Hotfix] = set()
        self._removed: set[str] = set()
        self._passwords: Fields = {}
        self._password_of: Fields = {}  # by Sync

    def take(self, fact: Fact) -> None:
        match fact:
            case Seen():
                self._see(fact)
            case Committed():
                self._commits.append(fact)
            case Hotfix():
                self._hotfixes.append(fact)
            case GivenUp():
                self._given_up.add(fact.hotfix)
            case Removed():
                self._removed.add(fact.uid)
            case Settled():
                self._commits = self._commits[-1:]
                for stem in {hotfix.stem for hotfix in self._hotfixes}:
                    self._check_hotfixes(stem, "once all had settled")
        if PASSWORDS not in self._live and self._was_dropped(PASSWORDS):
            self._passwords = {}  # the release is over, and a later one starts afresh

    def _see(self, seen: Seen) -> None:
        if seen.is_deletion:
            self._live.pop(seen.id, None)
            if seen.body["metadata"]["uid"] not in self._removed and seen.body["kind"] != "Job":
                self._check_deletion(seen)
        else:
            self._live[seen.id] = seen.body
            if seen.id == PASSWORDS:
                self._check_passwords(seen)
        if not (seen.is_deletion and seen.body.get("immutable")):  # that one is judged when it is back, or is not
            self._check_hotfixes(self._read(seen.body)[0], f"at version {seen.version}, of {seen.id}")

    def _was_dropped(self, id: str) -> bool:
        return any(id not in commit.wanted for commit in self._commits)

    def _check_hotfixes(self, stem: str, when: str) -> None:
        holders = [fields for its_stem, fields in map(self._read, self._live.values()) if its_stem == stem]
        for hotfix in self._hotfixes:
            is_due = hotfix.stem == stem and hotfix not in self._given_up
            if is_due and not any(fields.get(hotfix.field) == hotfix.value for fields in holders):
                raise Violation(f"lost edit: no object has {stem}.{hotfix.field}={hotfix.value} {when}")

    def _check_deletion(self, seen: Seen) -> None:
        id, body = seen.id, seen.body
        is_outdated = any(commit.wanted.get(id) not in (None, body.get("data")) for commit in self._commits)
        if not (is_outdated or self._was_dropped(id)):
            raise Violation(f"wrong deletion: {id} went at version {seen.version}, although git declares it")
        for user, workload in self._live.items():
            if self._is_whole and id in _inputs_of(workload):
                raise Violation(f"wrong deletion: {id} went at version {seen.version}, while {user} used it")

    def _check_passwords(self, seen: Seen) -> None:
        now, sync = passwords_in(seen.body), sync_of(seen.body)
        before = self._passwords or {"password": self._password_of.get(sync, now["password"])}
        if changed := [key for key in before if before[key] != now[key]]:
            raise Violation(f"repeated password: the {changed[0]} in {seen.id} is a new one at version {seen.version}")
        self._passwords, self._password_of[sync] = now, now["password"]


def _inputs_of(body: Json) -> list[str]:
    containers = body["spec"]["template"]["spec"]["containers"] if body["kind"] == "Deployment" else []
    return [f"ConfigMap/{each['configMapRef']['name']}" for one in containers for each in one.get("envFrom", ())]
