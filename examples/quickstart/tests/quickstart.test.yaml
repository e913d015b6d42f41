name: invoices go out, are reported, and start two reminders
start: 2026-03-02T09:00:01Z
steps:
  - wait: 14s
  - expect:
      heartbeat: {runs: 3}
      send-invoices:
        runs: [{result: Succeeded, done: 3}]
      report-invoices:
        inputs: [{message: All 3 invoices are out}]
      send-reminder:
        inputs: [{message: Reminder 1 sent}, {message: Reminder 2 sent}]
---
name: each slot that was missed runs once
start: 2026-03-02T09:00:01Z
steps:
  - down: 1m
  - expect:
      heartbeat: {runs: 12, attempts: 12}
