{{/* The prefix of every name. Short enough for a StatefulSet's pods to add their suffixes. */}}
{{- define "tide.name" -}}
{{- $name := contains "tide" .Release.Name | ternary .Release.Name (printf "%s-tide" .Release.Name) -}}
{{- /* A Service's name starts with a letter, and has no dot. */ -}}
{{- regexReplaceAll "^([0-9])" $name "tide-${1}" | replace "." "-" | trunc 43 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where two releases of one name must not collide. */}}
{{- define "tide.globalName" -}}
{{ include "tide.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "tide.release" -}}
app.kubernetes.io/name: tide
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tide.labels" -}}
{{ include "tide.release" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "tide.operatorPods" -}}
{{ include "tide.release" . }}
app.kubernetes.io/component: operator
{{- end -}}

{{- define "tide.postgresPods" -}}
{{ include "tide.release" . }}
app.kubernetes.io/component: postgres
{{- end -}}

{{/* The metadata of a namespaced object. Takes (list $ "-suffix"), and optionally more labels. */}}
{{- define "tide.metadata" -}}
{{- $root := first . -}}
name: {{ include "tide.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- $more := gt (len .) 2 | ternary (last .) dict }}
  {{- merge (include "tide.labels" $root | fromYaml) ($more | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{/* The metadata of a cluster-wide object. Takes (list $ "-suffix"). */}}
{{- define "tide.globalMetadata" -}}
name: {{ include "tide.globalName" (first .) }}{{ last . }}
labels:
  {{- include "tide.labels" (first .) | nindent 2 }}
{{- end -}}

{{/* Not empty if the webhook is on. */}}
{{- define "tide.webhook" -}}
{{- $enabled := toString .Values.webhook.enabled -}}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") (not .Values.watchNamespaces)) }}on{{ end -}}
{{- end -}}

{{- define "tide.namespaceSelector" -}}
{{- if .Values.watchNamespaces -}}
matchExpressions:
  - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson .Values.watchNamespaces }}}
{{- else -}}
{}
{{- end -}}
{{- end -}}

{{/* What the `restricted` Pod Security level asks of a pod. Takes the values that add to it. */}}
{{- define "tide.podSecurity" -}}
{{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
{{- mergeOverwrite $restricted (. | default dict) | toYaml -}}
{{- end -}}

{{- define "tide.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}

{{- define "tide.pullSecrets" -}}
[{{ range .Values.image.pullSecrets }}{name: {{ quote . }}}, {{ end }}]
{{- end -}}

{{/* The `job` label of this release's metrics. */}}
{{- define "tide.job" -}}
{{ .Release.Namespace }}/{{ include "tide.name" . }}
{{- end -}}
