import gc
import os
import shutil
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from gitsync.model.errors import GitsyncError, Refused
from gitsync.model.limits import FILE_BYTES
from gitsync.sources.git import cache, commits
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.commits import Commit
from gitsync.sources.git.remote import Remote
from gitsync.tools import process
from tests.support.git_servers import succeed
from tests.support.processes import descendants
from tests.support.repo import Repo
from tests.support.waiting import eventually


@pytest.fixture
def started(monkeypatch):
    """The git commands that gitsync runs, by name."""
    names, start = [], subprocess.Popen.__init__

    def noting(self, argv, **options):
        if "git" in argv and "env" in options and "GIT_DIR" in options["env"]:
            names.append(argv[argv.index("git") + 1])
        start(self, argv, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", noting)
    return names


def latest(remote, ref=""):
    remote.fetch()
    return remote.resolve(ref)


def content(revision, path="a"):
    return revision.tree.read([path])[path].decode()


def refusal(action, reason):
    with pytest.raises(GitsyncError) as raised:
        action()
    assert raised.value.reason == reason, raised.value
    return str(raised.value)


def as_restarted(repo):
    return Remote(str(repo), GitAuth(ambient=True))


def test_a_ref_is_a_branch_a_tag_a_commit_or_a_range(repo, remote):
    assert "push a commit first" in refusal(lambda: latest(remote), "RefNotFound")
    first = repo.commit({"a": "1"}, "Subject\n\nBody")
    repo.tag("v1.0.0")
    repo.git("branch", "old")
    second = repo.commit({"a": "2"})
    repo.tag("v1.1.0", message="annotated")
    for tag in ("v2.0.0", "v2.1.0-rc.1", "old-tag"):
        repo.tag(tag)
    remote.fetch()

    def named(ref):
        revision = remote.resolve(ref)
        return revision.commit, revision.branch, revision.tag, revision.newer_tags

    assert named("") == named("main") == named("refs/heads/main") == (second, "main", "", ())
    assert named("v1.0.0") == (first, "", "v1.0.0", ("v2.0.0", "v1.1.0"))
    assert named("semver:1.x") == (second, "", "v1.1.0", ("v2.0.0",))
    assert named("semver:>=1.0.0-0")[2] == "v2.1.0-rc.1"
    assert named(first) == named(first[:7].upper()) == (first, "", "", ())
    old = remote.resolve("old")
    assert old.tree is remote.resolve("v1.0.0").tree is remote.revision(first[:8]).tree
    assert (content(old), old.message) == ("1", "Subject\n\nBody\n") and old.committed > 1e9

    assert "did you mean main?" in refusal(lambda: remote.resolve("mian"), "RefNotFound")
    assert "its newest is v2.1.0-rc.1" in refusal(lambda: remote.resolve("semver:3.x"), "RefNotFound")
    for ref in ("semver:latest", "--output=x", "main~1", "HEAD^{tree}", "a" * 40, "abcdef0", "main\nold"):
        refusal(lambda ref=ref: remote.resolve(ref), "RefNotFound")


def test_nobody_takes_over_a_ref_by_pushing_another_of_the_same_name(repo, remote):
    first = repo.commit({"a": "1"})
    repo.commit({"a": "2"})
    repo.git("branch", first)
    repo.tag("main", first + "^0")
    remote.fetch()
    assert remote.resolve(first).commit == first
    assert "refs/heads/main or refs/tags/main" in refusal(lambda: remote.resolve("main"), "RefNotFound")


def test_force_pushes_moved_tags_deleted_refs_and_a_new_default_branch_are_followed(repo, remote):
    first = repo.commit({"a": "1"})
    repo.tag("v1.0.0")
    repo.tag("v1.1.0")
    repo.git("branch", "release")
    assert latest(remote).branch == "main"

    repo.write({"a": "2"})
    repo.git("commit", "--amend", "--all", "--message", "Rewritten")
    repo.tag("v1.0.0")
    repo.git("tag", "--delete", "v1.1.0")
    repo.git("branch", "--move", "release", "release/1")
    assert content(latest(remote)) == content(remote.resolve("semver:1.x")) == "2"
    refusal(lambda: remote.resolve("release"), "RefNotFound")
    assert content(as_restarted(repo).revision(first)) == "1"

    repo.git("symbolic-ref", "HEAD", "refs/heads/release/1")
    assert (latest(remote).commit, remote.resolve("").branch) == (first, "release/1")
    repo.git("symbolic-ref", "HEAD", "refs/heads/missing")
    assert content(latest(remote, "main")) == "2"
    assert "main, release/1" in refusal(lambda: remote.resolve(""), "RefNotFound")


def test_an_idle_poll_is_one_process_and_a_small_commit_takes_a_fixed_few(repo, remote, started):
    repo.commit({f"apps/{number}.yaml": str(number) for number in range(50)})
    before = latest(remote)
    started.clear()
    since = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        trees = set(pool.map(lambda _: remote.fetch(since) or remote.resolve("").tree, range(200)))
    assert (started, trees) == (["ls-remote"], {before.tree})

    (repo.path / "link").symlink_to("apps/1.yaml")
    repo.commit({"apps/1.yaml": "changed", "apps/2.yaml": None, "apps/0 é\n.yaml": "new", "apps/2.yaml/x": "folder"})
    started.clear()
    after = latest(remote)
    assert after.tree.read(["link", "apps/1.yaml"]) == {"link": b"apps/1.yaml", "apps/1.yaml": b"changed"}
    assert started == ["ls-remote", "fetch", "cat-file", "cat-file", "cat-file"]
    assert list(after.tree.files.items()) == list(as_restarted(repo).resolve("").tree.files.items())
    assert after.tree.files["link"].kind == "link"


def test_the_mirror_serves_while_the_remote_is_away_and_the_error_is_shared(repo, remote, started):
    first = repo.commit({"a": "1"})
    remote.fetch()
    second = repo.commit({"a": "2"})
    assert content(remote.revision(second[:10])) == content(latest(remote)) == "2"
    repo.path.rename(repo.path.with_name("away"))

    started.clear()
    since = time.monotonic()
    messages = {refusal(lambda: remote.fetch(since), "GitUnreachable") for _ in range(3)}
    assert len(messages) == 1 and started == ["ls-remote"]
    restarted = as_restarted(repo)
    assert (content(restarted.revision(first)), content(restarted.resolve("main"))) == ("1", "2")
    assert started.count("ls-remote") == 1 and "fetch" not in started
    assert restarted.revision("a" * 40) is None and restarted.revision("--help") is None


def _overwrite(paths, data):
    for path in paths:
        path.unlink()
        path.write_bytes(data)


DAMAGE = {
    "deleted": lambda mirror: shutil.rmtree(mirror.parent),
    "no objects": lambda mirror: shutil.rmtree(mirror / "objects"),
    "garbled objects": lambda mirror: _overwrite(list(mirror.glob("objects/??/*")), b"junk"),
    "swapped objects": lambda mirror: _overwrite(list(mirror.glob("objects/??/*")), zlib.compress(b"blob 1\0x")),
    "empty ref": lambda mirror: (mirror / "refs/heads/main").write_text(""),
    "garbled packed-refs": lambda mirror: (mirror / "packed-refs").write_text("junk"),
    "garbled config": lambda mirror: (mirror / "config").write_text("[["),
    "garbled contents": lambda mirror: (mirror / "contents.json").write_text("[1]"),
    "garbled shallow": lambda mirror: (mirror / "shallow").write_text("junk\n"),
    "empty HEAD": lambda mirror: (mirror / "HEAD").write_text(""),
    "lock of a killed git": lambda mirror: (mirror / "refs/heads/main.lock").touch(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_mirror_heals_itself(repo, remote, damage):
    repo.commit({"a": "1", "b": "kept"})
    before = latest(remote)
    DAMAGE[damage](remote.mirror.path)
    assert content(before) == "1"
    DAMAGE[damage](remote.mirror.path)
    repo.commit({"a": "2"})
    assert latest(remote).tree.read(["a", "b"]) == {"a": b"2", "b": b"kept"}


def test_a_full_cache_says_so_and_works_again_once_there_is_room(repo, tmp_path):
    repo.commit({"a": os.urandom(200_000)})
    script = f"""
import os, pathlib
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.remote import Remote, GitsyncError
remote = Remote.open({str(repo)!r}, GitAuth(ambient=True))
remote.follow("")
filler = pathlib.Path(os.environ["XDG_CACHE_HOME"], "filler")
filler.write_bytes(bytes(900_000))
try:
    remote.fetch()
except GitsyncError as error:
    print(error.reason, error)
filler.unlink()
remote.fetch()
print(len(remote.resolve("").tree.read(["a"])["a"]))
"""
    (tmp_path / "small").mkdir()
    on_small_disk = 'mount -t tmpfs -o size=1m tmpfs "$XDG_CACHE_HOME" && exec "$@"'
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", on_small_disk, "-", sys.executable, "-c", script]
    error, size = succeed(*argv, env={"XDG_CACHE_HOME": str(tmp_path / "small")}).decode().splitlines()
    assert error.startswith("GitUnreachable") and "XDG_CACHE_HOME" in error and size == "200000"


def test_threads_and_processes_share_a_mirror_and_read_the_right_blobs(repo, remote):
    commits = [repo.commit({name: f"{name}{number}" * 500 for name in "abc"}) for number in range(3)]
    script = f"""
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.remote import Remote
remote = Remote.open({str(repo)!r}, GitAuth(ambient=True))
for _ in range(10):
    remote.fetch()
    remote.resolve("").tree.read(["a"])
"""

    def read(turn):
        number, name = turn % 3, "abc"[turn // 3 % 3]
        if turn % 10 == 0:
            remote.fetch()
        return content(remote.revision(commits[number]), name) == f"{name}{number}" * 500

    with ThreadPoolExecutor(9) as pool:
        shared = {"XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}
        other = pool.submit(succeed, sys.executable, "-c", script, env=shared)
        reads = pool.map(read, range(90))
        while not other.done():
            repo.commit()
            time.sleep(0.1)
        assert all(reads) and other.result() == b""


def test_many_commits_leave_no_listings_processes_or_descriptors_behind(repo, remote):
    def held():
        gc.collect()
        listings = sum(isinstance(each, Commit) for each in gc.get_objects())
        return listings, len(os.listdir("/proc/self/fd")), len(descendants(os.getpid()))

    for number in range(20):
        if number == 10:
            before = held()
        commit = repo.commit({"a": str(number)})
        assert content(latest(remote)) == content(remote.resolve(commit)) == str(number)
    assert all(now <= then for now, then in zip(held(), before, strict=True))


def test_the_mirror_is_packed_in_the_background_and_unused_ones_are_removed(repo, remote, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_TIDY_DELAY_SECONDS", 0)
    monkeypatch.setattr(cache, "_PACKS", 0.5)
    first = repo.commit({f"{number}": str(number) for number in range(120)})
    remote.fetch()
    eventually(lambda: (remote.mirror.path / "packed-refs").exists() and not (remote.mirror.path / "gc.pid").exists())
    assert as_restarted(repo).resolve("main").commit == first
    assert repo.commit() == latest(remote).commit

    os.utime(remote.mirror.path.with_suffix(".lock"), (0, 0))
    as_restarted(Repo(tmp_path / "other")).fetch()
    assert not remote.mirror.path.exists()


def test_shallow_and_sha256_repositories_and_submodules_are_read(repo, tmp_path):
    first = repo.commit({"a": "1"})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{first},vendor")
    repo.git("commit", "--message", "Submodule")
    repo.git("clone", "--quiet", "--depth=1", f"file://{repo}", tmp_path / "shallow")
    tree = latest(as_restarted(f"file://{tmp_path}/shallow")).tree
    assert tree.files["vendor"].kind == "submodule" and tree.read(tree.files) == {"a": b"1", "vendor": b""}

    repo.git("init", "--quiet", "--object-format=sha256", tmp_path / "long")
    long = Repo(tmp_path / "long")
    assert long.commit({"a": "2"}) == latest(as_restarted(long)).commit
    assert content(as_restarted(long).resolve("")) == "2"
    long.commit({"deep/b": "3"}, "With a parent")
    revision = latest(as_restarted(long))
    assert (content(revision), content(revision, "deep/b"), revision.message) == ("2", "3", "With a parent\n")


def test_a_poll_sees_what_another_process_has_fetched_into_the_mirror(repo, remote):
    repo.commit({"a": "1"})
    remote.fetch()
    second = repo.commit({"a": "2"})
    as_restarted(repo).fetch()
    assert latest(remote).commit == second


def test_odd_names_and_encodings_are_read_also_inside_a_git_hook(repo, remote, monkeypatch, tmp_path):
    repo.write({os.fsdecode(b"caf\xe9"): "1", "a:b\\c": "2"})
    repo.git("add", "--all")
    repo.git("-c", "i18n.commitEncoding=unheard-of", "commit", "--message", "Odd")
    hooked = Repo(tmp_path / "hooked").path
    places = {"DIR": ".git", "COMMON_DIR": ".git", "OBJECT_DIRECTORY": ".git/objects", "WORK_TREE": ""}
    for name, place in places.items():
        monkeypatch.setenv(f"GIT_{name}", str(hooked / place))
    tree = latest(remote).tree
    assert tree.read(tree.files) == {"a:b\\c": b"2", "caf\\xe9": b"1"}


def test_a_commit_with_too_many_paths_is_refused(repo, remote, monkeypatch):
    monkeypatch.setattr(commits, "_MOST_PATHS", 5)
    repo.commit({"a/1": "", "a/2": "", "b/1": ""})
    assert len(latest(remote).tree.files) == 3
    repo.commit({"b/2": ""})
    with pytest.raises(GitsyncError, match="more than the limit of 5 paths"):
        latest(remote)


def test_a_huge_file_is_listed_but_not_read(repo, remote):
    repo.commit({"a": "1", "huge": bytes(FILE_BYTES + 1)})
    revision = latest(remote)
    assert content(revision) == "1"
    with pytest.raises(Refused, match=r"huge: .*16 MiB"):
        content(revision, "huge")


@pytest.mark.parametrize("entries", ["040000 tree {tree}\t..", "120000 blob {blob}\tx\n040000 tree {tree}\tx"])
def test_a_commit_with_paths_that_would_escape_a_folder_is_refused(repo, remote, entries):
    repo.commit({"a": "1"})
    remote.resolve("")
    listing = entries.format(tree=repo.git("rev-parse", "HEAD^{tree}"), blob=repo.git("rev-parse", "HEAD:a"))
    tree = process.run(["git", "mktree"], timeout=60, stdin=listing.encode(), cwd=repo.path).stdout.decode()
    repo.git("update-ref", "HEAD", repo.git("commit-tree", "-m", "Crafted", tree.strip()))
    assert "impossible path" in refusal(lambda: latest(remote), "RenderFailed")
