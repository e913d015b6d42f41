{{- $name := include "tide.name" . }}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tide.metadata" (list . "") | nindent 2 }}
data:
  settings.yaml: |
    {{- include "tide.settings" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tide.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "tide.operatorPods" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "tide.operatorPods" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- $checksum := dict "checksum/settings" (include "tide.settings" . | sha256sum) }}
        {{- merge $checksum .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      # The wait before the signal, the attempts' grace, and their clean-up.
      terminationGracePeriodSeconds: {{ add .Values.graceSeconds 20 }}
      imagePullSecrets: {{ include "tide.pullSecrets" . }}
      securityContext:
        {{- include "tide.podSecurity" .Values.podSecurityContext | nindent 8 }}
      {{- if not .Values.database.existingSecret }}
      initContainers:
        # Made here and not in a template, so that rendering twice gives the same bytes.
        - name: password
          image: {{ quote $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python, -m, tide_operator.password, {{ $name }}-postgres]
          securityContext:
            {{- include "tide.containerSecurity" . | nindent 12 }}
          resources: {{ toJson .Values.resources }}
      {{- end }}
      containers:
        - name: operator
          image: {{ quote $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [operator, --config, /etc/tide/settings.yaml]
          env:
            {{- if .Values.database.existingSecret }}
            - name: TIDE_DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: {{ quote .Values.database.existingSecret }}
                  key: {{ quote .Values.database.existingSecretKey }}
            {{- else }}
            - name: TIDE_DATABASE_URL
              value: postgresql://tide@{{ $name }}-postgres.{{ .Release.Namespace }}.svc:5432/tide
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}-postgres, key: password}
            {{- end }}
            {{- with .Values.tracing.endpoint }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
            {{- end }}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: intake, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
            - {name: webhook, containerPort: 9443}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 3
          # Patient: a stuck leader is replaced through the Lease long before this restarts it.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Services go on sending deliveries to a pod for a moment after its deletion.
            preStop:
              sleep: {seconds: 3}
          securityContext:
            {{- include "tide.containerSecurity" . | nindent 12 }}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: settings, mountPath: /etc/tide, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: settings, configMap: {name: {{ $name }}}}
        - {name: tmp, emptyDir: {}}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "tide.operatorPods" . | nindent 14 }}
      {{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tide.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "tide.operatorPods" . | nindent 6 }}
