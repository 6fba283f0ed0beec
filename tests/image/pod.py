"""Runs a container of an image with buildah, as a kubelet would run the pod that a Deployment describes."""

import json
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from gitsync.model.jsondata import Json
from gitsync.tools import process
from tests.support.control_plane import ControlPlane
from tests.support.git_servers import succeed
from tests.support.processes import descendants

# In the image, /var/run is a link to /run, which buildah would follow outside the container.
_SERVICE_ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"
_BUILDAH = ("buildah", "--storage-driver=vfs")  # as in .ci/build-image


def _buildah(*arguments: str) -> str:
    done = process.run([*_BUILDAH, *arguments], timeout=900)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


class Container:
    def __init__(self, name: str) -> None:
        self._name = name
        self.config = json.loads(_buildah("inspect", name))["OCIv1"]["config"]
        self.root = Path(_buildah("mount", name))

    def output(self, *arguments: str) -> str:
        """Of the entry point with these arguments, as from `docker run`."""
        return succeed(*self._argv([], arguments)).decode()

    @contextmanager
    def as_pod(self, deployment: Json, plane: ControlPlane, folder: Path) -> Iterator["Pod"]:
        """With the Deployment's user, arguments, variables and volumes, and its ServiceAccount's token."""
        spec, namespace = deployment["spec"]["template"]["spec"], deployment["metadata"]["namespace"]
        [container], security, server = spec["containers"], spec["securityContext"], urlsplit(plane.url)
        token = plane.kubectl("-n", namespace, "create", "token", spec["serviceAccountName"]).stdout.strip()
        account = folder / "account"
        account.mkdir(parents=True)
        for name, text in {"token": token, "ca.crt": plane.ca_file.read_text(), "namespace": namespace}.items():
            (account / name).write_text(text)

        options = [f"--user={security['runAsUser']}:{security['runAsGroup']}", "--cap-drop=ALL"]
        options.append(f"--volume={account}:{_SERVICE_ACCOUNT}:ro")
        for mount in container["volumeMounts"]:
            (volume := folder / mount["name"]).mkdir()
            volume.chmod(0o777)  # as an emptyDir is
            options.append(f"--volume={volume}:{mount['mountPath']}")
        variables = {each["name"]: each["value"] for each in container["env"]}
        variables |= {"KUBERNETES_SERVICE_HOST": server.hostname, "KUBERNETES_SERVICE_PORT": server.port}
        options += [f"--env={name}={value}" for name, value in variables.items()]

        argv, log = self._argv(options, container["args"]), folder / "log"
        with log.open("wb") as to, process.started(argv, stdout=to, stderr=to) as buildah:
            pod = Pod(buildah, log)
            try:
                yield pod
            finally:
                for pid in descendants(buildah.pid):  # buildah gives them a session of their own
                    os.kill(pid, signal.SIGKILL)
                print(pod.log)  # pytest shows it if the test failed

    def _argv(self, options: list[str], arguments: tuple[str, ...]) -> list[str]:
        return [
            *_BUILDAH,
            "run",
            "--isolation=chroot",
            *options,
            self._name,
            "--",
            *self.config["Entrypoint"],
            *arguments,
        ]


class Pod:
    def __init__(self, buildah: subprocess.Popen[bytes], log: Path) -> None:
        self._buildah, self._log = buildah, log

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def has_ended(self) -> bool:
        return self._buildah.poll() is not None

    @property
    def first_process(self) -> int:
        names = {pid: Path(f"/proc/{pid}/comm") for pid in descendants(self._buildah.pid)}
        return next(pid for pid, name in names.items() if name.exists() and name.read_text().strip() == "tini")

    def terminate(self) -> int:
        os.kill(self.first_process, signal.SIGTERM)
        return self._buildah.wait(60)


@contextmanager
def container_of(image: str) -> Iterator[Container]:
    name = _buildah("from", "--pull-never", image)
    try:
        yield Container(name)
    finally:
        _buildah("rm", name)
