apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: charge-due}
spec:
  intent: Charge every subscription that is due this month.
  trigger:
    clock: {every: month, day: 1, at: "03:00", timeZone: Europe/Vienna}
  select:
    sql:
      connection: {secretKeyRef: {name: billing-db, key: uri}}
      statement: select id, amount, paid_until from subscriptions where paid_until <= $1 order by id
      args: ["${occurrence.at}"]
    unitKey: id
  effect:
    http:
      url: http://payments/subscriptions/${row.id}/charges
      headers:
        # It names the period, not the task, so that even a second run cannot charge it twice.
        Idempotency-Key: ${row.id}:${row.paid_until}
      body: {amount: "${row.amount}"}
      secrets:
        - {secretKeyRef: {name: payments, key: token}, into: headers.Authorization, prefix: "Bearer "}
      acceptStatus: [402]
    then:
      - when: output.status != 402
        emit: {signal: charged, payload: "${row}"}
      - when: output.status == 402
        emit: {signal: declined, payload: "${row}", after: 3d}
  policy: {concurrency: 20, staleAfter: 32d}
---
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: extend}
spec:
  intent: Extend a subscription by the month that was charged.
  trigger:
    fact: {signal: charged}
  effect:
    sql:
      connection: {secretKeyRef: {name: billing-db, key: uri}}
      # The second condition makes a repeat harmless. The month is added in UTC, whatever the server's zone.
      statement: |
        update subscriptions
        set paid_until = (paid_until at time zone 'UTC' + interval '1 month') at time zone 'UTC'
        where id = $1 and paid_until = $2
      args: ["${fact.payload.id}", "${fact.payload.paid_until}"]
    writes: [subscriptions]
---
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: remind}
spec:
  intent: Remind a customer three days after a declined charge, unless it was paid meanwhile.
  trigger:
    fact: {signal: declined}
  select:
    sql:
      connection: {secretKeyRef: {name: billing-db, key: uri}}
      statement: select id, email, amount from subscriptions where id = $1 and paid_until = $2
      args: ["${fact.payload.id}", "${fact.payload.paid_until}"]
    unitKey: id
  effect:
    http:
      url: http://mailer/messages
      body:
        to: ${row.email}
        subject: Your payment of ${row.amount} is still open
---
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: digest}
spec:
  intent: Tell the finance team how the billing run went.
  trigger:
    fact: {run: charge-due}
  effect:
    http:
      url: http://mailer/messages
      body:
        to: finance@example.com
        subject: "Billing: ${fact.stats.total} due, ${fact.stats.done} answered, ${fact.stats.failed} failed"
