"""Fanning out: all or nothing, whatever the selection does."""

import asyncio

import pytest

from tests.core.engine.harness import BATCH, EACH, MANUAL, START, fail, on, reflex, refused, rows, until
from tide_core import PermanentError
from tide_core.store.tables import TASKS

LARGE = reflex("a", MANUAL, select={"query": "all", "unitKey": "id"}, input="${row.id}")


async def test_the_host_is_given_the_query_and_a_context(rig):
    asked = []

    async def select(query, ctx):
        asked.append((query, ctx.reflex_id, ctx.now, ctx.actor, ctx.env["params"]))
        yield {"id": "streamed"}

    rig.select = select
    await rig.load(reflex(identity="acme", params={"n": 1}, select={"query": {"n": "${params.n}"}, "unitKey": "id"}))
    await rig.send(identity="acme")
    await rig.advance()
    assert asked == [({"n": 1}, "a", START, "acme", {"n": 1})]
    assert ((await rig.task()).unit, await rig.results()) == ("streamed", ["Succeeded"])


async def test_a_task_keeps_its_row_for_every_attempt(rig):
    rig.handler = fail
    await rig.load(reflex(select=EACH, input="${row}"))
    await rig.send([{"id": 1, "amount": 5}])
    await rig.settle()
    rig.select = None
    await rig.follow("1m")
    await rig.restart()
    await rig.follow("1h")
    await rig.tide.retry((await rig.task()).id, now=rig.now)
    await rig.settle()
    assert rig.inputs == [{"id": 1, "amount": 5}] * 5


@pytest.mark.parametrize("select", [EACH, BATCH], ids=["each", "batch"])
async def test_no_rows_settle_the_run_and_listeners_hear_of_it(rig, select):
    await rig.load(reflex(select=select), reflex("b", {"fact": {"run": "a"}}, input="${fact.stats}"))
    await rig.send([])
    await rig.settle()
    assert (await rig.results("a"), await rig.tasks("a")) == (["Succeeded"], [])
    assert rig.inputs == [{"total": 0, "done": 0, "failed": 0, "cancelled": 0}]


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        ({}, "select.query"),
        ({"rows": [{"id": 1}, {"name": "x"}]}, "unitKey"),
        ({"rows": [{"id": None}]}, "unitKey"),
        ({"rows": [{"id": 1}, {"id": 1}]}, "duplicate_unit"),
        ({"rows": rows(4)}, "max_fan_out"),
        ({"rows": [1]}, "row 1"),
        ({"rows": "text"}, "not a list"),
    ],
)
async def test_a_fault_of_the_reflex_skips_the_run_and_listeners_do_not_hear(rig, payload, reason):
    rig.configure(max_fan_out=3)
    select = {"query": "${fact.payload.rows}", "unitKey": "id"}
    await rig.load(reflex(select=select), reflex("b", {"fact": {"run": "a"}}))
    await rig.send(payload)
    await rig.follow("1h")
    run = await rig.run()
    assert (run.state, rig.calls, await rig.tasks()) == ("skipped", [], [])
    assert reason in run.note


async def test_a_permanent_error_of_the_host_skips_the_run(rig):
    async def select(query, ctx):
        raise PermanentError("no such table")

    rig.select = select
    await rig.load(reflex(select=EACH))
    await rig.send()
    await rig.settle()
    run = await rig.run()
    assert (run.state, run.note) == ("skipped", "no such table")


async def test_a_bad_minute_is_tried_again_and_the_same_run_goes_on(rig):
    asked = []

    async def select(query, ctx):
        asked.append((ctx.now - START).seconds)
        return query if len(asked) == 9 else fail(query)

    rig.select = select
    await rig.load(reflex(select=EACH))
    await rig.send(rows(2))
    await rig.settle()
    waiting = await rig.run()
    assert (waiting.state, "boom" in waiting.note) == ("pending", True)
    await rig.restart()
    await rig.follow("1h")
    run = await rig.run()
    assert asked == [0, 1, 3, 7, 15, 31, 63, 123, 183]
    assert (run.id, run.done, run.note) == (waiting.id, 2, None)


async def test_a_slow_selection_holds_up_nothing_else(rig):
    answer = asyncio.Future()
    rig.select = lambda query, ctx: answer
    await rig.load(reflex(select=EACH), reflex("b", on("go")))
    await rig.send()
    running = rig.background()
    await until(lambda: rig.heard("run.settled"))
    assert await rig.results() == ["Pending", "Succeeded"]
    answer.set_result(rows(1))
    await running
    assert await rig.results() == ["Succeeded"] * 2


async def test_more_runs_than_may_select_at_once_all_get_their_turn(rig):
    await rig.load(reflex(select=EACH))
    await rig.tide.ingest_many([rig.fact("go", rows(1))] * 150)
    await rig.follow("0s")
    assert await rig.results() == ["Succeeded"] * 150


async def half_way(rig):
    """Start a fan-out that stalls after two chunks. Gives its pass, and a future for the rest of its rows."""
    rest = asyncio.Future()

    async def select(query, ctx):
        for number in range(2100):
            yield {"id": f"old{number}"}
        for row in await rest:
            yield row

    async def stored():
        return len(await rig.store.find(TASKS)) == 2000

    rig.select = select
    await rig.load(LARGE)
    await rig.fire()
    running = rig.background()
    await until(stored)
    return running, rest


async def answer_anew(query, ctx):
    return rows(1200)


async def only_the_new_rows_ran(rig):
    run = await rig.run()
    assert (run.result, run.total) == ("Succeeded", 1200)
    assert sorted(rig.inputs) == list(range(1200))
    assert len(await rig.store.find(TASKS)) == 1200


async def test_no_task_of_a_large_fan_out_exists_until_all_do(rig):
    running, rest = await half_way(rig)
    await rig.settle(tide=await rig.join())
    run = await rig.run()
    assert (run.state, rig.calls, await rig.tasks()) == ("pending", [], [])
    assert await rig.tide.ledger.task(f"{run.id}.0") is None
    rest.set_result([{"id": "last"}])
    await running
    await rig.settle()
    assert rig.inputs == [*(f"old{number}" for number in range(2100)), "last"]


async def test_a_large_fan_out_that_fails_half_way_starts_over(rig):
    running, rest = await half_way(rig)
    rest.set_exception(ConnectionError("cut"))
    await running
    rig.select = answer_anew
    await rig.follow("1s")
    await only_the_new_rows_ran(rig)


async def test_a_large_fan_out_that_loses_its_engine_starts_over(rig):
    _, rest = await half_way(rig)
    await rig.restart()
    rest.cancel()
    rig.select = answer_anew
    await rig.follow("30s")
    await only_the_new_rows_ran(rig)


async def test_a_large_fan_out_that_was_taken_over_cannot_add_its_rows(rig):
    running, rest = await half_way(rig)
    rig.select = answer_anew
    await rig.settle("31s", tide=await rig.join())
    rest.set_result({"id": f"late{number}"} for number in range(1500))
    await running
    await only_the_new_rows_ran(rig)


async def test_a_large_fan_out_that_is_cancelled_leaves_nothing_and_can_be_retried(rig):
    running, _ = await half_way(rig)
    run = await rig.tide.cancel((await rig.run()).id, now=rig.now)
    await running
    assert (run.state, run.result, await rig.store.find(TASKS)) == ("skipped", "Cancelled", [])
    rig.select = answer_anew
    await rig.tide.retry_run(run.id, now=rig.now)
    await rig.settle()
    await only_the_new_rows_ran(rig)


async def test_a_repeated_unit_in_a_later_chunk_runs_nothing(rig):
    running, rest = await half_way(rig)
    rest.set_result([{"id": "old0"}])
    await running
    await rig.settle()
    assert (await rig.results(), rig.calls, await rig.store.find(TASKS)) == (["Skipped"], [], [])


async def test_a_selection_that_is_edited_away_half_way_leaves_one_task(rig):
    running, rest = await half_way(rig)
    rest.set_exception(ConnectionError("cut"))
    await running
    await rig.load(reflex("a", MANUAL, input="plain"))
    await rig.follow("1s")
    assert (rig.inputs, len(await rig.store.find(TASKS))) == (["plain"], 1)


@pytest.mark.parametrize("applied", [False, True], ids=["refused", "answer lost"])
@pytest.mark.parametrize("size", [1000, 200], ids=["a chunk", "the last rows"])
async def test_a_large_fan_out_survives_a_failed_commit(rig, applied, size):
    rig.select = answer_anew
    await rig.load(LARGE)
    await rig.fire()
    rig.tide.link.fail_commit(applied=applied, when=lambda changes: len(changes.inserts.get(TASKS, ())) == size)
    with refused("store"):
        await rig.advance()
    while (await rig.run()).state != "settled":
        await rig.advance("1s")
    await only_the_new_rows_ran(rig)
    assert {call.ctx.attempt for call in rig.calls} == {1}
