{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "tide.metadata" (list . "" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "tide.release" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: true # `namespace` is the Reflex's, not the operator's
      relabelings: [{action: replace, targetLabel: job, replacement: {{ include "tide.job" . | quote }}}]
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "tide.metadata" (list . "" .Values.alerts.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml"
    | replace "JOB" (include "tide.job" .)
    | replace "LAG_SECONDS" (toJson .Values.alerts.lagSeconds)
    | replace "BACKLOG_TASKS" (toJson .Values.alerts.backlogTasks)
    | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tide.metadata" (list . "-dashboard" .Values.dashboard.labels) | nindent 2 }}
data:
  tide.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
