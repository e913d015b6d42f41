"""The `http` and `sql` effects and the `sql` selection, through the engine on a Postgres ledger.

Run it alone with `python -m tests.bench.effects`.
"""

import asyncio
import json
import sys
import tempfile
import time
import uuid
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path

import asyncpg
import uvloop

from tests.bench.databases import new_database
from tide_core import Driver, Effect, Tide
from tide_core.postgres import PostgresStore
from tide_operator.effects import EffectSpec
from tide_operator.kube import SECRET, Kube
from tide_operator.local import ControlPlane, Postgres
from tide_operator.outbound import Outbound
from tide_operator.outbound.rules import LOOPBACK, EgressRules
from tide_operator.selections import SelectSpec
from tide_operator.wiring import wire

DATABASE = {"secretKeyRef": {"name": "bench", "key": "uri"}}
ROWS = "select n as id, 'user' || n || '@example.com' as email, 19.90 as amount, now() as due"
ROWS += " from generate_series(1, $1::int) n"
SERVER = """
import socket, uvloop
from aiohttp import web
async def answer(request):
    return web.json_response({"charged": await request.json()})
app = web.Application()
app.router.add_post("/{rest:.*}", answer)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
web.run_app(app, sock=listener, backlog=1024, print=None, access_log=None, loop=uvloop.new_event_loop())
"""


async def nothing(input, ctx):
    pass


def workloads(url):
    """The name, the usual number of rows, and the effect."""
    token = {"secretKeyRef": {"name": "bench", "key": "token"}, "into": "headers.Authorization", "prefix": "Bearer "}
    insert = "insert into charges values ($1, $2)"
    return [
        ("http effect", 1000, {"http": {"url": url + "/${row.id}", "body": "${row}", "secrets": [token]}}),
        (
            "sql effect",
            1000,
            {"sql": {"connection": DATABASE, "statement": insert, "args": ["${row.id}", "${row.amount}"]}},
        ),
        ("sql selection", 10_000, {"handler": {"name": "nothing"}}),
    ]


@asynccontextmanager
async def mock_server():
    """In a process of its own, as a real one would be."""
    server = await asyncio.create_subprocess_exec(sys.executable, "-c", SERVER, stdout=asyncio.subprocess.PIPE)
    try:
        yield f"http://127.0.0.1:{int(await server.stdout.readline())}"
    finally:
        server.kill()
        await server.wait()


async def one_run(dsn, outbound, effect, size):
    """Seconds from `fire` until the run has settled."""
    spec = EffectSpec.model_validate(effect)
    select = {"sql": {"connection": DATABASE, "statement": ROWS, "args": [size]}, "unitKey": "id"}
    reflex = {"id": "bench", "identity": "default", "intent": "Measure.", "trigger": {"manual": {}}}
    reflex |= {"select": SelectSpec.model_validate(select).selection(), "effect": spec.call()}
    effects, rows = wire(outbound, {"nothing": Effect(run=nothing)})
    async with new_database(dsn) as ledger, AsyncExitStack() as stack:
        store = await PostgresStore.open(ledger)
        stack.push_async_callback(store.close)
        tide = Tide(store=store, effects=effects, select=rows, exclusive=True)
        await tide.load([reflex | {"policy": dict(spec.policy_defaults)}], at=datetime.now(UTC))
        async with Driver(tide) as driver:
            started = time.perf_counter()
            await driver.fire("bench")
            await driver.wake()
            seconds = time.perf_counter() - started
        (run,) = await tide.ledger.runs()
    assert (run.result, run.done) == ("Succeeded", size), run
    return seconds


async def measure(dsn):
    """`dsn` must be able to create databases. Each workload selects its rows with SQL and makes a task of each."""
    async with AsyncExitStack() as stack:
        plane = stack.enter_context(ControlPlane(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        kube = await stack.enter_async_context(await Kube.connect(plane.kubeconfig))
        app, url = await stack.enter_async_context(new_database(dsn)), await stack.enter_async_context(mock_server())
        connection = await asyncpg.connect(app)
        await connection.execute("create table charges (id bigint, amount numeric)")
        await connection.close()
        metadata = {"name": "bench", "namespace": "default"}
        await kube.create(SECRET, {"metadata": metadata, "stringData": {"uri": app, "token": uuid.uuid4().hex}})
        outbound = await stack.enter_async_context(Outbound(kube, rules=EgressRules(allow=LOOPBACK)))

        results = []
        for name, usual, effect in workloads(url):
            for size in (usual, 10 * usual):
                seconds = await one_run(dsn, outbound, effect, size)
                results.append({"name": f"{name}, {size:,} rows", "value": size / seconds, "unit": "tasks/s"})
        return results


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder)) as postgres:
        for result in uvloop.run(measure(postgres.dsn)):
            print(json.dumps(result))
