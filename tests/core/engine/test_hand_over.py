"""A driver that stops, or is fenced."""

import asyncio

import pytest

from tests.core.engine.harness import EACH, fail, hold, ignore_cancellation, reflex, rows, until

pytestmark = pytest.mark.usefixtures("no_janitor")


async def busy(rig, document, **options):
    rig.handler = hold
    await rig.load(document)
    driver = await rig.drive(**options)
    await driver.ingest(rig.fact("go", rows(2)))
    await until(lambda: rig.calls)
    return driver


async def test_stop_lets_running_attempts_finish_and_starts_no_more(rig):
    driver = await busy(rig, reflex(select=EACH, policy={"concurrency": 1}), grace="1h")
    stopping = asyncio.create_task(driver.stop())
    assert await driver.ingest(rig.fact())
    assert not stopping.done()
    rig.calls[0].finish()
    await stopping
    assert [(task.state, task.attempt) for task in await rig.tasks()] == [("done", 1), ("pending", 0)]


async def test_after_the_grace_an_attempt_is_handed_over_without_waiting_for_its_lease(rig):
    driver = await busy(rig, reflex(), grace="10ms")
    await driver.stop()
    assert (rig.calls[0].ctx.stopped, rig.calls[0].ctx.handing_over) == ("shutdown", True)
    await rig.begin(tide=await rig.join())
    assert rig.calls[1].ctx.attempt == 2


async def test_resumable_work_is_handed_over_at_once_and_uncharged(rig):
    driver = await busy(rig, reflex(effect="job"), grace="1h")
    await rig.drive(await rig.join())
    await driver.stop()
    await until(lambda: len(rig.calls) == 2)
    assert (rig.calls[0].ctx.handing_over, rig.calls[1].ctx.attempt) == (True, 1)


async def test_a_selection_is_handed_over_at_once(rig):
    asked = []
    rig.select = lambda query, ctx: asked.append(query) or asyncio.Future()
    await rig.load(reflex(select=EACH))
    driver = await rig.drive(grace="1h")
    await driver.ingest(rig.fact("go", rows(2)))
    await until(lambda: asked)
    await driver.stop()
    del rig.select
    await rig.settle(tide=await rig.join())
    assert ((await rig.run()).done, rig.heard("run.deferred")) == (2, [])


async def test_stop_does_not_wait_for_a_handler_that_ignores_it(rig, impatient):
    await rig.load(reflex())
    await rig.send()
    rig.handler = ignore_cancellation
    driver = await rig.drive()
    await until(lambda: rig.calls)
    await driver.stop()
    assert rig.running


async def test_stop_hands_back_claims_that_it_has_not_started_uncharged(rig):
    await rig.load(reflex())
    await rig.send()
    begun, go_on = rig.tide.link.stall("commit")
    driver = await rig.drive(grace="1h")
    await begun.wait()
    asyncio.get_running_loop().call_later(0.01, go_on.set)
    await driver.stop()
    await rig.settle(tide=await rig.join())
    assert ([call.ctx.attempt for call in rig.calls], await rig.results()) == ([1], ["Succeeded"])


async def test_an_ingest_that_is_under_way_starts_nothing_once_stop_has_returned(rig):
    await rig.load(reflex())
    begun, go_on = rig.tide.link.stall("due_facts")
    rig.tide.link.around["listen"] = lambda proceed, heard: asyncio.Future()
    driver = await rig.drive()
    await begun.wait()
    ingesting = asyncio.create_task(driver.ingest(rig.fact()))
    await asyncio.sleep(0.01)
    asyncio.get_running_loop().call_later(0.01, go_on.set)
    await driver.stop()
    assert await ingesting
    await rig.settle(tide=await rig.join())
    assert ([call.ctx.attempt for call in rig.calls], await rig.results()) == ([1], ["Succeeded"])


async def test_a_driver_that_stops_leaves_its_timers_to_the_other(rig):
    rig.handler = fail
    await rig.load(reflex())
    other = await rig.drive(await rig.join())
    first = await rig.drive()
    await asyncio.gather(first.wake(), other.wake(), asyncio.sleep(0.1))  # both listen by now
    await first.ingest(rig.fact())
    await first.wake()
    await first.stop()
    rig.skip("1m")
    await until(lambda: len(rig.calls) == 2)


async def test_a_driver_can_be_started_again(rig):
    await rig.load(reflex())
    driver = await rig.drive()
    await driver.stop()
    async with driver:
        await driver.ingest(rig.fact())
        await driver.wake()
    assert await rig.results() == ["Succeeded"]


async def test_a_fenced_driver_hands_over_what_is_resumable_and_records_the_rest(rig):
    rig.configure(exclusive=True)
    rig.handler = hold
    await rig.load(reflex(), reflex("job", effect="job"))
    old = await rig.drive()
    await old.ingest(rig.fact())
    await until(lambda: len(rig.calls) == 2)
    plain, job = rig.calls
    new = await rig.drive(await rig.join(exclusive=True))
    await until(lambda: old.fenced.is_set() and job.ended and len(rig.calls) == 3)
    assert (job.ctx.stopped, job.ctx.handing_over, plain.ended) == ("fencing", True, False)
    assert (rig.calls[2].ctx.task_id, rig.calls[2].ctx.attempt) == (job.ctx.task_id, 1)
    rig.handler = lambda call: None
    await old.ingest(rig.fact())
    plain.finish("kept")
    rig.calls[2].finish()
    await until(lambda: len(rig.heard("run.settled")) == 4)
    assert (await rig.tasks("a"))[0].output == "kept"
    assert {call.engine for call in rig.calls[2:]} == {new.tide}


async def test_a_fenced_driver_goes_on_once_it_has_loaded_again(rig):
    await rig.load(reflex())
    driver = await rig.drive()
    await rig.engine().load([reflex("b")], at=rig.now)
    await until(driver.fenced.is_set)
    await driver.ingest(rig.fact())
    await driver.wake()
    assert rig.calls == []
    await rig.load(reflex("b"))
    await until(lambda: rig.calls and not driver.fenced.is_set())
