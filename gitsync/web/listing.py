"""One page of a long list: searched, filtered by state, and with the most urgent first."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from gitsync.model.ids import ObjectId
from gitsync.model.report import WRITES, Entry
from gitsync.operations.actions.previews import loses_an_edit
from gitsync.operations.status.rows import Row
from gitsync.operations.status.tree import Branch
from gitsync.views.states import STATES, states_of
from gitsync.web.links import query

_T = TypeVar("_T")
PAGE_SIZE = 50
_LONGEST_SEARCH = 200
_MOST_WORDS = 8
_SYNC_STATES = ("failed", "unhealthy", "conflict", "progressing", "stale", "paused", "edited", "skipped", "synced")
_SYNC_STATE_BY_TITLE = {
    **{title: title.lower() for title in ("Failed", "Unhealthy", "Conflict", "Progressing", "Synced")},
    **dict.fromkeys(("Suspended", "Frozen", "Rolled back", "Observing"), "paused"),
    "Invalid": "failed",
    "Pending": "progressing",
}


class Paged(Generic[_T]):
    """The page that a URL's parameter `page` asks for."""

    def __init__(self, items: Sequence[_T], parameters: Mapping[str, str]) -> None:
        self.pages = max(-(-len(items) // PAGE_SIZE), 1)
        page = parameters.get("page", "")[:6]
        self.page = min(max(int(page), 1), self.pages) if page.isdecimal() else 1
        self.items = items[(self.page - 1) * PAGE_SIZE : self.page * PAGE_SIZE]


class Listing(Paged[_T]):
    """`counts` says how many of the search's matches each filter would show; that of all has the key ""."""

    def __init__(
        self,
        items: Sequence[_T],
        parameters: Mapping[str, str],
        kept: Mapping[str, str],
        all_states: Collection[str],
        text_of: Callable[[_T], str],
        states_of: Callable[[_T], Iterable[str]],
    ) -> None:
        """`kept` has the parameters that its links and its form keep."""
        self.text = parameters.get("q", "")[:_LONGEST_SEARCH]
        self.state = parameters["state"] if parameters.get("state") in all_states else ""
        self.kept, self.total = kept, len(items)
        for word in self.text.lower().split()[:_MOST_WORDS]:
            items = [item for item in items if word in text_of(item).lower()]
        by_state: dict[str, list[_T]] = {state: [] for state in all_states}
        for item in items:
            for state in states_of(item):
                by_state[state].append(item)
        self.counts = {"": len(items)}
        self.counts |= {state: len(alike) for state, alike in by_state.items() if alike or state == self.state}
        super().__init__(by_state[self.state] if self.state else items, parameters)

    def link(self, page: int = 1, state: str | None = None) -> str:
        own = {"q": self.text, "state": self.state if state is None else state, "page": page if page > 1 else ""}
        return query({**own, **self.kept}) or "?"


def worst_first(entries: Iterable[Entry]) -> list[Entry]:
    ranks = {state: rank for rank, state in enumerate(STATES)}
    return sorted(entries, key=lambda entry: (min(map(ranks.__getitem__, states_of(entry)), default=99), entry.id[1:]))


def gravest_writes_first(entries: Iterable[Entry], subject: ObjectId | None) -> list[Entry]:
    """A page that is cut short must still show the action's own object, and what cannot be undone."""
    writes = (entry for entry in entries if entry.action in WRITES)
    return sorted(writes, key=lambda entry: (entry.id != subject, not loses_an_edit(entry), entry.action != "deleted"))


def of_objects(entries: Sequence[Entry], parameters: Mapping[str, str], kept: Mapping[str, str]) -> Listing[Entry]:
    return Listing(entries, parameters, kept, STATES, lambda entry: f"{entry.id} {entry.source}", states_of)


def of_syncs(branches: Sequence[Branch], parameters: Mapping[str, str], kept: Mapping[str, str]) -> Listing[Branch]:
    def text_of(branch: Branch) -> str:
        spec = branch.row.sync.body.get("spec") or {}
        return f"{branch.row.id} {branch.row.context} {spec.get('path', '')}"

    return Listing(branches, parameters, kept, _SYNC_STATES, text_of, lambda branch: _states_of_sync(branch.row))


def _states_of_sync(row: Row) -> set[str]:
    states = {_SYNC_STATE_BY_TITLE[row.standing.title]}
    states.update(state for state in ("unhealthy", "conflict", "edited", "skipped") if row.status.counts.get(state))
    return states - {"synced"} | {"stale"} if row.freshness.cause else states
