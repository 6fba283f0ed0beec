{{- if not .Values.auth.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "database.name" . }}
data:
  admin-password: {{ include "database.password" (dict "root" . "key" "admin-password" "given" .Values.auth.adminPassword) | quote }}
  password: {{ include "database.password" (dict "root" . "key" "password" "given" .Values.auth.password) | quote }}
{{- end }}
