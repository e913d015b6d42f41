"""A pass costs a handful of round trips, and no commit grows without bound."""

import pytest

from tests.core.engine.harness import EACH, MINUTELY, NO_RETRY, on, reflex, rows
from tide_core.store.tables import FACTS, TASKS

MEBIBYTE = "x" * (2**20 - 1000)


async def trips_of_a_pass(rig, after="0s"):
    rig.tide.link.trips.clear()
    report = await rig.advance(after)
    assert report.succeeded == report.executed > 0
    return len(rig.tide.link.trips)


@pytest.mark.parametrize(
    "document",
    [
        reflex(input="${fact.payload}", then=[{"emit": {"signal": "next"}}]),
        reflex(policy={"concurrency": 1, "concurrencyKey": "${fact.id}", "rateLimit": {"count": 9999, "per": "1s"}}),
    ],
    ids=["plain", "limited"],
)
async def test_round_trips_do_not_grow_with_the_facts(rig, document):
    await rig.load(document)
    trips = []
    for count in (1, 1, 900):
        await rig.tide.ingest_many([rig.fact()] * count)
        trips.append(await trips_of_a_pass(rig))
    assert trips[2] <= trips[1] <= 6


async def test_round_trips_do_not_grow_with_the_reflexes(rig):
    trips = []
    for count in (1, 300):
        await rig.load(*(reflex(f"r{number}", MINUTELY, policy={"staleAfter": "1h"}) for number in range(count)))
        trips.append(await trips_of_a_pass(rig, "1m"))
    assert trips[1] <= trips[0] <= 6


async def test_round_trips_do_not_grow_with_the_rows(rig):
    await rig.load(reflex(select=EACH, input="${row}"))
    trips = []
    for count in (1, 900):
        await rig.send(rows(count))
        trips.append(await trips_of_a_pass(rig))
    assert trips[1] <= trips[0] <= 6


async def commit_sizes(rig):
    sizes = []

    async def measure(proceed, changes):
        facts = [*changes.offers, *changes.inserts.get(FACTS, ())]
        outputs = [task.output_json or "" for task in changes.updates.get(TASKS, ())]
        sizes.append(sum(fact.size for fact in facts) + sum(map(len, outputs)))
        return await proceed()

    rig.tide.link.around["commit"] = measure
    await rig.settle()
    return sizes


# Postgres refuses a message of 1 GB, and a commit that can never succeed would stop every reflex.
async def test_many_large_outputs_are_recorded_in_several_commits(rig):
    rig.handler = lambda call: MEBIBYTE
    await rig.load(reflex())
    await rig.tide.ingest_many([rig.fact()] * 100)
    assert max(await commit_sizes(rig)) < 90 * 2**20
    assert await rig.results() == ["Succeeded"] * 100


async def test_an_attempt_cannot_emit_more_than_a_commit_can_hold(rig):
    def handler(call):
        for _ in range(100):
            call.ctx.emit({"kind": "signal", "name": "large", "payload": MEBIBYTE})

    rig.handler = handler
    await rig.load(reflex("a", on("go"), policy=NO_RETRY))
    await rig.send()
    assert max(await commit_sizes(rig)) < 90 * 2**20
    assert "emit" in (await rig.task()).error


async def test_many_listeners_times_many_facts_are_opened_in_several_commits(rig, monkeypatch):
    monkeypatch.setattr("tide_core.engine.matching.RUNS_PER_TURN", 100)
    monkeypatch.setattr("tide_core.engine.occurrences.RUNS_PER_TURN", 100)
    await rig.load(*(reflex(f"{kind}{number}", kind) for number in range(10) for kind in (on("go"), MINUTELY)))
    await rig.tide.ingest_many([rig.fact()] * 30)
    rig.skip("25m")
    while (report := await rig.advance(limit=0)).moved:
        assert report.runs_created <= 125
    assert len(await rig.runs()) == 10 * (30 + 25)
