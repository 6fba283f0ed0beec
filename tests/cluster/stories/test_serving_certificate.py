"""Story 2: a serving certificate changes, and whatever serves it follows."""

import ssl

import pytest

from tests.support.git_servers import self_signed
from tests.support.stories import Story


@pytest.fixture
def story(gitsync, kube, repo, ns):
    return Story(gitsync, kube, repo, ns, "2-serving-certificate", "edge-gateway")


def test_the_deployment_rolls_once_for_each_new_certificate(story, kube, audit, ns, eventually):
    def issue(serial):
        data = {"tls.crt": f"certificate {serial}", "tls.key": f"key {serial}"}
        metadata = {"name": "gateway-tls", "namespace": ns}
        kube.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}, "issuer")

    def rolls_once(to_revision):
        eventually(lambda: audit.written(ns))
        story.sync("--wait")
        assert audit.written(ns) == [f"patch deployments/{ns}/gateway"]
        assert len(kube.list("ReplicaSet.apps", ns)) == to_revision
        audit.mark()

    issue(1)
    story.run()
    assert audit.written(ns) == [f"patch deployments/{ns}/gateway"]
    audit.mark()

    issue(2)
    rolls_once(to_revision=2)

    kube.delete(f"Secret/{ns}/gateway-tls")
    story.sync()
    assert audit.written(ns) == []
    issue(3)
    rolls_once(to_revision=3)

    kube.delete(f"Secret/{ns}/gateway-tls")
    issue(3)
    kube.annotate(f"Secret/{ns}/gateway-tls", "example.com/checked", "today")
    story.sync()
    assert audit.written(ns) == []


def test_gitsync_serves_its_own_new_certificate_and_ends_when_a_named_file_changes(story, tmp_path, eventually):
    certificate, key = self_signed(tmp_path)
    trust = tmp_path / "trust.pem"
    trust.write_text("one authority")
    controller = story.run("--tls-cert", certificate, "--tls-key", key, "--terminate-on-files", trust)

    def served():
        host, port = controller.address.split(":")
        return ssl.get_server_certificate((host, int(port)), timeout=30)

    first = served()
    assert first == certificate.read_text()
    self_signed(tmp_path)
    eventually(lambda: served() == certificate.read_text() != first)
    assert controller.running

    trust.write_text("another authority")
    ended = controller.wait()
    assert ended.status == 0, ended
    assert "Traceback" not in ended.output
