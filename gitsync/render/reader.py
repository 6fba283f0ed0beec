"""From a Tree to a Repository. A read costs a scan of the paths, plus the files that changed since the last one."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from gitsync.model import limits
from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.location import Location
from gitsync.model.revision import Tree
from gitsync.model.spec import OverlaySpec
from gitsync.model.succession import KUSTOMIZATIONS
from gitsync.render import packs, unsupported
from gitsync.render.charts.release import find
from gitsync.render.composing.composer import Composer, is_composed
from gitsync.render.config_file import ConfigFile
from gitsync.render.declarations import Declarations, repeated_reactions
from gitsync.render.file_parser import FileParser
from gitsync.render.files import Files, join
from gitsync.render.identities import add_unique
from gitsync.render.inline_chart import inline_chart
from gitsync.render.repository import RenderOptions, Repository
from gitsync.render.scanner import IGNORE, Derived, Scan, Scanner
from gitsync.render.size import SizeBudget
from gitsync.render.sync_sets.generation import Generated, generate
from gitsync.yaml.reader import TOO_LARGE

if TYPE_CHECKING:
    from gitsync.render.dialects.flux.folder import FluxFolders
    from gitsync.render.kustomize.overlay import Overlay
    from gitsync.render.overlays.building import Build

_MOST_STARTS = 6


@dataclass
class _Cache:
    """What one read used."""

    files: dict[tuple[str, str], Declarations] = field(default_factory=dict)  # by path and blob id
    overlays: dict[str, "Overlay"] = field(default_factory=dict)  # by folder
    built: dict["Overlay", Declarations] = field(default_factory=dict)
    overlaid: tuple["Build", ...] = ()  # the whole folder, under the Sync's own overlay

    def over(self, other: "_Cache") -> "_Cache":
        merged = (other.files | self.files, other.overlays | self.overlays, other.built | self.built)
        return _Cache(*merged, self.overlaid + other.overlaid)


class Reader:
    """Reads the files of a revision into a Repository, with no cluster. It is for one thread at a time.

    A revision is read whole or refused whole. What is kept between reads only saves time, and never changes a result.
    """

    def __init__(self) -> None:
        self._options: RenderOptions | None = None
        self._derived = Derived()
        self._last: Repository | None = None
        # A pass that meets a refused revision goes on to read the last good one, so neither may evict the other.
        self._good = _Cache()
        self._refused = _Cache()
        self._handed_out: set[str] = set()  # by the SyncSets of the last read, and so most likely of the next
        self._composer: Composer | None = None

    def read(self, tree: Tree, options: RenderOptions, *, may_be_empty: bool = False, commit: str = "") -> Repository:
        """Raises Refused with every problem of the revision.

        With `may_be_empty`, the chart folders and values files that a deleted Chart leaves are no reason to refuse it.
        """
        self._composer = (self._composer or Composer(Reader)) if is_composed(options) else None
        if self._composer:
            return self._composer.read(tree, options, commit, may_be_empty=may_be_empty)
        if options.reads_as_flux:
            tree, options = self._flux.settle(tree, options)
        if options != self._options:
            self._options, self._last, self._good, self._refused = options, None, _Cache(), _Cache()
        if self._last is None or self._last.tree is not tree:
            self._derived.next_pass()
            read, repository = self._without_childrens_paths(Files(tree, options), may_be_empty)
            if read.refusal:
                self._refused = read.used
                raise read.refusal
            self._last, self._good, self._refused = repository, read.used, _Cache()
        if options.has_dialect and self._last.commit != commit:
            self._last = replace(self._last, commit=commit)
        return self._last

    def with_named_keys(self, tree: Tree, options: RenderOptions) -> RenderOptions:
        """With the keys that a read would decrypt with, which the files themselves may name. Raises Refused."""
        settled = self._flux.settle(tree, options)[1] if options.reads_as_flux else options
        return replace(options, age_keys=settled.age_keys, pgp_keys=settled.pgp_keys)

    def has_expired(self) -> bool:
        """Whether a kustomization of the last read has a chart whose version is due to be looked up again."""
        if self._composer and self._composer.has_expired():
            return True
        return any(chart.expired for overlay in self._good.overlays.values() for chart in overlay.charts.values())

    @cached_property
    def _flux(self) -> "FluxFolders":
        from gitsync.render.dialects.flux.folder import FluxFolders  # only such a Sync pays for importing it

        return FluxFolders(Reader()._glance)

    def _glance(self, tree: Tree, options: RenderOptions) -> Repository | None:
        """Whatever can be read of a revision, even if that is refused."""
        if options != self._options:
            self._options, self._good = options, _Cache()
        self._derived.next_pass()
        try:
            read, repository = self._without_childrens_paths(Files(tree, options), may_be_empty=True)
        except Refused:
            return None
        self._good = read.used
        return repository

    def _without_childrens_paths(self, files: Files, may_be_empty: bool) -> tuple["_Read", Repository]:
        """Only a read finds the SyncSets that say what it must leave out, so one that guessed wrong starts again."""
        for _ in range(_MOST_STARTS):
            read = _Read(files, self._derived, self._good.over(self._refused), self._handed_out)
            try:
                return read, read.repository(may_be_empty)
            except _StartAgain as again:
                self._handed_out = again.handed_out
        raise Refused([Problem("the SyncSets hand out each other's folders; move them out of those")])


class _StartAgain(Exception):
    def __init__(self, handed_out: set[str]) -> None:
        self.handed_out = handed_out


class _Read:
    def __init__(self, files: Files, derived: Derived, known: _Cache, handed_out: set[str]) -> None:
        self._handed_out = handed_out
        self.used = _Cache()  # whole only once `repository` has returned
        self.refusal: Refused | None = None
        self._files = files
        self._scanner, self._derived = Scanner(files, derived, handed_out), derived
        self._known = known
        self._own = Declarations()  # problems and warnings that belong to no one file's objects
        self._slow: list[Callable[[], None]] = []  # work that waits for a program
        self._counted: set[str] = set()
        spec = files.options.spec
        self._chart = spec and spec.chart
        self._overlay = spec.overlay if spec and spec.overlay and any(spec.overlay.to_json().values()) else None
        self._tops: list[str] = []  # the kustomizations that no other one uses
        self._file_bytes, self._object_bytes = SizeBudget(), SizeBudget()

    def repository(self, may_be_empty: bool) -> Repository:
        root = self._root()
        config = ConfigFile(self._files, root, self._derived, self._own)
        for start in config.included() if self._chart else (root, *config.included()):
            self._scanner.enter(start)
        scan = self._scanner.found
        self._own.problems += scan.problems
        scan.files.pop(config.path, None)
        patches = self._overlay.patches if self._overlay else ()
        for path in self._named_by_overlay(root, (patch.path for patch in patches)):
            scan.files.pop(path, None)
        self._count(scan.files)
        overlays = self._overlays(scan.overlays, root, scan.files) if scan.overlays else []
        self._add_inline_policy()
        parts = [self._own, *self._plain(list(scan.files)), *overlays]
        if self._slow:
            if scan.takes_in(early := self._generated(parts, config).handed_out):  # before a program works on them
                raise _StartAgain(self._handed_out | early)
            with ThreadPoolExecutor(min(8, 2 * (os.cpu_count() or 1)), "read") as pool:
                list(pool.map(lambda work: work(), self._slow))
        inline = [inline_chart(self._chart, root, self._files, self._derived)] if self._chart else []
        parts = self._without_chart_patches(parts + inline)
        if self._overlay and not any(part.problems for part in parts):
            if scan.takes_in(early := self._generated(parts, config).handed_out):
                raise _StartAgain(self._handed_out | early)
            parts = self._overlaid(self._overlay, root, parts)
        generated = self._generated(parts, config)
        if not scan.fits(generated.handed_out):
            raise _StartAgain(generated.handed_out)
        parts.append(generated.declared)
        self._note_undeployed(scan, parts, may_be_empty)
        chosen = list(config.chosen_packs())
        repository = Repository(
            self._files.tree,
            self._files.options,
            config.settings,
            policies=(*map(packs.pack, chosen), *[policy for part in parts for policy in part.policies]),
            manifests=tuple([manifest for part in parts for manifest in part.manifests]),
            templates=tuple([template for part in parts for template in part.templates]),
            charts=tuple([chart for part in parts for chart in part.charts]),
            reactions=tuple([reaction for part in parts for reaction in part.reactions]),
            warnings=tuple(dict.fromkeys([warning for part in parts for warning in part.warnings])),
            merge_rules=tuple([rule for part in parts for rule in part.merge_rules]),
            data_files=frozenset([path for (path, _), declared in self.used.files.items() if declared.is_data]),
            empty_sets=tuple(generated.empty),
            overlay=next((build.effect for build in self.used.overlaid), None),
        )
        _check_count(len(repository.manifests) + len(repository.templates))
        self._own.problems += repeated_reactions(repository.reactions)
        if problems := [problem for part in parts for problem in part.problems]:
            problems += add_unique({}, repository.manifests, self._files.options.target_namespace)
            self.refusal = Refused(problems, reason=next((part.reason for part in parts if part.reason), ""))
        return repository

    def _add_inline_policy(self) -> None:
        options = self._files.options
        if options.spec and options.spec.policy:
            self._own.add_policy(options.spec.policy, lambda _: Location(f"Sync {options.sync}"))

    def _generated(self, parts: list[Declarations], config: ConfigFile) -> Generated:
        return generate(
            [unit for part in parts for unit in part.sync_sets], self._files, config.settings, self._derived
        )

    def _count(self, paths: Iterable[str]) -> None:
        """Before they are read. A file over its own limit is never read, and has its own message."""
        for path in paths:
            if (
                (entry := self._files.entries.get(path))
                and entry.size <= limits.FILE_BYTES
                and path not in self._counted
            ):
                self._counted.add(path)
                self._file_bytes.spend(entry.size)

    def _made(self, work: Callable[[], None], declared: Declarations) -> None:
        """Aliases, and overlays that share a base, make much out of small files."""
        self._object_bytes.spend(0)
        work()
        self._object_bytes.spend_on(declared.manifests + declared.templates)

    def _without_chart_patches(self, parts: list[Declarations]) -> list[Declarations]:
        """A patch file looks like a manifest, or like a broken one, and is neither."""
        named = [(c, patch.path) for part in parts for c in part.charts for patch in c.chart.spec.patches if patch.path]
        for chart, path in named:
            with suppress(GitsyncError):  # the Chart says what is wrong with the path
                file = self._files.resolve(find(self._files, chart, path))
                patch = self.used.files.pop((file, self._files.id(file)), None)
                parts = [part for part in parts if part is not patch]
        return parts

    def _named_by_overlay(self, root: str, paths: Iterable[str]) -> Iterator[str]:
        for path in filter(None, paths):
            with suppress(GitsyncError):  # building the overlay says what is wrong with the path
                yield self._files.resolve(join(root, path))

    def _overlaid(self, spec: OverlaySpec, root: str, parts: list[Declarations]) -> list[Declarations]:
        """The files have been read one by one by now, which tells the manifests among them from the rest."""
        from gitsync.render.overlays.building import build_overlay

        manifests = (manifest for part in parts for manifest in part.manifests)
        if twice := add_unique({}, manifests, self._files.options.target_namespace):  # kustomize would name no line
            return [self._own, Declarations(problems=twice)]
        inline = [chart for part in parts for chart in part.charts if chart.inline]
        files = {path: part for (path, _), part in self.used.files.items()}
        listed = (*(path for path, part in files.items() if not (part.is_data or part.passed_over_as)), *self._tops)
        build = build_overlay(spec, root, listed, inline, self._files, self._known.overlaid)
        self.used.overlaid = (build,)
        self._count((*build.overlay.inputs, *build.overlay.rewritten) if build.overlay else ())
        SizeBudget().spend_on(build.declared.manifests + build.declared.templates)
        self._own.warnings += [warning for part in files.values() for warning in part.warnings]
        return [self._own, build.declared]

    def _note_undeployed(self, scan: Scan, parts: list[Declarations], may_be_empty: bool) -> None:
        inflated = [chart.origin.folder for overlay in self.used.overlays.values() for chart in overlay.charts.values()]
        nothing_else = not any(
            part.manifests or part.templates or part.charts or part.sync_sets or part.problems for part in parts
        )
        read = {path: part.passed_over_as for (path, _), part in self.used.files.items() if part.passed_over_as}
        nothing_else &= not (may_be_empty and not scan.unsupported and set(read.values()) <= {unsupported.DATA})
        (self._own.problems if nothing_else else self._own.warnings).extend(
            [
                *unsupported.passed_over(scan.unsupported | read, nothing_else=nothing_else),
                *unsupported.unnamed_charts(
                    scan.charts, (*scan.subcharts, *inflated), (c for part in parts for c in part.charts)
                ),
            ]
        )

    def _root(self) -> str:
        try:
            return self._files.existing(join("", self._files.options.path.lstrip("/")))
        except GitsyncError as error:
            raise Refused([Problem(f"the path {error}")]) from None

    def _overlays(self, folders: list[str], root: str, scanned: dict[str, None]) -> list[Declarations]:
        """Also takes the resources and patches that an overlay uses out of `scanned`."""
        from gitsync.render.kustomize.build import build
        from gitsync.render.kustomize.overlay import Overlay

        self._count(posixpath.join(folder, name) for folder in folders for name in KUSTOMIZATIONS)
        for folder in folders:
            known = self._known.overlays.get(folder)
            self.used.overlays[folder] = (
                known if known and known.is_current(self._files) else Overlay(folder, self._files)
            )
            self._count((*self.used.overlays[folder].inputs, *self.used.overlays[folder].rewritten))
        bases = {base for overlay in self.used.overlays.values() for base in overlay.bases}
        bases.update(self._named_by_overlay(root, self._overlay.components if self._overlay else ()))
        for folder, overlay in self.used.overlays.items():
            for path in (*overlay.rewritten, *(path for path, role in overlay.inputs.items() if role == "objects")):
                scanned.pop(path, None)
            if overlay.problems:
                self._own.problems += overlay.problems
            elif folder in bases:
                continue
            elif overlay.is_component:
                message = "a Component is built only as part of an overlay, and none here uses it"
                (self._own.problems if folder == root else self._own.warnings).append(Problem(message, overlay.file))
            else:
                self._tops.append(folder)
        # The Sync's overlay builds them all in one go, but first their Charts and SyncSets say what it must leave out.
        for folder in () if self._overlay and self._tops == [root] and not scanned else self._tops:
            overlay = self.used.overlays[folder]
            if (built := self._known.built.get(overlay)) and built.cacheable:
                self.used.built[overlay] = built
            else:
                self.used.built[overlay] = Declarations()
                earlier = self._known.built.get(self._known.overlays.get(folder, overlay))
                work = partial(build, overlay, self._files, self.used.built[overlay], earlier)
                self._slow.append(partial(self._made, work, self.used.built[overlay]))
        return list(self.used.built.values())

    def _plain(self, paths: list[str]) -> list[Declarations]:
        entries, known, used = self._files.entries, self._known.files, self.used.files
        new: dict[str, Declarations] = {}
        for path in paths:
            declared = known.get(key := (path, entries[path].id))
            if declared is None or not declared.cacheable:
                declared = Declarations()
                if entries[path].size > limits.FILE_BYTES:
                    declared.problems.append(Problem(f"{TOO_LARGE}; split it, or name it in {IGNORE}", path))
                else:
                    new[path] = declared
            used[key] = declared
        objects = 0
        for declared in FileParser(self._files, self._slow.append).parse(new):
            objects += len(declared.manifests) + len(declared.templates)
            _check_count(objects)
            self._object_bytes.spend_on(declared.manifests + declared.templates)
        return list(used.values())


def _check_count(objects: int) -> None:
    if objects > limits.OBJECTS:
        limit = f"{limits.OBJECTS:,} objects"
        raise Refused([Problem(f"the revision holds more than the limit of {limit}; split it into several Syncs")])
