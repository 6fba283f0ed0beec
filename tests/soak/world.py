"""The cluster and the git remote as a sequence uses them. Neither starts a process: a soak calls them too often."""

import hashlib
import json
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.soak.kinds import Json
from tests.support.api import RequestFailed
from tests.support.control_plane import ControlPlane


def url_of(id: str) -> str:
    kind, namespace, name = id.split("/")
    plural, _, group = kind.lower().partition(".")
    return f"{f'/apis/{group}' if group else '/api'}/v1/namespaces/{namespace}/{plural}s/{name}".rstrip("/")


class Cluster:
    """Requests as a person. They wait out a restart of the API server, and each is safe to repeat."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self._restarts = 0  # begun so far
        self.up = threading.Event()
        self.up.set()
        self._api = plane.api("person")
        self._passes, self._exclusive = 0, False
        self._changed = threading.Condition()
        self._deleted: dict[str, list[str]] = {}

    @contextmanager
    def undisturbed(self, *, exclusive: bool = False) -> Iterator[None]:
        """Around a pass. Only an `exclusive` one may restart the API server, so that no other sequence feels it."""
        with self._changed:
            self._changed.wait_for(lambda: not self._exclusive)
            self._exclusive = exclusive
            self._changed.wait_for(lambda: not (exclusive and self._passes))
            self._passes += 1
        try:
            yield
        finally:
            with self._changed:
                self._passes -= 1
                self._exclusive &= not exclusive
                self._changed.notify_all()

    def restart(self) -> None:
        self._restarts += 1
        self.up.clear()
        try:
            self.plane.restart_api_server()
        finally:
            self.up.set()

    def get(self, id: str) -> Json | None:
        """With no name in `id`, the list."""
        return self._request("GET", url_of(id), tolerated=404)

    def patch(self, id: str, patch: Json, manager: str = "kubectl-edit") -> Json:
        return self._request("PATCH", f"{url_of(id)}?fieldManager={manager}", patch)

    def create(self, id: str, body: Json, manager: str = "kubectl-create") -> Json:
        url = url_of(id).rpartition("/")[0]
        return self._request("POST", f"{url}?fieldManager={manager}", body, tolerated=409) or self.get(id)

    def ensure_namespace(self, name: str) -> None:
        self._request("POST", "/api/v1/namespaces", {"metadata": {"name": name}}, tolerated=409)

    def delete(self, id: str) -> None:
        self._request("DELETE", url_of(id), tolerated=404)
        self._deleted.setdefault(id.split("/")[1], []).append(id)

    def deleted(self, namespace: str) -> list[str]:
        return self._deleted.get(namespace, [])

    def _request(self, method: str, url: str, body: Json | None = None, tolerated: int = -1) -> Json | None:
        patch = "merge" if "gitsync.dev" in url.split("/") else "strategic-merge"
        content_type = f"application/{patch}-patch+json" if method == "PATCH" else "application/json"
        stale_connections = 20
        while True:
            self.up.wait()
            restarts = self._restarts
            try:
                reply = self._api.request(method, url, body, content_type)
            except RequestFailed as error:
                if restarts != self._restarts or not self.up.is_set():
                    continue
                if error.code == tolerated:
                    return None
                if error.code or not (stale_connections := stale_connections - 1):
                    raise
            else:
                return reply


class Remote:
    """A real bare repository, whose loose objects are written directly."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._head = ""
        self._commits = 0
        (path / "refs/heads").mkdir(parents=True)
        (path / "objects").mkdir()
        (path / "HEAD").write_text("ref: refs/heads/main\n")
        (path / "config").write_text("[core]\n\tbare = true\n")

    def commit(self, files: dict[str, Json | str], *, new_history: bool = False) -> str:
        """Returns its id. `new_history` is a force-push: no earlier commit is an ancestor of this one."""
        self._commits += 1
        who = f"Tester <tester@example.com> {1_700_000_000 + self._commits} +0000"
        parent = f"parent {self._head}\n" if self._head and not new_history else ""
        text = f"tree {self._tree(files)}\n{parent}author {who}\ncommitter {who}\n\nChange\n"
        self._head = self._store("commit", text.encode())
        (self.path / "next").write_text(self._head + "\n")
        (self.path / "next").replace(self.path / "refs/heads/main")  # a server may be reading it
        return self._head

    def _tree(self, files: dict[str, Json | str]) -> str:
        entries = b""
        for name in sorted({"".join(path.partition("/")[:2]) for path in files}):
            if name.endswith("/"):
                below = {path.removeprefix(name): body for path, body in files.items() if path.startswith(name)}
                mode, id = "40000", self._tree(below)
            else:
                text = files[name] if isinstance(files[name], str) else json.dumps(files[name], indent=1)
                mode, id = "100644", self._store("blob", text.encode())
            entries += f"{mode} {name.rstrip('/')}\0".encode() + bytes.fromhex(id)
        return self._store("tree", entries)

    def _store(self, kind: str, content: bytes) -> str:
        data = f"{kind} {len(content)}\0".encode() + content
        id = hashlib.sha1(data).hexdigest()
        file = self.path / "objects" / id[:2] / id[2:]
        file.parent.mkdir(exist_ok=True)
        if not file.exists():
            file.write_bytes(zlib.compress(data))
        return id
