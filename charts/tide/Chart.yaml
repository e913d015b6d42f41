apiVersion: v2
name: tide
description: A Kubernetes operator for automations that must not be lost, doubled or silently skipped
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy and the preStop sleep action need 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [cron, scheduler, events, operator]
