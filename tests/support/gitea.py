"""A real Gitea on loopback, with the users `ada` (who owns the repositories), `bot` and `eve`."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from gitsync.sandbox.ports import LOOPBACK, free_port
from gitsync.tools import process, programs
from tests.support.git_servers import is_listening, succeed
from tests.support.repo import Repo
from tests.support.waiting import eventually

_CONFIG = """
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{host}:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$100$32
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[oauth2]
JWT_SIGNING_ALGORITHM = ES256
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, url: str, password: str, folder: Path) -> None:
        self.url, self.password, self.folder = url, password, folder
        self._client = httpx.Client(base_url=f"{url}/api/v1", timeout=120)
        for user in ("bot", "eve"):
            account = {"username": user, "email": f"{user}@example.com", "password": password}
            self.call("POST", "/admin/users", account | {"must_change_password": False})
        scopes = ["write:repository", "write:issue", "read:user"]
        self.token = self.call("POST", "/users/bot/tokens", {"name": "gitsync", "scopes": scopes}, "bot")["sha1"]

    def call(self, method: str, path: str, body: Any = None, user: str = "ada") -> Any:
        response = self._client.request(method, path, json=body, auth=(user, self.password))
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if "json" in response.headers.get("Content-Type", "") else response.text


class Project:
    """A private repository of ada's that bot may write and eve may read. `repo` is ada's checkout."""

    def __init__(self, gitea: Gitea, name: str, repo: Repo) -> None:
        self.gitea, self.repo = gitea, repo
        self.url, self._name = f"{gitea.url}/ada/{name}.git", name
        gitea.call("POST", "/user/repos", {"name": name, "private": True, "default_branch": "main"})
        for user, permission in (("bot", "write"), ("eve", "read")):
            self.call("PUT", f"/collaborators/{user}", {"permission": permission})

    def call(self, method: str, path: str, body: Any = None, user: str = "ada") -> Any:
        return self.gitea.call(method, f"/repos/ada/{self._name}{path}", body, user)

    def remote(self, user: str = "ada", owner: str = "ada") -> str:
        return f"{self.gitea.url}/{owner}/{self._name}.git".replace("://", f"://{user}:{self.gitea.password}@")

    def push(self, files: Mapping[str, Any], branch: str = "main", *, start: str = "", owner: str = "ada") -> str:
        """Commits on `branch`, which begins at `start` if that is given."""
        if start or self.repo.git("branch", "--list", branch):
            self.repo.git("switch", "--quiet", *(["--force-create", branch, start] if start else [branch]))
        commit = self.repo.commit(files)
        self.repo.git("push", "--quiet", "--force", self.remote(owner, owner), f"HEAD:refs/heads/{branch}")
        return commit

    def open(self, head: str, base: str = "main", user: str = "ada") -> int:
        pull = {"head": head, "base": base, "title": "A change"}
        return eventually(lambda: self.call("POST", "/pulls", pull, user))["number"]

    def comments(self, number: int) -> list[dict[str, Any]]:
        return self.call("GET", f"/issues/{number}/comments")

    def statuses(self, commit: str) -> list[tuple[str, str]]:
        """Context and state, oldest first."""
        found = sorted(self.call("GET", f"/statuses/{commit}"), key=lambda status: status["id"])
        return [(status["context"], status["status"]) for status in found]


@contextmanager
def running_gitea(folder: Path) -> Iterator[Gitea]:
    port, password = free_port(), secrets.token_hex(12)
    (folder / "app.ini").write_text(_CONFIG.format(folder=folder, host=LOOPBACK, port=port))
    gitea, env = [programs.find("gitea"), "--config", folder / "app.ini"], {"HOME": str(folder), "USER": "git"}
    env["GOGC"] = "400"  # each push starts it three times, as a hook, and it then starts sooner
    log = folder / "gitea.log"
    with log.open("wb") as out, process.started([*gitea, "web"], stdout=out, stderr=out, env=env, cwd=folder) as child:
        eventually(lambda: child.poll() is not None or is_listening(port), 240)
        assert child.poll() is None, log.read_text()
        admin = ["--username", "ada", "--email", "ada@example.com", "--password", password, "--admin"]
        succeed(*gitea, "admin", "user", "create", *admin, "--must-change-password=false", env=env, cwd=folder)
        yield Gitea(f"http://{LOOPBACK}:{port}", password, folder)
