"""What a pass is to apply, and what holds that back. A real pass and the preview of a command both ask here."""

from collections.abc import Callable
from dataclasses import replace

from gitsync.engine.access import Access
from gitsync.engine.holds import Holds, check_rollback
from gitsync.engine.origin import origin_of
from gitsync.engine.passes import is_release
from gitsync.engine.tracking import RefTracker
from gitsync.kube.errors import Unreachable
from gitsync.model.errors import GitsyncError
from gitsync.model.release import Hold, Wanted
from gitsync.model.requests import Request, RollbackRequest
from gitsync.model.revision import Revision
from gitsync.model.status import Rollback
from gitsync.state.records import Summary


class Chooser:
    def __init__(self, tracker: RefTracker) -> None:
        self._tracker = tracker
        self.holds = Holds(tracker.same)

    def choose(
        self,
        access: Access,
        request: Request,
        applied: Summary,
        *,
        fetch: float | None,
        is_command: bool,
        due_rollback: Rollback | None = None,
        renders_as_applied: Callable[[Revision], bool] = lambda _: False,
    ) -> tuple[Wanted, Hold | None]:
        """`renders_as_applied` may spare a render, by saying from memory that a revision changes nothing."""
        tracker, spec = self._tracker, access.sync.spec
        wanted = tracker.wanted(access, request, fetch, applied.commit)
        if due_rollback and due_rollback.ref_commit == applied.commit:
            return tracker.falling_back(access, wanted.head, due_rollback), None
        revision, has_new_spec = wanted.revision, applied.origin != origin_of(spec)

        def same(earlier: str, later: str) -> bool:
            return bool(revision and renders_as_applied(revision)) or tracker.same(access, earlier, later)

        def is_new() -> bool:
            """Going back is no new release, unless it takes something new along."""
            goes_back = not has_new_spec and tracker.goes_back(access, wanted, request, applied.commit)
            return not goes_back and is_release(revision, spec, applied, same)

        try:
            hold = self.holds.on(access, wanted, is_new, is_command=is_command)
        except Unreachable:
            raise
        except GitsyncError as error:
            return replace(wanted, revision=None, error=error), None
        if isinstance(request, RollbackRequest):
            check_rollback(access.sync, wanted, hold, has_new_spec=has_new_spec)
        return wanted, hold
