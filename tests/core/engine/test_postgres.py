"""What only the Postgres store has: a schema, migrations, and a server that can go away."""

import asyncio
from contextlib import aclosing

import asyncpg
import pytest

from tests.core.engine.harness import Rig, hold, reflex, refused, until
from tide_core.postgres import PostgresStore, schema
from tide_core.store.tables import TABLES
from tide_operator.local import Postgres


@pytest.fixture
async def open_store(database):
    stores = []

    async def open_store(dsn=database, **options):
        stores.append(await PostgresStore.open(dsn, **options))
        return stores[-1]

    yield open_store
    for store in stores:
        await store.close()


@pytest.fixture
async def sql(database):
    connection = await asyncpg.connect(database)
    yield connection
    await connection.close()


async def test_the_ledger_is_plain_logged_tables_in_a_schema_of_its_own(open_store, sql):
    rig = Rig(await open_store(schema='Odd "name"'))
    await rig.load(reflex())
    await rig.send({"id": 9007199254740993})
    await rig.settle()
    await sql.execute('set search_path to "Odd ""name"""')
    joined = "select body #>> '{payload,id}', r.state from facts f join runs r on r.cause = 'fact:' || f.id"
    assert tuple(await sql.fetchrow(joined)) == ("9007199254740993", "settled")
    for table in TABLES:
        statement = await sql.prepare(f"select * from {table.name}")
        assert tuple(column.name for column in statement.get_attributes()) == table.columns
    for table in ("facts", "runs", "tasks"):
        with pytest.raises(asyncpg.CheckViolationError):
            await sql.execute(f"update {table} set state = 'nonsense'")
    strays = "select count(*) from pg_class where relpersistence <> 'p' or relnamespace = 'public'::regnamespace"
    assert await sql.fetchval(strays) == 0
    assert await rig.store.size() > 0


async def test_commits_are_synchronous_whatever_the_database_s_default(open_store, sql):
    await sql.execute(f"alter database {await sql.fetchval('select current_database()')} set synchronous_commit = off")
    rig = Rig(await open_store())
    await sql.execute("""
        create table seen (setting text);
        create function note() returns trigger language plpgsql
            as $$ begin insert into public.seen values (current_setting('synchronous_commit')); return null; end $$;
        create trigger note after insert on tide.facts execute function note();
        create trigger note after update on tide.head execute function note();
    """)
    await rig.load()
    await rig.send()
    assert await sql.fetchval("select array_agg(setting) from seen") == ["on", "on"]


async def test_migrations_are_applied_once_when_many_open_together(open_store, sql):
    await asyncio.gather(*(open_store() for _ in range(5)))
    assert await sql.fetchval("select count(*) from tide.migrations") == len(schema.migrations())


async def test_a_new_migration_is_applied_and_the_older_release_is_then_refused(open_store, sql, monkeypatch):
    await Rig(await open_store()).send()
    scripts = schema.migrations()
    with monkeypatch.context() as newer:
        newer.setattr(schema, "migrations", lambda: [*scripts, "create table extra (); select 1 / 0"])
        with refused("store", "division"):
            await open_store()
        newer.setattr(schema, "migrations", lambda: [*scripts, "create table extra ()"])
        with refused("store", "migrate=True"):
            await open_store(migrate=False)
        assert len(await Rig(await open_store()).facts()) == 1
    with refused("store", "newer release"):
        await open_store()


async def test_without_migrate_nothing_is_created(open_store, sql):
    with refused("store", "migrate=True"):
        await open_store(migrate=False)
    assert await sql.fetchval("select to_regnamespace('tide')") is None
    await open_store()
    assert await Rig(await open_store(migrate=False)).send()


async def test_a_ledger_belongs_to_one_installation(open_store):
    await open_store(installation="blue")
    await open_store(installation="blue")
    await open_store(installation="green", schema="other")
    with refused("store", "belongs to the installation blue"):
        await open_store(installation="green")


@pytest.mark.parametrize("dsn", ["nonsense", "postgresql://tide:hunter2@127.0.0.1:port/tide"])
async def test_a_malformed_address_is_an_error_that_keeps_the_password(dsn):
    with refused("store") as caught:
        await PostgresStore.open(dsn)
    assert "hunter2" not in str(caught.value)


async def test_a_client_that_freezes_inside_a_transaction_is_cut_off(open_store):
    frozen, successor = await open_store(), Rig(await open_store())
    with refused("store"):
        async with frozen.locked() as session:
            await asyncio.wait_for(successor.load(reflex()), 25)
            await session.head()
    assert await frozen.head() == await successor.store.head()


async def test_a_driver_rides_out_a_server_that_is_killed(tmp_path, open_store, no_janitor):
    with Postgres(tmp_path) as server:
        async with aclosing(Rig(await open_store(server.dsn))) as rig:
            rig.handler = hold
            await rig.load(reflex(input="${fact.payload}"))
            driver = await rig.drive()
            await driver.ingest(rig.fact("go", "before"))
            await until(lambda: rig.calls)
            server.kill()
            with refused("store"):
                await driver.ingest(rig.fact("go", "during"))
            rig.handler = lambda call: None
            rig.calls[0].finish()
            await asyncio.to_thread(server.start)
            await driver.wake()
            await Rig(await open_store(server.dsn)).send("after, from another process")
            await until(lambda: len(rig.heard("run.settled")) == 2)
            assert rig.inputs == ["before", "after, from another process"]
