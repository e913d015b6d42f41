apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: page}
spec:
  intent: Page whoever is on call when a Reflex of this namespace fails or goes stale.
  trigger:
    fact: {signal: [tide.failed, tide.stale]}
  effect:
    http:
      url: https://events.pagerduty.com/v2/enqueue
      secrets:
        - {secretKeyRef: {name: pager, key: routing-key}, into: body.routing_key}
      body:
        event_action: trigger
        # One open alert for each Reflex and kind of trouble, however often it happens.
        dedup_key: ${fact.name}:${fact.payload.reflex}
        payload:
          summary: "${fact.payload.reflex} ${fact.name == 'tide.stale' ? 'is stale' : 'failed'}"
          source: ${fact.payload.reflex}
          severity: error
          custom_details: ${fact.payload}
  policy:
    retry: {max: 20, base: 10s, maxDelay: 5m}
