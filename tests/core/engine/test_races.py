"""An engine decides from memory, and ahead of its last commit. Another engine writes at the worst moment."""

import asyncio
import time

from tests.core.engine.harness import EACH, hold, reflex, refused, rows, until
from tide_core import ids
from tide_core.store.port import Conflict
from tide_core.store.tables import RUNS


async def test_a_decision_that_builds_on_a_lost_one_is_not_committed(rig, no_janitor):
    rig.handler = hold
    await rig.load(reflex())
    other = await rig.join()
    rig.tide.link.around["listen"] = lambda proceed, heard: asyncio.Future()
    driver = await rig.drive()
    await driver.wake()
    await driver.ingest(rig.fact())
    (call,) = await until(lambda: rig.calls)
    rig.handler = lambda call: None
    begun, go_on = rig.tide.link.stall("commit")
    ingesting = asyncio.create_task(driver.ingest(rig.fact()))
    await begun.wait()
    call.finish()
    await other.cancel(call.ctx.run_id, now=rig.now)
    await asyncio.sleep(0.01)  # the result is decided on, behind the ingest
    go_on.set()
    await ingesting
    await driver.wake()
    assert await rig.results() == ["Cancelled", "Succeeded"]


async def test_open_work_that_changes_while_it_is_read_is_read_again(rig):
    await rig.load(reflex())
    other = rig.engine()
    begun, go_on = other.link.stall("open_work")
    reading = rig.background(other)
    await begun.wait()
    await rig.load(reflex("new"))
    await rig.send()
    await rig.advance(limit=0)
    go_on.set()
    with refused("fenced"):
        await reading


async def test_a_selection_that_is_under_way_is_not_started_again_after_a_conflict(rig):
    asked = []
    rig.select = lambda query, ctx: asked.append(query) or asyncio.Future()
    await rig.load(reflex(select=EACH))
    await rig.send()
    rig.background()
    await until(lambda: asked)
    await rig.engine().load([reflex(select=EACH, enabled=False)], at=rig.now)
    await rig.load(reflex(select=EACH))
    await asyncio.wait_for(rig.settle("1h"), 10)
    assert len(asked) == 1


async def test_a_large_fan_out_that_loses_a_race_at_its_last_commit_runs_every_row_once(rig):
    async def lose(proceed, changes):
        if not any(run.state == "fanned" for run in changes.updates.get(RUNS, ())):
            return await proceed()
        del rig.tide.link.around["commit"]
        raise Conflict

    await rig.load(reflex(select=EACH, input="${row.id}"))
    await rig.send(rows(1100))
    rig.tide.link.around["commit"] = lose
    await rig.settle()
    assert (sorted(rig.inputs), rig.tide.link.around) == (list(range(1100)), {})


async def test_runs_keep_their_order_when_the_next_process_has_a_slower_clock(rig, monkeypatch):
    await rig.load(reflex(input="${fact.payload}", policy={"order": "serial"}))
    await rig.send("first")
    with monkeypatch.context() as fast:
        ahead = time.time_ns() + 60 * 10**9
        fast.setattr(time, "time_ns", lambda: ahead)
        await rig.advance(limit=0)
    ids._source.__init__()  # as in a new process
    await rig.restart()
    await rig.send("second")
    await rig.settle()
    ids._source.__init__()
    assert rig.inputs == ["first", "second"]
