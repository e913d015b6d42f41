import asyncio
import random
import uuid
from datetime import UTC, datetime

import asyncpg
import pytest

from tests.support import eventually_async
from tests.support.cli import run_tide
from tests.support.kube import manifest
from tide_core import Effect, Tide, TideError
from tide_operator.intakes import relay as relay_module
from tide_operator.intakes.outbox_sql import outbox_sql
from tide_operator.local import Postgres

SPEC = {"postgres": {"connection": {"secretKeyRef": {"name": "db", "key": "uri"}}}}
PAYMENTS = "create table payments (id bigint primary key, amount numeric, note text, doc jsonb);"


@pytest.fixture
def app_dsn(new_database):
    return new_database()


@pytest.fixture
async def connect(app_dsn):
    connections = []

    async def one(dsn=app_dsn):
        connections.append(await asyncpg.connect(dsn))
        return connections[-1]

    yield one
    for connection in connections:
        connection.terminate()


@pytest.fixture
async def app(connect):
    connection = await connect()
    await connection.execute(PAYMENTS + outbox_sql(["payments"]))
    return connection


@pytest.fixture
async def relay(rig, app, app_dsn):
    await rig.secret("db", uri=app_dsn)
    await rig.apply(SPEC)
    return rig


async def drained(app):
    async def check():
        return await app.fetchval("select count(*) from tide_outbox.outbox where error is null") == 0

    await eventually_async(check)


async def ids(rig, app):
    await drained(app)
    return [fact.row["id"] for fact in await rig.facts()]


async def test_each_committed_write_is_one_fact_with_no_digit_lost(relay, app):
    note = 'it\'s "a" \\ ${1 + 1}\nZoë'
    await app.execute("insert into payments values (9007199254740993, 12345678901234567890.12, $1)", note)
    await app.execute("update payments set amount = 19.90")
    await app.execute("begin; insert into payments values (2); rollback")
    await app.execute(
        "begin; savepoint s; insert into payments values (3); rollback to s; delete from payments; commit"
    )
    await drained(app)
    row = {"id": 9007199254740993, "note": note, "doc": None}
    assert [(fact.identity, fact.entity, fact.op, fact.row) for fact in await relay.facts()] == [
        (relay.namespace, "payments", "insert", row | {"amount": "12345678901234567890.12"}),
        (relay.namespace, "payments", "update", row | {"amount": 19.9}),
        (relay.namespace, "payments", "delete", row | {"amount": 19.9}),
    ]
    await relay.wait(lambda it: it["status"]["lastFactTime"])


async def test_the_functions_for_ones_own_transaction(relay, app):
    await app.execute("""select tide_outbox.write('orders', 'update', '{"id": 1}')""")
    for key in ("k", "k", "é" * 400, "é" * 400):
        await app.execute("""select tide_outbox.signal('paid', '"hello"', $1)""", key)
    for call in ("write('orders', 'upsert', '{}')", "write('orders', 'insert', '[]')", "signal('tide.failed')"):
        with pytest.raises(asyncpg.InvalidParameterValueError):
            await app.execute(f"select tide_outbox.{call}")
    await drained(app)
    assert [(fact.topic, fact.row, fact.payload) for fact in await relay.facts()] == [
        ("orders", {"id": 1}, None),
        ("paid", None, "hello"),
        ("paid", None, "hello"),
    ]


async def test_a_transaction_that_began_first_and_commits_last_is_not_passed_over(relay, app, connect):
    slow = await connect()
    await slow.execute("begin; insert into payments values (1)")
    await app.execute("insert into payments values (2)")
    assert await ids(relay, app) == [2]
    await slow.execute("commit")
    assert await ids(relay, app) == [2, 1]


@pytest.mark.parametrize("point", ["before", "after"])
async def test_a_leader_that_stops_around_the_ledgers_commit_loses_and_doubles_nothing(relay, app, new_rig, point):
    reached = asyncio.Event()

    async def freeze():
        reached.set()
        await asyncio.Event().wait()

    setattr(relay, point, freeze)
    await app.execute("insert into payments select generate_series(1, 2500)")
    await reached.wait()
    await relay.term.aclose()
    assert await app.fetchval("select count(*) from tide_outbox.outbox") == 2500
    await asyncio.gather(new_rig(), new_rig())  # the next leader, and one that does not know yet that it is deposed
    assert sorted(await ids(relay, app)) == list(range(1, 2501))


async def test_killing_the_operator_among_writers_gives_each_commit_one_fact(
    app, app_dsn, connect, own_kube, start_operator, database
):
    own_kube.secret("db", uri=app_dsn)
    own_kube.apply(manifest("Intake", "door", SPEC))
    chance, done, numbers = random.Random(5), asyncio.Event(), iter(range(10**9))
    ledger = await connect(database)

    async def write(connection):
        while not done.is_set():
            await connection.execute(f"begin; insert into payments values ({next(numbers)})")
            await asyncio.sleep(chance.random() / 50)
            await connection.execute("rollback" if chance.random() < 0.2 else "commit")

    async def stored():
        rows = await ledger.fetch("select (body::jsonb -> 'row' ->> 'id')::int from tide.facts where kind = 'write'")
        return sorted(row[0] for row in rows)

    async def start():
        return await asyncio.to_thread(start_operator, lease={"duration": "2s", "renew": "500ms"})

    writers = [asyncio.create_task(write(await connect())) for _ in range(4)]
    for _ in range(3):
        operator = await start()
        count = len(await stored())

        async def moved(count=count):
            return len(await stored()) > count

        await eventually_async(moved, every=0.01)
        await asyncio.sleep(chance.random() / 20)
        operator.kill()
    done.set()
    await asyncio.gather(*writers)
    await start()
    await drained(app)
    assert await stored() == [row[0] for row in await app.fetch("select id from payments order by id")]


async def test_a_row_that_cannot_be_a_fact_waits_aside_until_it_is_mended(relay, app):
    deep = "[" * 70 + "]" * 70
    await app.execute(f"""
        insert into payments (id, note, doc) values
          (1, '', null), (2, repeat('x', 1100000), null), (3, '', null), (4, repeat('x', 70000000), null),
          (5, '', '{deep}'), (6, '', ('[' || repeat('[', 3000) || repeat(']', 3000) || ']')::jsonb), (7, '', null);
        insert into tide_outbox.outbox (key, fact) values ('a', 'nonsense'), ('b', '{{"kind": "manual"}}');
        insert into payments values (8)""")
    assert await ids(relay, app) == [1, 3, 7, 8]
    errors = [row[0] for row in await app.fetch("select error from tide_outbox.outbox order by id")]
    for error, words in zip(errors, ["1 MiB", "1 MiB", "nested", "nested", "JSON", "kind"], strict=True):
        assert words in error
    status = (await relay.wait(lambda it: it["status"]["rejectedRows"] == 6))["status"]
    assert (status["conditions"][0]["status"], "tide_outbox.outbox" in status["warning"]) == ("True", True)

    await app.execute("""
        update tide_outbox.outbox set fact = fact::jsonb #- '{row,note}', error = null where id = 2;
        delete from tide_outbox.outbox where error is not null""")
    assert await ids(relay, app) == [1, 3, 7, 8, 2]
    await relay.wait(lambda it: not {"rejectedRows", "warning"} & it["status"].keys())


async def test_a_cause_counts_only_if_it_is_a_task_of_this_namespace(relay, app):
    async def nothing(input, ctx):
        pass

    now, engine = datetime.now(UTC), Tide(store=relay.tide.core.store, effects={"nothing": Effect(run=nothing)})
    reflex = {"intent": "Test.", "trigger": {"manual": {}}, "effect": {"name": "nothing"}}
    await engine.load([reflex | {"id": name, "identity": name} for name in (relay.namespace, "other")], at=now)
    for name in (relay.namespace, "other"):
        await engine.fire(name, now=now)
    while (await engine.advance(now=now)).moved:
        pass
    [ours], [theirs] = [await engine.ledger.tasks(reflex_id=name) for name in (relay.namespace, "other")]

    async with app.transaction():
        for number, cause in enumerate([f"task:{ours.id}", f"task:{theirs.id}", "", "task:é" * 999, f"task:{ours.id}"]):
            await app.execute("select set_config('tide.cause', $1, true)", cause)
            await app.execute("insert into payments values ($1)", number)
    await app.execute("insert into payments values (5)")
    await drained(app)
    writes = [fact for fact in await relay.facts() if fact.kind == "write"]
    assert [(fact.row["id"], fact.depth) for fact in writes] == [(0, 1), (1, 0), (2, 0), (3, 0), (4, 1), (5, 0)]


async def test_status_follows_the_database_and_recovers_by_itself(rig, tmp_path_factory, connect):
    await rig.apply(SPEC, reason="SecretUnavailable")
    with Postgres(tmp_path_factory.mktemp("app"), {"fsync": "off"}) as server:
        await rig.secret("db", uri=server.dsn)
        assert "tide outbox-sql" in (await rig.reason("OutboxMissing"))["message"]
        server.sql(PAYMENTS + outbox_sql(["payments"]))
        await rig.reason("Ready")
        await asyncio.to_thread(server.kill)
        assert server.dsn not in (await rig.reason("DatabaseUnavailable"))["message"]
        await asyncio.to_thread(server.start)
        server.sql("insert into payments values (1)")
        await rig.reason("Ready")
        assert await ids(rig, await connect(server.dsn)) == [1]


async def test_a_changed_secret_moves_the_relay_to_the_new_database(relay, app, new_database, connect):
    await app.execute("insert into payments values (1)")
    await drained(app)
    dsn = new_database()
    other = await connect(dsn)
    await other.execute(PAYMENTS + outbox_sql(["payments"]) + "insert into payments values (2)")
    await relay.secret("db", uri=dsn)
    assert await ids(relay, other) == [1, 2]  # although both outboxes called their row 1


async def test_an_outbox_is_read_by_one_namespace(relay, app, app_dsn, cluster, new_rig):
    with cluster.new_namespace() as elsewhere:
        other = await new_rig(cluster=elsewhere)
        await other.secret("db", uri=app_dsn)
        assert relay.namespace in (await other.apply(SPEC, reason="OutboxTaken"))["message"]
        await app.execute("insert into payments select generate_series(1, 10)")
        await drained(app)
        assert {fact.identity for fact in await relay.facts()} == {relay.namespace}


async def test_the_guard_on_connections_holds_for_an_intake(new_rig, app, app_dsn):
    rig = await new_rig(allow=[])
    await rig.secret("db", uri=app_dsn)
    assert "egress.allow" in (await rig.apply(SPEC, reason="ConnectionRefused"))["message"]


async def test_the_commands_options_with_odd_names_and_the_least_rights(rig, connect, app_dsn):
    app, tag = await connect(), uuid.uuid4().hex
    table, reader, writer = '''sales."It's ""\\{odd}"""''', f"reader_{tag}", f"writer_{tag}"
    await app.execute(f"""
        create schema sales; create table {table} (id int, "Card" text) partition by range (id);
        create table sales.part partition of {table} default;
        create role {reader} login password 'p4ssw0rd'; create role {writer};
        grant usage on schema sales to {writer}; grant insert, delete on {table} to {writer}""")
    options = ["outbox-sql", "--table", table, "--op", "insert", "--schema", "events", "--no-notify"]
    with pytest.raises(asyncpg.UndefinedColumnError, match="--omit card"):
        await app.execute(run_tide(*options, "--omit", "Card").stdout)
    await app.execute(run_tide(*options, "--omit", '"Card"').stdout)
    await app.execute(f"set role {writer}; insert into {table} values (1, '4242'); delete from {table}; reset role")

    await rig.secret("db", uri=f"postgresql://{reader}:p4ssw0rd@{app_dsn.partition('@')[2]}")
    ready = await rig.apply({"postgres": SPEC["postgres"] | {"schema": "events"}}, reason="OutboxForbidden")
    assert "--schema events --reader" in ready["message"]
    await app.execute(run_tide(*options, "--omit", '"Card"', "--reader", reader, "--writer", writer).stdout)
    await app.execute(f"set role {writer}; select events.signal('hello'); reset role")
    assert [(fact.topic, fact.row) for fact in await rig.facts(2)] == [
        ('sales.It\'s "\\{odd}"', {"id": 1}),
        ("hello", None),
    ]
    with pytest.raises(asyncpg.InsufficientPrivilegeError):
        await app.execute(f"set role {reader}; select events.signal('forged')")


async def test_a_backlog_is_read_by_its_index_whatever_the_statistics(app):
    await app.execute("insert into tide_outbox.outbox (key, fact) select n, '{}' from generate_series(1, 20000) n")
    for statement in (relay_module._WAITING, relay_module._SURVEY):
        plan = "\n".join(row[0] for row in await app.fetch("explain " + statement.format("tide_outbox")))
        assert "Seq Scan on outbox" not in plan and "Bitmap" not in plan, plan


async def test_rows_wait_while_the_ledger_is_down(relay, app):
    async def down():
        raise TideError("store", "it is down")

    relay.before = down
    await app.execute("insert into payments values (1)")
    await relay.reason("LedgerUnavailable")
    relay.before = None
    assert await ids(relay, app) == [1]
    await relay.reason("Ready")
