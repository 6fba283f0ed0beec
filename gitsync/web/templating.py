"""The dashboard's templates, and the small functions that they call."""

import re
import time
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from gitsync.masking.text import without_credentials
from gitsync.model.freeze import Freeze
from gitsync.model.ids import SyncId
from gitsync.model.report import Difference, Entry
from gitsync.model.sync_object import SYNC
from gitsync.views import words
from gitsync.views.standing import EVENT_TONES, RELEASE_TONES
from gitsync.views.states import STATES, states_of
from gitsync.views.values import Comparison
from gitsync.web.links import SIGN_OUT
from gitsync.web.listing import gravest_writes_first
from gitsync.web.panes import panes


def _gist(entry: Entry) -> str:
    """Why the object is worth a look, in a line."""
    if differences := entry.conflicts or (() if entry.reason or entry.health == "failed" else entry.edits):
        first = differences[0]
        more = f" and {words.counted(len(differences) - 1, 'more field')}" if len(differences) > 1 else ""
        return f"{first.field}{more}, edited {words.who_and_when(first)}".strip()
    return entry.reason or (entry.health_reason if entry.health != "unknown" else "")


def _in_a_line(difference: Difference, length: int) -> dict[str, str] | None:
    """Its values in git and live, or None if one of them takes several lines."""
    values = Comparison.of(difference, "git", "live")
    return None if values.is_multiline else values.excerpts(length)


def _is_web_link(url: str) -> bool:
    return bool(re.fullmatch(r"https?://[!-~]{1,1000}", url, re.IGNORECASE)) and without_credentials(url) == url


def _spelled_out(value: Any) -> Any:
    """Autoescape leaves control characters and direction overrides, which could disguise a value or a command."""
    if isinstance(value, Markup) or not isinstance(value, str) or value.isprintable():
        return value
    return re.sub(r"[^\n\t]+", lambda run: words.one_line(run[0]), value)


def _with_code(text: str) -> Markup:
    """Messages put a command between backticks, as for a terminal."""
    parts = [escape(_spelled_out(part)) for part in re.split(r"`([^`\n]+)`", text)]
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("gitsync.web"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_spelled_out,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        ago=words.ago,
        clipped=words.clipped,
        counted=words.counted,
        number="{:,}".format,
        release_state=words.release_state,
        with_code=_with_code,
        short_commit=words.short_commit,
    )
    templates.tests.update(web_link=_is_web_link)
    templates.globals.update(
        RELEASE_TONES=RELEASE_TONES,
        STATES=STATES,
        EVENT_TONES=EVENT_TONES,
        SIGN_OUT=SIGN_OUT,
        SYNC=SYNC,
        SyncId=SyncId,
        freeze_on=lambda sync: Freeze.on(sync.body, time.time()),
        gist=_gist,
        gravest_writes_first=gravest_writes_first,
        in_a_line=_in_a_line,
        panes=panes,
        states_of=states_of,
    )
    return templates
