import pytest

from tests.support.chart_servers import path_with
from tests.support.cli import Result


@pytest.fixture
def sync(gitsync, repo, ns, audit):
    """Commits the files, if any, and makes one pass. Afterwards `audit` holds that pass alone."""

    def one_pass(files: dict | None = None, *options: str, expect: int = 0) -> Result:
        if files:
            repo.commit(files)
        audit.mark()
        return gitsync("sync", ns, "--repo", repo, "--target-namespace", ns, "-o", "json", *options, expect=expect)

    return one_pass


@pytest.fixture(params=["helm3", "helm4"])
def helm(request, gitsync) -> str:
    gitsync.env["PATH"] = path_with(request.param)
    return request.param
