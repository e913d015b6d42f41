# Beside the examples, these bring a ledger's rows into every state. The host in freeze.py obeys `how`.
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: mixed}
spec:
  intent: Leave a task in each state.
  trigger: {manual: {}}
  select: {items: "${fact.payload}", unitKey: id}
  effect:
    http: {url: "http://service/", body: "${row}"}
    then:
      - emit: {signal: finished, payload: "${row}"}
  policy: {concurrency: 1, overlap: allow, timeout: 0s}
---
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: gather}
spec:
  intent: Hold facts in an open window.
  trigger:
    fact: {signal: finished}
  effect:
    log: {message: "${size(facts)} finished"}
  policy:
    coalesce: {window: 1h}
    rateLimit: {count: 10, per: 1m}
---
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: deferred}
spec:
  intent: Wait for a selection that fails, with another run queued behind.
  trigger: {manual: {}}
  select: {items: "${fact.payload}", unitKey: id}
  effect:
    log: {message: "${row.id}"}
  policy: {overlap: queue}
---
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: asleep}
spec:
  intent: Skip each fact.
  trigger:
    fact: {signal: finished}
  effect:
    log: {message: awake}
  suspend: true
