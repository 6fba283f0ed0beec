"""Options that several commands share."""

import functools
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import click

from gitsync.cli.output import note
from gitsync.cli.progress import ProgressBar
from gitsync.model.errors import UsageError
from gitsync.model.ids import SyncId
from gitsync.model.marks import DEFAULT_NAMESPACE
from gitsync.model.times import parse_duration

if TYPE_CHECKING:
    from gitsync.kube.client import Client
    from gitsync.operations.caller import Caller

Command = Callable[..., Any]
_P = ParamSpec("_P")
_T = TypeVar("_T")

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_LABEL_RULE = "use at most 63 lower-case letters, digits and dashes"
_SUBDOMAIN = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"
_PATIENCE_SECONDS = 2.0


@dataclass(frozen=True)
class Cluster:
    """The cluster that the options chose. It connects at first use, so a wrong command line is reported without it."""

    kubeconfig: str | None
    context: str | None
    namespace: str
    trusted_namespace: str

    @functools.cached_property
    def client(self) -> "Client":
        from gitsync.kube.client import Client

        return Client.load(self.kubeconfig, self.context)

    def in_context(self, context: str) -> "Cluster":
        return replace(self, context=context)

    def sync_id(self, name: str) -> SyncId:
        if not re.fullmatch(_LABEL, name):
            raise UsageError(f"{name!r} cannot be a Sync's name: {_LABEL_RULE}")
        return SyncId(self.namespace, name)

    def run(self, operation: "Callable[Concatenate[Caller, _P], _T]", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """Calls the operation on this cluster, and shows its progress meanwhile."""
        from gitsync.operations.caller import Caller

        with ProgressBar() as progress:
            return operation(Caller(self.client, self.trusted_namespace, progress, note), *args, **kwargs)


def duration(text: str) -> str:
    """An option's type. It stays text; `parse_duration` gives its seconds."""
    parse_duration(text)
    return text


def valid_namespace(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(_LABEL, text):
        raise click.BadParameter(f"{text!r} cannot be a namespace: {_LABEL_RULE}")
    return text


def _valid_name(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    """Of a Secret or a ServiceAccount. An empty one clears the field."""
    if text and not re.fullmatch(f"(?:{_LABEL}/)?{_SUBDOMAIN}", text):
        raise click.BadParameter(f"{text!r} cannot be a name: use lower-case letters, digits, dots and dashes")
    return text


def not_empty(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    """For what means "all" when left out: an unset shell variable must not widen a command."""
    if text == "":
        raise click.BadParameter("it is empty")
    return text


def pairs(_context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    """For a repeatable option whose values are like K=V. The message quotes none, since one may be a secret."""
    parts = [text.partition("=") for text in texts]
    if not all(key and sign for key, sign, _ in parts):
        raise click.BadParameter(f"write it like {option.metavar}")
    return {key: value for key, _, value in parts}


def _members(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str | None]:
    """K=V sets one member of a stored map, and K- removes it, as in `kubectl label`."""
    members: dict[str, str | None] = {}
    for text in texts:
        members |= {text[:-1]: None} if re.fullmatch("[^=]+-", text) else pairs(context, option, (text,))
    return members


def namespace_option(*flags: str, help: str, default: str | None = DEFAULT_NAMESPACE) -> Callable[[Command], Command]:
    return click.option(*flags, default=default, show_default=True, callback=valid_namespace, help=help)


def cluster_flags(context: str = "") -> tuple[str, ...]:
    """The options with which the running command chose its cluster, for the commands that it suggests.

    A command that shows several clusters names the `context` of one.
    """
    running = click.get_current_context(silent=True)
    given = (running.params if running else {}) | ({"context": context} if context else {})
    defaults = {"kubeconfig": None, "context": None, "trusted_namespace": DEFAULT_NAMESPACE}
    chosen = [name for name, default in defaults.items() if given.get(name) not in (None, default)]
    return tuple(word for name in chosen for word in ("--" + name.replace("_", "-"), given[name]))


def cluster_options(command: Command) -> Command:
    """Passes `cluster: Cluster`."""

    @click.option("--kubeconfig", metavar="FILE", help="Default: KUBECONFIG, ~/.kube/config, or the pod's own account.")
    @click.option("--context", metavar="NAME", help="The kubeconfig context.")
    @namespace_option("-n", "--namespace", help="Where the Sync lives.")
    @namespace_option("--trusted-namespace", help="Syncs elsewhere impersonate a ServiceAccount.")
    @functools.wraps(command)
    def wrapper(**options: Any) -> Any:
        cluster = Cluster(*map(options.pop, Cluster.__annotations__))
        return command(cluster=cluster, **options)

    return wrapper


def contexts_options(command: Command) -> Command:
    """Passes `contexts: list[str]`, which is empty for one cluster. It stands below `cluster_options`."""

    @click.option("--contexts", metavar="A,B", callback=not_empty, help="Show the clusters of these contexts together.")
    @click.option("--all-contexts", is_flag=True, help="Show the clusters of all the kubeconfig's contexts together.")
    @functools.wraps(command)
    def wrapper(cluster: Cluster, contexts: str | None, all_contexts: bool, **options: Any) -> Any:
        if sum(map(bool, (cluster.context, contexts, all_contexts))) > 1:
            raise UsageError("give only one of --context, --contexts and --all-contexts")
        chosen = _chosen_contexts(cluster.kubeconfig, contexts) if contexts or all_contexts else []
        return command(cluster=cluster, contexts=chosen, **options)

    return wrapper


def _chosen_contexts(kubeconfig: str | None, listed: str | None) -> list[str]:
    from gitsync.kube.kubeconfig import context_names

    known = context_names(kubeconfig)
    names = list(dict.fromkeys(filter(None, map(str.strip, listed.split(","))))) if listed else known
    if not names:
        raise UsageError("--contexts names no context" if listed else "the kubeconfig has no contexts")
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"the kubeconfig has no context {unknown[0]!r}; it has: {', '.join(known) or 'none'}")
    return names


def output_option(*more: str) -> Callable[[Command], Command]:
    """Passes `output: str`: text, json or one of `more`."""
    formats = click.Choice(["text", *more, "json"])
    return click.option("-o", "--output", type=formats, default="text", help="The output's format.")


def recursive_option(command: Command) -> Command:
    """Passes `recursive: bool`."""
    help = "Also follow the Syncs that the repository declares, in dependency order."
    return click.option("--recursive", is_flag=True, help=help)(command)


def sync_command(*formats: str) -> Callable[[Command], click.Command]:
    """Makes a command about the Sync NAME. Passes `id: SyncId`, `output` and `cluster`."""

    def decorate(function: Command) -> click.Command:
        @click.command()
        @click.argument("name", shell_complete=complete_sync_name)
        @output_option(*formats)
        @cluster_options
        @functools.wraps(function)
        def command(name: str, cluster: Cluster, **rest: Any) -> Any:
            return function(id=cluster.sync_id(name), cluster=cluster, **rest)

        shared = {"output", *Cluster.__annotations__}
        command.params.sort(key=lambda parameter: parameter.name in shared)  # help lists its own options first
        return command

    return decorate


_NAME = {"metavar": "[NS/]NAME", "callback": _valid_name}
_SPEC_OPTIONS: dict[str, dict[str, Any]] = {
    "--repo": {"metavar": "URL", "help": "An HTTPS, SSH or oci:// URL, or a local path."},
    "--ref": {"metavar": "REF", "help": "A branch, tag, commit, digest or semver:RANGE. Default: HEAD, or latest."},
    "--path": {"metavar": "DIR", "help": "The folder to sync."},
    "--interval": {"type": duration, "help": "How often the controller polls git. Default: 15s."},
    "--git-secret": {**_NAME, "help": "A Secret with git credentials."},
    "--decryption-secret": {**_NAME, "help": "A Secret with age keys."},
    "--chart-secret": {**_NAME, "help": "A dockerconfigjson Secret for chart sources."},
    "--verify-secret": {**_NAME, "help": "A Secret with the keys that must have signed a revision."},
    "--target-namespace": {
        "metavar": "NAME",
        "callback": valid_namespace,
        "help": "For objects that name no namespace.",
    },
    "--service-account-name": {**_NAME, "help": "The ServiceAccount to impersonate."},
    "--prune/--no-prune": {"help": "Delete objects that git drops. Default: on."},
    "--mode": {"type": click.Choice(["apply", "observe"]), "help": "observe reports, and never writes an object."},
    "--manual/--no-manual": {"help": "Only `sync NAME` and `run NAME` act on it."},
    "--suspend/--no-suspend": {"help": "Run no passes."},
    "--depends-on": {"multiple": True, "metavar": "NAME", "help": "A Sync that must be Ready first. Repeatable."},
    "--reviews/--no-reviews": {"help": "Have the controller review pull requests."},
    "--auto-capture/--no-auto-capture": {"help": "Have the controller keep a pull request with the kept edits."},
    "--var": {
        "multiple": True,
        "metavar": "K=V",
        "callback": _members,
        "help": "Set a variable, and keep the others. K- removes one. Repeatable.",
    },
    "--substitute/--no-substitute": {"help": "Also fill in ${NAME} in every object, by Flux's rules."},
    "--mirror": {
        "multiple": True,
        "metavar": "FROM=TO",
        "callback": _members,
        "help": "Fetch the URLs that begin with FROM from TO. FROM- removes a mirror. Repeatable.",
    },
    "--directory-recurse/--no-directory-recurse": {
        "help": "Read the folder as plain files, and say whether the folders below it count. Sets directory.recurse."
    },
    "--optional-files/--no-optional-files": {"help": "Leave out missing values files and components."},
    "--ready": {
        "type": click.Choice(["healthy", "applied", "declared"]),
        "help": "What its parent and dependants wait for.",
    },
    "--on-delete": {"type": click.Choice(["keep", "prune"]), "help": "For its objects, when its parent drops it."},
    "--on-failure": {"type": click.Choice(["stay", "rollback"]), "help": "When a release's rollout or hook fails."},
    "--dialect": {
        "type": click.Choice(["flux", "argocd", "none"]),
        "help": "Read the resources of Flux or Argo CD, and do what they say.",
    },
}
_FIELDS = {"var": "vars", "mirror": "mirrors"}  # whose flag gives one member at a time


def spec_option(flag: str) -> Callable[[Command], Command]:
    """One of the spec's options, for a command that has no stored Sync to change."""
    return click.option(flag, **_SPEC_OPTIONS[flag])


def with_directory(changes: dict[str, Any]) -> dict[str, Any]:
    if "directoryRecurse" in changes:
        changes["directory"] = {"recurse": changes.pop("directoryRecurse")}
    return changes


def spec_options(command: Command) -> Command:
    """Passes `changes: Json`: the fields of the Sync's spec that were given, in camelCase."""

    @functools.wraps(command)
    def wrapper(**options: Any) -> Any:
        changes: dict[str, Any] = {}
        for flag in _SPEC_OPTIONS:
            first, *rest = words = flag.partition("/")[0].removeprefix("--").split("-")
            value = options.pop("_".join(words))
            if value not in (None, (), {}):
                listed = [name for part in value for name in part.split(",") if name] if type(value) is tuple else value
                changes[_FIELDS.get(first, first) + "".join(map(str.title, rest))] = listed
        return command(changes=with_directory(changes), **options)

    decorated: Command = wrapper
    for flag, settings in reversed(_SPEC_OPTIONS.items()):
        decorated = click.option(flag, default=None, **settings)(decorated)
    return decorated


def complete_sync_name(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    """Click completes all else by itself. This offers nothing, in silence, if the cluster is slow: the shell waits."""
    names: list[str] = []

    def look() -> None:
        from gitsync.kube.client import Client
        from gitsync.kube.discovery import Resource

        with suppress(Exception):
            client = Client.load(context.params.get("kubeconfig"), context.params.get("context"))
            syncs = Resource("gitsync.dev", "v1", "Sync", "syncs", True)
            namespace = context.params.get("namespace") or DEFAULT_NAMESPACE
            names.extend(body["metadata"]["name"] for body in client.list(syncs, namespace, metadata_only=True))

    lookup = threading.Thread(target=look, daemon=True)
    lookup.start()
    lookup.join(_PATIENCE_SECONDS)
    return sorted(name for name in names if name.startswith(typed))
