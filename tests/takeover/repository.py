"""An app of apps, as a team that runs Argo CD would have it."""

from gitsync.model.jsondata import Json
from tests.support.chart_servers import chart_files

ROOT = "clusters/prod"
NAMESPACES = ("shop", "blog", "db", "cache", "red", "blue")  # and the names of the Applications below the root

_WORKLOAD = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
spec:
  replicas: 1
  minReadySeconds: 1
  selector:
    matchLabels: {app: NAME}
  template:
    metadata:
      labels: {app: NAME}
    spec:
      containers:
        - name: app
          image: example.com/NAME:1
          envFrom:
            - configMapRef: {name: NAME}
          env:
            - name: REGION
              value: north
          resources:
            limits: {cpu: 0.5, memory: 1024Mi}
"""
_SERVICE = """\
apiVersion: v1
kind: Service
metadata:
  name: NAME
spec:
  selector: {app: NAME}
  ports: [{port: 80}]
"""
_CONFIG = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
data:
  LOG_LEVEL: info
  LEGACY: "yes"
"""
_KUSTOMIZATION = """\
resources: [workload.yaml, service.yaml, extra.yaml]
configMapGenerator:
  - name: blog
    literals: [LOG_LEVEL=info]
"""
_PASSWORD = """\
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ randAlphaNum 20 | b64enc }}
"""
_DATABASE = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/instance: {{ .Release.Name }}}
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: {{ .Release.Name }}
        app.kubernetes.io/managed-by: {{ .Release.Service }}
        helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers:
        - name: app
          image: example.com/db:{{ .Values.tag }}
          args: ["--size={{ .Values.size }}", "--install={{ .Release.IsInstall }}", "--run={{ .Release.Revision }}"]
          envFrom:
            - secretRef: {name: {{ .Release.Name }}}
"""
_SIZE = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: notes
data:
  owner: {{ .Values.owner }}
"""


def _resource(kind: str, name: str, spec: Json) -> Json:
    metadata = {"namespace": "argocd", "name": name}
    return {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}


def _application(url: str, name: str, path: str, *options: str, **source: Json) -> Json:
    """It does not heal itself, or no hotfix would last a second."""
    spec = {
        "project": "default",
        "source": {"repoURL": url, "targetRevision": "HEAD", "path": path, **source},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
        "syncPolicy": {"automated": {"prune": True}, "syncOptions": ["CreateNamespace=true", *options]},
    }
    body = _resource("Application", name, spec)
    body["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io"]
    return body


def bootstrap(url: str) -> list[Json]:
    """What a person applies by hand, and git does not hold."""
    root = _application(url, "root", ROOT)
    root["spec"]["destination"]["namespace"] = "argocd"
    return [default_project(), root]


def default_project() -> Json:
    anywhere = {"destinations": [{"server": "*", "namespace": "*"}], "sourceRepos": ["*"]}
    return _resource("AppProject", "default", anywhere | {"clusterResourceWhitelist": [{"group": "*", "kind": "*"}]})


def files(url: str) -> dict[str, object]:
    on_the_server = "ServerSideApply=true"
    blog = _application(url, "blog", "apps/blog", on_the_server, kustomize={"images": ["example.com/blog:2"]})

    # Argo CD draws a new password at each render, so people either have it ignore that, or sync by hand.
    helm = {"valueFiles": ["prod.yaml"], "parameters": [{"name": "size", "value": "large"}]}
    db = _application(url, "db", "charts/db", "RespectIgnoreDifferences=true", helm=helm)
    db["spec"]["ignoreDifferences"] = [
        {"kind": "Secret", "jsonPointers": ["/data/password"]},
        {"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/template/metadata/annotations"]},
    ]
    cache = _application(url, "cache", "charts/db", helm={"valuesObject": {"tag": "3"}})
    del cache["spec"]["syncPolicy"]["automated"]

    team = _application(url, "{{path.basename}}", "{{path}}", on_the_server)
    template = {"metadata": {"name": "{{path.basename}}"}, "spec": team["spec"]}
    folders = {"git": {"repoURL": url, "revision": "HEAD", "directories": [{"path": "teams/*"}]}}

    templates = {"secret.yaml": _PASSWORD, "workload.yaml": _DATABASE, "notes.yaml": _SIZE}
    chart = chart_files("db", templates, values="{tag: '1', size: small, owner: nobody}")
    return {
        f"{ROOT}/shop.yaml": _application(url, "shop", "apps/shop"),
        f"{ROOT}/blog.yaml": blog,
        f"{ROOT}/databases.yaml": [db, cache],
        f"{ROOT}/teams.yaml": _resource("ApplicationSet", "teams", {"generators": [folders], "template": template}),
        **_folder("apps/shop", workload=_WORKLOAD, service=_SERVICE, config=_CONFIG),
        **_folder("apps/blog", workload=_WORKLOAD, service=_SERVICE, kustomization=_KUSTOMIZATION),
        "apps/blog/extra.yaml": _CONFIG.replace("NAME", "extra"),
        **_folder("teams/red", workload=_WORKLOAD, config=_CONFIG),
        **_folder("teams/blue", workload=_WORKLOAD, config=_CONFIG),
        **{f"charts/{name}": text for name, text in chart.items()},
        "charts/db/prod.yaml": "tag: '2'\nowner: ana\n",
    }


def _folder(path: str, **texts: str) -> dict[str, str]:
    return {f"{path}/{name}.yaml": text.replace("NAME", path.rpartition("/")[2]) for name, text in texts.items()}
