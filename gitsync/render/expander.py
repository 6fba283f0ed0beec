"""From a Repository to what is Desired: templates and Charts, evaluated in dependency order.

What a chart holds, or what an expression names an object, is known only afterwards. So a round takes every unknown
Secret and ConfigMap to be outside git, and runs again if git turns out to declare one of them. The next pass starts
from what this one learned, and so needs one round.
"""

import math
import time
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from gitsync.model.desired import Desired, Manifest, Resolver, Waiting, Withheld
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.ids import ObjectId
from gitsync.model.translation import Definitions
from gitsync.render.charts.crds import Chosen, add_crds
from gitsync.render.charts.listing import as_listed
from gitsync.render.charts.release import Release
from gitsync.render.children import Children
from gitsync.render.composing.precedence import overridden
from gitsync.render.declarations import Declarations
from gitsync.render.dialects.hint import hints
from gitsync.render.expressions.inputs import FileCache, Inputs, Pending
from gitsync.render.expressions.syntax import OPEN
from gitsync.render.identities import add_unique, identity, refuse_too_many
from gitsync.render.idle_rules import idle_rules
from gitsync.render.inline_chart import in_terms_of_sync
from gitsync.render.recent import Recent
from gitsync.render.repository import ChartUnit, ItemTemplate, RenderOptions, Repository
from gitsync.render.size import SizeBudget, TooLarge
from gitsync.render.sync_sets.children import refuse_shared_names
from gitsync.render.units import Memos, Unit, UnitEvaluator, declared_id, values_read
from gitsync.render.variables.filler import Filler

if TYPE_CHECKING:
    from gitsync.render.charts.renderer import Renderer
    from gitsync.render.charts.rendering import Rendered
    from gitsync.render.dialects.translator import Translation

_MOST_ROUNDS = 20
_CHARTS_AT_ONCE = 8


@dataclass(slots=True)
class _Output:
    manifests: tuple[Manifest, ...] = ()
    crds: tuple[Manifest, ...] = ()
    waiting: Waiting | None = None
    warnings: tuple[Problem, ...] = ()
    withheld: tuple[Withheld, ...] = ()
    overlaid: frozenset[str] | None = None  # None unless it is a chart's that helm has rendered
    error: GitsyncError | None = None
    rendering: "Future[Rendered] | None" = field(default=None, repr=False)


class _NeedsUnit(Exception):
    def __init__(self, unit: Unit) -> None:
        self.unit = unit


class _Cycle(Refused):
    pass


class Expander:
    """Turns a Repository into the objects to deploy, by evaluating its templates and rendering its Charts.

    It reads the cluster only through the resolver, and never writes to it. No object is in the result twice.
    It keeps its caches between calls, and one thread uses it at a time.
    """

    def __init__(self) -> None:
        self._reset(RenderOptions())

    def _reset(self, options: RenderOptions) -> None:
        self._options = options
        self._indexed: tuple[Manifest, ...] = ()
        self._plain: dict[ObjectId, Manifest] = {}  # the manifests in `_indexed`, by identity
        self._unique: tuple[Manifest, ...] = ()  # the same, in order
        self._plain_bytes = 0
        self._filler = Filler()
        self._memos = Memos()
        self._file_cache = FileCache()
        self._crds = Chosen()
        self._children = Children()
        self._translated: Recent[Hashable, Declarations] = Recent()
        self._translation: Translation | None = None
        self._renderer: Renderer | None = None
        self._learned: dict[ObjectId, ObjectId] = {}  # a Secret or ConfigMap, and the unit that declared it
        self._last: Desired | None = None
        self._sources_expire = math.inf

    def with_variables(self, repository: Repository, resolver: Resolver | None) -> Repository:
        """The first step of `expand`, for a caller that needs the policies before the rest. Raises Refused."""
        if repository.options != self._options:
            self._reset(repository.options)
        return self._filler.fill(repository, resolver)

    def expand(
        self, repository: Repository, resolver: Resolver | None, definitions: Definitions | None = None
    ) -> Desired:
        """With no resolver, whatever needs a cluster is a placeholder. Raises Refused with every problem."""
        repository = self.with_variables(repository, resolver)
        self._sources_expire = repository.expires
        if repository.options.has_dialect:
            from gitsync.render.dialects import translator  # a Sync without a dialect does not pay for importing it

            definitions = definitions or repository.options.definitions
            self._translation = translator.Translation(repository, resolver, definitions, self._translated)
            repository = self._translation.of_files()
        refuse_too_many(len(repository.manifests) + len(repository.templates) + len(repository.charts))
        if repository.manifests is not self._indexed:
            self._plain, self._indexed = self._index({}, repository.manifests), repository.manifests
            self._unique = tuple(self._plain.values())
            self._plain_bytes = SizeBudget().spend_on(repository.manifests)
        try:
            outputs = self._settle(repository, resolver)
        except _Cycle:
            if not self._learned:
                raise
            self._learned = {}  # it may be out of date
            outputs = self._settle(repository, resolver)
        for unit, output in outputs.items():
            if self._translation and output.error and isinstance(unit, ChartUnit):
                waiting = self._translation.failed_alone(unit, output.error)
                outputs[unit] = _Output(waiting=waiting) if waiting else output
        if errors := [(_named(output.error, unit), unit.source) for unit, output in outputs.items() if output.error]:
            raise Refused.of(errors)
        refuse_shared_names((u, m) for u, out in outputs.items() if isinstance(u, ItemTemplate) for m in out.manifests)
        desired = self._assemble(repository, list(outputs.values()), self._overridden(repository, outputs))
        manifests = self._children.as_applied(desired.manifests, repository)
        desired = replace(desired, manifests=manifests, warnings=(*desired.warnings, *self._children.exposures()))
        desired = self._translation.noted_in(desired) if self._translation else desired
        if desired != self._last:
            self._last = desired
        return self._last or desired

    def values_read(self, *, secret: bool) -> Iterator[bytes]:
        """What the last few renders took in: the secret values, or else the other values from the cluster."""
        yield from values_read(self._memos, secret=secret)
        yield from self._filler.values_read(secret=secret)

    def has_expired(self) -> bool:
        """Whether another commit may translate differently, even if it has the same files."""
        return self._translation is not None and not self._translation.is_of_files_alone

    def expires(self) -> float | None:
        """When something in the last result, such as a range of chart versions, is due to be looked up again."""
        expiries = self._renderer.expiries if self._renderer else ()
        waits = [each - time.monotonic() for each in (self._sources_expire, *expiries)]
        wait = min([*waits, self._translation.lasts if self._translation else math.inf])
        return time.time() + wait if wait < math.inf else None

    def _settle(self, repository: Repository, resolver: Resolver | None) -> dict[Unit, _Output]:
        units: list[Unit] = [*repository.charts, *repository.templates]
        evaluator = UnitEvaluator(repository, self._memos)
        self._memos.next_pass()
        self._file_cache.next_pass()
        if repository.charts and repository.options.charts and self._renderer is None:
            from gitsync.render.charts import renderer  # a Sync without charts does not pay for importing it

            self._renderer = renderer.Renderer()
        if self._renderer:
            self._renderer.next_pass()
        by_id = {declared_id(unit): unit for unit in units}
        declarers = {id: by_id[declarer] for id, declarer in self._learned.items() if declarer in by_id}
        for template in repository.templates:
            if template.declared.is_config and OPEN not in template.declared.namespace + template.declared.name:
                declarers[identity(template, self._options.target_namespace)] = template
        for _ in range(_MOST_ROUNDS):
            round = _Round(
                evaluator, self._renderer, self._plain, declarers, self._file_cache, resolver, self._plain_bytes
            )
            outputs = round.run(units)
            found = dict(round.declarations())
            declarers |= found
            if evaluator.budget.exhausted or round.outside.isdisjoint(found):
                waiting = {unit for unit, output in outputs.items() if output.waiting}
                kept = ((id, unit) for id, unit in declarers.items() if id in found or unit in waiting)
                self._learned = {id: declared_id(unit) for id, unit in kept}
                return outputs
        raise Refused([Problem("the names that expressions give keep changing what other expressions read")])

    def _index(self, known: dict[ObjectId, Manifest], manifests: Iterable[Manifest]) -> dict[ObjectId, Manifest]:
        index = dict(known)
        if problems := add_unique(index, manifests, self._options.target_namespace):
            raise Refused(problems)
        return index

    def _overridden(self, repository: Repository, outputs: dict[Unit, _Output]) -> dict[Manifest, Problem]:
        if not (outputs and (ranks := repository.ranks)):
            return {}
        plain = ((ranks.get(each, 0), each) for each in self._unique)
        made = ((ranks.get(unit, 0), each) for unit, output in outputs.items() for each in output.manifests)
        return overridden((*plain, *made), self._options.target_namespace)

    def _assemble(self, repository: Repository, outputs: list[_Output], losers: dict[Manifest, Problem]) -> Desired:
        warnings = [*repository.warnings, *(warning for output in outputs for warning in output.warnings)]
        rendered = [manifest for output in outputs for manifest in output.manifests if manifest not in losers]
        warnings += losers.values()
        crds, namespace = [crd for output in outputs for crd in output.crds], self._options.target_namespace
        if self._translation:
            rendered, crds = self._translation.of_rendered(rendered), self._translation.of_rendered(crds)
        plain = {id: each for id, each in self._plain.items() if each not in losers} if losers else self._plain
        index = self._index(plain, rendered)
        if not (self._options.spec and "dialect" in self._options.spec.model_fields_set):
            warnings += hints(index.values())
        self._crds.next_pass()
        warnings += add_crds(index, (crd for crd in crds if crd.crds != "skip"), namespace, self._crds)
        refuse_too_many(len(index))
        warnings += idle_rules(repository.merge_rules, index, complete=not any(output.waiting for output in outputs))
        if repository.overlay:
            taken = [output.overlaid for output in outputs if output.overlaid is not None and not output.waiting]
            warnings += repository.overlay.unmatched(taken, repository.charts)
        return Desired(
            tuple(index.values()) if losers or len(index) > len(self._plain) else self._unique,
            repository.config,
            repository.policies,
            repository.reactions,
            tuple(output.waiting for output in outputs if output.waiting),
            tuple(warnings),
            repository.data_files,
            withheld=tuple(each for output in outputs for each in output.withheld),
            skipped_crds=frozenset(crd.declared._replace(namespace="") for crd in crds if crd.crds == "skip"),
            empty_sets=repository.empty_sets,
        )


class _Round:
    """Evaluates each unit once, after those that it reads. Charts render in the background meanwhile."""

    def __init__(
        self,
        units: UnitEvaluator,
        renderer: "Renderer | None",
        plain: dict[ObjectId, Manifest],
        declarers: dict[ObjectId, Unit],
        file_cache: FileCache,
        resolver: Resolver | None,
        plain_bytes: int,
    ) -> None:
        self._units, self._renderer, self._plain, self._declarers = units, renderer, plain, declarers
        self._files, self._resolver = units.files, resolver
        self._inputs = Inputs(units.files, file_cache, resolver, self._declared, units.follow)
        self._outputs: dict[Unit, _Output] = {}
        self._size = SizeBudget(plain_bytes)
        self._pool = ThreadPoolExecutor(_CHARTS_AT_ONCE, thread_name_prefix="chart")
        self.outside: set[ObjectId] = set()  # read as objects that git does not declare

    def run(self, units: list[Unit]) -> dict[Unit, _Output]:
        try:
            for unit in units:
                if unit not in self._outputs and not self._units.budget.exhausted:
                    self._evaluate_with_dependencies(unit)
            return {unit: self._finished(unit) for unit in units if unit in self._outputs}
        finally:
            self._pool.shutdown(cancel_futures=True)  # no render outlives its round

    def declarations(self) -> Iterator[tuple[ObjectId, Unit]]:
        for unit, output in self._outputs.items():
            if output.waiting and output.waiting.id.is_config:
                yield output.waiting.id, unit
            for manifest in output.manifests:
                if manifest.declared.is_config:
                    yield self._identity(manifest), unit

    def _evaluate_with_dependencies(self, unit: Unit) -> None:
        chain = {unit: None}
        while chain and not self._units.budget.exhausted:
            last = next(reversed(chain))
            try:
                self._outputs[last] = self._evaluate(last)
                self._size.spend_on(self._outputs[last].manifests)
                del chain[last]
            except _NeedsUnit as needs:
                if needs.unit in chain:
                    raise _cycle(list(chain)[list(chain).index(needs.unit) :]) from None
                chain[needs.unit] = None

    def _evaluate(self, unit: Unit) -> _Output:
        try:
            result = self._units.evaluate(unit, self._inputs)
            if isinstance(result, Waiting):
                return _Output(waiting=result)
            if not isinstance(result, Release):
                return _Output((result,))
            if not result.source:
                return _Output((result.values_secret,))
            if not self._files.options.charts:
                return _Output((as_listed(result),))
            assert self._renderer
            rendering = self._pool.submit(self._render, self._renderer, result)
            return _Output((result.values_secret,), rendering=rendering)
        except GitsyncError as error:
            return _Output(error=error)

    def _render(self, renderer: "Renderer", release: Release) -> "Rendered":
        """Counted as it ends, since the pool goes on to further charts meanwhile."""
        self._size.spend(0)
        rendered = renderer.render(release, self._files, self._resolver)
        self._size.spend_on(rendered.manifests + rendered.crds)
        return rendered

    def _finished(self, unit: Unit) -> _Output:
        output = self._outputs[unit]
        rendering, output.rendering = output.rendering, None
        if rendering:
            try:
                rendered = rendering.result()
            except TooLarge:
                raise
            except GitsyncError as error:
                output.error = error
            else:
                output.manifests += rendered.manifests
                output.crds, output.waiting, output.warnings = rendered.crds, rendered.waiting, rendered.warnings
                output.withheld, output.overlaid = rendered.withheld, rendered.overlaid
        return output

    def _declared(self, id: ObjectId) -> Manifest | Pending | None:
        if plain := self._plain.get(id):
            return plain
        if unit := self._declarers.get(id):
            if unit not in self._outputs:
                raise _NeedsUnit(unit)
            output = self._finished(unit)
            if made := next((m for m in output.manifests if m.declared.is_config and self._identity(m) == id), None):
                return made
            if output.waiting or output.error:
                return Pending(unit.source)
        self.outside.add(id)
        return None

    def _identity(self, manifest: Manifest) -> ObjectId:
        return identity(manifest, self._files.options.target_namespace)


def _named(error: GitsyncError, unit: Unit) -> GitsyncError:
    if isinstance(unit, ChartUnit) and unit.inline:
        return Refused((in_terms_of_sync(problem, unit) for problem in error.problems), reason=error.reason)
    return error


def _cycle(members: list[Unit]) -> _Cycle:
    names = [f"{declared_id(unit)} ({unit.source})" for unit in members]
    way = " reads ".join([*names, str(declared_id(members[0]))])
    return _Cycle([Problem(f"the expressions form a cycle: {way}; read a value from elsewhere", members[0].source)])
