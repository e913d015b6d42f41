"""A leader that is frozen or cut off while it holds the ledger's lock must not keep its successor out."""

import asyncio
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from tests.chaos.proxy import DECISION, PostgresProxy, Trap
from tests.chaos.world import running
from tide_core import Tide, TideError
from tide_core.postgres import PostgresStore


async def test_a_commit_whose_last_message_never_comes(database):
    port, now = urlsplit(database).port, datetime.now(UTC)
    async with PostgresProxy(lambda: port) as proxy:
        stuck = await PostgresStore.open(database.replace(f":{port}/", f":{proxy.port}/") + "?sslmode=disable")
        fresh = await PostgresStore.open(database)
        old, new = (Tide(store=store, effects={}, exclusive=True) for store in (stuck, fresh))
        proxy.trap = trap = Trap(DECISION, inside=True)

        async def lose():
            with pytest.raises(TideError):
                await old.load([], at=now)

        async with running(lose()):
            await trap.sprung
            await asyncio.sleep(1)
            proxy.silence()
            await asyncio.wait_for(new.load([], at=now), 25)
    await stuck.close()
    await fresh.close()
