# An interval. Stop `tide dev` and start it again: each slot that was missed runs, once.
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata:
  name: heartbeat
spec:
  intent: Log a line every 5 seconds.
  trigger:
    interval: {every: 5s}
  effect:
    log:
      message: Beat for ${occurrence.at}
