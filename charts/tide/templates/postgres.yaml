{{- if not .Values.database.existingSecret }}
{{- $name := printf "%s-postgres" (include "tide.name" .) }}
apiVersion: v1
kind: Service
metadata:
  {{- include "tide.metadata" (list . "-postgres") | nindent 2 }}
spec:
  ports: [{name: postgres, port: 5432, targetPort: postgres}]
  selector:
    {{- include "tide.postgresPods" . | nindent 4 }}
---
# The pod names no version of Tide, so an upgrade leaves it running. Its claim and its Secret outlive the release.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tide.metadata" (list . "-postgres") | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  podManagementPolicy: Parallel # so that a corrected value can replace a pod that never became ready
  selector:
    matchLabels:
      {{- include "tide.postgresPods" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tide.postgresPods" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ include "tide.pullSecrets" . }}
      securityContext:
        fsGroupChangePolicy: OnRootMismatch
        {{- include "tide.podSecurity" .Values.postgres.podSecurityContext | nindent 8 }}
      containers:
        - name: postgres
          image: {{ quote .Values.postgres.image }}
          command:
            - sh
            - -c
            - |
              {{- .Files.Get "files/postgres.sh" | trim | nindent 14 }}
            - postgres
            {{- range $setting, $value := .Values.postgres.settings }}
            - {{ printf "--%s=%s" $setting (kindIs "string" $value | ternary $value (toJson $value)) | quote }}
            {{- end }}
          env:
            - {name: PGDATA, value: /var/lib/postgresql/ledger}
            - {name: PGHOST, value: /tmp}
            - {name: PGUSER, value: postgres}
            - {name: PGDATABASE, value: tide}
            - name: TIDE_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}, key: password}
          ports: [{name: postgres, containerPort: 5432}]
          # No liveness probe: recovery can take long, and Postgres exits when it cannot go on.
          readinessProbe:
            exec: {command: [pg_isready, --quiet]}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          lifecycle:
            # On SIGTERM, Postgres would wait for every client to leave.
            preStop:
              exec: {command: [pg_ctl, stop, --mode=fast, --no-wait]}
          securityContext:
            {{- include "tide.containerSecurity" . | nindent 12 }}
          resources: {{ toJson .Values.postgres.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: tmp, mountPath: /tmp}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: shared-memory, emptyDir: {medium: Memory}}
      {{- range $key := list "nodeSelector" "tolerations" }}
      {{- with get $.Values.postgres $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.postgres.storage }}}}
        {{- with .Values.postgres.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}
