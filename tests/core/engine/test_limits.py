"""Order, concurrency, rate, and fairness."""

import asyncio
from collections import Counter
from datetime import timedelta

import pytest

from tests.core.engine.harness import EACH, START, fail, on, reflex, rows, until


def per_row(**policy):
    return reflex(select=EACH, input="${row.id}", policy=policy)


async def test_serial_takes_the_oldest_run_first_and_rows_in_order(rig):
    await rig.load(per_row(order="serial"))
    await rig.send([{"id": "z"}, {"id": "a"}, {"id": "m"}])
    await rig.send([{"id": "y"}, {"id": "b"}])

    async def alone(call):
        await asyncio.sleep(0)
        return len(rig.running)

    rig.handler = alone
    await rig.settle()
    assert rig.inputs == list("zamyb")
    assert {task.output for task in await rig.tasks()} == {1}


async def test_a_task_that_waits_to_retry_holds_the_line(rig):
    rig.handler = lambda call: fail(call) if (call.input, call.ctx.attempt) == (0, 1) else None
    await rig.load(per_row(order="serial"))
    await rig.send(rows(2))
    await rig.settle()
    await rig.restart(after="59s")
    await rig.settle()
    assert rig.inputs == [0]
    await rig.settle("1s")
    assert rig.inputs == [0, 0, 1]


async def test_serial_waits_for_an_older_run_whose_selection_is_deferred(rig):
    async def select(query, ctx):
        return fail(query) if query[0]["id"] == "old" and ctx.now == START else query

    rig.select = select
    await rig.load(per_row(order="serial"))
    await rig.send([{"id": "old"}])
    await rig.send([{"id": "new"}])
    await rig.follow("1m")
    assert rig.inputs == ["old", "new"]


async def test_the_line_moves_when_what_held_it_is_cancelled(rig):
    rig.handler = lambda call: fail(call) if call.input == "stuck" else None
    await rig.load(per_row(order="serial"))
    await rig.send([{"id": "stuck"}, {"id": "behind"}])
    await rig.send([{"id": "next"}])
    await rig.settle()
    await rig.tide.cancel((await rig.runs())[0].id, now=rig.now)
    await rig.settle()
    assert rig.inputs == ["stuck", "next"]


async def test_concurrency_holds_across_runs_and_engines(rig):
    await rig.load(per_row(concurrency=3))
    await rig.send(rows(2))
    await rig.begin(2)
    other = await rig.join()
    await rig.send(rows(4))
    await rig.begin(1, tide=other)
    await rig.settle()
    assert len(rig.calls) == 3
    rig.calls[0].finish()
    await until(lambda: rig.heard("task.done"))
    await rig.begin(1, tide=other)
    assert len(rig.running) == 3


async def test_a_task_that_waits_to_retry_takes_no_place(rig):
    rig.handler = fail
    await rig.load(per_row(concurrency=1))
    await rig.send(rows(3))
    await rig.settle()
    assert rig.inputs == [0, 1, 2]


@pytest.mark.parametrize(("limit", "each"), [({"concurrency": 2}, 2), ({"order": "serial"}, 1)])
async def test_with_a_key_the_limit_holds_for_each_value(rig, limit, each):
    await rig.load(per_row(concurrencyKey="${row.id % 3}", **limit))
    await rig.send(rows(12))
    await rig.begin(3 * each)
    await rig.settle()
    assert sorted(rig.inputs) == list(range(3 * each))


async def test_a_key_can_come_from_the_fact(rig):
    policy = {"order": "serial", "concurrencyKey": "${fact.payload.account}"}
    await rig.load(reflex(input="${fact.payload.n}", policy=policy))
    for number, account in enumerate("aab"):
        await rig.send({"account": account, "n": number})
    await rig.send({"n": "no account"})
    await rig.begin(2)
    assert sorted(rig.inputs) == [0, 2]
    assert "concurrencyKey" in (await rig.runs())[-1].note


async def test_a_wider_limit_takes_effect_at_once(rig):
    await rig.load(per_row(concurrency=1))
    await rig.send(rows(4))
    await rig.begin(1)
    await rig.load(per_row(concurrency=3))
    await rig.begin(2)
    assert len(rig.running) == 3


@pytest.mark.parametrize("restart", [False, True])
async def test_taking_the_key_away_makes_one_line_of_what_is_open(rig, restart):
    await rig.load(per_row(concurrency=1, concurrencyKey="${row.id}"))
    await rig.send(rows(4))
    await rig.advance(limit=0)
    await rig.load(per_row(concurrency=1))
    if restart:
        await rig.restart()
    assert (await rig.advance()).executed == 1


async def test_the_rate_limit_slides_and_outlives_a_restart(rig):
    await rig.load(per_row(rateLimit={"count": 3, "per": "1m"}))
    await rig.send(rows(1))
    await rig.follow("40s")
    await rig.send(rows(6))
    await rig.settle()
    await rig.restart()
    await rig.follow("10m")
    assert [(call.ctx.now - START).seconds for call in rig.calls] == [0, 40, 40, 60, 100, 100, 120]


async def test_retries_count_against_the_rate(rig):
    rig.handler = fail
    await rig.load(reflex(policy={"rateLimit": {"count": 2, "per": "1h"}, "retry": {"base": "0s"}}))
    await rig.send()
    await rig.follow("2h")
    assert [call.ctx.now - START for call in rig.calls] == [timedelta()] * 2 + [timedelta(hours=1)] * 2


async def test_limit_bounds_the_attempts_of_a_pass(rig):
    await rig.load(per_row())
    await rig.send(rows(7))
    assert [(await rig.advance(limit=3)).executed for _ in range(4)] == [3, 3, 1, 0]


async def test_a_busy_reflex_does_not_starve_another(rig):
    await rig.load(per_row(), reflex("quiet", on("other")))
    await rig.send(rows(100))
    await rig.advance(limit=4)
    await rig.send(name="other")
    await rig.advance(limit=4)
    assert await rig.results("quiet") == ["Succeeded"]


async def test_a_tenant_with_many_reflexes_gets_no_more_than_one_with_few(rig):
    await rig.load(*(reflex(f"big{n}", identity="big") for n in range(20)), reflex("small", identity="small"))
    for identity in ("big", "small"):
        await rig.tide.ingest_many([rig.fact()] * 10, identity=identity)
    await rig.advance(limit=10)
    assert Counter(call.ctx.identity for call in rig.calls) == {"big": 5, "small": 5}


async def test_one_tenant_s_backlog_of_facts_does_not_hold_up_another_s(rig):
    await rig.load(reflex("big", identity="big"), reflex("small", identity="small"))
    await rig.tide.ingest_many([rig.fact()] * 2500, identity="big")
    await rig.send(identity="small")
    await rig.advance(limit=10)
    assert await rig.results("small") == ["Succeeded"]
