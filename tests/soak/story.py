"""One Sync whose passes run in this process, and may be cut short at a chosen request."""

from gitsync.kube.client import Client
from tests.soak.in_process import InProcess
from tests.soak.kinds import ConfigMap
from tests.soak.proxy import refusal


class Story:
    def __init__(self, sequence, proxy, side=""):
        self.cluster, self._proxy, plane = sequence.cluster, proxy, sequence.cluster.plane
        self.namespace, self.remote = sequence.namespace, sequence.remote
        proxied, direct = (Client.load(str(plane.kubeconfig_for("gitsync", url=url))) for url in (proxy.url, ""))
        self._passes = InProcess(sequence, proxied, direct, watched=True, side=side)

    def id(self, kind, name):
        return f"{kind}/{self.namespace}/{name}"

    def commit(self, *objects):
        self.remote.commit({f"{each['metadata']['name']}.yaml": each for each in objects})

    def sync(self, tamper=lambda call: call.forward(), resolution=None):
        """Each object's entry by name, and the phase."""
        self._passes.watch()
        with self._proxy.serving(tamper):
            report = self._passes.run(resolution)
        return {"phase": report["phase"]} | {entry["id"].rpartition("/")[2]: entry for entry in report["objects"]}

    def die_after(self, request):
        """No later request lands, and the next pass remembers nothing."""
        dead = []

        def tamper(call):
            if dead:
                return refusal(500, "InternalError", "dead")
            dead.extend([call] * (str(call) == request))
            return call.forward()

        self.sync(tamper)
        assert dead
        self.restart()

    def restart(self, **options):
        self._passes.restart(**options)


def immutable(story, name, value, **annotations):
    body = ConfigMap().body(story.namespace, name, {"a": value}) | {"immutable": True}
    body["metadata"]["annotations"] = {"gitsync.dev/recreate": "true", **annotations}
    return body
