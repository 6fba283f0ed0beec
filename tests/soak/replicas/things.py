"""The objects of a sequence, each as flat fields that git and people change, under all the names that it has had."""

import base64
import hashlib
import json
import re

from tests.soak.kinds import Deployment, Json, envelope
from tests.soak.model import Fields
from tests.soak.replicas.history import Hotfix


class Thing:
    """A plain ConfigMap, and the base of the others."""

    kind = "ConfigMap"
    editable = ("a", "b", "x")  # git has no `x`, unless it agrees with a hotfix
    may_lack = True  # whether people delete its keys

    def __init__(self, stem: str) -> None:
        self.stem = stem
        self.git: Fields = {"a": "g0", "b": "g0"}
        self.earlier = self.git  # what a revert goes back to
        self.hotfixes: dict[str, Hotfix] = {}
        self.doubtful: set[str] = set()  # the fields whose hotfix may have ended since all last settled
        self.changed: set[str] = set()  # the fields that git has changed since then

    @property
    def name(self) -> str:
        return self.stem

    def is_named(self, name: str) -> bool:
        return name == self.stem or name.startswith(f"{self.stem}-")

    def fields(self, body: Json) -> Fields:
        return body.get("data", {})

    def patch(self, live: Json, changes: dict[str, str | None]) -> Json:
        return {"data": changes}

    def path(self, field: str) -> str:
        return f"data.{field}"

    def manifest(self, namespace: str) -> Json:
        return envelope(self.kind, namespace, self.name) | self.patch({}, self.git)


class Renamed(Thing):
    number = 1

    @property
    def name(self) -> str:
        return f"{self.stem}-{self.number}"

    def manifest(self, namespace: str) -> Json:
        body = super().manifest(namespace)
        body["metadata"]["annotations"] = {"gitsync.dev/was": f"ConfigMap/{self.stem}-{self.number - 1}"}
        return body


class Generated(Thing):
    @property
    def name(self) -> str:
        text = json.dumps({"data": self.git, "kind": "ConfigMap", "name": ""}, sort_keys=True, separators=(",", ":"))
        suffix = hashlib.sha256(text.encode()).hexdigest()[:10]
        return f"{self.stem}-{suffix.translate(str.maketrans('013ae', 'ghkmt'))}"


class Sealed(Thing):
    """A Secret. Each of its values begins with `mark`, which nothing may ever show."""

    kind = "Secret"

    def __init__(self, stem: str, mark: str) -> None:
        super().__init__(stem)
        self._mark = mark

    def fields(self, body: Json) -> Fields:
        return {k: base64.b64decode(v).decode().removeprefix(self._mark) for k, v in body.get("data", {}).items()}

    def patch(self, live: Json, changes: dict[str, str | None]) -> Json:
        return {"data": {k: v and base64.b64encode((self._mark + v).encode()).decode() for k, v in changes.items()}}


class Immutable(Thing):
    """Its fields are annotations. Its data repeats git's `a`, so a change to that has it deleted and created anew."""

    def fields(self, body: Json) -> Fields:
        return {k: v for k, v in body["metadata"].get("annotations", {}).items() if k in self.editable}

    def patch(self, live: Json, changes: dict[str, str | None]) -> Json:
        return {"metadata": {"annotations": changes}}

    def path(self, field: str) -> str:
        return f"metadata.annotations.{field}"

    def manifest(self, namespace: str) -> Json:
        body = envelope(self.kind, namespace, self.name) | {"immutable": True, "data": {"a": self.git["a"]}}
        body["metadata"]["annotations"] = {"gitsync.dev/recreate": "true", **self.git}
        return body


class Workload(Thing):
    kind, editable, may_lack = "Deployment", ("image", "A"), False

    def __init__(self, stem: str) -> None:
        super().__init__(stem)
        self.git = self.earlier = {"image": "g0", "A": "g0"}

    def fields(self, body: Json) -> Fields:
        return Deployment().fields(body)

    def patch(self, live: Json, changes: dict[str, str | None]) -> Json:
        [field] = changes
        return Deployment().edit(changes, field)

    def path(self, field: str) -> str:
        return Deployment().path(field)

    def manifest(self, namespace: str) -> Json:
        return Deployment().body(namespace, self.name, self.git)


class FromChart(Thing):
    editable = ("a", "b")

    def fields(self, body: Json) -> Fields:
        return {k: v for k, v in body["data"].items() if k in self.editable}


class Values(Thing):
    """A Chart's values Secret, which is named after its Sync. The chart renders `v` into its Secret."""

    kind, editable, may_lack = "Secret", ("v",), False
    _LINE = re.compile(r"^v: (\S+)$", re.MULTILINE)

    def __init__(self) -> None:
        super().__init__("values")
        self.git = self.earlier = {"v": "g0"}

    def is_named(self, name: str) -> bool:
        return name.endswith(".values")

    def fields(self, body: Json) -> Fields:
        return {"v": self._LINE.search(self._text(body))[1]}

    def patch(self, live: Json, changes: dict[str, str | None]) -> Json:
        text = self._LINE.sub(f"v: {changes['v']}", self._text(live))
        return {"data": {"values.yaml": base64.b64encode(text.encode()).decode()}}

    def path(self, field: str) -> str:
        return 'data["values.yaml"].v'

    def _text(self, body: Json) -> str:
        return base64.b64decode(body["data"]["values.yaml"]).decode()
