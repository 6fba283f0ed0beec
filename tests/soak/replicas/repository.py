"""A sequence's repository: a root Sync, its child, and one or two of four apps that move between their folders."""

import json
from dataclasses import dataclass
from random import Random

from tests.soak.kinds import ConfigMap, Json, envelope
from tests.soak.model import Fields
from tests.soak.replicas.oracle import PASSWORDS
from tests.soak.replicas.things import FromChart, Generated, Immutable, Renamed, Sealed, Thing, Values, Workload
from tests.support.reading import age_key

HOME = "gitsync-system"  # of the Syncs, whose Secrets have this name too:
LOGIN = "soak"
INTERVAL = "60s"

_CHART = """\
apiVersion: v1
kind: Secret
metadata: {name: db-auth}
data:
  password: {{ .Values.password | b64enc }}
  token: {{ randAlphaNum 24 | b64enc }}
  v: {{ .Values.v | b64enc }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: db-config}
data: {a: {{ .Values.a }}, b: {{ .Values.b }}, url: "postgres://app:{{ .Values.password }}@db/{{ .Values.a }}"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: db-migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: migrate, image: "migrate:{{ .Values.a }}"}]}
"""


@dataclass
class App:
    """What one `git mv` moves."""

    name: str
    things: list[Thing]
    in_child: bool
    is_dropped: bool = False


class Repository:
    def __init__(self, name: str, url: str, mark: str, chance: Random) -> None:
        """`name` is that of the root Sync and of the objects' namespace. Every SOPS value begins with `mark`."""
        self._name, self._url = name, url
        self.web, self.generated, self.renamed = Workload("web"), Generated("gen"), Renamed("conf")
        self.sealed, self.fixed = Sealed("keys", mark), Immutable("fixed")
        self.config, self.values = FromChart("db-config"), Values()
        apps = {
            "shop": [self.web, self.generated, self.renamed],
            "keys": [self.sealed],
            "fixed": [self.fixed],
            "db": [self.config, self.values],
        }
        chosen = chance.sample(sorted(apps), chance.choice((1, 1, 2)))
        self.apps = [App(each, apps[each], chance.random() < 0.5) for each in chosen]
        self.things = [thing for app in self.apps for thing in app.things]
        self.child_number, self.has_child = 1, True
        self._encrypted: dict[str, str] = {}

    @property
    def syncs(self) -> list[str]:
        return [self._name, *[f"{self._name}-child{self.child_number}"] * self.has_child]

    def sync(self, name: str, path: str, **more: str) -> Json:
        spec = {"repo": self._url, "path": path, "interval": INTERVAL, "gitSecret": LOGIN, "decryptionSecret": LOGIN}
        metadata = {"name": name, "namespace": HOME}
        return {"apiVersion": "gitsync.dev/v1", "kind": "Sync", "metadata": metadata, "spec": spec | more}

    def deployed(self) -> list[App]:
        return [app for app in self.apps if not app.is_dropped and (self.has_child or not app.in_child)]

    def id_of(self, thing: Thing) -> str | None:
        """None while git does not declare it."""
        app = next((app for app in self.deployed() if thing in app.things), None)
        if app and thing is self.values:
            return f"Secret/{self.syncs[app.in_child]}.{self._name}.db.values"
        return app and f"{thing.kind}/{thing.name}"

    def thing_named(self, kind: str, name: str) -> Thing | None:
        return next((thing for thing in self.things if thing.kind == kind and thing.is_named(name)), None)

    def read(self, body: Json) -> tuple[str, Fields]:
        thing = self.thing_named(body["kind"], body["metadata"]["name"])
        return (thing.stem, thing.fields(body)) if thing else ("", {})

    def wanted(self) -> dict[str, Json | None]:
        """Hooks are left out, since they come and go by rules of their own."""
        ids = [*(f"Sync/{name}" for name in self.syncs), "ConfigMap/root", *["ConfigMap/child"] * self.has_child]
        ids += [PASSWORDS] if self.id_of(self.config) else []
        wanted = dict.fromkeys([*ids, *filter(None, map(self.id_of, self.things))])
        return wanted | ({id: {"a": self.fixed.git["a"]}} if (id := self.id_of(self.fixed)) else {})

    def files(self) -> dict[str, Json | str]:
        files = {f"{side}/anchor.yaml": ConfigMap().body(self._name, side, {}) for side in ("root", "child")}
        files["chart/Chart.yaml"] = {"apiVersion": "v2", "name": "db", "version": "1.0.0"}
        files["chart/templates/all.yaml"] = _CHART
        if self.has_child:
            files["root/child.yaml"] = self.sync(self.syncs[1], "child", onDelete="prune")
        render = {"shop": self._shop, "keys": self._keys, "fixed": self._fixed, "db": self._db}
        for app in (app for app in self.apps if not app.is_dropped):
            folder = f"{'child' if app.in_child else 'root'}/{app.name}"
            files |= {f"{folder}/{name}": content for name, content in render[app.name]().items()}
        return files

    def _shop(self) -> dict[str, Json]:
        """A kustomization: a PreSync hook, two ConfigMaps, and in a later wave the workload that uses them."""
        web, job = self.web.manifest(self._name), envelope("Job", self._name, "check")
        web["metadata"]["annotations"] = {"gitsync.dev/wave": "1"}
        [container] = web["spec"]["template"]["spec"]["containers"]
        container["envFrom"] = [{"configMapRef": {"name": name}} for name in ("gen", self.renamed.name)]
        job["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PreSync", "gitsync.dev/prune": "true"}
        job["spec"] = {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}}
        files = {"web.yaml": web, "check.yaml": job, "conf.yaml": self.renamed.manifest(self._name)}
        literals = [f"{name}={value}" for name, value in sorted(self.generated.git.items())]
        generator = {"name": "gen", "namespace": self._name, "literals": literals}
        return files | {"kustomization.yaml": {"resources": sorted(files), "configMapGenerator": [generator]}}

    def _keys(self) -> dict[str, str]:
        plain = json.dumps(self.sealed.manifest(self._name))
        if plain not in self._encrypted:
            self._encrypted[plain] = age_key().encrypt(plain, only="^data$")
        return {"keys.yaml": self._encrypted[plain]}

    def _fixed(self) -> dict[str, Json]:
        return {"fixed.yaml": self.fixed.manifest(self._name)}

    def _db(self) -> dict[str, Json]:
        values = {**self.config.git, **self.values.git, "password": '${{ password("db") }}'}
        spec = {"source": {"path": "chart"}, "values": values}
        return {"db.yaml": envelope("Chart", self._name, "db") | {"spec": spec}}
