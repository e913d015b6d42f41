name: after downtime, one run covers all the hours since the last success
start: 2026-03-02T09:30:00Z
rows:
  export-orders: [{id: 1, total: "10.00"}, {id: 2, total: "5.50"}]
steps:
  - wait: 30m
  - expect:
      export-orders:
        queries: [{args: [null, "2026-03-02T10:00:00Z"]}]
        inputs: [{body: {since: null, orders: [{id: 1}, {id: 2}]}}]
  - down: 2h30m
  - expect:
      export-orders:
        runs:
          - {key: "2026-03-02T11:00:00Z", result: Skipped, reason: catch_up}
          - {key: "2026-03-02T12:00:00Z", result: Succeeded}
        queries: [{args: ["2026-03-02T10:00:00Z", "2026-03-02T12:00:00Z"]}]
