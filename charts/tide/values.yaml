# docs/install.md describes every value.

image:
  # No image is published: build the Dockerfile and push it to a registry that your cluster can read.
  repository: localhost/tide
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

# The namespaces to serve, with a Role in each. Empty: all of them, with a ClusterRole.
watchNamespaces: []

database:
  # A Secret with the connection string of your own Postgres. Empty: the chart runs one, as set under `postgres`.
  existingSecret: ""
  existingSecretKey: uri
  schema: tide
  migrate: true

postgres:
  image: docker.io/library/postgres:18
  storage: 10Gi
  storageClass: ""
  settings: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  podSecurityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
  nodeSelector: {}
  tolerations: []

# How long finished rows stay: a duration, or `forever`.
retention:
  facts: 30d
  runs: 90d
  tasks: 35d

# For a restored ledger: take in facts and start nothing; record the occurrences before an instant as skipped.
paused: false
skipBefore: ""

# What `http` and `sql` may reach beyond public addresses and the Services of the Reflex's own namespace.
egress:
  allow: [] # entries of {host or cidr, ports, namespaces}
  clusterCidrs: []

handlers:
  modules: []
  namespaces: {} # handler name: the namespaces that may use it

logLevel: info
graceSeconds: 10
maxAttempts: 4000

crds:
  install: true
userRoles:
  enabled: true
requestPolicy:
  enabled: true
webhook:
  # `auto` is on unless watchNamespaces is set, since the webhook needs one cluster-wide right.
  enabled: auto

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may reach each port. Empty: anyone.
  intakeFrom: []
  metricsFrom: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

alerts:
  enabled: false
  labels: {}
  lagSeconds: 300
  backlogTasks: 10000

dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

tracing:
  endpoint: "" # an OTLP/HTTP collector, such as http://collector.monitoring:4318

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
podSecurityContext: {runAsUser: 65532, runAsGroup: 65532}
serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
