{{- if .Values.userRoles.enabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "tide.globalMetadata" (list . "-view") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  # Not ReflexRequests: their answers hold rows of the ledger.
  - {apiGroups: [tide.dev], resources: [reflexes, intakes], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "tide.globalMetadata" (list . "-edit") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [tide.dev]
    resources: [reflexes, intakes, reflexrequests]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
