apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata:
  name: start-reminders
spec:
  intent: Start the reminders after each round of invoices.
  trigger:
    fact: {run: send-invoices}
  effect:
    emit:
      signal: reminder-due
      payload: {number: 1}
---
# A loop: it emits the signal that it listens for. `when` guards it; without that, Tide refuses it.
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata:
  name: send-reminder
spec:
  intent: Send two reminders, a second apart.
  trigger:
    fact: {signal: reminder-due}
  when: fact.payload.number <= 2
  effect:
    log:
      message: Reminder ${fact.payload.number} sent
    then:
      - emit:
          signal: reminder-due
          payload: {number: "${fact.payload.number + 1}"}
          after: 1s
