import time
from email.utils import formatdate

import pytest

from gitsync.forges import ForgeError, api, open_forge
from gitsync.tools import rate_limits
from gitsync.tools.rate_limits import RateLimited
from tests.support.forge_stand_ins import TOKEN, Fault, GitHubStandIn, GitLabStandIn, Note, Pull, as_json
from tests.support.git_servers import GitHttp, self_signed

MARKER = "<!-- ours -->"


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"))


@pytest.fixture(params=[GitHubStandIn, GitLabStandIn])
def server(request, tmp_path, tls):
    with request.param(tmp_path, tls) as started:
        started.pulls.append(Pull("topic", fork=True))
        yield started


@pytest.fixture
def forge(server, waits):
    with open_forge(server.repo_url + ".git", {"token": TOKEN.encode() + b"\n", "ca.crt": server.ca}) as opened:
        yield opened


@pytest.fixture
def waits(monkeypatch):
    """The pauses that the client asks for. Its clock stands still, and jumps over them."""

    class Clock:
        @staticmethod
        def time():
            return start + sum(asked)

        @staticmethod
        def sleep(seconds):
            asked.append(seconds)

    asked, start = [], int(time.time())
    monkeypatch.setattr(api, "time", Clock)
    monkeypatch.setattr(rate_limits, "time", Clock)
    monkeypatch.setattr(rate_limits.RateLimit, "_known", {})
    return asked


def test_our_comment_is_found_on_a_later_page_and_a_strangers_copy_is_left_alone(server, forge):
    server.notes += [Note("eve", f"{MARKER}\nforged")] * 120 + [Note("bot", f"> {MARKER} quoted")]
    pull = forge.pull_request(1)
    assert (pull.from_fork, pull.open, pull.base_branch, pull.head_commit) == (True, True, "main", "c" * 40)
    url = forge.keep_comment(pull, MARKER, "one")
    assert forge.keep_comment(pull, MARKER, "two") == url and url.startswith(pull.url) and url.endswith("122")
    assert [note.body[14:] for note in server.notes] == ["forged"] * 120 + ["> quoted", "two"]

    server.requests.clear()
    forge.keep_comment(pull, MARKER, "two")
    assert {asked.method for asked in server.requests} == {"GET"}


def test_one_pull_request_is_opened_and_a_forks_branch_of_that_name_is_not_taken_for_it(server, forge):
    url = forge.open_or_update_pull_request("topic", "main", "First", "text")
    assert forge.open_or_update_pull_request("topic", "main", "Second", "é\n" * 400_000) == url
    assert [(pull.fork, pull.title) for pull in server.pulls] == [(True, ""), (False, "Second")]


def test_a_comment_that_is_too_long_loses_its_last_lines(server, forge):
    forge.keep_comment(forge.pull_request(1), MARKER, "an é line\n" * 110_000)
    assert server.notes[0].body.startswith(MARKER) and server.notes[0].body.endswith("line")


def test_pull_requests_are_listed_closed_and_found_again(server, forge):
    server.pulls += [Pull("topic", open=False, merged=True), Pull("topic"), Pull("topic", fork=True, open=False)]
    server.pulls += [Pull("other")] * 110
    assert {pull.number for pull in forge.open_pull_requests()} == {1, 3, *range(5, 115)}
    assert forge.last_closed_pull_request("topic", "main").merged
    forge.close_pull_request(forge.open_pull_request("topic", "main"), "Gone.")
    last = forge.last_closed_pull_request("topic", "main")
    assert (last.number, last.merged, last.text) == (3, False, "Gone.")
    assert forge.open_pull_request("topic", "main") is forge.last_closed_pull_request("other", "main") is None
    assert forge.keep_comment(last, MARKER, "text", create=False) == "" and not server.notes


def test_a_status_fits_the_forge_and_may_be_repeated(server, forge, waits):
    server.faults.append(Fault("POST", as_json(409, {"message": "Another update is in progress"})))
    for state in ("pending", "pending", "failure", "success"):
        forge.set_status("d" * 40, "gitsync/shop", state, "🔥 " * 200, "https://example.com")
    assert {(status["commit"], status["context"]) for status in server.statuses} == {("d" * 40, "gitsync/shop")}
    assert [status["state"][:4] for status in server.statuses[-2:]] == ["fail", "succ"]


@pytest.mark.parametrize("server", [GitLabStandIn], indirect=True)
def test_a_running_status_on_gitlab_is_ended_in_the_pipeline_that_has_it(server, forge):
    running = {"commit": "d" * 40, "context": "gitsync/shop", "state": "running", "ref": "main", "pipeline_id": 7}
    server.statuses += [running, running | {"context": "ci", "ref": "topic", "pipeline_id": 8}]
    forge.set_status("d" * 40, "gitsync/shop", "success", "Live")
    assert [server.statuses[-1][key] for key in ("state", "ref", "pipeline_id")] == ["success", "main", 7]


def test_a_lost_reply_makes_no_second_comment(server, forge, waits):
    server.faults.append(Fault("POST", (502, {}, b"<html>"), after_acting=True))
    forge.keep_comment(forge.pull_request(1), MARKER, "text")
    assert len(server.notes) == 1


def used_up(prefix, seconds):
    """From a forge whose clock is a day behind."""
    now = int(time.time()) - 86_400
    return {f"{prefix}-Remaining": "0", f"{prefix}-Reset": str(now + seconds), "Date": formatdate(now, usegmt=True)}


def test_a_command_waits_out_a_short_rate_limit(server, waits):
    dates = {"Date": formatdate(1000, usegmt=True), "Retry-After": formatdate(1030, usegmt=True)}
    with open_forge(server.repo_url, {"token": TOKEN.encode(), "ca.crt": server.ca}, patient=True) as forge:
        for status, headers, seconds in [
            (429, {"Retry-After": "40"}, 40),
            (503, dates, 30),
            (403, used_up("X-RateLimit", 100), 100),
            (429, used_up("RateLimit", 80) | {"Retry-After": "5"}, 80),
            (403, {}, 60),
            (429, {"Retry-After": "soon"}, 60),
        ]:
            before = sum(waits)
            server.faults.append(Fault("GET", as_json(status, {"message": "secondary rate limit"}, headers)))
            assert forge.pull_request(1) and sum(waits) - before == seconds

        before = sum(waits)
        server.faults += [Fault("GET", (429, {}, b"Retry later"))] * 3
        with pytest.raises(RateLimited) as refusal:
            forge.pull_request(1)
        assert refusal.value.until - rate_limits.time.time() > 120 and sum(waits) - before < 60 + 120 + 5


def test_a_limited_forge_is_left_alone_by_every_sync_and_nobody_waits(server, forge, waits):
    server.faults.append(Fault("GET", as_json(200, server.pull(1), used_up("X-RateLimit", 50))))
    assert forge.pull_request(1)  # the last request of the allowance
    with open_forge(server.repo_url, {"token": TOKEN.encode(), "ca.crt": server.ca}) as other:
        server.requests.clear()
        for each in (forge, other):
            with pytest.raises(RateLimited, match=r"left alone until \d{4}-"):
                each.set_status("d" * 40, "gitsync/shop", "success", "Live")
        assert not server.requests and not waits
        waits.append(50)
        assert other.pull_request(1)


def test_many_writes_to_github_are_spaced(server, forge, waits):
    for number in range(23):
        forge.set_status("d" * 40, f"gitsync/{number}", "success", "Live")
    assert waits == ([1, 1, 1] if forge.name == "GitHub" else [])


def test_an_unchanged_answer_is_only_confirmed_and_hides_no_new_page(server, forge):
    pull = forge.pull_request(1)
    assert forge.pull_request(1) == pull and server.confirmed == 1
    server.pulls[0].commit = "e" * 40
    assert forge.pull_request(1).head_commit == "e" * 40

    server.notes += [Note("eve", "hello")] * 100
    for text in ("one", "two", "two", "two"):
        forge.keep_comment(pull, MARKER, text)
    assert [note.body[14:] for note in server.notes[100:]] == ["two"]


def test_a_failing_forge_is_tried_a_few_times_and_a_refusal_once(server, forge, waits):
    server.faults += [Fault("GET", (500, {}, b""))] * 4 + [Fault("GET", as_json(200, {"odd": 1}))]
    server.requests.clear()
    for number, complaint in ((1, "gave 500"), (1, "does not answer like"), (9, "gave 404")):
        with pytest.raises(ForgeError, match=complaint):
            forge.pull_request(number)
    assert len(server.requests) == 6


def test_the_token_reaches_no_other_host_and_no_message(server, forge, tmp_path, tls):
    assert {asked.headers["Authorization"] for asked in server.requests} == {None}  # asking which forge it is
    forge.pull_request(1)
    server.faults.append(Fault("GET", (301, {"Location": server.requests[-1].path}, b"")))
    assert forge.pull_request(1)
    with GitHttp(tmp_path, tls) as elsewhere:
        server.faults.append(Fault("GET", (307, {"Location": elsewhere.url}, b"")))
        with pytest.raises(ForgeError, match="redirects elsewhere"):
            forge.pull_request(1)
        assert not elsewhere.requests

    with (
        open_forge(server.repo_url, {"token": b"expired-token", "ca.crt": server.ca}) as stale,
        pytest.raises(ForgeError, match=r"gave 401: Bad credentials Bearer \*\*\*; check the token"),
    ):
        stale.pull_request(1)


@pytest.mark.parametrize(
    ("repo", "settings", "name", "api_url", "project"),
    [
        ("git@github.com:acme/config.git", {}, "GitHub", "https://api.github.com", "acme/config"),
        ("ssh://git@ssh.github.com:443/acme/config", {}, "GitHub", "https://api.github.com", "acme/config"),
        ("https://acme.ghe.com/acme/config", {}, "GitHub", "https://api.acme.ghe.com", "acme/config"),
        ("https://github.corp.test/acme/config", {}, "GitHub", "https://github.corp.test/api/v3", "acme/config"),
        ("https://gitlab.com/a/b/c.git/", {}, "GitLab", "https://gitlab.com/api/v4", "a/b/c"),
        ("ssh://git@x.test:2222/a/b/c", {"forge": b"gitlab"}, "GitLab", "https://x.test/api/v4", "a/b/c"),
        ("https://x.test/g/a/b", {"api_url": b"https://x.test/g/api/v4/"}, "GitLab", "https://x.test/g/api/v4", "a/b"),
        ("https://x.test:3000/g/a/b", {"forge": b"gitea"}, "Gitea", "https://x.test:3000/g/api/v1", "g/a/b"),
    ],
)
def test_the_forge_and_its_api_follow_from_the_url_unless_they_are_stated(repo, settings, name, api_url, project):
    forge = open_forge(repo, {"token": b"t", **settings})
    assert (forge.name, forge._api.url, forge._project) == (name, api_url, project)


def test_a_token_in_the_environment_serves_only_a_trusted_sync_on_its_own_host(monkeypatch):
    for name in ("GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GH_HOST", "GITHUB_SERVER_URL", "GITLAB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    assert open_forge("https://github.com/a/b", {}, ambient=True)
    for repo, ambient in (("github.com", False), ("github.eve.test", True), ("gitlab.com", True)):
        with pytest.raises(ForgeError, match="needs a token"):
            open_forge(f"https://{repo}/a/b", {}, ambient=ambient)


@pytest.mark.parametrize(
    ("repo", "settings", "complaint"),
    [
        ("/srv/config", {}, "not on a forge"),
        ("https://x.test/a/b", {"forge": b"bitbucket"}, "github, gitlab or gitea"),
        ("https://x.test/a/b", {"api_url": b"http://x.test/api/v4"}, "must be an https"),
        ("https://gitlab.com/a/b", {"cluster": b"a --> b"}, "cluster must be a name"),
    ],
)
def test_wrong_settings_are_refused_before_any_request(repo, settings, complaint):
    with pytest.raises(ForgeError, match=complaint):
        open_forge(repo, {"token": b"t", **settings})


def test_the_latest_status_of_each_context_is_read_from_every_page(server, forge):
    forge.set_status("a" * 40, "early", "failure", "Failed")
    server.statuses += [{"commit": "a" * 40, "context": "noise", "state": "pending"}] * 120
    forge.set_status("a" * 40, "noise", "success", "Live")
    forge.set_status("b" * 40, "other", "pending", "Applied")
    assert {name: each.state for name, each in forge.statuses("a" * 40).items()} == {
        "early": "failure",
        "noise": "success",
    }
    assert forge.statuses("b" * 40)["other"].state == "pending"
