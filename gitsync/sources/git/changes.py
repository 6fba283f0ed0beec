"""Making commits in the mirror: the result of a pull request's merge, and a branch to propose."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gitsync.model.errors import GitsyncError, Problem, Refused, UsageError
from gitsync.model.revision import Revision
from gitsync.sources.git.refs import is_ref_name, not_found
from gitsync.sources.git.remote import Remote
from gitsync.tools.process import private_folder

_NAME, _EMAIL = "gitsync", "gitsync@gitsync.invalid"
_IDENTITY = {
    "GIT_AUTHOR_NAME": _NAME,
    "GIT_AUTHOR_EMAIL": _EMAIL,
    "GIT_COMMITTER_NAME": _NAME,
    "GIT_COMMITTER_EMAIL": _EMAIL,
}


def merged(remote: Remote, base: str, head: str) -> Revision:
    """What merging commit `head` into commit `base` would give, under head's id and message.

    Raises Refused, with reason MergeConflict, naming each file that git cannot merge.
    """
    remote.deepen()  # for the merge base
    ours, theirs = _needed(remote, base), _needed(remote, head)
    mirror = remote.mirror
    result = mirror.run("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours.commit, theirs.commit)
    tree, *conflicting = result.stdout.decode(errors="backslashreplace").strip("\0\n").split("\0")
    if result.status == 1 and tree:
        message = "git cannot merge this with the base branch; merge or rebase, and push again"
        raise Refused([Problem(message, path) for path in conflicting or [""]], reason="MergeConflict")
    if result.status:
        why = "it needs git 2.38 or newer" if "usage:" in result.stderr else mirror.connection.explained(result.stderr)
        raise GitsyncError(f"cannot merge {theirs.commit[:12]} into {ours.commit[:12]}: {why}", reason="MergeFailed")
    commit = _commit(remote, tree, [ours.commit, theirs.commit], "Merge", _IDENTITY)
    return replace(theirs, tree=_needed(remote, commit).tree)


class Proposed(NamedTuple):
    """What a branch holds beyond a base."""

    tip: str  # empty if there is no such branch
    tree: str = ""  # if it is one commit of ours, right on top of the base
    has_others: bool = False  # commits that gitsync did not make


def proposed_on(remote: Remote, branch: str, base: str) -> Proposed:
    """As of the last fetch."""
    if not (tip := remote.refs().ids.get(f"refs/heads/{branch}", "")):
        return Proposed("")
    remote.deepen()
    _needed(remote, tip)
    log = remote.mirror.output("log", "--format=%ce %T %P", f"{base}..{tip}").decode(errors="replace")
    ahead = [line.split(" ") for line in log.splitlines()]
    if any(words[0] != _EMAIL for words in ahead):
        return Proposed(tip, has_others=True)
    return Proposed(tip, ahead[0][1] if len(ahead) == 1 and ahead[0][2:] == [base] else "")


def push_branch(remote: Remote, base_commit: str, files: Mapping[str, bytes], branch: str, message: str) -> str:
    """Make `branch` one commit, which writes `files` on top of `base_commit`, and return its id.

    An earlier proposal on that branch is replaced; a person's commit on it never is.
    """
    if not is_ref_name(branch):
        raise UsageError(f"{branch!r} cannot be the name of a branch")
    remote.fetch()
    if branch == remote.refs().head_branch:
        raise UsageError(f"{branch} is the default branch; name another branch for the pull request")
    mirror, base = remote.mirror, _needed(remote, base_commit).commit
    tree = _tree_with(remote, base, files)
    tip, proposed_tree, has_others = proposed_on(remote, branch, base)
    if proposed_tree == tree:
        return tip
    if has_others:
        raise GitsyncError(
            f"the branch {branch} holds commits that gitsync did not make; merge or delete it, and try again",
            reason="PushFailed",
        )
    author = {name: os.environ[name] for name in ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL") if os.environ.get(name)}
    commit = _commit(remote, tree, [base], message, _IDENTITY | author)
    push = ["push", "--progress", "--no-follow-tags", "--no-signed", f"--force-with-lease=refs/heads/{branch}:{tip}"]
    result = mirror.connection.run(mirror.path, push, f"{commit}:refs/heads/{branch}")
    if result.status:
        raise mirror.connection.failure(f"push {branch} to", result.stderr)
    return commit


def _needed(remote: Remote, commit: str) -> Revision:
    revision = remote.revision(commit)
    if not revision:
        raise not_found(f"cannot get commit {commit!r} from {remote.address}")
    return revision


def _tree_with(remote: Remote, base: str, files: Mapping[str, bytes]) -> str:
    mirror = remote.mirror
    with private_folder() as folder:
        variables = {"GIT_INDEX_FILE": str(folder / "index"), "GIT_LITERAL_PATHSPECS": "1"}
        mirror.output("read-tree", base, variables=variables)
        for path, content in files.items():
            blob = mirror.output("hash-object", "-w", "--stdin", stdin=content).decode().strip()
            executable = mirror.output("ls-tree", base, "--", path, variables=variables).startswith(b"100755")
            entry = f"{'100755' if executable else '100644'},{blob},{path}"
            mirror.output("update-index", "--add", "--cacheinfo", entry, variables=variables)
        return mirror.output("write-tree", variables=variables).decode().strip()


def _commit(remote: Remote, tree: str, parents: list[str], message: str, identity: Mapping[str, str]) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    text = f"{message.rstrip()}\n".encode()
    return remote.mirror.output("commit-tree", *options, tree, stdin=text, variables=identity).decode().strip()
