{{- /* What the operator may do in each namespace that it serves. */}}
{{- define "tide.tenantRules" -}}
- {apiGroups: [tide.dev], resources: [reflexes, intakes], verbs: [get, list, watch]}
- {apiGroups: [tide.dev], resources: [reflexrequests], verbs: [get, list, watch, delete]}
- {apiGroups: [tide.dev], resources: [reflexes/status, intakes/status, reflexrequests/status], verbs: [patch]}
# Posting Events, and reading why a Job's pod cannot start.
- {apiGroups: [""], resources: [events], verbs: [create, list]}
# The Secrets that Reflexes and Intakes name. They cannot be listed.
- {apiGroups: [""], resources: [secrets], verbs: [get]}
# The `kubernetes` selection reads as the ServiceAccount that it names.
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get, impersonate]}
# The `job` effect.
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create, delete]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
# The egress guard tells a namespace's own addresses from the cluster's others.
- {apiGroups: [""], resources: [services], verbs: [list]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
{{- end }}

{{- /* A role and its binding to the operator. Takes (list $ name namespace rules); no namespace is cluster-wide. */}}
{{- define "tide.grant" }}
{{- $root := first . }}
{{- $name := index . 1 }}
{{- $namespace := index . 2 }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "labels" (include "tide.labels" $root | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- last . | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "tide.name" $root }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}

{{- /* RBAC cannot limit `create` to a name. */}}
{{- define "tide.ownRules" -}}
{{- $name := include "tide.name" . -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
{{- if or (include "tide.webhook" .) (not .Values.database.existingSecret) }}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
{{- end }}
{{- if include "tide.webhook" . }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-webhook], verbs: [get, update]}
{{- end }}
{{- end }}

{{- define "tide.clusterRules" -}}
{{- if not .Values.watchNamespaces }}
{{ include "tide.tenantRules" . }}
- {apiGroups: [""], resources: [nodes], verbs: [list]}
- {apiGroups: [networking.k8s.io], resources: [servicecidrs], verbs: [list]}
{{- end }}
{{- if include "tide.webhook" . }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ include "tide.globalName" . }}]
  verbs: [get, patch]
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tide.metadata" (list . "") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
{{- include "tide.grant" (list . (include "tide.name" .) .Release.Namespace (include "tide.ownRules" .)) }}
{{- with include "tide.clusterRules" . }}
{{- include "tide.grant" (list $ (include "tide.globalName" $) "" .) }}
{{- end }}
{{- range .Values.watchNamespaces }}
{{- include "tide.grant" (list $ (include "tide.globalName" $) . (include "tide.tenantRules" $)) }}
{{- end }}
