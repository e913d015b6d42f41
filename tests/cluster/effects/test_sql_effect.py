import asyncio
from urllib.parse import urlsplit

import pytest

from tests.support import eventually_async

AWKWARD = '\'); drop table notes; -- "a" \\ ${params} $1\r\n/'
UUID = "0190a1b2-c3d4-7e5f-8a9b-0c1d2e3f4a5b"

# The type, the argument, and the value that comes back.
VALUES = [
    ("int8", 9007199254740993, 9007199254740993),
    ("int4", "42", 42),
    ("int4", 2.0, 2),
    ("numeric", "12345678901234567890.1234567890123456789", "12345678901234567890.1234567890123456789"),
    ("numeric(10,2)", 19.9, "19.90"),
    ("numeric", "1e30", "1" + "0" * 30),
    ("numeric", "NaN", "NaN"),
    ("float4", 0.1, 0.1),
    ("float8", "0.30000000000000004", 0.30000000000000004),
    ("float8", "-Infinity", "-Infinity"),
    ("text", 42, "42"),
    ("text", {"a": True}, '{"a":true}'),
    ("text", None, None),
    ("bool", "false", False),
    ("bool", True, True),
    ("uuid", UUID, UUID),
    ("timestamptz", "2026-03-01T03:00:00.000123+01:00", "2026-03-01T02:00:00.000123Z"),
    ("timestamptz", "2026-03-01 03:00", "2026-03-01T03:00:00Z"),
    ("timestamp", "2026-03-01T03:00:00Z", "2026-03-01T03:00:00"),
    ("date", "2026-03-01T03:00:00Z", "2026-03-01"),
    ("time", "03:00", "03:00:00"),
    ("interval", "1 month 3d", "1 mon 3 days"),
    ("inet", "192.0.2.1", "192.0.2.1"),
    ("bytea", "\\x00ff", "\\x00ff"),
    ("jsonb", {"a": [9007199254740993, None]}, {"a": [9007199254740993, None]}),
    ("jsonb", "hello", "hello"),
    ("text::jsonb", "[0.1, 0.12345678901234567890]", [0.1, "0.12345678901234567890"]),
    ("int8[]", [1, "2", None], [1, 2, None]),
    ("uuid[]", [UUID], [UUID]),
    ("timestamptz[]", ["2026-03-01T03:00:00Z"], ["2026-03-01T03:00:00Z"]),
    ("jsonb[]", [{"a": 1}], [{"a": 1}]),
    ("mood", "glad", "glad"),
    ("mood[]", ["glad"], ["glad"]),
    ("moment", "2026-03-01T03:00:00Z", "2026-03-01T03:00:00Z"),
    ("moment[]", ["2026-03-01T03:00:00Z"], ["2026-03-01T03:00:00Z"]),
    ("tsvector", 42, "'42'"),
    ("timestamptz", "infinity", "infinity"),
    ("timestamptz", "-infinity", "-infinity"),
    ("timestamp", "-infinity", "-infinity"),
    ("date", "infinity", "infinity"),
    ("text::daterange", "[2026-01-01,)", {"lower": "2026-01-01", "upper": None, "bounds": "[)"}),
]


@pytest.fixture
async def notes(app):
    await app.execute("create table notes (id int primary key, text text)")

    async def read():
        return [tuple(row) for row in await app.fetch("select * from notes order by id")]

    return read


async def test_reports_its_count_and_rows(rig, sql, notes):
    task = await rig.attempt(sql("insert into notes select generate_series(1, $1::int)", 3))
    assert task.output == {"count": 3, "rows": []}
    task = await rig.attempt(sql("delete from notes where id = $1 returning id;", "${row.id}"))
    assert task.output == {"count": 1, "rows": [{"id": 1}]}
    assert await notes() == [(2, None), (3, None)]


async def test_a_row_changes_no_statement(rig, sql, notes):
    await rig.attempt(sql("insert into notes values (1, $1), (2, '${row.text}')", "${row.text}"), {"text": AWKWARD})
    assert await notes() == [(1, AWKWARD), (2, "${row.text}")]


async def test_values_go_in_and_come_back_whole(rig, sql, app):
    await app.execute("create type mood as enum ('glad'); create domain moment as timestamptz")
    columns = ", ".join(f"${n}::{type_} as c{n}" for n, (type_, _, _) in enumerate(VALUES, 1))
    task = await rig.attempt(sql(f"select {columns}", *(given for _, given, _ in VALUES)))
    assert task.error is None
    assert list(task.output["rows"][0].values()) == [back for _, _, back in VALUES]


async def test_what_cannot_work_fails_at_once_and_what_may_is_retried(rig, sql, notes):
    for effect, state, words in (
        (sql("selec 1"), "failed", "syntax error"),
        (sql("insert into notes values (1); select 1"), "failed", "multiple commands"),
        (sql("insert into notes values (1), (1)"), "failed", "duplicate key"),
        (sql("select $1::int"), "failed", "1 parameters, but there are 0 args"),
        (sql("select $1::int", 1.5), "failed", "args[0]: $1 is of type int4"),
        (sql("select $1::int", 2**40), "failed", "out of int32 range"),
        (sql("select $1::timestamptz", "soon"), "failed", "args[0]"),
        (sql("select 1 as a, 2 as a"), "failed", "two columns are named a"),
        (sql("select '10000-01-01'::date"), "failed", "cast it to text"),
        (sql("select * from not_migrated_yet"), "retrying", "does not exist"),
        (sql("select pg_terminate_backend(pg_backend_pid())"), "retrying", "Postgres failed"),
    ):
        task = await rig.attempt(effect)
        assert (task.state, words in task.error) == (state, True), task.error
    assert await notes() == []
    assert (await rig.attempt(sql("select 1"))).state == "done"


@pytest.mark.parametrize("size", [2_000_000, 50_000_000])
async def test_too_much_output_fails_and_changes_nothing(rig, sql, notes, size):
    task = await rig.attempt(sql("insert into notes values (1) returning repeat('x', $1)", size))
    assert (task.state, "more than 1 MiB" in task.error) == ("failed", True)
    assert await notes() == []
    assert (await rig.attempt(sql("select 1"))).state == "done"


async def test_runs_statements_that_allow_no_transaction(rig, sql, notes, app):
    await app.execute("create procedure p() language plpgsql as 'begin insert into notes values (1); commit; end'")
    for statement in ("vacuum notes", "create index concurrently on notes (text)", "call p()"):
        assert (await rig.attempt(sql(statement))).state == "done"
    assert await notes() == [(1, None)]


async def test_tells_the_outbox_its_task_and_leaves_nothing_in_the_session(rig, sql):
    first = await rig.attempt(sql("select pg_backend_pid() as pid, set_config('search_path', 'elsewhere', false)"))
    statement = "select pg_backend_pid() as pid, current_setting('tide.cause') as cause, current_schema() as schema"
    task = await rig.attempt(sql(statement))
    assert task.output["rows"] == [
        {"pid": first.output["rows"][0]["pid"], "cause": f"task:{task.id}", "schema": "public"}
    ]


async def test_a_timeout_stops_the_statement_on_the_server(rig, sql, notes, app):
    task = await rig.attempt(sql("insert into notes select 1, pg_sleep(600)::text"), policy={"timeout": "1s"})
    assert task.state == "retrying"

    async def stopped():
        return not await app.fetchval("select count(*) from pg_stat_activity where wait_event = 'PgSleep'")

    await eventually_async(stopped)
    assert await notes() == []


async def test_a_fan_out_shares_a_few_connections_and_namespaces_share_none(rig, sql, kube, database):
    await rig.load(sql("select pg_backend_pid() as pid"), {"items": list(range(200)), "unitKey": "value"})
    assert (await rig.fire()).done == 200
    used = {task.output["rows"][0]["pid"] for task in await rig.tasks()}
    assert len(used) <= 10

    other = await asyncio.to_thread(kube.new_namespace)
    other.secret("db", uri=database)
    task = await rig.attempt(sql("select pg_backend_pid() as pid"), namespace=other.namespace)
    assert task.output["rows"][0]["pid"] not in used


async def test_a_changed_secret_takes_effect(rig, sql, kube, new_database):
    effect = sql("select current_database() as name")
    await rig.attempt(effect)
    kube.secret("db", uri=(moved := new_database()))

    async def has_moved():
        return (await rig.attempt(effect)).output["rows"] == [{"name": urlsplit(moved).path[1:]}]

    await eventually_async(has_moved)


async def test_the_password_stays_out_of_outputs_and_errors(rig, sql, app, database):
    password = urlsplit(database).password
    await app.execute(f"create view leak as select 'is {password}'::text as text")
    assert (await rig.attempt(sql("select * from leak"))).output["rows"] == [{"text": "is [redacted]"}]
    assert (await rig.attempt(sql("select text::int from leak"))).error.endswith('"is [redacted]"')


async def test_preview_checks_the_statement_and_runs_nothing(rig, sql, notes):
    unit = await rig.preview(sql("insert into notes values ($1, $2)", "${1 + 1}", "a"))
    assert unit.shown == {"statement": "insert into notes values ($1, $2)", "args": [2, "a"], "types": ["int4", "text"]}
    assert "does not exist" in (await rig.preview(sql("delete from nots"))).error
    assert await notes() == []
