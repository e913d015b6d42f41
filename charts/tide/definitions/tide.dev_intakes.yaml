# Generated from the models by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: intakes.tide.dev
spec:
  group: tide.dev
  scope: Namespaced
  names:
    kind: Intake
    listKind: IntakeList
    plural: intakes
    singular: intake
    categories:
    - tide
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Source
      type: string
      jsonPath: .status.source
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Last fact
      type: date
      jsonPath: .status.lastFactTime
    - name: Warning
      type: string
      jsonPath: .status.warning
    - name: Path
      type: string
      jsonPath: .status.path
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'A named door for facts: a webhook, or the outbox of an application''s Postgres database.'
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            description: 'Where facts come from: exactly one of `webhook` and `postgres`.'
            type: object
            properties:
              webhook:
                description: Take in HTTP deliveries.
                type: object
                nullable: true
                properties:
                  verify:
                    description: How a delivery proves who sent it. Required.
                    type: object
                    nullable: true
                    properties:
                      scheme:
                        description: 'The sender''s way of signing. `none` lets in anyone who can reach the address. One of: bearer, hmac, github, stripe, slack, standardWebhooks, none. Required.'
                        type: string
                        nullable: true
                      secretKeyRef:
                        description: The token or signing secret. Every scheme but `none` needs it.
                        type: object
                        nullable: true
                        properties:
                          name:
                            description: The Secret's name. Required.
                            type: string
                            nullable: true
                          key:
                            description: The key within the Secret. Required.
                            type: string
                            nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      previousSecretKeyRef:
                        description: A second secret that is accepted too, for as long as it exists, while the sender changes over.
                        type: object
                        nullable: true
                        properties:
                          name:
                            description: The Secret's name. Required.
                            type: string
                            nullable: true
                          key:
                            description: The key within the Secret. Required.
                            type: string
                            nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      header:
                        description: For `hmac`, the header with the signature (X-Signature). For `bearer`, one that holds the bare token.
                        type: string
                        nullable: true
                      algorithm:
                        description: 'For `hmac`, the hash function (sha256). One of: sha1, sha256, sha512.'
                        type: string
                        nullable: true
                      encoding:
                        description: 'For `hmac`, how the signature is written (hex). One of: hex, base64.'
                        type: string
                        nullable: true
                      prefix:
                        description: For `hmac`, text that may come before the signature (the algorithm and `=`, as in `sha256=`).
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  signal:
                    description: The signal's name. The Intake's own by default.
                    type: string
                    nullable: true
                  dedupeKey:
                    description: A template over `payload` and `headers` that names a delivery, so that a repeat makes no second fact. By default, the id that the sender gives it.
                    type: string
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
              postgres:
                description: Take in the writes of an application's database.
                type: object
                nullable: true
                properties:
                  connection:
                    description: The application's database. Required.
                    type: object
                    nullable: true
                    properties:
                      secretKeyRef:
                        description: The connection string, as in postgresql://user:password@host:5432/database?sslmode=require. Required.
                        type: object
                        nullable: true
                        properties:
                          name:
                            description: The Secret's name. Required.
                            type: string
                            nullable: true
                          key:
                            description: The key within the Secret. Required.
                            type: string
                            nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      ca:
                        description: The PEM certificates that the server's certificate must chain to.
                        type: object
                        nullable: true
                        properties:
                          secretKeyRef:
                            description: Where the value is. Required.
                            type: object
                            nullable: true
                            properties:
                              name:
                                description: The Secret's name. Required.
                                type: string
                                nullable: true
                              key:
                                description: The key within the Secret. Required.
                                type: string
                                nullable: true
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  schema:
                    description: The schema that holds the outbox (tide_outbox).
                    type: string
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: How the Intake is doing.
            type: object
            properties:
              observedGeneration:
                description: The `metadata.generation` that this status is about.
                type: integer
              conditions:
                description: '`Ready`: facts can come in. `Stalled`: the spec is wrong, and only an edit helps.'
                type: array
                items:
                  description: One aspect of an object's state, by the Kubernetes API conventions.
                  type: object
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  properties:
                    type:
                      description: The aspect.
                      type: string
                    status:
                      description: 'Whether it holds. One of: True, False, Unknown.'
                      type: string
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this is about.
                      type: integer
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                      format: date-time
              source:
                description: Where facts come from, in words.
                type: string
              path:
                description: The path that takes a webhook's deliveries.
                type: string
              lastFactTime:
                description: When it last took in a fact.
                type: string
                format: date-time
              lastRefusal:
                description: The last delivery that a webhook turned away.
                type: object
                required:
                - time
                - code
                - message
                properties:
                  time:
                    description: When.
                    type: string
                    format: date-time
                  code:
                    description: The HTTP status of the answer.
                    type: integer
                  message:
                    description: Why. It holds nothing of the delivery.
                    type: string
              rejectedRows:
                description: How many rows of the outbox cannot be facts. They stay there, each with its `error`.
                type: integer
              warning:
                description: What needs a look, although facts come in.
                type: string
            default:
              observedGeneration: -1
