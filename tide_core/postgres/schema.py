"""Bringing a database's schema up to this release."""

from importlib.resources import files
from typing import Any, TypeAlias

import asyncpg

from tide_core.errors import TideError

Connection: TypeAlias = "asyncpg.pool.PoolConnectionProxy[Any]"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def migrations() -> list[str]:
    """The scripts, in order. One that was released is never edited."""
    scripts = (files("tide_core.postgres") / "migrations").iterdir()
    return [script.read_text() for script in sorted(scripts, key=lambda script: script.name)]


async def prepare(connection: Connection, schema: str, migrate: bool, installation: str | None) -> None:
    scripts = migrations()
    async with connection.transaction():
        await connection.execute("set local lock_timeout = 0")  # another replica may be migrating
        await connection.execute("select pg_advisory_xact_lock(hashtext('tide'), hashtext($1))", schema)
        applied = 0
        # Not `if not exists`: that needs the right to create, which a role that only uses the ledger lacks.
        exists = await connection.fetchval("select exists (select from pg_namespace where nspname = $1)", schema)
        tracked = await connection.fetchval(
            "select exists (select from pg_tables where schemaname = $1 and tablename = 'migrations')", schema
        )
        if tracked:
            applied = await connection.fetchval("select coalesce(max(number), 0) from migrations")
        if applied > len(scripts):
            raise TideError(
                "store",
                f"the ledger in schema {schema} has format {applied}, and this Tide knows only {len(scripts)}; "
                "run the newer release",
            )
        if applied < len(scripts) and not migrate:
            raise TideError(
                "store",
                f"the ledger in schema {schema} has format {applied}, and this Tide needs {len(scripts)}; "
                "open it once with migrate=True",
            )
        if not exists:
            await connection.execute(f"create schema {quoted(schema)}")
        if not tracked:
            await connection.execute(
                "create table migrations (number integer primary key, applied_at timestamptz not null default now())"
            )
        for number, script in enumerate(scripts[applied:], applied + 1):
            await connection.execute(script, timeout=24 * 3600)
            await connection.execute("insert into migrations (number) values ($1)", number)
        if installation is not None:
            await _claim(connection, schema, installation)


async def _claim(connection: Connection, schema: str, installation: str) -> None:
    await connection.execute("update head set installation = $1 where installation is null", installation)
    if (owner := await connection.fetchval("select installation from head")) != installation:
        raise TideError(
            "store",
            f"the ledger in schema {schema} belongs to the installation {owner}, not {installation}; give this one a "
            f"schema of its own or, if the other is gone, run: update {quoted(schema)}.head set installation = null",
        )
