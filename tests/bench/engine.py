"""The engine under weight: many reflexes, long history, delayed facts, a large fan-out, and the ordering policies."""

import asyncio
import gc
import json
import re
import statistics
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import asyncpg
import uvloop

from tests.bench.databases import new_database
from tests.bench.peers.tide import RECEIPT, REFLEXES, contestant, driven, reflex, signal
from tests.bench.rivals import in_process
from tests.bench.workloads import batched, probe, settle
from tests.bench.workloads import measure as run_workload
from tide_core import Effect, Retention, Tide
from tide_core.postgres import PostgresStore
from tide_operator.telemetry.metrics import Metrics

ROUNDS = 3
EVENTS = 60_000
HISTORY = """
with ids as (select ('00000000-0000-7000-8000-' || lpad(to_hex(n), 12, '0'))::uuid as id from generate_series(1, $1) n),
f as (
    insert into tide.facts (id, kind, topic, at, body, size, depth, quiet, early, released, state, closed_at)
    select id, 'signal', 'event', now(), '{"payload": {}}', 15, 0, false, false, false, 'delivered', now() from ids
), r as (
    insert into tide.runs (id, reflex_id, cause, version, created_at, depth, quiet, by_hand, state, total, done, failed,
        cancelled, settled_at, announced, queued, deferrals)
    select id, 'event', 'fact:' || id, 'old', now(), 0, false, false, 'settled', 1, 1, 0, 0, now(), '', false, 0
    from ids
)
insert into tide.tasks (run_id, seq, reflex_id, unit, line, state, attempt, spent)
select id, 0, 'event', '', '', 'done', 1, 0 from ids
"""
POLICIES = {
    "serial": ({"order": "serial"}, 500),
    "serial for each of 100 keys": ({"order": "serial", "concurrencyKey": "${fact.payload.id % 100}"}, 5_000),
    "concurrency 20": ({"concurrency": 20}, 5_000),
    "coalescing by 100 keys": ({"coalesce": {"window": "100ms", "key": "${fact.payload.id % 100}"}}, 5_000),
    "a computed template": ({}, 5_000),
}


async def events(dsn, weight):
    """Events a second. The history stays in its database from one round to the next."""
    others = [reflex(f"other-{n}", f"other-{n}", RECEIPT) for n in range(10_000 if weight == "reflexes" else 0)]
    engine = driven(dsn, REFLEXES + others, on_event=Metrics().hear if weight == "listener" else None)
    async with engine as driver, asyncpg.create_pool(dsn, min_size=1, max_size=1) as ledger:
        if weight == "history" and not await ledger.fetchval("select exists (select from tide.runs)"):
            await ledger.execute(HISTORY, 5_000_000 // 3)
            await ledger.execute("vacuum analyze")
            await ledger.execute("checkpoint")
        if weight == "delayed":
            later = signal("event", id=0) | {"notBefore": datetime.now(UTC) + timedelta(days=1)}
            await batched(100_000, lambda k: driver.ingest_many([later] * k))
        await driver.wake()
        gc.freeze()
        figures, _, _ = await run_workload(contestant(driver, ledger), "events", EVENTS)
    return figures["per_s"]


async def soak(dsn, seconds):
    """Events a second in each minute, while all that is older than a minute is swept; and the share that is left."""
    keep = Retention(facts="1m", runs="1m")
    async with driven(dsn, retention=keep) as driver, asyncpg.create_pool(dsn, min_size=1, max_size=1) as ledger:
        gc.freeze()
        minutes, total = [], 0
        for _ in range(int(seconds) // 60):
            began, count = time.perf_counter(), 0
            while time.perf_counter() - began < 60:
                await probe.time(20_000, contestant(driver, ledger).submit_many(20_000))
                count += 20_000
            minutes.append(count / (time.perf_counter() - began))
            total += count
        left = await ledger.fetchval("select count(*) from tide.runs")
    return minutes, left / total


async def fan_out(dsn):
    """How long another tenant's facts wait during a fan-out of 100,000 rows, and the peak of memory."""
    started = asyncio.Event()

    async def handler(input, ctx):
        if ctx.identity == "other":
            started.set()
        else:
            probe.hit()

    async with driven(dsn, [*REFLEXES, reflex("other", "event", RECEIPT, identity="other")], handler) as driver:
        gc.freeze()
        waits, big = [], asyncio.create_task(probe.time(100_000, driver.ingest(signal("fan", rows=100_000))))
        while not big.done():
            due = time.perf_counter() + 0.02
            await asyncio.sleep(0.02)
            started.clear()
            await driver.ingest(signal("event", id=0), identity="other")
            await started.wait()
            waits.append((time.perf_counter() - due) * 1000)
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
    return statistics.median(waits), max(waits), peak


async def policy(dsn, name, count):
    input = {"cents": "${fact.payload.id * 100 + 1}"} if name == "a computed template" else RECEIPT
    reflexes = [reflex("event", "event", input, policy=POLICIES[name][0])]
    async with driven(dsn, reflexes) as driver, asyncpg.create_pool(dsn, min_size=1, max_size=1) as ledger:
        gc.freeze()
        peer, began = contestant(driver, ledger), time.perf_counter()
        await peer.submit_many(int(count))
        await settle(peer)
        seconds = time.perf_counter() - began
        ran = "select sum(1 + coalesce(cardinality(joined), 0)) from tide.runs where done = 1"
        assert await ledger.fetchval(ran) == int(count)
    return int(count) / seconds


async def outage(dsn):
    """Seconds to settle a month of a 1s interval."""

    async def nothing(input, ctx):
        pass

    store, start = await PostgresStore.open(dsn), datetime(2026, 1, 1, tzinfo=UTC)
    tide = Tide(store=store, effects={"unit": Effect(run=nothing, writes=[])})
    await tide.load([reflex("tick", "", {}) | {"trigger": {"interval": {"every": "1s"}}}], at=start)
    began = time.perf_counter()
    while (await tide.advance(now=start + timedelta(days=31))).moved:
        pass
    seconds = time.perf_counter() - began
    assert [run.result for run in await tide.ledger.runs()] == ["Succeeded"] * 60 + ["Skipped"]
    await store.close()
    return seconds


async def fresh(dsn, *arguments):
    async with new_database(dsn) as database:
        return await in_process("engine", database, *arguments)


async def measure(dsn):
    weights = {
        "reflexes": "10,000 reflexes",
        "history": "5 million rows of history",
        "delayed": "100,000 delayed facts",
        "listener": "the operator's metrics listening",
    }
    ratios = {weight: [] for weight in weights}
    async with new_database(dsn) as aged:
        for _ in range(ROUNDS):
            for weight, found in ratios.items():
                run = (
                    in_process("engine", aged, "events", weight)
                    if weight == "history"
                    else fresh(dsn, "events", weight)
                )
                found.append(await run / await fresh(dsn, "events", "none"))
    rows = [(f"events with {weights[w]}", statistics.median(r), "of the rate without") for w, r in ratios.items()]
    usual, longest, memory = await fresh(dsn, "fan_out")
    rows += [
        ("fan-out of 100,000 rows: peak memory", memory, "MB"),
        ("fan-out of 100,000 rows: another tenant's wait, median", usual, "ms"),
        ("fan-out of 100,000 rows: another tenant's wait, longest", longest, "ms"),
        ("a month's outage of a 1s interval, settled", await fresh(dsn, "outage"), "s"),
    ]
    for name, (_, size) in POLICIES.items():
        rows += [(f"{name}, {n:,} facts", await fresh(dsn, "policy", name, n), "facts/s") for n in (size, 10 * size)]
    return [{"name": name, "value": value, "unit": unit} for name, value, unit in rows]


async def measure_soak(dsn):
    minutes, left = await fresh(dsn, "soak", 600)
    rows = [(f"minute {n}", rate, "events/s") for n, rate in enumerate(minutes, 1)]
    rows += [
        ("while sweeping, from minute 3", statistics.mean(minutes[2:]) / minutes[0], "of the rate in minute 1"),
        ("runs left in the ledger", left, "of all"),
    ]
    return [{"name": name, "value": value, "unit": unit} for name, value, unit in rows]


if __name__ == "__main__":
    address, case, *options = sys.argv[1:]
    print(json.dumps(uvloop.run(globals()[case](address, *options))))
