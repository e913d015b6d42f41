"""Tide beside its peers, taking turns on one Postgres. A ratio is the median of those of the rounds."""

import asyncio
import json
import statistics
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.bench.contest import PEERS
from tests.bench.databases import new_database
from tests.support import ROOT
from tide_operator.local import free_port
from tide_operator.local.process import Process
from tide_operator.local.programs import Package, directory_of

ROUNDS = 5
FIGURES = {
    "events": {"per_s": "events/s"},
    "fanout": {"per_s": "tasks/s"},
    "latency": {"p50_ms": "ms", "p99_ms": "ms"},
    "chain": {"ms_per_hop": "ms"},
}
TEMPORAL = Package("temporalio-cli 1.*", ("temporal",), ("--version",), r"temporal version")


async def in_process(module, *arguments):
    """The figures that a module prints, from a process of its own."""
    command = (sys.executable, "-m", f"tests.bench.{module}", *map(str, arguments))
    process = await asyncio.create_subprocess_exec(*command, cwd=ROOT, stdout=asyncio.subprocess.PIPE)
    output, _ = await process.communicate()
    if process.returncode:
        raise RuntimeError(f"{module} {arguments[1:]} failed")
    return json.loads(output.splitlines()[-1])


async def one(dsn, peer, workload):
    async with new_database(dsn) as database:
        return await in_process("contest", database, peer, workload)


async def measure(dsn):
    """Against PgQueuer, the fastest."""
    rows = []
    for workload, figures in FIGURES.items():
        rounds = [{peer: await one(dsn, peer, workload) for peer in ("tide", "pgqueuer")} for _ in range(ROUNDS)]
        for figure, unit in figures.items():
            name = f"{workload} {figure[:3]}" if workload == "latency" else workload
            ours, theirs = ([each[peer][figure] for each in rounds] for peer in ("tide", "pgqueuer"))
            ratios = sorted(a / b if figure == "per_s" else b / a for a, b in zip(ours, theirs, strict=True))
            spread = f"times as fast ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            rows += [
                {"name": f"{name}, Tide", "value": statistics.median(ours), "unit": unit},
                {"name": f"{name}, PgQueuer", "value": statistics.median(theirs), "unit": unit},
                {"name": f"{name}, ratio", "value": statistics.median(ratios), "unit": spread},
            ]
    return rows


async def measure_others(dsn):
    """Every contestant, once each."""
    rows = []
    with temporal_server() as address:
        for workload, figures in FIGURES.items():
            for peer in PEERS:
                run = in_process("contest", address, peer, workload) if peer == "temporal" else one(dsn, peer, workload)
                found = await run
                rows += [{"name": f"{workload} {f}, {peer}", "value": found[f], "unit": u} for f, u in figures.items()]
    return rows


@contextmanager
def temporal_server():
    with tempfile.TemporaryDirectory() as folder:
        server, port = Process("temporal", Path(folder)), free_port()
        command = [directory_of(TEMPORAL) / "temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        server.start([*command, "--port", str(port), "--db-filename", "history.db"], lambda: free_port(port) != port)
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop()
