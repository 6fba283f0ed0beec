"""A chart of our own with the habits of public database charts, under an alias in an umbrella chart."""

from tests.support.chart_servers import chart_files

_SECRET = """\
{{- if not .Values.existingSecret }}
{{- $found := (lookup "v1" "Secret" .Release.Namespace "db-credentials").data }}
{{- if and .Release.IsUpgrade (not $found) }}{{ fail "PASSWORDS ERROR: the current passwords are needed" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: db-credentials}
data:
  {{- range list "admin" "user" }}
  {{ . }}: {{ get ($found | default dict) . | default (randAlphaNum 16 | b64enc) }}
  {{- end }}
{{- end }}
"""
_WORKLOAD = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata:
      labels: {app: db}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      containers:
        - name: db
          image: example.com/db:{{ .Values.tag }}
          envFrom: [{secretRef: {name: {{ .Values.existingSecret | default "db-credentials" }}}}]
"""
_CONFIG = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: db-config}
data:
  size: {{ .Values.size | quote }}
  level: {{ .Values.level | quote }}
  upgrade: {{ .Release.IsUpgrade | quote }}
"""


def umbrella_chart(more_templates: dict[str, str] | None = None) -> dict[str, str]:
    """In the folder `umbrella`. The values go under `db`: tag, size, level and existingSecret."""
    templates = {"secret.yaml": _SECRET, "workload.yaml": _WORKLOAD, "config.yaml": _CONFIG, **(more_templates or {})}
    dependency = {"name": "database", "version": "1.0.0", "repository": "file://../database", "alias": "db"}
    database = chart_files("database", templates, values="{tag: one, size: small, level: info}")
    return database | chart_files("umbrella", {}, dependencies=[dependency])


def custom_resource(group: str) -> dict[str, str]:
    """More files for it: a CRD of the kind Widget, a Widget, and another that asks whether the kind is served."""
    schema = "{openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
    return {
        "database/crds/widget.yaml": f"""\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.{group}}}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  versions: [{{name: v1, served: true, storage: true, schema: {schema}}}]
""",
        "database/templates/widget.yaml": f"apiVersion: {group}/v1\nkind: Widget\nmetadata:\n  name: first\n",
        "database/templates/gated.yaml": f"""\
{{{{ if .Capabilities.APIVersions.Has "{group}/v1" }}}}
{{apiVersion: {group}/v1, kind: Widget, metadata: {{name: gated}} }}
{{{{ end }}}}
""",
    }
