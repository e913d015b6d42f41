# The chart fills in the words in capitals. Series are merged across pods, so that a failover does not reset an alert.
groups:
  - name: tide
    rules:
      - alert: TideNoLeader
        expr: absent(tide_leader{job="JOB"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "JOB has no leader, so no Reflex runs. Look at its pods and its Lease."}
      - alert: TideLedgerDown
        expr: max by (job) (tide_ledger_up{job="JOB"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "JOB cannot reach Postgres, so no Reflex runs and intakes answer 503."}
      - alert: TidePaused
        expr: max by (job) (tide_paused{job="JOB"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "JOB has been paused for an hour. It takes in facts and starts nothing."}
      - alert: TideReflexNotReady
        expr: max by (namespace, reflex) (tide_reflex_ready{job="JOB"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.reflex }} is refused as written. Its Ready condition says why."
      - alert: TideReflexStale
        expr: max by (namespace, reflex) (tide_reflex_stale{job="JOB"}) == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.namespace }}/{{ $labels.reflex }} has opened no run within its staleAfter."}
      # increase() misses a counter that is first scraped above zero, which the second half catches.
      - alert: TideRunFailed
        expr: >-
          sum by (namespace, reflex) (
            increase(tide_runs_total{job="JOB",result="Failed"}[15m]) > 0
            or (tide_runs_total{job="JOB",result="Failed"} > 0 unless tide_runs_total{job="JOB"} offset 15m)
          )
        labels: {severity: warning}
        annotations: {summary: "A run of {{ $labels.namespace }}/{{ $labels.reflex }} failed. See tide runs."}
      - alert: TideRunSkipped
        expr: >-
          sum by (namespace, reflex) (
            increase(tide_skips_total{job="JOB",reason="error"}[15m]) > 0
            or (tide_skips_total{job="JOB",reason="error"} > 0 unless tide_skips_total{job="JOB"} offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "A run of {{ $labels.namespace }}/{{ $labels.reflex }} was skipped for an error. See tide runs."
      - alert: TideFactsParked
        expr: >-
          sum by (namespace) (
            increase(tide_facts_total{job="JOB",outcome="parked"}[15m]) > 0
            or (tide_facts_total{job="JOB",outcome="parked"} > 0 unless tide_facts_total{job="JOB"} offset 15m)
          )
        labels: {severity: warning}
        annotations: {summary: "A chain in {{ $labels.namespace }} met its limit and was parked. See tide facts."}
      - alert: TideScheduleLate
        expr: max by (namespace, reflex) (tide_schedule_lag_seconds{job="JOB"}) > LAG_SECONDS
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last run of {{ $labels.namespace }}/{{ $labels.reflex }} opened {{ $value | humanizeDuration }} late."
      - alert: TideBacklog
        expr: max by (namespace, reflex) (tide_open_tasks{job="JOB"}) > BACKLOG_TASKS
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.namespace }}/{{ $labels.reflex }} has {{ $value }} tasks waiting."}
