"""Procrastinate, with 50 workers."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from procrastinate import App, PsycopgConnector

from tests.bench.workloads import Peer, batched, probe


@asynccontextmanager
async def connect(dsn: str) -> AsyncIterator[Peer]:

    logging.getLogger("procrastinate").setLevel(logging.ERROR)
    app = App(connector=PsycopgConnector(conninfo=dsn, min_size=8, max_size=8))

    @app.task(name="unit")
    async def unit(hops: int) -> None:
        probe.hit()
        if hops:
            await unit.defer_async(hops=hops - 1)

    @app.task(name="fan")
    async def fan(n: int) -> None:
        job: dict[str, Any] = {"hops": 0}
        await batched(n, lambda k: unit.batch_defer_async(*[job] * k))

    async def count(status: str) -> int:
        return len(list(await app.job_manager.list_jobs_async(status=status)))

    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        # LISTEN/NOTIFY is on, but a notification during a fetch is dropped: a chain needs the short poll too.
        worker = asyncio.create_task(
            app.run_worker_async(concurrency=50, fetch_job_polling_interval=0.01, install_signal_handlers=False)
        )
        try:
            yield Peer(
                lambda hops: unit.defer_async(hops=hops),
                fan.func,
                lambda n: fan.defer_async(n=n),
                partial(count, "doing"),
                partial(count, "succeeded"),
            )
        finally:
            worker.cancel()
            await asyncio.gather(worker, return_exceptions=True)
