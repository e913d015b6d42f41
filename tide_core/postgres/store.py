"""The store port on asyncpg."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from typing import Any, Self
from uuid import UUID

import asyncpg

from tide_core.errors import TideError
from tide_core.model.ledger import Head, Run, StoredFact, Task
from tide_core.postgres import sql
from tide_core.postgres.columns import decoded
from tide_core.postgres.schema import prepare, quoted
from tide_core.store.port import Aged, Changes, Condition, Conflict, DueFacts, Session
from tide_core.store.tables import FACTS, RUNS, TASKS, Row, Table
from tide_core.values import describe_error

CONNECT_TIMEOUT = 5
STATEMENT_TIMEOUT = 30  # a server that stops answering must look like an outage, not like a pause
LOCK_PATIENCE = 5  # then the holder is looked at, and the wait goes on
PING_EVERY = 10
_LOWEST_ID = str(UUID(int=0))
_SETTINGS = {
    "application_name": "tide",
    "synchronous_commit": "on",
    "default_transaction_isolation": "read committed",
    # A client that freezes while it holds the head must not block its successor.
    "idle_in_transaction_session_timeout": "5s",
    "tcp_user_timeout": "5s",
    "lock_timeout": f"{LOCK_PATIENCE}s",
    # Every statement has an index. Plans are kept, and one made for an empty table must suit a huge one.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
}
_POOLED = (
    "the ledger's address is that of a connection pooler such as PgBouncer. Tide needs LISTEN and session settings, "
    "and pools for itself: give it the address of Postgres"
)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError) as error:
        if "unsupported startup parameter" in str(error):
            raise TideError("store", _POOLED) from error
        raise TideError("store", f"the ledger did not answer: {describe_error(error)}") from error


class _Session:
    """Reads and commits, on the pool or on one transaction."""

    def __init__(self, via: Any, channel: str) -> None:
        self._via = via
        self._channel = channel

    async def _fetch(self, statement: str, args: Sequence[Any] = ()) -> list[Any]:
        with _translated():
            records: list[Any] = await self._via.fetch(statement, *args)
        return records

    async def _rows(self, table: Table[Row], statement: str, args: Sequence[Any] = ()) -> list[Row]:
        return decoded(table, await self._fetch(statement, args))

    async def head(self) -> Head:
        return Head(*(await self._fetch(sql.HEAD))[0])

    async def get(self, table: Table[Row], keys: Sequence[Any]) -> list[Row]:
        return await self._rows(table, *sql.get(table, keys)) if keys else []

    async def find(
        self,
        table: Table[Row],
        where: Sequence[Condition] = (),
        limit: int | None = None,
        *,
        before: Any = None,
        order: str | None = None,
    ) -> list[Row]:
        return await self._rows(table, *sql.find(table, where, limit, before, order))

    async def newest_runs(
        self, reflex_ids: Sequence[str], where: Sequence[Condition], each: int, limit: int
    ) -> list[Run]:
        return await self._rows(RUNS, *sql.newest_runs(reflex_ids, where, each, limit))

    async def runs_caused(self, pairs: Sequence[tuple[str, str]]) -> list[Run]:
        return await self._rows(RUNS, sql.RUNS_CAUSED, list(zip(*set(pairs), strict=True))) if pairs else []

    async def open_work(self) -> tuple[list[Run], list[Task]]:
        return await self._rows(RUNS, sql.OPEN_RUNS), await self._rows(TASKS, sql.OPEN_TASKS)

    async def due_facts(self, now: datetime, limit: int) -> DueFacts:
        ((revision, facts, more, next_due),) = await self._fetch(sql.DUE_FACTS, (now, limit))
        return DueFacts(revision, decoded(FACTS, facts), more, next_due)

    async def chain_sizes(self, roots: Sequence[str]) -> dict[str, int]:
        return dict(await self._fetch(sql.CHAIN_SIZES, (roots,)))

    async def aged(self, table: Table[Any], after: Any, limit: int) -> list[Aged]:
        start = (after or (_LOWEST_ID, 0)) if table is TASKS else (after or _LOWEST_ID,)
        return [Aged(*record) for record in await self._fetch(sql.AGED[table], (limit, *start))]

    def seal(self, changes: Changes) -> tuple[str, sql.Arguments]:
        return sql.commit(changes, self._channel)

    async def commit(self, sealed: tuple[str, sql.Arguments]) -> set[str]:
        records = await self._fetch(*sealed)
        if not records:
            raise Conflict
        return set(records[0][0] or ())


class PostgresStore(_Session):
    def __init__(self, pool: "asyncpg.Pool[Any]", schema: str) -> None:
        super().__init__(pool, "tide_" + hashlib.sha256(schema.encode()).hexdigest()[:16])
        self._pool = pool
        self._schema = schema

    @classmethod
    async def open(
        cls, dsn: str, *, schema: str = "tide", migrate: bool = True, installation: str | None = None
    ) -> Self:
        """Connect, and bring the tables up to date. A ledger belongs to the first `installation` that opens it."""
        with _translated():
            pool = await _create_pool(
                dsn,
                min_size=1,
                max_size=8,
                timeout=CONNECT_TIMEOUT,
                command_timeout=STATEMENT_TIMEOUT,
                statement_cache_size=500,
                max_cached_statement_lifetime=0,
                max_inactive_connection_lifetime=0,
                server_settings=_SETTINGS | {"search_path": quoted(schema)},
                init=_refuse_pooler,
                reset=_leave_as_is,
            )
            try:
                async with pool.acquire() as connection:
                    await prepare(connection, schema, migrate, installation)
            except BaseException:
                pool.terminate()
                raise
        return cls(pool, schema)

    async def _fetch(self, statement: str, args: Sequence[Any] = ()) -> list[Any]:
        with _translated():
            async with self._pool.acquire() as connection:
                try:
                    for _ in range(STATEMENT_TIMEOUT // LOCK_PATIENCE - 1):
                        try:
                            return await connection.fetch(statement, *args)
                        except asyncpg.LockNotAvailableError:
                            await connection.execute(sql.EVICT)
                    return await connection.fetch(statement, *args)
                except TimeoutError:
                    # After a failover the others are dead too, and each would take as long to show it.
                    connection.terminate()
                    await self._pool.expire_connections()
                    raise

    async def append(self, facts: Sequence[StoredFact], origin: str) -> set[str]:
        return set((await self._fetch(*sql.append(facts, self._channel, origin)))[0][0])

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[Session]:
        with _translated():
            async with self._pool.acquire() as connection, connection.transaction():
                await connection.execute(sql.LOCK)
                yield _Session(connection, self._channel)

    async def listen(self, heard: Callable[[str], None]) -> None:
        cut = asyncio.Event()
        with _translated():
            async with self._pool.acquire() as connection:
                try:
                    connection.add_termination_listener(lambda _: cut.set())
                    await connection.add_listener(self._channel, lambda _, pid, channel, origin: heard(str(origin)))
                    heard("")
                    while True:
                        try:
                            await asyncio.wait_for(cut.wait(), PING_EVERY)
                            raise ConnectionResetError("the connection was closed")
                        except TimeoutError:
                            await connection.execute("select")
                finally:
                    if not cut.is_set():
                        connection.terminate()  # the pool must not reuse a connection that listens

    async def size(self) -> int:
        """Bytes on disk, indexes included."""
        return int((await self._fetch(sql.SIZE, (self._schema,)))[0][0])

    async def close(self) -> None:
        try:
            await asyncio.wait_for(self._pool.close(), CONNECT_TIMEOUT)
        except TimeoutError:
            self._pool.terminate()


async def _create_pool(dsn: str, **options: Any) -> "asyncpg.Pool[Any]":
    try:
        pool: asyncpg.Pool[Any] = await asyncpg.create_pool(dsn, **options)
    except ValueError:  # its text can quote a part of the password
        raise TideError(
            "store",
            "the ledger's address is not of the form postgresql://user:password@host:port/database; "
            "percent-encode any / # @ or : in the password",
        ) from None
    return pool


async def _refuse_pooler(connection: "asyncpg.Connection[Any]") -> None:
    if await connection.fetchval("select pg_backend_pid()") != connection.get_server_pid():
        raise TideError("store", _POOLED)


async def _leave_as_is(connection: "asyncpg.Connection[Any]") -> None:
    """The pool's own reset costs a round trip for each statement, and no statement here changes its session."""
