name: each new payment gets one receipt, even if the mailer is down at first
start: 2026-03-02T09:00:00Z
results:
  receipt: [{error: connection refused, times: 5}]
steps:
  - write: {entity: payments, op: insert, row: {id: 9007199254740993, email: a@example.com, amount_cents: 500}}
  - write: {entity: payments, op: update, row: {id: 9007199254740993, email: a@example.com, amount_cents: 500}}
  - expect:
      receipt:
        runs: [{result: Running}]
        inputs: [{body: {to: a@example.com, payment: 9007199254740993, amountCents: 500}}]
  - wait: 1h
  - expect:
      receipt:
        runs: [{result: Succeeded}]
        attempts: 5
