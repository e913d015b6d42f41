"""Noticing what stopped firing or failed, and the `tide.*` signals."""

from datetime import timedelta

import pytest

from tests.core.engine.harness import EACH, MINUTELY, NO_RETRY, START, fail, on, reflex

WATCHED = reflex(policy={"staleAfter": "1h"})
SIGNALS = ["tide.stale", "tide.failed", "tide.parked"]


def pager(id="pager", **rest):
    return reflex(id, on(SIGNALS), input={"name": "${fact.name}", "about": "${fact.payload}"}, **rest)


def pages(rig):
    return [call for call in rig.calls if call.ctx.reflex_id.startswith("pager")]


def told(rig):
    return [event.kind for event in rig.events if event.kind.startswith("reflex.")]


async def test_a_reflex_that_never_fired_is_stale_from_its_arming_once_an_episode(rig):
    await rig.load(WATCHED, pager())
    for _ in range(4):
        await rig.follow("40m")
        await rig.restart()
    (page,) = pages(rig)
    assert (page.ctx.now, page.input["name"], told(rig)) == (START + timedelta(hours=1), "tide.stale", ["reflex.stale"])
    assert page.input["about"].keys() == {"reflex", "runId", "reason", "message"}
    assert (await rig.tide.standings(["a"]))["a"].stale
    await rig.send()
    await rig.follow("59m")
    assert (told(rig)[1:], (await rig.tide.standings(["a"]))["a"].stale) == (["reflex.live"], False)
    await rig.follow("1m")
    assert len(pages(rig)) == 2


async def test_a_reflex_that_keeps_firing_is_never_stale(rig):
    await rig.load(reflex("a", MINUTELY, policy={"staleAfter": "61s"}))
    await rig.follow("10m")
    assert told(rig) == []


@pytest.mark.parametrize("broken", [{"when": "fact.payload.missing"}, {"select": EACH}], ids=["when", "select"])
async def test_skipped_runs_do_not_count(rig, broken):
    await rig.load(WATCHED | broken)
    for _ in range(3):
        await rig.send()
        await rig.follow("20m")
    assert (await rig.results(), told(rig)) == (["Skipped"] * 3, ["reflex.stale"])


async def test_firing_by_hand_does_not_count(rig):
    await rig.load(WATCHED)
    await rig.follow("30m")
    await rig.fire()
    await rig.follow("30m")
    assert told(rig) == ["reflex.stale"]


async def test_time_spent_disabled_does_not_count(rig):
    await rig.load(WATCHED | {"enabled": False})
    await rig.follow("1d")
    await rig.load(WATCHED)
    await rig.follow("59m")
    assert told(rig) == []
    await rig.follow("1m")
    assert told(rig) == ["reflex.stale"]


async def test_a_fact_that_waited_through_an_outage_keeps_its_reflex_live(rig):
    await rig.load(WATCHED)
    await rig.tide.ingest_many([*[rig.fact("unwatched")] * 1500, rig.fact()])
    await rig.settle("2h")
    assert told(rig) == []


async def test_another_tenant_s_standing_backlog_does_not_silence_the_alarm(rig):
    await rig.load(WATCHED, reflex("busy", identity="busy", when="false"))
    rig.skip("2h")
    for _ in range(3):
        await rig.tide.ingest_many([rig.fact()] * 1100, identity="busy")
        await rig.advance("1m")
    assert told(rig) == ["reflex.stale"]


async def test_the_signal_stays_within_the_reflex_s_identity(rig):
    await rig.load(
        WATCHED | {"identity": "acme"}, pager(), *(pager(f"pager {id}", identity=id) for id in ("acme", "b"))
    )
    await rig.follow("2h")
    assert [page.ctx.reflex_id for page in pages(rig)] == ["pager acme"]


@pytest.mark.parametrize("broken", [{"policy": NO_RETRY}, {"when": "fact.payload.missing"}, {"select": EACH}])
async def test_a_run_that_failed_or_was_skipped_for_an_error_raises_tide_failed(rig, broken):
    rig.handler = lambda call: fail(call) if call.ctx.reflex_id == "a" else None
    await rig.load(reflex(**broken), reflex("off", enabled=False), pager())
    await rig.send()
    await rig.follow("1h")
    (page,) = pages(rig)
    about = page.input["about"]
    assert (page.input["name"], about["reflex"], about["runId"]) == ("tide.failed", "a", (await rig.run("a")).id)


async def test_a_run_that_is_deferred_for_15_minutes_raises_it_once(rig):
    rig.select = lambda query, ctx: fail(query)
    await rig.load(reflex(select=EACH), pager())
    await rig.send()
    await rig.follow("14m59s")
    assert pages(rig) == []
    for _ in range(2):
        await rig.restart()
        await rig.follow("2m")
        (page,) = pages(rig)
    assert "boom" in page.input["about"]["message"]


async def test_a_runaway_chain_raises_tide_parked_once(rig):
    rig.configure(max_chain_depth=2)
    await rig.load(reflex(when="true", then=[{"emit": {"signal": "go"}}] * 2), pager())
    await rig.send()
    await rig.settle()
    (page,) = pages(rig)
    assert (page.input["name"], page.input["about"]["reflex"]) == ("tide.parked", "a")


async def test_a_failure_at_the_deepest_level_is_still_told(rig):
    rig.configure(max_chain_depth=0)
    await rig.load(reflex(when="fact.payload.missing"), pager())
    await rig.send()
    await rig.settle()
    assert [page.input["name"] for page in pages(rig)] == ["tide.failed"]


async def test_a_chain_that_a_signal_began_raises_none(rig):
    rig.handler = lambda call: None if call.ctx.reflex_id == "pager relay" else fail(call)
    relay = pager("pager relay", then=[{"emit": {"signal": "sms"}}])
    await rig.load(reflex(policy=NO_RETRY), pager(policy=NO_RETRY), relay, reflex("sms", on("sms"), policy=NO_RETRY))
    await rig.send()
    await rig.follow("1h")
    assert sorted(call.ctx.reflex_id for call in rig.calls) == ["a", "pager", "pager relay", "sms"]
