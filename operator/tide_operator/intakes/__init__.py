"""The doors for facts: webhooks on every replica, and the relay of each Postgres outbox on the leader."""
