"""The pages, drawn from Syncs and reports that are made up."""

from types import SimpleNamespace

import pytest
from starlette.requests import Request

from gitsync.model.errors import Problem
from gitsync.model.ids import SyncId
from gitsync.model.journal import Event, Touched
from gitsync.model.report import Difference
from gitsync.model.sync_object import SyncObject
from gitsync.operations.status.rows import rows_of
from gitsync.web import listing
from gitsync.web.forms import Forms
from gitsync.web.links import commit_on_forge
from gitsync.web.overview import overview
from gitsync.web.settings import Settings
from gitsync.web.sync_cache import Details
from gitsync.web.sync_pages import sync_page
from gitsync.web.templating import environment
from gitsync.web.visit import Site, Visit
from tests.support.outcomes import SHOP, entry, outcome

TEMPLATES = environment()


def sync(repo="/repo", id=SHOP, **status):
    body = SyncObject.new(id, {"repo": repo}).body
    body["metadata"]["labels"] = {"gitsync.dev/sync-namespace": SHOP.namespace, "gitsync.dev/sync-name": SHOP.name}
    return SyncObject({**body, "status": {"phase": "Synced", **status}})


def drawn(*syncs, report=None, events=(), page=sync_page):
    rows = rows_of(syncs, None)
    cache = SimpleNamespace(context="", stale="", checked=0, confirm=dict, rows=lambda: rows)
    cache.row, cache.details = {row.id: row for row in rows}.get, lambda _: Details(report, events)
    fleet = SimpleNamespace(caches={"": cache}, confirm=dict, silent=dict, patience=0)
    site = Site(Settings("127.0.0.1:0", "", "", {"": ()}), fleet, {}, None, Forms(), TEMPLATES)
    scope = {"type": "http", "path": "/", "headers": [], "query_string": b"", "path_params": SHOP._asdict()}
    return page(Visit(site, Request(scope), None)).body.decode()


def failing(count):
    ready = {"type": "Ready", "status": "False", "reason": "Bad", "message": "m" * 1000, "lastTransitionTime": ""}
    names = [f"ConfigMap/shop/{n:0253}" for n in range(50)]
    status = {"phase": "Failed", "conditions": [ready], "conflicting": names}
    return [sync(id=SyncId("n" * 63, f"{n:063}"), **status) for n in range(count)]


def test_ten_thousand_troubled_objects_make_a_page_under_200_kb():
    troubled = {"source": "d/" * 100, "reason": "r" * 5000, "edits": (Difference("data.a"),)}
    entries = [entry(f"{n:0253}", "failed", **troubled) for n in range(10_000)]
    problems = tuple(Problem("m" * 5000, "f.yaml:1") for _ in range(10_000))
    report = outcome("Failed", *entries, errors=problems, warnings=problems).report
    touched = tuple(Touched(each.id, "updated") for each in entries[:1000])
    events = (Event("release", "t" * 1000, commit="c" * 40, objects=touched),) * 500
    assert len(drawn(sync(phase="Failed"), *failing(100), report=report, events=events).encode()) < 200_000


def test_a_thousand_troubled_syncs_make_an_overview_under_200_kb():
    page = drawn(sync(), *failing(1000), page=overview)
    assert "1,000 Syncs need a person" in page and len(page.encode()) < 200_000


def test_an_error_that_repeats_an_object_s_failure_is_not_listed_again():
    errors = (Problem("ConfigMap/shop/web: too big", "web.yaml:1"), Problem("git is away"))
    report = outcome("Failed", entry("web", "failed", source="web.yaml:1", reason="too big"), errors=errors).report
    page = drawn(sync(phase="Failed"), report=report)
    assert "git is away" in page and "too big" in page and "web: too big" not in page


def test_a_command_in_a_message_is_code_and_all_else_stays_text():
    page = drawn(sync(phase="Failed"), report=outcome("Failed", errors=(Problem("<b> `<i>\u202e` `"),)).report)
    assert "&lt;b&gt; <code>&lt;i&gt;\\u202e</code> `" in page


def test_the_urgent_come_first_and_paging_reaches_every_match():
    entries = listing.worst_first([*(entry(f"n{n:03}") for n in range(120)), entry("z", "failed")])
    assert entries[0].id.name == "z"
    assert [each.id.name for each in listing.of_objects(entries, {"state": "failed"}, {}).items] == ["z"]
    pages = [listing.of_objects(entries, {"q": "SHOP/n", "page": page}, {}) for page in ("x", "2", "999999999")]
    assert len({each.id for page in pages for each in page.items}) == 120
    assert pages[0].counts == {"": 120}


@pytest.mark.parametrize(
    ("url", "is_linked"), [("https://example.com/1", True), ("javascript:alert(1)", False), ("//example.com", False)]
)
def test_only_a_web_address_becomes_a_link(url, is_linked):
    assert (f'href="{url}"' in drawn(sync(desired={"commit": "a" * 40, "url": url}))) == is_linked


def test_credentials_in_the_repository_url_are_not_shown():
    assert "hunter2" not in drawn(sync("https://me:hunter2@git.example.com/a.git"))


@pytest.mark.parametrize(
    ("repo", "expected"),
    [
        ("https://token@git.example.com:8443/a/b.git/", "https://git.example.com:8443/a/b/commit/abc"),
        ("git@github.com:a/b.git", "https://github.com/a/b/commit/abc"),
        ("ssh://git@gitlab.example.com:2222/a/b/c.git", "https://gitlab.example.com/a/b/c/-/commit/abc"),
        ("https://bitbucket.org/a/b", "https://bitbucket.org/a/b/commits/abc"),
        ("oci://registry.example.com/a", ""),
        ("/srv/repo", ""),
        ("", ""),
    ],
)
def test_a_commit_links_to_its_forge(repo, expected):
    assert commit_on_forge(repo, "abc") == expected
