from tests.core.engine.harness import MINUTELY, NO_RETRY, at, daily, fail, reflex, refused

NIGHTLY = reflex("a", daily("03:00", skipDates=["03-04"]), input="${occurrence.key}", policy=NO_RETRY)


def backfill(rig, start, end, id="a", **options):
    return rig.tide.backfill(id, start=at(f"{start} 03:00:00"), end=at(f"{end} 03:00:00"), now=rig.now, **options)


async def test_it_queues_what_never_ran_oldest_first_and_one_at_a_time(rig):
    rig.handler = lambda call: fail(call) if call.input == "2026-03-05" else None
    await rig.load(NIGHTLY)
    await rig.follow("3d")
    assert rig.inputs == ["2026-03-03", "2026-03-05"]
    queued = await backfill(rig, "2026-03-01", "2026-03-20")
    assert [run.cause for run in queued] == [f"occurrence:2026-03-0{day}" for day in (1, 2, 4)]
    assert await backfill(rig, "2026-03-01", "2026-03-20") == []
    await rig.restart()
    for day in (1, 2, 4):
        assert (await rig.advance()).executed == 1
        assert rig.inputs[-1] == f"2026-03-0{day}"
    assert len(await rig.runs()) == 5


async def test_it_reaches_occurrences_that_share_a_skipped_row(rig):
    await rig.load(reflex("a", MINUTELY, input="${occurrence.key}", policy={"maxCatchUp": 2}))
    start = rig.now
    await rig.settle("5m")
    await rig.tide.backfill("a", start=start, end=rig.now, now=rig.now)
    await rig.settle()
    assert rig.inputs == [f"2026-03-02T12:0{minute}:00Z" for minute in (4, 5, 0, 1, 2, 3)]


async def test_an_occurrence_that_is_due_and_backfilled_runs_once(rig):
    await rig.load(NIGHTLY)
    rig.skip("1d")
    await backfill(rig, "2026-03-03", "2026-03-03")
    await rig.settle()
    assert rig.inputs == ["2026-03-03"]


async def test_a_backfilled_run_sees_the_success_before_it_and_not_a_later_one(rig):
    await rig.load(reflex("a", daily("03:00"), input="${occurrence.lastSuccess}"))
    await rig.follow("1d")
    await backfill(rig, "2026-02-27", "2026-02-28")
    await rig.follow("1d")
    assert rig.inputs == [None, None, "2026-02-27T03:00:00Z", "2026-03-03T03:00:00Z"]


async def test_a_range_whose_history_was_swept_is_refused(rig):
    await rig.load(NIGHTLY)
    await rig.follow("3d")
    await rig.tide.sweep(rig.now, runs="2d")
    await rig.load()
    await rig.load(NIGHTLY)
    await rig.restart()
    with refused("invalid_request", "swept"):
        await backfill(rig, "2026-03-03", "2026-03-05")
    assert [run.cause for run in await backfill(rig, "2026-03-04", "2026-03-05")] == ["occurrence:2026-03-04"]


async def test_a_request_that_makes_no_sense_is_refused(rig):
    await rig.load(NIGHTLY, reflex("signal"), reflex("often", MINUTELY))
    for code, arguments in [
        ("invalid_request", ("2026-03-02", "2026-03-01")),
        ("invalid_request", ("2026-03-01", "2026-03-02", "signal")),
        ("invalid_request", ("2020-01-01", "2026-03-02", "often")),
        ("unknown_reflex", ("2026-03-01", "2026-03-02", "nobody")),
    ]:
        with refused(code):
            await backfill(rig, *arguments)
    assert await rig.runs() == []
