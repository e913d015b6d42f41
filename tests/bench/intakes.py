"""Webhooks against a bare aiohttp handler with one INSERT each, and the outbox. Commits are durable on all sides."""

import asyncio
import itertools
import json
import re
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import asyncpg

from tests.bench.databases import new_database
from tests.support.kube import Kube, manifest
from tests.support.operator import Operator
from tests.support.senders import SECRET, signed
from tide_operator.intakes.outbox_sql import outbox_sql
from tide_operator.local import ControlPlane

CONNECTIONS = 64
DELIVERIES = 10_000
ROUNDS = 3
USUAL_ROWS = 10_000
BODY = json.dumps({"type": "paid", "data": {"customer": "cus_123", "amount": 1990, "currency": "eur"}}).encode()

# It checks no signature and looks for no repeat.
BARE = """
import asyncio, asyncpg, socket, sys, uvloop
from aiohttp import web
async def main():
    pool = await asyncpg.create_pool(sys.argv[1])
    await pool.execute("create table deliveries (id bigserial primary key, body jsonb)")
    async def take(request):
        await pool.execute("insert into deliveries (body) values ($1)", await request.text())
        return web.Response(status=202)
    app = web.Application()
    app.router.add_post("/intake/default/hook", take)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0))
    await web.SockSite(runner, listener).start()
    print(listener.getsockname()[1], flush=True)
    await asyncio.Event().wait()
uvloop.run(main())
"""

numbers = itertools.count()


async def deliveries_per_second(port, count):
    """Over raw sockets, since an HTTP client would cost more than either server."""
    headers = signed("github", BODY, id="%d") | {"Content-Type": "application/json", "Content-Length": len(BODY)}
    lines = ["POST /intake/default/hook HTTP/1.1", "Host: bench", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
    request, left = "\r\n".join(lines).encode() + BODY, iter(range(count))

    async def send():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in left:
            writer.write(request % next(numbers))
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 202"), head
            await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
        writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(send() for _ in range(CONNECTIONS)))
    return count / (time.perf_counter() - started)


@asynccontextmanager
async def bare(dsn):
    server = await asyncio.create_subprocess_exec(sys.executable, "-c", BARE, dsn, stdout=asyncio.subprocess.PIPE)
    try:
        yield int(await server.stdout.readline())
    finally:
        server.kill()
        await server.wait()


@contextmanager
def tide(kube, dsn, **settings):
    with tempfile.TemporaryDirectory() as folder:
        operator = Operator(Path(folder), kube, dsn, **settings).start()
        try:
            yield operator.settings["intakePort"]
        finally:
            operator.stop()


async def webhooks(dsn, kube):
    """A paused operator does what a follower does; the leader also matches each fact. They take turns."""
    kube.secret("hook", secret=SECRET)
    verify = {"scheme": "github", "secretKeyRef": {"name": "hook", "key": "secret"}}
    kube.apply(manifest("Intake", "hook", {"webhook": {"verify": verify}}))
    async with AsyncExitStack() as stack:
        first, second, third = [await stack.enter_async_context(new_database(dsn)) for _ in range(3)]
        ports = {
            "bare aiohttp, one INSERT each": await stack.enter_async_context(bare(first)),
            "Tide, taking in": stack.enter_context(tide(kube, second, paused=True, lease={"name": "paused"})),
            "Tide, taking in and matching": stack.enter_context(tide(kube, third)),
        }
        rates = {name: [] for name in ports}
        for count in (DELIVERIES // 10, *[DELIVERIES] * ROUNDS):  # the first round warms up
            for name, port in ports.items():
                rates[name].append(await deliveries_per_second(port, count))
    return [
        {"name": f"webhooks, {CONNECTIONS} connections: {name}", "value": statistics.median(each[1:]), "unit": "/s"}
        for name, each in rates.items()
    ]


async def outbox(dsn, kube):
    """From the commit of that many rows until the outbox is empty."""
    results = []
    async with new_database(dsn) as ledger, new_database(dsn) as app_dsn:
        app = await asyncpg.connect(app_dsn)
        await app.execute("create table payments (id bigserial, email text, amount numeric, at timestamptz)")
        await app.execute(outbox_sql(["payments"]))
        kube.secret("db", uri=app_dsn)
        kube.apply(
            manifest("Intake", "db", {"postgres": {"connection": {"secretKeyRef": {"name": "db", "key": "uri"}}}})
        )
        insert = "insert into payments (email, amount, at) select n || '@example.com', 19.90, now() "
        with tide(kube, ledger):
            kube.wait_ready("db", kind="intake")
            for size in (USUAL_ROWS, 10 * USUAL_ROWS):
                await app.execute(insert + "from generate_series(1, $1::int) n", size)
                started = time.perf_counter()
                while await app.fetchval("select max(id) from tide_outbox.outbox"):
                    await asyncio.sleep(0.02)
                rate = size / (time.perf_counter() - started)
                results.append({"name": f"outbox, {size:,} rows", "value": rate, "unit": "/s"})
        await app.close()
        facts = await asyncpg.connect(ledger)
        assert await facts.fetchval("select count(*) from tide.facts") == 11 * USUAL_ROWS
        await facts.close()
    return results


async def measure(dsn):
    """`dsn` must be able to create databases."""
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder)) as plane:
        kube = Kube(plane.kubeconfig).with_crds()
        return await webhooks(dsn, kube) + await outbox(dsn, kube)
