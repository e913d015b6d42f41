from datetime import timedelta

from tests.core.engine.harness import START, reflex


def digest(**coalesce):
    return reflex(input="${facts.map(f, f.payload)}", policy={"coalesce": {"window": "1m", **coalesce}})


async def test_facts_within_the_window_share_a_run_oldest_first(rig):
    await rig.load(digest())
    for number in range(4):
        await rig.send(number)
        await rig.follow("20s")
        await rig.restart()
    await rig.follow("1m")
    assert rig.inputs == [[0, 1, 2], [3]]
    assert [call.ctx.now - START for call in rig.calls] == [timedelta(minutes=1), timedelta(minutes=2)]
    assert [fact.payload for fact in await rig.tide.ledger.facts(reflex_id="a")] == [3, 2, 1, 0]


async def test_each_key_has_its_own_run(rig):
    await rig.load(digest(key="${fact.payload % 2}"))
    await rig.tide.ingest_many(rig.fact("go", number) for number in range(5))
    await rig.follow("1m")
    assert rig.inputs == [[0, 2, 4], [1, 3]]


async def test_a_fact_never_joins_a_run_that_has_started(rig):
    await rig.load(digest())
    await rig.send("first")
    await rig.advance()
    rig.skip("1m")
    await rig.begin()
    await rig.send("late", at=START)
    rig.handler = lambda call: None
    await rig.follow("1m")
    assert rig.inputs == [["first"], ["late"]]


async def test_a_fact_never_joins_a_cancelled_run(rig):
    await rig.load(digest())
    await rig.send("first")
    await rig.advance()
    await rig.tide.cancel((await rig.run()).id, now=rig.now)
    await rig.send("second")
    await rig.follow("1m")
    assert rig.inputs == [["second"]]


async def test_large_facts_are_split_between_runs_and_none_is_lost(rig):
    await rig.load(reflex(policy={"coalesce": {"window": "1m"}}))
    facts = await rig.tide.ingest_many([rig.fact("go", "x" * 10**6)] * 35)
    await rig.follow("1m")
    first, second = await rig.runs()
    assert [*first.fact_ids, *second.fact_ids] == [fact.id for fact in facts]


async def test_a_key_that_raises_skips_that_fact_alone(rig):
    await rig.load(digest(key="${fact.payload.user}"))
    await rig.send({})
    await rig.send({"user": 1})
    await rig.follow("1m")
    assert await rig.results() == ["Skipped", "Succeeded"]


async def test_firing_by_hand_needs_no_key(rig):
    await rig.load(digest(key="${fact.payload.user}"))
    await rig.fire()
    await rig.follow("1m")
    assert await rig.results() == ["Succeeded"]
