"""Claims, lost processes, and results that come too late."""

import asyncio
from datetime import timedelta

import pytest

from tests.core.engine.harness import EACH, START, fail, hold, reflex, refused, rows, until
from tide_core import TideError
from tide_core.store.tables import TASKS

LISTENER = reflex("listener", {"fact": {"run": "a"}})


async def test_a_lease_holds_until_it_lapses(rig):
    await rig.load(reflex())
    await rig.send()
    await rig.begin()
    await rig.restart(after="29s")
    rig.handler = lambda call: None
    assert not (await rig.advance()).moved
    assert await rig.tide.next_due(rig.now) == START + timedelta(seconds=30)
    assert (await rig.advance("1s")).reclaimed == 1
    assert [call.ctx.attempt for call in rig.calls] == [1, 2]
    assert rig.calls[0].ctx.task_key == rig.calls[1].ctx.task_key


async def test_a_handler_that_kills_its_process_fails_when_its_attempts_are_spent(rig):
    await rig.load(reflex())
    await rig.send()
    for _ in range(4):
        await rig.begin()
        await rig.restart(after="30s")
    await rig.settle()
    task = await rig.task()
    assert (task.state, task.attempt, len(rig.calls), await rig.results()) == ("failed", 4, 4, ["Failed"])
    assert "lost" in task.error


@pytest.mark.parametrize("outcome", ["done", "failed"])
async def test_a_result_under_a_superseded_token_is_dropped(rig, outcome):
    await rig.load(reflex())
    await rig.send()
    stuck = await rig.begin()
    rig.skip("31s")
    other = await rig.begin(tide=await rig.join())
    a, b = rig.calls
    a.ctx.emit({"kind": "signal", "name": "from a"})
    a.finish("from a") if outcome == "done" else a.outcome.set_exception(RuntimeError())
    await stuck
    assert (await rig.task()).state == "claimed"
    b.finish("from b")
    await other
    task = await rig.task()
    assert (task.output, task.attempt, len(await rig.facts()), (await rig.run()).done) == ("from b", 2, 1, 1)


async def test_a_late_result_counts_if_nobody_took_the_task(rig):
    await rig.load(reflex(policy={"timeout": "0s"}))
    await rig.send()
    running = await rig.begin()
    await rig.join(exclusive=True)
    rig.skip("1h")
    rig.calls[0].finish("late")
    await running
    assert (await rig.task()).output == "late"


async def test_an_engine_never_reclaims_what_it_is_still_running(rig):
    await rig.load(reflex())
    await rig.send()
    await rig.begin()
    await rig.engine().load([reflex(params={"edited": 1})], at=rig.now)
    await rig.load(reflex())
    await asyncio.wait_for(rig.settle("1h"), 10)
    assert (len(rig.calls), (await rig.task()).attempt) == (1, 1)


async def test_the_last_two_tasks_finish_at_once_on_two_engines(rig):
    rig.handler = hold
    await rig.load(reflex(select=EACH), LISTENER)
    await rig.send(rows(2))
    first = asyncio.create_task(rig.advance(limit=1))
    await until(lambda: rig.calls)
    second = await rig.begin(tide=await rig.join())
    rig.handler = lambda call: None
    for call in rig.calls:
        call.finish()
    await asyncio.gather(first, second)
    await rig.settle()
    assert [fact.stats["done"] for fact in await rig.facts("run")] == [2]
    assert await rig.results() == ["Succeeded"] * 2


async def test_engines_that_advance_at_once_never_repeat_each_other(rig):
    await rig.load(
        reflex(input="${fact.payload}"), reflex("b", {"interval": {"every": "1s"}}, input="${occurrence.key}")
    )
    engines = [await rig.join() for _ in range(4)]
    for step in range(5):
        await rig.tide.ingest_many(rig.fact("go", step * 20 + number) for number in range(20))
        rig.skip("1s")
        await asyncio.gather(*(rig.advance(tide=tide, limit=7) for tide in engines))
    await rig.settle()
    assert len(rig.inputs) == len(set(rig.inputs)) == 105


async def test_resumable_work_goes_on_with_the_same_attempt(rig):
    await rig.load(reflex(effect="job", policy={"timeout": "0s", "retry": {"max": 0}}))
    await rig.send()
    for _ in range(3):
        await rig.begin()
        await rig.restart(after="30s")
    rig.handler = lambda call: None
    await rig.settle()
    assert [call.ctx.attempt for call in rig.calls] == [1] * 4
    assert await rig.results() == ["Succeeded"]


async def test_resumable_work_keeps_its_deadline(rig):
    await rig.load(reflex(effect="job", policy={"timeout": "1h"}))
    await rig.send()
    await rig.begin()
    await rig.restart(after="1h")
    await rig.advance()
    task = await rig.task()
    assert (task.state, task.attempt, task.error) == ("retrying", 1, "timed out after 1h")
    assert rig.calls[-1].ctx.stopped == "timeout"
    rig.handler = lambda call: asyncio.sleep(0.01)
    await rig.follow("1m")
    assert await rig.results() == ["Succeeded"]


async def test_a_new_exclusive_engine_resumes_at_once_but_waits_for_other_leases(rig):
    await rig.load(reflex(), reflex("job", effect="job"))
    await rig.send()
    await rig.begin(2)
    await rig.restart(exclusive=True)
    await rig.begin(1)
    assert rig.calls[-1].ctx.reflex_id == "job"


@pytest.mark.parametrize("applied", [False, True], ids=["refused", "answer lost"])
async def test_a_claim_whose_commit_fails_runs_nothing_and_costs_no_attempt(rig, applied):
    await rig.load(reflex())
    await rig.send()
    rig.tide.link.fail_commit(applied=applied)
    with refused("store"):
        await rig.advance()
    assert rig.calls == []
    await rig.settle()
    assert [call.ctx.attempt for call in rig.calls] == [1]


@pytest.mark.parametrize("applied", [False, True], ids=["refused", "answer lost"])
@pytest.mark.parametrize("handler", [lambda call: None, fail], ids=["done", "failed"])
async def test_a_result_whose_commit_fails_is_recorded_once(rig, applied, handler):
    rig.handler = lambda call: handler(call) if call.ctx.reflex_id == "a" else None
    await rig.load(reflex(then=[{"emit": {"signal": "next"}}], policy={"retry": {"max": 0}}), LISTENER)
    await rig.send()
    rig.tide.link.fail_commit(applied=applied, when=lambda changes: TASKS in changes.updates)
    with refused("store"):
        await rig.advance()
    assert len(await rig.facts("run")) == applied
    await rig.settle("1h")
    run = await rig.run("a")
    assert [call.ctx.reflex_id for call in rig.calls] == ["a", "listener"]
    assert (run.done + run.failed, len(await rig.facts("signal"))) == (1, 1 + run.done)


async def test_a_claim_whose_payload_cannot_be_read_is_handed_back(rig):
    async def unreadable(proceed, *args):
        del rig.tide.link.around["get"]
        raise TideError("store", "the connection was lost")

    await rig.load(reflex(input="${fact.payload}"))
    await rig.send("kept")
    await rig.advance(limit=0)
    rig.tide.link.around["get"] = unreadable
    await rig.settle()
    assert [(call.input, call.ctx.attempt) for call in rig.calls] == [("kept", 1)]
