# Intakes have a Service of their own, so that exposing it exposes nothing else.
apiVersion: v1
kind: Service
metadata:
  {{- include "tide.metadata" (list . "") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  ports: [{name: intake, port: {{ .Values.service.port }}, targetPort: intake}]
  selector:
    {{- include "tide.operatorPods" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tide.metadata" (list . "-metrics" (dict "app.kubernetes.io/component" "metrics")) | nindent 2 }}
spec:
  ports: [{name: metrics, port: 9090, targetPort: metrics}]
  selector:
    {{- include "tide.operatorPods" . | nindent 4 }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "tide.metadata" (list $ "") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}]
  {{- end }}
  rules:
    - host: {{ required "ingress.host is empty: set it to the name that senders of webhooks will call" .host | quote }}
      http:
        paths:
          - path: /intake
            pathType: Prefix
            backend:
              service: {name: {{ include "tide.name" $ }}, port: {name: intake}}
{{- end }}
{{- end }}
