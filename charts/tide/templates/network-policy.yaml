{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tide.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tide.operatorPods" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $port := list "intake" "metrics" }}
    - ports: [{port: {{ $port }}}]
      {{- with get $.Values.networkPolicy (printf "%sFrom" $port) }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
    - ports: [{port: webhook}] # no selector can name the API server
  # The operator decides for each Reflex what it may reach; this lets it work in a namespace that denies by default.
  egress: [{}]
{{- if not .Values.database.existingSecret }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tide.metadata" (list . "-postgres") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tide.postgresPods" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: postgres}]
      from:
        - podSelector:
            matchLabels:
              {{- include "tide.operatorPods" . | nindent 14 }}
{{- end }}
{{- end }}
