"""One outbox Intake: from rows in an application's database to facts in the ledger.

It reads whatever is committed, stores it, and only then deletes it. There is no cursor for a late commit to fall
behind, and a row that is read twice has the same dedupe key both times. So it needs no lock and no transaction,
and a kill at any point, or a deposed leader that goes on for a while, loses and doubles nothing.
"""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NoReturn

import asyncpg

from tide_core.errors import PermanentError, TideError
from tide_core.model.base import MAX_BYTES, MAX_NAME_BYTES
from tide_operator.intakes.outbox_sql import identifier
from tide_operator.intakes.source import Ledger, Source
from tide_operator.outbound import Outbound
from tide_operator.outbound.cache import Brief
from tide_operator.outbound.meter import MAX_FETCH, Metered
from tide_operator.outbound.postgres import Database
from tide_operator.outbound.secrets import SecretError
from tide_operator.outbound.values import Unavailable, exact_json
from tide_operator.resources.intake import OUTBOX_SCHEMA, Outbox

log = logging.getLogger(__name__)

BATCH = 1000
POLL_SECONDS = 1.0  # a pooler in transaction mode passes on no notification

_BATCH_BYTES = 4 * MAX_BYTES
_ROW_BYTES = 2 * MAX_BYTES  # Postgres writes JSON with spaces, so the ledger has the last word below this
_SURVEY_SECONDS = 2
_TIMEOUT = 15
_LONGEST_WAIT = 4

# A text's length is known without reading it, so a row that is too large is never fetched.
# A queue's statistics are always stale. With a limit that it cannot see, the planner reads the index regardless.
_WAITING = f"""
select id, at, case when size <= {_ROW_BYTES} then fact end,
       case when octet_length(key) <= {MAX_NAME_BYTES // 4} then key
            else 'sha256:' || encode(sha256(convert_to(key, 'UTF8')), 'hex') end,
       case when cause like 'task:%' then left(cause, 100) end
from (select *, sum(least(size, {_ROW_BYTES})) over (order by id) - least(size, {_ROW_BYTES}) as before
      from (select id, at, key, cause, fact, octet_length(fact) as size
            from {{0}}.outbox where error is null order by id limit (select {BATCH})) as oldest) as measured
where before < {_BATCH_BYTES} order by id
"""
_DELETE = "delete from {0}.outbox where id = any($1::bigint[])"
_REJECT = """
update {0}.outbox set error = why from unnest($1::bigint[], $2::text[]) as bad (number, why) where id = number
"""
_SURVEY = """
select (select namespace from {0}.reader), count(*)
from (select from {0}.outbox where error is not null order by id limit (select 1000000)) as rejected
"""
_CLAIM = "insert into {0}.reader (namespace) values ($1) on conflict do nothing"


class Taken(Exception):
    """Another namespace reads this outbox."""


@dataclass(slots=True)
class Row:
    id: int
    cause: str | None
    fact: dict[str, Any]
    error: str | None = None


def _row(id: int, at: datetime, text: str | None, key: str, cause: str | None) -> Row:
    if text is None:
        return Row(id, cause, {}, "it is larger than 1 MiB; leave columns out, or send a reference to the data")
    try:
        fact = exact_json(text)
    except ValueError as error:
        return Row(id, cause, {}, f"it cannot be read as JSON: {error}")
    if not isinstance(fact, dict):
        return Row(id, cause, {}, "it is not a JSON object")
    return Row(id, cause, fact | {"at": at, "dedupeKey": key})


class Relay(Source):
    kind = "postgres"

    def __init__(self, namespace: str, name: str, spec: Outbox, outbound: Outbound, ledger: Ledger) -> None:
        super().__init__(namespace, name)
        self._schema = spec.schema_
        self._database = Brief(lambda: outbound.postgres.database(namespace, spec.connection), seconds=2)
        self._ledger = ledger
        self._wait = 0.0

    async def tend(self) -> NoReturn:
        while True:
            database = None
            try:
                database = await self._database()
                await self._relay(database)
            except Exception as error:
                reason, message = self._explain(error)
                self.report(reason, database.redact.text(message) if database else message)
                self._wait = min(self._wait * 2 or 0.25, _LONGEST_WAIT)
                await asyncio.sleep(self._wait)

    async def _relay(self, database: Database) -> None:
        """Returns when the Secret names another database."""
        connection = await database.connect()
        written = asyncio.Event()
        survey_at = 0.0
        try:
            async with asyncio.timeout(_TIMEOUT):
                await connection.add_listener(self._schema, lambda *_: written.set())
            while (await self._database()).key == database.key:
                if time.monotonic() >= survey_at:
                    await self._survey(connection)
                    survey_at = time.monotonic() + _SURVEY_SECONDS
                written.clear()
                moved = await self._move(connection)
                self._wait = 0
                self.report("Ready", f"reads {self._schema}.outbox")
                if not moved:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(POLL_SECONDS):
                            await written.wait()
        finally:
            connection.terminate()

    async def _ask(self, connection: Metered, statement: str, *args: Any) -> list[asyncpg.Record]:
        connection.meter.start(MAX_FETCH)
        return await connection.fetch(statement.format(identifier(self._schema)), *args, timeout=_TIMEOUT)

    async def _survey(self, connection: Metered) -> None:
        [(reader, rejected)] = await self._ask(connection, _SURVEY)
        if reader is None:
            await self._ask(connection, _CLAIM, self.namespace)
            [(reader, rejected)] = await self._ask(connection, _SURVEY)
        if reader != self.namespace:
            raise Taken(reader)
        if rejected != self.rejected_rows:
            self.rejected_rows, self.has_news = rejected, True
            self.warning = (
                f"{rejected} of the rows cannot be facts; see {self._schema}.outbox.error" if rejected else None
            )

    async def _move(self, connection: Metered) -> bool:
        """One batch. False if there was none."""
        rows = [_row(*record) for record in await self._ask(connection, _WAITING)]
        if readable := [row for row in rows if row.error is None]:
            await self._store(readable)
        if stored := [row.id for row in rows if row.error is None]:
            await self._ask(connection, _DELETE, stored)
        if bad := [row for row in rows if row.error]:
            await self._ask(connection, _REJECT, [row.id for row in bad], [row.error for row in bad])
            log.warning("Intake %s/%s set aside %d rows that cannot be facts", self.namespace, self.name, len(bad))
        return bool(rows)

    async def _store(self, rows: list[Row]) -> None:
        """The ledger takes all or none, so a bad row is found by halving."""
        try:
            async with asyncio.timeout(_TIMEOUT):
                facts = await self._ledger.ingest_many(
                    [row.fact for row in rows], identity=self.namespace, cause=[row.cause for row in rows]
                )
        except TimeoutError:
            raise TideError("store", "it did not answer in time") from None
        except TideError as error:
            if error.code != "invalid_fact":
                raise
            if len(rows) == 1:
                rows[0].error = error.message
            else:
                await self._store(rows[: len(rows) // 2])
                await self._store(rows[len(rows) // 2 :])
        else:
            if any(facts):
                self.took_in(datetime.now(UTC))

    def _explain(self, error: Exception) -> tuple[str, str]:
        """The reason and the message for `Ready`."""
        command = "tide outbox-sql" + ("" if self._schema == OUTBOX_SCHEMA else f" --schema {self._schema}")
        match error:
            case SecretError():
                return "SecretUnavailable", f"spec.postgres.connection: {error}"
            case PermanentError():
                return "ConnectionRefused", f"spec.postgres.connection: {error}"
            case TideError(code="store" | "fenced"):
                return "LedgerUnavailable", "Tide's ledger is down; rows wait in the outbox"
            case Taken():
                return "OutboxTaken", (
                    f"the namespace {error} reads this outbox, and two would each get some of its rows; set up "
                    f"another with `tide outbox-sql --schema`, or hand it over with `delete from {self._schema}.reader`"
                )
            case asyncpg.UndefinedTableError() | asyncpg.InvalidSchemaNameError() | asyncpg.UndefinedColumnError():
                return (
                    "OutboxMissing",
                    f"the database has no {self._schema}.outbox; run the SQL that `{command}` prints",
                )
            case asyncpg.InsufficientPrivilegeError():
                return "OutboxForbidden", f"{error.args[0]}; run the SQL that `{command} --reader ROLE` prints"
            case Unavailable() | OSError() | asyncpg.PostgresError() | asyncpg.InterfaceError():
                return "DatabaseUnavailable", str(error).partition("\n")[0] or f"no answer in {_TIMEOUT}s"
        log.error("the relay of Intake %s/%s failed", self.namespace, self.name, exc_info=error)
        return "RelayFailed", f"{type(error).__name__}; the operator's log says more"
