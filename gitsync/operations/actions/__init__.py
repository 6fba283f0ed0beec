"""A command in two steps, for the dashboard: first show what it would do, then do just that or nothing."""

from gitsync.model.errors import GitsyncError
from gitsync.model.ids import SyncId
from gitsync.model.journal import Deed
from gitsync.model.report import Report
from gitsync.operations import freezing, journal, writing
from gitsync.operations.actions.action import Action
from gitsync.operations.actions.previews import Fingerprint, preview
from gitsync.operations.caller import Caller
from gitsync.operations.capture import capture
from gitsync.operations.capture.editor import Allowed
from gitsync.operations.capture.result import Captured


class Changed(GitsyncError):
    reason = "ChangedSinceShown"


def carry_out(caller: Caller, id: SyncId, action: Action, shown: Fingerprint) -> Report | Captured:
    """Raises Changed, and does nothing, unless a preview made now has that fingerprint."""
    now = preview(caller, id, action)
    if now.fingerprint != shown and not _is_random(caller, id, action, shown, now.fingerprint):
        subject = f"{action.object}, its Sync or git" if action.object else "The Sync, its objects or git"
        raise Changed(f"{subject} has changed since the page was drawn, so nothing was done.")
    match action.verb:
        case "sync":
            return writing.sync(caller, id, {}, deed=Deed("sync", "asked for a pass"))
        case "resolve":
            return writing.resolve(caller, id, action.needed_object, action.take, action.field, seen=now.edition)
        case "capture":
            return _capture(caller, id, action)
        case "rollback":
            # With no commit, two people who agree at once would go back two releases.
            return writing.rollback(caller, id, now.commit or action.commit)
        case "freeze":
            return freezing.freeze(caller, id, action.seconds, action.text)
        case "thaw":
            return freezing.thaw(caller, id)
        case "suspend":
            return writing.suspend(caller, id)
        case "resume":
            return writing.resume(caller, id)
        case "note":
            return journal.note(caller, id, action.needed_object, action.text)


def _is_random(caller: Caller, id: SyncId, action: Action, shown: Fingerprint, now: Fingerprint) -> bool:
    """Whether only values differ that differ in every preview, so that no page could ever match them."""
    if now.grounds != shown.grounds:
        return False
    third = preview(caller, id, action).fingerprint
    return third.grounds == now.grounds and third.values != now.values


def _capture(caller: Caller, id: SyncId, action: Action) -> Captured:
    captured = capture(caller, id, action.object, None, {}, Allowed())
    if captured.proposal:
        try:
            journal.record(caller, id, Deed("capture", f"proposed {captured.proposal.url}"))
        except GitsyncError as error:
            captured.warnings.append(f"the pull request is open, but the journal could not be told: {error}")
    return captured
