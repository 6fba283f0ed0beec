"""`status --watch`: a screen that follows the clusters, or in a pipe, a new page for each change."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby

import click
from rich.console import Console

from gitsync.cli.status_text import add_overview, add_silent_clusters, add_sync
from gitsync.cli.terminal import Page
from gitsync.kube.client import Client
from gitsync.model.ids import SyncId
from gitsync.model.times import timestamp
from gitsync.operations.status.rows import in_order_of_urgency
from gitsync.web.fleet import Fleet

_REDRAWN_SECONDS = 1.0
_SETTLE_SECONDS = 0.2  # a pass writes its state and its status one after the other
_HOME, _CLEAR_BELOW = "\x1b[H", "\x1b[J"


def watch(clients: Mapping[str, Client], unusable: Mapping[str, str], namespace: str, id: SyncId | None) -> None:
    """Until Ctrl-C."""
    with suppress(KeyboardInterrupt), Fleet(clients, unusable, namespace) as fleet:
        pages = _pages(fleet, namespace, id)
        if not Page().is_terminal:
            for _, alike in groupby(pages, Page.without_ages):
                click.echo(f"--- {timestamp()}")
                next(alike).print()
            return
        with Console().screen():
            for text, _ in groupby(pages, Page.cropped):  # drawing the same again would end a selection
                click.echo(f"{_HOME}{_CLEAR_BELOW}{text}", nl=False, color=True)


def _pages(fleet: Fleet, namespace: str, id: SyncId | None) -> Iterator[Page]:
    """One for each change, and one each second without."""
    while True:
        fleet.confirm()
        version = fleet.changes.version
        yield _draw(fleet, namespace, id)
        fleet.changes.wait(version, _REDRAWN_SECONDS)
        time.sleep(_SETTLE_SECONDS)


def _draw(fleet: Fleet, namespace: str, id: SyncId | None) -> Page:
    page, silent = Page(), fleet.silent()
    if "" in silent:
        page.prose(f"STALE. {silent['']}", "strong bad")
        page.gap()
        page.has_colour = False
    if id is None:
        rows = in_order_of_urgency(row for cache in fleet.caches.values() for row in cache.rows())
        add_overview(page, rows, namespace, silent)
        return page
    add_silent_clusters(page, {context: why for context, why in silent.items() if context})
    for context, cache in fleet.caches.items():
        page.gap()
        if row := cache.row(id):
            details = cache.details(row.sync)
            add_sync(page, row, details.report, details.error, cache.rows())
        elif context not in silent:
            page.line(f"There is no Sync {id}{context and f' in {context}'}. Waiting for it.")
    return page
