"""What comes in at the door, and whom it reaches."""

import asyncio
import math
from datetime import UTC, datetime, timedelta

import pytest

from tests.core.engine.harness import START, on, reflex, refused
from tide_core import TideError

DAY = timedelta(days=1)


def write(entity="payments", op="insert", **fields):
    return {"kind": "write", "entity": entity, "op": op, "row": {"id": 1}, "at": START, **fields}


def nested(levels):
    return [nested(levels - 1)] if levels else 0


async def test_each_trigger_hears_only_its_own_facts(rig):
    await rig.load(
        reflex("inserts", {"fact": {"entity": "payments", "op": "insert"}}),
        reflex("writes", {"fact": {"entity": "payments"}}),
        reflex("signal", on("payments")),
        reflex("signals", on(["payments", "other"])),
    )
    await rig.tide.ingest_many([write(), write(op="delete"), write("other"), rig.fact("payments"), rig.fact("other")])
    await rig.settle()
    assert [len(await rig.runs(id)) for id in ("inserts", "writes", "signal", "signals")] == [1, 2, 1, 2]


async def test_two_tenants_with_one_dedupe_key_get_a_run_each(rig):
    await rig.load(*(reflex(id or "none", on("paid"), identity=id) for id in ("acme", "bolt", None)))
    for identity in ("acme", "bolt", None, "stranger"):
        assert await rig.send(name="paid", identity=identity, dedupeKey="evt_1")
        assert await rig.send(name="paid", identity=identity, dedupeKey="evt_1") is None
    await rig.settle()
    facts = {fact.id: fact.identity for fact in await rig.facts()}
    woken = [(run.reflex_id, run.identity, facts[run.fact_id]) for run in await rig.runs()]
    assert woken == [("acme",) * 3, ("bolt",) * 3, ("none", None, None)]


async def test_a_repeat_is_one_of_the_same_kind_and_name(rig):
    facts = [rig.fact("x", dedupeKey="k"), rig.fact("y", dedupeKey="k"), write("x", dedupeKey="k")]
    stored = await rig.tide.ingest_many([*facts, write("x", "delete", dedupeKey="k"), facts[0], write(), write()])
    assert [fact is not None for fact in stored] == [True, True, True, False, False, True, True]


async def test_of_repeats_that_race_one_is_stored(rig):
    engines = [rig.engine() for _ in range(4)]
    stored = await asyncio.gather(*(tide.ingest(rig.fact(dedupeKey="k")) for tide in engines * 5))
    assert sum(fact is not None for fact in stored) == len(await rig.facts()) == 1


async def test_a_bad_fact_is_refused_with_its_whole_batch(rig):
    for bad in (
        rig.fact(identity="acme"),
        rig.fact(cause="task:x"),
        rig.fact(depth=0),
        rig.fact(entity="payments"),
        write(name="go"),
        write(op="upsert"),
        {"kind": "signal", "name": "go"},
        {"kind": "manual", "target": "a", "at": START},
        {"kind": "run", "reflex": "a", "at": START},
        rig.fact("tide.stale"),
        rig.fact("a\0"),
        rig.fact(dedupeKey="\ud800"),
        rig.fact(dedupeKey="k" * 5000),
        rig.fact(headers={"a": "\0"}),
        *(rig.fact("go", payload) for payload in ("x" * 2**20, nested(65), "\0", {"\0": 1}, "\ud800", math.nan)),
        *(rig.fact("go", payload) for payload in ([math.inf], {1: 2}, b"bytes", b"", set(), START)),
        None,
    ):
        with refused("invalid_fact"):
            await rig.tide.ingest_many([rig.fact(), bad])
    assert await rig.facts() == []


@pytest.mark.parametrize("field", ["at", "notBefore"])
@pytest.mark.parametrize("instant", [datetime.min, datetime.max], ids=["first", "last"])  # noqa: DTZ901
async def test_an_instant_at_the_end_of_time_stops_nothing(rig, field, instant):
    await rig.load(reflex(policy={"coalesce": {"window": "1s"}}), reflex("b", on("other")))
    try:
        await rig.send(**{field: instant.replace(tzinfo=UTC)})
    except TideError as error:
        assert error.code == "invalid_fact"
    await rig.send(name="other")
    await rig.follow("1m")
    assert await rig.results("b") == ["Succeeded"]


async def test_values_come_back_exactly(rig):
    for payload in (
        {"id": 9007199254740993},
        "hello",
        "123",
        "${1 + 1}",
        [-(2**63), 2**63 - 1, 1.0, 1e300, True, None, "é😀\\u0000"],
        nested(60),
        "x" * (2**20 - 1000),
    ):
        await rig.load(reflex(params={"want": payload}, when="fact.payload == params.want", input="${fact.payload}"))
        fact = await rig.send(payload)
        await rig.settle()
        preview = await rig.tide.preview("a", now=rig.now, fact={"payload": payload})
        stored = await rig.tide.ledger.fact(fact.id)
        assert repr(rig.calls.pop().input) == repr(stored.payload) == repr(preview.units[0].input) == repr(payload)


@pytest.mark.parametrize(
    ("count", "fields"), [(400, {"notBefore": START + DAY}), (1000, {"name": "nobody"})], ids=["delayed", "unwatched"]
)
async def test_delayed_or_unwatched_facts_do_not_hold_up_a_due_one(rig, count, fields):
    await rig.load(reflex(input="${fact.payload}"))
    await rig.tide.ingest_many([rig.fact() | fields] * count)
    await rig.send("due")
    await rig.advance()
    assert rig.inputs == ["due"]


async def test_a_standing_backlog_does_not_starve_a_delayed_fact_that_is_due(rig):
    await rig.load(reflex(when="false"), reflex("b", on("reminder")))
    await rig.send(name="reminder", notBefore=START + DAY)
    rig.skip("2d")
    for _ in range(3):
        await rig.tide.ingest_many([rig.fact()] * 1100)
        await rig.advance()
    assert await rig.results("b") == ["Succeeded"]


async def test_a_delayed_fact_meets_the_reflexes_loaded_when_it_comes_due(rig):
    await rig.load(reflex("before"))
    await rig.send(notBefore=START + DAY)
    await rig.settle("23h")
    await rig.load(reflex("after"))
    assert await rig.tide.next_due(rig.now) == START + DAY
    await rig.settle("1h")
    assert (await rig.run()).reflex_id == "after"


async def test_a_when_that_is_false_leaves_nothing(rig):
    await rig.load(reflex(when="${fact.payload.v}", input="${fact.payload.v}"))
    await rig.tide.ingest_many(rig.fact("go", {"v": v}) for v in (False, None, 0, 0.0, "", [], {}, "yes"))
    await rig.settle()
    assert (rig.inputs, await rig.results()) == (["yes"], ["Succeeded"])


async def test_a_when_that_raises_skips_the_run_and_no_other(rig):
    await rig.load(reflex(when="fact.payload.missing > 1"), reflex("b"))
    await rig.send()
    await rig.settle()
    assert await rig.results() == ["Skipped", "Succeeded"]
    assert "missing" in (await rig.run("a")).note


async def test_a_fact_that_meets_a_disabled_reflex_leaves_a_skipped_run(rig):
    await rig.load(reflex(enabled=False))
    await rig.send()
    await rig.settle()
    assert "disabled" in (await rig.run()).note
    assert rig.calls == []


async def test_unwatched_writes_can_be_dropped_at_the_door(rig):
    rig.configure(store_unwatched_writes=False)
    assert await rig.tide.ingest(write("before the load"))
    await rig.load()
    assert await rig.tide.ingest(write("while the set is empty"))
    await rig.load(reflex("a", {"fact": {"entity": "payments"}}))
    stored = await rig.tide.ingest_many([write(), write("logs"), rig.fact("unwatched signal")])
    assert [fact is not None for fact in stored] == [True, False, True]
    await rig.engine().load([reflex("b", {"fact": {"entity": "logs"}})], at=rig.now)
    assert await rig.tide.ingest(write("logs"))
    assert len(await rig.facts()) == 5


async def test_fire_works_on_a_disabled_reflex_and_when_still_applies(rig):
    await rig.load(reflex(identity="acme", enabled=False, when="fact.payload.ok", input="${fact.by}"), reflex("b"))
    await rig.fire(input={"ok": False}, by="ann")
    fact = await rig.fire(input={"ok": True}, by="bob", dedupe_key="once")
    assert await rig.fire(input={"ok": True}, by="cy", dedupe_key="once") is None
    await rig.settle()
    assert (rig.inputs, fact.kind, fact.identity) == (["bob"], "manual", "acme")
    with refused("unknown_reflex"):
        await rig.fire("nobody")
