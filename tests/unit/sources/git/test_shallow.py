"""A first fetch brings only the wanted commit, and whatever needs more history gets it."""

import shutil

import pytest

from gitsync.sources.git import listing
from gitsync.sources.git.changes import merged, proposed_on, push_branch
from gitsync.sources.opening import open_source
from gitsync.tools import process
from tests.support.git_servers import GitHttp, public, ssh_key


@pytest.fixture
def history(repo):
    """Four commits on main, the first two tagged, and a fifth on `topic`, which forks from the first."""
    commits = [repo.commit({"a": str(number)}, f"Release {number}") for number in range(4)]
    repo.tag("v1.0.0", commits[0])
    repo.tag("v1.1.0", commits[1], message="annotated")
    repo.git("switch", "--quiet", "--create", "topic", commits[0])
    commits.append(repo.commit({"b": "topic"}))
    repo.git("switch", "--quiet", "main")
    return commits


def fetched(url, ref=""):
    remote = open_source(str(url), ref, ambient=True)
    remote.fetch()
    return remote


def stored(remote):
    """The commits in the mirror."""
    lines = remote.mirror.output("cat-file", "--batch-all-objects", "--batch-check").decode().splitlines()
    return {line.split()[0] for line in lines if " commit " in line}


def content(revision):
    return revision.tree.read(["a"])["a"].decode()


@pytest.mark.parametrize(("ref", "number"), [("", 3), ("topic", 4), ("v1.0.0", 0), ("semver:1.x", 1), ("{2}", 2)])
def test_a_first_fetch_brings_only_the_wanted_commit(repo, history, ref, number):
    remote = fetched(repo, ref := ref.format(*history))
    assert remote.resolve(ref).commit == history[number]
    assert stored(remote) == {history[number]}


def test_polls_keep_the_followed_refs_at_hand_for_when_git_is_down(repo, history):
    remote = fetched(repo)
    remote.follow("semver:1.x")
    newer = [repo.commit({"a": "4"}), repo.commit({"a": "5"})]
    repo.tag("v1.2.0", history[2])
    remote.fetch()
    repo.path.rename(repo.path.with_name("away"))
    assert stored(remote) == {history[2], history[3], *newer}
    assert [content(remote.resolve(ref)) for ref in ("", "semver:1.x", history[3], newer[0][:8])] == list("5234")
    assert remote.precedes(history[3], newer[1]) and remote.revision(history[0]) is None


def test_an_earlier_commit_comes_alone_by_its_full_id_and_with_all_history_by_a_short_one(repo, history):
    remote = fetched(repo)
    earlier = remote.revision(history[1])
    assert (content(earlier), earlier.author, earlier.message) == ("1", "Tester <tester@example.com>", "Release 1\n")
    assert stored(remote) == {history[1], history[3]}
    assert content(remote.resolve(history[2][:7])) == "2" and stored(remote) == set(history)


def test_an_earlier_commit_is_still_read_after_the_mirror_was_rebuilt_without_it(repo, history):
    remote = fetched(repo)
    earlier = remote.revision(history[1])
    shutil.rmtree(remote.mirror.path)
    remote.fetch()
    assert content(earlier) == "1"


def test_a_rollback_learns_which_commits_are_ancestors(repo, history):
    remote = fetched(repo)
    assert remote.precedes(remote.revision(history[0]).commit, history[3])
    assert not remote.precedes(history[4], history[3])


def test_a_review_finds_the_merge_base_of_a_branch_and_of_a_fork(repo, history):
    from_fork = repo.git("commit-tree", "-p", history[4], "-m", "Fork", f"{history[4]}^{{tree}}")
    repo.git("update-ref", "refs/pull/7/head", from_fork)
    remote = fetched(repo)
    assert merged(remote, history[3], history[4]).tree.read(["a", "b"]) == {"a": b"3", "b": b"topic"}
    shutil.rmtree(remote.mirror.path)
    remote.fetch()
    remote.fetch_ref("refs/pull/7/head")
    assert merged(remote, history[3], from_fork).tree.read(["a", "b"]) == {"a": b"3", "b": b"topic"}


def test_capture_pushes_from_one_commit_and_tells_a_proposal_on_an_older_base_from_a_persons_work(repo, history):
    with GitHttp(repo.path.parent) as server:
        remote = fetched(f"{server.url}/repo")
        proposal = push_branch(remote, history[3], {"a": b"hotfix"}, "gitsync/shop", "Capture")
        assert repo.git("rev-parse", "gitsync/shop^") == history[3] and stored(remote) == {history[3], proposal}

        base = repo.commit({"c": "newer"})
        shutil.rmtree(remote.mirror.path)
        remote.fetch()
        assert proposed_on(remote, "gitsync/shop", base) == (proposal, "", False)
        assert proposed_on(remote, "topic", base).has_others


def test_a_signed_tag_is_verified_on_its_one_commit(repo, history, tmp_path):
    key = ssh_key(tmp_path / "key")
    repo.git("-c", "gpg.format=ssh", "-c", f"user.signingKey={key}", "tag", "-s", "-m", "Signed", "v2.0.0", history[2])
    remote = fetched(repo, "semver:*")
    assert remote.resolve("semver:*", {"key": public(key)}).verified and stored(remote) == {history[2]}


def test_a_server_that_hands_out_no_commit_by_its_id_gives_all_history(repo, history, tmp_path):
    (tmp_path / "home/.gitconfig").write_text("[protocol]\nversion = 0\n")
    remote = fetched(repo)
    assert stored(remote) == {history[3]}
    assert content(remote.revision(history[2])) == "2" and stored(remote) == set(history)


def plain_file(path):
    """Serving a repository's files as they are is git's dumb protocol, which knows no shallow fetch."""
    return (200, {}, path.read_bytes()) if path.is_file() else (404, {}, b"")


@pytest.mark.parametrize("was_shallow", [False, True])
def test_a_server_without_shallow_fetches_gives_all_history(repo, history, was_shallow):
    with GitHttp(repo.path) as server:
        remote = open_source(f"{server.url}/.git", ambient=True)
        if was_shallow:
            remote.fetch()
        server.answer = lambda asked: plain_file(repo.path / asked.path.lstrip("/"))
        for text in ("4", "5"):
            commit = repo.commit({"a": text})
            repo.git("update-server-info")
            remote.fetch()
            assert (remote.resolve("").branch, content(remote.resolve(""))) == ("main", text)
        assert merged(remote, commit, history[4]).tree.read(["a", "b"]) == {"a": b"5", "b": b"topic"}


def test_a_poll_does_not_list_the_refs_of_many_pull_requests_each_time(repo, history, monkeypatch):
    monkeypatch.setattr(listing, "_MANY_OTHER_REFS", 10)
    pulls = "".join(f"create refs/pull/{number}/head {history[4]}\n" for number in range(20))
    process.run(["git", "update-ref", "--stdin"], timeout=60, stdin=pulls.encode(), cwd=repo.path)
    with GitHttp(repo.path.parent) as server:
        remote = fetched(f"{server.url}/repo")
        server.requests.clear()
        commit = repo.commit({"a": "4"})
        remote.fetch()
        listings = [asked.body for asked in server.requests if b"ls-refs" in asked.body]
        assert remote.resolve("").commit == commit and listings and all(b"ref-prefix" in each for each in listings)

        repo.git("branch", "--move", "main", "trunk")
        remote.fetch()
        assert remote.resolve("").branch == "trunk"
