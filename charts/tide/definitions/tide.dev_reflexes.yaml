# Generated from the models by `make crds`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reflexes.tide.dev
spec:
  group: tide.dev
  scope: Namespaced
  names:
    kind: Reflex
    listKind: ReflexList
    plural: reflexes
    singular: reflex
    shortNames:
    - rx
    categories:
    - tide
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Trigger
      type: string
      jsonPath: .status.trigger
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Suspended
      type: boolean
      jsonPath: .status.suspended
    - name: Last Run
      type: date
      jsonPath: .status.lastRun.startTime
    - name: Result
      type: string
      jsonPath: .status.lastRun.result
    - name: Next Run
      type: string
      jsonPath: .status.nextRunTime
    - name: Warning
      type: string
      jsonPath: .status.attention
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Version
      type: string
      jsonPath: .status.version
      priority: 1
    - name: Intent
      type: string
      jsonPath: .spec.intent
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'A Reflex is an automation: one trigger, an optional selection of rows, one effect.'
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            description: 'An automation: one trigger, an optional selection of rows, one effect.'
            type: object
            properties:
              intent:
                description: One sentence that says what it does. Required.
                type: string
                nullable: true
              trigger:
                description: What wakes it. Set exactly one key. Required.
                type: object
                nullable: true
                properties:
                  clock:
                    description: 'A time on the local calendar: each day, week, month or year, or once.'
                    type: object
                    nullable: true
                    properties:
                      every:
                        description: 'How often it fires. Leave it out to fire once. One of: day, week, month, year.'
                        type: string
                        nullable: true
                      day:
                        description: 'For a week: `mon` to `sun`. For a month: 1 to 31, or `last`. For a year: `MM-DD`. A day past the month''s end means its last day.'
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      at:
                        description: 'The local time, as `03:00`. Without `every`: the local date and time, as `2026-09-14T09:00`. Seconds are optional. Required.'
                        type: string
                        nullable: true
                      timeZone:
                        description: An IANA time zone, such as `Europe/Vienna` or `UTC`. Required.
                        type: string
                        nullable: true
                      skipDates:
                        description: 'Local dates on which the run is recorded as skipped: `2026-12-25`, or `12-25` for each year.'
                        type: array
                        nullable: true
                        items:
                          type: string
                          nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  cron:
                    description: A schedule as a Kubernetes CronJob writes it.
                    type: object
                    nullable: true
                    properties:
                      schedule:
                        description: Five fields (minute, hour, day of month, month, day of week), or a macro such as `@daily`. `L` (last) and `#` (nth weekday) work too. Required.
                        type: string
                        nullable: true
                      timeZone:
                        description: 'An IANA time zone, such as `Europe/Vienna`. Default: UTC.'
                        type: string
                        nullable: true
                      skipDates:
                        description: 'Local dates on which the runs are recorded as skipped: `2026-12-25`, or `12-25` for each year.'
                        type: array
                        nullable: true
                        items:
                          type: string
                          nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  interval:
                    description: A fixed grid in real time.
                    type: object
                    nullable: true
                    properties:
                      every:
                        description: The length of a slot, such as `5m`. At least `1s`. Required.
                        type: string
                        nullable: true
                      epoch:
                        description: 'The instant of slot 0, which aligns the grid. Default: 1970-01-01T00:00:00Z.'
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  fact:
                    description: A write, a signal, or the end of another reflex's run.
                    type: object
                    nullable: true
                    properties:
                      entity:
                        description: Wake on writes to this entity, such as a table.
                        type: string
                        nullable: true
                      op:
                        description: 'With `entity`: only this kind of write. Default: all. One of: insert, update, delete.'
                        type: string
                        nullable: true
                      signal:
                        description: Wake on the signal of this name, or on any in a list of names.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      run:
                        description: Wake when a run of this reflex settles.
                        type: string
                        nullable: true
                      result:
                        description: 'With `run`: only runs with this result. Default: all. One of: Succeeded, Failed.'
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  manual:
                    description: 'Run only when fired by hand. Write `manual: {}`.'
                    type: object
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              params:
                description: Constants, which templates see as `params`.
                type: object
                nullable: true
                x-kubernetes-preserve-unknown-fields: true
              when:
                description: A CEL condition on the fact. For fact triggers only.
                type: string
                nullable: true
              select:
                description: The rows that a run works on, from exactly one source. Without it, a run has one task.
                type: object
                nullable: true
                properties:
                  items:
                    description: A list, or a template for one.
                    nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  sql:
                    description: The rows of a Postgres query.
                    type: object
                    nullable: true
                    properties:
                      connection:
                        description: The database. Required.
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
                      statement:
                        description: One SQL statement, with $1, $2... for its `args`. Never a template. Required.
                        type: string
                        nullable: true
                      args:
                        description: A template for each parameter. Text binds to any type, a list to an array, and any value to json.
                        type: array
                        nullable: true
                        items:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  http:
                    description: A list from a JSON API.
                    type: object
                    nullable: true
                    properties:
                      url:
                        description: A template. An expression at the very start is taken as it is, and every later one is percent-encoded. Leave it out if a Secret goes into `url`.
                        type: string
                        nullable: true
                      headers:
                        description: Header names, each with a template for its value. One that gives null is left out.
                        type: object
                        nullable: true
                        additionalProperties:
                          type: string
                          nullable: true
                      query:
                        description: Query parameters, each with a template for its value. A list repeats the parameter; null leaves it out.
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      secrets:
                        description: Parts of the request that come from Secrets of this namespace, read at each attempt.
                        type: array
                        nullable: true
                        items:
                          description: A part of the request that comes from a Secret.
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
                            into:
                              description: 'Where it goes: `url`, `headers.NAME`, `query.NAME` or `body.FIELD`. Required.'
                              type: string
                              nullable: true
                            prefix:
                              description: Text to put before the value, such as "Bearer ". Not a template.
                              type: string
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      items:
                        description: 'Where the list is in each reply: a path such as `data.users`, or a template over `body`. Default: the reply.'
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  kubernetes:
                    description: Objects of this namespace.
                    type: object
                    nullable: true
                    properties:
                      apiVersion:
                        description: Such as `v1` or `apps/v1`. Required.
                        type: string
                        nullable: true
                      kind:
                        description: Such as `Deployment`. Never `Secret`. Required.
                        type: string
                        nullable: true
                      labelSelector:
                        description: 'A template for a selector such as `tier=web`. Default: all objects.'
                        type: string
                        nullable: true
                      serviceAccountName:
                        description: 'The ServiceAccount of this namespace that reads; it needs `list` on the kind. Default: `default`.'
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  mode:
                    description: '`each` (the default) makes a task for each row; `batch` makes one task with all of them.'
                    type: string
                    nullable: true
                  unitKey:
                    description: 'The column that names a row, such as `id`. Required with `mode: each`.'
                    type: string
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
              effect:
                description: 'The work that each task does: exactly one kind, and what follows from it. Required.'
                type: object
                nullable: true
                properties:
                  log:
                    description: Write a line to the operator's log.
                    type: object
                    nullable: true
                    properties:
                      message:
                        description: A template for the line. Required.
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  emit:
                    description: Store a fact, now or later.
                    type: object
                    nullable: true
                    properties:
                      signal:
                        description: The name of the signal.
                        type: string
                        nullable: true
                      payload:
                        description: 'With `signal`: a template for its payload.'
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      entity:
                        description: The entity that was written.
                        type: string
                        nullable: true
                      op:
                        description: 'With `entity`: the kind of write. One of: insert, update, delete.'
                        type: string
                        nullable: true
                      row:
                        description: 'With `entity`: a template for the row.'
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      after:
                        description: 'Delays the fact: a duration such as `3d`, or a template for one.'
                        type: string
                        nullable: true
                      dedupeKey:
                        description: A template. A second fact of this name with the same key is dropped.
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  http:
                    description: Send an HTTP request.
                    type: object
                    nullable: true
                    properties:
                      url:
                        description: A template. An expression at the very start is taken as it is, and every later one is percent-encoded. Leave it out if a Secret goes into `url`.
                        type: string
                        nullable: true
                      headers:
                        description: Header names, each with a template for its value. One that gives null is left out.
                        type: object
                        nullable: true
                        additionalProperties:
                          type: string
                          nullable: true
                      query:
                        description: Query parameters, each with a template for its value. A list repeats the parameter; null leaves it out.
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      secrets:
                        description: Parts of the request that come from Secrets of this namespace, read at each attempt.
                        type: array
                        nullable: true
                        items:
                          description: A part of the request that comes from a Secret.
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
                            into:
                              description: 'Where it goes: `url`, `headers.NAME`, `query.NAME` or `body.FIELD`. Required.'
                              type: string
                              nullable: true
                            prefix:
                              description: Text to put before the value, such as "Bearer ". Not a template.
                              type: string
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      method:
                        description: 'Default: POST. One of: GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS.'
                        type: string
                        nullable: true
                      body:
                        description: A template. It is sent as JSON, unless `headers` has another Content-Type.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      acceptStatus:
                        description: Statuses that count as done, besides 2xx.
                        type: array
                        nullable: true
                        items:
                          type: integer
                          nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  sql:
                    description: Run one Postgres statement.
                    type: object
                    nullable: true
                    properties:
                      connection:
                        description: The database. Required.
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
                      statement:
                        description: One SQL statement, with $1, $2... for its `args`. Never a template. Required.
                        type: string
                        nullable: true
                      args:
                        description: A template for each parameter. Text binds to any type, a list to an array, and any value to json.
                        type: array
                        nullable: true
                        items:
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  job:
                    description: Run a Kubernetes Job.
                    type: object
                    nullable: true
                    properties:
                      metadata:
                        description: Labels and annotations for the Job.
                        type: object
                        nullable: true
                        properties:
                          labels:
                            description: Labels; the values are templates.
                            type: object
                            nullable: true
                            additionalProperties:
                              type: string
                              nullable: true
                          annotations:
                            description: Annotations; the values are templates.
                            type: object
                            nullable: true
                            additionalProperties:
                              type: string
                              nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: A whole JobSpec; not a template. `restartPolicy` is always Never, and `backoffLimit` defaults to 0. Required.
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      input:
                        description: A template for the content of /var/run/tide/input.json.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      env:
                        description: Environment variables for every container, by name. The values are templates, and arrive byte for byte.
                        type: object
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                      startTimeout:
                        description: How long a pod may be unable to start, and how long a retry waits for the old pods to stop (10m).
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  handler:
                    description: Call a Python handler that is installed in the operator.
                    type: object
                    nullable: true
                    properties:
                      name:
                        description: The name under which the handler is installed. Not a template. Required.
                        type: string
                        nullable: true
                      input:
                        description: A template, whose value goes to the handler.
                        nullable: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  then:
                    description: Facts to emit on success. They commit together with the attempt.
                    type: array
                    nullable: true
                    items:
                      description: A fact to emit when the effect succeeds. Its templates see the effect's result as `output`.
                      type: object
                      nullable: true
                      properties:
                        when:
                          description: 'A CEL condition. Default: always.'
                          type: string
                          nullable: true
                        emit:
                          description: The fact. Required.
                          type: object
                          nullable: true
                          properties:
                            signal:
                              description: The name of the signal.
                              type: string
                              nullable: true
                            payload:
                              description: 'With `signal`: a template for its payload.'
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            entity:
                              description: The entity that was written.
                              type: string
                              nullable: true
                            op:
                              description: 'With `entity`: the kind of write. One of: insert, update, delete.'
                              type: string
                              nullable: true
                            row:
                              description: 'With `entity`: a template for the row.'
                              nullable: true
                              x-kubernetes-preserve-unknown-fields: true
                            after:
                              description: 'Delays the fact: a duration such as `3d`, or a template for one.'
                              type: string
                              nullable: true
                            dedupeKey:
                              description: A template. A second fact of this name with the same key is dropped.
                              type: string
                              nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  writes:
                    description: The entities that the effect writes, for finding loops.
                    type: array
                    nullable: true
                    items:
                      type: string
                      nullable: true
                  emits:
                    description: The signals that the effect causes, for finding loops.
                    type: array
                    nullable: true
                    items:
                      type: string
                      nullable: true
                x-kubernetes-preserve-unknown-fields: true
              policy:
                description: How runs are retried, ordered, limited and watched.
                type: object
                nullable: true
                properties:
                  retry:
                    description: 'What happens after a failed attempt. Default: 3 retries, after 1m, 2m and 4m.'
                    type: object
                    nullable: true
                    properties:
                      max:
                        description: 'How many retries follow the first attempt. Default: 3.'
                        type: integer
                        nullable: true
                      backoff:
                        description: '`exponential` (the default) doubles the wait after each attempt; `fixed` always waits `base`.'
                        type: string
                        nullable: true
                      base:
                        description: 'The wait after the first attempt. Default: 60s.'
                        type: string
                        nullable: true
                      maxDelay:
                        description: 'The longest wait that `exponential` reaches. Default: 1h.'
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  timeout:
                    description: 'An attempt that takes longer is cancelled and has failed. `0s` is no limit. Default: 30s; for a Job, 24h.'
                    type: string
                    nullable: true
                  overlap:
                    description: 'When an occurrence or a manual firing finds an earlier run unsettled: `skip` the new run (the default), `allow` both, `queue` the new one, or `replace` the old one.'
                    type: string
                    nullable: true
                  catchUp:
                    description: 'Of the occurrences that are due after downtime: `run` all (the default), run the `latest`, or `skip` those later than `lateAfter`.'
                    type: string
                    nullable: true
                  lateAfter:
                    description: 'An occurrence that is later than this is skipped. Default: 1h with `catchUp: skip`, otherwise no limit.'
                    type: string
                    nullable: true
                  maxCatchUp:
                    description: 'Only this many of the newest due occurrences are considered, and at most this many runs wait under `overlap: queue`. Older occurrences share one skipped run. Default: 60.'
                    type: integer
                    nullable: true
                  order:
                    description: '`serial` runs one task at a time, oldest run first and rows in selection order. Default: `any`.'
                    type: string
                    nullable: true
                  concurrency:
                    description: 'At most this many tasks in flight. Default: no limit; for `job` 10, `sql` 100 and `http` 256.'
                    type: integer
                    nullable: true
                  concurrencyKey:
                    description: 'A template. With it, `concurrency` and `order: serial` hold for each of its values.'
                    type: string
                    nullable: true
                  rateLimit:
                    description: Limits how fast attempts start.
                    type: object
                    nullable: true
                    properties:
                      count:
                        description: How many attempts may start. Required.
                        type: integer
                        nullable: true
                      per:
                        description: The span, such as `1m`. Required.
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  jitter:
                    description: Delays each occurrence by a stable amount below this.
                    type: string
                    nullable: true
                  coalesce:
                    description: Gathers a burst of facts into one run. For fact triggers only.
                    type: object
                    nullable: true
                    properties:
                      window:
                        description: How long after the first fact the run starts. Facts that come meanwhile join it as `facts`. Required.
                        type: string
                        nullable: true
                      key:
                        description: A template. Only facts with the same value share a run.
                        type: string
                        nullable: true
                    x-kubernetes-preserve-unknown-fields: true
                  staleAfter:
                    description: The reflex is stale, and `tide.stale` is raised, when its trigger has opened no run for this long.
                    type: string
                    nullable: true
                x-kubernetes-preserve-unknown-fields: true
              suspend:
                description: Finish open work and start no more, unless fired by hand. The time spent suspended is not made up.
                type: boolean
                nullable: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the operator has made of the Reflex, and how its runs went.
            type: object
            properties:
              observedGeneration:
                description: The `metadata.generation` that the operator last looked at.
                type: integer
              version:
                description: A hash of the definition that is running. After a bad edit, it is still that of the last good one.
                type: string
              trigger:
                description: The running definition's trigger, in words.
                type: string
              suspended:
                description: Whether it is suspended.
                type: boolean
              lastRun:
                description: The newest run.
                type: object
                required: &id001
                - id
                - cause
                - result
                - startTime
                - total
                - done
                - failed
                properties:
                  id:
                    description: Its id in the ledger, for `tide tasks` and `tide why`.
                    type: string
                  cause:
                    description: 'What opened it: `occurrence:<key>` or `fact:<id>`.'
                    type: string
                  result:
                    description: '`Pending`, `Running`, `Succeeded`, `Failed`, `Skipped` or `Cancelled`.'
                    type: string
                  startTime:
                    description: When it was opened.
                    type: string
                    format: date-time
                  completionTime:
                    description: When it ended.
                    type: string
                    format: date-time
                  total:
                    description: How many tasks it has.
                    type: integer
                  done:
                    description: How many of them succeeded.
                    type: integer
                  failed:
                    description: How many of them failed, with no retry left.
                    type: integer
                  message:
                    description: Why it failed, waits or was skipped, and which command tells more.
                    type: string
              lastSuccessTime:
                description: When a run last succeeded.
                type: string
                format: date-time
              nextRunTime:
                description: When the schedule next opens a run.
                type: string
                format: date-time
              recentRuns:
                description: The newest few runs, newest first.
                type: array
                items:
                  description: One run.
                  type: object
                  required: *id001
                  properties:
                    id:
                      description: Its id in the ledger, for `tide tasks` and `tide why`.
                      type: string
                    cause:
                      description: 'What opened it: `occurrence:<key>` or `fact:<id>`.'
                      type: string
                    result:
                      description: '`Pending`, `Running`, `Succeeded`, `Failed`, `Skipped` or `Cancelled`.'
                      type: string
                    startTime:
                      description: When it was opened.
                      type: string
                      format: date-time
                    completionTime:
                      description: When it ended.
                      type: string
                      format: date-time
                    total:
                      description: How many tasks it has.
                      type: integer
                    done:
                      description: How many of them succeeded.
                      type: integer
                    failed:
                      description: How many of them failed, with no retry left.
                      type: integer
                    message:
                      description: Why it failed, waits or was skipped, and which command tells more.
                      type: string
              cycles:
                description: The guarded loops that it lies on, each as its path of Reflex names.
                type: array
                items:
                  type: array
                  items:
                    type: string
              warnings:
                description: What is allowed but may be a mistake.
                type: array
                items:
                  type: string
              attention:
                description: The most pressing of its refusal, staleness, cycles and warnings, in a few words, for `kubectl get`.
                type: string
              conditions:
                description: '`Ready`: this generation is loaded. `Stalled`: it was refused. `Live`: it has fired, and is not stale.'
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
