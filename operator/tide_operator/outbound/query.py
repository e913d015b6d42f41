"""One statement of a tenant: executed, streamed or only described."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import asyncpg
from pydantic_core import to_json

from tide_core.errors import PermanentError
from tide_operator.outbound.columns import bind, row_reader
from tide_operator.outbound.meter import MAX_FETCH, Metered
from tide_operator.outbound.values import MIB, Unavailable

if TYPE_CHECKING:
    from tide_operator.outbound.postgres import Database

Rows = list[dict[str, Any]]

SELECT_SECONDS = 300
MAX_OUTPUT = MIB - 64  # the ledger's limit, less the keys around the rows
_MAX_BATCH = 1000
_CLEANUP_SECONDS = 3
_RESET = "reset all; reset role; close all; unlisten *; discard temp; select pg_advisory_unlock_all()"
_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
# SQLSTATE classes whose messages quote data: bad values, broken constraints, and RAISE. They would fail again.
_ABOUT_DATA = ("21", "22", "23", "27", "44", "P0")
# Faults of the statement itself. A missing table, column or grant is not among them: a migration may be on its way.
_ABOUT_TEXT = ("0A", "54", "42601", "42702", "42803", "42804", "42846", "42P08", "42P10", "42P18")


class Query:
    def __init__(self, database: "Database", statement: str, args: Sequence[Any]) -> None:
        self._database = database
        self._statement = statement
        self._args = args

    async def execute(self, cause: str) -> dict[str, Any]:
        """`cause` is what the outbox finds in the setting `tide.cause`."""
        setting = "tide.cause = '" + cause.replace("'", "''") + "'"
        async with self._session("effects", f"begin; set local {setting}") as connection:
            try:
                output = await self._run(connection)
            except (asyncpg.ActiveSQLTransactionError, asyncpg.InvalidTransactionTerminationError):
                # VACUUM, or a procedure that commits. Nothing of the first try stays.
                await connection.execute(f"rollback; set {setting}")
                output = await self._run(connection)
            if connection.is_in_transaction():
                await connection.execute("commit")
        return output

    async def _run(self, connection: Metered) -> dict[str, Any]:
        statement = await connection.prepare(self._statement)
        read = row_reader(statement.get_attributes())
        connection.meter.start(8 * MAX_OUTPUT)
        records = await statement.fetch(*await bind(connection, statement.get_parameters(), self._args))
        rows, size = self._rows(read, records)
        if size > MAX_OUTPUT:
            raise PermanentError(_TOO_MUCH["effects"])
        count = (statement.get_statusmsg() or "").rpartition(" ")[2]
        return {"count": int(count) if count.isdigit() else len(rows), "rows": rows}

    async def batches(self) -> AsyncGenerator[Rows, None]:
        async with self._reading() as connection:
            deadline = time.monotonic() + SELECT_SECONDS
            statement = await connection.prepare(self._statement, timeout=SELECT_SECONDS)
            if not (columns := statement.get_attributes()):
                raise PermanentError("statement: it returns no columns; a selection needs a query")
            read = row_reader(columns)
            args = await bind(connection, statement.get_parameters(), self._args)
            cursor = await statement.cursor(*args, timeout=SELECT_SECONDS)
            wanted = 32
            while True:
                connection.meter.start(MAX_FETCH)
                records = await cursor.fetch(wanted, timeout=max(deadline - time.monotonic(), 0.001))
                rows, size = self._rows(read, records)
                yield rows
                if len(records) < wanted:
                    return
                wanted = max(1, min(_MAX_BATCH, wanted * MIB // size))

    async def describe(self) -> dict[str, Any]:
        """Has the server check the statement, and binds its arguments, without running it."""
        async with self._reading() as connection:
            statement = await connection.prepare(self._statement, timeout=SELECT_SECONDS)
            row_reader(statement.get_attributes())
            await bind(connection, statement.get_parameters(), self._args)
            return {"types": [each.name for each in statement.get_parameters()]}

    def _rows(
        self, read: Callable[[asyncpg.Record], dict[str, Any]], records: list[asyncpg.Record]
    ) -> tuple[Rows, int]:
        rows = [read(record) for record in records]
        encoded = to_json(rows)
        redact = self._database.redact_rows
        return redact.data(rows) if redact.finds(encoded.decode()) else rows, len(encoded)

    def _reading(self) -> AbstractAsyncContextManager[Metered]:
        # The server keeps the limits too, for the case that the operator dies.
        limits = (
            f"set local {each}_timeout = '{SELECT_SECONDS}s'" for each in ("statement", "idle_in_transaction_session")
        )
        return self._session("selections", "; ".join(("begin read only", *limits)))

    @asynccontextmanager
    async def _session(self, purpose: str, begin: str) -> AsyncIterator[Metered]:
        """A connection in a transaction, which is rolled back unless the caller commits."""
        async with self._database.acquire(purpose) as connection:
            meter, reusable = connection.meter, True
            meter.start(MAX_FETCH)
            try:
                await connection.execute(begin, timeout=SELECT_SECONDS)
                yield connection
            except Exception as error:
                reusable = not isinstance(error, asyncpg.ReadOnlySQLTransactionError)  # perhaps a former primary
                raise (PermanentError(_TOO_MUCH[purpose]) if meter.tripped else self._told(error, purpose)) from None
            finally:
                await _tidy(connection, reusable)

    def _told(self, error: Exception, purpose: str) -> Exception:
        """The error in plain words, without Secrets, and of the class that says whether to try again."""
        text = self._database.redact.text(str(error)[:100_000])[:4000]
        state = getattr(error, "sqlstate", None) or ""
        if isinstance(error, PermanentError):
            return PermanentError(text)
        if isinstance(error, asyncpg.ReadOnlySQLTransactionError) and purpose == "selections":
            return PermanentError(f"statement: a selection can only read; make the change in the effect ({text})")
        if isinstance(error, TimeoutError):
            return Unavailable(f"the query did not finish in {SELECT_SECONDS}s; make it cheaper, or add an index")
        if state.startswith(_ABOUT_DATA):
            return PermanentError(f"Postgres refused the data ({state} {type(error).__name__})\n{text}")
        if state.startswith(_ABOUT_TEXT):
            return PermanentError(f"Postgres refused the statement ({state}): {text}")
        if isinstance(error, _FAILURES) and not isinstance(error, asyncpg.UnsupportedClientFeatureError):
            return Unavailable(f"Postgres failed{f' ({state})' if state else ''}: {text}")
        return PermanentError(f"statement: a column cannot be read; cast it to text, or use to_jsonb()\n{text}")


_TOO_MUCH = {
    "effects": "statement: it returns more than 1 MiB, which is the limit; return fewer rows or columns",
    "selections": f"statement: one fetch of its rows is over {MAX_FETCH // MIB} MiB; select keys, not large values",
}


async def _tidy(connection: Metered, reusable: bool) -> None:
    """Leave nothing of the session to its next user, or else drop the connection."""
    clean = False
    try:
        with suppress(*_FAILURES):
            rollback = "rollback; " if connection.is_in_transaction() else ""
            await connection.execute(rollback + _RESET, timeout=_CLEANUP_SECONDS)
            clean = reusable
    finally:
        if not clean:
            with suppress(asyncpg.InterfaceError):  # the pool has taken back a connection that closed
                connection.terminate()
