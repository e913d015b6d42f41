apiVersion: tide.dev/v1alpha1
kind: Intake
metadata: {name: github}
spec:
  webhook:
    verify: {scheme: github, secretKeyRef: {name: github, key: secret}}
---
apiVersion: tide.dev/v1alpha1
kind: Reflex
metadata: {name: deploy}
spec:
  intent: Deploy each push to main, one at a time for each repository.
  trigger:
    fact: {signal: github}
  when: >-
    fact.headers['x-github-event'] == 'push' && fact.payload.ref == 'refs/heads/main' && !fact.payload.deleted
  effect:
    job:
      env:
        REPOSITORY: ${fact.payload.repository.full_name}
        COMMIT: ${fact.payload.after}
      spec:
        template:
          spec:
            containers:
              - name: deploy
                image: busybox:1.37
                command: [sh, -c, 'echo "deploying $REPOSITORY at $COMMIT"; sleep 3']
    writes: []
  policy:
    order: serial
    concurrencyKey: ${fact.payload.repository.full_name}
    timeout: 30m
    retry: {max: 1}
