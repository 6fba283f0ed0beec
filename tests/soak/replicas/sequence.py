"""One seeded sequence under the replicas: rounds of commits and edits, each of which has to end with all settled."""

import itertools
import json
import secrets
import shutil
import time
from collections import Counter
from dataclasses import replace
from random import Random

from tests.soak.kinds import Json
from tests.soak.replicas import oracle
from tests.soak.replicas.convergence import shortfalls
from tests.soak.replicas.history import Committed, Fact, GivenUp, Hotfix, Seen, Settled
from tests.soak.replicas.leaks import Traces, check_secrecy
from tests.soak.replicas.observer import Observer
from tests.soak.replicas.outages import Outages
from tests.soak.replicas.repository import HOME, Repository
from tests.soak.replicas.rig import Rig, url_of
from tests.soak.replicas.team import Team
from tests.soak.replicas.things import Thing
from tests.soak.tracked import Violation
from tests.support.reading import age_key

SECRET_MARK = "s3cret-in-the-soak"

_OVERDUE = 75  # seconds with no progress, after which no more faults begin
_STUCK = 150  # seconds with neither progress nor a fault
_MOST_DECISIONS = 30
_LOG_LINES = 40


class Sequence:
    def __init__(self, seed: int, rig: Rig, observer: Observer, outages: Outages, traces: Traces) -> None:
        self.seed, self.began = seed, time.monotonic()
        self.counts: Counter[str] = Counter()
        self._rig, self._observer, self._outages, self._traces = rig, observer, outages, traces
        self._chance, self._feed = Random(seed), observer.open(seed)
        self._name, self._mark = self._feed.name, secrets.token_hex(8) + SECRET_MARK
        self._repository = Repository(self._name, f"{rig.git_url}/{self._name}", self._mark, self._chance)
        self._team = Team(rig, self._feed, self._repository, self._chance)
        self._commanded: set[str] = set()  # the Syncs that `resolve` has named

    def play(self) -> None:
        """Raises Violation, with the seed and every step."""
        try:
            self._play()
        except InterruptedError:
            self.counts["sequences"] -= 1  # the run is over, and says why
        except Exception as error:
            story = "".join(f"\n  {line}" for line in self._story())
            raise Violation(f"--kind replicas --seed {self.seed}:{story}\n{type(error).__name__}: {error}") from error
        finally:
            self._outages.wants_calm.discard(self._name)
            del self._observer.feeds[self._name]
            self.clear_away()

    def _play(self) -> None:
        team, chance = self._team, self._chance
        team.commit(
            ", ".join(f"{app.name} in the {'child' if app.in_child else 'root'}" for app in self._repository.apps)
        )
        self._rig.api.request("POST", url_of("Sync", HOME), self._repository.sync(self._name, "root"))
        if chance.random() < 0.7:
            self._settle()
        else:
            self._linger()
        for _ in range(chance.choice((1, 1, 1, 2))):
            for _ in range(chance.randint(3, 6)):
                team.step()
                if chance.random() < 0.5:
                    self._linger()
            self._settle()
        self.counts.update(filter(None, map(_counted_as, self._feed.history.in_order())))
        self._report_of(self._chance.choice(self._repository.syncs))
        texts = [*self._feed.published, *self._traces.since(self.began)]
        check_secrecy(self._secrets(), texts)
        if bugs := [line for line in self._log() if "a bug in gitsync" in line or "Traceback" in line]:
            raise Violation(f"a replica has met a bug: {bugs[0]}")

    def _linger(self) -> None:
        """Until gitsync has made a few writes, so that the next step falls into a pass, or into an outage."""
        feed, changed = self._feed, self._observer.changed
        due = len(feed.history) + self._chance.randint(1, 8)
        with changed:
            changed.wait_for(lambda: len(feed.history) >= due, 5)

    def _settle(self) -> None:
        feed, repository, outages = self._feed, self._repository, self._outages
        progress, lacking, looked_at = time.monotonic(), [], 0
        while True:
            if looked_at != (looked_at := len(feed.history)) or not lacking:
                live = feed.live
                self._judge(is_whole=False)
                if lacking != (lacking := list(shortfalls(repository, self._team.head, live, self._commanded))):
                    progress = time.monotonic()
                if not lacking:
                    break
            now = time.monotonic()
            (outages.wants_calm.add if now - progress > _OVERDUE else outages.wants_calm.discard)(self._name)
            if outages.stopped.is_set():
                raise InterruptedError
            if self._observer.broken or now - max(progress, outages.calm_since) > _STUCK:
                raise Violation(self._observer.broken or f"no convergence: {'; '.join(lacking)}")
            decisions = self.counts["resolves"]
            self._decide_something()
            progress = progress if decisions == self.counts["resolves"] else time.monotonic()
            time.sleep(0.2)
        outages.wants_calm.discard(self._name)
        feed.add(Settled())
        self._judge(is_whole=True)
        for thing in repository.things:
            self._take_stock(thing, live.get(repository.id_of(thing)))
        self._team.begin_round()

    def _judge(self, *, is_whole: bool) -> None:
        oracle.judge(self._feed.history.in_order(), self._repository.read, is_whole=is_whole)

    def _take_stock(self, thing: Thing, body: Json | None) -> None:
        """A hotfix that might have ended and has not is protected again."""
        for field in thing.doubtful & thing.hotfixes.keys():
            hotfix = thing.hotfixes.pop(field)
            if body and thing.fields(body).get(field) == hotfix.value != thing.git.get(field):
                thing.hotfixes[field] = replace(hotfix, version=self._observer.newest + 1)
                self._feed.add(thing.hotfixes[field])
        self.counts["kept edits"] += len(thing.hotfixes)
        thing.doubtful, thing.changed = set(), set()

    def _decide_something(self) -> None:
        """As a person would, from the report of a Sync that asks for a decision."""
        syncs = [body for body in self._feed.live.values() if body["kind"] == "Sync"]
        for sync in (each for each in syncs if _asks(each, self._team.head)):
            name = sync["metadata"]["name"]
            entries = {entry["id"]: entry for entry in self._report_of(name).get("objects", ())}
            for id in sync["status"]["conflicting"]:
                thing = self._repository.thing_named(id.partition("/")[0].partition(".")[0], id.rpartition("/")[2])
                if thing and id in entries and entries[id]["action"] == "held":
                    self._decide(name, thing, entries[id])
                    return
            time.sleep(1)  # it is about a child, which is asked in its turn

    def _decide(self, sync: str, thing: Thing, entry: Json) -> None:
        paths = [conflict["field"] for conflict in entry["conflicts"]]
        contested = {thing.path(field): field for field in thing.changed & thing.hotfixes.keys()}
        is_moving = thing is self._repository.generated and self._team.rearranged
        if is_moving and len(paths) > 1 and contested.keys() >= set(paths):  # only all at once, as the docs say
            options, fields = ["--take", "live"], None
        elif paths and (path := self._chance.choice(paths)) in contested:
            options = ["--take", self._chance.choice(["git", "live"]), "--field", path]
            fields = [contested[path]] if options[1] == "git" else None
        elif not paths and (thing.hotfixes or thing in self._team.replaced):
            options, fields = ["--take", "git"], []
        else:
            time.sleep(2)  # nobody has given cause for it, so it has to end by itself
            return
        self._feed.add(f"resolve {sync} {entry['id']} {' '.join(options)}, since: {entry['reason']}")
        if fields is not None:
            self._team.give_up(thing, *fields)
        self._commanded.add(sync)
        self._command("resolve", sync, entry["id"], *options)
        self.counts["resolves"] += 1
        if self.counts["resolves"] > _MOST_DECISIONS:
            raise Violation(f"no convergence: {entry['id']} is held however often it is resolved")

    def _report_of(self, sync: str) -> Json:
        return json.loads(self._command("status", sync, "-o", "json") or "{}")

    def _command(self, *words: str) -> str:
        result = self._rig.gitsync(*words, "-n", HOME, timeout=600)
        self._feed.published.append((f"the output of `{words[0]}`", result.output.encode()))
        if "Traceback" in result.output or "a bug in gitsync" in result.output:
            raise Violation(repr(result))
        return result.stdout

    def _secrets(self) -> dict[str, str]:
        found = {self._mark: "a value from SOPS", age_key().secret: "the key of SOPS"}
        for fact in self._feed.history.in_order():
            if isinstance(fact, Seen) and fact.id == oracle.PASSWORDS:
                found |= {value: f"the {key}" for key, value in oracle.passwords_in(fact.body).items()}
        return found

    def _log(self) -> list[str]:
        logs = [(place, text) for place, text in self._traces.kept(self.began) if place.startswith("the log")]
        lines = ((place, line) for place, text in logs for line in text.decode().splitlines() if self._name in line)
        return sorted((_brief(place, line) for place, line in lines), key=lambda line: line[:8])

    def _story(self) -> list[str]:
        self._traces.collect()
        told = filter(None, map(self._told, self._feed.history.in_order()))
        steps = [line for line, _ in itertools.groupby(told)]
        return [*steps, "The end of its log:", *self._log()[-_LOG_LINES:]]

    def _told(self, fact: Fact) -> str:
        match fact:
            case Seen(body) if body["kind"] == "Sync" and not fact.is_deletion:
                status = body.get("status", {})
                return f"    {fact.id}: {status.get('phase')} at {status.get('applied', {}).get('commit', '')[:7]}"
            case Seen(body):
                labels = body["metadata"].get("labels", {})
                by = f"{oracle.sync_of(body)} {labels.get('gitsync.dev/write')}"
                what = "is deleted" if fact.is_deletion else f"{self._repository.read(body)[1] or ''} [{by}]"
                return f"    {fact.version} {fact.id} {what}"
            case Hotfix():
                return f"hotfix {fact.stem}.{fact.field}={fact.value}"
            case GivenUp(hotfix):
                return f"  which may end {hotfix.stem}.{hotfix.field}={hotfix.value}"
            case Settled():
                return "all has settled"
        return fact if isinstance(fact, str) else ""

    def clear_away(self) -> None:
        """So that the last sequence of a long run costs what the first one did."""
        rig = self._rig
        syncs = [self._name, *(f"{self._name}-child{n + 1}" for n in range(self._repository.child_number))]
        for name in syncs:
            rig.attempt("DELETE", url_of("Sync", HOME, name))
        for kind in ("ConfigMap", "Secret", "Deployment", "Job"):
            rig.attempt("DELETE", url_of(kind, self._name), {"propagationPolicy": "Background"})
        for label in ("gitsync.dev/state-of", "gitsync.dev/sync-name"):
            rig.attempt("DELETE", f"{url_of('Secret', HOME)}?labelSelector={label}+in+({','.join(syncs)})")
        shutil.rmtree(rig.repositories / self._name, ignore_errors=True)


def _asks(sync: Json, head: str) -> bool:
    status = sync.get("status", {})
    is_leaving = "gitsync.dev/dropped" in sync["metadata"].get("annotations", {})
    return bool(status.get("conflicting")) and (is_leaving or status.get("applied", {}).get("commit") == head)


def _counted_as(fact: Fact) -> str:
    if isinstance(fact, Seen) and fact.body["kind"] == "Job":
        return "" if fact.body["status"] or fact.is_deletion else "hooks"
    if isinstance(fact, Seen):
        return "deleted" if fact.is_deletion else ""
    return {Committed: "commits", Hotfix: "hotfixes"}.get(type(fact), "")


def _brief(place: str, line: str) -> str:
    values = " ".join(map(str, json.loads(line).values())) if line.startswith("{") else line
    return f"{values[11:19]} {place.split()[-1]}{values[20:]}".replace(f"{HOME}/", "")
