"""A driver moves work by itself."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from tests.core.engine.harness import EACH, MINUTELY, START, fail, hold, ignore_cancellation, on, reflex, rows, until
from tide_core import Driver, Retention
from tide_core.store.tables import TASKS

pytestmark = pytest.mark.usefixtures("no_janitor")


async def test_wake_returns_when_a_whole_chain_has_run(rig):
    rig.handler = lambda call: asyncio.sleep(0.001)
    await rig.load(
        reflex(select=EACH, then=[{"emit": {"signal": "next", "dedupeKey": "${row.id}"}}]),
        reflex("b", on("next")),
        reflex("c", {"fact": {"run": "b"}}),
    )
    driver = await rig.drive()
    fact = await driver.ingest({"kind": "signal", "name": "go", "payload": rows(3)})
    await driver.fire("c")
    await driver.wake()
    assert (fact.at, await rig.results()) == (START, ["Succeeded"] * 8)


async def test_it_keeps_real_time_by_default(rig, monkeypatch):
    monkeypatch.setattr("tide_core.driver.LONGEST_SLEEP", 3600)
    rig.now = datetime.now(UTC)
    await rig.load(reflex())
    async with Driver(rig.tide) as driver:
        fact = await driver.ingest(rig.fact(notBefore=datetime.now(UTC) + timedelta(milliseconds=100)))
        await until(lambda: rig.calls)
    assert rig.calls[0].ctx.now >= fact.not_before


async def test_it_follows_every_kind_of_timer(rig):
    rig.handler = lambda call: fail(call) if (call.ctx.reflex_id, call.ctx.attempt) == ("retry", 1) else None
    await rig.load(
        reflex("delayed", on("later")),
        reflex("retry", policy={"retry": {"base": "20s"}}),
        reflex("window", policy={"coalesce": {"window": "30s"}}),
        reflex("rate", select=EACH, policy={"rateLimit": {"count": 1, "per": "40s"}}),
        reflex("silent", on("never"), policy={"staleAfter": "50s"}),
        reflex("stale", on("tide.stale")),
        reflex("tick", MINUTELY),
    )
    driver = await rig.drive()
    await driver.ingest_many([rig.fact("go", rows(2)), rig.fact("later", notBefore=START + timedelta(seconds=10))])
    await driver.wake()
    for id in ("delayed", "retry", "window", "rate", "stale", "tick"):
        rig.events.clear()
        rig.skip("10s")
        assert [event.reflex_id for event in await until(lambda: rig.heard("run.settled"))] == [id]


async def test_an_idle_driver_leaves_the_store_alone(rig):
    rig.handler = fail
    await rig.load(reflex(select=EACH, policy={"order": "serial"}), reflex("tick", MINUTELY))
    driver = await rig.drive()
    await driver.ingest(rig.fact("go", rows(2)))
    await driver.wake()
    rig.tide.link.trips.clear()
    await asyncio.sleep(0.05)
    assert len(rig.tide.link.trips) <= 1  # it looks once when its listener has connected


async def test_it_hears_of_facts_and_verbs_from_another_engine(rig):
    rig.handler = hold
    await rig.load(reflex())
    await (await rig.drive()).wake()
    other = await rig.join()
    await other.ingest(rig.fact())
    (call,) = await until(lambda: rig.calls)
    await other.cancel(call.ctx.run_id, now=rig.now)
    await until(lambda: call.ended)
    await other.retry_run(call.ctx.run_id, now=rig.now)
    await until(lambda: rig.running)
    assert call.ctx.stopped == "cancel"


async def test_a_run_that_another_driver_replaces_is_stopped(rig):
    rig.handler = hold
    await rig.load(reflex(policy={"overlap": "replace"}))
    await (await rig.drive()).fire("a")
    (call,) = await until(lambda: rig.calls)
    second = await rig.drive(await rig.join())
    await second.wake()
    await asyncio.sleep(0.05)  # the notice of its load has come and gone
    await second.fire("a")
    await until(lambda: call.ended)


async def test_a_load_wakes_it(rig):
    await rig.send()
    driver = await rig.drive()
    await driver.wake()
    await rig.load(reflex())
    await until(lambda: rig.calls)
    assert not driver.fenced.is_set()


async def test_the_janitor_finds_what_no_notice_told_of_and_sweeps(rig, monkeypatch):
    monkeypatch.setattr("tide_core.driver.JANITOR_SECONDS", 0.01)
    monkeypatch.setattr("tide_core.driver.SWEEP_SECONDS", 0.01)
    rig.tide.link.around["listen"] = lambda proceed, heard: asyncio.Future()
    await rig.load(reflex())
    await (await rig.drive(retention=Retention(runs="1h"))).wake()
    await rig.engine().ingest(rig.fact())
    await until(lambda: rig.heard("run.settled"))
    rig.skip("61m")

    async def swept():
        return not await rig.runs()

    await until(swept)
    assert len(await rig.facts()) == 1


async def test_it_renews_the_leases_of_attempts_and_selections(rig):
    async def renewed():
        return {(await rig.task("a")).due, (await rig.run("b")).due} == {rig.now + timedelta(seconds=30)}

    rig.handler, rig.select = hold, lambda query, ctx: asyncio.Future()
    await rig.load(reflex(), reflex("b", select=EACH))
    await (await rig.drive()).ingest(rig.fact())
    other = await rig.join()
    for _ in range(5):
        rig.skip("20s")
        await until(renewed)
        assert not (await rig.advance(tide=other)).moved


async def test_through_an_outage_longer_than_the_lease_nothing_runs_twice(rig):
    rig.handler = hold
    await rig.load(reflex(select=EACH))
    driver, link = await rig.drive(), rig.tide.link
    await driver.ingest(rig.fact("go", rows(2)))
    await until(lambda: len(rig.calls) == 2)
    link.down = True
    link.trips.clear()
    rig.calls[0].finish("during")
    rig.skip("1h")
    await until(lambda: len(link.trips) > 2)
    link.down = False
    await until(lambda: rig.heard("task.done"))
    rig.calls[1].finish("after")
    await driver.wake()
    assert [(task.output, task.attempt) for task in await rig.tasks()] == [("during", 1), ("after", 1)]


@pytest.mark.parametrize("commit", ["inserts", "updates"], ids=["the claim", "the result"])
async def test_a_commit_whose_answer_is_lost_runs_the_task_once(rig, commit):
    await rig.load(reflex())
    await rig.send()
    rig.tide.link.fail_commit(applied=True, when=lambda changes: TASKS in getattr(changes, commit))
    await (await rig.drive()).wake()
    assert ([call.ctx.attempt for call in rig.calls], await rig.results()) == ([1], ["Succeeded"])
    assert not rig.tide.link.around


async def test_slow_handlers_and_selections_delay_nobody(rig):
    rig.handler = lambda call: None if call.input == "quick" else hold(call)
    rig.select = lambda query, ctx: asyncio.Future()
    await rig.load(reflex(), reflex("selecting", select=EACH), reflex("b", on("other"), input="quick"))
    driver = await rig.drive(max_attempts=8)
    await driver.ingest_many([rig.fact()] * 100)
    await driver.ingest_many([rig.fact("other")] * 20)
    await until(lambda: len(rig.heard("run.settled")) == 20)


async def test_a_tenant_cannot_take_every_slot(rig):
    rig.handler = lambda call: hold(call) if call.ctx.identity else None
    await rig.load(*(reflex(f"busy{number}", identity="busy") for number in range(20)), reflex())
    driver = await rig.drive(max_attempts=8)
    await driver.ingest_many([rig.fact()] * 5, identity="busy")
    await driver.ingest(rig.fact())
    await until(lambda: rig.heard("run.settled"))
    assert 4 <= len(rig.running) < 8


async def test_attempts_are_bounded_and_resumable_ones_do_not_count(rig):
    rig.handler = hold
    await rig.load(*(reflex(id, identity=id) for id in "abcdef"), reflex("job", effect="job"))
    driver = await rig.drive(max_attempts=4)
    for identity in [*"abcdef", None]:
        await driver.ingest_many([rig.fact()] * 10, identity=identity)
    await until(lambda: len(rig.calls) == 14)
    assert len(await rig.tide.ledger.tasks(state="claimed")) == 14
    rig.handler = lambda call: None
    for call in rig.calls[:]:
        call.finish()
    await driver.wake()
    assert await rig.results() == ["Succeeded"] * 70


async def test_a_handler_that_ignores_cancellation_gives_up_its_slot_and_its_say(rig, impatient):
    rig.handler = lambda call: ignore_cancellation(call) if call.input == 0 else None
    await rig.load(reflex(select=EACH, input="${row.id}", policy={"timeout": "50ms", "retry": {"max": 0}}))
    driver = await rig.drive(max_attempts=1)
    await driver.ingest(rig.fact("go", rows(2)))
    await driver.wake()
    rig.calls[0].finish("too late")
    await until(lambda: not rig.running)
    await driver.wake()
    assert [(task.state, task.output) for task in await rig.tasks()] == [("failed", None), ("done", None)]
