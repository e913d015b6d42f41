"""PgQueuer, with its default durability and batches of 500."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg
from pgqueuer import AsyncpgPoolDriver, Job, Queries, QueueManager

from tests.bench.workloads import Peer, batched, probe


@asynccontextmanager
async def connect(dsn: str) -> AsyncIterator[Peer]:

    async with asyncpg.create_pool(dsn, min_size=8, max_size=8) as pool:
        queries = Queries(AsyncpgPoolDriver(pool))
        await queries.install()  # default durability: every table logged
        manager = QueueManager(queries)

        async def submit(hops: int) -> None:
            await queries.enqueue("unit", b"%d" % hops)

        async def submit_many(n: int) -> None:
            await batched(n, lambda k: queries.enqueue(["unit"] * k, [b"0"] * k, [0] * k))

        @manager.entrypoint("unit")
        async def unit(job: Job) -> None:
            probe.hit()
            if hops := int(job.payload or 0):
                await submit(hops - 1)

        @manager.entrypoint("fan")
        async def fan(job: Job) -> None:
            await submit_many(int(job.payload or 0))

        async def recorded() -> int:
            return int(await pool.fetchval("SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'"))

        worker = asyncio.create_task(manager.run(batch_size=500))
        try:
            yield Peer(submit, submit_many, lambda n: queries.enqueue("fan", b"%d" % n), queries.queue_size, recorded)
        finally:
            manager.shutdown.set()
            await worker
