"""The public interface, read from the code."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from gitsync import cli
from gitsync.model.jsondata import Json
from gitsync.model.kinds import Chart, Policy, Reaction, RepoConfig
from gitsync.model.schema import Format
from gitsync.model.sync_set import SyncSet

ROOT = Path(__file__).parents[3]
REPOSITORY_FORMATS: dict[str, type[Format]] = {
    "gitsync.yaml": RepoConfig,
    "Chart": Chart,
    "Reaction": Reaction,
    "Policy": Policy,
    "SyncSet": SyncSet,
}

# gitsync's own bookkeeping, and what it hands to its credential helper.
_INTERNAL = {"v1", "holder", "parts", "poll", "polled", "polling", "process", "reply", "reply-of"}
_INTERNAL |= {"GITSYNC_USER", "GITSYNC_PASS"}


def commands() -> dict[str, click.Command]:
    context = click.Context(cli.gitsync)
    return {name: cli.gitsync.resolve_command(context, [name])[1] for name in cli.COMMANDS}


def default_of(option: click.Parameter) -> object:
    """None unless it is a value that a person could type."""
    return option.default if isinstance(option.default, str | int) and option.default not in ("", False) else None


class Field(NamedTuple):
    path: str  # like spec.notify[].secret; empty for the root
    schema: Json
    required: bool

    @property
    def type(self) -> str:
        return " or ".join(map(_type_name, self.schema.get("anyOf", [self.schema])))

    @property
    def choices(self) -> list[str]:
        schema = self.schema.get("items", self.schema)
        return schema.get("enum") or ([schema["const"]] if "const" in schema else [])


def fields_of(root: Json) -> Iterator[Field]:
    """Every field of a JSON Schema, parents first."""

    def resolved(node: Json) -> Json:
        options = [option for option in node.get("anyOf", ()) if option.get("type") != "null"]
        if len(options) == 1:
            node = options[0] | {key: value for key, value in node.items() if key != "anyOf"}
        if "$ref" in node:
            node = root["$defs"][node["$ref"].rpartition("/")[2]] | node
        return node | {"items": resolved(node["items"])} if "items" in node else node

    def walk(path: str, node: Json, required: bool) -> Iterator[Field]:
        yield Field(path, node, required)
        if "items" in node:
            path, node = f"{path}[]", node["items"]
        for name, child in node.get("properties", {}).items():
            yield from walk(f"{path}.{name}".lstrip("."), resolved(child), name in node.get("required", ()))

    return walk("", root, True)


def _type_name(schema: Json) -> str:
    if schema.get("type") == "array":
        return f"list of {_type_name(schema['items'])}"
    if schema.get("type") == "object" and "properties" not in schema:
        values = schema.get("additionalProperties")
        return f"map of {_type_name(values)}" if isinstance(values, dict) and values else "map"
    return schema.get("type", "any")


def _in_the_source(pattern: str) -> set[str]:
    text = "\n".join(file.read_text() for file in (ROOT / "gitsync").rglob("*.py"))
    return set(re.findall(pattern, text)) - _INTERNAL


def marks() -> list[str]:
    spelled_from_parts = {"edits", "conflicts"}
    names = _in_the_source(r'"gitsync\.dev/([a-z0-9-]+)"') | spelled_from_parts
    return sorted(f"gitsync.dev/{name}" for name in names)


def reasons() -> list[str]:
    """Those that the manual explains and the code has."""
    table = (ROOT / "docs" / "troubleshooting.md").read_text().partition("## By reason")[2].partition("\n## ")[0]
    explained = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)\|", table, re.MULTILINE)))
    return sorted(_in_the_source(r'"([A-Z][A-Za-z]+)"').intersection(explained))


def variables() -> list[str]:
    return sorted(_in_the_source(r"\bGITSYNC_[A-Z_]+"))
