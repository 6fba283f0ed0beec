"""A real git repository to commit to."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gitsync.tools import process

_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Tester",
    "GIT_AUTHOR_EMAIL": "tester@example.com",
    "GIT_COMMITTER_NAME": "Tester",
    "GIT_COMMITTER_EMAIL": "tester@example.com",
}


class Repo:
    """Starts empty, on the branch `main`. `str(repo)` is its path, for `--repo`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def __str__(self) -> str:
        return str(self.path)

    def git(self, *args: str | Path) -> str:
        done = process.run(["git", *args], timeout=120, cwd=self.path, env=_ENVIRONMENT)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    def write(self, files: Mapping[str, Any]) -> None:
        """Text or bytes as they are; an object, or a list of objects, as documents; None deletes the file."""
        for name, content in files.items():
            file = self.path / name
            if content is None:
                file.unlink()
                continue
            if isinstance(content, dict | list):
                documents = content if isinstance(content, list) else [content]
                content = "---\n".join(json.dumps(each, indent=2, ensure_ascii=False) + "\n" for each in documents)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files: Mapping[str, Any] | None = None, message: str = "Change") -> str:
        """Writes the files, commits everything in the folder, and returns the full sha."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.head

    def replace(self, name: str, old: str, new: str, message: str = "Change") -> str:
        """Commits one replacement in one file."""
        text = (self.path / name).read_text()
        assert old in text, f"{name} does not hold {old!r}"
        return self.commit({name: text.replace(old, new)}, message)

    def tag(self, name: str, commit: str = "HEAD", message: str = "") -> None:
        """Creates or moves a tag, which is annotated if it has a message."""
        self.git("tag", "--force", *(["--message", message] if message else []), name, commit)

    @property
    def head(self) -> str:
        return self.git("rev-parse", "HEAD")
