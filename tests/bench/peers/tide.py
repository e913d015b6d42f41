"""Tide, through its public interface and with its default settings."""

from contextlib import asynccontextmanager
from datetime import UTC, datetime

import asyncpg

from tests.bench.workloads import Peer, batched, probe
from tide_core import Driver, Effect, Tide
from tide_core.postgres import PostgresStore


def reflex(id, signal, input, *, then=(), **rest):
    effect = {"name": "unit", "input": input, "then": then}
    return {"id": id, "intent": "Be measured.", "trigger": {"fact": {"signal": signal}}, "effect": effect, **rest}


def signal(name, **payload):
    return {"kind": "signal", "name": name, "payload": payload}


RECEIPT = {"order": "${fact.payload.id}", "subject": "Order ${fact.payload.id} is paid"}
NEXT_HOP = {
    "when": "fact.payload.left > 0",
    "emit": {"signal": "hop", "payload": {"left": "${fact.payload.left - 1}"}},
}
REFLEXES = [
    reflex("event", "event", RECEIPT),
    reflex("fan", "fan", {"order": "${row.id}"}, select={"query": "${fact.payload.rows}", "unitKey": "id"}),
    reflex("hop", "hop", {"left": "${fact.payload.left}"}, when="fact.payload.left >= 0", then=[NEXT_HOP]),
]


async def unit(input, ctx):
    probe.hit()


async def rows(count, ctx):
    for id in range(count):
        yield {"id": id}


@asynccontextmanager
async def driven(dsn, reflexes=REFLEXES, handler=unit, on_event=None, **options):
    store = await PostgresStore.open(dsn)
    tide = Tide(store=store, effects={"unit": Effect(run=handler, writes=[])}, select=rows, on_event=on_event)
    await tide.load(reflexes, at=datetime.now(UTC))
    try:
        async with Driver(tide, **options) as driver:
            yield driver
    finally:
        await store.close()


def contestant(driver, ledger):
    return Peer(
        submit=lambda hops: driver.ingest(signal("hop", left=hops) if hops else signal("event", id=0)),
        submit_many=lambda n: batched(n, lambda k: driver.ingest_many([signal("event", id=i) for i in range(k)])),
        fanout=lambda n: driver.ingest(signal("fan", rows=n)),
        busy=lambda: ledger.fetchval("select exists (select from tide.runs where state in ('pending', 'fanned'))"),
        recorded=lambda: ledger.fetchval("select count(*) from tide.tasks where state = 'done'"),
        fanout_records=lambda n: n,
    )


@asynccontextmanager
async def connect(dsn):
    async with driven(dsn) as driver, asyncpg.create_pool(dsn, min_size=1, max_size=1) as ledger:
        yield contestant(driver, ledger)
