"""What is shown in place of a page."""

from typing import NamedTuple


class WayOn(NamedTuple):
    label: str
    url: str


class Refusal(Exception):
    def __init__(self, code: int, title: str, text: str, way_on: WayOn | None = None) -> None:
        super().__init__(text)
        self.code, self.title, self.text, self.way_on = code, title, text, way_on
