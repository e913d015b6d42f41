{{- if include "tide.webhook" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "tide.metadata" (list . "-webhook") | nindent 2 }}
spec:
  ports: [{name: webhook, port: 443, targetPort: webhook}]
  selector:
    {{- include "tide.operatorPods" . | nindent 4 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "tide.globalMetadata" (list . "") | nindent 2 }}
webhooks:
  - name: validate.tide.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    # While the operator is down, applies go through; what is wrong then shows as Ready=False.
    failurePolicy: Ignore
    timeoutSeconds: 5
    clientConfig: # the operator adds the caBundle
      service: {name: {{ include "tide.name" . }}-webhook, namespace: {{ quote .Release.Namespace }}, path: /validate}
    namespaceSelector:
      {{- include "tide.namespaceSelector" . | nindent 6 }}
    rules:
      - {apiGroups: [tide.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [reflexes, intakes]}
{{- end }}
