"""The git generator: a row for each folder, or for each map in a file."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import translate

from gitsync.model import limits
from gitsync.model.errors import GitsyncError
from gitsync.model.fields import FieldPath
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json
from gitsync.model.repo_urls import same_repository
from gitsync.render.dialects.argocd.cluster import USUAL_NAMESPACE
from gitsync.render.dialects.argocd.repositories import Repositories
from gitsync.render.dialects.argocd.sets.go.functions import first_document, normalized
from gitsync.render.dialects.argocd.sets.go.values import StringList, TemplateError
from gitsync.render.dialects.argocd.sets.rows import flattened
from gitsync.render.dialects.contract import Surroundings, Unsupported
from gitsync.render.files import Files, submodule_message

_SPECIAL = re.compile(r"\\(.)|\[(\^?)((?>(?:\\.|[^\]\\])+))\]")

Matcher = Callable[[str], bool]


def git_rows(git: Json, at: FieldPath, project: ObjectId, surroundings: Surroundings, *, is_go: bool) -> list[Json]:
    key = "directories" if git.get("directories") else "files"
    if not git.get("repoURL") or not git.get(key):
        raise Unsupported(at, "it needs repoURL, and directories or files")
    try:
        secret = _login(git["repoURL"], project, surroundings)
        files = surroundings.files_of(git["repoURL"], git.get("revision") or "", secret)
        found = _folders(files, git[key]) if key == "directories" else _file_contents(files, git[key])
        return [_row(*each, git.get("pathParamPrefix") or "", is_go=is_go) for each in found]
    except GitsyncError as error:
        if error.reason == "ClusterUnreachable":
            raise
        raise Unsupported(at, str(error).replace("source.git", "repoURL")) from None


def _login(url: str, project: ObjectId, surroundings: Surroundings) -> str:
    """As for an Application, the Sync's own login goes before Argo CD's Secrets."""
    parent = surroundings.options.spec
    if parent and parent.git_secret and same_repository(url, parent.repo):
        return ""
    homes = (project._replace(namespace=each) for each in dict.fromkeys((USUAL_NAMESPACE, project.namespace)))
    return next(filter(None, (Repositories(each, surroundings).secret_for(url) for each in homes)), "")


def _folders(files: Files, rules: list[Json]) -> Iterator[tuple[str, str, Json]]:
    """A link is no folder, and nothing in a hidden folder counts."""
    submodules = {path for path, entry in files.entries.items() if entry.kind == "submodule"}
    for rule in (each.get("path") or "" for each in rules if not each.get("exclude")):
        for path in submodules:
            steps, depth = rule.split("/"), path.count("/") + 1
            if len(steps) > depth and _folder_matcher("/".join(steps[:depth]))(path):
                raise GitsyncError(submodule_message(path))
    innermost = [path.split("/") for path in {*map(posixpath.dirname, files.entries), *submodules} if path]
    folders = {"/".join(steps[: depth + 1]) for steps in innermost for depth in range(len(steps))}
    visible = (path for path in folders if "/." not in f"/{path}")
    return ((path, "", {}) for path in _chosen(visible, rules, _folder_matcher))


def _file_contents(files: Files, rules: list[Json]) -> Iterator[tuple[str, str, Json]]:
    for path, data in files.raw(_chosen(files.entries, rules, _file_matcher)).items():
        try:
            content = first_document(data.decode(errors="replace"))
        except TemplateError as error:
            raise GitsyncError(f"{path}: {error}") from None
        for item in content if isinstance(content, list) else [content]:
            if item is not None and not isinstance(item, dict):
                raise GitsyncError(f"{path} must hold a map, or a list of maps")
            yield posixpath.dirname(path) or ".", posixpath.basename(path), item or {}


def _chosen(paths: Iterable[str], rules: list[Json], matcher: Callable[[str], Matcher]) -> list[str]:
    """An exclusion wins, wherever it stands."""
    wanted = [matcher(rule.get("path") or "") for rule in rules if not rule.get("exclude")]
    excluded = [matcher(rule.get("path") or "") for rule in rules if rule.get("exclude")]
    chosen = [path for path in paths if any(fits(path) for fits in wanted) and not any(fits(path) for fits in excluded)]
    if len(chosen) > limits.SYNC_SET_ITEMS:
        raise GitsyncError(f"it matches more than the limit of {limits.SYNC_SET_ITEMS:,} paths")
    return sorted(chosen)


def _folder_matcher(glob: str) -> Matcher:
    """As Go's path.Match: no wildcard crosses a slash."""
    steps = [_compiled(step, negations="^") for step in glob.split("/")]
    return lambda path: path.count("/") + 1 == len(steps) and all(map(re.Pattern.match, steps, path.split("/")))


def _file_matcher(glob: str) -> Matcher:
    """As `git ls-files`: a wildcard crosses slashes, and a folder stands for all that it holds."""
    plain = posixpath.normpath(glob)
    if not glob or plain.startswith((":", "/", "../")):
        raise GitsyncError(f'the path "{glob}" must be a glob from the repository\'s root')
    pattern = _compiled(plain + "/" * glob.endswith("/"), negations="^!")
    return lambda path: plain in (".", path) or path.startswith(plain + "/") or bool(pattern.match(path))


def _compiled(glob: str, negations: str) -> re.Pattern[str]:
    def as_python_has_it(found: re.Match[str]) -> str:
        if found[1]:
            return f"[{found[1]}]" if found[1] in "*?[" else found[1]
        members = re.sub(r"\\(.)", r"\1", found[3])
        is_literal = members.startswith("!") and not found[2] and "!" not in negations
        return f"[/{members}]" if is_literal else f"[{'!' * bool(found[2])}{members}]"

    return re.compile(translate(_SPECIAL.sub(as_python_has_it, glob)))


def _row(folder: str, file: str, content: Json, prefix: str, *, is_go: bool) -> Json:
    names = {"basename": posixpath.basename(folder)} | ({"filename": file} if file else {})
    names |= {f"{key}Normalized": normalized(name) for key, name in names.items()}
    if is_go:
        place = {"path": {"path": folder, "segments": StringList(folder.split("/")), **names}}
        return content | ({prefix: place} if prefix else place)
    path = f"{prefix}.path" if prefix else "path"
    steps = {f"{path}[{index}]": step for index, step in enumerate(folder.split("/"))}
    return flattened(content) | {path: folder} | steps | {f"{path}.{key}": name for key, name in names.items()}
