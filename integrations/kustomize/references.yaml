nameReference:
  - kind: Secret
    version: v1
    fieldSpecs:
      - {group: tide.dev, kind: Reflex, path: spec/select/sql/connection/secretKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/select/sql/connection/ca/secretKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/select/http/secrets/secretKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/sql/connection/secretKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/sql/connection/ca/secretKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/http/secrets/secretKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/containers/envFrom/secretRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/initContainers/envFrom/secretRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/imagePullSecrets/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/volumes/secret/secretName}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/volumes/projected/sources/secret/name}
      - {group: tide.dev, kind: Intake, path: spec/webhook/verify/secretKeyRef/name}
      - {group: tide.dev, kind: Intake, path: spec/webhook/verify/previousSecretKeyRef/name}
      - {group: tide.dev, kind: Intake, path: spec/postgres/connection/secretKeyRef/name}
      - {group: tide.dev, kind: Intake, path: spec/postgres/connection/ca/secretKeyRef/name}
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/containers/envFrom/configMapRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/initContainers/envFrom/configMapRef/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/volumes/configMap/name}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/volumes/projected/sources/configMap/name}
  - kind: ServiceAccount
    version: v1
    fieldSpecs:
      - {group: tide.dev, kind: Reflex, path: spec/select/kubernetes/serviceAccountName}
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/serviceAccountName}
  - kind: PersistentVolumeClaim
    version: v1
    fieldSpecs:
      - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/volumes/persistentVolumeClaim/claimName}
  - kind: Reflex
    group: tide.dev
    fieldSpecs:
      - {group: tide.dev, kind: Reflex, path: spec/trigger/fact/run}
      - {group: tide.dev, kind: ReflexRequest, path: spec/reflex}
  # A webhook's signal is named after its Intake, so every use of that name follows the Intake's.
  - kind: Intake
    group: tide.dev
    fieldSpecs:
      - {group: tide.dev, kind: Reflex, path: spec/trigger/fact/signal}
      - {group: tide.dev, kind: Reflex, path: spec/effect/emit/signal}
      - {group: tide.dev, kind: Reflex, path: spec/effect/then/emit/signal}
      - {group: tide.dev, kind: Reflex, path: spec/effect/emits}
      - {group: tide.dev, kind: Intake, path: spec/webhook/signal}
images:
  - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/containers/image}
  - {group: tide.dev, kind: Reflex, path: spec/effect/job/spec/template/spec/initContainers/image}
