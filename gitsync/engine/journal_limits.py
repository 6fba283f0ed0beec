"""How much of an event the journal keeps. What gitsync wrote gets the most room, since a release's page shows it."""

from dataclasses import replace
from typing import Any, NamedTuple

from gitsync.model.journal import Event, Touched
from gitsync.model.jsondata import dumps
from gitsync.model.report import Difference

_LONGEST_REASON = 200
_SHORT_VALUE = 120  # it is kept whatever else the event holds
_FIELD_BYTES = 60  # beside its name and its values
_TOO_LONG = "(too long to keep)"  # a value that was cut could not be recognised if it became secret later


class Limits(NamedTuple):
    objects: int
    fields_of_one: int
    fields: int
    longest_value: int
    bytes_of_fields: int


OF_WRITES = Limits(objects=1000, fields_of_one=50, fields=600, longest_value=8000, bytes_of_fields=64_000)
_OF_OTHERS = Limits(objects=100, fields_of_one=8, fields=160, longest_value=_SHORT_VALUE, bytes_of_fields=32_000)


def _limits(event: Event) -> Limits:
    return OF_WRITES if event.kind in ("release", "write") else _OF_OTHERS


def capped(event: Event) -> Event:
    """By number, which bounds the work of masking it."""
    limits, objects = _limits(event), []
    left = limits.fields
    for each in event.objects[: limits.objects]:
        objects.append(each.with_fields(each.fields[: min(limits.fields_of_one, left)]))
        left -= len(objects[-1].fields)
    return replace(event, objects=tuple(objects), more=event.more + len(event.objects) - len(objects))


def fitted(event: Event) -> Event:
    """By size, once it is masked. Long values may take half of the room, so that they crowd out no field's name."""
    limits = _limits(event)
    room = for_long_values = limits.bytes_of_fields // 2

    def value(value: Any) -> Any:
        nonlocal room, for_long_values
        size = len(dumps(value))
        if _SHORT_VALUE < size <= min(limits.longest_value, for_long_values):
            for_long_values -= size
            return value
        room -= min(size, _SHORT_VALUE)
        return value if size <= _SHORT_VALUE else _TOO_LONG

    def field(each: Difference) -> Difference:
        nonlocal room
        room -= _FIELD_BYTES + len(each.field)
        return replace(each, base=None, git=value(each.git), live=value(each.live))

    def touched(each: Touched) -> Touched:
        each = each.with_fields(tuple(field(found) for found in each.fields if room > 0))
        return replace(each, reason=each.reason[:_LONGEST_REASON]) if each.reason else each

    return replace(event, objects=tuple(map(touched, event.objects)))
