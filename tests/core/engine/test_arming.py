"""What a reflex owes across loads, restarts, pauses and edits."""

from datetime import datetime, timedelta

import pytest

from tests.core.engine.harness import MINUTELY, START, at, daily, reflex, refused

KEY = "${occurrence.key}"
HOUR = timedelta(hours=1)


async def test_occurrences_before_the_first_load_are_not_owed(rig):
    await rig.load(reflex("a", daily("11:00"), input=KEY))
    await rig.settle("22h59m")
    assert await rig.runs() == []
    await rig.settle("1m")
    assert rig.inputs == ["2026-03-03"]
    assert (await rig.run()).cause == "occurrence:2026-03-03"


async def test_a_fact_is_seen_unless_both_its_instants_lie_before_the_arming(rig):
    await rig.load()
    await rig.send("old", at=START - HOUR)
    await rig.send("old, and due early", at=START - 2 * HOUR, notBefore=START - HOUR)
    await rig.send("old, but due later", at=START - HOUR, notBefore=START + HOUR)
    await rig.send("at the arming")
    await rig.load(reflex(input="${fact.payload}"))
    await rig.settle("1h")
    assert sorted(rig.inputs) == ["at the arming", "old, but due later"]


async def test_facts_stored_before_the_first_load_wait_for_it(rig):
    await rig.send("early", at=START - HOUR)
    await rig.settle()
    await rig.load(reflex(input="${fact.payload}"))
    await rig.settle()
    assert rig.inputs == ["early"]


async def test_a_restart_is_not_a_new_arming(rig):
    await rig.load(reflex(input="${fact.payload}"))
    await rig.send("while down", at=START + HOUR)
    await rig.restart(after="2h")
    await rig.settle()
    assert rig.inputs == ["while down"]


async def test_a_one_shot_that_came_due_during_a_restart_runs_once(rig):
    await rig.load(reflex("a", {"clock": {"at": "2026-03-02T13:00", "timeZone": "UTC"}}, input=KEY))
    for _ in range(2):
        await rig.restart(after="3h")
        await rig.settle()
    assert rig.inputs == ["2026-03-02T13:00"]
    assert await rig.tide.next_due(rig.now) is None


@pytest.mark.parametrize("pause", [[reflex("a", MINUTELY, enabled=False)], []], ids=["disabled", "removed"])
@pytest.mark.parametrize("watched", [True, False], ids=["advancing", "down"])
async def test_a_pause_is_not_owed(rig, pause, watched):
    rig.now = at("2026-03-02 10:00:10")
    await rig.load(active := reflex("a", MINUTELY, input=KEY))
    rig.skip("10s")
    await rig.load(*pause)
    await (rig.follow("3m") if watched else rig.restart(after="3m"))
    await rig.load(active)
    assert await rig.tide.next_due(rig.now) == at("2026-03-02 10:04:00")
    await rig.follow("40s")
    assert rig.inputs == ["2026-03-02T10:04:00Z"]
    assert await rig.results() == ["Succeeded"]


async def test_a_reflex_that_comes_back_does_not_see_facts_of_its_absence(rig):
    await rig.load(reflex())
    await rig.load()
    await rig.send()
    rig.skip("1m")
    await rig.load(reflex())
    await rig.settle()
    assert await rig.runs() == []


async def test_a_changed_schedule_never_fires_for_its_past(rig):
    def weekly(day, time):
        return reflex("a", {"clock": {"every": "week", "day": day, "at": time, "timeZone": "UTC"}}, input=KEY)

    await rig.load(weekly("tue", "21:00"))
    await rig.follow("4d")
    await rig.load(weekly("wed", "23:00"))
    assert await rig.tide.next_due(rig.now) == at("2026-03-11 23:00:00")
    await rig.follow("6d")
    assert rig.inputs == ["2026-03-03", "2026-03-11"]


async def test_a_day_that_has_run_does_not_run_again_at_a_new_time(rig):
    await rig.load(reflex("a", daily("14:00"), input=KEY))
    await rig.follow("2h10m")
    await rig.load(reflex("a", daily("15:00"), input=KEY))
    assert (await rig.tide.standings(["a"]))["a"].next_run_at == at("2026-03-03 15:00:00")
    await rig.follow("1d1h")
    assert rig.inputs == ["2026-03-02", "2026-03-03"]
    assert len(await rig.runs()) == 2


async def test_a_day_does_not_run_twice_by_way_of_another_schedule(rig):
    await rig.load(reflex("a", daily("14:00"), input=KEY))
    await rig.follow("2h")
    await rig.load(reflex("a", MINUTELY, input=KEY))
    await rig.follow("1m")
    await rig.load(reflex("a", daily("15:00"), input=KEY))
    await rig.follow("2h")
    assert rig.inputs == ["2026-03-02", "2026-03-02T14:01:00Z"]


@pytest.mark.parametrize(
    "edit",
    [
        {"params": {"new": 1}},
        {"policy": {"jitter": "1s"}},
        {"trigger": daily("13:00", skipDates=["12-25"])},
    ],
    ids=["params", "policy", "skipDates"],
)
async def test_any_other_edit_loses_nothing_that_is_due(rig, edit):
    await rig.load(original := reflex("a", daily("13:00"), input=KEY))
    rig.skip("2d")
    await rig.load(original | edit)
    await rig.settle()
    assert rig.inputs == ["2026-03-02", "2026-03-03"]


@pytest.mark.parametrize(
    "after", [[reflex("a", daily("09:00"))], [reflex("a", MINUTELY, enabled=False)], []], ids=["edit", "off", "gone"]
)
async def test_what_an_old_schedule_still_owed_becomes_one_skipped_row(rig, after):
    await rig.load(reflex("a", MINUTELY))
    rig.skip("5m")
    await rig.load(*after)
    await rig.settle()
    run = await rig.run()
    assert (run.state, rig.calls) == ("skipped", [])
    assert "5 occurrences" in run.note


async def test_a_clock_that_steps_backwards_fires_nothing_twice(rig):
    await rig.load(active := reflex("a", MINUTELY, input=KEY))
    await rig.follow("3m")
    for reload in ([active], [active | {"enabled": False}], []):
        rig.now = START
        await rig.load(*reload)
        await rig.load(active)
        await rig.restart()
        await rig.follow("3m")
    await rig.follow("1m")
    assert rig.inputs == [f"2026-03-02T12:0{minute}:00Z" for minute in (1, 2, 3, 4)]
    assert len(await rig.runs()) == 4


async def test_skip_before_gives_up_older_occurrences_with_a_row_each(rig):
    await rig.load(reflex("a", MINUTELY))
    await rig.restart(after="3m", skip_before=at("2026-03-02 12:03:00"))
    await rig.settle()
    assert await rig.results() == ["Skipped", "Skipped", "Succeeded"]


async def test_a_naive_instant_is_refused_everywhere(rig):
    await rig.load(reflex("a", MINUTELY))
    await rig.settle("1m")
    tide, naive = rig.tide, datetime(2026, 3, 2, 13)  # noqa: DTZ001
    for call in (
        lambda: tide.load([], at=naive),
        lambda: tide.advance(now=naive),
        lambda: tide.next_due(naive),
        lambda: tide.fire("a", now=naive),
        lambda: tide.preview("a", now=naive),
        lambda: tide.sweep(naive, runs="1s"),
        lambda: tide.backfill("a", start=naive, end=rig.now, now=rig.now),
        lambda: tide.ledger.runs(since=naive),
    ):
        with refused("invalid_request"):
            await call()
    with refused("invalid_fact"):
        await rig.send(at=naive)
