"""Asking a remote for its branches and tags, which fetches no commit."""

import math
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from gitsync.sources.git.connection import Connection
from gitsync.sources.git.refs import BRANCHES, Refs, is_ref_name

_MANY_OTHER_REFS = 1000
_HEAD_SECONDS = 600
_LISTED = re.compile(r"^([0-9a-f]{40}|[0-9a-f]{64})\t(HEAD|refs/(?:heads|tags)/.+)$", re.M)
_HEAD_BRANCH = re.compile(r"^ref: (.+)\tHEAD$", re.M)


class Lister:
    """git tells HEAD only together with every other ref, and a forge keeps a ref for each pull request there ever was.

    So a remote that has very many of those is asked for its default branch only now and then.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._head_branch = ""
        self._head_known_until = -math.inf

    def refs(self) -> Refs:
        if time.monotonic() < self._head_known_until:
            ids = _ids_in(self._listing("--heads", "--tags"))
            if head := ids.get(BRANCHES + self._head_branch):
                return Refs(ids, head, self._head_branch)
        listing = self._listing("--symref")
        ids = _ids_in(listing)
        head = ids.pop("HEAD", "")
        self._head_branch = _branch_at(head, ids, _HEAD_BRANCH.findall(listing))
        others = listing.count("\n") - listing.count("\trefs/heads/") - listing.count("\trefs/tags/")
        self._head_known_until = time.monotonic() + _HEAD_SECONDS if others > _MANY_OTHER_REFS else -math.inf
        return Refs(ids, head, self._head_branch)

    def _listing(self, *options: str) -> str:
        # In no repository, so that a damaged mirror cannot look like a fault of the remote.
        result = self._connection.run(Path(os.devnull), ["ls-remote", *options])
        if result.status:
            raise self._connection.failure("fetch", result.stderr)
        return os.fsdecode(result.stdout)


def _ids_in(listing: str) -> dict[str, str]:
    return {name: id for id, name in _LISTED.findall(listing) if is_ref_name(name)}


def _branch_at(head: str, ids: Mapping[str, str], told: list[str]) -> str:
    """If the server does not tell which branch HEAD is, it is the only one at that commit."""
    names = [name for name in told or ids if name.startswith(BRANCHES) and ids.get(name) == head]
    return names[0].removeprefix(BRANCHES) if len(names) == 1 else ""
