"""The Kubernetes operator and the `tide` command."""
