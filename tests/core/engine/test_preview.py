from tests.core.engine.harness import EACH, daily, fail, reflex, refused, rows
from tide_core import Effect, Reflex


async def test_it_shows_each_unit_with_no_effect_and_no_write(rig):
    async def show(input, ctx):
        return f"{ctx.actor} would charge {input}"

    rig.configure(effects={"work": Effect(fail, writes=[], preview=show)})
    await rig.load(reflex(identity="acme", select=EACH, input="${row.amount}"))
    rig.tide.link.trips.clear()
    payload = [{"id": "x", "amount": 5}, {"id": "y"}, {"id": "z"}]
    preview = await rig.tide.preview("a", now=rig.now, fact={"payload": payload}, limit=2)
    good, bad = preview.units
    assert (preview.total, good.unit, good.input, good.shown, good.error) == (3, "x", 5, "acme would charge 5", None)
    assert "amount" in bad.error
    assert not {"commit", "append"} & set(rig.tide.link.trips)
    assert rig.events == []


async def test_it_says_why_nothing_would_run(rig):
    await rig.load(reflex(when="size(fact.payload) > 0", select=EACH))

    def preview(payload):
        return rig.tide.preview("a", now=rig.now, fact={"payload": payload})

    assert not (await preview([])).matched
    assert "when" in (await preview(1)).error
    assert "duplicate_unit" in (await preview(rows(1) * 2)).error
    rig.select = lambda query, ctx: fail(query)
    assert "boom" in (await preview(rows(1))).error
    with refused("unknown_reflex"):
        await rig.tide.preview("nobody", now=rig.now)


async def test_a_schedule_uses_its_latest_occurrence_as_the_run_did(rig):
    await rig.load(reflex("a", daily("13:00"), input=["${occurrence}", "${task}"]))
    await rig.follow("1d1h")
    (unit,) = (await rig.tide.preview("a", now=rig.now)).units
    assert unit.input == rig.inputs[-1]


async def test_a_one_shot_uses_its_only_occurrence_and_need_not_be_loaded(rig):
    document = reflex("a", {"clock": {"at": "2030-01-01T09:00", "timeZone": "UTC"}}, input="${occurrence.key}")
    (unit,) = (await rig.tide.preview(Reflex.model_validate(document), now=rig.now)).units
    assert unit.input == "2030-01-01T09:00"
