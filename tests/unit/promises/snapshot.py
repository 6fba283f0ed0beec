"""The public interface as a set of lines, such that an addition only adds lines and a break takes one away.

So what may grow (choices, flags, keys) has a line for each member, and what may not (the required flags and fields,
a field's limits, a metric's labels) is written whole in one.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click
from prometheus_client.core import Metric

import gitsync
from gitsync.announce.notices import Notice
from gitsync.announce.notifications import document_of
from gitsync.cli.status import summary_of
from gitsync.model import journal
from gitsync.model.errors import Problem
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json
from gitsync.model.report import Action, Difference, Health, Phase, Report
from gitsync.model.spec import SyncSpec
from gitsync.operations.capture.result import EditResult
from gitsync.operations.status.rows import row_of
from gitsync.state import crd
from gitsync.web.dashboard import ACTION, PAGES
from gitsync.web.endpoints import endpoints
from gitsync.web.links import CALLBACK, SIGN_IN, SIGN_OUT
from gitsync.web.metrics import Metrics
from tests.support import flux
from tests.support.cli import Gitsync
from tests.support.kube_objects import config_map
from tests.support.outcomes import SHOP, entry, outcome
from tests.support.repo import Repo
from tests.unit.promises import surface

FILE = Path(__file__).with_name("interface.txt")
WITH_CLUSTER = FILE.with_name("interface-with-cluster.txt")  # tests/cluster/review/test_promised_json.py checks it

_LIMITS = ("pattern", "minLength", "maxLength", "minItems", "maxItems", "minimum", "maximum")


def promised() -> set[str]:
    return set(FILE.read_text().splitlines())


def offered() -> set[str]:
    return {
        *_commands(),
        *_documents(),
        *_offline_runs(),
        *_formats(),
        *(f"reason {name}" for name in surface.reasons()),
        *_routes(),
        *(line for family in metric_families() for line in _metric(family)),
        *(f"mark {name}" for name in surface.marks()),
        *(f"variable {name}" for name in surface.variables()),
        *(f"python gitsync.{name}" for name in gitsync.__all__),
    }


def full_report() -> Report:
    """One in which every optional key is present."""
    differences = (Difference("data.a", "1", "2", "3", note="why"), Difference("data.b", redacted=True))
    ids, problems = (ObjectId.parse("Secret/shop/db"),), (Problem("message", "a.yaml:1"),)
    web = entry("web", "held", edits=differences, conflicts=differences, changes=differences, decision=True)
    web = replace(web, health_reason="reason", inputs=ids, restarted_by=ids, frozen=("data.c",))
    web = replace(web, waiting=differences, succeeds=ObjectId.parse("ConfigMap/shop/earlier"))
    others = (entry("a", "skipped"), entry("b", "orphaned"))
    return Report(SHOP, "a" * 40, "Failed", (web, *others), problems, problems, ("shop/reaction",), "Failed")


def metric_families() -> list[Metric]:
    metrics = Metrics()
    metrics.observe(outcome("Synced"))
    metrics.observe(replace(outcome("Failed"), report=full_report()))
    return [family for family in metrics.registry.collect() if family.name.startswith("gitsync_")]


def keys_of(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each key's path, and the type of its value."""
    if isinstance(value, list):
        for item in value:
            yield from keys_of(item, f"{path}[]")
    for key, child in value.items() if isinstance(value, dict) else ():
        yield f"{path}.{key}", type(child).__name__
        yield from keys_of(child, f"{path}.{key}")


def json_lines(name: str, document: Json) -> Iterator[str]:
    return (f"json {name} {path}: {kind}" for path, kind in keys_of(document))


def _commands() -> Iterator[str]:
    for name, command in surface.commands().items():
        required = [
            each.opts[-1] if isinstance(each, click.Option) else "ARG" for each in command.params if each.required
        ]
        yield f"command {name} requires: {' '.join(required) or 'nothing'}"
        for position, argument in enumerate(each for each in command.params if isinstance(each, click.Argument)):
            yield f"command {name} argument {position + 1}: {(argument.metavar or argument.name.upper()).strip('[]')}"
        for option in (each for each in command.params if isinstance(each, click.Option)):
            kind = "flag" if option.is_flag else option.type.name + (", repeatable" if option.multiple else "")
            default = str(surface.default_of(option)).replace(gitsync.__version__, "VERSION")
            for flag in (*option.opts, *option.secondary_opts):
                yield f"command {name} {flag}: {kind}" + ("" if default == "None" else f", default {default}")
            for choice in getattr(option.type, "choices", ()):
                yield f"command {name} {option.opts[-1]} may be {choice}"


def _documents() -> Iterator[str]:
    yield from json_lines("report", replace(full_report(), children=(Report(SHOP, "", "Synced"),)).to_json())
    yield from (f"json log .events[].kind may be {word}" for word in get_args(journal.Kind))
    yield from (
        f"json capture .edits[].result may be {word}" for word in get_args(EditResult.__annotations__["result"])
    )
    for path, words in ((".phase", Phase), (".objects[].action", Action), (".objects[].health", Health)):
        yield from (f"json report {path} may be {word}" for word in get_args(words))
    for phase in get_args(Phase):
        yield f"exit status of phase {phase}: {Report(SHOP, '', phase).exit_status}"
    yield from json_lines("status .syncs[]", summary_of(row_of(outcome("Synced").sync, None)))
    yield from json_lines("notification", document_of(outcome("Synced"), Notice("Applied", "title", "release")))


def _offline_runs() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, Gitsync(Path(folder, "cli"), None) as command:
        repo = Repo(Path(folder, "repo"))
        repo.commit({"web.yaml": config_map("shop", "web", A="1")})
        repo.write({"web.yaml": config_map("shop", "web", A="2")})
        for line in ("check", "check --wrong", "diff HEAD --exit-code", "status"):
            result = command(*line.split(), "-o", "json", cwd=repo.path)
            yield f"exit status of `{line}`, with no cluster and one change: {result.status}"
            yield from json_lines("error" if result.status in (1, 2) else line.split()[0], result.json)
        yield from _setting_up(command)
        yield from _trees(command, repo)


def _setting_up(command: Gitsync) -> Iterator[str]:
    yield from json_lines("tools", command("tools", "-o", "json", expect=0).json)
    document = command("install", "-o", "json", expect=0).json
    yield from _list("install", document)
    for each in document["items"]:  # an upgrade applies them over those of the release before
        start, spec = f"install {ObjectId.of(each)}", each.get("spec", {})
        yield f"{start} selects {spec['selector']}" if "selector" in spec else start
        yield from (f"{start} port {port['name']}: {port['port']}" for port in spec.get("ports", ()))


def _trees(command: Gitsync, repo: Repo) -> Iterator[str]:
    url = "https://git.invalid/acme/fleet.git"
    units = [flux.resource("GitRepository", flux.SYSTEM, url=url), flux.kustomization("apps")]
    repo.commit({"cluster/flux.yaml": units, "apps/web.yaml": config_map("shop", "web")})
    repo.git("remote", "add", "origin", url)
    yield from _list("render", command("render", "apps", "-o", "json", cwd=repo.path, expect=0).json)
    tree = ("cluster", "--dialect", "flux", "--recursive", "-o", "json")
    yield from _list("render --recursive", command("render", *tree, cwd=repo.path, expect=0).json)
    yield from json_lines("check --recursive", command("check", *tree, cwd=repo.path, expect=0).json)


def _list(name: str, document: Json) -> Iterator[str]:
    """What is inside the items is Kubernetes's interface."""
    yield f"json {name} is a {document['apiVersion']} {document['kind']}"
    yield from json_lines(name, document | {"items": []})


def _formats() -> Iterator[str]:
    definition = crd.definition()
    spec, (version,) = definition["spec"], definition["spec"]["versions"]
    yield f"crd {definition['metadata']['name']} {version['name']}: {spec['names']['kind']}, {spec['scope']}"
    yield from (f"crd column {column['name']}: {column['jsonPath']}" for column in version["additionalPrinterColumns"])
    schemas = {name: model.model_json_schema() for name, model in surface.REPOSITORY_FORMATS.items()}
    schemas |= {"crd": version["schema"]["openAPIV3Schema"], "Sync spec": SyncSpec.model_json_schema()}
    for name, schema in schemas.items():
        for field in surface.fields_of(schema):
            start = f"field {name} .{field.path}"
            facts = [f"{key} {field.schema[key]}" for key in _LIMITS if key in field.schema]
            if field.schema.get("default") is not None:
                facts.append(f"default {field.schema['default']!r}")
            if required := field.schema.get("items", field.schema).get("required"):
                facts.append(f"requires {' '.join(sorted(required))}")
            yield f"{start}: {', '.join([field.type + (' choice' if field.choices else ''), *facts])}"
            yield from (f"{start} may be {choice}" for choice in field.choices)


def _routes() -> Iterator[str]:
    for route in endpoints(ready=bool, metrics=Metrics(), hook=None).routes:
        yield from (f"route --listen {method} {route.path}" for method in route.methods - {"HEAD"})
    yield from (f"route --ui GET {path}" for path in (*PAGES, ACTION, SIGN_IN, CALLBACK))
    yield from (f"route --ui POST {path}" for path in (ACTION, SIGN_OUT))


def _metric(family: Metric) -> Iterator[str]:
    assert family.samples, f"the sample passes give {family.name} no series"
    for sample in family.samples:
        yield f"metric {sample.name}: {family.type}, labels {' '.join(sorted(sample.labels))}"
        for label in sample.labels.keys() & {"phase", "state", "action", "release"}:
            yield f"metric {sample.name} {label} may be {sample.labels[label]}"
