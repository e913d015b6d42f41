"""One contestant on one workload, in a process of its own: python -m tests.bench.contest ADDRESS PEER WORKLOAD [N]

Submitter and worker share the process. It warms up, measures, checks that the contestant's own history holds every
completion, and prints its figures as JSON.
"""

import asyncio
import gc
import json
import sys
import time
from importlib import import_module

import uvloop

from tests.bench.workloads import WARMUP, measure, probe, settle

# name: (module, its options, events, rows of a fan-out); each size takes a few seconds
PEERS = {
    "tide": ("tide", {}, 60_000, 60_000),
    "pgqueuer": ("pgqueuer", {}, 60_000, 60_000),
    "procrastinate": ("procrastinate", {}, 1_700, 1_700),
    "dbos": ("dbos", {"queued": True}, 950, 950),
    "dbos-direct": ("dbos", {"queued": False}, 950, 2_800),
    "temporal": ("temporal", {}, 130, 950),
}


async def contest(address, name, workload, n=None):
    module, options, events, fanout = PEERS[name]
    n = int(n or {"events": events, "fanout": fanout, "latency": 300, "chain": 10}[workload])
    connect = import_module(f"tests.bench.peers.{module}").connect
    async with asyncio.timeout(300), connect(address, **options) as peer:
        await probe.time(WARMUP, peer.submit_many(WARMUP))
        await settle(peer)
        gc.freeze()  # as a long-lived service does: what was imported is not collected again
        cpu = time.process_time()
        figures, units, records = await measure(peer, workload, n)
        figures["cpu_us"] = (time.process_time() - cpu) / units * 1e6
        for _ in range(100):  # Temporal's count is eventually consistent
            if (found := await peer.recorded() - WARMUP) >= records:
                break
            await asyncio.sleep(0.1)
        if found != records or probe.left:
            raise RuntimeError(f"history has {found} of {records} successes; {-probe.left} extra handler calls")
    return figures


if __name__ == "__main__":
    print(json.dumps(uvloop.run(contest(*sys.argv[1:]))))
