"""Sorting a file's or an overlay's objects into manifests, templates and gitsync's own kinds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from gitsync.masking.text import scrub
from gitsync.model.desired import Manifest, NamedReaction, Origin
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.fields import FieldPath, format_path, get
from gitsync.model.jsondata import dumps
from gitsync.model.kinds import Chart, MergeRule, Policy, PolicySpec, Reaction, ReactionSpec
from gitsync.model.location import Location
from gitsync.model.secrecy import scalars
from gitsync.model.spec import SyncSpec
from gitsync.model.sync_set import SyncSet
from gitsync.render.cel import compile_error
from gitsync.render.expressions.syntax import OPEN
from gitsync.render.manifests import (
    CIPHERTEXT,
    STILL_ENCRYPTED,
    Locate,
    build_manifest,
    is_template,
    objects_in,
    paths_of,
)
from gitsync.render.repository import ChartUnit, RenderOptions, SyncSetUnit
from gitsync.render.sops import names_itself
from gitsync.render.variables.leftovers import unevaluated
from gitsync.render.variables.unfilled import Part, Unfilled, needs_filling
from gitsync.yaml.reader import Document

_OWN_KINDS = ("Chart", "Reaction", "Policy", "SyncSet")
_NOT_DECRYPTED = "it is left out, because {} encrypted and nothing is decrypted here"
_ENCRYPTED_SET = "a SyncSet cannot hold encrypted values; put them into a Secret, and name that in varsFrom"

_Expressions = Iterator[tuple[FieldPath, str, tuple[str, ...]]]  # where, the CEL, and its variables


@dataclass(slots=True)
class Declarations:
    """Everything that one file or one kustomize overlay declares, sorted by kind, with its warnings and problems.

    A faulty object becomes a problem and never stops the others from being read. Manifests are held as bytes, so
    it is cheap to keep for as long as its files do not change.
    """

    manifests: list[Manifest] = field(default_factory=list)
    templates: list[Manifest] = field(default_factory=list)
    charts: list[ChartUnit] = field(default_factory=list)
    sync_sets: list[SyncSetUnit] = field(default_factory=list)
    reactions: list[NamedReaction] = field(default_factory=list)
    policies: list[PolicySpec] = field(default_factory=list)
    merge_rules: list[tuple[MergeRule, Location]] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    is_data: bool = False
    passed_over_as: str = ""  # what the file is, if it has content but no object
    reason: str = ""  # of its problems, if that is more telling than RenderFailed
    cacheable: bool = True  # false if the same files may fare better next time

    def fail(self, error: GitsyncError, source: str) -> None:
        self.problems += [problem.placed(source) for problem in error.problems]
        if error.reason not in (GitsyncError.reason, Refused.reason):
            self.reason, self.cacheable = error.reason, False

    def add(self, document: Document, origin: Origin, options: RenderOptions) -> None:
        self.warnings += document.warnings
        if not names_itself(document):
            self.warnings.append(Problem(_NOT_DECRYPTED.format("its kind or name is"), document.source))
            return
        for body, at in objects_in(document.value):
            # A SyncSet says what the rest of the read leaves out, so it is filled in piece by piece.
            if options.substitutes and needs_filling(body) and body.get("kind") != "SyncSet":
                self._add_unfilled(body, at, document, origin)
            else:
                self.add_object(document, origin, options.target_namespace, body, at)

    def add_object(self, document: Document, origin: Origin, namespace: str, body: Any, at: FieldPath = ()) -> None:
        """One in which nothing is left to substitute."""
        try:
            self._add_object(body, at, document, origin, namespace)
        except Refused as refusal:
            self.problems += refusal.problems

    def add_policy(self, policy: PolicySpec, locate: Locate) -> None:
        """Raises Refused if one of its expressions is faulty."""
        _compile(_policy_expressions(policy), locate)
        self.policies.append(policy)

    def _add_unfilled(self, body: Any, at: FieldPath, document: Document, origin: Origin) -> None:
        line = document.locate(at).line if at else document.line
        sealed = (document.encrypted, _within(document.secret, at), _within(document.placeholders, at))
        unfilled = Unfilled.of(Part(body, document.file, line, (), *sealed, whole=document, at=at), origin)
        self.templates.append(unfilled)
        if unfilled.policy is not None:
            self.policies.append(unfilled.policy)
        elif unfilled.declared.type == ("gitsync.dev", "Chart"):
            self.charts.append(unfilled.sketched_chart())

    def _add_object(self, body: Any, at: FieldPath, document: Document, origin: Origin, namespace: str) -> None:
        def locate(path: FieldPath) -> Location:
            return document.locate((*at, *path))

        source = locate(()) if at else document.source
        api_version = str(body.get("apiVersion")) if isinstance(body, dict) else ""
        if api_version.startswith("gitsync.dev/") and body.get("kind") != "Sync":
            self._add_own(body, source, locate, document, namespace)
            return
        if api_version.startswith("kustomize.config.k8s.io/"):
            raise Refused([Problem("kustomize reads this only from a file named kustomization.yaml", source)])
        template = is_template(body) and OPEN.encode() in dumps(body)
        manifest = build_manifest(
            body,
            source,
            locate=locate,
            origin="template" if template else origin,
            encrypted=document.encrypted,
            secret=_within(document.secret, at),
            placeholders=_within(document.placeholders, at),
            evaluated=not template,
        )
        if document.random:
            volatile, known = tuple(dict(document.random)), tuple((at, each) for at, each in document.random if each)
            manifest = replace(manifest, secret=(*manifest.secret, *volatile), volatile=volatile, random=known)
        (self.templates if template else self.manifests).append(manifest)
        if not template and (found := unevaluated(body, manifest)):
            self.warnings.append(Problem(found[1], locate(found[0])))

    def _add_own(self, body: Any, source: Location, locate: Locate, document: Document, namespace: str) -> None:
        kind = body.get("kind")
        if kind not in _OWN_KINDS:
            close = get_close_matches(str(kind).title(), (*_OWN_KINDS, "Sync"), n=1)
            hint = f"did you mean {close[0]}?" if close else "its kinds are Chart, Reaction, Policy, SyncSet and Sync"
            raise Refused([Problem(f"gitsync.dev has no such kind; {hint}", locate(("kind",)))])
        if left := list(paths_of(body, lambda text: CIPHERTEXT in text)):
            raise Refused(Problem(f"{format_path(path)} {STILL_ENCRYPTED}", locate(path)) for path in left)
        if kind == "SyncSet" and document.secret:
            raise Refused([Problem(_ENCRYPTED_SET, source)])
        if document.placeholders and kind != "Chart":
            self.warnings.append(Problem(_NOT_DECRYPTED.format("parts of it are"), source))
            return
        try:
            if kind == "Chart":
                sealed = (document.encrypted, document.secret, document.placeholders)
                self.charts.append(ChartUnit(Chart.read(body, locate), document.file, source, *sealed))
            elif kind == "SyncSet":
                sync_set = SyncSet.read(body, locate)
                SyncSpec.refuse_unknown(
                    sync_set.spec.template.spec, lambda at: locate(("spec", "template", "spec", *at))
                )
                self.sync_sets.append(SyncSetUnit(sync_set, source, locate))
            elif kind == "Policy":
                policy = Policy.read(body, locate).spec
                self.add_policy(policy, locate)
                self.merge_rules += [(rule, locate(("spec", "merge", n))) for n, rule in enumerate(policy.merge)]
            else:
                reaction = Reaction.read(body, locate)
                _compile(_reaction_expressions(reaction.spec), locate)
                name = f"{reaction.metadata.namespace or namespace}/{reaction.metadata.name}"
                self.reactions.append(NamedReaction(name, reaction.spec, source))
        except Refused as refusal:
            hidden = [text for path in document.secret for text in scalars(get(document.value, path))]
            raise Refused(Problem(scrub(p.message, hidden), p.source) for p in refusal.problems) from None


def repeated_reactions(reactions: Iterable[NamedReaction]) -> Iterator[Problem]:
    first: dict[str, str] = {}
    for reaction in reactions:
        if reaction.name in first:
            yield Problem(f"the Reaction {reaction.name} is also declared at {first[reaction.name]}", reaction.source)
        first.setdefault(reaction.name, reaction.source)


def is_data(documents: list[Document]) -> bool:
    """Whether nothing in a file tries to be an object. A wrong case or a bare list of objects is such a try."""
    for document in documents:
        value = document.value
        if isinstance(value, dict) and any(key.lower() in ("apiversion", "kind") for key in value):
            return False
        items = value.get("items") if isinstance(value, dict) else value
        if isinstance(items, list) and any(isinstance(i, dict) and "apiVersion" in i and "kind" in i for i in items):
            return False
    return True


def _within(paths: tuple[FieldPath, ...], at: FieldPath) -> tuple[FieldPath, ...]:
    return tuple(path[len(at) :] for path in paths if path[: len(at)] == at) if at else paths


def _policy_expressions(policy: PolicySpec) -> _Expressions:
    for index, check in enumerate(policy.checks):
        yield ("spec", "checks", index, "rule"), check.rule, ("object", "encrypted")
    for index, rule in enumerate(policy.health):
        yield ("spec", "health", index, "healthy"), rule.healthy, ("object",)
        if rule.failed:
            yield ("spec", "health", index, "failed"), rule.failed, ("object",)


def _reaction_expressions(reaction: ReactionSpec) -> _Expressions:
    for index, step in enumerate(reaction.steps):
        if step.wait and step.wait.until != "true":
            yield ("spec", "steps", index, "wait", "until"), step.wait.until, ("object", "old", "new")


def _compile(expressions: _Expressions, locate: Locate) -> None:
    errors = [(path, compile_error(expression, names)) for path, expression, names in expressions]
    if problems := [Problem(f"{format_path(path)}: {error}", locate(path)) for path, error in errors if error]:
        raise Refused(problems)
