"""Running a folder of sample-repo/stories/ as a Sync."""

from gitsync.kube.lease import lease_name
from gitsync.model.ids import SyncId
from gitsync.model.jsondata import Json, dig
from gitsync.model.marks import DEFAULT_NAMESPACE
from gitsync.model.paths import bundled
from tests.support.cli import Background, Gitsync, Result
from tests.support.kube import Kube
from tests.support.repo import Repo
from tests.support.waiting import eventually


class Story:
    """The folder, committed with its namespace renamed to the test's own, which is also the Sync's name."""

    def __init__(self, gitsync: Gitsync, kube: Kube, repo: Repo, ns: str, folder: str, namespace: str) -> None:
        self._gitsync, self._kube, self._repo, self._ns = gitsync, kube, repo, ns
        root = bundled("sample-repo") / "stories" / folder
        files = filter(lambda file: file.is_file(), root.rglob("*"))
        repo.commit({str(file.relative_to(root)): file.read_text().replace(namespace, ns) for file in files})

    def sync(self, *options: str, expect: int | None = 0) -> Result:
        """One whole pass. A running controller makes it, so whatever that still meant to write is written by then."""
        return self._gitsync("sync", self._ns, "--repo", self._repo, "-o", "json", *options, expect=expect)

    def run(self, *options: object) -> Background:
        """A controller that has made its first pass. It hardly ever polls, so what it does next is a reaction."""
        controller = self._gitsync.start("run", self._ns, "--repo", self._repo, "--interval", "1h", *options)
        eventually(lambda: not controller.running or self._is_leased())
        assert controller.running, controller.output
        self._gitsync("sync", self._ns, "--wait", expect=0)
        return controller

    @property
    def status(self) -> Json:
        return self._kube.get(f"Sync.gitsync.dev/{DEFAULT_NAMESPACE}/{self._ns}")["status"]

    def condition(self, name: str) -> Json:
        return {each["type"]: each for each in self.status["conditions"]}[name]

    def _is_leased(self) -> bool:
        name = lease_name(SyncId(DEFAULT_NAMESPACE, self._ns))
        lease = self._kube.get(f"Lease.coordination.k8s.io/{DEFAULT_NAMESPACE}/{name}")
        return bool(dig(lease, "spec", "holderIdentity"))
