"""Connections to the ledger that go silent and are never closed, as when a node vanishes."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from tests.chaos.proxy import DECISION, FACTS, PostgresProxy, Trap
from tide_core import Tide, TideError
from tide_core.postgres import PostgresStore

NOW = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
async def far(database):
    """A store behind a proxy, and the proxy."""
    port = urlsplit(database).port
    async with PostgresProxy(lambda: port) as proxy:
        store = await PostgresStore.open(database.replace(f":{port}/", f":{proxy.port}/") + "?sslmode=disable")
        yield store, proxy
    await store.close()


async def load(store):
    await Tide(store=store, effects={}, exclusive=True).load([], at=NOW)


async def ingest(store):
    assert await Tide(store=store, effects={}).ingest({"kind": "signal", "name": "a", "at": NOW, "dedupeKey": "1"})


@pytest.mark.parametrize(("statement", "write"), [(DECISION, load), (FACTS, ingest)], ids=["decision", "facts"])
async def test_a_commit_that_is_cut_off_half_way_keeps_nobody_out(far, database, statement, write):
    (store, proxy), near = far, await PostgresStore.open(database)
    proxy.trap = trap = Trap(statement, inside=True)
    stuck = asyncio.create_task(write(store))
    try:
        await trap.sprung
        await asyncio.sleep(1)  # for the statement to take its locks
        proxy.silence()
        await asyncio.wait_for(write(near), 25)
    finally:
        trap.release.set()
        proxy.cut()
        await near.close()
    with pytest.raises(TideError):
        await stuck


async def test_one_timeout_is_enough_to_give_up_all_dead_connections(far):
    store, proxy = far
    await asyncio.gather(*(store.size() for _ in range(50)))
    assert len(proxy.silence()) > 2
    with suppress(TideError):
        await store.head()
    await asyncio.wait_for(asyncio.gather(*(store.head() for _ in range(50))), 25)
