from datetime import timedelta

from tests.core.engine.harness import EACH, MINUTELY, NO_RETRY, START, fail, on, reflex, refused, rows
from tide_core import SweepReport
from tide_core.store.tables import TASKS


async def test_the_default_is_to_keep_everything(rig):
    await rig.load(reflex())
    await rig.send()
    await rig.settle()
    rig.skip("3650d")
    assert await rig.tide.sweep(rig.now) == SweepReport()
    with refused("invalid_request"):
        await rig.tide.sweep(rig.now, runs="a while")


async def test_each_horizon_counts_from_when_a_row_finished(rig):
    await rig.load(reflex(select=EACH))
    for _ in range(3):
        await rig.send(rows(2))
        await rig.follow("1d")
    assert await rig.tide.sweep(rig.now, tasks="36h") == SweepReport(tasks=4)
    assert await rig.tide.sweep(rig.now, runs="60h", facts="12h") == SweepReport(runs=1, facts=3)
    assert await rig.tide.sweep(rig.now, runs="12h") == SweepReport(runs=2, tasks=2)
    assert await rig.store.find(TASKS) == []


async def test_what_open_work_needs_stays(rig):
    rig.configure(max_chain_depth=0)
    rig.handler = lambda call: fail(call) if call.input == 1 and call.ctx.attempt == 1 else None
    await rig.load(
        reflex(select=EACH, input="${row.id + size(fact.payload) - 2}", policy={"retry": {"base": "1h"}}),
        reflex("digest", on("note"), input="${size(facts) * 100}", policy={"coalesce": {"window": "1h"}}),
    )
    await rig.tide.ingest_many([rig.fact("go", rows(2)), rig.fact("note"), rig.fact("note")])
    await rig.send(notBefore=START + timedelta(days=99))
    await rig.tide.ingest(rig.fact("parked"), depth=1)
    await rig.settle()
    await rig.send(name="not matched yet")
    rig.skip("30d")
    assert await rig.engine().sweep(rig.now, facts="0s", runs="0s", tasks="0s") == SweepReport()
    await rig.settle()
    assert sorted(rig.inputs) == [0, 1, 1, 200]


async def test_it_works_in_small_batches_and_gets_past_rows_that_must_stay(rig):
    sizes = []

    async def measure(proceed, changes):
        sizes.append(sum(map(len, changes.removals.values())))
        return await proceed()

    await rig.load(reflex())
    await rig.tide.ingest_many([rig.fact(notBefore=START + timedelta(days=99))] * 1100)
    await rig.tide.ingest_many([rig.fact()] * 1500)
    await rig.settle()
    rig.skip("2d")
    rig.tide.link.around["commit"] = measure
    assert await rig.tide.sweep(rig.now, facts="1d", runs="1d") == SweepReport(1500, 1500, 1500)
    assert max(sizes) <= 1000


async def test_facts_dated_in_the_future_do_not_stop_the_sweep(rig):
    await rig.load(reflex())
    await rig.tide.ingest_many([rig.fact("later", at=(then := START + timedelta(days=99)), notBefore=then)] * 1000)
    await rig.send()
    await rig.settle()
    rig.skip("2d")
    assert (await rig.tide.sweep(rig.now, facts="1d")).facts == 1


async def test_a_swept_occurrence_does_not_fire_again_even_if_the_clock_steps_back(rig):
    await rig.load(reflex("a", MINUTELY))
    await rig.follow("150s")
    await rig.tide.sweep(rig.now, runs="0s")
    await rig.restart()
    rig.now = START
    await rig.load()
    await rig.load(reflex("a", MINUTELY))
    await rig.follow("150s")
    assert (len(rig.calls), await rig.runs()) == (2, [])


async def test_a_run_whose_fact_or_tasks_were_swept_says_so_when_retried(rig):
    rig.handler = fail
    await rig.load(reflex(policy=NO_RETRY), reflex("b", MINUTELY, policy=NO_RETRY))
    await rig.send()
    await rig.follow("90s")
    for id, horizon in (("a", "facts"), ("b", "tasks")):
        await rig.tide.sweep(rig.now, **{horizon: "1s"})
        with refused("invalid_request", "swept"):
            await rig.tide.retry_run((await rig.run(id)).id, now=rig.now)
