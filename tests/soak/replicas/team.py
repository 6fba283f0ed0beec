"""What commits and people do in a sequence. None of it waits for gitsync."""

import hmac
import itertools
from random import Random

from tests.soak.kinds import Json, envelope
from tests.soak.replicas.history import Committed, GivenUp, Hotfix, Removed
from tests.soak.replicas.observer import Feed
from tests.soak.replicas.oracle import PASSWORDS, passwords_in, sync_of
from tests.soak.replicas.repository import HOME, Repository
from tests.soak.replicas.rig import WEBHOOK_KEY, Rig, url_of
from tests.soak.replicas.things import Thing
from tests.soak.world import Remote

_SIGNED = {"X-Hub-Signature-256": "sha256=" + hmac.digest(WEBHOOK_KEY.encode(), b"{}", "sha256").hex()}


class Team:
    def __init__(self, rig: Rig, feed: Feed, repository: Repository, chance: Random) -> None:
        self._rig, self._feed, self._repository, self._chance = rig, feed, repository, chance
        self._remote = Remote(rig.repositories / feed.name)
        self._numbers = itertools.count(1)
        self._focus = repository.things[0]
        self.head = ""
        self.replaced: set[Thing] = set()  # since all last settled
        self.rearranged = False  # since then, git has moved an app or renamed the child
        self._is_renamed = False

    def begin_round(self) -> None:
        """All has settled, so an edit can be undone with no doubt about what it goes back to."""
        self.replaced, self.rearranged, self._is_renamed = set(), False, False
        for thing in self._repository.things:
            for field in [field for field in thing.hotfixes if self._chance.random() < 0.2]:
                self.give_up(thing, field)
                self._feed.add(f"undo {thing.stem}.{field}")
                live = self._object_of(thing)
                while live and not self._write("PATCH", live, thing.patch(live, {field: thing.git.get(field)})):
                    live = self._object_of(thing)
                del thing.hotfixes[field]

    def step(self) -> None:
        """Half of the steps return to the object of the step before, which is what makes collisions."""
        if self._chance.random() < 0.5:
            self._focus = self._chance.choice(self._repository.things)
        steps = {
            self._change: 12,
            self._revert: 1,
            self._agree: 1,
            self._rename: 3,
            self._drop_or_restore: 3,
            self._move: 2,
            self._change_child: 2,
            self._edit: 14,
            self._replace: 2,
            self._delete: 1,
            self._delete_passwords: 2,
        }
        while True:
            [step] = self._chance.choices(list(steps), list(steps.values()))
            if step(self._focus):
                return

    def commit(self, what: str) -> bool:
        files = self._repository.files()
        self._feed.add(f"commit: {what}")
        self._feed.add(Committed(self._repository.wanted()))
        self.head = self._remote.commit(files)
        self._feed.add(f"  it is {self.head[:7]}")
        for replica in self._chance.sample(self._rig.replicas, 2):  # as a Service would, to any that is up
            if replica.ask(f"/hooks/{HOME}/{self._feed.name}", b"{}", **_SIGNED) is not None:
                break
        return True

    def give_up(self, thing: Thing, *fields: str) -> None:
        for field in thing.hotfixes.keys() & (fields or thing.hotfixes):
            self._feed.add(GivenUp(thing.hotfixes[field]))
            thing.doubtful.add(field)

    def _set(self, thing: Thing, git: dict[str, str], why: str) -> bool:
        thing.changed |= {field for field in git | thing.git if git.get(field) != thing.git.get(field)}
        thing.earlier, thing.git = thing.git, git
        return self.commit(f"{why} {thing.name} {git}")

    def _change(self, thing: Thing) -> bool:
        return self._set(thing, thing.git | {self._chance.choice(list(thing.git)): f"g{next(self._numbers)}"}, "change")

    def _revert(self, thing: Thing) -> bool:
        is_plain = thing.earlier.keys() == thing.git.keys() and all(v[0] == "g" for v in thing.earlier.values())
        return is_plain and thing.earlier != thing.git and self._set(thing, thing.earlier, "revert")

    def _agree(self, thing: Thing) -> bool:
        for field, hotfix in thing.hotfixes.items():
            if hotfix.value and "-" not in hotfix.value:
                self.give_up(thing, field)
                return self._set(thing, thing.git | {field: hotfix.value}, "agree with")
        return False

    def _rename(self, _: Thing) -> bool:
        """Once a round, and not beside a move: `was` names one earlier name, of the same Sync."""
        renamed = self._repository.renamed
        if self._is_renamed or self.rearranged or not self._repository.id_of(renamed):
            return False
        renamed.number += 1
        self._is_renamed = True
        return self.commit(f"rename to {renamed.name}")

    def _drop_or_restore(self, thing: Thing) -> bool:
        apps = self._repository.apps
        app = next((app for app in apps if app.is_dropped), next(app for app in apps if thing in app.things))
        app.is_dropped = not app.is_dropped
        return self.commit(f"{'drop' if app.is_dropped else 'restore'} {app.name}")

    def _move(self, thing: Thing) -> bool:
        app = next(app for app in self._repository.apps if thing in app.things)
        if self._is_renamed:
            return False
        app.in_child, self.rearranged = not app.in_child, True
        return self.commit(f"move {app.name} to the {'child' if app.in_child else 'root'}")

    def _change_child(self, _: Thing) -> bool:
        repository = self._repository
        if repository.has_child and not self._is_renamed and self._chance.random() < 0.5:
            repository.child_number, self.rearranged = repository.child_number + 1, True
            return self.commit(f"rename the child to {repository.syncs[1]}")
        repository.has_child = not repository.has_child
        return self.commit(f"{'restore' if repository.has_child else 'drop'} the child")

    def _object_of(self, thing: Thing) -> Json | None:
        """The one that a person would take, read afresh: the one that git names, or else the newest."""
        live = self._feed.live
        managed = (body for body in live.values() if not sync_of(body) or f"Sync/{sync_of(body)}" in live)
        found = [body for body in managed if self._repository.read(body)[0] == thing.stem]
        body = live.get(self._repository.id_of(thing)) or (found[-1] if found else None)
        return body and self._rig.attempt("GET", self._url(body))

    def _url(self, body: Json) -> str:
        return url_of(body["kind"], body["metadata"]["namespace"], body["metadata"]["name"])

    def _write(self, method: str, live: Json, body: Json) -> int:
        """The new version, or 0 if the object has changed since it was read."""
        metadata = {**body.get("metadata", {}), "resourceVersion": live["metadata"]["resourceVersion"]}
        manager = "kubectl-edit" if method == "PATCH" else "kubectl-replace"
        reply = self._rig.attempt(method, f"{self._url(live)}?fieldManager={manager}", body | {"metadata": metadata})
        return int(reply["metadata"]["resourceVersion"]) if reply else 0

    def _note(self, thing: Thing, values: dict[str, str | None], version: int) -> bool:
        for field, value in values.items() if version else ():
            thing.hotfixes[field] = Hotfix(thing.stem, field, value, version)
            self._feed.add(thing.hotfixes[field])
        return bool(version)

    def _edit(self, thing: Thing) -> bool:
        field, live = self._chance.choice(thing.editable), self._object_of(thing)
        # Values are copied once to their Chart's new Sync. A later edit to the old Secret only holds its deletion.
        if live is None or field in thing.hotfixes or (thing is self._repository.values and self.rearranged):
            return False
        value, roll = f"h{next(self._numbers)}", self._chance.random()
        if roll < 0.15 and thing.may_lack and field in thing.fields(live):
            value = None
        elif roll < 0.5 and thing is self._repository.config and (secret := self._feed.live.get(PASSWORDS)):
            value += "-" + passwords_in(secret)["password"]  # pasted where it does not belong
        return self._note(thing, {field: value}, self._write("PATCH", live, thing.patch(live, {field: value})))

    def _replace(self, thing: Thing) -> bool:
        """From a file of the person's own, so gitsync's labels go."""
        is_plain = thing in (self._repository.renamed, self._repository.sealed)
        if not is_plain or thing.hotfixes or not (live := self._object_of(thing)):
            return False
        values = {field: f"h{next(self._numbers)}" for field in thing.fields(live)}
        body = envelope(thing.kind, self._feed.name, live["metadata"]["name"]) | thing.patch(live, values)
        body["metadata"]["annotations"] = live["metadata"].get("annotations")
        self.replaced.add(thing)
        return self._note(thing, values, self._write("PUT", live, body))

    def _delete(self, thing: Thing) -> bool:
        live = None if thing is self._repository.values else self._object_of(thing)
        if live:
            self.give_up(thing)
        return self._remove(live)

    def _delete_passwords(self, _: Thing) -> bool:
        return self._remove(self._feed.live.get(PASSWORDS))

    def _remove(self, live: Json | None) -> bool:
        if live:
            self._feed.add(f"a person deletes {live['metadata']['name']}")
            self._feed.add(Removed(live["metadata"]["uid"]))
            self._rig.attempt("DELETE", self._url(live), {"preconditions": {"uid": live["metadata"]["uid"]}})
        return bool(live)
