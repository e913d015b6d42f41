"""A store has one current set of reflexes, and may have one exclusive engine."""

from tests.core.engine.harness import MINUTELY, reflex, refused


async def test_a_replica_with_an_old_set_consumes_nothing_until_it_loads_again(rig):
    await rig.load(reflex(), reflex("tick", MINUTELY))
    old = await rig.join()
    await rig.advance(tide=old)
    await rig.load(reflex(), reflex("tick", MINUTELY), reflex("new"))
    await old.ingest(rig.fact())
    with refused("fenced"):
        await rig.advance("1m", tide=old)
    assert ([fact.state for fact in await old.ledger.facts()], await rig.runs()) == (["pending"], [])
    assert await old.next_due(rig.now) is None
    await old.load(rig.documents, at=rig.now)
    await rig.settle(tide=old)
    assert sorted(run.reflex_id for run in await rig.runs()) == ["a", "new", "tick"]


async def test_a_fenced_engine_claims_nothing_and_its_verbs_are_refused(rig):
    await rig.load(reflex())
    await rig.send()
    await rig.advance(limit=0)
    await rig.engine().load([reflex(enabled=False)], at=rig.now)
    run = await rig.run()
    for call in (
        rig.advance,
        lambda: rig.tide.cancel(run.id, now=rig.now),
        lambda: rig.tide.retry_run(run.id, now=rig.now),
    ):
        with refused("fenced"):
            await call()
    assert (await rig.task()).state == "pending"


async def test_an_exclusive_engine_shuts_out_all_others_for_good(rig):
    await rig.load(reflex())
    shared, first = rig.tide, await rig.join(exclusive=True)
    second = await rig.join(exclusive=True)
    for tide in (shared, first, rig.engine()):
        with refused("fenced"):
            await tide.load(rig.documents, at=rig.now)
        with refused("fenced"):
            await rig.advance(tide=tide)
        assert await tide.ingest(rig.fact())
    await rig.settle(tide=second)
    assert [call.engine for call in rig.calls] == [second] * 3


async def test_a_decision_made_just_before_a_take_over_is_not_committed(rig):
    await rig.load(reflex())
    await rig.send()
    begun, go_on = rig.tide.link.stall("commit")
    running = rig.background()
    await begun.wait()
    await rig.join(exclusive=True)
    go_on.set()
    with refused("fenced"):
        await running
    assert (await rig.runs(), rig.calls, rig.heard("run.created")) == ([], [], [])


async def test_a_run_that_a_fenced_engine_settles_reaches_a_listener_it_never_knew(rig):
    await rig.load(reflex())
    await rig.send()
    running = await rig.begin()
    await (new := rig.engine()).load([reflex(), reflex("b", {"fact": {"run": "a"}})], at=rig.now)
    rig.handler = lambda call: None
    rig.calls[0].finish()
    await running
    await rig.settle(tide=new)
    assert await rig.results() == ["Succeeded"] * 2
