"""What a Sync's `ref` names among a remote's branches and tags."""

import re
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple

from gitsync.model.errors import GitsyncError
from gitsync.model.semver import Range, Version, parse_version

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
COMMIT = re.compile(r"[0-9a-fA-F]{4,64}")
BRANCHES, TAGS = "refs/heads/", "refs/tags/"

_FORBIDDEN = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)")


class Refs(NamedTuple):
    ids: Mapping[str, str]  # by full name; an annotated tag has the id of its tag object
    head: str  # the commit of the remote's HEAD, if it has one
    head_branch: str

    def id_of(self, name: str) -> str:
        return self.head if name == "HEAD" else self.ids.get(name, "")


class Target(NamedTuple):
    id: str  # of a commit or a tag object; abbreviated if `ref` was
    branch: str = ""
    tag: str = ""
    newer_tags: tuple[str, ...] = ()
    pinned: bool = False  # `ref` was a commit, which the mirror may not have

    @property
    def name(self) -> str:
        """The full name of its ref, unless it is pinned."""
        return TAGS + self.tag if self.tag else BRANCHES + self.branch if self.branch else "HEAD"


def is_ref_name(text: str) -> bool:
    """Git's rules for a ref's name, and no leading dash."""
    return bool(text) and not _FORBIDDEN.search(text)


def not_found(message: str) -> GitsyncError:
    return GitsyncError(message, reason="RefNotFound")


def find_target(ref: str, refs: Refs, address: str) -> Target:
    if ref in ("", "HEAD"):
        if not refs.head:
            branches = sorted(_names(refs, BRANCHES))[:5]
            remedy = f"set ref to one of its branches: {', '.join(branches)}" if branches else "push a commit first"
            raise not_found(f"{address} has no default branch; {remedy}")
        return Target(refs.head, refs.head_branch)
    if ref.startswith("semver:"):
        tag, newer = newest_in_range(ref.removeprefix("semver:"), _names(refs, TAGS), address)
        return Target(refs.ids[TAGS + tag], tag=tag, newer_tags=newer)
    if OBJECT_ID.fullmatch(ref.lower()):  # even if someone has given a branch this name
        return Target(ref.lower(), pinned=True)

    names = [ref] if ref.startswith((BRANCHES, TAGS)) else [BRANCHES + ref, TAGS + ref]
    match [name for name in names if name in refs.ids]:
        case [name] if name.startswith(BRANCHES):
            return Target(refs.ids[name], name.removeprefix(BRANCHES))
        case [name]:
            tag = name.removeprefix(TAGS)
            return Target(refs.ids[name], tag=tag, newer_tags=_newer(tag, _names(refs, TAGS), prereleases=False))
        case [branch, tag]:  # preferring either would let whoever may push the other kind take over
            raise not_found(f"{ref!r} is both a branch and a tag in {address}; write {branch} or {tag}")
    if COMMIT.fullmatch(ref):
        return Target(ref.lower(), pinned=True)
    close = get_close_matches(ref, _names(refs, BRANCHES) + _names(refs, TAGS), n=1)
    raise not_found(
        f"{address} has no branch, tag or commit {ref!r}" + (f"; did you mean {close[0]}?" if close else "")
    )


def _names(refs: Refs, prefix: str) -> list[str]:
    return [name.removeprefix(prefix) for name in refs.ids if name.startswith(prefix)]


def _versions(tags: Iterable[str]) -> list[tuple[Version, str]]:
    """Newest first."""
    return sorted(((version, tag) for tag in tags if (version := parse_version(tag))), reverse=True)


def newest_in_range(text: str, tags: Collection[str], address: str) -> tuple[str, tuple[str, ...]]:
    """The highest tag in the range, and the tags above it."""
    try:
        wanted = Range.parse(text)
    except ValueError as error:
        raise not_found(f"ref semver:{text}: {error}; write a range like 1.x, ^1.2 or '>=1.2.0 <2.0.0'") from None
    versions = _versions(tags)
    for version, tag in versions:
        if wanted.allows(version):
            return tag, _newer(tag, tags, prereleases=wanted.takes_prereleases)
    known = f"its newest is {versions[0][1]}" if versions else "it has no tag like v1.2.3"
    raise not_found(f"no tag of {address} is in the range {text}; {known}")


def _newer(tag: str, tags: Iterable[str], *, prereleases: bool) -> tuple[str, ...]:
    own = parse_version(tag)
    return tuple(
        name
        for version, name in _versions(tags)
        if own and version > own and (version.stable or prereleases or not own.stable)
    )
