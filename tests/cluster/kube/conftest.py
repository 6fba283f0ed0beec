from collections.abc import Iterator

import pytest

from gitsync.kube.client import Client
from tests.support.faulty_proxy import FaultyProxy


@pytest.fixture
def client(plane) -> Client:
    return Client.load(str(plane.kubeconfig_for("gitsync")), None)


@pytest.fixture
def proxy(plane) -> Iterator[FaultyProxy]:
    with FaultyProxy(plane) as started:
        yield started


@pytest.fixture
def proxied(proxy) -> Client:
    return Client.load(str(proxy.kubeconfig), None)
