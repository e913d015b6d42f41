"""Reading: listings, standings, reports and `next_due`."""

from dataclasses import asdict
from datetime import timedelta
from functools import partial

import pytest

from tests.core.engine.harness import EACH, MINUTELY, NO_RETRY, START, fail, on, reflex, refused, rows
from tide_core import AdvanceReport


@pytest.fixture
async def ledger(rig):
    """Three facts, a minute apart, for each of two tenants. Every run has three tasks; one of `a`'s fails."""
    rig.handler = lambda call: fail(call) if call.input == "a1" else None
    await rig.load(*(reflex(id, identity=id, select=EACH, input=id + "${row.id}", policy=NO_RETRY) for id in "ab"))
    for _ in range(3):
        for identity in "ab":
            await rig.send(rows(3), identity=identity)
        await rig.follow("1m")
    return rig.tide.ledger


async def test_listings_are_newest_first_and_pages_miss_nothing(ledger):
    for listing, count in [
        (ledger.runs, 6),
        (partial(ledger.runs, reflex_id="a"), 3),
        (partial(ledger.runs, identity="b"), 3),
        (partial(ledger.runs, failed=True), 3),
        (partial(ledger.runs, since=START + timedelta(minutes=1)), 4),
        (ledger.tasks, 18),
        (partial(ledger.tasks, reflex_id="b"), 9),
        (partial(ledger.tasks, state="failed"), 3),
        (partial(ledger.tasks, run_id=(await ledger.runs())[0].id), 3),
        (ledger.facts, 6),
        (partial(ledger.facts, reflex_id="a"), 3),
        (partial(ledger.facts, identity="a"), 3),
    ]:
        ids, paged = [row.id for row in await listing()], []
        while page := await listing(limit=2, before=paged[-1] if paged else None):
            paged += (row.id for row in page)
        assert paged == ids == sorted(ids, reverse=True)
        assert len(ids) == count


async def test_a_row_is_found_by_its_id(ledger):
    (run,), (task,), (fact,) = [await listing(limit=1) for listing in (ledger.runs, ledger.tasks, ledger.facts)]
    assert (await ledger.run(run.id), await ledger.task(task.id), await ledger.fact(fact.id)) == (run, task, fact)
    assert await ledger.runs_of(fact.id) == [run]
    for id in ("", "nonsense", "\0", f"{fact.id}.0", f"{run.id}.{2**40}"):
        assert [await read(id) for read in (ledger.run, ledger.task, ledger.fact)] == [None] * 3
        assert await ledger.cause_chain(id) == await ledger.runs_of(id) == []


@pytest.mark.parametrize("bad", [{"before": "nonsense"}, {"limit": -1}, {"state": "nonsense"}, {"reflex_id": "\0"}])
async def test_a_listing_refuses_a_bad_argument(rig, bad):
    ledger = rig.tide.ledger
    for listing in (ledger.runs, ledger.tasks, ledger.facts):
        with refused("invalid_request", next(iter(bad))):
            await listing(**bad)


async def test_a_standing(rig):
    rig.handler = lambda call: fail(call) if call.ctx.now.minute == 2 else None
    await rig.load(reflex("a", MINUTELY))
    await rig.follow("2m")
    ((id, standing),) = (await rig.tide.standings(["a", "nobody"])).items()
    assert (id, [run.result for run in standing.recent_runs]) == ("a", ["Running", "Succeeded"])
    assert [each.minute for each in (standing.succeeded_at, standing.fired_at, standing.next_run_at)] == [1, 2, 3]
    assert (standing.open_runs, standing.open_tasks, standing.stale) == (1, 1, False)


async def test_the_report_counts_what_a_pass_did(rig):
    rig.handler = lambda call: fail(call) if call.input in ("fails", "retries") else None
    await rig.load(
        reflex("tick", MINUTELY, policy={"catchUp": "latest"}),
        reflex("rows", select=EACH),
        reflex("fails", input="fails", policy=NO_RETRY),
        reflex("retries", input="retries"),
    )
    await rig.tide.ingest_many([rig.fact("go", rows(3)), rig.fact("unwatched")])
    await rig.tide.ingest(rig.fact(), depth=99)
    assert asdict(await rig.advance("3m")) == {
        "materialized": 1,
        "skipped_occurrences": 2,
        "facts_matched": 1,
        "runs_created": 4,
        "tasks_created": 6,
        "executed": 6,
        "succeeded": 4,
        "failed": 1,
        "retrying": 1,
        "reclaimed": 0,
        "runs_settled": 3,
        "parked": 1,
        "moved": True,
    }
    assert await rig.advance() == AdvanceReport()


async def test_next_due_knows_what_another_engine_left(rig):
    rig.handler = fail
    await rig.load(reflex(), reflex("b", on("other")))
    other = await rig.join()
    assert await rig.tide.next_due(rig.now) is None
    await other.ingest(rig.fact())
    assert await rig.tide.next_due(rig.now) == rig.now
    await rig.settle(tide=other)
    assert await rig.tide.next_due(rig.now) == START + timedelta(minutes=1)
    await other.ingest(rig.fact("other", notBefore=START + timedelta(seconds=5)))
    assert await rig.tide.next_due(rig.now) == START + timedelta(seconds=5)
