from gitsync.kube.client import Client
from gitsync.model.paths import cache_dir
from gitsync.model.shape import Shape
from tests.support.kube_objects import widget_crd
from tests.support.waiting import eventually


def shape(client: Client, group: str, kind: str, path: str = "") -> Shape:
    found = client.shape(client.discovery.require(group, kind, max_age=0))
    for step in filter(None, path.split(".")):
        found = found.child("" if step == "*" else step)
    return found


def test_built_in_kinds_have_the_servers_list_keys(client):
    pod = shape(client, "apps", "Deployment", "spec.template.spec")
    container = pod.child("containers").child()
    assert pod.child("containers").keys == ("name",)
    assert container.child("ports").keys == ("containerPort", "protocol")
    assert container.child("ports").key_defaults["protocol"] == "TCP"
    assert container.child("args").keys == container.child("envFrom").keys == pod.child("tolerations").keys == ()
    assert container.child("resources").child("limits").child("cpu").quantity
    assert pod.child("nodeSelector").atomic
    assert shape(client, "apps", "Deployment", "spec.selector").atomic
    assert shape(client, "apps", "ControllerRevision", "data").atomic
    assert shape(client, "", "ConfigMap", "metadata.finalizers").keys == ("",)
    assert not shape(client, "", "ConfigMap", "data").atomic
    assert not shape(client, "", "PersistentVolume", "spec.claimRef").atomic  # overrides its type's atomic
    assert shape(client, "apiextensions.k8s.io", "CustomResourceDefinition", "spec.versions").keys == ()


def test_a_custom_kind_has_its_crds_shape_right_after_each_change(client, plane, kube, ns):
    item = {"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}}
    item["properties"]["zone"] = {"type": "string", "default": "a"}
    parts = {"type": "array", "items": item}
    size = {"x-kubernetes-int-or-string": True, "anyOf": [{"type": "integer"}, {"type": "string"}], "pattern": "^.*$"}
    spec = {"type": "object", "properties": {"parts": parts, "size": size}}
    kube.apply(widget_crd(ns, spec))
    group = f"{ns}.example.com"
    eventually(lambda: client.discovery.refresh() or client.discovery.find(group, "Widget"))
    assert shape(client, group, "Widget", "spec.parts").keys == ()
    assert shape(client, group, "Widget", "metadata.ownerReferences").keys == ("uid",)
    assert not shape(client, group, "Widget", "spec.size").quantity

    parts |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["zone", "id"]}
    client.apply(widget_crd(ns, spec))
    changed = shape(client, group, "Widget", "spec.parts")
    assert (changed.keys, changed.key_defaults) == (("id", "zone"), {"zone": "a"})

    def without_the_right_to_read_crds() -> bool:
        reader = Client.load(str(plane.service_account_kubeconfig(kube.namespace(ns), "default")), None)
        return shape(reader, group, "Widget", "spec.parts").keys == ("id", "zone")

    eventually(without_the_right_to_read_crds)


def test_shapes_come_from_the_disk_cache_unless_it_is_unusable(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def downloads_after_a_new_client() -> int:
        client = Client.load(str(proxy.kubeconfig), None)
        assert shape(client, "coordination.k8s.io", "Lease", "metadata.finalizers").keys == ("",)
        return proxy.count("hash=")

    assert [downloads_after_a_new_client(), downloads_after_a_new_client()] == [1, 1]
    [file] = cache_dir("schemas").iterdir()
    file.write_bytes(file.read_bytes().replace(b"finalizers", b"finalisers"))
    assert [downloads_after_a_new_client(), downloads_after_a_new_client()] == [2, 2]
    monkeypatch.setenv("XDG_CACHE_HOME", str(file))  # nothing can be written below a file
    assert downloads_after_a_new_client() == 3
