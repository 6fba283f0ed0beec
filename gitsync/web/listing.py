"""One page of a Sync's objects: filtered, searched, and with the most urgent first."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self
from urllib.parse import urlencode

from gitsync.model.report import Entry, Report
from gitsync.views.states import STATES, by_state

PAGE_SIZE = 50
_LONGEST_SEARCH = 200


@dataclass(frozen=True)
class Query:
    text: str = ""
    state: str = ""
    page: int = 1

    @classmethod
    def parse(cls, parameters: Mapping[str, str]) -> Self:
        state, page = parameters.get("state", ""), parameters.get("page", "")[:6]
        text = parameters.get("q", "")[:_LONGEST_SEARCH]
        return cls(text, state if state in STATES else "", int(page) if page.isdecimal() else 1)

    def link(self, state: str | None = None, page: int = 1) -> str:
        parameters = {"q": self.text, "state": self.state if state is None else state, "page": page if page > 1 else ""}
        return "?" + urlencode({name: value for name, value in parameters.items() if value})


@dataclass(frozen=True)
class Listing:
    query: Query
    entries: list[Entry]
    urgent: list[Entry]
    counts: dict[str, int]  # by state; "" is all
    page: int
    pages: int


class Index:
    """A report, sorted once for all the pages that are drawn from it."""

    def __init__(self, report: Report | None) -> None:
        self.report = report
        entries = sorted(report.objects if report else (), key=lambda entry: entry.id[1:])
        self._states = by_state(entries)
        notable = [entry for state in STATES for entry in self._states[state]]
        self.entries = {entry.id: entry for entry in (*notable, *entries)}

    @cached_property
    def _searchable(self) -> dict[object, str]:
        return {id: f"{id} {entry.source}".lower() for id, entry in self.entries.items()}

    def select(self, query: Query) -> Listing:
        found = self._states[query.state] if query.state else list(self.entries.values())
        for word in query.text.lower().split()[:8]:
            found = [entry for entry in found if word in self._searchable[entry.id]]
        pages = max(-(-len(found) // PAGE_SIZE), 1)
        page = min(max(query.page, 1), pages)
        counts = {state: len(entries) for state, entries in self._states.items() if entries or state == query.state}
        urgent = {entry.id: entry for state in ("failed", "unhealthy", "conflict") for entry in self._states[state]}
        shown = found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        return Listing(query, shown, list(urgent.values()), {"": len(self.entries), **counts}, page, pages)
