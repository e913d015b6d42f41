"""Lint, diff, scenarios and import: functions over manifests that need no cluster."""
