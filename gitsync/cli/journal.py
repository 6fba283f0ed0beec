"""The commands `log` and `note`."""

from collections.abc import Sequence

import click

from gitsync.cli.options import Cluster, not_empty, sync_command
from gitsync.cli.output import print_json, show
from gitsync.cli.terminal import Page
from gitsync.model.ids import ObjectId, SyncId
from gitsync.model.journal import Event, Touched
from gitsync.model.report import Difference
from gitsync.operations import journal
from gitsync.views.standing import EVENT_TONES
from gitsync.views.values import Comparison
from gitsync.views.words import counted, one_line, short_commit

_OBJECTS_SHOWN = 20
_FIELDS_SHOWN = 8
_LONGEST_VALUE = 120


@sync_command()
@click.argument("object_name", metavar="[OBJECT]", required=False, callback=not_empty)
def log(id: SyncId, object_name: str | None, output: str, cluster: Cluster) -> None:
    """Show what has changed and who did it, oldest first: releases, edits, conflicts, decisions and freezes.

    With OBJECT, it shows only what concerns that object. Times are in UTC.

    \b
    Example:
      gitsync log shop
      gitsync log shop deploy/shop/web
    """
    events = cluster.run(journal.log, id, ObjectId.parse(object_name) if object_name else None)
    if output == "json":
        document = {"apiVersion": "gitsync.dev/v1", "name": id.name, "namespace": id.namespace}
        print_json(document | {"events": [event.to_json() for event in events]})
        return
    page = Page()
    add_events(page, events)
    if not events:
        page.line(f"The journal of {id.name} has nothing {f'about {object_name}' if object_name else 'yet'}.")
    page.print()


@sync_command()
@click.argument("object_name", metavar="OBJECT")
@click.argument("text")
def note(id: SyncId, object_name: str, text: str, output: str, cluster: Cluster) -> int:
    """Say why an object was edited. The note shows beside the edit, in its pull request and in the journal.

    It goes to the object's edits that have no note yet. If all have one, it replaces the latest.

    \b
    Example:
      gitsync note shop deploy/shop/web "More replicas until the sale ends"
    """
    return show(cluster.run(journal.note, id, ObjectId.parse(object_name), text), output)


def add_events(page: Page, events: Sequence[Event]) -> None:
    for event in events:
        only = event.objects[0] if len(event.objects) == 1 and not event.objects[0].action else None
        who = [event.author and f"author {event.author}", event.by and f"by {event.by}"]
        what = [short_commit(event.commit), str(only.id) if only else "", event.text, only.reason if only else ""]
        page.line(
            (event.time, "quiet"),
            (f"  {event.kind:<9} ", f"strong {EVENT_TONES.get(event.kind, '')}"),
            one_line("  ".join(filter(None, what))),
            (f"  ({one_line(', '.join(filter(None, who)))})" if any(who) else "", "quiet"),
        )
        for touched in event.objects[:_OBJECTS_SHOWN]:
            if not only:
                title = " ".join(filter(None, (touched.action, str(touched.id))))
                page.line(title, (f"  {touched.reason}", "quiet"), indent=4)
            for field in touched.fields[:_FIELDS_SHOWN]:
                page.line(_field(event, touched, field), indent=4 if only else 6)
            if more := touched.more_fields + len(touched.fields[_FIELDS_SHOWN:]):
                page.line((f"and {counted(more, 'more field')}", "quiet"), indent=4 if only else 6)
        if more := event.more + len(event.objects[_OBJECTS_SHOWN:]):
            page.line((f"and {counted(more, 'more object')}", "quiet"), indent=4)


def _field(event: Event, touched: Touched, field: Difference) -> str:
    name = field.field or "the whole object"
    overwritten = f"  (overwrites the value set by {field.by})" if touched.action and field.by else ""
    if field.redacted:
        return name + overwritten
    git, live = (one_line(text) for text in Comparison.of(field, "git", "live").excerpts(_LONGEST_VALUE).values())
    if event.kind == "conflict":
        return f"{name}: git has {git}, the cluster {live}"
    return f"{name}: {live} -> {git}{overwritten}" if touched.action else f"{name}: {git} -> {live}"
