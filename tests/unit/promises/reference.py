"""The parts of docs/reference.md that are written from the code. They stand between two comments."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence

import click

from gitsync.cli.options import cluster_options, spec_options
from gitsync.model.spec import SyncSpec
from gitsync.model.status import SyncStatus
from tests.unit.promises import surface

FILE = surface.ROOT / "docs" / "reference.md"

_SHARED = {"cluster": cluster_options, "spec": spec_options}
_SAME_IN_EVERY_KIND = re.compile(r"|apiVersion|kind|metadata.*|spec")


def refreshed(text: str) -> str:
    parts = {"commands": _commands(), "Sync spec": _fields(SyncSpec), "Sync status": _fields(SyncStatus)}
    parts |= {name: _fields(model) for name, model in surface.REPOSITORY_FORMATS.items()}
    for name, lines in parts.items():
        before, start, rest = text.partition(f"<!-- generated: {name} -->\n")
        assert start, f"{FILE.name} has no place for {name}"
        text = before + start + "\n".join(lines).strip() + rest[rest.index("\n<!-- end -->") :]
    return text


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (titles, *rows)]
    if lines[1:]:
        yield from (lines[0], "|" + "---|" * len(titles), *lines[1:], "")


def _options(options: Iterable[click.Parameter]) -> Iterator[str]:
    def row(option: click.Option) -> tuple[str, str]:
        choices = getattr(option.type, "choices", ())
        value = "" if option.is_flag else "|".join(choices) or option.metavar or option.type.name.split()[0].upper()
        default = surface.default_of(option)
        remark = (
            " Required." if option.required else f" Default: `{default}`." if default and not option.is_flag else ""
        )
        return f"`{', '.join([*option.opts, *option.secondary_opts])} {value}".strip() + "`", option.help + remark

    return _table(("Option", "Meaning"), (row(each) for each in options if isinstance(each, click.Option)))


def _commands() -> Iterator[str]:
    shared = {name: click.command("shared")(add(lambda: None)).params for name, add in _SHARED.items()}
    for name, options in shared.items():
        yield from (f"### {name.title()} options", "", *_options(options))
    for name, command in surface.commands().items():
        own, links = {each.name: each for each in command.params}, []
        for group, options in shared.items():
            if all(each.name in own for each in options):
                own = {key: each for key, each in own.items() if key not in {option.name for option in options}}
                links.append(f"[{group} options](#{group}-options)")
        arguments = command.collect_usage_pieces(click.Context(command))[1:]
        prose = inspect.cleandoc(command.help).partition("\b")[0].strip()
        yield from (f"### {name}", "", f"`{' '.join(['gitsync', name, *arguments])}`", "", prose, "")
        yield from _options(own.values())
        if links:
            yield from (f"It takes the {' and the '.join(links)}.", "")


def _fields(model: type) -> Iterator[str]:
    def row(field: surface.Field) -> tuple[str, ...]:
        kind = ", ".join(f"`{choice}`" for choice in field.choices)
        kind = ("list of " * field.type.startswith("list") + kind) if kind else field.type
        default = field.schema.get("default")
        shown = (
            f"`{default if isinstance(default, str) else json.dumps(default)}`" if default or default is False else ""
        )
        shown = "required" if field.required else "all" if default and default == field.choices else shown
        return f"`{field.path}`", kind, shown, " ".join(field.schema.get("description", "").split())

    seen: set[str] = set()
    rows = []
    for field in surface.fields_of(model.model_json_schema()):
        # A type that several fields share, like a match or a release, is spelled out at the first.
        if _SAME_IN_EVERY_KIND.fullmatch(field.path) or any(field.path.startswith(f"{path}.") for path in seen):
            continue
        first = next(
            (each for each in rows if "$ref" in field.schema and each.schema.get("$ref") == field.schema["$ref"]), None
        )
        if first:
            seen.add(field.path)
            own = field.schema.get("description", "").removeprefix(first.schema.get("description", ""))
            meaning = f"{own} Its fields are those of `{first.path}`."
            field = field._replace(schema=field.schema | {"description": meaning})
        rows.append(field)
    return _table(("Field", "Type", "Default", "Meaning"), map(row, rows))
