"""The world outside Tide: senders and a receiver, each with its own record of what happened."""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
import asyncpg
from aiohttp import web

from tests.chaos.workload import NAMESPACE
from tests.support.senders import signed

WEBHOOK_SHARE = 0.6
_SENDERS = 48
_WRITERS = 4


@dataclass(slots=True)
class Call:
    reflex: str
    subject: str
    attempt: int
    key: str
    accepted: bool


class Receiver:
    """Slow now and then, so that faults meet attempts in flight. It answers with the call's place in `calls`."""

    def __init__(self, seed):
        self.calls = []
        self._random = random.Random(seed)

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._answer, access_log=None), shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _answer(self, request):
        try:
            body = await request.json()
        except (OSError, ValueError):  # the caller was killed half-way
            return web.Response(status=400)
        number, accepted = len(self.calls), self._random.random() > 0.02
        key = request.headers["Idempotency-Key"]
        self.calls.append(Call(request.path[1:], str(body["subject"]), body["attempt"], key, accepted))
        if self._random.random() < 0.1:
            await asyncio.sleep(self._random.uniform(0, 1.5))
        return web.json_response({"call": number}, status=200 if accepted else 503)


class Senders:
    def __init__(self, world, seed):
        self.sent = {}  # the payload, by Intake and id
        self.acknowledged = set()
        self.named = {}  # the id of the fact, where an answer gave one
        self.payments = set()  # committed
        self.answers = Counter()
        self._world = world
        self._random = random.Random(seed)

    async def __aenter__(self):
        self._session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=3))
        return self

    async def __aexit__(self, *_):
        await self._session.close()

    async def run(self, facts, progress):
        """Have that many facts acknowledged, keeping step with `progress()`, which goes from 0 to 1."""
        webhooks = int(facts * WEBHOOK_SHARE)
        payments = facts - webhooks

        async def paced(numbers, total, send):
            for number in numbers:
                while number / total > progress():
                    await asyncio.sleep(self._random.uniform(0.05, 0.5))
                await send(number)

        async with (
            asyncpg.create_pool(self._world.app.dsn, min_size=_WRITERS, max_size=_WRITERS) as pool,
            asyncio.TaskGroup() as group,
        ):
            orders, firsts = iter(range(webhooks)), iter(range(0, payments, 5))
            for _ in range(_SENDERS):
                group.create_task(paced(orders, webhooks, self._order))
            for _ in range(_WRITERS):
                group.create_task(paced(firsts, payments, lambda n: self._pay(pool, range(n, min(n + 5, payments)))))

    async def _order(self, number):
        payload = {"id": number, "big": 2**53 + 1 + number, "text": "é" * self._random.randrange(100)}
        await self.deliver("orders", payload)
        if self._random.random() < 0.05:  # providers repeat themselves
            await self.deliver("orders", payload)

    async def deliver(self, intake, payload):
        """As a provider does: to any replica, until one acknowledges it."""
        key, body = (intake, payload["id"]), json.dumps(payload).encode()
        self.sent[key] = payload
        headers = signed("hmac", body) | {"Content-Type": "application/json"}
        while True:
            if up := [replica for replica in self._world.replicas if replica.up.is_set()]:
                url = f"{self._random.choice(up).operator.intake_url}/{NAMESPACE}/{intake}"
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with self._session.post(url, data=body, headers=headers) as answer:
                        self.answers[answer.status] += 1
                        if answer.status in (200, 202):
                            self.acknowledged.add(key)
                            for fact_id in (await answer.json())["facts"]:
                                self.named[key] = fact_id
                            return
            await asyncio.sleep(self._random.uniform(0.1, 0.6))

    async def _pay(self, pool, ids):
        """Some transactions linger, so that they commit out of order; and some rows are rolled back."""
        insert = "insert into payments select unnest($1::bigint[])"
        async with pool.acquire() as connection:
            async with connection.transaction():
                await connection.execute(insert, list(ids))
                if self._random.random() < 0.1:
                    await asyncio.sleep(self._random.uniform(0, 1))
            self.payments.update(ids)
            if self._random.random() < 0.1:
                await connection.execute(f"begin; insert into payments values ({-1 - ids[0]}); rollback")
