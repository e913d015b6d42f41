{{/* The operator's settings file. */}}
{{- define "tide.settings" -}}
{{- $name := include "tide.name" . -}}
database:
  schema: {{ quote .Values.database.schema }}
  migrate: {{ .Values.database.migrate }}
lease:
  name: {{ $name }}
watchNamespaces: {{ toJson .Values.watchNamespaces }}
paused: {{ .Values.paused }}
{{- with .Values.skipBefore }}
skipBefore: {{ quote . }}
{{- end }}
retention:
  {{- range $rows, $horizon := .Values.retention }}
  {{ $rows }}: {{ eq $horizon "forever" | ternary "null" $horizon }}
  {{- end }}
handlers: {{ toJson .Values.handlers.modules }}
handlerNamespaces: {{ toJson .Values.handlers.namespaces }}
egress: {{ toJson .Values.egress }}
{{- if include "tide.webhook" . }}
webhook:
  service: {{ $name }}-webhook
  secret: {{ $name }}-webhook
  configuration: {{ include "tide.globalName" . }}
{{- end }}
grace: {{ int .Values.graceSeconds }}s
maxAttempts: {{ int .Values.maxAttempts }}
logLevel: {{ .Values.logLevel }}
{{- end -}}
