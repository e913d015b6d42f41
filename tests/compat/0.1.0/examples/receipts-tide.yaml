apiVersion: tide.dev/v1alpha1
kind: Intake
metadata: {name: shop}
spec:
  postgres:
    connection: {secretKeyRef: {name: shop-db, key: uri}}
---
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: receipt}
spec:
  intent: Send a receipt for each payment.
  trigger:
    fact: {entity: payments, op: insert}
  effect:
    http:
      url: http://mailer/receipts
      body:
        to: ${row.email}
        payment: ${row.id}
        amountCents: ${row.amount_cents}
  policy:
    retry: {max: 10}
