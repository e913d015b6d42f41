"""What a load does to the store and to open work."""

import pytest

from tests.core.engine.harness import EACH, MINUTELY, fail, reflex, refused, rows
from tide_core.templates import CelTransform

BROKEN = reflex("a", MINUTELY, effect="nonesuch")


async def test_without_isolate_a_refusal_changes_nothing(rig):
    await rig.load(reflex(input="old"))
    with refused("unknown_effect") as caught:
        await rig.load(reflex(input="new"), reflex("b", effect="nonesuch"), reflex("c", input="${"))
    assert [(each.id, each.code) for each in caught.value.refused] == [("b", "unknown_effect"), ("c", "invalid_reflex")]
    await rig.send()
    await rig.settle()
    assert (rig.inputs, [each.id for each in rig.tide.reflexes()]) == (["old"], ["a"])


async def test_preparing_loads_nothing_and_spares_the_load_its_compiling(rig, monkeypatch):
    await rig.load(reflex(input="old"))
    await rig.tide.prepare([reflex(input="new"), reflex("b", effect="nonesuch")])
    await rig.send()
    await rig.settle()
    monkeypatch.delattr(CelTransform, "compile")
    await rig.load(reflex(input="new"))
    await rig.send()
    await rig.settle()
    assert rig.inputs == ["old", "new"]


async def test_a_refused_edit_keeps_the_last_accepted_definition_across_a_restart(rig):
    await rig.load(reflex("a", MINUTELY, input="old"))
    report = await rig.load(BROKEN, reflex("b"), isolate=True)
    assert ([each.id for each in report.refused], sorted(report.loaded)) == (["a"], ["a", "b"])
    await rig.restart(after="1m")
    await rig.settle()
    assert rig.inputs == ["old"]


async def test_a_definition_whose_effect_is_no_longer_offered_stays_and_its_attempts_fail(rig):
    await rig.load(reflex("a", MINUTELY))
    await rig.restart(effects={})
    await rig.follow("1m")
    task = await rig.task()
    assert (task.state, "no longer" in task.error) == ("retrying", True)
    await rig.restart()
    await rig.follow("1m")
    assert (await rig.tasks())[0].state == "done"


async def test_disabling_takes_effect_even_in_a_refused_edit(rig):
    await rig.load(reflex("a", MINUTELY))
    await rig.load(BROKEN | {"enabled": False}, isolate=True)
    await rig.restart()
    await rig.follow("5m")
    assert await rig.runs() == []


async def test_a_removed_reflex_has_no_last_accepted_definition(rig):
    await rig.load(reflex("a", MINUTELY))
    await rig.load()
    assert (await rig.load(BROKEN, isolate=True)).loaded == []


async def test_two_reflexes_that_watch_each_other_need_a_guard(rig):
    a, b = reflex("a", {"fact": {"run": "b"}}), reflex("b", {"fact": {"run": "a"}})
    with refused("unguarded_cycle"):
        await rig.load(a, b)
    report = await rig.load(a | {"when": "fact.stats.total > 1"}, b)
    assert [sorted(cycle) for cycle in report.cycles] == [["a", "b"]]
    assert {(edge.source, edge.target) for edge in rig.tide.graph().edges} == {("a", "b"), ("b", "a")}


async def test_a_listener_stays_across_a_restart_when_what_it_watches_is_removed(rig):
    await rig.load(reflex(), listener := reflex("b", {"fact": {"run": "a"}}))
    await rig.load(listener, isolate=True)
    report = await rig.engine().load([listener], at=rig.now, isolate=True)
    assert (report.loaded, [warning.id for warning in report.warnings]) == (["b"], ["b"])


async def test_a_disabled_reflex_finishes_its_open_work(rig):
    rig.handler = lambda call: fail(call) if call.ctx.attempt == 1 else None
    await rig.load(active := reflex(select=EACH, policy={"order": "serial"}))
    await rig.send(rows(2))
    await rig.settle()
    await rig.load(active | {"enabled": False})
    await rig.follow("1h")
    assert (await rig.run()).done == 2


async def test_a_removed_reflex_has_its_work_cancelled(rig):
    await rig.load(reflex(select=EACH, policy={"concurrency": 1, "coalesce": {"window": "1s"}}))
    await rig.send(rows(2))
    await rig.advance()
    rig.skip("1s")
    await rig.send(rows(1))
    running = await rig.begin()
    await rig.load()
    await running
    await rig.follow("1h")
    assert (len(rig.calls), rig.calls[0].ctx.stopped, rig.calls[0].ctx.handing_over) == (1, "removal", False)
    assert [(run.result, "removed" in run.note) for run in await rig.runs()] == [("Cancelled", True)] * 2
    assert [task.state for task in await rig.tasks()] == ["cancelled"] * 2


async def test_work_of_one_tenant_never_goes_on_as_another(rig):
    rig.handler = fail
    await rig.load(reflex(identity="acme"))
    await rig.send(identity="acme")
    await rig.settle()
    await rig.fire()
    await rig.load(reflex(identity="bolt"))
    await rig.follow("1h")
    with refused("unknown_reflex"):
        await rig.tide.retry_run((await rig.run()).id, now=rig.now)
    assert (len(rig.calls), await rig.results()) == (1, ["Cancelled"])
    assert await rig.tide.ledger.runs(identity="bolt") == []
    assert (await rig.tide.standings(["a"]))["a"].recent_runs == []


@pytest.mark.parametrize("applied", [False, True], ids=["refused", "answer lost"])
@pytest.mark.parametrize("exclusive", [False, True], ids=["shared", "exclusive"])
async def test_a_load_whose_commit_fails_can_be_repeated(rig, applied, exclusive):
    rig.configure(exclusive=exclusive)
    for input in ("first", "second"):
        rig.tide.link.fail_commit(applied=applied)
        with refused("store"):
            await rig.load(reflex(input=input))
        await rig.load(reflex(input=input))
        await rig.send()
        await rig.settle()
    assert rig.inputs == ["first", "second"]


@pytest.mark.parametrize(
    "trigger",
    [
        {"clock": {"at": "9999-12-31T23:59", "timeZone": "UTC"}},
        {"clock": {"at": "0001-01-01T00:00", "timeZone": "Asia/Tokyo"}},
        {"interval": {"every": "1s", "epoch": "9999-12-31T23:59:59.999999Z"}},
        {"interval": {"every": "36500d", "epoch": "0001-01-01T00:00:00Z"}},
    ],
)
@pytest.mark.parametrize("jitter", ["0s", "36500d"])
async def test_a_reflex_at_the_end_of_time_stops_no_other(rig, trigger, jitter):
    policy = dict.fromkeys(("staleAfter", "timeout", "lateAfter"), "36500d") | {"jitter": jitter}
    await rig.load(reflex("odd", trigger, effect="job", policy=policy), reflex("a", MINUTELY), isolate=True)
    await rig.restart()
    await rig.tide.standings(["odd"])
    await rig.follow("1m")
    assert await rig.results("a") == ["Succeeded"]
