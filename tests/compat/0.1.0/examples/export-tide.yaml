apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: export-orders}
spec:
  intent: Every hour, export the orders that came in since the last successful export.
  trigger:
    cron: {schedule: "0 * * * *"}
  select:
    sql:
      connection: {secretKeyRef: {name: shop-db, key: uri}}
      # The window lags by five minutes, so that it misses no order whose transaction was still open on the hour.
      statement: |
        select id, total, created_at from orders
        where created_at >= coalesce($1::timestamptz, '-infinity') - interval '5 minutes'
          and created_at < $2::timestamptz - interval '5 minutes'
        order by created_at, id
      args: ["${occurrence.lastSuccess}", "${occurrence.at}"]
    mode: batch
  effect:
    http:
      method: PUT
      url: http://warehouse/orders/${occurrence.at}
      body:
        since: ${occurrence.lastSuccess}
        orders: ${rows}
  policy:
    # After downtime, one run covers all the missed hours.
    catchUp: latest
    staleAfter: 3h
