"""The four workloads on which Tide meets its peers, and what a contestant must offer."""

import asyncio
import math
import random
import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

HOPS, WARMUP = 20, 20
now = time.perf_counter


@dataclass
class Peer:
    submit: Callable[[int], Awaitable[object]]  # one event; its handler submits `hops` more in turn
    submit_many: Callable[[int], Awaitable[object]]  # n independent events
    fanout: Callable[[int], Awaitable[object]]  # one trigger, which makes n units in the worker
    busy: Callable[[], Awaitable[object]]  # truthy until every completion is durable
    recorded: Callable[[], Awaitable[int]]  # successes in the peer's history
    fanout_records: Callable[[int], int] = lambda n: n + 1  # what a fanout adds to `recorded`


class Probe:
    """The no-op handler: counts calls and notes when the awaited one started."""

    def __init__(self) -> None:
        self.left, self.at, self.done = 0, 0.0, asyncio.Event()

    def hit(self) -> None:
        self.left -= 1
        if self.left == 0:
            self.at = now()
            self.done.set()

    async def time(self, calls: int, submit: Awaitable[object]) -> float:
        """Seconds from the start of `submit` to the start of the last of `calls` handlers."""
        self.left = calls
        self.done.clear()
        start = now()
        await submit
        await self.done.wait()
        return self.at - start


probe = Probe()


async def batched(n: int, send: Callable[[int], Awaitable[object]], size: int = 1000) -> None:
    for i in range(0, n, size):
        await send(min(size, n - i))


async def parallel(n: int, send: Callable[[], Awaitable[object]], width: int) -> None:
    todo = iter(range(n))

    async def lane() -> None:
        for _ in todo:
            await send()

    await asyncio.gather(*(lane() for _ in range(width)))


async def settle(peer: Peer) -> None:
    while await peer.busy():
        await asyncio.sleep(0.005)


async def measure(peer: Peer, workload: str, n: int) -> tuple[dict[str, float], int, int]:
    """Returns the figures, the handler calls made, and the successes the history should gain."""
    if workload in ("events", "fanout"):
        start = now()
        await probe.time(n, peer.submit_many(n) if workload == "events" else peer.fanout(n))
        await settle(peer)
        return {"per_s": n / (now() - start)}, n, n if workload == "events" else peer.fanout_records(n)
    calls, gaps, ms = HOPS if workload == "chain" else 1, random.Random(0), []
    for _ in range(n):
        await asyncio.sleep(gaps.uniform(0.005, 0.020))
        ms.append(await probe.time(calls, peer.submit(calls - 1)) * 1000 / calls)
    await settle(peer)
    p50, p99 = statistics.median(ms), sorted(ms)[math.ceil(0.99 * n) - 1]
    return {"ms_per_hop": p50} if workload == "chain" else {"p50_ms": p50, "p99_ms": p99}, n * calls, n * calls
