# Generated from the models by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reflexrequests.tide.dev
spec:
  group: tide.dev
  scope: Namespaced
  names:
    kind: ReflexRequest
    listKind: ReflexRequestList
    plural: reflexrequests
    singular: reflexrequest
    categories:
    - tide
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Reflex
      type: string
      jsonPath: .spec.reflex
    - name: Verb
      type: string
      jsonPath: .status.verb
    - name: Result
      type: string
      jsonPath: .status.result
    - name: By
      type: string
      jsonPath: .spec.by
    - name: Message
      type: string
      jsonPath: .status.message
    schema:
      openAPIV3Schema:
        description: Asks Tide to fire, retry, cancel, backfill, release, preview or read, once, and holds its answer.
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            description: One verb, carried out once, on rows of this namespace alone. It cannot be edited.
            type: object
            properties:
              reflex:
                description: A Reflex of this namespace. `fire`, `backfill` and `preview` need it; it narrows other verbs to its rows.
                type: string
                nullable: true
              by:
                description: Who asks. It must be the caller's own user name, as `kubectl auth whoami` prints it.
                type: string
                nullable: true
              fire:
                description: Start the Reflex now, even if it is suspended.
                type: object
                nullable: true
                properties:
                  input:
                    description: What the Reflex sees as `fact.payload`.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  inputJson:
                    description: The input as JSON text, in place of `input`, where Kubernetes turns 1.0 into 1 and rounds huge numbers.
                    type: string
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
              retry:
                description: Give failed or cancelled tasks a fresh set of attempts, or reopen skipped runs.
                type: object
                nullable: true
                properties:
                  ids:
                    description: Ids of runs, or of single tasks. Required.
                    type: array
                    nullable: true
                    items:
                      type: string
                      nullable: true
                x-kubernetes-preserve-unknown-fields: true
              cancel:
                description: Stop a run's running tasks and cancel the rest.
                type: object
                nullable: true
                properties:
                  run:
                    description: The run's id. Required.
                    type: string
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
              backfill:
                description: Queue, oldest first, the occurrences in a range that never ran.
                type: object
                nullable: true
                properties:
                  start:
                    description: The first instant of the range, included. Required.
                    type: string
                    nullable: true
                  end:
                    description: The last instant of the range, included. Required.
                    type: string
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
              release:
                description: Let a parked fact through, once.
                type: object
                nullable: true
                properties:
                  fact:
                    description: The fact's id. Required.
                    type: string
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
              preview:
                description: Show what a run would do, against real rows and with no effect.
                type: object
                nullable: true
                properties:
                  spec:
                    description: A Reflex's `spec` to preview in place of the applied one.
                    type: object
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  fact:
                    description: The id of a stored fact to try the Reflex on.
                    type: string
                    nullable: true
                  payloadJson:
                    description: 'JSON text to try the Reflex on: the payload of a signal or of a firing, or the row of a write.'
                    type: string
                    nullable: true
                  limit:
                    description: How many units to show. The default is 20.
                    type: integer
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
              read:
                description: Read one page of the ledger.
                type: object
                nullable: true
                properties:
                  view:
                    description: 'What to read: `runs`, `tasks` or `facts`; `why` (a run with its causes and consequences); or, for the viewer, `trouble`, `timeline` or `graph`. Required.'
                    type: string
                    nullable: true
                  id:
                    description: The id of one row to read. For `tasks` it may be a run's; for `why`, a run's, a task's or a fact's.
                    type: string
                    nullable: true
                  reflexes:
                    description: The Reflexes of a `timeline`.
                    type: array
                    nullable: true
                    items:
                      type: string
                      nullable: true
                  state:
                    description: Only rows in this state. For `runs`, `failed` means those with a failed task or skipped for an error.
                    type: string
                    nullable: true
                  since:
                    description: Only runs from this instant on.
                    type: string
                    nullable: true
                  limit:
                    description: The most rows in the page. The default is 100; a page of large rows holds fewer.
                    type: integer
                    nullable: true
                  cursor:
                    description: The `next` of the page before.
                    type: string
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: a request cannot be edited; create one with another name
              rule: self == oldSelf
            - message: needs exactly one of fire, retry, cancel, backfill, release, preview, read
              rule: '[has(self.fire), has(self.retry), has(self.cancel), has(self.backfill), has(self.release), has(self.preview), has(self.read)].exists_one(v, v)'
            - message: fire, backfill and preview need the name of a Reflex in `reflex`
              rule: has(self.reflex) || !(has(self.fire) || has(self.backfill) || has(self.preview))
          status:
            description: The leader's answer. A request that has a `result` is never carried out again.
            type: object
            properties:
              observedGeneration:
                description: The generation that was answered.
                type: integer
              verb:
                description: What was asked.
                type: string
              result:
                description: 'Whether the verb was carried out. It says nothing of a run that the verb started. One of: Succeeded, Failed.'
                type: string
              message:
                description: What was done, why it was refused, or what it waits for.
                type: string
              answer:
                description: The details, as JSON text, so that no digit is lost.
                type: string
              completionTime:
                description: When it was answered.
                type: string
                format: date-time
              conditions:
                description: '`Ready` is true once it is carried out, and `Stalled` once it is refused.'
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
            default:
              observedGeneration: -1
