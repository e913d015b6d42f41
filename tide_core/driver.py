"""Running an engine in real time. This is the one place that reads the clock."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import asdict, astuple
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from tide_core.arguments import count, duration
from tide_core.effect import Stop
from tide_core.engine.core import AT_REST, Plan
from tide_core.engine.door import BATCH
from tide_core.engine.worker import CLEAN_UP_SECONDS, Worker
from tide_core.errors import TideError
from tide_core.model.fact import FactInput
from tide_core.model.ledger import StoredFact
from tide_core.model.reports import Retention
from tide_core.tide import Tide

log = logging.getLogger("tide")

JANITOR_SECONDS = 10.0  # finds what a lost notification or a dead engine left behind
SWEEP_SECONDS = 60.0
LONGEST_SLEEP = 1.0  # so that a clock that steps forward is noticed
LONGEST_BACKOFF = 2.0
STARTS_PER_PASS = 500


class Driver:
    def __init__(
        self,
        tide: Tide,
        *,
        retention: Retention | dict[str, Any] | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        max_attempts: int = 4000,
        grace: timedelta | str = timedelta(seconds=10),
    ) -> None:
        self.tide = tide
        self.fenced = asyncio.Event()
        self._core = tide.core
        self._retention = Retention(**retention) if isinstance(retention, dict) else retention
        for age in filter(None, astuple(self._retention or Retention())):
            duration("retention", age)
        self._clock = clock
        self._slots = count("max_attempts", max_attempts, least=1)
        self._plan = AT_REST
        self._backlog = asyncio.Event()
        self._grace = duration("grace", grace).total_seconds()
        self._tasks: list[asyncio.Task[None]] = []
        self._sleepers: list[asyncio.Future[None]] = []

    async def __aenter__(self) -> Self:
        if self._core.runner.clock is not None:
            raise RuntimeError("this Tide already has a driver")
        self._core.driven, self._core.runner.clock = Plan(BATCH, slots=self._slots), self._clock
        self._plan = Plan(STARTS_PER_PASS, slots=self._slots)
        self._core.look_again()
        for job in (self._drive, self._assist, self._listen, self._tidy):
            self._tasks.append(asyncio.create_task(self._persist(job), name=f"tide{job.__name__.replace('_', ' ')}"))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def ingest(self, fact: FactInput, **origin: Any) -> StoredFact | None:
        """As `Tide.ingest`; `at` defaults to now."""
        return (await self.ingest_many([fact], **origin))[0]

    async def ingest_many(self, facts: Iterable[FactInput], **origin: Any) -> list[StoredFact | None]:
        return await self.tide.ingest_many(facts, default_at=self._clock(), **origin)

    async def fire(self, id: str, **details: Any) -> StoredFact | None:
        return await self.tide.fire(id, **{"now": self._clock(), **details})

    async def wake(self) -> None:
        """Return when nothing more can move now and no attempt is in flight."""
        if self._tasks:
            self._sleepers.append(rest := asyncio.get_running_loop().create_future())
            self._core.look_again()
            await rest

    async def stop(self) -> None:
        """Start nothing more, and give running attempts the grace period to finish."""
        if self._plan is AT_REST:
            return
        self._core.driven = self._plan = AT_REST
        try:
            self._hand_over("shutdown", lambda worker: not worker.takes_slot or not worker.started)
            await self._await_workers(self._grace)
            self._hand_over("shutdown", lambda worker: True)
            await self._await_workers(CLEAN_UP_SECONDS + 1)
            with suppress(TideError, TimeoutError):  # tell other drivers of the timers that this one leaves
                await asyncio.wait_for(self._core.store.append([], self._core.settings.name), 1)
        finally:
            tasks, self._tasks, self._core.runner.clock = self._tasks, [], None
            for task in tasks:
                task.cancel()
            self._hand_over("shutdown", lambda worker: True)
            self._let_sleepers_go()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _hand_over(self, why: Stop, which: Callable[[Worker], bool]) -> None:
        for worker in list(self._core.runner.workers.values()):
            if which(worker):
                worker.stop(why)

    async def _await_workers(self, seconds: float) -> None:
        with suppress(TimeoutError), self._core.bell() as bell:
            async with asyncio.timeout(seconds):
                while self._core.runner.workers or self._core.journal.busy:
                    await bell.wait()
                    bell.clear()

    async def _persist(self, job: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Ride out an outage, and tell of it once."""
        loop = asyncio.get_running_loop()
        backoff = 0.0
        while True:
            began = loop.time()
            try:
                await job()
            except Exception as error:
                backoff = 0.0 if loop.time() - began > JANITOR_SECONDS else backoff
                if not isinstance(error, TideError):
                    log.exception("the driver failed, and starts over")
                elif not backoff:
                    log.warning("trying again until it works: %s", error)
                backoff = min(backoff * 2 or 0.05, LONGEST_BACKOFF)
                await asyncio.sleep(backoff)

    async def _drive(self) -> None:
        core, loop = self._core, asyncio.get_running_loop()
        with core.bell() as bell:
            while True:
                bell.clear()
                now = self._clock()
                due = core.next_pass(now, self._plan)
                if due is not None and due <= now:
                    await self._pass()
                    continue
                if not core.runner.workers and not core.journal.busy:
                    self._let_sleepers_go()
                seconds = LONGEST_SLEEP if due is None else min((due - now).total_seconds(), LONGEST_SLEEP)
                timer = loop.call_later(max(seconds, 0.001), bell.set)
                try:
                    await bell.wait()
                finally:
                    timer.cancel()

    async def _assist(self) -> None:
        """Under a backlog, a second pass decides while the first one commits."""
        while True:
            await self._backlog.wait()
            self._backlog.clear()
            await self._pass()

    async def _pass(self) -> None:
        await self._core.runner.launched()
        turn = await self._core.make_pass(self._clock(), self._plan)
        if turn.report.executed == STARTS_PER_PASS:
            self._backlog.set()
        if not turn.fenced or turn.rules.since is None:
            self.fenced.clear()
        elif not self.fenced.is_set():
            self.fenced.set()
            self._hand_over("fencing", lambda worker: not worker.takes_slot)

    def _let_sleepers_go(self) -> None:
        while self._sleepers:
            if not (sleeper := self._sleepers.pop()).done():
                sleeper.set_result(None)

    async def _listen(self) -> None:
        name = self._core.settings.name
        await self._core.store.listen(lambda origin: None if origin == name else self._core.look_again())

    async def _tidy(self) -> None:
        loop = asyncio.get_running_loop()
        swept = loop.time() - SWEEP_SECONDS
        while True:
            await asyncio.sleep(JANITOR_SECONDS)
            self._core.look_again()
            if self._retention and not self.fenced.is_set() and loop.time() - swept >= SWEEP_SECONDS:
                swept = loop.time()
                await self.tide.sweep(self._clock(), **asdict(self._retention))
