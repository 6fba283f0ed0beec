"""The second kind of sequence: objects in use get new names and new Syncs, while people hotfix them."""

from collections.abc import Mapping

from tests.soak.kinds import Json
from tests.soak.proxy import Call
from tests.soak.repository import SIDES, Member
from tests.soak.sequence import Driver, Ran, says_state_was_lost
from tests.soak.team import PIN, Team
from tests.soak.tracked import Resolution, Violation

_MOST_DECISIONS = 15


class Moves(Team):
    """Two Syncs of one repository run in random order, and `lineage.py` judges every pass."""

    def play(self, drivers: Mapping[str, Driver], rounds: int) -> None:
        self._drivers = drivers
        self._violations: list[str] = []  # those that the proxy's threads have seen
        with self.telling_the_story("--kind moves "):
            self._run(SIDES[0], calm=True)
            for _ in range(rounds):
                if self.chance.random() < 0.3:
                    self._focus = self.chance.choice([*self._git.members, self._git.generated])
                for _ in range(self.chance.randint(2, 4)):
                    self._random_step()
                folder = self._git.folder_of(self._focus)
                is_either = not all(each.has_arrived for each in self._git.folders) or self.chance.random() < 0.1
                side = self.chance.choice(SIDES) if is_either else folder.side
                report = self._run(side, calm=self.chance.random() < 0.15)
                while report and self.chance.random() < 0.7 and (resolution := self._resolution(side, report)):
                    report = self._run(side, resolution, calm=False)
            self._finish()

    def witness(self, call: Call) -> None:
        if call.method == "DELETE" and call.is_write and "/configmaps/" in call.url:
            name = call.url.partition("?")[0].rpartition("/")[2]
            workloads = self.cluster.get(f"Deployment.apps/{self.namespace}/")["items"]
            self._violations += [
                f"{name} is deleted while it is in use" for each in workloads if name in _used_by(each)
            ]

    def _finish(self) -> None:
        """Once all is decided, one object is left of each lineage, unless a person keeps an old one in use."""
        for side in self.chance.sample(SIDES, 2):
            resolution = None
            for _ in range(_MOST_DECISIONS):
                if not (resolution := self._resolution(side, self._run(side, resolution, calm=True), needed=True)):
                    break
            else:
                raise Violation("the decisions never end")

    def _run(self, side: str, resolution: Resolution | None = None, *, calm: bool) -> Json | None:
        """The report, if the pass was undisturbed."""
        self.commit()
        self.say(
            f"{side}: "
            + (f"resolve {resolution.id} {resolution.field} --take {resolution.take}" if resolution else "sync")
        )
        step = len(self.steps) - 1
        for member in self._git.members:
            member.begin_pass(member.name)
        ran = self._drivers[side].run(resolution, calm=calm)
        entries = {_name(entry["id"]): entry for entry in ran.report["objects"]} if ran.report else {}
        self._look()
        actions = [f"{name}:{entry['action']}" for name, entry in entries.items() if entry["action"] != "unchanged"]
        self.steps[step] += f" -> {ran.ending} {' '.join(actions)} | {' '.join(self._bodies)}"
        self.counts.update(["passes", *(entry["action"] for entry in entries.values())])
        self.counts["kept edits"] += sum(len(entry["edits"]) for entry in entries.values())
        try:
            self._judge(side, ran, entries, resolution)
        except Violation as violation:
            told = [each for name, each in entries.items() if name not in SIDES]
            raise Violation("\n  ".join(map(str, [violation, *told]))) from None
        return ran.report if ran.ending == "exact" else None

    def _judge(self, side: str, ran: Ran, entries: dict[str, Json], resolution: Resolution | None) -> None:
        if self._violations:
            raise Violation(self._violations[0])
        if resolution:
            resolved = self._member(_name(resolution.id))
            was_alone = len(resolved.live) == 1
            for name in resolution.names & resolved.hotfixes.keys():
                resolved.decide(name, resolution.take, surely=ran.ending == "exact" and was_alone)
        for member in self._git.members:
            member.judge_any_moment()
            if member.uid and member.uid != self._uid(member.name):
                raise Violation(f"{member.name} was deleted, although git has declared it all along")
        if ran.ending != "exact":
            return
        if ran.report["phase"] not in ("Synced", "Progressing", "Conflict") or says_state_was_lost(ran.report):
            raise Violation(f"the phase is {ran.report['phase']}: {ran.report['errors']} {ran.report['warnings']}")
        for folder in (each for each in self._git.folders if each.side == side):
            applied = [self._judge_member(side, member, entries) for member in folder.members]
            folder.has_arrived |= all(applied)
        if resolution and resolution.take == "git" and resolution.field and was_alone:
            entry = entries.get(_name(resolution.id), {"edits": [], "conflicts": []})
            if resolution.field in [each["field"] for each in entry["edits"] + entry["conflicts"]]:
                raise Violation(f"{resolution.field} is still there after --take git")

    def _judge_member(self, side: str, member: Member, entries: dict[str, Json]) -> bool:
        """Whether git's word on it has been applied."""
        head = None if member.is_dropped else member.name
        if head and head not in entries:
            raise Violation(f"{head} is not in the report")
        if head and entries[head]["action"] == "held":
            conflicts = _fields(member, entries[head]["conflicts"])
            waits = member is self._git.web and any(
                entries.get(each.name, {}).get("conflicts") for each in self._git.app.members[:2]
            )
            if not (conflicts or waits) or conflicts - member.may_conflict():
                raise Violation(f"{head} is held for no reason: git is {member.git}, with {member.hotfixes}")
            return False
        if head:
            member.judge_applied(head, _fields(member, entries[head]["edits"]))
            member.uid, member.is_reverting = self._uid(head), False
        for name in (each for each in member.live if each != head and self._owner(each) == side):
            if not (self._is_used(name) or member.excuses(name, is_succeeded=bool(head))):
                raise Violation(f"{name} is left behind, with no user and no hotfix of its own: {member.hotfixes}")
            if entries.get(name, {}).get("action") not in ("held", "orphaned"):
                raise Violation(f"{name} stays, and the report does not say so")
        return True

    def _uid(self, name: str) -> str:
        return self._bodies[name]["metadata"]["uid"] if name in self._bodies else ""

    def _is_used(self, name: str) -> bool:
        return any(name in _used_by(self._bodies[workload]) for workload in self._git.web.live)

    def _resolution(self, side: str, report: Json, *, needed: bool = False) -> Resolution | None:
        """Chosen from the report, as a person would. Only a conflict or a held deletion is `needed`."""
        options = []
        for entry in report["objects"]:
            name = _name(entry["id"])
            if not (member := self._member(name)):
                continue
            is_moving = member is self._git.generated and not self._git.app.has_arrived
            if name == member.name and is_moving and len(entry["conflicts"]) > 1:  # only all at once, as the docs say
                take = self.chance.choice(["git", "live"])
                options.append(Resolution(entry["id"], take, "", _fields(member, entry["conflicts"])))
            elif name == member.name and not member.is_dropped:
                found = [(each, self.chance.choice(["git", "live"])) for each in entry["conflicts"]]
                if entry["action"] != "held" and not needed and self.chance.random() < 0.3:
                    found += [(each, "git") for each in entry["edits"]]
                options += [
                    Resolution(entry["id"], take, each["field"], _fields(member, [each])) for each, take in found
                ]
            elif entry["action"] == "held" and entry["edits"] and not self._is_used(name):
                options.append(Resolution(entry["id"], "git", "", _fields(member, entry["edits"])))
        self.counts["resolves"] += bool(options)
        return self.chance.choice(options) if options else None


def _name(id: str) -> str:
    return id.rpartition("/")[2]


def _fields(member: Member, listed: list[Json]) -> frozenset[str]:
    """The model's fields that a report's edits or conflicts name. A path that is none of them stands for itself."""
    paths = {name: member.kind.path(name) for name in (*member.kind.names, *([PIN] if member.stem == "web" else []))}
    found = [
        {name for name, path in paths.items() if path.startswith(each["field"]) or each["field"].startswith(path)}
        or {each["field"]}
        for each in listed
    ]
    return frozenset().union(*found)


def _used_by(workload: Json) -> set[str]:
    [container] = workload["spec"]["template"]["spec"]["containers"]
    pinned = (each["valueFrom"]["configMapKeyRef"] for each in container.get("env", ()) if "valueFrom" in each)
    return {each["name"] for each in (*pinned, *(each["configMapRef"] for each in container["envFrom"]))}
