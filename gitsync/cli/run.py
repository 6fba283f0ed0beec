"""`run` and `ui`: the commands that serve until they are stopped."""

import hashlib
import logging
import sys
import time
from contextlib import ExitStack, suppress

import click

from gitsync import __version__
from gitsync.announce.announcer import Announcer
from gitsync.cli.connections import connections
from gitsync.cli.options import Cluster, cluster_flags, cluster_options, contexts_options, not_empty, spec_options
from gitsync.cli.output import note
from gitsync.cli.serving_options import dashboard_options, tls_options
from gitsync.controller import logs, process_tuning
from gitsync.controller.controller import Controller
from gitsync.model.errors import UsageError
from gitsync.model.jsondata import Json
from gitsync.model.outcome import Outcome
from gitsync.state.syncs import save_sync
from gitsync.web.address import parse_address
from gitsync.web.dashboard import dashboard
from gitsync.web.endpoints import endpoints
from gitsync.web.metrics import Metrics
from gitsync.web.server import serve
from gitsync.web.settings import Admission, Settings

log = logging.getLogger(__name__)

# The kernel may hand a signal to any thread, and Python then acts on it only when the main thread next wakes.
_WAKE_SECONDS = 0.5


@click.command()
@click.argument("name", required=False, callback=not_empty)
@spec_options
@click.option(
    "--listen", metavar="ADDR", default="127.0.0.1:8080", show_default=True, help="For probes, metrics and webhooks."
)
@click.option("--ui", metavar="ADDR", help="Also serve the dashboard there.")
@dashboard_options
@tls_options
@click.option(
    "--terminate-on-files",
    metavar="FILE",
    multiple=True,
    help="Exit cleanly when this file changes. Repeatable, or separated by commas.",
)
@click.option("--log-format", type=click.Choice(["text", "json"]), help="Default: text on a terminal, else json.")
@cluster_options
def run(
    cluster: Cluster,
    name: str | None,
    changes: Json,
    listen: str,
    ui: str | None,
    admission: Admission,
    tls_cert: str,
    tls_key: str,
    terminate_on_files: tuple[str, ...],
    log_format: str | None,
) -> None:
    """Run the controller, until SIGTERM or Ctrl-C: for the Sync NAME alone, or for every Sync that is not manual.

    With NAME, it first creates or updates that Sync, as `sync` does.

    \b
    Example:
      gitsync run shop --repo https://git.example.com/acme/config.git --interval 30s --ui 127.0.0.1:8081
    """
    if changes and not name:
        raise UsageError("--repo, --interval and the like describe one Sync: give its NAME, or leave them out")
    only = cluster.sync_id(name) if name else None
    for address in filter(None, (listen, ui)):
        parse_address(address)
    if ui:
        admission.check(ui)
    elif admission != Admission():
        raise UsageError("--allow-actions and the --oidc options are for the dashboard: give --ui too")
    logs.configure(log_format or ("text" if sys.stderr.isatty() else "json"))
    digests = {path: _digest(path) for listed in terminate_on_files for path in listed.split(",") if path}
    for path in (path for path, digest in digests.items() if digest is None):
        log.warning("cannot read %s; once it can be read, that counts as a change", path)
    process_tuning.tune()

    client = cluster.client
    announcer, metrics = Announcer(client, cluster.trusted_namespace), Metrics()

    def on_outcome(outcome: Outcome) -> None:
        metrics.observe(outcome)
        announcer.announce(outcome)

    controller = Controller(
        client,
        cluster.namespace,
        cluster.trusted_namespace,
        (cluster.kubeconfig, cluster.context),
        only=only,
        on_outcome=on_outcome,
        on_forget=metrics.forget,
    )
    with ExitStack() as stack, suppress(KeyboardInterrupt):  # SIGTERM arrives as that too
        # Listen first, so that a port in use changes nothing in the cluster.
        app = endpoints(ready=controller.ready, metrics=metrics, hook=controller)
        url = stack.enter_context(serve(app, listen, tls_cert=tls_cert, tls_key=tls_key))
        if only:
            save_sync(client, only, changes, log.info)
        if ui:
            namespace, flags = cluster.namespace if only else "", {"": cluster_flags()}
            settings = Settings(ui, namespace, cluster.trusted_namespace, flags, admission, is_controller=True)
            pages = stack.enter_context(dashboard({"": client}, {}, settings))
            page_url = stack.enter_context(serve(pages, ui, tls_cert=tls_cert, tls_key=tls_key))
            log.info("serving the dashboard", extra={"url": page_url})
            if admission.is_open_to_others(ui):
                log.warning("the dashboard has no sign-in, and other machines can reach its address")
        stack.callback(announcer.close, 5.0)
        stack.enter_context(controller)
        stack.callback(log.info, "stopping")
        log.info("gitsync %s is running", __version__, extra={"url": url, "sync": only})
        while not (changed := [path for path, digest in digests.items() if _digest(path) != digest]):
            time.sleep(_WAKE_SECONDS)
        log.info("%s has changed", changed[0])


def _digest(path: str) -> bytes | None:
    """Of the content by path, because the kubelet updates a mounted Secret by swapping a link above the file."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


@click.command()
@click.option("--listen", metavar="ADDR", default="127.0.0.1:8081", show_default=True, help="Where to serve it.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Show the Syncs of every namespace.")
@click.option("--open", "opens", is_flag=True, help="Open it in your browser.")
@dashboard_options
@tls_options
@cluster_options
@contexts_options
def ui(
    cluster: Cluster,
    contexts: list[str],
    listen: str,
    all_namespaces: bool,
    opens: bool,
    admission: Admission,
    tls_cert: str,
    tls_key: str,
) -> None:
    """Serve the dashboard, with your own credentials, until Ctrl-C. It is read-only without --allow-actions.

    \b
    Example:
      gitsync ui --context prod -A --open
      gitsync ui --all-contexts --allow-actions
    """
    admission.check(listen)
    flags = {context: cluster_flags(context) for context in contexts or [""]}
    settings = Settings(
        listen, "" if all_namespaces else cluster.namespace, cluster.trusted_namespace, flags, admission
    )
    with (
        suppress(KeyboardInterrupt),
        dashboard(*connections(cluster, contexts), settings) as app,
        serve(app, listen, tls_cert=tls_cert, tls_key=tls_key) as url,
    ):
        note(f"The dashboard is at {url}/ (Ctrl-C stops it)")
        if admission.is_open_to_others(listen):
            note("warning: it has no sign-in, and other machines can reach this address")
        if opens:
            click.launch(url)
        while True:
            time.sleep(_WAKE_SECONDS)
