import pytest

from tests.support.gitea import Project, running_gitea


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with running_gitea(tmp_path_factory.mktemp("gitea")) as started:
        yield started


@pytest.fixture
def project(gitea, ns, repo):
    return Project(gitea, ns, repo)
