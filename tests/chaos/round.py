"""One round: start everything, strike while the senders send, let it settle, and gather the evidence."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack

import asyncpg

from tests.chaos import checker, faults, workload
from tests.chaos.traffic import Receiver, Senders
from tests.chaos.world import World
from tide_operator.local.process import LocalError

SECONDS_PER_FAULT = 4
STALL_SECONDS = 300  # longer than the API server's outage, in which a restarted operator can do nothing
SETTLE_SECONDS = 150  # a claim lapses after 30 s, by a clock that may have been 30 s ahead; then a slow machine


class Round:
    def __init__(self, directory, seed, count, facts, kinds, without):
        self.world = World(directory, without)
        self.senders = Senders(self.world, seed)
        self.receiver = Receiver(seed)
        self.seconds = count * SECONDS_PER_FAULT
        self.struck = Counter()
        self._plan = faults.plan(seed, count, kinds)
        self._facts = facts

    async def play(self):
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.receiver)
            await self.world.start(stack, self.receiver.url, megabytes=128 + self._facts // 200)
            await stack.enter_async_context(self.senders)
            self._began = time.monotonic()
            async with asyncio.TaskGroup() as group:
                sending = group.create_task(self.senders.run(self._facts, self._progress))
                await asyncio.gather(*map(self._strike, {fault.lane for _, fault, _ in self._plan}))
                if (await asyncio.wait([sending], timeout=STALL_SECONDS))[1]:
                    self.world.problems.append("the senders were never answered")
                    sending.cancel()
            for replica in self.world.replicas:
                replica.skew(0)
            ledger = await asyncpg.connect(self.world.ledger.dsn)
            stack.push_async_callback(ledger.close)
            return await self._settle(ledger)

    def elapsed(self):
        return time.monotonic() - self._began

    def _progress(self):
        """The senders wait for faults that are late, so that the last of those meets traffic too."""
        by_time, left = self.elapsed() / self.seconds, len(self._plan) - self.struck.total()
        return min(by_time, 1 - 0.5 * left / len(self._plan))

    async def _strike(self, lane):
        for when, fault, dice in self._plan:
            if fault.lane == lane:
                await asyncio.sleep(when * self.seconds - self.elapsed())
                print(f"{self.elapsed():6.1f}s  {fault.name}", flush=True)
                try:
                    await asyncio.wait_for(fault.strike(self, dice), STALL_SECONDS)
                except TimeoutError:
                    self.world.problems.append(f"nothing moved for {STALL_SECONDS}s, during {fault.name}")
                self.struck[fault.name] += 1

    async def _settle(self, ledger):
        """Once each schedule has fired again they are suspended, so that the ledger comes to rest."""
        world, healed = self.world, time.time()
        print(f"{self.elapsed():6.1f}s  settling", flush=True)
        fired = "select count(distinct reflex_id) = $2 from tide.runs where scheduled_at >= to_timestamp($1)"
        await self._until("the schedules did not fire", lambda: ledger.fetchval(fired, healed, len(workload.CLOCKS)))
        for name in workload.CLOCKS:
            await faults.apply(self, name, suspend=True)
        try:
            await world.ready()
        except LocalError as error:
            world.problems.append(str(error))

        async def at_rest():
            outbox = await asyncio.to_thread(world.app.sql, "select 1 from tide_outbox.outbox limit 1")
            return not outbox and not await ledger.fetchval(f"select exists ({checker.OPEN})")

        await self._until("the outbox and the ledger did not come to rest", at_rest)
        await asyncio.sleep(4)  # for a reading of memory with no backlog
        memory = {replica.name: _memory_of(replica) for replica in world.replicas}
        evidence = checker.Evidence(
            workload, self.senders, self.receiver.calls, memory, world.problems, world.armed_at, healed
        )
        await evidence.read(ledger)
        return evidence

    async def _until(self, complaint, check):
        deadline = time.monotonic() + SETTLE_SECONDS
        while not await check():
            if time.monotonic() > deadline:
                self.world.problems.append(f"{complaint} in {SETTLE_SECONDS}s")
                return
            await asyncio.sleep(1)


def _memory_of(replica):
    lines = [line.split() for line in (replica.directory / "memory").read_text().splitlines()]
    return [tuple(map(float, sample)) for pid, *sample in lines if pid == lines[-1][0]]
