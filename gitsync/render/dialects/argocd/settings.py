"""What Argo CD's ConfigMap `argocd-cm` says for all Applications."""

import re
from collections.abc import Iterator
from typing import Any

from gitsync.model.bounds import glob_matches
from gitsync.model.caching import cached_property
from gitsync.model.errors import GitsyncError
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, dig
from gitsync.render.dialects.argocd.cluster import USUAL_NAMESPACE
from gitsync.render.dialects.argocd.differences import merge_rules
from gitsync.render.dialects.argocd.types import Differences, Theirs
from gitsync.render.dialects.contract import Surroundings, Unsupported, if_readable
from gitsync.yaml.reader import read_values

SETTINGS = ObjectId("", "ConfigMap", USUAL_NAMESPACE, "argocd-cm")

_CUSTOM = "resource.customizations"  # the older form of all the keys that begin with it
_EXCLUSIONS, _INCLUSIONS = "resource.exclusions", "resource.inclusions"
_APPLICATION = "Application.argoproj.io"
_USUAL_FLAGS = re.compile(r"--enable-helm(=true)?|--load[-_]restrictor[= ]\s*\w+")

# The keys that change a result and are not honoured. The others concern the dashboard, logins to it, timing, tracking,
# or what counts as a difference, which gitsync tells by its stored bases.
_NOT_HONOURED = {
    "globalProjects": "an Application gets the limits and windows of its own project alone",
    "configManagementPlugins": "gitsync runs no plugin, and reads the folder as it is",
    "resource.sensitive.mask.annotations": "a Secret's annotations are shown unless SOPS has encrypted them",
    **dict.fromkeys(
        ("repositories", "repository.credentials", "helm.repositories"),
        "logins are read only from Secrets with the label argocd.argoproj.io/secret-type",
    ),
}
_SWITCHES = {
    "helm.enable": "gitsync renders a folder that has a Chart.yaml as a chart",
    "kustomize.enable": "gitsync builds a folder that has a kustomization",
    "cluster.inClusterEnabled": "gitsync deploys the Applications for this cluster",
}


class _Filter(Theirs):
    api_groups: list[str] = []
    kinds: list[str] = []
    clusters: list[str] = []

    def is_for(self, server: str) -> bool:
        return any(glob_matches(each, server) for each in self.clusters or ["*"])

    def takes(self, id: ObjectId) -> bool:
        is_its_kind = not self.kinds or not {"*", id.kind}.isdisjoint(self.kinds)
        return is_its_kind and any(glob_matches(each, id.group) for each in self.api_groups or ["*"])


class Settings:
    """A key that cannot be read is left out, with a remark, since it would otherwise refuse every Application."""

    def __init__(self, body: Json | None) -> None:
        data = dig(body, "data")
        self._data = {key: str(text or "") for key, text in data.items()} if isinstance(data, dict) else {}
        self.id = ObjectId.of(body) if body else SETTINGS
        self._faults: dict[str, str] = {}

    @classmethod
    def found(cls, surroundings: Surroundings, namespace: str) -> "Settings":
        """In `namespace`, or else in Argo CD's usual one."""
        ids = dict.fromkeys((SETTINGS._replace(namespace=namespace), SETTINGS))
        return cls(next(filter(None, (if_readable(id, surroundings) for id in ids)), None))

    @property
    def judges_applications(self) -> bool:
        """Only with a health check for Applications does one wave of them wait for the one before to be healthy."""
        return any(kind == _APPLICATION for _, kind, _ in self._customized("health", "health.lua"))

    @cached_property
    def merge_rules(self) -> list[Json]:
        rules: list[Json] = []
        for key, kind, text in self._customized("ignoreDifferences", "ignoreDifferences"):
            try:
                differences = Differences.at(self._parsed(key, text) or {}, ())
                rules += list(merge_rules(differences, {"kind": kind} if kind else {}, ()))
            except Unsupported as refusal:
                self._faults[key] = refusal.why
        return rules

    @property
    def names_clusters(self) -> bool:
        return any(each.clusters for filters in self._filters.values() for each in filters)

    def why_excluded(self, id: ObjectId, server: str) -> str:
        """Empty unless Argo CD would not apply the object, whatever git says."""
        out, only = ([each for each in self._filters[key] if each.is_for(server)] for key in (_EXCLUSIONS, _INCLUSIONS))
        if any(each.takes(id) for each in out):
            return f"{_EXCLUSIONS} of {self.id} leaves its kind out"
        is_in = not only or any(each.takes(id) for each in only)
        return "" if is_in else f"{_INCLUSIONS} of {self.id} leaves its kind out"

    def remarks(self) -> Iterator[tuple[str, str]]:
        """Each key that is not honoured, and what happens instead."""
        checks = [each for each in self._customized("health", "health.lua") if each[1] != _APPLICATION]
        if checks:
            kinds = ", ".join(kind.removesuffix(".") or "every kind" for _, kind, _ in checks)
            yield checks[0][0], f"gitsync runs no Lua, and judges {kinds} by its own rules; add a Policy's health rules"
        for key, text in self._data.items():
            if key in _NOT_HONOURED and text.strip():
                yield key, f"it has no effect: {_NOT_HONOURED[key]}"
            elif key in _SWITCHES and text.lower() == "false":
                yield key, f"it has no effect: {_SWITCHES[key]}"
            elif key.startswith("kustomize.buildOptions") and (rest := _USUAL_FLAGS.sub("", text).split()):
                flags = " ".join(each.partition("=")[0] for each in rest if each.startswith("-"))
                yield key, f"gitsync runs kustomize without {flags or 'these options'}"
        _ = self.merge_rules, self._filters  # reading them finds the faults
        yield from ((key, f"it is left out: {why}") for key, why in self._faults.items())

    @cached_property
    def _filters(self) -> dict[str, list[_Filter]]:
        filters: dict[str, list[_Filter]] = {_EXCLUSIONS: [], _INCLUSIONS: []}
        for key in filters:
            try:
                if not isinstance(given := self._parsed(key, self._data.get(key, "")) or [], list):
                    raise Unsupported((), "it should be a list")
                filters[key] = [_Filter.at(each, ()) for each in given]
            except Unsupported as refusal:
                self._faults[key] = refusal.why
        return filters

    def _customized(self, part: str, older_name: str) -> Iterator[tuple[str, str, str]]:
        """The key, the kind as `Kind.group` or empty for all, and the text of each customization of one sort."""
        older = self._parsed(_CUSTOM, self._data.get(_CUSTOM, ""))
        for name, parts in older.items() if isinstance(older, dict) else ():
            if text := dig(parts, older_name):
                yield _CUSTOM, _kind(name, "/"), str(text)
        for key, text in sorted(self._data.items()):
            if key.startswith(start := f"{_CUSTOM}.{part}.") and text.strip():
                yield key, _kind(key.removeprefix(start), "_"), text

    def _parsed(self, key: str, text: str) -> Any:
        try:
            return next(iter(read_values(text)), None) if text else None
        except GitsyncError:
            self._faults[key] = "it is not valid YAML"
            return None


def _kind(name: str, separator: str) -> str:
    group, _, kind = name.rpartition(separator)
    return "" if name in ("all", "*/*") else f"{kind}.{group}"
