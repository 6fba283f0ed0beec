"""The identity of an object: neither its file nor its API version is part of it."""

import sys
from typing import NamedTuple, Self

from gitsync.model.errors import UsageError
from gitsync.model.jsondata import Json


class ObjectId(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        kind = f"{self.kind}.{self.group}" if self.group else self.kind
        return f"{kind}/{self.namespace}/{self.name}" if self.namespace else f"{kind}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = text.split("/")
        kind, _, group = parts[0].partition(".")
        if len(parts) not in (2, 3) or not all(parts) or not kind:
            raise UsageError(f"{text!r} is not an object; write Kind.group/namespace/name, like ConfigMap/shop/web")
        return cls.lean(group, kind, parts[1] if len(parts) == 3 else "", parts[-1])

    @classmethod
    def of(cls, body: Json) -> Self:
        metadata = body["metadata"]
        return cls.lean(group_of(body["apiVersion"]), body["kind"], metadata.get("namespace") or "", metadata["name"])

    @classmethod
    def lean(cls, group: str, kind: str, namespace: str, name: str) -> Self:
        """It shares its first three texts with other ids, so that many take less memory and compare faster."""
        return cls(_shared(group), _shared(kind), _shared(namespace), name)

    @property
    def type(self) -> tuple[str, str]:
        return self.group, self.kind

    @property
    def is_config(self) -> bool:
        return not self.group and self.kind in ("ConfigMap", "Secret")


class SyncId(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


SECRET = ("", "Secret")
NAMESPACE = ("", "Namespace")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
JOB = ("batch", "Job")
ROLLOUT = ("argoproj.io", "Rollout")
WORKLOADS = frozenset({("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet"), ROLLOUT})


def _shared(text: str) -> str:
    return sys.intern(text) if type(text) is str else text  # a manifest may not have been checked yet


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]
