name: a paid charge extends the subscription, and a declined one brings a reminder
start: 2026-03-20T00:00:00Z
rows:
  charge-due:
    - {id: 1, amount: "19.90", paid_until: "2026-04-01T00:00:00Z"}
    - {id: 2, amount: "49.00", paid_until: "2026-04-01T00:00:00Z"}
  remind:
    - {id: 2, email: b@example.com, amount: "49.00"}
results:
  charge-due:
    - {unit: 2, output: {status: 402}}
steps:
  - until: 2026-04-01T01:00:00Z # 03:00 in Vienna, on summer time
  - expect:
      charge-due:
        runs: [{key: 2026-04, result: Succeeded, done: 2}]
        queries: [{args: ["2026-04-01T01:00:00Z"]}]
        inputs:
          - {url: http://payments/subscriptions/1/charges, body: {amount: "19.90"}}
          - {url: http://payments/subscriptions/2/charges, body: {amount: "49.00"}}
      extend:
        inputs: [{args: [1, "2026-04-01T00:00:00Z"]}]
      digest:
        inputs: [{body: {subject: "Billing: 2 due, 2 answered, 0 failed"}}]
      remind: {runs: 0}
  - wait: 3d
  - expect:
      remind:
        inputs: [{body: {to: b@example.com}}]
---
name: a run that falls in an outage is made up, and a failed charge is retried with the same key
start: 2026-03-20T00:00:00Z
rows:
  charge-due: [{id: 1, amount: "19.90", paid_until: "2026-04-01T00:00:00Z"}]
results:
  charge-due: [{error: 503 Service Unavailable, times: 1}]
steps:
  - down: 14d
  - wait: 1m
  - expect:
      charge-due:
        runs: [{key: 2026-04, at: 2026-04-03T00:00:00Z, result: Succeeded}]
        inputs:
          - {headers: {Idempotency-Key: "1:2026-04-01T00:00:00Z"}}
          - {headers: {Idempotency-Key: "1:2026-04-01T00:00:00Z"}}
      extend: {runs: 1}
---
name: a year has twelve runs
start: 2026-01-15T00:00:00Z
rows:
  charge-due: []
steps:
  - wait: 365d
  - expect:
      charge-due: {runs: 12}
      digest: {runs: 12}
