name: a failed run pages, and so does a Reflex that goes quiet
manifests: [.., ../../receipts, ../../export]
start: 2026-03-02T09:30:00Z
rows:
  export-orders: {error: connection refused}
results:
  receipt: [{error: 400 Bad Request, permanent: true}]
steps:
  - write: {entity: payments, op: insert, row: {id: 1, email: a@example.com, amount_cents: 500}}
  - expect:
      page:
        inputs: [{body: {dedup_key: "tide.failed:default/receipt", payload: {summary: default/receipt failed}}}]
  - wait: 1h # the export is deferred from 10:00 on, which pages after 15 minutes
  - expect:
      page:
        inputs: [{body: {dedup_key: "tide.failed:default/export-orders"}}]
  - wait: 3h # the later hours are skipped while that run is open
  - expect:
      page:
        inputs: [{body: {payload: {summary: default/export-orders is stale}}}]
