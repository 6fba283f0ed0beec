"""How Syncs stand as of their last pass. No pass is run."""

from contextlib import suppress
from dataclasses import dataclass

from gitsync.kube.client import Client
from gitsync.kube.errors import ApiError
from gitsync.kube.lease import LEASES
from gitsync.model.errors import GitsyncError, Problem
from gitsync.model.ids import SyncId
from gitsync.model.journal import Event
from gitsync.model.report import Report
from gitsync.model.sync_object import SyncObject
from gitsync.operations.caller import Caller
from gitsync.operations.status.freshness import CONTROLLER_LEASES, Heartbeats, heartbeat_of
from gitsync.operations.status.rows import Row, row_of, rows_of
from gitsync.report.stored import last_report, report_of
from gitsync.state.store import State
from gitsync.state.syncs import get_sync, list_syncs


@dataclass(frozen=True)
class LastPass:
    row: Row
    stored: Report | None  # None if no pass is stored, or if `error` kept it from being read
    error: GitsyncError | None = None

    @property
    def report(self) -> Report:
        """The stored report, or else as much of one as the Sync's status gives."""
        standing, known = self.row.standing, self.row.status
        failed = standing.tone == "bad"
        phase = "Failed" if failed else "Suspended" if standing.label == "Suspended" else known.phase
        commit, errors = known.applied.commit if known.applied else "", (Problem(standing.explanation),) * failed
        return self.stored or Report(self.row.id, commit, phase or "Progressing", (), errors)


def status(caller: Caller, id: SyncId, context: str = "") -> LastPass:
    """`context` marks the row, if several clusters are shown together."""
    sync = get_sync(caller.client, id)
    row = row_of(sync, _heartbeats(caller, id.namespace), context)
    try:
        return LastPass(row, last_report(caller.client, sync))
    except GitsyncError as error:
        return LastPass(row, None, error)


def report_and_journal(client: Client, sync: SyncObject) -> tuple[Report | None, list[Event]]:
    """From one read of the state."""
    state = State(client, sync.id)
    state.load()
    state.journal.belong_to(sync.body["metadata"]["uid"])
    return report_of(state, sync), state.journal.everything()


def overview(caller: Caller, namespace: str, context: str = "") -> list[Row]:
    """The Syncs of `namespace`, or of all if that is empty, with the most urgent first."""
    syncs = list_syncs(caller.client, namespace)
    return rows_of(syncs, _heartbeats(caller, namespace) if syncs else None, context)


def relatives(caller: Caller, id: SyncId) -> list[Row]:
    """The Syncs among which to look for those below `id`: of every namespace, if the caller may list those."""
    for namespace in ("", id.namespace):
        with suppress(ApiError):
            return overview(caller, namespace)
    return []


def _heartbeats(caller: Caller, namespace: str) -> Heartbeats | None:
    try:
        now = caller.client.transport.server_time()
        return Heartbeats(dict(map(heartbeat_of, caller.client.list(LEASES, namespace, labels=CONTROLLER_LEASES))), now)
    except ApiError:
        return None
