"""Running the Policy `checks` over a rendered revision, at the cost of the objects that changed."""

import re
import time
from typing import NamedTuple

from gitsync.model.desired import Desired, Manifest
from gitsync.model.errors import GitsyncError, Problem, Refused
from gitsync.model.ids import SECRET, ObjectId
from gitsync.model.jsondata import Json
from gitsync.model.kinds import Check, PolicySpec
from gitsync.model.matching import matches, matches_type
from gitsync.render import cel, packs
from gitsync.render.identities import identity

REASON = "CheckFailed"

_LISTED_WARNINGS = 5  # of one check; more than that are summed up
_SECONDS = 120


class _Finding(NamedTuple):
    check: int  # its position
    denies: bool
    problem: Problem


class Checker:
    """Runs the policies' checks over the desired objects, and changes none of them. For one thread at a time."""

    def __init__(self) -> None:
        self._checks: list[Check] = []
        self._target = ""
        self._judged: dict[Manifest, tuple[_Finding, ...]] = {}
        self._last: tuple[Manifest, ...] | None = None  # what `_judged` is about

    def run(self, desired: Desired, target_namespace: str = "default") -> list[Problem]:
        """The warnings. Raises Refused if a check denies an object."""
        errors, warnings = self.judge(desired, target_namespace)
        if errors:
            raise Refused(errors, reason=REASON)
        return warnings

    def judge(self, desired: Desired, target_namespace: str = "default") -> tuple[list[Problem], list[Problem]]:
        """Errors and warnings. `target_namespace` is what `match` sees for an object that names none."""
        checks = _in_force(desired.policies)
        if (checks, target_namespace) != (self._checks, self._target):
            self._checks, self._target, self._judged, self._last = checks, target_namespace, {}, None
        known, deadline = self._judged, time.monotonic() + _SECONDS
        try:
            if desired.manifests is not self._last:
                manifests = (each for manifest in desired.manifests for each in (manifest, *manifest.twins))
                self._judged = {m: known[m] if m in known else self._findings(m, deadline) for m in manifests}
                self._last = desired.manifests
        except Refused as refusal:
            return list(refusal.problems), []
        findings = [finding for found in self._judged.values() for finding in found]
        return [f.problem for f in findings if f.denies], _summed_up([f for f in findings if not f.denies])

    def _findings(self, manifest: Manifest, deadline: float) -> tuple[_Finding, ...]:
        positions = [n for n, check in enumerate(self._checks) if matches_type(check.match, *manifest.declared.type)]
        if not positions or manifest.origin == "values":
            return ()
        if time.monotonic() > deadline:
            raise Refused([Problem(f"the Policy checks need more than {_SECONDS} s")])
        id, body = identity(manifest, self._target), manifest.body
        found = (self._finding(n, manifest, id, body) for n in positions)
        return tuple(filter(None, found))

    def _finding(self, position: int, manifest: Manifest, id: ObjectId, body: Json) -> _Finding | None:
        check = self._checks[position]
        if not matches(check.match, id, body):
            return None
        cause = check.message
        try:
            verdict = _evaluate(check.rule, body, _is_encrypted(manifest))
            if verdict is True:
                return None
            if verdict is not False:
                cause = "its rule gives neither true nor false"
        except cel.Runaway as error:
            raise Refused([Problem(f"the check {check.name} was stopped on {id}: {error}", manifest.source)]) from None
        except GitsyncError as error:
            cause = f"{cause} ({error})" if cause else str(error)
        if not _may_read_placeholder(check.rule, manifest):
            message = f"{id} fails the check {check.name}" + (f": {cause}" if cause else "")
            return _Finding(position, check.severity == "deny", Problem(message, manifest.source))
        if check.severity == "warn":
            return None
        message = f"{id} can be judged by the check {check.name} only with its real values"
        return _Finding(position, False, Problem(message, manifest.source))


def _in_force(policies: tuple[PolicySpec, ...]) -> list[Check]:
    """The default pack cannot be switched off, so a check of the same name takes the place of one of its own."""
    default = packs.pack(packs.DEFAULT)
    chosen = [check for policy in policies if policy is not default for check in policy.checks]
    names = {check.name for check in chosen}
    built_in = [check for policy in policies if policy is default for check in policy.checks]
    return [check for check in built_in if check.name not in names] + chosen


def _evaluate(rule: str, body: Json, encrypted: bool) -> object:
    if rule == "encrypted":  # the default pack's, for which no sync should have to load CEL
        return encrypted
    return cel.evaluate(rule, {"object": body, "encrypted": encrypted})


def _is_encrypted(manifest: Manifest) -> bool:
    """For a Secret: whether its values are kept out of git's plain text, by SOPS or by being computed."""
    if manifest.declared.type != SECRET:
        return manifest.encrypted
    computed = (*manifest.secret, *manifest.placeholders)
    return manifest.origin in ("template", "chart") or any(path[0] == "data" for path in computed)


def _may_read_placeholder(rule: str, manifest: Manifest) -> bool:
    """Whether the rule names a field that holds a stand-in, or the map around it."""
    for path in manifest.placeholders:
        names = [step for step in path[-2:] if isinstance(step, str)]
        if any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", rule) for name in names if name != "spec") or not names:
            return True
    return False


def _summed_up(findings: list[_Finding]) -> list[Problem]:
    by_check: dict[int, list[Problem]] = {}
    for finding in findings:
        by_check.setdefault(finding.check, []).append(finding.problem)
    warnings = []
    for problems in by_check.values():
        first = problems[0]
        summary = Problem(f"{first.message} (and {len(problems) - 1:,} more objects likewise)", first.source)
        warnings += problems if len(problems) <= _LISTED_WARNINGS else [summary]
    return warnings
