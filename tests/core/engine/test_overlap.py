"""An occurrence or a firing that finds an earlier run unsettled."""

import pytest

from tests.core.engine.harness import MANUAL, MINUTELY, fail, reflex, until


@pytest.fixture(params=["occurrence", "firing"])
def start(request, rig):
    """Loads a reflex with one run under way, and gives that pass and a way to bring about the next run."""

    async def another():
        if request.param == "firing":
            await rig.fire()
        rig.skip("1m")

    async def start(**policy):
        await rig.load(reflex("a", MANUAL if request.param == "firing" else MINUTELY, policy=policy))
        await another()
        return await rig.begin(), another

    return start


async def test_skip_names_the_run_that_was_in_the_way(rig, start):
    _, another = await start()
    await another()
    await rig.settle()
    first, second = await rig.runs()
    assert (first.result, second.result) == ("Running", "Skipped")
    assert first.id in second.note


async def test_allow_runs_both(rig, start):
    _, another = await start(overlap="allow")
    await another()
    await rig.begin()
    assert len(rig.running) == 2


async def test_queue_waits_and_at_most_max_catch_up_do(rig, start):
    running, another = await start(overlap="queue", maxCatchUp=2)
    for _ in range(3):
        await another()
        await rig.settle()
    assert await rig.results() == ["Running", "Pending", "Pending", "Skipped"]
    rig.handler = lambda call: None
    rig.calls[0].finish()
    await running
    await rig.restart()
    await rig.settle()
    assert [call.ctx.run_id for call in rig.calls] == [run.id for run in (await rig.runs())[:3]]


async def test_replace_cancels_the_earlier_run(rig, start):
    running, another = await start(overlap="replace")
    await another()
    await rig.begin()
    await running
    assert await rig.results() == ["Cancelled", "Running"]
    assert (rig.calls[0].ctx.stopped, rig.calls[0].ctx.handing_over) == ("replace", False)
    assert "replaced" in (await rig.runs())[0].note


async def test_a_run_that_waits_to_retry_is_unsettled(rig):
    rig.handler = fail
    await rig.load(reflex("a", MINUTELY, policy={"retry": {"max": 1, "base": "90s"}}))
    await rig.follow("3m")
    assert await rig.results() == ["Failed", "Skipped", "Running"]


@pytest.mark.parametrize("overlap", ["skip", "queue", "replace"])
async def test_signals_always_open_a_run(rig, overlap):
    await rig.load(reflex(policy={"overlap": overlap}))
    for _ in range(3):
        await rig.send()
        await rig.begin()
    await until(lambda: len(rig.running) == 3)
    assert await rig.results() == ["Running"] * 3


async def test_resumable_work_that_outlived_the_process_still_skips(rig):
    await rig.load(reflex("a", MINUTELY, effect="job", policy={"timeout": "0s"}))
    rig.skip("1m")
    await rig.begin()
    await rig.restart(after="1m")
    await rig.begin()
    assert await rig.results() == ["Running", "Skipped"]
