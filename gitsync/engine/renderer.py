"""Rendering a revision with the cluster's values."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from gitsync.engine import arrivals
from gitsync.engine.access import Access
from gitsync.engine.bounds import check_limits
from gitsync.engine.children import check_children, placed_children
from gitsync.engine.cluster import LiveCluster
from gitsync.engine.dormant import with_dormant_hooks
from gitsync.engine.masks import PassMask
from gitsync.engine.memory import LastRender, Memory
from gitsync.engine.refusals import check_data_files, check_empty_sets, check_version
from gitsync.engine.resolver import LiveResolver
from gitsync.engine.runs import with_names_of_run
from gitsync.engine.siblings import RepositorySiblings
from gitsync.engine.surprises import surprises
from gitsync.engine.was import check_was
from gitsync.engine.withheld import with_withheld
from gitsync.merge.rules import Policies
from gitsync.model.desired import Desired
from gitsync.model.errors import Problem
from gitsync.model.ids import ObjectId
from gitsync.model.kinds import PolicySpec
from gitsync.model.progress import Progress
from gitsync.model.revision import Revision
from gitsync.plan.planner import Planner
from gitsync.plan.targets import Targets


@dataclass(frozen=True)
class Rendered:
    desired: Desired
    targets: Targets
    policies: Policies
    resolver: LiveResolver  # it knows which live objects and passwords the render has read
    revision: Revision | None = None
    warnings: tuple[Problem, ...] = ()
    expires: float | None = None  # when the same revision may render differently


class Renderer:
    """Turns the revisions of one pass into Targets, and refuses those that must not be written. It writes nothing."""

    def __init__(
        self,
        memory: Memory,
        access: Access,
        cluster: LiveCluster,
        mask: PassMask,
        siblings: RepositorySiblings,
        planner: Callable[[Policies], Planner],
        progress: Progress,
    ) -> None:
        self._memory, self._access, self._cluster, self._mask = memory, access, cluster, mask
        self._siblings, self._planner, self._progress = siblings, planner, progress
        self._namespace = access.sync.spec.target_namespace or "default"
        self.read: set[ObjectId] = set()  # by a render that was refused
        self.may_be_empty = False  # this folder was applied before, so its last Chart may have been deleted

    def render(self, revision: Revision, *, rotate: str = "") -> Rendered:
        """Raises what refuses the revision, and has then changed nothing. `rotate` names a password to replace."""
        self._siblings.revision = revision
        rendered = self.render_alone(revision, rotate)
        return rendered if rotate else self._with_arrivals(rendered, revision)

    def _with_arrivals(self, rendered: Rendered, revision: Revision) -> Rendered:
        """Renders again, if a sibling hands over objects that are made from its passwords or its charts."""
        memory, targets, used = self._memory, rendered.targets.by_id, rendered.resolver.passwords
        unsettled = [targets[id] for id in sorted(memory.unsettled_among(rendered.targets))]
        context = self._planner(rendered.policies).context
        found = arrivals.arriving(context, [t for t in unsettled if t.id.type not in rendered.targets.unserved])
        self._siblings.givers = sorted({*self._siblings.givers, *found})
        with memory.state.tentatively():
            for other, ids in found.items():
                arrivals.take_passwords(
                    context, memory.state, other, ids, used, lambda: self.render_alone(revision).targets.by_id
                )
                arrivals.take_chart_runs(context, memory.state, other, [targets[id] for id in ids])
            return self.render_alone(revision) if found else rendered

    def render_alone(self, revision: Revision, rotate: str = "") -> Rendered:
        """With nothing that a sibling would hand over."""
        memory = self._memory
        self._progress("reading", 0, 0)
        options = replace(self._access.render_options(), placed_children=placed_children(memory.state.records))
        tree = memory.recording(revision.tree)
        repository = memory.reader.read(tree, options, may_be_empty=self.may_be_empty, commit=revision.commit)
        check_version(revision, repository.config.version)
        policies = Policies(repository.policies)  # until those that hold variables are filled in
        resolver = LiveResolver(memory, self._cluster, lambda: self._planner(policies), self._namespace, rotate)
        definitions = self._access.definitions(memory.foreseen.definitions, follows=True)
        self._progress("rendering", 0, 0)
        try:
            with memory.state.tentatively():
                repository = memory.expander.with_variables(repository, resolver)
                # A dialect adds policies as it translates, so its own are known only afterwards.
                policies = (Policies if options.has_dialect else self._policies)(repository.policies)
                desired = memory.expander.expand(repository, resolver, definitions)
                policies = self._policies(desired.policies)
                warnings = (*desired.warnings, *memory.checker.run(desired, self._namespace))
                desired = with_withheld(desired, self._planner(policies).context, self._namespace, resolver.existing)
                targets = self._targets(desired)
                if (named := with_names_of_run(memory, desired, targets, revision)) is not desired:
                    desired, targets = named, self._targets(named)
                targets = with_dormant_hooks(targets, self._planner(policies).context)
                check_limits(self._access.limits, memory.sync, targets)
                check_children(targets, self._access, memory)
                check_empty_sets(desired, targets, memory.state.records)
                if targets is not memory.targets:
                    check_data_files(desired, targets, memory.state.records)
                if not revision.commit or revision.commit != memory.state.summary.commit:
                    check_was(targets, memory)
                warnings += surprises(targets, memory, self._access.sync.spec, has_variables=bool(repository.variables))
        except Exception:
            self._mask.refuse(repository.manifests)
            self.read |= resolver.asked
            raise
        asked_siblings = bool(desired.withheld) and self._siblings.were_read
        memory.last_render = LastRender(tree, desired.config, resolver.capabilities_given, asked_siblings)
        return Rendered(desired, targets, policies, resolver, revision, warnings, memory.expander.expires())

    def as_rendered(self, desired: Desired) -> Rendered:
        """For objects that come from the stored bases, or from a review's own render."""
        policies = self._policies(desired.policies)
        return Rendered(desired, self._targets(desired), policies, self._resolver(policies))

    def _policies(self, specs: tuple[PolicySpec, ...]) -> Policies:
        if specs != self._memory.policies:
            self._memory.policies = specs
            self._memory.unsettle()
        return Policies(specs)

    def _resolver(self, policies: Policies) -> LiveResolver:
        return LiveResolver(self._memory, self._cluster, lambda: self._planner(policies), self._namespace)

    def _targets(self, desired: Desired) -> Targets:
        memory = self._memory
        return memory.targets.updated(
            desired.manifests, self._namespace, memory.live.client.discovery, memory.foreseen.crds
        )
