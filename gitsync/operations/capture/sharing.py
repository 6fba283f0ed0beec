"""Which kustomizations are a Sync's own, and who else reads the files that it reads."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import Json, dig
from gitsync.model.secrecy import scalars
from gitsync.model.spec import Directory, SyncSpec
from gitsync.model.succession import KUSTOMIZATIONS
from gitsync.operations.capture.declared_syncs import DeclaredSyncs, generated_by, manifest_files
from gitsync.render.dialects.registry import way_back_of
from gitsync.render.directory import glob_pattern
from gitsync.render.files import Files, join
from gitsync.render.kustomize.overlay import Overlay
from gitsync.render.scanner import CONFIG, Derived, Scanner
from gitsync.render.values import VALUES_KEY

_PATH = re.compile(r"""[^\s"'(),\[\]{}\\]+""")


def sources_of(spec: Json, files: Files) -> list[Json]:
    """The spec itself, if it has only one. The dialect adds what it concludes from each folder."""
    sources = spec.get("sources") or [spec]
    if spec.get("dialect") in (None, "none"):
        return sources
    way_back = way_back_of(spec["dialect"])
    return [way_back.as_read(each, files) if _is_read(each, spec) else each for each in sources]


def _is_read(source: Json, spec: Json) -> bool:
    """Whether it takes files from the Sync's own repository, and does not only lend them."""
    return not spec.get("sources") or bool((source.get("path") or source.get("chart")) and not source.get("repo"))


class Readers:
    """Knows who reads each file of a repository, so that capture can keep to the files of one Sync.

    The others are the repository's other kustomizations, `include` lists, links, Charts and templates, and the other
    Syncs. One of another cluster shows only if a file here declares it, or by the folder that it has here.
    """

    def __init__(self, files: Files, other_syncs: Iterable[tuple[str, Json]], declared: DeclaredSyncs) -> None:
        """`other_syncs` gives the name and the spec of each."""
        self._files, self._other_syncs, self._declared = files, other_syncs, declared
        self._root = files.resolve(files.options.path)
        self._overlays: dict[str, Overlay] = {}
        spec = files.options.spec.to_json() if files.options.spec else {}
        self._own, reached = self._read_by(spec | {"path": files.options.path})
        self._own_folders = {folder for overlay in reached for folder in (overlay.folder, *overlay.bases)}
        bases = {base for overlay in reached for base in overlay.bases}
        self._outermost = [overlay for overlay in reached if overlay.folder not in bases and not overlay.is_component]

    def overlays_with(self, file: str) -> list[Overlay]:
        """The Sync's outermost kustomizations that build the file."""
        return [each for each in self._outermost if each.inputs.get(file) == "objects" or file in each.rewritten]

    def reads(self, file: str) -> bool:
        return file in self._own

    def other_reader(self, file: str, but: str = "") -> str:
        """The name of a folder or Sync that reads the file too, if there is one."""
        return next((name for name, read in self._others if file in read and name != but), "")

    @cached_property
    def _others(self) -> list[tuple[str, set[str]]]:
        starts: list[tuple[str, list[str]]] = []
        others: list[tuple[str, set[str]]] = []
        for name, spec in self._other_syncs:
            with suppress(GitsyncError):
                others.append((name, self._read_by(spec)[0]))
        for path in self._files.listed(""):
            folder, name = posixpath.split(path)
            if name in KUSTOMIZATIONS and folder not in self._own_folders:
                starts.append((folder or path, [folder]))
            elif name == CONFIG and folder != self._root:
                starts.append((folder or path, self._included(folder)))
            elif not self._is_inside(path) and self._files.entries[path].kind == "link":
                with suppress(GitsyncError):
                    starts.append((path, [self._files.resolve(path)]))
        others += [(name, self._read_from(paths)[0]) for name, paths in starts]
        for child in self._declared:
            if isinstance(child.item, dict) and "data" in child.item and child.source.file not in self._own:
                others.append((f"the SyncSet at {child.source}", {str(child.item.get("path"))}))
        not_only_ours = (set(self._files.entries) - self._own).union(*(read for _, read in others))
        for path, named in self._named_by(sorted(not_only_ours.intersection(self._files.entries))):
            others.append((next((name for name, read in others if path in read), path), named))
        return others

    def _is_inside(self, path: str) -> bool:
        return path.startswith(f"{self._root}/".lstrip("/")) or posixpath.dirname(path) in self._own_folders

    def _included(self, root: str) -> list[str]:
        with suppress(GitsyncError):
            documents = self._files.documents(posixpath.join(root, CONFIG))
            named = dig(documents[0].value, "include") if documents else None
            return [self._files.resolve(join(root, str(each))) for each in named] if isinstance(named, list) else []
        return []

    def _read_by(self, spec: Json) -> tuple[set[str], list[Overlay]]:
        """The files that a Sync reads, and the kustomizations that it finds. The spec need not be valid."""
        dialect = {"dialect": spec.get("dialect")}
        parts = [self._read_at(each | dialect) for each in sources_of(spec, self._files) if _is_read(each, spec)]
        return {path for read, _ in parts for path in read}, [each for _, overlays in parts for each in overlays]

    def _read_at(self, spec: Json) -> tuple[set[str], list[Overlay]]:
        root = self._files.resolve(str(spec.get("path") or ""))
        starts = [*([] if spec.get("chart") else [root]), *self._included(root)]
        read, overlays = self._read_from(starts, spec=spec)
        if sets := [(body, source) for body, source in self._declared.sets if source.file in read]:
            parent = SyncSpec.model_construct(
                repo=spec.get("repo") or "", vars=spec.get("vars") or {}, substitute=bool(spec.get("substitute"))
            )
            files = Files(self._files.tree, replace(self._files.options, path=root, spec=parent))
            handed_out = {path for each in sets for path in generated_by(*each, files).handed_out}
            read, overlays = self._read_from(starts, handed_out, spec)
            read |= handed_out.intersection(files.entries)
        # Any text there that is a file's path counts, which covers values files, patch files and `file()`.
        words = (word for text in scalars([spec.get("chart"), spec.get("overlay")]) for word in _PATH.findall(text))
        config = posixpath.join(root, CONFIG)
        if dig(spec, "chart", "source", "path"):
            read.add(self._file_named(posixpath.join(str(spec["chart"]["source"]["path"]), VALUES_KEY), config))
        named = (path for word in words for path in self._files_named(word, config))
        return read | {self._files.resolve(config), *named}, overlays

    def _read_from(
        self, starts: list[str], handed_out: Collection[str] = (), spec: Json | None = None
    ) -> tuple[set[str], list[Overlay]]:
        """The same for these paths, without those that SyncSets have handed to their children."""
        directory = dig(spec, "directory")
        rules = SyncSpec.model_construct(
            dialect=dig(spec, "dialect") or "none", directory=None if directory is None else Directory.read(directory)
        )
        scanner = Scanner(Files(self._files.tree, replace(self._files.options, spec=rules)), Derived(), handed_out)
        for start in starts:
            scanner.enter(start)
        for folder in scanner.found.overlays:
            self._overlays[folder] = self._overlays.get(folder) or Overlay(folder, self._files)
        overlays = [self._overlays[folder] for folder in scanner.found.overlays]
        return {*scanner.found.files, *(path for o in overlays for path in (*o.inputs, *o.rewritten))}, overlays

    def _named_by(self, paths: Iterable[str]) -> Iterator[tuple[str, set[str]]]:
        """The files that each Chart or template among `paths` names. Any word that is the path of a file counts."""
        for path, data in manifest_files(self._files, paths).items():
            if b"Chart" in data or b"file(" in data:
                words = set(_PATH.findall(data.decode(errors="replace")))
                yield path, {file for word in words if (file := self._file_named(word, path))}

    def _files_named(self, word: str, holder: str) -> Iterable[str]:
        """A source's path may start at a root, as `/` or `$NAME/`, and may be a glob."""
        if found := re.match(r"(\$[\w-]+)?/", word):
            word, holder = word[found.end() :], ""
        if "*" not in word:
            return [self._file_named(word, holder)]
        glob = posixpath.normpath(posixpath.join(posixpath.dirname(holder), word))
        return filter(glob_pattern(glob, by_folder=True).fullmatch, self._files.entries)

    def _file_named(self, word: str, holder: str) -> str:
        """A Chart's path starts beside its file, or else from a folder above it."""
        steps = holder.split("/")[:-1]
        for depth in range(len(steps), -1, -1):
            path = posixpath.normpath("/".join((*steps[:depth], word)))
            if path in self._files.entries:
                with suppress(GitsyncError):
                    return self._files.resolve(path)
        return ""
