"""Guarded, pooled connections to tenants' databases."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, cast

import asyncpg

from tide_operator.outbound.columns import set_codecs
from tide_operator.outbound.dsn import DsnError, parse_dsn, tls_for
from tide_operator.outbound.egress import Egress, Refused
from tide_operator.outbound.meter import Metered, MeteringLoop
from tide_operator.outbound.query import Query
from tide_operator.outbound.redact import SHORT, Redactor
from tide_operator.outbound.refs import Connection
from tide_operator.outbound.secrets import SecretError, Secrets
from tide_operator.outbound.values import Unavailable

if TYPE_CHECKING:
    Pool = asyncpg.Pool[asyncpg.Record]

POOL_SIZE = 10
IDLE_SECONDS = 60
CONNECT_SECONDS = 10

# By its tables, so that no alias, pooler or replica hides it, and the ledger of another release counts too.
_HOLDS_A_LEDGER = """
select exists (select from pg_catalog.pg_class where relname in ('head', 'facts', 'runs', 'tasks', 'reflexes')
               group by relnamespace having count(*) = 5)
"""
Key = tuple[str, str, str | None]


class Database:
    """What one connection string reaches for one namespace."""

    def __init__(self, egress: Egress, key: Key) -> None:
        self.key = key
        self._egress = egress
        self._namespace, text, self._ca = key
        self._dsn = dsn = parse_dsn(text)
        self._mode = dsn.sslmode or ("prefer" if self._ca is None else "verify-full")
        self._tls = {host: tls_for(host, self._mode, self._ca) for host, _ in dsn.servers}
        password = "" if dsn.password in (dsn.user, dsn.database) else dsn.password
        self.redact = Redactor([text, password])
        # A short password in a row is a coincidence, and the row is somebody's data.
        self.redact_rows = Redactor([text, password if len(password) >= SHORT else ""])
        self._pools: dict[str, Pool] = {}
        self._users = 0
        self._used_at = time.monotonic()

    async def connect(self) -> Metered:
        """A connection of the caller's own."""
        failures: list[Exception] = []
        for host, port in self._dsn.servers:
            try:
                addresses = await self._egress.resolve(self._namespace, host, port)
            except Unavailable as error:
                failures.append(error)
                continue
            for address in addresses:
                try:
                    return await self._checked(await self._dial(host, address, port))
                except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
                    reason = str(error) or f"no answer in {CONNECT_SECONDS}s"
                    failures.append(Unavailable(f"cannot connect to Postgres at {host}:{port}: {reason}"))
        raise Unavailable(self.redact.text("; ".join(dict.fromkeys(map(str, failures)))))

    async def _dial(self, host: str, address: str, port: int) -> Metered:
        dsn = self._dsn

        async def dial(tls: ssl.SSLContext | bool) -> Metered:
            loop = MeteringLoop(asyncio.get_running_loop())
            try:
                # Whatever is left out here, asyncpg takes from the operator's environment and home directory.
                return await asyncpg.connect(
                    host=address,
                    port=port,
                    user=dsn.user,
                    password=dsn.password,
                    database=dsn.database,
                    ssl=tls,
                    direct_tls=False,
                    target_session_attrs=cast("Any", dsn.target),
                    krbsrvname="postgres",
                    gsslib="gssapi",
                    server_settings={"application_name": "tide", **dsn.settings},
                    statement_cache_size=0,  # a cached plan breaks behind PgBouncer, and when a table is altered
                    timeout=CONNECT_SECONDS,
                    connection_class=Metered,
                    loop=cast("Any", loop),
                )
            except Exception:
                if loop.meter and loop.meter.refusal:
                    raise OSError(loop.meter.refusal) from None
                raise

        if self._mode == "disable" and self._ca is None:
            return await dial(False)
        try:
            return await dial(self._tls[host])
        except (ConnectionError, ssl.SSLError, asyncpg.InvalidAuthorizationSpecificationError) as error:
            if self._ca or self._mode not in ("allow", "prefer") or isinstance(error, asyncpg.InvalidPasswordError):
                raise
        return await dial(False)

    async def _checked(self, connection: Metered) -> Metered:
        try:
            if await connection.fetchval(_HOLDS_A_LEDGER, timeout=CONNECT_SECONDS):
                raise Refused("that database holds Tide's ledger, which is out of reach; use a database of your own")
        except BaseException:
            connection.terminate()
            raise
        return connection

    @asynccontextmanager
    async def acquire(self, purpose: str = "") -> AsyncIterator[Metered]:
        """A pooled connection, which reads and writes json as values. Each purpose has its own pool."""
        if purpose not in self._pools:
            self._pools[purpose] = asyncpg.create_pool(
                min_size=0,
                max_size=POOL_SIZE,
                max_inactive_connection_lifetime=IDLE_SECONDS,
                connect=lambda *_, **__: self.connect(),
                init=set_codecs,
                reset=_leave_as_it_is,
            )
        self._users += 1
        try:
            pool = await self._pools[purpose]  # with no connection to make, this does not wait
            async with pool.acquire() as connection:
                yield cast("Metered", connection)
        finally:
            self._users -= 1
            self._used_at = time.monotonic()

    @property
    def idle(self) -> bool:
        return not self._users and time.monotonic() - self._used_at > IDLE_SECONDS

    def close(self) -> None:
        for pool in self._pools.values():
            pool.terminate()
        self._pools.clear()


async def _leave_as_it_is(_: object) -> None:
    """`Query` resets the session itself: a failure here would be raised after the commit, and repeat the work."""


class Postgres:
    def __init__(self, secrets: Secrets, egress: Egress) -> None:
        self._secrets = secrets
        self._egress = egress
        self._databases: dict[Key, Database] = {}

    async def database(self, namespace: str, connection: Connection) -> Database:
        """A changed Secret gives a new one. The old one's connections finish their work and then lapse."""
        ref = connection.secret_key_ref
        text = await self._secrets.read(namespace, ref)
        ca = await self._secrets.read(namespace, connection.ca.secret_key_ref) if connection.ca else None
        key = (namespace, text, ca)
        if key not in self._databases:
            for old in [each for each in self._databases.values() if each.idle]:
                self._databases.pop(old.key).close()
            try:
                self._databases[key] = Database(self._egress, key)
            except DsnError as error:
                raise SecretError(f"the connection string in Secret {namespace}/{ref.name} {error}") from None
            except (ssl.SSLError, ValueError):
                raise SecretError(
                    "connection.ca: that key holds no PEM certificate; name the one with the CA"
                ) from None
        return self._databases[key]

    async def query(self, namespace: str, input: Mapping[str, Any]) -> Query:
        """From a rendered `Statement`."""
        database = await self.database(namespace, Connection.model_validate(input["connection"]))
        return Query(database, input["statement"], input.get("args", ()))

    async def close(self) -> None:
        for database in self._databases.values():
            database.close()
        await asyncio.sleep(0)  # transports close in the loop's next turn
