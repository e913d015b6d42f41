{{- if .Values.requestPolicy.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "tide.globalMetadata" (list . "-requests") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # The spec cannot be edited, so its creation is all there is to check.
      - apiGroups: [tide.dev]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [reflexrequests]
  validations:
    - expression: "!has(object.spec.by) || object.spec.by == request.userInfo.username"
      messageExpression: "'spec.by must be your own user name, ' + request.userInfo.username + ', or be left out'"
      reason: Forbidden
    # Such a preview runs a selection of the caller's choice with the namespace's Secrets.
    - expression: >-
        !has(object.spec.preview) || !has(object.spec.preview.spec) ||
        authorizer.group('tide.dev').resource('reflexes').namespace(request.namespace).check('create').allowed()
      message: to preview a Reflex that is not applied, you must be allowed to create Reflexes in this namespace
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "tide.globalMetadata" (list . "-requests") | nindent 2 }}
spec:
  policyName: {{ include "tide.globalName" . }}-requests
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      {{- include "tide.namespaceSelector" . | nindent 6 }}
{{- end }}
