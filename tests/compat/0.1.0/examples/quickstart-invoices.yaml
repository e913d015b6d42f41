# A fan-out: each run makes one task for each customer, and each task is retried by itself.
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata:
  name: send-invoices
spec:
  intent: Send each customer an invoice, every 10 seconds.
  trigger:
    interval: {every: 10s}
  params:
    customers:
      - {id: acme, amount: 120}
      - {id: globex, amount: 75}
      - {id: initech, amount: 40}
  select:
    items: ${params.customers}
    unitKey: id
  effect:
    log:
      message: Invoice of ${row.amount} EUR sent to ${row.id}
---
# A listener: it wakes when a run of the other Reflex has settled.
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata:
  name: report-invoices
spec:
  intent: Report on each round of invoices that succeeded.
  trigger:
    fact: {run: send-invoices, result: Succeeded}
  effect:
    log:
      message: All ${fact.stats.done} invoices are out
