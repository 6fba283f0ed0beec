"""Writing kept edits back into the files that they came from."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from gitsync.engine.access import Access
from gitsync.engine.dry_run import DryRun
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.outcome import KeptEdit
from gitsync.model.progress import Progress
from gitsync.operations.caller import Caller
from gitsync.operations.capture.acceptance import Server
from gitsync.operations.capture.capturing import Capture
from gitsync.operations.capture.editor import Allowed
from gitsync.operations.capture.family import Family, home_of, own_revision
from gitsync.operations.capture.result import Captured
from gitsync.operations.capture.work_tree import Checkout, save
from gitsync.state.syncs import get_sync


def capture(
    caller: Caller,
    id: SyncId,
    only: ObjectId | None,
    checkout: Checkout | None,
    forge_settings: Mapping[str, bytes],
    allowed: Allowed,
    flags: tuple[str, ...] = (),
    *,
    is_preview: bool = False,
) -> Captured:
    """Writes the edits of `only`, or of all objects, into `checkout`. Without one, it opens a pull request.

    `flags` go into each command that it suggests. A preview finds out the same, and writes nothing.
    """
    sync = get_sync(caller.client, id)
    access, home = Access(sync, caller.client, caller.trusted_namespace), home_of(caller, sync)
    if home is None and sync.spec.repo and checkout and checkout.is_named:
        home = access  # the folder holds the files that its artifact is built from
    dry_run = DryRun(sync, caller.client, caller.trusted_namespace)
    with ExitStack() as stack:
        if home is None:  # nothing can be written, and each edit gets its reason
            revision = own_revision(access)
        elif checkout:
            revision = checkout.revision
        else:
            from gitsync.operations.capture.pull_request import propose  # the forges are slow to import
            from gitsync.operations.forge import feeding_branch, forge_of

            forge = stack.enter_context(forge_of(home, forge_settings))
            remote = home.forge_remote(forge.api_url)
            revision = feeding_branch(remote, home.sync.spec.ref, "use --dir to capture into a checkout")
        only = only and caller.find_object(only)
        if not (edits := dry_run.kept_edits(only)):
            return Captured(id, only, [], [], None, [])
        family = Family(caller, home or access, revision, allowed, flags, (sync, dry_run), has_files=bool(home))
        work, proposal = drafted(edits, family, access, dry_run, caller.progress), None
        if work.draft.changed and not is_preview:
            if checkout:
                save(work.draft, checkout.root)
            else:
                proposal = propose(forge, remote, id, revision, work.draft, work.results)
    return Captured(id, only, work.results, sorted(work.draft.changed), proposal, work.warnings)


def drafted(edits: Sequence[KeptEdit], family: Family, access: Access, dry_run: DryRun, progress: Progress) -> Capture:
    """Its results and warnings are masked."""
    server = Server(access.client, dry_run.mask)
    work = Capture(family.editor(access.sync), server.objection)
    work.add(edits, progress)
    work.results, work.warnings = dry_run.mask.shown(work.results), dry_run.mask.shown(work.warnings + server.warnings)
    return work
