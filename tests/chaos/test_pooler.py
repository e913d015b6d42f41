"""A real PgBouncer in transaction mode. Tide cannot work behind one, and must say so."""

import asyncio
import os
import shutil
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import asyncpg
import pytest

from tests.support import eventually
from tests.support.operator import fetch
from tide_core.postgres.store import _SETTINGS
from tide_operator.local import free_port
from tide_operator.local.process import Process

# Whoever meets "unsupported startup parameter" is told to list it here, and then Tide's settings would be dropped.
LENIENT = f"ignore_startup_parameters = search_path, {', '.join(_SETTINGS)}\n"


@pytest.fixture(params=["", LENIENT], ids=["strict", "lenient"])
def pooled(request, database, tmp_path):
    """The connection string of `database`, through PgBouncer."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "install pgbouncer"
    address, port = urlsplit(database), free_port()
    (tmp_path / "users").write_text(f'"{address.username}" "{address.password}"\n')
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={address.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = transaction\n"
        f"auth_type = scram-sha-256\nauth_file = users\n{request.param}"
    )

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    pooler = Process("pgbouncer", tmp_path)
    pooler.start([program, *(["--user=nobody"] if os.geteuid() == 0 else []), "pgbouncer.ini"], listens)
    yield database.replace(f":{address.port}/", f":{port}/")
    pooler.kill()


async def has_ledger(dsn):
    connection = await asyncpg.connect(dsn, statement_cache_size=0)
    try:
        return await connection.fetchval("select exists (select from pg_tables where tablename = 'facts')")
    finally:
        await connection.close()


def test_the_operator_does_not_start_and_says_why(pooled, start_operator, own_kube):
    operator = start_operator(dsn=pooled, probe="healthz")
    eventually(lambda: "pooler such as PgBouncer" in operator.logs())
    assert "give it the address of Postgres" in operator.logs()
    assert "Traceback" not in operator.logs()
    assert urlsplit(pooled).password not in operator.logs()
    assert fetch(operator.metrics_url.replace("metrics", "readyz")) is None
    assert not own_kube.get("lease", "tide")
    assert not asyncio.run(has_ledger(pooled))
