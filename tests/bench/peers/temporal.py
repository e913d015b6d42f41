"""Temporal's development server."""

import asyncio
import uuid
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from tests.bench.workloads import Peer, batched, parallel, probe

returned: deque[str] = deque()  # ids of Temporal workflows whose code has returned, in order


@workflow.defn(sandboxed=False)
class Run:
    """A Temporal event is a workflow with one activity; a fanout is one with n."""

    @workflow.run
    async def run(self, n: int, hops: int) -> None:
        call = partial(workflow.execute_activity, "unit", hops, start_to_close_timeout=timedelta(seconds=10))
        await batched(n, lambda k: asyncio.gather(*(call() for _ in range(k))), 200)
        if not workflow.unsafe.is_replaying():
            returned.append(workflow.info().workflow_id)


@asynccontextmanager
async def connect(address: str) -> AsyncIterator[Peer]:

    client, queue, started = await Client.connect(address), uuid.uuid4().hex, 0

    async def start(n: int, hops: int = 0) -> None:
        nonlocal started
        started += 1
        await client.start_workflow(
            Run.run, args=[n, hops], id=f"{queue}-{started}", task_queue=queue, request_eager_start=True
        )

    @activity.defn
    async def unit(hops: int) -> None:
        probe.hit()
        if hops:
            await start(1, hops - 1)

    async def busy() -> bool:
        if len(returned) < started:
            return True
        # Only the last to return can still be uncommitted; `recorded` checks them all, off the clock.
        await asyncio.gather(*(client.get_workflow_handle(i).result() for i in list(returned)[-32:]))
        return False

    async def recorded() -> int:
        return (await client.count_workflows(f"TaskQueue='{queue}' AND ExecutionStatus='Completed'")).count

    pollers = PollerBehaviorSimpleMaximum(16)
    async with Worker(
        client,
        task_queue=queue,
        workflows=[Run],
        activities=[unit],
        max_cached_workflows=5000,
        max_concurrent_workflow_tasks=500,
        max_concurrent_activities=500,
        workflow_task_poller_behavior=pollers,
        activity_task_poller_behavior=pollers,
    ):
        yield Peer(partial(start, 1), lambda n: parallel(n, partial(start, 1), 32), start, busy, recorded, lambda n: 1)
