"""The files that Flux's source-controller leaves out of an artifact."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase, translate
from typing import NamedTuple

from gitsync.model.caching import cached_property
from gitsync.model.revision import Tree
from gitsync.render.filtered import FilteredTree

IGNORE = ".sourceignore"

_OF_GIT = (".git/", ".gitignore", ".gitmodules", ".gitattributes")
BY_DEFAULT = (
    *("*.jpg", "*.jpeg", "*.gif", "*.png", "*.wmv", "*.flv", "*.tar.gz", "*.zip"),
    *(".github/", ".circleci/", ".travis.yml", ".gitlab-ci.yml", "appveyor.yml", ".drone.yml", "cloudbuild.yaml"),
    *("codeship-services.yml", "codeship-steps.yml", ".goreleaser.yml", ".sops.yaml", ".flux.yaml"),
)


class _Rule(NamedTuple):
    depth: int  # of the folder whose file holds it
    globs: tuple[str, ...]  # one for each step of a path
    only_folders: bool
    excludes: bool

    def names(self, steps: Sequence[str]) -> bool:
        """Whether it names the file, or a folder above it."""
        steps = steps[self.depth : -1 if self.only_folders else None]
        if len(self.globs) == 2 and self.globs[0] == "**":  # by far the commonest
            return any(fnmatchcase(step, self.globs[1]) for step in steps)
        reached = {0}  # the numbers of steps that the globs so far can stand for
        for glob in self.globs:
            if glob == "**":
                reached = set(range(min(reached), len(steps)))
            else:
                reached = {n + 1 for n in reached if n < len(steps) and fnmatchcase(steps[n], glob)}
            if not reached:
                return False
        return True


def _rules(lines: Iterable[str], depth: int = 0) -> list[_Rule]:
    rules = []
    for line in (line for line in lines if line.strip() and not line.startswith("#")):
        text = line.removeprefix("!").rstrip(" ")
        glob = text.removesuffix("/").replace("[^", "[!").replace("\\", "")
        globs = glob.lstrip("/").split("/") if "/" in glob else ["**", glob]
        rules.append(_Rule(depth, tuple(globs), text.endswith("/"), not line.startswith("!")))
    return rules


_GIT_RULES, _BY_DEFAULT = _rules(_OF_GIT), re.compile("|".join(map(translate, BY_DEFAULT)))


def as_flux_packs(tree: Tree, own_rules: Sequence[str]) -> Tree:
    """Without links, submodules, and what the `.sourceignore` files and then `own_rules` name."""
    return FilteredTree(tree, _Exclusions(tree, own_rules).keeps)


class _Exclusions:
    """It looks only where a path leads, so that a commit elsewhere does not concern the Sync."""

    def __init__(self, tree: Tree, own_rules: Sequence[str]) -> None:
        self._tree, self._own = tree, _rules(own_rules)
        self._by_folder: dict[str, list[_Rule]] = {}

    def keeps(self, path: str) -> bool:
        """Unlike in git, the last rule that names a file decides, even inside a folder that is excluded."""
        if self._tree.files[path].kind != "file":
            return False
        steps = path.split("/")
        stated = [*(rule for n in range(len(steps)) for rule in self._in("/".join(steps[:n]))), *self._own]
        if last := next((rule for rule in reversed(_GIT_RULES + stated) if rule.names(steps)), None):
            return not last.excludes
        is_unwanted = any(map(_BY_DEFAULT.match, (*steps, *(f"{step}/" for step in steps[:-1]))))
        return bool(stated) or not is_unwanted or self._has_rules_elsewhere

    def _in(self, folder: str) -> list[_Rule]:
        if folder not in self._by_folder:
            entry = self._tree.files.get(path := posixpath.join(folder, IGNORE))
            text = self._tree.read([path])[path].decode(errors="replace") if entry and entry.kind == "file" else ""
            self._by_folder[folder] = _rules(text.splitlines(), path.count("/"))
        return self._by_folder[folder]

    @cached_property
    def _has_rules_elsewhere(self) -> bool:
        """One rule anywhere in the repository cancels the default ones."""
        return any(self._in(posixpath.dirname(path)) for path in self._tree.files if posixpath.basename(path) == IGNORE)
