"""What a tenant's connection string can and cannot reach. All servers are the tests' own, on loopback."""

import asyncio
from urllib.parse import urlsplit

import pytest

import tide_core.postgres
from tide_core.errors import PermanentError
from tide_operator.local import Postgres
from tide_operator.outbound.refs import Connection
from tide_operator.outbound.secrets import SecretError
from tide_operator.outbound.values import Unavailable


@pytest.fixture
def ask(rig, kube):
    made = []

    async def ask(uri, statement="select 1", ca=None):
        made.append(name := f"db{len(made)}")
        kube.secret(name, uri=uri, ca=ca or "none")
        spec = {
            "secretKeyRef": {"name": name, "key": "uri"},
            "ca": ca and {"secretKeyRef": {"name": name, "key": "ca"}},
        }
        database = await rig.outbound.postgres.database(kube.namespace, Connection.model_validate(spec))
        async with database.acquire() as connection:
            return await connection.fetchval(statement)

    return ask


async def test_the_operators_environment_and_password_file_are_not_used(ask, database, monkeypatch, tmp_path):
    uri = urlsplit(database)
    (tmp_path / "pgpass").write_text(f"*:*:*:*:{uri.password}\n")
    (tmp_path / "pgpass").chmod(0o600)
    for name, value in (("PGPASSFILE", tmp_path / "pgpass"), ("PGPASSWORD", uri.password)):
        monkeypatch.setenv(name, str(value))
        with pytest.raises(Unavailable, match="password authentication failed"):
            await ask(database.replace(f":{uri.password}", ""))

    for name, value in (("PGDATABASE", uri.path[1:]), ("PGSSLMODE", "require"), ("PGTARGETSESSIONATTRS", "standby")):
        monkeypatch.setenv(name, value)
    assert await ask(database.removesuffix(uri.path), "select current_database()") == "postgres"


async def test_the_ledgers_database_is_refused_under_any_name(ask, database, new_database, names):
    await (await tide_core.postgres.PostgresStore.open(database, schema="another_release")).close()
    names["alias.example.test"] = ["127.0.0.1"]
    for uri in (database, database.replace("127.0.0.1", "alias.example.test")):
        with pytest.raises(PermanentError, match="holds Tide's ledger"):
            await ask(uri)
    assert await ask(new_database()) == 1


async def test_the_next_server_is_tried_and_pairs_are_read(ask, database, closed_port):
    uri = urlsplit(database)
    pairs = f"host=127.0.0.1,127.0.0.1 port={closed_port},{uri.port} user=postgres password='{uri.password}'\n"
    assert await ask(pairs + "options='-c search_path=mine'", "show search_path") == "mine"


async def test_a_login_without_end_is_cut(ask):
    async def greet(_, writer):
        writer.write(b"N\x7f\xff\xff\xff" + b"x" * 100_000)
        await writer.drain()
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
        with pytest.raises(Unavailable, match="more than 64 KiB at login"):
            await ask(f"postgresql://app@127.0.0.1:{server.sockets[0].getsockname()[1]}/app?sslmode=disable")


async def test_tls_goes_by_the_name_and_the_ca_of_a_secret(ask, database, certificate, names, tmp_path):
    names["db.example.test"] = names["other.example.test"] = ["127.0.0.1"]
    encrypted, ca = "select ssl from pg_stat_ssl where pid = pg_backend_pid()", certificate.file.read_text()
    settings = {"fsync": "off", "ssl": "on", "ssl_cert_file": certificate.file, "ssl_key_file": certificate.key}
    with Postgres(tmp_path, settings) as server:
        right, wrong = (server.dsn.replace("127.0.0.1", f"{each}.example.test") for each in ("db", "other"))
        assert await ask(right, encrypted, ca) is True
        assert await ask(wrong + "?sslmode=verify-ca", encrypted, ca) is True
        assert await ask(wrong, encrypted) is True
        assert await ask(wrong + "?sslmode=disable", encrypted) is False
        server.sql(f"create role slow login password 'SCRAM-SHA-256$100001:c2FsdA==${'A' * 43}=:{'A' * 43}='")
        for mode in ("require", "disable"):
            with pytest.raises(Unavailable, match="more than 100,000 SCRAM iterations"):
                await ask(right.replace("//postgres:", "//slow:") + f"?sslmode={mode}")
        with pytest.raises(Unavailable, match="Hostname mismatch"):
            await ask(wrong, encrypted, ca)
        with pytest.raises(Unavailable, match="certificate verify failed"):
            await ask(right + "?sslmode=verify-full")

    for uri, given in ((database + "?sslmode=require", None), (database + "?sslmode=prefer", ca)):
        with pytest.raises(Unavailable, match="rejected SSL"):
            await ask(uri, ca=given)
    with pytest.raises(SecretError, match="no PEM certificate"):
        await ask(database, ca="not a certificate")
