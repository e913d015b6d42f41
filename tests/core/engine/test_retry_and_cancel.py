import asyncio

import pytest

from tests.core.engine.harness import (
    EACH,
    MINUTELY,
    NO_RETRY,
    START,
    fail,
    ignore_cancellation,
    reflex,
    refused,
    rows,
    until,
)

UNKNOWN = "01900000-0000-7000-8000-000000000000"


def listening(result=None):
    return reflex(result or "any", {"fact": {"run": "a", "result": result}})


async def six_units_two_failed(rig, *others):
    rig.handler = lambda call: fail(call) if call.input in (1, 4) and call.ctx.attempt == 1 else None
    await rig.load(reflex(select=EACH, input="${row.id}", policy=NO_RETRY), *others)
    await rig.send(rows(6))
    await rig.settle()
    return await rig.run("a"), await rig.tide.ledger.tasks(state="failed")


async def test_two_tasks_retried_at_once_reopen_the_run_with_true_counts(rig):
    _, failed = await six_units_two_failed(rig, listening())
    engines = [rig.tide, await rig.join()]
    await asyncio.gather(*(tide.retry(task.id, now=rig.now) for tide, task in zip(engines, failed, strict=True)))
    run = await rig.run("a")
    assert (run.state, run.done, run.failed, run.settled_at) == ("fanned", 4, 0, None)
    await rig.settle()
    run = await rig.run("a")
    assert (run.result, run.done, len(rig.calls)) == ("Succeeded", 6, 9)
    assert len(await rig.facts("run")) == len(await rig.runs("any")) == 1


async def test_no_listener_wakes_twice_and_one_that_waits_for_success_wakes_then(rig):
    run, failed = await six_units_two_failed(rig, listening(), listening("Failed"), listening("Succeeded"))
    await rig.tide.retry(failed[0].id, now=rig.now)
    await rig.settle()
    assert await rig.runs("Succeeded") == []
    await rig.tide.retry_run(run.id, now=rig.now)
    await rig.settle()
    assert sorted(run.reflex_id for run in await rig.runs()) == ["Failed", "Succeeded", "a", "any"]


async def test_retry_gives_a_fresh_set_of_attempts_under_the_same_key(rig):
    rig.handler = fail
    await rig.load(reflex(policy={"retry": {"max": 1}}))
    await rig.send()
    await rig.follow("1h")
    await rig.tide.retry((await rig.task()).id, now=rig.now)
    await rig.follow("1h")
    assert [(call.ctx.attempt, (call.ctx.now - START).seconds) for call in rig.calls] == [
        (1, 0),
        (2, 60),
        (3, 3600),
        (4, 3660),
    ]
    assert len({call.ctx.task_key for call in rig.calls}) == 1


async def test_a_verb_under_a_once_key_is_carried_out_once(rig):
    rig.handler = fail
    await rig.load(reflex(policy=NO_RETRY))
    await rig.send()
    await rig.settle()
    run = await rig.run()
    rig.tide.link.fail_commit(applied=True)
    with refused("store"):
        await rig.tide.retry_run(run.id, now=rig.now, once="request")
    await rig.settle()
    await rig.restart()
    await rig.tide.retry_run(run.id, now=rig.now, once="request")
    await rig.settle()
    assert len(rig.calls) == 2


async def test_what_did_not_fail_or_does_not_exist_cannot_be_retried(rig):
    await rig.load(reflex())
    await rig.send()
    await rig.settle()
    tide, run = rig.tide, await rig.run()
    for code, verb, id in [
        ("invalid_request", tide.retry, f"{run.id}.0"),
        ("invalid_request", tide.retry_run, run.id),
        *(("not_found", tide.retry, id) for id in (f"{run.id}.1", f"{run.id}.²", run.id, "")),
        *(("not_found", verb, id) for verb in (tide.retry_run, tide.cancel) for id in (UNKNOWN, "\0")),
    ]:
        with refused(code):
            await verb(id, now=rig.now)
    assert await tide.cancel(run.id, now=rig.now) == run == await rig.run()


async def test_retry_run_reopens_a_skipped_run(rig):
    await rig.load(reflex(enabled=False, input="${fact.payload}"))
    await rig.send("kept")
    await rig.settle()
    await rig.load(reflex(input="${fact.payload}"))
    await rig.tide.retry_run((await rig.run()).id, now=rig.now)
    await rig.settle()
    assert (rig.inputs, await rig.results(), (await rig.run()).note) == (["kept"], ["Succeeded"], None)


async def test_retry_run_does_not_get_round_when(rig):
    await rig.load(reflex(when="fact.payload.amont > 100"))
    await rig.send({"amount": 5})
    await rig.send({"amount": 500})
    await rig.settle()
    await rig.load(reflex(when="fact.payload.amount > 100"))
    small, large = await rig.runs()
    with refused("invalid_request"):
        await rig.tide.retry_run(small.id, now=rig.now)
    await rig.tide.retry_run(large.id, now=rig.now)
    await rig.settle()
    assert await rig.results() == ["Skipped", "Succeeded"]


async def test_a_row_for_many_occurrences_cannot_be_retried(rig):
    await rig.load(reflex("a", MINUTELY, policy={"maxCatchUp": 1}))
    await rig.settle("5m")
    with refused("invalid_request", "backfill"):
        await rig.tide.retry_run((await rig.runs())[0].id, now=rig.now)


async def test_a_retried_task_goes_ahead_of_younger_ones_in_a_serial_line(rig):
    rig.handler = lambda call: fail(call) if (call.input, call.ctx.attempt) == ("old", 1) else None
    await rig.load(reflex(input="${fact.payload}", policy=NO_RETRY | {"order": "serial"}))
    await rig.send("old")
    await rig.settle()
    await rig.send("young")
    await rig.advance(limit=0)
    await rig.tide.retry_run((await rig.runs())[0].id, now=rig.now)
    await rig.settle()
    assert rig.inputs == ["old", "old", "young"]


async def test_cancel_stops_running_handlers_and_cancels_what_is_left(rig):
    await rig.load(reflex(select=EACH, policy={"concurrency": 3}), listening(), listening("Succeeded"))
    await rig.send(rows(5))
    running = await rig.begin(3)
    done, failing, stopped = rig.calls
    done.finish()
    failing.outcome.set_exception(RuntimeError())
    await until(lambda: rig.heard("task.done") and rig.heard("task.retrying"))
    run = await rig.tide.cancel((await rig.run()).id, now=rig.now)
    await running
    assert (run.state, run.result, run.done, run.failed, run.cancelled) == ("settled", "Cancelled", 1, 0, 4)
    assert (stopped.ctx.stopped, stopped.ctx.handing_over) == ("cancel", False)
    rig.handler = lambda call: None
    await rig.follow("1h")
    assert [call.ctx.reflex_id for call in rig.calls[3:]] == ["any"]
    await rig.tide.retry_run(run.id, now=rig.now)
    await rig.settle()
    assert ((await rig.run("a")).done, await rig.results("Succeeded")) == (5, ["Succeeded"])


@pytest.mark.parametrize("elsewhere", [False, True], ids=["here", "on another engine"])
async def test_a_cancelled_handler_cannot_speak_for_the_retry_that_follows(rig, elsewhere):
    await rig.load(reflex())
    await rig.send()
    rig.handler = ignore_cancellation
    first = rig.background()
    await until(lambda: rig.calls)
    tide, run = await rig.join() if elsewhere else rig.tide, await rig.run()
    await tide.cancel(run.id, now=rig.now)
    await tide.retry_run(run.id, now=rig.now)
    second = await rig.begin()
    rig.calls[0].finish("old")
    await first
    rig.calls[1].finish("new")
    await second
    assert (await rig.task()).output == "new"
