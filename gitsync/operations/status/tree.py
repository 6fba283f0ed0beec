"""The list of Syncs as a tree."""

from collections.abc import Sequence
from typing import NamedTuple

from gitsync.model.ids import SyncId
from gitsync.operations.status.rows import Row

_Key = tuple[str, SyncId | None]  # with the context


class Branch(NamedTuple):
    row: Row
    is_last: tuple[bool, ...]  # among its siblings, for each level below the root down to its own


def as_tree(rows: Sequence[Row], top: SyncId | None = None) -> list[Branch]:
    """Each Sync follows its parent. Among siblings, the one with the worst Sync at or below it comes first.

    With `top`, the rows are of one cluster, and the tree has only the Syncs below that one.
    """
    top_key = (rows[0].context, top) if rows and top else None
    parents: dict[_Key, _Key] = {(row.context, row.id): (row.context, row.sync.parent) for row in rows}
    worst = _worst_below(rows, parents)
    rows = sorted(rows, key=lambda row: worst[row.context, row.id])
    below: dict[_Key | None, list[Row]] = {}
    for row in rows:
        parent = parents[row.context, row.id]
        below.setdefault(parent if parent in parents or parent == top_key else None, []).append(row)
    branches: dict[_Key, Branch] = {}

    def children(parent: _Key, is_last: tuple[bool, ...]) -> list[Branch]:
        new = [row for row in below.get(parent, ()) if (row.context, row.id) not in branches and row.id != top]
        return [Branch(row, (*is_last, row is new[-1])) for row in new]

    # Syncs whose labels form a cycle are below no root, so every row gets its turn.
    waiting = (children(top_key, ()) if top_key else [Branch(row, ()) for row in (*below.get(None, ()), *rows)])[::-1]
    while waiting:
        branch = waiting.pop()
        if (key := (branch.row.context, branch.row.id)) not in branches:
            branches[key] = branch
            waiting += reversed(children(key, branch.is_last))
    return list(branches.values())


def _worst_below(rows: Sequence[Row], parents: dict[_Key, _Key]) -> dict[_Key, int]:
    worst: dict[_Key, int] = {}
    for row in sorted(rows, key=lambda row: row.urgency):
        key: _Key = (row.context, row.id)
        while key in parents and key not in worst:
            worst[key], key = row.urgency, parents[key]
    return worst
