{{- define "database.name" -}}
{{ .Release.Name }}-{{ .Chart.Name }}
{{- end }}

{{- define "database.secretName" -}}
{{ .Values.auth.existingSecret | default (include "database.name" .) }}
{{- end }}

{{/* One password in base64: the given one, else the live one, else a new one, which only an install may make. */}}
{{- define "database.password" -}}
{{- $live := lookup "v1" "Secret" .root.Release.Namespace (include "database.name" .root) | dig "data" .key "" -}}
{{- if .given -}}
{{ .given | b64enc }}
{{- else if $live -}}
{{ $live }}
{{- else if .root.Release.IsUpgrade -}}
{{ fail (printf "PASSWORDS ERROR: an upgrade needs the current %s, since the data is locked with it" .key) }}
{{- else -}}
{{ randAlphaNum 20 | b64enc }}
{{- end -}}
{{- end }}
