"""Occurrences that are due together, late, jittered or on a skip date."""

from datetime import timedelta

import pytest

from tests.core.engine.harness import MINUTELY, START, at, daily, fail, reflex

KEY = "${occurrence.key}"
DAYS = [f"2026-03-0{day}" for day in range(2, 7)]


async def five_days_down(rig, **policy):
    await rig.load(reflex("a", daily("13:00"), input=KEY, policy=policy))
    await rig.restart(after="4d1h30m")


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
async def test_all_that_is_due_runs_one_after_another(rig, overlap):
    await five_days_down(rig, overlap=overlap)
    for day in DAYS:
        running = await rig.begin(1)
        await rig.settle()
        assert [call.input for call in rig.running] == [day]
        rig.calls[-1].finish()
        await running
    assert await rig.results() == ["Succeeded"] * 5


async def test_with_overlap_allowed_they_run_together(rig):
    await five_days_down(rig, overlap="allow")
    await rig.begin(5)
    assert rig.inputs == DAYS


async def test_a_failed_day_does_not_stop_the_next(rig):
    rig.handler = fail
    await five_days_down(rig, retry={"max": 0})
    await rig.settle()
    assert rig.inputs == DAYS


async def test_latest_runs_the_fifth_and_records_four_skips(rig):
    await five_days_down(rig, catchUp="latest")
    report = await rig.advance()
    assert (report.materialized, report.skipped_occurrences) == (1, 4)
    assert rig.inputs == DAYS[-1:]
    assert await rig.results() == ["Skipped"] * 4 + ["Succeeded"]
    assert all("latest" in run.note for run in (await rig.runs())[:4])


@pytest.mark.parametrize(
    ("policy", "ran"),
    [
        ({"catchUp": "skip"}, DAYS[-1:]),
        ({"catchUp": "skip", "lateAfter": "30m"}, DAYS[-1:]),
        ({"catchUp": "skip", "lateAfter": "29m"}, []),
        ({"catchUp": "run", "lateAfter": "2d"}, DAYS[-2:]),
        ({"catchUp": "latest", "lateAfter": "29m"}, []),
    ],
)
async def test_late_after_bounds_what_runs(rig, policy, ran):
    await five_days_down(rig, **policy)
    await rig.settle()
    runs = await rig.runs()
    assert rig.inputs == ran
    assert len(runs) == 5
    assert all("late" in run.note for run in runs if run.state == "skipped")


async def test_of_840_minutes_the_newest_60_run(rig):
    await rig.load(reflex("a", MINUTELY, input="${occurrence.slot}"))
    await rig.restart(after="840m")
    await rig.settle()
    first = int(START.timestamp()) // 60 + 1
    assert rig.inputs == list(range(first + 780, first + 840))
    (skipped,) = await rig.tide.ledger.runs(state="skipped")
    assert all(part in skipped.note for part in ("780", "2026-03-02T12:01:00Z", "2026-03-03T01:00:00Z"))
    await rig.follow("2m")
    assert rig.inputs[60:] == [first + 840, first + 841]


async def test_a_month_of_seconds_takes_one_pass_and_61_rows(rig):
    await rig.load(reflex("a", {"interval": {"every": "1s"}}, policy={"overlap": "allow"}))
    await rig.restart(after="30d")
    report = await rig.advance()
    assert (report.materialized, report.skipped_occurrences, report.runs_settled) == (60, 30 * 86400 - 60, 60)
    assert len(await rig.runs()) == 61


async def test_what_was_missed_waits_behind_a_run_that_a_crash_left_open(rig):
    await rig.load(reflex("a", daily("13:00"), input=KEY))
    rig.skip("1h")
    await rig.begin()
    await rig.restart(after="1d")
    rig.handler = lambda call: None
    await rig.settle()
    assert rig.inputs == [DAYS[0], DAYS[0], DAYS[1]]
    assert await rig.results() == ["Succeeded"] * 2


async def test_a_skip_date_leaves_a_skipped_run(rig):
    await rig.load(reflex("a", daily("13:00", skipDates=["2026-03-02", "03-03"]), input=KEY))
    assert (await rig.tide.standings(["a"]))["a"].next_run_at == at("2026-03-04 13:00:00")
    await rig.follow("3d")
    assert rig.inputs == ["2026-03-04"]
    assert ["skipDates" in (run.note or "") for run in await rig.runs()] == [True, True, False]


async def test_latest_passes_over_a_skip_date(rig):
    await rig.load(reflex("a", daily("13:00", skipDates=["03-03"]), input=KEY, policy={"catchUp": "latest"}))
    await rig.settle("2d")
    assert rig.inputs == ["2026-03-02"]


async def test_jitter_is_stable_below_its_bound_and_differs(rig):
    await rig.load(*(reflex(id, daily("13:00"), policy={"jitter": "10m"}) for id in "ab"))
    promised = await rig.tide.next_due(rig.now)
    await rig.restart()
    assert await rig.tide.next_due(rig.now) == promised
    rig.now = promised - timedelta(microseconds=1)
    await rig.settle()
    assert rig.calls == []
    await rig.follow("3d")
    delays = {call.ctx.now - call.ctx.scheduled_at for call in rig.calls}
    assert len(delays) == len(rig.calls) >= 6
    assert all(timedelta() <= delay < timedelta(minutes=10) for delay in delays)


async def test_jitter_longer_than_the_period_loses_nothing(rig):
    await rig.load(reflex("a", MINUTELY, input="${occurrence.slot}", policy={"jitter": "5m"}))
    await rig.follow("25m")
    first = int(START.timestamp()) // 60 + 1
    assert rig.inputs[:20] == list(range(first, first + 20))


async def test_jitter_does_not_make_an_occurrence_late(rig):
    await rig.load(reflex("a", daily("13:00"), policy={"jitter": "2h", "catchUp": "skip", "lateAfter": "1s"}))
    await rig.follow("1d")
    assert await rig.results() == ["Succeeded"]
