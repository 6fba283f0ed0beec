"""The command line. A command's module is imported only when it runs, so that --help is instant."""

import gc
import os
import sys
from importlib import import_module

import click

from gitsync import __version__
from gitsync.cli.output import exit_status_of

# name: (module, summary)
COMMANDS = {
    "sync": ("sync", "Make the cluster match git, keeping people's edits."),
    "plan": ("sync", "Show what sync would do."),
    "run": ("run", "Run the controller."),
    "status": ("status", "Show whether git is live, and what needs a person."),
    "history": ("status", "List a Sync's releases."),
    "log": ("journal", "Show what has changed, and who did it."),
    "ui": ("run", "Serve the dashboard."),
    "resolve": ("operate", "End a conflict, or drop a kept edit."),
    "note": ("journal", "Say why an object was edited."),
    "capture": ("capture", "Write kept edits back into their files."),
    "render": ("offline", "Print a folder's objects, with no cluster."),
    "check": ("offline", "Validate a folder, with no cluster."),
    "diff": ("offline", "Compare two revisions as rendered, with no cluster."),
    "review": ("review", "Post check and plan on a pull request."),
    "suspend": ("operate", "Pause a Sync."),
    "resume": ("operate", "Resume a Sync, and end a rollback."),
    "freeze": ("operate", "Make new releases wait, while repairs go on."),
    "thaw": ("operate", "End a freeze."),
    "rollback": ("operate", "Go back to an earlier release."),
    "delete": ("operate", "Delete a Sync, and with --prune its objects."),
    "values": ("operate", "See or edit a chart's live values."),
    "rotate": ("operate", "Replace a generated password or a frozen chart field."),
    "install": ("setup", "Print the manifests that run gitsync in a cluster."),
    "tools": ("setup", "Fetch helm, kustomize and sops."),
    "demo": ("demo", "Try everything on a local control plane."),
}


class _LazyGroup(click.Group):
    """Holds a stand-in for each command, which is enough for help, suggestions and completion."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if (name := args[0]) in COMMANDS:
            self.add_command(getattr(import_module(f"gitsync.cli.{COMMANDS[name][0]}"), name))
        return super().resolve_command(ctx, args)


@click.group(
    cls=_LazyGroup,
    commands=[click.Command(name, short_help=summary) for name, (_, summary) in COMMANDS.items()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="gitsync")
def gitsync() -> None:
    """Sync a git repository to a Kubernetes cluster, and keep people's edits.

    \b
    Example:
      gitsync sync shop --repo https://git.example.com/acme/config.git --path clusters/prod
    """


def main() -> None:
    """A command returns its exit status, or raises GitsyncError."""
    gc.set_threshold(200_000, 20, 20)  # modules and parsed JSON are not garbage, so looking often is wasted
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # the search is slow, and a plugin would see secrets
    arguments = sys.argv[1:]
    status = exit_status_of(lambda: gitsync.main(arguments, "gitsync", standalone_mode=False), arguments)
    gc.freeze()  # spares the collection at exit
    sys.exit(status)
