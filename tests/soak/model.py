"""What a pass must do to one object, written from docs/merge.md's rules and sharing no code with gitsync.

An object is a flat map of fields: the keys of a ConfigMap or Secret, or a Deployment's image and env variables.
"""

from dataclasses import dataclass, replace

Fields = dict[str, str]


@dataclass(frozen=True)
class State:
    base: Fields | None = None  # None: not in the inventory
    live: Fields | None = None  # None: not in the cluster
    skipped: bool = False
    replaced: bool = False  # a person created it, and gitsync has not written it since
    let_go: bool = False  # by `resolve`; the base stays, so that its edits survive a return to git


@dataclass(frozen=True)
class Expected:
    after: State
    action: str  # empty if the object is none of the Sync's business
    edits: frozenset[str] = frozenset()
    conflicts: frozenset[str] = frozenset()
    foreign: frozenset[str] = frozenset()  # set by others and never declared; need not be listed


def run_pass(state: State, git: Fields | None, *, lists_added: bool) -> Expected:
    """`lists_added`: fields that git never declared count as edits, as in a ConfigMap or a Secret."""
    base, live = state.base, state.live
    if live is None:
        return Expected(State(git, git), "" if git is None else "created")
    if git is None and (base is None or state.let_go):
        return Expected(state, "")
    if state.skipped:
        return Expected(replace(state, let_go=False), "skipped")
    if git is None:
        edited = [name for name in differences(base, live) if lists_added or name in base]
        return Expected(state, "held") if edited or state.replaced else Expected(State(), "deleted")
    if base is None:
        return Expected(State(git, live | git), "adopted", foreign=frozenset(live.keys() - git.keys()))
    return _merge(state, git, lists_added)


def _merge(state: State, git: Fields, lists_added: bool) -> Expected:
    base, live = state.base, state.live
    changed, edited = differences(base, git), differences(base, live)
    conflicts = changed & edited & differences(git, live)
    kept = edited - changed
    foreign = frozenset() if lists_added else kept - base.keys()
    if conflicts:
        agreed = (changed & edited) - conflicts
        after = State(taking(base, git, agreed), live, replaced=state.replaced)
        return Expected(after, "held", kept - foreign, conflicts, foreign)
    merged = taking(live, git, changed)
    return Expected(State(git, merged), "unchanged" if merged == live else "updated", kept - foreign, foreign=foreign)


def resolve(state: State, git: Fields | None, take: str, names: frozenset[str]) -> State:
    """The state from which the pass of `resolve` starts."""
    if state.base is None or state.live is None:
        return state
    if git is None:  # held from being pruned: delete it, or let it go
        return State(state.live, state.live) if take == "git" else replace(state, let_go=True)
    return replace(state, base=taking(state.base, state.live if take == "git" else git, names))


def differences(left: Fields, right: Fields) -> frozenset[str]:
    return frozenset(name for name in left | right if left.get(name) != right.get(name))


def taking(fields: Fields, source: Fields, names: frozenset[str]) -> Fields:
    """`fields`, with each of `names` as `source` has it or lacks it."""
    return {k: v for k, v in fields.items() if k not in names} | {k: v for k, v in source.items() if k in names}
