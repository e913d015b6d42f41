"""DBOS."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import sqlalchemy
from dbos import DBOS, DBOSClient

from tests.bench.workloads import Peer, batched, parallel, probe


@asynccontextmanager
async def connect(dsn: str, *, queued: bool) -> AsyncIterator[Peer]:
    """An event is a workflow with one step. Queued: any worker may claim it, and fanout enqueues
    child workflows. Direct: it runs in the submitter's process, and fanout is parallel steps."""

    DBOS(
        config={
            "name": "peers",
            "system_database_url": dsn,
            "log_level": "ERROR",
            "enable_otlp": False,
            "sys_db_pool_size": 20,
            "max_executor_threads": 20,
        }
    )

    async def start(fn: Callable[[int], Any], arg: int) -> None:
        await (DBOS.enqueue_workflow_async("q", fn, arg) if queued else DBOS.start_workflow_async(fn, arg))

    @DBOS.step()
    async def handler() -> None:
        probe.hit()

    @DBOS.workflow(name="unit")
    async def unit(hops: int) -> None:
        await handler()
        if hops:
            await start(unit, hops - 1)

    @DBOS.workflow(name="fan")
    async def fan(n: int) -> None:
        if queued:
            await DBOS.run_step_async({"name": "enqueue"}, submit_many, n)
        else:
            await batched(n, lambda k: asyncio.gather(*(handler() for _ in range(k))))

    def enqueue_batch(k: int) -> None:
        with engine.begin() as tx:
            for _ in range(k):
                client.enqueue_in_transaction(tx, {"workflow_name": "unit", "queue_name": "q"}, 0)

    async def submit_many(n: int) -> None:
        if queued:
            await batched(n, lambda k: asyncio.to_thread(enqueue_batch, k))
        else:
            await parallel(n, lambda: start(unit, 0), 8)

    async def count(*status: str) -> int:
        return len(await DBOS.list_workflows_async(status=list(status), load_input=False, load_output=False))

    DBOS.launch()
    engine = sqlalchemy.create_engine(sqlalchemy.make_url(dsn).set(drivername="postgresql+psycopg"))
    client = DBOSClient(system_database_engine=engine)
    if queued:
        await DBOS.register_queue_async("q", polling_interval_sec=0.01)
    try:
        yield Peer(
            partial(start, unit),
            submit_many,
            partial(start, fan),
            partial(count, "PENDING", "ENQUEUED"),
            partial(count, "SUCCESS"),
            lambda n: n + 1 if queued else 1,
        )
    finally:
        engine.dispose()
        await asyncio.to_thread(DBOS.destroy)
