import pytest

from tests.soak.proxy import proxy_for
from tests.soak.sequence import Sequence
from tests.soak.story import Story
from tests.soak.world import Cluster
from tests.support.control_plane import ControlPlane


@pytest.fixture(scope="package")
def quiet_plane():
    """With no controllers, every change to an object is a person's or gitsync's. The soak also restarts it."""
    with ControlPlane(controllers=False, pods=False) as plane:
        yield plane


@pytest.fixture
def stories(quiet_plane, tmp_path):
    """Makes the Sync of one folder. All share a namespace and a repository."""
    cluster = Cluster(quiet_plane)
    sequence = Sequence(0, cluster, tmp_path, objects=1)
    with proxy_for(cluster) as proxy:
        yield lambda side="": Story(sequence, proxy, side)


@pytest.fixture
def story(stories):
    return stories()
