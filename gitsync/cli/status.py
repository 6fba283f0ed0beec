"""The commands `status` and `history`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from gitsync.cli import status_watch
from gitsync.cli.connections import connections
from gitsync.cli.options import (
    Cluster,
    cluster_options,
    complete_sync_name,
    contexts_options,
    output_option,
    sync_command,
)
from gitsync.cli.output import print_json
from gitsync.cli.status_text import add_history, add_overview, add_silent_clusters, add_sync
from gitsync.cli.terminal import Page
from gitsync.model.errors import GitsyncError, UsageError
from gitsync.model.ids import SyncId
from gitsync.model.jsondata import Json
from gitsync.model.sync_object import SYNC
from gitsync.operations.caller import Caller
from gitsync.operations.status import LastPass, overview, relatives
from gitsync.operations.status import status as last_pass
from gitsync.operations.status.clusters import in_each
from gitsync.operations.status.rows import Row, in_order_of_urgency
from gitsync.state.syncs import find_sync, get_sync

_API_VERSION = "gitsync.dev/v1"
_T = TypeVar("_T")


@click.command()
@click.argument("name", required=False, shell_complete=complete_sync_name)
@click.option("-w", "--watch", is_flag=True, help="Keep it up to date until Ctrl-C.")
@click.option("-A", "--all-namespaces", is_flag=True, help="List the Syncs of every namespace.")
@output_option()
@cluster_options
@contexts_options
def status(
    cluster: Cluster, contexts: list[str], name: str | None, watch: bool, all_namespaces: bool, output: str
) -> int:
    """Show whether git is live, and what needs a person: for every Sync, or in full for NAME.

    It shows the last pass and runs none. With NAME, it exits 1 if that pass failed and 3 if a person must decide.
    It also exits 1 if a cluster does not answer.

    \b
    Example:
      gitsync status
      gitsync status shop --watch
      gitsync status --all-contexts -A
    """
    if name is not None and all_namespaces:
        raise UsageError("-A lists every Sync; with NAME, give its namespace with -n")
    if watch and output == "json":
        raise UsageError("--watch cannot print one JSON document; leave out one of them")
    namespace = "" if all_namespaces else cluster.namespace
    id = None if name is None else cluster.sync_id(name)
    if watch:
        status_watch.watch(*connections(cluster, contexts), namespace, id)
        return 0
    if id and not contexts:
        return _show_one(cluster, id, output)
    return _show_in_each(cluster, contexts, id, output) if id else _show_all(cluster, contexts, namespace, output)


@sync_command()
def history(id: SyncId, cluster: Cluster, output: str) -> None:
    """List the last 20 releases of the Sync NAME, newest first.

    \b
    Example:
      gitsync history shop
    """
    sync = get_sync(cluster.client, id)
    if output == "json":
        entries = [entry.model_dump(by_alias=True) for entry in sync.status.history]
        print_json({"apiVersion": _API_VERSION, "name": id.name, "namespace": id.namespace, "history": entries})
        return
    page = Page()
    add_history(page, id, sync.status)
    page.print()


def _ask_each(
    cluster: Cluster, contexts: list[str], ask: Callable[[Caller, str], _T]
) -> tuple[dict[str, _T], dict[str, str]]:
    """By context: the answers, and why the other clusters gave none."""

    def in_context(context: str) -> _T:
        return ask(Caller(cluster.in_context(context).client, cluster.trusted_namespace), context)

    found = in_each(contexts, in_context)
    answers = {context: each for context, each in found.items() if not isinstance(each, GitsyncError)}
    return answers, {context: str(each) for context, each in found.items() if context not in answers}


def _print_syncs(syncs: list[Json], contexts: list[str], silent: dict[str, str]) -> None:
    clusters = [{"context": context, "error": silent.get(context, "")} for context in contexts]
    print_json({"apiVersion": _API_VERSION, "syncs": syncs} | ({"clusters": clusters} if contexts else {}))


def _show_all(cluster: Cluster, contexts: list[str], namespace: str, output: str) -> int:
    if contexts:
        answers, silent = _ask_each(cluster, contexts, lambda caller, context: overview(caller, namespace, context))
        rows = in_order_of_urgency(row for rows in answers.values() for row in rows)
    else:
        rows, silent = cluster.run(overview, namespace), {}
    if output == "json":
        only = {} if contexts else {"context": cluster.client.transport.credentials.context.name}
        _print_syncs([summary_of(row) | only for row in rows], contexts, silent)
    else:
        page = Page()
        add_overview(page, rows, namespace, silent)
        page.print()
    return 1 if silent else 0


def _show_one(cluster: Cluster, id: SyncId, output: str) -> int:
    last = cluster.run(last_pass, id)
    if output == "json":
        if last.error:
            raise last.error
        print_json(_report_of(last))
    else:
        page = Page()
        has_children = any(entry.id.type == SYNC for entry in last.report.objects)
        _add_last_pass(page, last, cluster.run(relatives, id) if has_children else ())
        page.print()
    return 1 if last.error else last.report.exit_status


def _show_in_each(cluster: Cluster, contexts: list[str], id: SyncId, output: str) -> int:
    """It is no fault if only some of the clusters have that Sync."""

    def ask(caller: Caller, context: str) -> LastPass | None:
        return last_pass(caller, id, context) if find_sync(caller.client, id) else None

    answers, silent = _ask_each(cluster, contexts, ask)
    found = [last for last in answers.values() if last]
    if not (found or silent):
        raise GitsyncError(f"none of these clusters has a Sync {id}", reason="NotFound")
    if output == "json":
        silent |= {last.row.context: str(last.error) for last in found if last.error}
        _print_syncs([_report_of(last) | {"context": last.row.context} for last in found], contexts, silent)
    else:
        page = Page()
        add_silent_clusters(page, silent)
        for context, last in answers.items():
            page.gap()
            if last:
                _add_last_pass(page, last)
            else:
                page.line((f"{context} has no Sync {id}.", "quiet"))
        page.print()
    statuses = {1 if last.error else last.report.exit_status for last in found}
    return 1 if silent or 1 in statuses else max(statuses)


def _add_last_pass(page: Page, last: LastPass, others: Sequence[Row] = ()) -> None:
    add_sync(page, last.row, last.stored, f"Its objects cannot be listed: {last.error}" if last.error else "", others)


def _report_of(last: LastPass) -> Json:
    return last.report.to_json() | ({"parent": parent} if (parent := _parent_of(last.row)) else {})


def _parent_of(row: Row) -> Json | None:
    return row.sync.parent._asdict() if row.sync.parent else None


def summary_of(row: Row) -> Json:
    fields = {"phase", "desired", "applied", "healthy", "counts", "conflicting", "last_progress_time"}
    return {
        "name": row.id.name,
        "namespace": row.id.namespace,
        "parent": _parent_of(row),
        "state": row.standing.label,
        "message": row.standing.explanation,
        "context": row.context,
        "unattended": row.freshness.unattended,
        "stale": row.freshness.doubt,
        "gitCheckedTime": row.freshness.git_checked,
        **row.status.model_dump(by_alias=True, include=fields),
    }
