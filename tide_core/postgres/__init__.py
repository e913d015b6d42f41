"""The ledger in Postgres."""

from tide_core.postgres.store import PostgresStore

__all__ = ["PostgresStore"]
