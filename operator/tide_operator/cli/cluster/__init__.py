"""The commands that work against a cluster."""
