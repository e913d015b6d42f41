"""The operator with many Reflexes: time to load, memory, time to Ready, and what it costs when idle. Linux only.

python -m tests.bench.scale [COUNT]
"""

import asyncio
import os
import re
import statistics
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

from tests.support import ROOT, eventually_async
from tests.support.kube import Kube as Kubectl
from tests.support.kube import condition, reflex
from tests.support.operator import Operator
from tide_operator.kube import NAMESPACE, Kube
from tide_operator.local import ControlPlane, Postgres
from tide_operator.resources.base import REFLEX

NAMESPACES = 100
EDITS = 5
IDLE_SECONDS = 60  # two of the periodic LISTs


def measure(count=10_000):
    """A row for each figure: its `name`, `value`, `unit`, and the `target` that it must not pass."""
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        with ControlPlane(directory / "kubernetes") as plane, Postgres(directory / "postgres") as postgres:
            kubectl = Kubectl(plane.kubeconfig)
            kubectl.apply(ROOT / "crds")
            kubectl("wait", "--for=condition=Established", "crd", "--all")
            operator = Operator(directory, kubectl, postgres.dsn)
            try:
                return asyncio.run(_measure(count, plane, postgres, operator))
            finally:
                operator.stop()


async def _measure(count, plane, postgres, operator):
    async with await Kube.connect(plane.kubeconfig) as kube:
        await _populate(kube, count)
        first_start = await _start(operator, count)
        # The last namespace's statuses are written last.
        busy = [await _edit(kube, count - 1 - n) for n in range(EDITS)]
        began = time.monotonic()
        await eventually_async(lambda: _ready(operator) == count, timeout=60 + count / 10, every=2)
        statuses = time.monotonic() - began
        await asyncio.sleep(15)  # Events are posted, and Postgres publishes its counters
        quiet = [await _edit(kube, n) for n in range(EDITS)]
        await asyncio.sleep(15)

        writes, cpu = await _writes(kube, postgres), _cpu_seconds(operator)
        await asyncio.sleep(IDLE_SECONDS)
        cpu, writes = _cpu_seconds(operator) - cpu, await _writes(kube, postgres) - writes
        memory = _peak_megabytes(operator)

        operator.stop()
        restart = await _start(operator, count)
    figures = [
        (f"{count:,} Reflexes loaded, from the first start", first_start, "s", 15),
        (f"{count:,} Reflexes loaded, from a restart", restart, "s", 15),
        ("first statuses written, after the load", statuses, "s", None),
        ("peak memory", memory, "MB", 400),
        ("an edit is Ready during the first statuses, slowest", max(busy), "s", 1),
        ("an edit is Ready, median", statistics.median(quiet), "s", 1),
        ("idle CPU", 100 * cpu / IDLE_SECONDS, "% of a core", 2),
        ("idle writes but the Lease", writes, "writes", 0),
    ]
    return [{"name": n, "value": round(v, 2), "unit": unit, "target": target} for n, v, unit, target in figures]


def _manifest(n):
    """A third each of schedules, signals and listeners, no two with the same template."""
    triggers = [
        {"clock": {"every": "year", "day": "01-01", "at": f"{n % 24:02}:{n % 60:02}", "timeZone": "Europe/Vienna"}},
        {"fact": {"signal": f"event-{n}"}},
        {"fact": {"run": f"reflex-{n - NAMESPACES}"}} if n >= NAMESPACES else {"manual": {}},
    ]
    effect = {"http": {"url": f"http://service-{n}/jobs/${{task.key}}", "body": {"n": f"${{params.n + {n}}}"}}}
    manifest = reflex(f"reflex-{n}", trigger=triggers[n % 3], params={"n": n}, effect=effect)
    manifest["metadata"]["namespace"] = f"team-{n % NAMESPACES:02}"
    return manifest


async def _populate(kube, count):
    for n in range(NAMESPACES):
        await kube.create(NAMESPACE, {"metadata": {"name": f"team-{n:02}"}})
    numbers = iter(range(count))

    async def apply():
        for n in numbers:
            await kube.apply(REFLEX, _manifest(n), manager="bench")

    await asyncio.gather(*(apply() for _ in range(8)))


async def _start(operator, count):
    loaded = f"loaded {count} Reflexes"
    before = operator.logs().count(loaded) if operator.process.log.exists() else 0
    began = time.monotonic()
    operator.start(probe="healthz")
    await eventually_async(lambda: operator.logs().count(loaded) > before, timeout=600, every=0.1)
    return time.monotonic() - began


async def _edit(kube, n):
    metadata = _manifest(n)["metadata"]
    namespace, name = metadata["namespace"], metadata["name"]
    began = time.monotonic()
    edited = await kube.patch(REFLEX, namespace, name, {"spec": {"params": {"n": time.time_ns()}}})
    version = edited["metadata"]["resourceVersion"]
    async with aclosing(kube.watch(REFLEX, namespace, fields=f"metadata.name={name}", after=version)) as changes:
        async for _, found in changes:
            if condition(found, "Ready").get("status") == "True":
                return time.monotonic() - began
    raise TimeoutError(f"{namespace}/{name} did not become Ready")


def _ready(operator):
    return len(re.findall(r"^tide_reflex_ready\{.*\} 1$", operator.metrics() or "", re.MULTILINE))


async def _writes(kube, postgres):
    """Writes so far to Tide's kinds, to Events and to the ledger."""
    requests = re.findall(
        r"^apiserver_request_total\{(.*)\} (\S+)$", (await kube.raw("GET", "/metrics")).decode(), re.M
    )
    ours, writing = r'group="tide.dev"|resource="events"', r'verb="(POST|PUT|PATCH|APPLY|DELETE)"'
    calls = sum(float(number) for labels, number in requests if re.search(ours, labels) and re.search(writing, labels))
    return calls + float(postgres.sql("select sum(n_tup_ins + n_tup_upd + n_tup_del) from pg_stat_user_tables"))


def _cpu_seconds(operator):
    fields = Path(f"/proc/{operator.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _peak_megabytes(operator):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{operator.process.pid}/status").read_text())[1]) * 1024 / 1e6


if __name__ == "__main__":
    for row in measure(*map(int, sys.argv[1:])):
        print(f"{row['name']}: {row['value']} {row['unit']} (target: {row['target']})")
