from tests.core.engine.harness import EACH, START, fail, on, reflex, refused, rows


def kinds(rig):
    heard = [event.kind for event in rig.events if event.kind != "task.started"]
    rig.events.clear()
    return heard


async def test_facts(rig):
    await rig.load(reflex(enabled=False))
    for _ in range(2):
        await rig.send(name="unwatched", dedupeKey="k")
    await rig.tide.ingest(rig.fact(), depth=99)
    await rig.send()
    assert kinds(rig) == ["fact.ingested", "fact.deduped", "fact.ingested", "fact.ingested"]
    await rig.settle()
    assert sorted(kinds(rig)) == ["fact.parked", "fact.unmatched", "run.skipped"]


async def test_the_life_of_a_run(rig):
    async def select(query, ctx):
        return fail(query) if ctx.now == START else query

    rig.select, rig.handler = select, fail
    await rig.load(reflex(select=EACH, policy={"retry": {"max": 2}}))
    await rig.send(rows(1))
    await rig.follow("1s")
    assert kinds(rig) == ["fact.ingested", "run.created", "run.deferred", "task.retrying"]
    rig.skip("1m")
    await rig.begin()
    await rig.restart(after="30s")
    rig.handler = fail
    await rig.settle()
    assert kinds(rig) == ["task.reclaimed", "task.failed", "run.settled"]
    rig.handler = lambda call: None
    await rig.tide.retry_run((await rig.run()).id, now=rig.now)
    await rig.settle()
    assert [(event.reflex_id, event.run) for event in rig.heard("run.settled")] == [("a", await rig.run())]
    assert kinds(rig) == ["task.done", "run.settled"]


async def test_nothing_is_heard_of_a_commit_that_failed(rig):
    await rig.load(reflex())
    await rig.send()
    rig.tide.link.fail_commit(applied=False)
    with refused("store"):
        await rig.advance()
    assert kinds(rig) == ["fact.ingested"]
    await rig.settle()
    assert [event.run.id for event in rig.heard("run.created")] == [(await rig.run()).id]


async def test_a_listener_that_raises_harms_nothing(rig):
    rig.configure(on_event=fail)
    await rig.load(reflex(then=[{"emit": {"signal": "next"}}]), reflex("b", on("next")))
    await rig.send()
    await rig.settle()
    assert await rig.results() == ["Succeeded"] * 2
