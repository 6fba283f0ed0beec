import threading
from collections.abc import Callable, Iterator

import pytest

from gitsync.kube.client import Client
from gitsync.kube.watch import Watch
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId
from tests.support.kube import Kube
from tests.support.kube_objects import config_map, widget, widget_crd
from tests.support.waiting import eventually

CONFIG_MAPS = ("", "ConfigMap")


class Mirror:
    """What a watch has told, by name."""

    def __init__(self, client: Client, type: tuple[str, str], namespace: str, **options) -> None:
        self.objects, self.errors, self.lists = {}, [], 0
        callbacks = {"on_list": self._listed, "on_event": self._changed, "on_error": self.errors.append}
        self.watch = Watch(client, type, namespace, **callbacks, **options).start()

    def _listed(self, items) -> None:
        self.objects, self.lists = {item["metadata"]["name"]: item for item in items}, self.lists + 1

    def _changed(self, body, deleted) -> None:
        self.objects = {**self.objects, body["metadata"]["name"]: body}
        if deleted:
            del self.objects[body["metadata"]["name"]]

    def shows(self, *names: str) -> None:
        eventually(lambda: self.watch.healthy and set(self.objects) - {"kube-root-ca.crt"} == set(names))


@pytest.fixture
def follow() -> Iterator[Callable[..., Mirror]]:
    mirrors = []
    yield lambda *args, **options: mirrors.append(Mirror(*args, **options)) or mirrors[-1]
    for mirror in mirrors:
        mirror.watch.stop()


def test_a_metadata_watch_keeps_no_values_and_stops_promptly(client, kube, ns, follow):
    def secret(name: str) -> dict:
        metadata = {"namespace": ns, "name": name, "annotations": {"last-applied": "marker"}}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"marker": "bWFya2Vy"}}

    kube.apply(secret("listed"))
    before = set(threading.enumerate())
    mirror = follow(client, ("", "Secret"), ns)
    [thread] = [each for each in set(threading.enumerate()) - before if each.name.startswith("watch")]
    mirror.shows("listed")
    kube.apply(secret("added"))
    mirror.shows("listed", "added")
    assert "marker" not in str(mirror.objects)
    assert str(ObjectId.of(mirror.objects["added"])) == f"Secret/{ns}/added"
    kube.delete(f"Secret/{ns}/listed")
    mirror.shows("added")
    mirror.watch.stop()
    eventually(lambda: not thread.is_alive(), timeout=30)  # well before a bookmark would wake it
    assert mirror.errors == []


def test_a_silent_connection_is_replaced_and_nothing_is_missed(proxied, proxy, kube, ns, follow):
    mirror = follow(proxied, CONFIG_MAPS, kube.namespace(ns), metadata_only=False, silence=1)
    mirror.shows()
    proxy.mute()
    kube.apply(config_map(ns, "unheard", a="1"))
    mirror.shows("unheard")
    assert mirror.objects["unheard"]["data"] == {"a": "1"}


def test_a_410_inside_a_200_leads_to_a_new_list(proxied, proxy, kube, ns, follow):
    kube.apply(config_map(ns, "old"))
    proxy.fail("watch=", "expire")
    mirror = follow(proxied, CONFIG_MAPS, ns)
    eventually(lambda: mirror.lists == 2)
    kube.apply(config_map(ns, "new"))
    mirror.shows("old", "new")
    assert mirror.errors == []


def test_a_403_backs_off_until_the_right_is_granted(plane, kube, ns, follow, audit):
    kube.apply(config_map(ns, "web"))
    mirror = follow(Client.load(str(plane.service_account_kubeconfig(ns, "default")), None), CONFIG_MAPS, ns)
    eventually(lambda: len(mirror.errors) >= 3)
    assert (mirror.errors[0].reason, mirror.watch.healthy) == ("Forbidden", False)
    plane.kubectl("-n", ns, "create", "rolebinding", "view", "--clusterrole=view", f"--serviceaccount={ns}:default")
    mirror.shows("web")
    assert len(audit.requests(f"system:serviceaccount:{ns}:default")) < 20


def test_a_watch_follows_a_crd_that_comes_and_goes(client, kube, ns, follow):
    mirror = follow(client, (f"{ns}.example.com", "Widget"), kube.namespace(ns))
    for name in ("first", "second"):
        eventually(lambda: mirror.errors and not mirror.watch.healthy and mirror.objects == {})
        for _ in range(12):  # false alarms must not put off the try that counts
            errors = len(mirror.errors)
            mirror.watch.retry_now()
            eventually(lambda errors=errors: len(mirror.errors) > errors)
        client.discovery.refresh()
        crd = kube.apply(widget_crd(ns))
        eventually(lambda name=name: created(kube, widget(ns, name)))
        mirror.watch.retry_now()
        eventually(lambda: mirror.watch.healthy, 20)  # well before the longest pause has passed
        mirror.shows(name)
        kube.delete(ObjectId.of(crd))
        eventually(lambda crd=crd: not kube.get(ObjectId.of(crd)))


def created(kube: Kube, body: dict) -> bool:
    try:
        return bool(kube.apply(body))
    except GitsyncError:
        return False
