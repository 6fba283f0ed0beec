"""Finding the hotfixes in an object that Flux or Argo CD has deployed, for which gitsync has no base."""

from gitsync.merge.evidence import Evidence
from gitsync.merge.findings import Finding, Kind, Situation
from gitsync.model import marks
from gitsync.model.caching import cached_property
from gitsync.model.fields import ABSENT, get
from gitsync.model.ids import SECRET
from gitsync.model.jsondata import Json, loads

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_NOBODY = "before-first-apply"  # the server's name for whoever wrote an object before it kept track


class Takeover:
    """A field changes hands when its value changes. So a value that differs from git's, and is still the other tool's,
    only lags behind git, and one that is somebody else's is an edit.
    """

    def __init__(self, situation: Situation, evidence: Evidence, live: Json) -> None:
        self._situation, self._evidence, self._live = situation, evidence, live

    def is_hotfix(self, found: Finding) -> bool:
        if not self._evidence.is_takeover or found.git is ABSENT:
            return False
        if found.live is ABSENT:
            return self._was_removed(found)
        managers = {each.name for each in self._evidence.owners.others(found.path)} - {_NOBODY}
        # A tool that applies a Secret's stringData goes on owning that, whatever becomes of the data.
        is_still_theirs = managers & marks.GITOPS_MANAGERS and self._situation.id.type != SECRET
        return found.kind is Kind.CONFLICT and bool(managers - marks.GITOPS_MANAGERS) and not is_still_theirs

    def _was_removed(self, found: Finding) -> bool:
        """Only a client-side apply leaves a trace of that. Otherwise it looks like a commit that was never applied."""
        was_applied = bool(found.git) and bool(self._applied) and get(self._applied, found.path) is not ABSENT
        return was_applied and self._evidence.stored_git(found.path) is not ABSENT

    @cached_property
    def _applied(self) -> object:
        try:
            return loads(marks.annotation(self._live, _LAST_APPLIED))
        except ValueError:
            return None
