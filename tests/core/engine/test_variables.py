"""What templates see."""

from tests.core.engine.harness import BATCH, EACH, MINUTELY, NO_RETRY, START, daily, fail, reflex, rows


async def test_an_occurrence(rig):
    await rig.load(reflex("a", {"interval": {"every": "1h", "epoch": "2026-03-02T00:00:00Z"}}, input="${occurrence}"))
    await rig.settle("1h5s")
    assert rig.inputs == [
        {
            "key": "2026-03-02T13:00:00Z",
            "at": "2026-03-02T13:00:00Z",
            "lagSeconds": 5,
            "slot": 13,
            "previous": "2026-03-02T12:00:00Z",
            "lastSuccess": None,
        }
    ]


async def test_last_success_passes_over_failures_and_firings_and_outlives_sweeping(rig):
    rig.handler = lambda call: fail(call) if call.ctx.now.day == 3 else None
    await rig.load(reflex("a", daily("13:00"), input="${occurrence.lastSuccess}", policy=NO_RETRY))
    await rig.follow("2d")
    await rig.fire()
    await rig.settle()
    await rig.tide.sweep(rig.now.replace(day=9), runs="1s")
    await rig.restart()
    await rig.follow("2d")
    assert rig.inputs == [None, *["2026-03-02T13:00:00Z"] * 3, "2026-03-04T13:00:00Z"]


async def test_each_run_of_a_catch_up_sees_the_success_before_it(rig):
    await rig.load(reflex("a", MINUTELY, input="${occurrence.lastSuccess == occurrence.previous}"))
    await rig.settle("3m")
    assert rig.inputs == [False, True, True]


async def test_a_schedule_fired_by_hand_has_an_occurrence(rig):
    await rig.load(reflex("a", daily("13:00"), input=["${occurrence.at}", "${occurrence.previous}", "${now}"]))
    await rig.fire()
    await rig.settle()
    assert rig.inputs == [["2026-03-02T12:00:00Z", "2026-03-01T13:00:00Z", "2026-03-02T12:00:00Z"]]
    await rig.follow("1h")
    assert await rig.results() == ["Succeeded"] * 2


async def test_row_is_the_selected_row_or_else_the_write_s(rig):
    trigger = {"fact": {"entity": "orders"}}
    await rig.load(
        reflex("plain", trigger, input="${row}"),
        reflex("selecting", trigger, select={"query": "${row.lines}", "unitKey": "id"}, input="${row}"),
    )
    await rig.tide.ingest({"kind": "write", "entity": "orders", "op": "insert", "row": {"lines": rows(1)}, "at": START})
    await rig.settle()
    assert rig.inputs == [{"lines": [{"id": 0}]}, {"id": 0}]


async def test_a_batch_is_one_task_with_all_rows(rig):
    await rig.load(reflex(select=BATCH, input="${rows}"))
    await rig.send(rows(3))
    await rig.settle()
    assert rig.inputs == [rows(3)]


async def test_data_is_never_evaluated_again(rig):
    then = [{"emit": {"signal": "out", "payload": "${output}"}}]
    rig.handler = lambda call: call.input
    await rig.load(reflex(params={"secret": 1}, select=EACH, input="$${a} ${row.id}", then=then))
    await rig.send([{"id": "${params.secret}"}])
    await rig.settle()
    assert rig.inputs == [(await rig.facts())[-1].payload] == ["${a} ${params.secret}"]
