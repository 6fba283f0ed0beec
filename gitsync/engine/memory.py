"""What one Sync keeps between passes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gitsync.engine.backoff import Backoff
from gitsync.engine.foresight import Foresight
from gitsync.engine.holdings import Holdings
from gitsync.engine.pod_follower import PodFollower
from gitsync.kube.live import Live
from gitsync.masking.secrets import Secrets
from gitsync.model.desired import Capabilities, Desired
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.kinds import PolicySpec, RepoConfig
from gitsync.model.report import Entry
from gitsync.model.revision import Revision, Tree
from gitsync.plan.restarts import Content
from gitsync.plan.targets import Targets
from gitsync.render.checks import Checker
from gitsync.render.expander import Expander
from gitsync.render.reader import Reader
from gitsync.render.recording import RecordingTree
from gitsync.report.stored import standing, worth_storing
from gitsync.state.records import Record
from gitsync.state.store import State

_REVERT_WINDOW = 30.0
_ROLLOUT_WINDOW = 180.0


class Refusal(NamedTuple):
    revision: Revision
    error: GitsyncError
    inputs: frozenset[ObjectId]  # the live objects that its render had read


class LastRender(NamedTuple):
    """What the objects in memory were rendered from, apart from the live objects that the Sync watches."""

    tree: RecordingTree
    config: RepoConfig
    capabilities: Capabilities | None  # if a chart has asked for them
    asked_siblings: bool  # what it holds depends on another Sync's folder


@dataclass(eq=False)
class Memory:
    """What one Sync keeps between passes, so that a pass costs what changed and not what exists.

    Only the engine holds it. An object outside `pending` would be planned exactly as its entry says, so whatever could
    change its plan must put it back there. All but `state` is a cache, which a new process builds again.
    """

    sync: SyncId
    state: State
    live: Live
    pods: PodFollower = field(init=False)
    foreseen: Foresight = field(default_factory=Foresight, kw_only=True)
    targets: Targets = field(default_factory=lambda: Targets({}))
    pending: set[ObjectId] = field(default_factory=set)
    entries: dict[ObjectId, Entry] = field(default_factory=dict)  # how each object stands
    timers: dict[ObjectId, float] = field(default_factory=dict)
    users: dict[ObjectId, set[ObjectId]] = field(default_factory=dict)  # the workloads that use each input
    policies: tuple[PolicySpec, ...] = ()  # those by which the settled objects were merged

    reverts: Backoff[tuple[ObjectId, str]] = field(default_factory=lambda: Backoff(_REVERT_WINDOW))
    restarts: Backoff[ObjectId] = field(default_factory=lambda: Backoff(_ROLLOUT_WINDOW))
    firings: Backoff[str] = field(default_factory=lambda: Backoff(_ROLLOUT_WINDOW))

    trees: tuple[RecordingTree, ...] = ()  # of the last renders, the newest first
    last_render: LastRender | None = None  # of the last pass
    reader: Reader = field(default_factory=Reader)
    expander: Expander = field(default_factory=Expander)
    checker: Checker = field(default_factory=Checker)
    secrets: Secrets = field(default_factory=Secrets)
    gathered: Holdings = field(default_factory=Holdings)  # what `secrets` has been told of
    masked_at: int = -1  # the count of `secrets.changes` when all entries were last masked
    journal_masked_at: int = -1
    refusal: Refusal | None = None  # of the wanted revision, in the last pass
    rules_noted: Desired | None = None  # whose policies and Reactions the state holds
    outside_inputs: dict[ObjectId, tuple[str, Content]] = field(default_factory=dict)  # with their resourceVersion

    def __post_init__(self) -> None:
        self.pods = PodFollower(self.live.client)

    def commits_behind(self, id: ObjectId) -> set[str]:
        """Those that last changed a workload, and each of its inputs that git declares."""
        inputs = entry.inputs if (entry := self.entries.get(id) or self.state.get(id).entry) else ()
        return {record.changed_in for record in map(self.state.get, (id, *inputs)) if record.base}

    def recording(self, tree: Tree) -> RecordingTree:
        """The same one for the same Tree, since the caches then ask it nothing again."""
        found = next((each for each in self.trees if each.tree is tree), None) or RecordingTree(tree)
        # A refused revision and the last applied one are rendered by turns.
        self.trees = (found, *[each for each in self.trees if each is not found][:1])
        return found

    def unsettled_among(self, targets: Targets) -> set[ObjectId]:
        """Those that would be pending with these targets."""
        before, after = self.targets.by_id, targets.by_id
        changed = () if after is before else (id for id, target in after.items() if before.get(id) is not target)
        return {*changed, *(id for id in self.pending if id in after)}

    def retarget(self, targets: Targets) -> None:
        self.pending = self.unsettled_among(targets)
        self.targets = targets

    def read_inventory(self) -> None:
        """Ahead of a first pass, which will want nearly all of it."""
        known = ((id, record.version) for id, record in self.state.records.items())
        find = self.live.client.discovery.find
        self.live.load({id: version for id, version in known if version and find(*id.type, version)})

    def touch(self, ids: Iterable[ObjectId]) -> None:
        """These changed, so they and the workloads that use them need another look."""
        for id in ids:
            self.pending.add(id)
            self.pending.update(self.users.get(id, ()))

    def unsettle(self) -> None:
        self.pending.update(self.targets.by_id)

    def remember(self, id: ObjectId, entry: Entry | None, record: Record) -> None:
        stored = None
        if entry is None:
            self.entries.pop(id, None)
        else:
            self.entries[id] = entry = standing(entry)
            stored = worth_storing(entry)
            self._note_uses(entry)
        self.state.put(id, record if record.entry == stored else replace(record, entry=stored))

    def forget_unused(self, watched: Iterable[ObjectId]) -> None:
        """Stop following the objects that nothing refers to any more."""
        self.users = {}
        for entry in self.entries.values():
            if entry.inputs:
                self._note_uses(entry)
        self.outside_inputs = {id: known for id, known in self.outside_inputs.items() if id in self.users}
        self.live.retain({*self.targets.by_id, *self.state.records, *self.users, *watched})
        self.pods.retain(lambda id: id in self.entries and self.entries[id].health in ("progressing", "failed"))

    def _note_uses(self, entry: Entry) -> None:
        for input in entry.inputs:
            self.users.setdefault(input, set()).add(entry.id)
